//! What a node was found to depend on, as plain data.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::Digest;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::fact::Fact;
use crate::ignored::is_system;
use crate::versions::{self, Packages};
use crate::view::Setup;

/// What a node was found to depend on. The default is nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Discovered {
    /// In terms that hold on any machine.
    pub environment: Environment,
    /// By this machine's paths.
    pub observed: Observed,
    /// The paths that changed after the node had used them. Its result then has no true record.
    pub changed: BTreeSet<String>,
}

/// What a node depends on, in terms that hold on any machine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Environment {
    /// Each program's package and version, or else its digest; none for one that was not found.
    pub(crate) programs: BTreeMap<String, Option<String>>,
    /// The packages that it used or, if it was not traced, may have used.
    pub packages: Packages,
    /// All else, by portable name.
    pub(crate) files: BTreeMap<String, Fact>,
    /// The [`Setup::listed`] of its job.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub exports: BTreeMap<String, Digest>,
    /// Why it may depend on more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub untraced: Option<String>,
}

/// What a node depends on, by the paths of the machine that ran it. This never leaves the store.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Observed {
    /// Where things were. With none, nothing was observed.
    pub(crate) place: Option<Place>,
    /// Where `PATH` led for each name that was looked up.
    pub(crate) lookups: BTreeMap<String, Option<String>>,
    /// Each fact by its path, with the name of the package that it belongs to, if any.
    pub(crate) facts: BTreeMap<String, (Fact, Option<String>)>,
    /// The top-level Python modules that were imported, or that the node's own code asks for.
    pub(crate) modules: BTreeSet<String>,
    /// Why there may be more.
    pub untraced: Option<String>,
}

/// All but `PATH` that decides at which paths a node finds things.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Place {
    pub project: String,
    pub variables: BTreeMap<String, String>,
    pub programs: BTreeMap<String, String>,
    pub setup: Option<Setup>,
}

/// Adds the entries whose keys are new.
fn complete<T>(map: &mut BTreeMap<String, T>, more: BTreeMap<String, T>) {
    for (key, value) in more {
        map.entry(key).or_insert(value);
    }
}

impl Discovered {
    /// Adds what a later attempt depends on. Where both saw a path, the earlier counts.
    pub fn merge(&mut self, later: Self) {
        self.environment.merge(later.environment);
        let (own, observed) = (&mut self.observed, later.observed);
        own.place = own.place.take().or(observed.place);
        own.untraced = own.untraced.take().or(observed.untraced);
        complete(&mut own.lookups, observed.lookups);
        complete(&mut own.facts, observed.facts);
        own.modules.extend(observed.modules);
        self.changed.extend(later.changed);
    }
}

impl Environment {
    /// Leaves out the names that `is_secret` accepts. If there are any, no other machine can show that
    /// it has the same files.
    pub fn hide(&mut self, is_secret: impl Fn(&str) -> bool) {
        let count = self.programs.len() + self.files.len();
        self.programs.retain(|name, _| !is_secret(name));
        self.files.retain(|name, _| !is_secret(name));
        if self.programs.len() + self.files.len() < count {
            self.files.insert("a file whose name holds a secret:".to_owned(), Fact::Present);
        }
    }

    /// The paths that it shows anywhere, other than the operating system's.
    pub fn local_paths(&self) -> Vec<String> {
        let (mut texts, mut waiting) = (Vec::new(), Vec::from_iter(serde_json::to_value(self)));
        while let Some(value) = waiting.pop() {
            match value {
                Value::String(text) => texts.push(text),
                Value::Array(items) => waiting.extend(items),
                Value::Object(fields) => {
                    waiting.extend(fields.into_iter().flat_map(|(key, it)| [key.into(), it]));
                }
                _ => {}
            }
        }
        let paths = texts.iter().filter_map(|text| {
            let start = if text.starts_with('/') { 0 } else { text.find(" /")? + 1 };
            Some(&text[start..])
        });
        paths.filter(|path| !is_system(path)).map(str::to_owned).collect()
    }

    /// Adds what another depends on.
    pub fn merge(&mut self, other: Self) {
        complete(&mut self.programs, other.programs);
        versions::add_all(&mut self.packages, &other.packages);
        complete(&mut self.files, other.files);
        complete(&mut self.exports, other.exports);
        self.untraced = self.untraced.take().or(other.untraced);
    }
}

impl Observed {
    /// What is installed, and the rest. The first is large and the same for many nodes, so that it
    /// is stored and checked once for all of them.
    pub fn split(mut self) -> [Self; 2] {
        let is_own = |path: &String, (fact, owner): &mut (Fact, Option<String>)| {
            owner.is_none() && !is_system(path) && !matches!(fact, Fact::Modules(_))
        };
        let facts = self.facts.extract_if(.., is_own).collect();
        let rest = Self { place: self.place.clone(), facts, ..Self::default() };
        [self, rest]
    }
}
