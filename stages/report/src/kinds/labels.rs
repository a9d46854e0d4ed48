//! The names that a plan gives, and what is shown for them.

use std::collections::BTreeMap;

use arbiter_stage::{ParamProblem, StageError, closest};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One name, or a list of names.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a name or a list of names")]
pub enum Names {
    One(String),
    Many(Vec<String>),
}

impl Names {
    pub fn all(&self) -> &[String] {
        match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::Many(names) => names,
        }
    }

    /// The names in a parameter that may be left out.
    pub fn of(names: &Option<Self>) -> &[String] {
        names.as_ref().map_or(&[], Self::all)
    }

    pub fn problem(&self, param: &str, fewest: usize) -> Option<ParamProblem> {
        const MOST: usize = 8;
        let names = self.all();
        if !(fewest..=MOST).contains(&names.len()) {
            let message = format!("`{param}` takes {fewest} to {MOST} names, not {}", names.len());
            return Some(ParamProblem::new(param, message));
        }
        let (_, name) = names.iter().enumerate().find(|(at, name)| names[..*at].contains(name))?;
        Some(ParamProblem::new(param, format!("`{param}` names `{name}` twice")))
    }
}

/// What to show in place of the name of an axis, a value, a port, a metric or a column.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Labels(pub(super) BTreeMap<String, String>);

impl Labels {
    pub fn of(&self, name: &str) -> String {
        crate::text::shorten(self.whole(name), 200)
    }

    /// As [`Labels::of`], but not cut short.
    pub fn whole<'a>(&'a self, name: &'a str) -> &'a str {
        self.0.get(name).map_or(name, String::as_str)
    }

    /// The label that the plan gives an axis, or else that of its column.
    pub fn axis(&self, given: &Option<String>, column: &str) -> String {
        given.clone().unwrap_or_else(|| self.of(column))
    }

    /// `a and b`
    pub fn list(&self, names: &[String]) -> String {
        crate::text::listed(&names.iter().map(|name| self.of(name)).collect::<Vec<_>>())
    }

    /// The label of a value that stands without its axis. A number would mean little there, so it
    /// keeps the axis's name: `rate 0.1`.
    pub fn alone(&self, axis: &str, value: &str) -> String {
        let label = self.of(value);
        let bare = label.parse::<f64>().is_ok() || label.parse::<bool>().is_ok();
        if bare { format!("{} {label}", self.of(axis)) } else { label }
    }
}

/// The error for a name that the inputs lack, with the likeliest meaning as its hint.
pub fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> StageError {
    let known: std::collections::BTreeSet<&str> = known.into_iter().collect();
    let hint = match closest(name, known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None if known.is_empty() => "wire the inputs through `gather` to see their axes".to_owned(),
        None => {
            let some: Vec<&str> = known.iter().copied().take(30).collect();
            format!("the inputs have: {}", some.join(", "))
        }
    };
    StageError::new(format!("no input has the {what} `{name}`")).with_hint(hint)
}

/// Where an input came from, for a message: ``port `scores` at arm=gru, seed=17``.
pub fn place(port: &str, input: &arbiter_stage::Input) -> String {
    let spell = |axis: &arbiter_artifacts::Coordinate| {
        format!("{}={}", axis.name, arbiter_artifacts::plain_text(&axis.value))
    };
    let cell: Vec<String> = input.axes.iter().map(spell).collect();
    if cell.is_empty() {
        format!("port `{port}`")
    } else {
        format!("port `{port}` at {}", cell.join(", "))
    }
}
