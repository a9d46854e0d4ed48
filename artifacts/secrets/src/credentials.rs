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
