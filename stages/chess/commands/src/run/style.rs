//! How answers are written.

/// How answers are written.
#[derive(Clone, Copy)]
pub(super) struct Style {
    /// For reading, rather than as JSON.
    pub brief: bool,
    pub with_id: bool,
}

pub(super) fn as_object<S: serde::Serializer>(
    pairs: &[(&str, f32)],
    to: S,
) -> Result<S::Ok, S::Error> {
    to.collect_map(pairs.iter().copied())
}
