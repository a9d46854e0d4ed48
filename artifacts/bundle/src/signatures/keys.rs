//! The signer's private key, and the public keys that an auditor trusts.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use arbiter_artifacts::printable;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use ssh_key::public::KeyData;
use ssh_key::{Algorithm, Certificate, HashAlg, PrivateKey, PublicKey};

use crate::error::show;

/// A file of keys or certificates that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{}: {}", show(.path), printable(.cause))]
pub struct KeyError {
    path: PathBuf,
    cause: String,
    /// What to do about it.
    pub hint: Option<&'static str>,
}

impl KeyError {
    pub(crate) fn new(path: &Path, cause: impl ToString, hint: Option<&'static str>) -> Self {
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
        const BY_HAND: &str = "in the bundle's folder, copy B3SUMS to signatures/me.sums, and run \
             `ssh-keygen -Y sign -n arbiter -f KEY < B3SUMS > signatures/me.sshsig`";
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
pub struct TrustedKeys(Vec<Trusted>);

/// One line of a file of trusted keys.
#[derive(Clone, Debug)]
struct Trusted {
    /// The key's comment, or the line's principals.
    name: String,
    key: PublicKey,
    /// Whether it vouches for certificates, and signs nothing itself.
    is_authority: bool,
}

impl Trusted {
    /// The principal for which this line accepts a user's certificate today, as OpenSSH does.
    fn principal<'a>(&self, certificate: &'a Certificate) -> Option<&'a String> {
        let authority = self.key.fingerprint(HashAlg::Sha256);
        let is_valid = self.is_authority
            && certificate.cert_type().is_user()
            && certificate.validate([&authority]).is_ok();
        let mut principals = certificate.valid_principals().iter().filter(|_| is_valid);
        principals.find(|principal| matches_list(&self.name, principal))
    }
}

impl TrustedKeys {
    /// Adds the keys of a `.pub` file, a list of such lines, or an `allowed_signers` file. A line of
    /// the last counts only if its options allow Arbiter's namespace, today.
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

    /// The name under which a key, or a certificate, is trusted.
    pub(super) fn name_of(&self, signer: &KeyData) -> Option<String> {
        let key = plain(signer);
        let name = self.0.iter().find_map(|line| match line.is_authority {
            true => line.principal(signer.certificate()?),
            false => (line.key.key_data() == key.key_data()).then_some(&line.name),
        });
        name.map(|name| printable(name))
    }
}

/// The key itself, or the one that a certificate is for.
pub(super) fn plain(key: &KeyData) -> PublicKey {
    key.certificate().map_or(key, Certificate::public_key).clone().into()
}

/// `[PRINCIPALS [OPTIONS]] TYPE BASE64 [COMMENT]`, as ssh-keygen(1) describes it.
fn parse_line(line: &str) -> Result<Option<Trusted>, String> {
    let fields = split_unquoted(line, char::is_whitespace);
    let key_at = |start: usize| {
        let text = fields.get(start..start + 2)?.join(" ");
        let certified = Certificate::from_openssh(&text).map(|it| plain(it.public_key()));
        Some((start, certified.or_else(|_| PublicKey::from_openssh(&text)).ok()?))
    };
    let (start, key) = (0..3).find_map(key_at).ok_or("holds no SSH public key")?;
    let options = if start == 2 { split_unquoted(fields[1], |c| c == ',') } else { Vec::new() };
    let is_authority = options.iter().any(|it| it.eq_ignore_ascii_case("cert-authority"));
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
    Ok(Some(Trusted { name, key, is_authority }))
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
        "cert-authority" => Some(true),
        "namespaces" => Some(matches_list(value, NAMESPACE)),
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

/// Whether one of the comma-separated `patterns` matches, and none that starts with `!` does.
fn matches_list(patterns: &str, text: &str) -> bool {
    let hits = |pattern: &str| matches(pattern.as_bytes(), text.as_bytes());
    let barred = patterns.split(',').filter_map(|it| it.strip_prefix('!')).any(hits);
    !barred && patterns.split(',').any(hits)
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
    key.fingerprint(HashAlg::Sha256).to_string()
}
