//! How much a stranger's bundle may ask of whoever opens it.

use arbiter_artifacts::manifest;

/// The most files and folders in a bundle.
pub const ENTRIES: usize = manifest::MOST_ENTRIES;
/// The most bytes in all their names together.
pub const NAMES: usize = manifest::MOST_NAME_BYTES;
/// The largest document that is read into memory: the manifest, `B3SUMS`, the page and their like.
pub const DOCUMENT: u64 = manifest::MOST_BYTES as u64;
/// The most bytes of headers before one file of a tar archive.
pub const TAR_HEADERS: u64 = 1 << 20;
/// The most files under `signatures/`.
pub const SIGNATURES: usize = 128;
/// The largest time stamp, with its certificates.
pub const TIMESTAMP: u64 = 64 << 10;

/// The most bytes that an archive of `size` bytes may unpack to.
pub fn unpacked(size: u64) -> u64 {
    size.saturating_mul(200).saturating_add(1 << 30)
}
