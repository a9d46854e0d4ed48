//! What the targets share.

use std::sync::LazyLock;

use arbiter_stage::Registry;

/// The built-in kinds but those that draw, which stand for kinds that a build does not know.
pub static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
    Registry::default()
        .with(arbiter_tables::kinds())
        .with(arbiter_chess::kinds())
        .with(arbiter_models::kinds())
        .with(arbiter_scores::kinds())
});

/// Panics if `text` could steer a terminal.
pub fn assert_printable(text: &str) {
    for line in text.split('\n') {
        assert_eq!(arbiter_artifacts::printable(line), line);
    }
}
