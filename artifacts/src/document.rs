//! JSON documents. Each sort has a `format` number of its own.

use std::io::BufWriter;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Digest;

/// Bytes that are not a document this build can read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DocumentError {
    /// A later release wrote it.
    #[error("it has format {found}, and this build reads format {known}; upgrade Arbiter")]
    Newer {
        /// The document's format.
        found: u32,
        /// This build's.
        known: u32,
    },
    /// It is not JSON, or not of the right shape.
    #[error("it is malformed: {0}")]
    Malformed(String),
}

/// Writes a JSON document as Arbiter stores it: two-space indent, and a final newline.
pub fn to_json<T: Serialize>(document: &T) -> Vec<u8> {
    let mut bytes = serde_json::to_vec_pretty(document).expect("documents have text keys");
    bytes.push(b'\n');
    bytes
}

/// The digest of what [`to_json`] gives, without holding that in memory.
pub fn json_digest<T: Serialize>(document: &T) -> Digest {
    let mut hasher = BufWriter::with_capacity(1 << 16, blake3::Hasher::new());
    serde_json::to_writer_pretty(&mut hasher, document).expect("documents have text keys");
    hasher.into_inner().expect("hashing cannot fail").update(b"\n").finalize().into()
}

/// Reads a document of format `known` or earlier. The number is read first, since a later format
/// may have any shape.
pub fn from_json<T: DeserializeOwned>(bytes: &[u8], known: u32) -> Result<T, DocumentError> {
    #[derive(Deserialize)]
    struct Numbered {
        format: u32,
    }
    let malformed = |error: serde_json::Error| DocumentError::Malformed(error.to_string());
    match serde_json::from_slice::<Numbered>(bytes).map_err(malformed)?.format {
        0 => Err(DocumentError::Malformed("there is no format 0".to_owned())),
        found if found > known => Err(DocumentError::Newer { found, known }),
        _ => serde_json::from_slice(bytes).map_err(malformed),
    }
}
