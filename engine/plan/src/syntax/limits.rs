//! How large a plan may be. `docs/plans.md` states the same figures.

use serde_json::Value;

/// The bytes of a plan file.
pub const PLAN_BYTES: usize = 8 << 20;
/// The levels of lists and mappings inside one another.
pub(crate) const NESTING: usize = 48;
/// The [`weight`] of the file once its aliases are expanded.
pub(crate) const ALIASED_WEIGHT: usize = 128 << 20;
/// The nodes of a graph.
pub(crate) const NODES: usize = 100_000;
/// The artifacts read by all nodes together.
pub(crate) const EDGES: usize = 1_000_000;
/// The axes of one stage, inherited ones included.
pub(crate) const AXES: usize = 16;
/// The [`weight`] of all nodes' parameters, axes and commands together.
pub(crate) const GRAPH_WEIGHT: usize = 512 << 20;
/// The bytes of a command or of one of its variables; Linux refuses 128 KiB.
pub(crate) const VARIABLE_BYTES: usize = 120 << 10;

/// What a value weighs apart from its text.
pub(crate) const VALUE_WEIGHT: usize = 64;

/// Roughly the bytes of memory that a value takes.
pub(crate) fn weight(value: &Value) -> usize {
    VALUE_WEIGHT
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(weight).sum(),
            Value::Object(map) => map.iter().map(|(key, item)| key.len() + weight(item)).sum(),
            _ => 0,
        }
}

/// What is left of [`GRAPH_WEIGHT`].
pub(crate) struct Allowance(Option<usize>);

impl Allowance {
    pub fn new() -> Self {
        Self(Some(GRAPH_WEIGHT))
    }

    pub fn spend(&mut self, weight: usize) -> Result<(), String> {
        self.0 = self.0.and_then(|left| left.checked_sub(weight));
        self.0.map(drop).ok_or_else(|| {
            format!(
                "the plan's nodes hold more than the limit of {} MiB of parameters",
                GRAPH_WEIGHT >> 20
            )
        })
    }

    pub fn is_spent(&self) -> bool {
        self.0.is_none()
    }
}
