//! A place in a matrix, and how it is spelled in node names and in folder names.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Digest, plain_text, printable};

/// One axis and its value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Coordinate {
    /// The axis.
    pub name: String,
    /// Its value here.
    pub value: Value,
}

/// A place in a matrix, with the axes in the order declared.
pub type Cell = Vec<Coordinate>;

/// The stage in a node's name: `fit` of `fit[seed=1]`.
pub fn stage_of(node: &str) -> &str {
    node.split_once('[').map_or(node, |(stage, _)| stage)
}

/// How one value of an axis is written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spelling {
    /// In a node's name.
    pub name: String,
    /// In a folder's name: ASCII, and distinct from the axis's other values on any file system.
    pub folder: String,
}

impl Spelling {
    /// Spells the distinct values of one axis. Values stay readable unless two would then be
    /// confused, as `1` and `"1"` would, or `a` and `A` where letter case does not count.
    pub fn of_axis(values: &[Value]) -> Vec<Self> {
        let mut alike = BTreeMap::<String, usize>::new();
        for value in values {
            *alike.entry(plain_text(value).to_ascii_lowercase()).or_default() += 1;
        }
        let spell = |value: &Value| {
            let text = plain_text(value);
            let confusable = alike[&text.to_ascii_lowercase()] > 1;
            let needs_quotes = confusable || text.contains([',', '=', '[', ']', '"', '\\']);
            let quoted = value.is_string() && (needs_quotes || printable(&text) != text);
            let name = if quoted { value.to_string() } else { text.clone() };
            Self { name: printable(&name), folder: folder_name(&text, value, confusable) }
        };
        values.iter().map(spell).collect()
    }
}

fn folder_name(text: &str, value: &Value, confusable: bool) -> String {
    const LONGEST: usize = 96;
    let mut name = String::new();
    for (index, byte) in text.bytes().enumerate() {
        let inner_dot = byte == b'.' && index + 1 < text.len();
        if byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'+') || inner_dot {
            name.push(char::from(byte));
        } else {
            let _ = write!(name, "%{byte:02X}");
        }
    }
    if confusable || name.len() > LONGEST {
        name.truncate(LONGEST);
        let digest = Digest::of(value.to_string().as_bytes()).to_string();
        let _ = write!(name, "~{}", &digest[..16]);
    }
    name
}
