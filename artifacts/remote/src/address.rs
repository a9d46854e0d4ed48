//! `https://`, `s3://` and `hf://` addresses.

use std::fmt;

use arbiter_artifacts::Digest;
use arbiter_store::RemoteError;
use url::Url;

use crate::connections::shown;
use crate::fault::wrong_call;
use crate::hub::address::HubAddress;
use crate::pin::Pin;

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
    Hub(HubAddress),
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
                let mut url = Url::parse(text)
                    .map_err(|error| wrong_call(format!("the URL is malformed: {error}"), None))?;
                url.set_fragment(None);
                Target::Web(url)
            }
            "s3" => {
                let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
                let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
                if !bucket.starts_with(char::is_alphanumeric) || !bucket.chars().all(is_allowed) {
                    let hint = "write s3://BUCKET/KEY, and give credentials in the AWS variables";
                    return Err(wrong_call("the URL names no bucket", Some(hint)));
                }
                Target::S3 { bucket: bucket.to_owned(), key: key.to_owned() }
            }
            "hf" => Target::Hub(HubAddress::parse(rest)?),
            _ => {
                let hint = "an address starts with https://, s3:// or hf://";
                return Err(wrong_call(format!("{scheme}:// is not supported"), Some(hint)));
            }
        };
        Ok(Self { target, pin })
    }

    /// Whether it can only ever give the same bytes.
    pub(crate) fn is_fixed(&self) -> bool {
        self.pin.is_some() || matches!(&self.target, Target::Hub(address) if address.is_fixed())
    }

    /// Whether a web server has it. Unlike a bucket, that cannot list a folder.
    pub fn is_web(&self) -> bool {
        matches!(self.target, Target::Web(_) | Target::Hub(_))
    }

    /// What the store remembers a download by. A change of password leaves it as it is.
    pub(crate) fn identity(&self) -> Digest {
        let place = match &self.target {
            Target::Web(url) => format!("{}?{}", shown(url), url.query().unwrap_or_default()),
            Target::S3 { bucket, key } => format!("s3://{bucket}/{key}"),
            Target::Hub(address) => address.to_string(),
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
            Target::Hub(address) => address.fmt(f),
        }
    }
}
