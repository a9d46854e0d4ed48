//! The signer's private key, and the public keys that an auditor trusts.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use arbiter_artifacts::printable;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use ssh_key::{Algorithm, PrivateKey, PublicKey};

use crate::error::show;

/// A key file that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{}: {}", show(.path), printable(.cause))]
pub struct KeyError {
    path: PathBuf,
    cause: String,
    /// What to do about it.
    pub hint: Option<&'static str>,
}

impl KeyError {
    fn new(path: &Path, cause: impl ToString, hint: Option<&'static str>) -> Self {
        Self { path: path.to_owned(), cause: cause.to_string(), hint }
    }
}

/// The text of a key file, without the byte order mark, line ends and spaces that editors add.
fn read_text(path: &Path) -> Result<String, KeyError> {
    let mut text = String::new();
    let read = File::open(path).and_then(|file| file.take(16 << 20).read_to_string(&mut text));
    read.map_err(|error| KeyError::new(path, error, None))?;
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    Ok(text.split(['\r', '\n']).map(str::trim).collect::<Vec<_>>().join("\n"))
}

/// An Ed25519, ECDSA or RSA private key.
pub struct SigningKey(pub(super) PrivateKey);

impl SigningKey {
    /// Reads a key in OpenSSH's format. `passphrase` is called only if the key has one.
    pub fn load(
        path: &Path,
        passphrase: impl FnOnce() -> io::Result<String>,
    ) -> Result<Self, KeyError> {
        const BY_HAND: &str = "sign with `ssh-keygen -Y sign -n arbiter -f KEY manifest.json`, \
                               and move manifest.json.sig into signatures/";
        let failed = |cause: &str, hint| KeyError::new(path, cause, hint);
        let text = read_text(path)?;
        let mut key = PrivateKey::from_openssh(text.trim()).map_err(|error| {
            if PublicKey::from_openssh(text.trim()).is_ok() {
                failed("this is a public key", Some("give the private one, without `.pub`"))
            } else {
                let hint = "`ssh-keygen -p -f KEY` rewrites an older key in that format";
                failed(&format!("not a private key in OpenSSH's format: {error}"), Some(hint))
            }
        })?;
        let algorithm = key.algorithm();
        if !matches!(
            algorithm,
            Algorithm::Ed25519 | Algorithm::Ecdsa { .. } | Algorithm::Rsa { .. }
        ) {
            return Err(failed(
                &format!("Arbiter cannot sign with a key of type {algorithm}"),
                Some(BY_HAND),
            ));
        }
        if key.is_encrypted() {
            let hint = "with no terminal, put it in the variable ARBITER_PASSPHRASE";
            let passphrase = passphrase().map_err(|error| {
                failed(&format!("cannot ask for the passphrase: {error}"), Some(hint))
            })?;
            key = key.decrypt(passphrase).map_err(|_| failed("the passphrase is wrong", None))?;
        }
        Ok(Self(key))
    }

    /// The key's fingerprint, as `ssh-keygen -l` prints it.
    pub fn fingerprint(&self) -> String {
        fingerprint(self.0.public_key())
    }
}

/// The keys whose signature anchors a bundle. They never come from the bundle itself.
#[derive(Clone, Debug, Default)]
pub struct TrustedKeys(Vec<(String, PublicKey)>);

impl TrustedKeys {
    /// Adds the keys of a `.pub` file, a list of such lines, or an `allowed_signers` file. A line of
    /// the last counts only if its options allow Arbiter's namespace, today; certificate
    /// authorities do not count.
    pub fn add_file(&mut self, path: &Path) -> Result<(), KeyError> {
        let text = read_text(path)?;
        if text.contains("PRIVATE KEY-----") {
            return Err(KeyError::new(path, "this is a private key", Some("give the `.pub` file")));
        }
        let before = self.0.len();
        for (number, line) in (1..).zip(text.lines()) {
            if !line.is_empty() && !line.starts_with('#') {
                let failed = |cause| KeyError::new(path, format!("line {number} {cause}"), None);
                self.0.extend(parse_line(line).map_err(failed)?);
            }
        }
        if self.0.len() == before {
            let cause =
                format!("it holds no key that may sign for the namespace `{NAMESPACE}` today");
            return Err(KeyError::new(path, cause, None));
        }
        Ok(())
    }

    /// Whether no key is trusted.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn name_of(&self, key: &PublicKey) -> Option<String> {
        let found = self.0.iter().find(|(_, trusted)| trusted.key_data() == key.key_data());
        found.map(|(name, _)| printable(name))
    }
}

/// `[PRINCIPALS [OPTIONS]] TYPE BASE64 [COMMENT]`, as ssh-keygen(1) describes it.
fn parse_line(line: &str) -> Result<Option<(String, PublicKey)>, String> {
    let fields = split_unquoted(line, char::is_whitespace);
    let key_at = |start: usize| {
        let key = PublicKey::from_openssh(&fields.get(start..start + 2)?.join(" ")).ok()?;
        Some((start, key))
    };
    let (start, key) = (0..3).find_map(key_at).ok_or("holds no SSH public key")?;
    let options = if start == 2 { split_unquoted(fields[1], |c| c == ',') } else { Vec::new() };
    for option in options {
        if !allows(option).ok_or_else(|| format!("has the unknown option `{option}`"))? {
            return Ok(None);
        }
    }
    let name = match start {
        0 if fields.len() > 2 => fields[2..].join(" "),
        0 => key.algorithm().to_string(),
        _ => fields[0].trim_matches('"').to_owned(),
    };
    Ok(Some((name, key)))
}

fn split_unquoted(text: &str, is_separator: impl Fn(char) -> bool) -> Vec<&str> {
    let mut quoted = false;
    let parts = text.split(|character| {
        quoted ^= character == '"';
        !quoted && is_separator(character)
    });
    parts.filter(|part| !part.is_empty()).collect()
}

fn allows(option: &str) -> Option<bool> {
    let (name, value) = option.split_once('=').unwrap_or((option, ""));
    let value = value.trim_matches('"');
    match name.to_ascii_lowercase().as_str() {
        "cert-authority" => Some(false),
        "namespaces" => {
            let hits = |pattern: &str| matches(pattern.as_bytes(), NAMESPACE.as_bytes());
            let barred = value.split(',').filter_map(|it| it.strip_prefix('!')).any(hits);
            Some(!barred && value.split(',').any(hits))
        }
        "valid-after" => elapsed(value).map(|(elapsed, doubt)| elapsed >= doubt),
        "valid-before" => elapsed(value).map(|(elapsed, doubt)| elapsed <= -doubt),
        _ => None,
    }
}

/// The time since `YYYYMMDD[HHMM[SS]][Z]`, and how far off it may be: without `Z` the time is local,
/// and a key is trusted only while it is valid in every time zone.
fn elapsed(text: &str) -> Option<(SignedDuration, SignedDuration)> {
    let digits = text.trim_end_matches(['Z', 'z']);
    let time = DateTime::strptime("%Y%m%d%H%M%S", format!("{digits:0<14}")).ok()?;
    let elapsed = Timestamp::now().duration_since(Offset::UTC.to_timestamp(time).ok()?);
    Some((elapsed, SignedDuration::from_hours(if digits == text { 14 } else { 0 })))
}

/// OpenSSH's patterns: `*` is any text, and `?` any one character.
fn matches(pattern: &[u8], text: &[u8]) -> bool {
    match pattern {
        [] => text.is_empty(),
        [b'*', rest @ ..] => (0..=text.len()).any(|start| matches(rest, &text[start..])),
        [first, rest @ ..] => text
            .split_first()
            .is_some_and(|(byte, text)| (first == byte || *first == b'?') && matches(rest, text)),
    }
}

/// What `ssh-keygen -Y` takes after `-n`. It keeps a signature made for another purpose from passing.
pub const NAMESPACE: &str = "arbiter";

pub(super) fn fingerprint(key: &PublicKey) -> String {
    key.fingerprint(ssh_key::HashAlg::Sha256).to_string()
}
