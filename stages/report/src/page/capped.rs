//! The caps that bound the page.

use std::collections::BTreeMap;

use arbiter_artifacts::manifest::Node;
use serde::Serialize;

/// The most characters of a name or a cell.
pub(super) const NAME: usize = 200;

/// The most characters of a remark.
pub(super) const NOTE: usize = 1000;

/// A run's nodes, by name.
pub(super) type Nodes<'a> = BTreeMap<&'a str, &'a Node>;

/// The start of a list, and how much was left out.
#[derive(Serialize)]
pub(super) struct Capped<T> {
    pub(super) items: Vec<T>,
    pub(super) more: usize,
}

impl<T> Capped<T> {
    pub(super) fn of<S>(
        all: impl IntoIterator<Item = S>,
        most: usize,
        show: impl FnMut(S) -> T,
    ) -> Self {
        let mut all = all.into_iter().fuse();
        let items = all.by_ref().take(most).map(show).collect();
        Self { items, more: all.count() }
    }
}
