//! A plan as it is written: checked for shape, with nothing expanded yet. The public modules
//! read other files of the same dialect, such as a site profile.

pub mod fields;
pub(crate) mod inputs;
pub(crate) mod limits;
pub mod lints;
mod outline;
pub mod place;
pub mod problems;
pub mod request;
pub(crate) mod schema;
pub(crate) mod scope;
pub(crate) mod script;
pub mod yaml;

use std::collections::BTreeMap;

use arbiter_artifacts::{Params, sorted};
use place::Place;
use problems::Findings;
use serde_json::{Map, Value};

const PLAN_KEYS: &[&str] = &["version", "name", "description", "params", "inputs", "stages"];
const COMMAND_KEYS: &[&str] = &["out", "tools", "fingerprint", "env", "secrets", "trace"];
const STAGE_KEYS: &[&str] = &[
    "uses",
    "run",
    "description",
    "matrix",
    "in",
    "gather",
    "with",
    "cores",
    "timeout",
    "retries",
    "snapshot_every",
    "memory",
    "gpus",
    "time",
    "partition",
    "local",
    "out",
    "tools",
    "fingerprint",
    "env",
    "secrets",
    "trace",
];

pub(crate) struct Plan {
    pub name: String,
    pub description: String,
    pub params: Params,
    pub inputs: BTreeMap<String, Value>,
    pub stages: Vec<Stage>,
    /// The whole document, with the text of each number in its place.
    pub written: Value,
}

#[derive(Clone)]
pub(crate) struct Stage {
    pub name: String,
    pub place: Place,
    /// None if the stage is too broken to expand; its problem has been noted.
    pub action: Option<Task>,
    pub matrix: Map<String, Value>,
    pub links: Vec<Link>,
    /// Its other keys, which are read once for each cell because they may hold `${name}`.
    pub settings: Map<String, Value>,
}

#[derive(Clone)]
pub(crate) enum Task {
    Uses(String),
    Run(String),
}

/// One entry of `in` or `gather`.
#[derive(Clone)]
pub(crate) struct Link {
    pub port: String,
    pub place: Place,
    /// A stage's name, or `inputs`. Empty if the entry is malformed; its problem has been noted.
    pub source: String,
    /// That stage's output, or the input's name. It may hold `${name}`.
    pub output: String,
    pub gather: Option<Over>,
}

/// The axes that a `gather` collects over.
#[derive(Clone)]
pub(crate) enum Over {
    All,
    Named(Vec<(String, Place)>),
}

/// What a link names in place of a stage to read one of the plan's inputs.
pub(crate) const INPUTS: &str = "inputs";

impl Plan {
    pub fn read(document: Value, written: Value, findings: &mut Findings) -> Self {
        let root = Place::default();
        let is_mapping = document.is_object() || document.is_null();
        let mut map = fields::mapping(document, &root, findings);
        fields::known_keys(&map, PLAN_KEYS, &root, findings);
        if let Some(version) =
            map.get("version").filter(|version| **version != 1 && **version != "1")
        {
            let message = format!("this build reads plans of version 1, not {version}");
            findings.add(
                &root.join("version"),
                message,
                "write `version: 1`, or upgrade Arbiter".to_owned(),
            );
        }
        let mut text = |key: &str| match map.remove(key)? {
            Value::Null => None,
            Value::Number(number) => Some(number.to_string()),
            other => fields::text(other, &root.join(key), findings),
        };
        let name = text("name").unwrap_or_else(|| "experiment".to_owned());
        let description = text("description").unwrap_or_default();
        let [params, inputs, stages] =
            [("params", "param"), (INPUTS, "input"), ("stages", "stage")].map(|(key, what)| {
                let place = root.join(key);
                let entries =
                    fields::mapping(map.remove(key).unwrap_or_default(), &place, findings);
                for name in entries.keys() {
                    fields::name(name, what, &place.join(name), findings);
                }
                if key != "params" {
                    fields::apart(
                        entries.keys().map(|name| (name.as_str(), place.join(name))),
                        findings,
                    );
                }
                entries
            });
        if stages.is_empty() && is_mapping {
            let hint = "add one under `stages:`, with `uses:` or `run:`".to_owned();
            findings.add(&root.join("stages"), "the plan has no stages".to_owned(), hint);
        }
        Self {
            name,
            description,
            params: params.into_iter().map(|(name, value)| (name, sorted(value))).collect(),
            inputs: inputs.into_iter().collect(),
            stages: stages
                .into_iter()
                .map(|(name, body)| Stage::read(name, body, findings))
                .collect(),
            written,
        }
    }
}

impl Stage {
    fn read(name: String, body: Value, findings: &mut Findings) -> Self {
        let place = Place::default().join("stages").join(&name);
        if name == INPUTS {
            let hint = "`inputs.NAME` reads the plan's inputs; rename the stage".to_owned();
            findings.add(&place.key(), "a stage cannot be named `inputs`".to_owned(), hint);
        }
        let mut settings = fields::mapping(body, &place, findings);
        fields::known_keys(&settings, STAGE_KEYS, &place, findings);
        let action = Task::read(&name, &mut settings, &place, findings);
        let mut section = |key: &str| match settings.remove(key) {
            Some(value) => fields::mapping(value, &place.join(key), findings),
            None => Map::new(),
        };
        let (matrix, single, gathered) = (section("matrix"), section("in"), section("gather"));
        let mut links = Vec::new();
        for (port, value) in single {
            links.push(Link::read(place.join("in").join(&port), port, value, None, findings));
        }
        for (port, value) in gathered {
            links.push(Link::read_gather(place.join("gather").join(&port), port, value, findings));
        }
        fields::apart(links.iter().map(|link| (link.port.as_str(), link.place.clone())), findings);
        Self { name, place, action, matrix, links, settings }
    }
}

impl Task {
    fn read(
        stage: &str,
        map: &mut Map<String, Value>,
        place: &Place,
        findings: &mut Findings,
    ) -> Option<Self> {
        match (map.remove("uses"), map.remove("run")) {
            (Some(kind), None) => {
                for key in COMMAND_KEYS.iter().filter(|key| map.contains_key(**key)) {
                    let message =
                        format!("`{key}` belongs to a stage with `run`, and `{stage}` has `uses`");
                    findings.add(&place.join(key).key(), message, "remove it".to_owned());
                }
                fields::text(kind, &place.join("uses"), findings).map(Self::Uses)
            }
            // YAML reads the shell's `true` and `false` as booleans.
            (None, Some(Value::Bool(word))) => Some(Self::Run(word.to_string())),
            (None, Some(command)) => {
                fields::text(command, &place.join("run"), findings).map(Self::Run)
            }
            (both, _) => {
                let has = if both.is_some() {
                    "both `uses` and `run`"
                } else {
                    "neither `uses` nor `run`"
                };
                let hint = "name a kind with `uses`, or give a shell command with `run`".to_owned();
                findings.add(&place.key(), format!("stage `{stage}` has {has}"), hint);
                None
            }
        }
    }
}

impl Link {
    fn read(
        place: Place,
        port: String,
        value: Value,
        gather: Option<Over>,
        findings: &mut Findings,
    ) -> Self {
        let reference = fields::text(value, &place, findings);
        let parts = reference.as_deref().and_then(|reference| {
            let parts = reference.split_once('.').filter(|(source, _)| !source.is_empty());
            if parts.is_none() {
                let hint = format!(
                    "write `STAGE.OUTPUT`, or `inputs.NAME` for a file listed under `{INPUTS}:`"
                );
                findings.add(&place, format!("`{reference}` does not name an output"), hint);
            }
            parts
        });
        let (source, output) = parts.unwrap_or_default();
        Self { port, place, source: source.to_owned(), output: output.to_owned(), gather }
    }

    /// `STAGE.OUTPUT`, or `{ from: STAGE.OUTPUT, over: [AXIS, ...] }`.
    fn read_gather(place: Place, port: String, value: Value, findings: &mut Findings) -> Self {
        let Value::Object(mut map) = value else {
            return Self::read(place, port, value, Some(Over::All), findings);
        };
        fields::known_keys(&map, &["from", "over"], &place, findings);
        let over = match map.remove("over") {
            Some(axes) => Over::Named(fields::texts(axes, &place.join("over"), findings)),
            None => Over::All,
        };
        Self::read(
            place.join("from"),
            port,
            map.remove("from").unwrap_or_default(),
            Some(over),
            findings,
        )
    }
}
