//! Credentials that can be told by a name, or by their form.

/// Files, and folders with all they hold, in which common tools keep credentials.
const PLACES: [&str; 29] = [
    ".aws",
    ".azure",
    ".boto",
    ".databrickscfg",
    ".docker",
    ".envrc",
    ".git-credentials",
    ".gnupg",
    ".htpasswd",
    ".huggingface",
    ".kaggle",
    ".kube",
    ".my.cnf",
    ".netrc",
    ".npmrc",
    ".pgpass",
    ".pypirc",
    ".renviron",
    ".s3cfg",
    ".ssh",
    "_netrc",
    "credentials.json",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "id_rsa",
    "kaggle.json",
    "rclone.conf",
    "secrets.toml",
];

/// The same where the name alone says nothing: a folder, and a name in it.
const PLACES_IN: [[&str; 2]; 5] = [
    [".config", "gcloud"],
    [".dvc", "config.local"],
    ["gh", "hosts.yml"],
    ["huggingface", "stored_tokens"],
    ["huggingface", "token"],
];

/// Whether a `/`-separated path is, or lies in, a place where tools keep credentials, or a copy of one.
pub fn is_credential_path(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    let names = Vec::from_iter(path.split('/').map(|name| {
        let name = name.trim_matches(['#', '~']);
        [".bak", ".old", ".orig", ".save"]
            .iter()
            .find_map(|it| name.strip_suffix(it))
            .unwrap_or(name)
    }));
    names.windows(2).any(|pair| PLACES_IN.iter().any(|place| place == pair))
        || names.into_iter().any(|name| {
            let is_template = ["example", "sample", "template"].iter().any(|it| name.ends_with(it));
            PLACES.contains(&name)
                || name.ends_with(".env")
                || name.strip_prefix(".env").is_some_and(|it| it.starts_with(['.', '-', '_']))
                    && !is_template
                || name.starts_with("client_secret") && name.ends_with(".json")
        })
}

/// Whether a variable's name says that its value is a credential.
pub fn is_credential_variable(name: &str) -> bool {
    const ENDINGS: [&str; 7] =
        ["APIKEY", "CREDENTIALS", "PASSPHRASE", "PASSWD", "PASSWORD", "SECRET", "TOKEN"];
    let name = name.to_ascii_uppercase();
    let words: Vec<&str> = name.split(['_', '-', '.']).collect();
    match words[..] {
        [.., "CACHE" | "GROUP" | "PARTITION" | "PRIMARY" | "PUBLIC" | "SORT", "KEY"] => false,
        [.., "BOS" | "CLS" | "EOS" | "MASK" | "PAD" | "SEP" | "UNK", "TOKEN"] => false,
        [.., "DIR" | "FILE" | "PATH"] => false,
        [.., "AUTH" | "KEY" | "PASS" | "PAT" | "PIN"] | [.., _, "PWD"] => true,
        [.., "ACCESS", "KEY", "ID"] => true,
        _ => {
            ENDINGS.iter().any(|ending| name.ends_with(ending))
                || words.iter().any(|word| matches!(*word, "PASSWORD" | "SECRET"))
        }
    }
}

/// Whether a name can mean nothing but a credential. A `key` or a `token` is often part of the data.
fn is_unmistakable(name: &str) -> bool {
    const ENDINGS: [&str; 12] = [
        "ACCESSKEY",
        "ACCESSTOKEN",
        "APIKEY",
        "APITOKEN",
        "AUTHTOKEN",
        "GITHUBTOKEN",
        "HFTOKEN",
        "PASSPHRASE",
        "PASSWD",
        "PASSWORD",
        "SECRET",
        "SECRETKEY",
    ];
    let name = name.replace(['_', '-'], "").to_ascii_uppercase();
    ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Whether a text has the look of a generated key of at least this length.
fn looks_generated(text: &str, length: usize) -> bool {
    let count = |is_meant: fn(&u8) -> bool| text.bytes().filter(is_meant).count();
    let [digits, upper, lower] =
        [u8::is_ascii_digit, u8::is_ascii_uppercase, u8::is_ascii_lowercase].map(count);
    text.len() >= length
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-./=_".contains(&byte))
        && upper + lower > 0
        && (digits >= 3 || 4 * upper.min(lower) >= text.len())
}

/// Whether a text only stands for a value that is given elsewhere, or for none.
fn is_placeholder(text: &str) -> bool {
    text.len() < 4
        || text.starts_with(['$', '<', '{', '*'])
        || ["false", "none", "null", "true", "unset"].contains(&&*text.to_ascii_lowercase())
}

/// Whether a param's name and text say that it is a credential, or a URL with a password.
pub fn is_credential_setting(name: &str, value: &str) -> bool {
    let password = || {
        let (_, rest) = value.split_once("://").filter(|_| !value.contains(char::is_whitespace))?;
        let (user, _) = rest.split(['/', '?', '#']).next()?.rsplit_once('@')?;
        Some(user.split_once(':')?.1)
    };
    let words = || value.split(|c: char| !c.is_ascii_alphanumeric());
    password().is_some_and(|it| !is_placeholder(it))
        || is_unmistakable(name) && !is_placeholder(value)
        || is_credential_variable(name) && words().any(|word| looks_generated(word, 16))
}

/// Whether the bytes give a generated key under a credential's name, as in `api_key: ...` in YAML,
/// JSON, TOML or a script.
pub fn holds_api_key(bytes: &[u8]) -> bool {
    let is_padding = |c: char| c.is_whitespace() || ['"', '\''].contains(&c);
    String::from_utf8_lossy(bytes).split(['\n', ',', ';', '{', '}']).any(|setting| {
        setting.split_once([':', '=']).is_some_and(|(name, value)| {
            let value = value.split(" #").next().unwrap_or(value);
            is_unmistakable(name.trim_matches(is_padding))
                && looks_generated(value.trim_matches(is_padding), 20)
        })
    })
}

/// The largest file that is taken for a key file.
pub const KEY_FILE_BYTES: u64 = 16 << 10;

/// Whether the bytes hold a private key in PEM's armour, as SSH keys and cloud accounts' JSON do.
/// Code that merely names the armour has no line of base64 behind it.
pub fn holds_private_key(bytes: &[u8]) -> bool {
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || c == '+' || c == '/';
    String::from_utf8_lossy(bytes)
        .split("PRIVATE KEY-----")
        .skip(1)
        .any(|rest| rest.split(|c| !is_base64(c)).take(32).any(|word| word.len() >= 60))
}
