//! Everything that a node may see. One walk over it gives both the key and the reason for a rerun.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Artifact, Cell, Digest, Key, encoding, shortened};

/// Values by name, in the order of the names.
pub type Params = BTreeMap<String, Value>;

/// Everything that a node may see. Clocks, paths, stage names and thread counts are not in it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    /// The kind's name.
    pub kind: String,
    /// The identity of the code that implements the kind.
    pub code: Digest,
    /// The parameters, with defaults filled in.
    pub params: Params,
    /// The axes, for a command. Other kinds see an axis only through a parameter.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub axes: Params,
    /// What each port reads.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub inputs: BTreeMap<String, Read>,
    /// Digests of what comes from the machine: `program NAME`, `fingerprint COMMAND`, `env NAME`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub outside: BTreeMap<String, Digest>,
    /// The backend, for kinds whose bits depend on it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backend: Option<String>,
}

/// What one port reads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Read {
    /// One artifact, through `in`.
    One(Artifact),
    /// Many, through `gather`.
    Gathered(Vec<Gathered>),
}

/// One of the artifacts that a port gathers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gathered {
    /// The values of the axes gathered over.
    pub axes: Cell,
    /// For a command, where it finds the artifact below `in/<port>/`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The artifact.
    pub artifact: Artifact,
}

impl Read {
    /// The artifacts read, in order.
    pub fn artifacts(&self) -> Vec<&Artifact> {
        match self {
            Self::One(artifact) => vec![artifact],
            Self::Gathered(items) => items.iter().map(|item| &item.artifact).collect(),
        }
    }
}

/// One difference between two recipes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    /// `kind`, `code`, `param`, `axis`, `input`, `outside` or `backend`; or `environment`, for what
    /// a node was found to depend on beside its recipe.
    pub part: String,
    /// Which parameter, axis, port or outside thing; empty for the other parts.
    pub name: String,
    /// The earlier value, if there was one.
    pub old: Option<Value>,
    /// The later value, if there is one.
    pub new: Option<Value>,
}

type Part<'a> = (&'static str, &'a str, Value);

impl Recipe {
    fn walk(&self) -> Vec<Part<'_>> {
        let mut parts = vec![("kind", "", json!(self.kind)), ("code", "", json!(self.code))];
        parts.extend(self.params.iter().map(|(k, v)| ("param", k.as_str(), v.clone())));
        parts.extend(self.axes.iter().map(|(k, v)| ("axis", k.as_str(), v.clone())));
        parts.extend(self.inputs.iter().map(|(k, v)| ("input", k.as_str(), json!(v))));
        parts.extend(self.outside.iter().map(|(k, v)| ("outside", k.as_str(), json!(v))));
        parts.extend(self.backend.iter().map(|v| ("backend", "", json!(v))));
        parts
    }

    /// The key under which the store keeps this recipe's outputs.
    pub fn key(&self) -> Key {
        Key(hash("arbiter key 1", &self.walk()))
    }

    /// The digest of kind, parameters and inputs alone. A checkpoint carries it, so that it can be
    /// tied to its node without its bytes changing whenever the code or the backend does.
    pub fn lineage(&self) -> Digest {
        let mut parts = self.walk();
        parts.retain(|(part, ..)| matches!(*part, "kind" | "param" | "input"));
        hash("arbiter lineage 1", &parts)
    }

    /// What differs from `old`. Empty exactly when the two keys are equal.
    pub fn changes_since(&self, old: &Self) -> Vec<Change> {
        fn by_place(parts: Vec<Part<'_>>) -> BTreeMap<(&str, &str), Value> {
            parts.into_iter().map(|(part, name, value)| ((part, name), value)).collect()
        }
        let (old, new) = (by_place(old.walk()), by_place(self.walk()));
        let places: BTreeSet<_> = old.keys().chain(new.keys()).collect();
        let mut changes = Vec::new();
        for place @ &(part, name) in places {
            match (old.get(place), new.get(place)) {
                // A command's `with` is one parameter, but its entries are what people edit.
                (Some(Value::Object(old)), Some(Value::Object(new)))
                    if *place == ("param", "with") =>
                {
                    for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                        changes.extend(Change::between(part, name, old.get(name), new.get(name)));
                    }
                }
                (old, new) => changes.extend(Change::between(part, name, old, new)),
            }
        }
        changes
    }
}

fn hash(domain: &str, parts: &[Part<'_>]) -> Digest {
    let mut bytes = Vec::with_capacity(1024);
    encoding::text(&mut bytes, domain);
    encoding::count(&mut bytes, b'l', parts.len());
    for (part, name, value) in parts {
        encoding::text(&mut bytes, part);
        encoding::text(&mut bytes, name);
        encoding::value(&mut bytes, value);
    }
    Digest::of(&bytes)
}

impl Change {
    /// The change from `old` to `new`, unless a key could not tell them apart.
    pub fn between(
        part: &str,
        name: &str,
        old: Option<&Value>,
        new: Option<&Value>,
    ) -> Option<Self> {
        let encode = |value: &Value| {
            let mut bytes = Vec::new();
            encoding::value(&mut bytes, value);
            bytes
        };
        (old.map(encode) != new.map(encode)).then(|| Self {
            part: part.to_owned(),
            name: name.to_owned(),
            old: old.cloned(),
            new: new.cloned(),
        })
    }

    fn brief(&self, value: &Value) -> String {
        let short = |digest: &Value| digest.as_str().unwrap_or_default().chars().take(12).collect();
        match (self.part.as_str(), value) {
            ("code" | "outside", _) => short(value),
            ("environment", Value::String(text)) if text.parse::<Digest>().is_ok() => short(value),
            ("environment", Value::String(text)) => shortened(text, 200),
            ("input", Value::Array(items)) => {
                let digest = Digest::of(value.to_string().as_bytes());
                format!("{} gathered ({})", items.len(), digest.short())
            }
            ("input", _) if value["form"] == "executable" => {
                short(&value["digest"]) + " (executable)"
            }
            ("input", _) => short(&value["digest"]),
            _ => shortened(&value.to_string(), 60),
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.part.as_str() {
            "param" | "outside" | "environment" => f.write_str(&self.name)?,
            part if self.name.is_empty() => f.write_str(part)?,
            part => write!(f, "{part} {}", self.name)?,
        }
        let brief = |value: &Option<Value>| value.as_ref().map(|value| self.brief(value));
        match (brief(&self.old), brief(&self.new)) {
            (Some(old), Some(new)) => write!(f, " changed: {old} -> {new}"),
            (None, Some(new)) => write!(f, " added: {new}"),
            (Some(old), None) => write!(f, " removed: was {old}"),
            (None, None) => f.write_str(" changed"),
        }
    }
}
