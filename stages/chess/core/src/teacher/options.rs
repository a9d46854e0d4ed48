//! What a plan sets of an engine's options, and whether the engine offers that.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use arbiter_stage::{Context, ParamProblem, PortType, Ports, StageError, closest};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::position::quoted;

/// The value of a UCI option.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "true, false, a number or text")]
#[schemars(inline)]
pub enum OptionValue {
    /// For a `check`; `true` also presses a `button`.
    Flag(bool),
    /// For a `spin`.
    Whole(i64),
    /// For a `string` that holds a number.
    Real(f64),
    /// For a `combo` or a `string`.
    Text(String),
}

impl fmt::Display for OptionValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag(flag) => flag.fmt(f),
            Self::Whole(number) => number.fmt(f),
            Self::Real(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

/// What a plan gives one engine.
#[derive(Clone, Debug, Default)]
pub struct EngineOptions {
    /// Values, by the option's name.
    pub values: BTreeMap<String, OptionValue>,
    /// For each option that takes a path, the port that reads the file or the folder.
    pub files: BTreeMap<String, String>,
}

impl EngineOptions {
    /// `ports`, and one more input for each file.
    pub fn add_ports(&self, ports: Ports) -> Ports {
        self.files.values().fold(ports, |ports, port| {
            let is_there = ports.inputs.iter().any(|input| input.name == *port);
            if is_there { ports } else { ports.input(port, PortType::File) }
        })
    }

    /// What is wrong with them, as the parameters `{prefix}options` and `{prefix}files`. `taken`
    /// holds the kind's own ports.
    pub fn problems(&self, prefix: &str, is_engine: bool, taken: &[&str]) -> Vec<ParamProblem> {
        let values = self.values.iter().map(|(name, value)| ("options", name, value.to_string()));
        let files = self.files.iter().map(|(name, port)| ("files", name, port.clone()));
        let mut seen = BTreeSet::new();
        let problem = |(param, name, value): (&str, &String, String)| {
            let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
            let is_port = !value.is_empty() && value.chars().all(is_word);
            let cause = if !is_engine {
                "is set, and only a UCI engine takes options"
            } else if name.contains(char::is_control) || value.contains(char::is_control) {
                "holds a line end or another control character"
            } else if !seen.insert(name.to_ascii_lowercase()) {
                "is set twice"
            } else if param == "files" && (!is_port || taken.contains(&value.as_str())) {
                "must name a port of its own under `in`, and not a path"
            } else {
                return None;
            };
            let message = format!("the option {} {cause}", quoted(name));
            Some(ParamProblem::new(format!("{prefix}{param}"), message))
        };
        values.chain(files).filter_map(problem).collect()
    }

    /// Each option's name and text.
    pub(super) fn texts(&self, context: &Context) -> Result<Vec<(&str, String)>, StageError> {
        let mut texts = Vec::from_iter(self.values.iter().map(|it| (&**it.0, it.1.to_string())));
        for (name, port) in &self.files {
            let path = std::path::absolute(context.input(port)?)?;
            texts.push((name, path.to_string_lossy().into_owned()));
        }
        Ok(texts)
    }
}

/// The options that an engine has declared.
#[derive(Default)]
pub(super) struct Offered {
    /// Each one's name, and the words from its type on, by its name in lower case.
    options: BTreeMap<String, (String, Vec<String>)>,
}

impl Offered {
    /// Takes note of a line such as `option name Hash type spin default 1 min 1 max 128`.
    pub fn note(&mut self, words: &[&str]) {
        let Some(rest) = words.strip_prefix(&["option", "name"]) else { return };
        let (name, rest) = rest.split_at(rest.iter().take_while(|it| **it != "type").count());
        let (name, rest) = (name.join(" "), rest.iter().skip(1).map(|word| (*word).to_owned()));
        self.options.insert(name.to_ascii_lowercase(), (name, rest.collect()));
    }

    pub fn has(&self, name: &str) -> bool {
        self.options.contains_key(&name.to_ascii_lowercase())
    }

    /// The command that sets an option. Engines pass over an option or a value that they do not
    /// know, and the plan would then claim a setting that never held.
    pub fn command(&self, engine: &str, name: &str, value: &str) -> Result<String, StageError> {
        let Some((name, words)) = self.options.get(&name.to_ascii_lowercase()) else {
            let names = || self.options.values().map(|(name, _)| name.as_str());
            let hint = match closest(name, names()) {
                Some(near) => format!("did you mean {}?", quoted(near)),
                None => "start it and type `uci` to see its options".to_owned(),
            };
            let message = format!("the engine {engine} has no option {}", quoted(name));
            return Err(StageError::new(message).with_hint(hint));
        };
        let bound = |key: &str| words.iter().skip_while(|it| *it != key).nth(1)?.parse().ok();
        let (least, most) = (bound("min").unwrap_or(i64::MIN), bound("max").unwrap_or(i64::MAX));
        let choices = Vec::from_iter(words.split(|it| it == "var").skip(1).map(|it| it.join(" ")));
        let wanted = match words.first().map_or("", String::as_str) {
            "button" if value == "true" => return Ok(format!("setoption name {name}")),
            "button" => "only `true`".to_owned(),
            "check" if !["true", "false"].contains(&value) => "`true` or `false`".to_owned(),
            "spin" if !value.parse().is_ok_and(|it: i64| (least..=most).contains(&it)) => {
                format!("a whole number from {least} to {most}")
            }
            "combo" if !choices.iter().any(|choice| choice.eq_ignore_ascii_case(value)) => {
                format!("one of {}", quoted(&choices.join(", ")))
            }
            _ => return Ok(format!("setoption name {name} value {value}")),
        };
        let (name, value) = (quoted(name), quoted(value));
        Err(StageError::new(format!("the engine {engine} takes {wanted} for {name}, not {value}")))
    }
}
