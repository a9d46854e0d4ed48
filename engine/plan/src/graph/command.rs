//! A shell command, as one node runs it.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::{Params, plain_text};
use serde_json::{Value, json};

use crate::syntax::lints;

/// A shell command, as one node runs it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Command {
    /// The text for the shell.
    pub script: String,
    /// The entries of `with`.
    pub with: Params,
    /// The node's axes.
    pub axes: Params,
    /// The numbers among those two that the plan spells otherwise than JSON does, such as `3.10`.
    pub written: BTreeMap<String, String>,
    /// The outputs as written; a final `/` demands a folder.
    pub out: BTreeSet<String>,
    /// The names under `env`.
    pub passed: BTreeSet<String>,
    /// The names under `secrets`.
    pub secrets: BTreeSet<String>,
    /// Whether to watch which files it uses. That is in no key.
    pub trace: bool,
}

impl Command {
    /// The port of an entry of [`Command::out`].
    pub fn port(file: &str) -> &str {
        file.strip_suffix('/').unwrap_or(file)
    }

    /// The spelling of `name` that a shell can read.
    pub fn variable(name: &str) -> String {
        name.replace(['-', '.'], "_")
    }

    /// The text of the variable for `value`, which is the entry of `with` or the axis called `name`.
    pub fn text(&self, name: &str, value: &Value) -> String {
        self.written.get(name).cloned().unwrap_or_else(|| plain_text(value))
    }

    /// Advice for a command that failed, if it or a value has a character that looks like syntax.
    pub fn hint(&self) -> Option<String> {
        let values = self.with.iter().chain(&self.axes);
        let values =
            values.filter_map(|(name, value)| Some((format!("`{name}`"), value.as_str()?)));
        let mut texts =
            [("the command".to_owned(), self.script.as_str())].into_iter().chain(values);
        texts.find_map(|(owner, text)| {
            let what = lints::lookalike(text)?;
            Some(format!("{owner} holds {what}, which YAML and the shell take for a letter"))
        })
    }

    pub(super) fn params(&self) -> Params {
        let with = Value::Object(self.with.clone().into_iter().collect());
        let params = [
            ("run", json!(self.script)),
            ("with", with),
            ("out", json!(self.out)),
            ("secrets", json!(self.secrets)),
        ];
        let written = (!self.written.is_empty()).then(|| ("written", json!(self.written)));
        params.into_iter().chain(written).map(|(name, value)| (name.to_owned(), value)).collect()
    }
}
