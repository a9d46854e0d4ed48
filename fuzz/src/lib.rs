//! What the targets share.

use std::sync::LazyLock;

use arbiter_bundle::{Contents, Member};
use arbiter_stage::Registry;
use tempfile::NamedTempFile;

/// The built-in kinds but those that draw, which stand for kinds that a build does not know.
pub static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
    Registry::default()
        .with(arbiter_tables::kinds())
        .with(arbiter_chess::kinds())
        .with(arbiter_models::kinds())
        .with(arbiter_scores::kinds())
});

/// A bundle with a signer's four files and a time stamp.
pub static STAMPED: LazyLock<Contents> = LazyLock::new(|| {
    let archive = file_of(include_bytes!("../../cli/tests/fixtures/stamped/bundle.zip"));
    let unpacked = Contents::open(archive.path()).unwrap();
    // A static is never dropped, so files on disk would be left behind.
    let mut contents = Contents::default();
    for (name, member) in unpacked.members() {
        contents.insert(name, Member::in_memory(member.read().unwrap()));
    }
    contents
});

/// A temporary file that holds `bytes`.
pub fn file_of(bytes: &[u8]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

/// Panics if `text` could steer a terminal.
pub fn assert_printable(text: &str) {
    for line in text.split('\n') {
        assert_eq!(arbiter_artifacts::printable(line), line);
    }
}
