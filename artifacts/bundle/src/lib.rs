//! A run as a self-contained folder or archive, and its signatures. `docs/formats.md` specifies it.
//!
//! [`Contents`] is a bundle's files by name, wherever they lie: in a store, a folder or an archive.
//! This crate moves and hashes bytes; what they mean is for the audit to judge.

mod archive;
mod contents;
mod error;
mod folder;
mod hashing;
pub mod limits;
pub mod names;
mod replace;
pub mod signatures;
pub mod sums;
pub mod withheld;
mod write;

pub use contents::{Contents, Member};
pub use error::BundleError;
pub use write::{add, write};
