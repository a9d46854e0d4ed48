//! What Arbiter stores and publishes: digests, recipes, manifests, Parquet tables and checkpoints.
//!
//! This crate knows nothing of plans, chess or burn. `docs/formats.md` specifies its formats.

mod artifact;
mod cell;
pub mod checkpoint;
mod digest;
mod document;
mod encoding;
pub mod manifest;
mod recipe;
pub mod summary;
mod system;
pub mod table;
mod text;

pub use artifact::{Artifact, Entry, Form, Listing, ListingError, PortType};
pub use cell::{Cell, Coordinate, Spelling, stage_of};
pub use digest::{Digest, Key, NotADigest};
pub use document::{DocumentError, from_json, json_digest, to_json};
pub use encoding::sorted;
pub use recipe::{Change, Gathered, Params, Read, Recipe};
pub use system::{file_id, lock};
pub use text::{
    LFS_POINTER, count, is_address, is_commit, is_safe_relative_path, plain_text, prefixes,
    printable, shortened,
};
