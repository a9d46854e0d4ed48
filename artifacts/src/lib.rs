//! What Arbiter stores and publishes: digests, recipes, manifests, Parquet tables and checkpoints.
//!
//! This crate knows nothing of plans, chess or burn. `docs/formats.md` specifies its formats.

mod artifact;
mod cell;
pub mod checkpoint;
mod digest;
mod encoding;
pub mod manifest;
mod recipe;
pub mod summary;
pub mod table;
mod text;

pub use artifact::{Artifact, Entry, Form, Listing, ListingError, PortType};
pub use cell::{Cell, Coordinate, Spelling};
pub use digest::{Digest, Key, NotADigest};
pub use encoding::sorted;
pub use recipe::{Change, Gathered, Params, Read, Recipe};
pub use text::{is_safe_relative_path, plain_text, printable, shortened};

/// The format version of manifests, summaries, keys and checkpoints that this build writes.
pub const FORMAT: u32 = 1;

/// Writes a JSON document as Arbiter stores it: two-space indent, and a final newline.
pub fn to_json<T: serde::Serialize>(document: &T) -> Vec<u8> {
    let mut bytes = serde_json::to_vec_pretty(document).expect("documents have text keys");
    bytes.push(b'\n');
    bytes
}
