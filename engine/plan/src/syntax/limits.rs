//! How large a plan may be. `docs/plans.md` states the same figures.

use serde_json::Value;

/// The bytes of a plan file.
pub const PLAN_BYTES: usize = 8 << 20;
/// The levels of lists and mappings inside one another.
pub(crate) const NESTING: usize = 48;
/// The [`weight`] of the file once its aliases are expanded.
pub(crate) const ALIASED_WEIGHT: usize = 128 << 20;
/// The values that the file spells out. The YAML parser holds several hundred bytes for each.
pub(crate) const VALUES: usize = 1_000_000;
/// The nodes of a graph.
pub(crate) const NODES: usize = 100_000;
/// The artifacts read by all nodes together.
pub(crate) const EDGES: usize = 1_000_000;
/// The axes of one stage, inherited ones included.
pub(crate) const AXES: usize = 16;
/// The [`weight`] of all nodes' parameters, axes and commands together.
pub(crate) const GRAPH_WEIGHT: usize = 512 << 20;
/// The [`weight`] of one setting of one node, once it is filled in.
pub(crate) const SETTING_WEIGHT: usize = 64 << 20;
/// The bytes of a command or of one of its variables; Linux refuses 128 KiB.
pub(crate) const VARIABLE_BYTES: usize = 120 << 10;

/// What a value weighs apart from its text.
pub(crate) const VALUE_WEIGHT: usize = 64;
/// What a mapping weighs beyond that, apart from its entries.
pub(crate) const MAPPING_WEIGHT: usize = 256;

/// Roughly the bytes of memory that a value takes.
pub(crate) fn weight(value: &Value) -> usize {
    VALUE_WEIGHT
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(weight).sum(),
            Value::Object(map) => {
                MAPPING_WEIGHT
                    + map.iter().map(|(key, item)| key.len() + weight(item)).sum::<usize>()
            }
            _ => 0,
        }
}

/// The weight that a graph has taken so far.
#[derive(Default)]
pub(crate) struct Allowance {
    pub spent: usize,
    /// What was spent before the setting that is being filled in.
    pub before_setting: Option<usize>,
    is_spent: bool,
}

impl Allowance {
    /// Gives the problem on the call that passes a limit.
    pub fn spend(&mut self, weight: usize) -> Option<String> {
        self.spent = self.spent.saturating_add(weight);
        let (holder, limit) = match self.before_setting {
            _ if self.is_spent => return None,
            _ if self.spent > GRAPH_WEIGHT => ("the plan's nodes hold", GRAPH_WEIGHT),
            Some(before) if self.spent - before > SETTING_WEIGHT => {
                ("one setting holds", SETTING_WEIGHT)
            }
            _ => return None,
        };
        self.is_spent = true;
        Some(format!("{holder} more than the limit of {} MiB of parameters", limit >> 20))
    }

    pub fn is_spent(&self) -> bool {
        self.is_spent
    }
}
