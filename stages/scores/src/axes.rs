//! The axes of gathered nodes, compared and named in messages.

use std::collections::BTreeSet;

use arbiter_artifacts::{Cell, plain_text, printable};
use arbiter_stage::closest;
use serde_json::Value;

/// `port[axis=value]`, in backticks.
pub(crate) fn node_name(port: &str, axes: &Cell) -> String {
    let axes = axes.iter().map(|axis| format!("{}={}", axis.name, plain_text(&axis.value)));
    let axes = axes.collect::<Vec<_>>().join(",");
    printable(&if axes.is_empty() { format!("`{port}`") } else { format!("`{port}[{axes}]`") })
}

/// `1` and `1.0` are one value of an axis.
pub(crate) fn same(one: &Value, other: &Value) -> bool {
    let has_float = one.is_f64() || other.is_f64();
    one == other || (has_float && one.as_f64() == other.as_f64())
}

/// A hint for a `word` that is none of the `known`.
pub(crate) fn choices<'a>(
    word: &str,
    what: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> String {
    let known: BTreeSet<&str> = known.into_iter().collect();
    let listed = known.iter().take(20).copied().collect::<Vec<_>>().join(", ");
    printable(&match closest(word, known.iter().copied()).filter(|near| *near != word) {
        Some(near) => format!("did you mean `{near}`?"),
        None if known.is_empty() => format!("there are no {what}"),
        None => format!("the {what} are {listed}{}", if known.len() > 20 { ", ..." } else { "" }),
    })
}
