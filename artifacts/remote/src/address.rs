//! `https://` and `s3://` addresses, and their pins.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use arbiter_artifacts::Digest;
use arbiter_store::RemoteError;
use sha2::{Digest as _, Sha256};
use url::Url;

use crate::fault::wrong_call;

/// Where a file or a folder lies on the network. It prints without credentials and query.
#[derive(Clone)]
pub struct Address {
    pub(crate) target: Target,
    pub(crate) pin: Option<Pin>,
}

#[derive(Clone)]
pub(crate) enum Target {
    Web(Url),
    /// The key is as it was written: as in Amazon's tools, nothing in it is an escape.
    S3 {
        bucket: String,
        key: String,
    },
}

/// The digest that a file must have.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pin {
    Blake3(Digest),
    Sha256([u8; 32]),
}

impl Address {
    /// Reads an address, which may end in `#blake3=HEX` or `#sha256=HEX`. An error never repeats it.
    pub fn parse(text: &str) -> Result<Self, RemoteError> {
        let (text, pin) = match text.trim().rsplit_once('#') {
            Some((before, pin)) if pin.contains('=') => (before, Some(Pin::parse(pin)?)),
            _ => (text.trim(), None),
        };
        let (scheme, rest) = text.split_once("://").unwrap_or_default();
        let target = match scheme.to_ascii_lowercase().as_str() {
            "https" | "http" => {
                let mut url = Url::parse(text).map_err(|error| {
                    wrong_call(format!("the address is malformed: {error}"), None)
                })?;
                url.set_fragment(None);
                Target::Web(url)
            }
            "s3" => {
                let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
                let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
                if !bucket.starts_with(char::is_alphanumeric) || !bucket.chars().all(is_allowed) {
                    let hint = "write s3://BUCKET/KEY, and give credentials in the AWS variables";
                    return Err(wrong_call("the address names no bucket", Some(hint)));
                }
                Target::S3 { bucket: bucket.to_owned(), key: key.to_owned() }
            }
            _ => {
                let hint = "an address starts with https:// or s3://";
                return Err(wrong_call(format!("{scheme}:// is not supported"), Some(hint)));
            }
        };
        Ok(Self { target, pin })
    }

    /// Whether a web server has it. Unlike a bucket, that cannot list a folder.
    pub fn is_web(&self) -> bool {
        matches!(self.target, Target::Web(_))
    }

    /// What the store remembers a download by. A change of password leaves it as it is.
    pub(crate) fn identity(&self) -> Digest {
        let place = match &self.target {
            Target::Web(url) => format!("{}?{}", shown(url), url.query().unwrap_or_default()),
            Target::S3 { bucket, key } => format!("s3://{bucket}/{key}"),
        };
        let pin = self.pin.map(|pin| pin.to_string()).unwrap_or_default();
        Digest::of(format!("{place}\n{pin}").as_bytes())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.target {
            Target::Web(url) => f.write_str(&shown(url)),
            Target::S3 { bucket, key } => {
                write!(f, "s3://{bucket}/{}", key.split('?').next().unwrap_or_default())
            }
        }
    }
}

/// The scheme, the host and the path.
pub(crate) fn shown(url: &Url) -> String {
    url.origin().ascii_serialization() + url.path()
}

impl Pin {
    fn parse(text: &str) -> Result<Self, RemoteError> {
        let text = text.to_ascii_lowercase();
        let (name, hex) = text.split_once('=').unwrap_or_default();
        match (name, hex.parse::<Digest>()) {
            ("blake3", Ok(digest)) => Ok(Self::Blake3(digest)),
            ("sha256", Ok(digest)) => Ok(Self::Sha256(*digest.as_bytes())),
            _ => Err(wrong_call(
                "the address's pin is malformed",
                Some("end it in #blake3= or #sha256= and 64 hexadecimal digits"),
            )),
        }
    }

    /// The pin of the same algorithm that the file at `path` has.
    pub fn measure(self, path: &Path) -> io::Result<Self> {
        if let Self::Blake3(_) = self {
            return Ok(Self::Blake3(Digest::of_file(path)?.0));
        }
        let (mut file, mut hasher, mut buffer) =
            (File::open(path)?, Sha256::new(), vec![0; 1 << 18]);
        loop {
            match file.read(&mut buffer)? {
                0 => return Ok(Self::Sha256(hasher.finalize().into())),
                count => hasher.update(&buffer[..count]),
            }
        }
    }
}

impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Blake3(digest) => write!(f, "blake3 {digest}"),
            Self::Sha256(bytes) => {
                f.write_str("sha256 ")?;
                bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
            }
        }
    }
}
