//! A run as a self-contained folder or archive, and its signatures. `docs/formats.md` specifies it.
//!
//! [`Contents`] is a bundle's files by name, wherever they lie: in a store, a folder or an archive.
//! This crate moves and hashes bytes; what they mean is for the audit to judge.
//!
//! Two rules live here, and every command goes through them. [`Destination`] and [`write_file`]
//! replace only what can be made again. [`publication::decide`] says what may leave the machine.

mod archive;
mod contents;
mod destination;
mod error;
mod extract;
mod folder;
mod hashing;
pub mod imported;
pub mod limits;
pub mod names;
mod open;
mod pack;
pub mod pin;
pub mod publication;
pub mod signatures;
mod staging;
pub mod sums;
pub mod timestamp;
pub mod withheld;
mod write;

pub use contents::{Contents, Member};
pub use destination::{Destination, Replace, check_file, write_file};
pub use error::BundleError;
pub use extract::{Extract, Version};
pub use staging::Staging;
pub use write::{Admitted, add, write};
