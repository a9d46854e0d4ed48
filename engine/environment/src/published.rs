//! A bundle's `environment.json`: what its commands ran in, with no path and no host's name.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::{Change, Digest, DocumentError, from_json, shortened};
use serde::{Deserialize, Serialize};

use crate::discovered::Environment;
use crate::fact::Fact;
use crate::names;
use crate::versions::{self, Packages, Versions, change};

const FORMAT: u32 = 1;
/// The most characters of a fingerprint's output that are kept.
const FINGERPRINT_CHARACTERS: usize = 32 << 10;
const OTHER_FILES: &str = "other files";

/// What the nodes of one run ran in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunEnvironment {
    format: u32,
    environments: Vec<Group>,
    /// What each fingerprint printed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    fingerprints: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Group {
    nodes: Vec<String>,
    #[serde(flatten)]
    environment: Published,
}

/// What one node ran in.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Published {
    programs: Versions,
    /// The packages that it used or, if it was not traced, may have used.
    pub packages: Packages,
    /// How many other files and listings it read, and one digest of them all.
    #[serde(skip_serializing_if = "Option::is_none")]
    files: Option<Files>,
    /// Why it may depend on more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub untraced: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Files {
    count: usize,
    digest: Digest,
}

impl From<&Environment> for Published {
    fn from(environment: &Environment) -> Self {
        let mut programs = Versions::new();
        for (name, identity) in &environment.programs {
            identity.iter().for_each(|it| versions::add(&mut programs, &names::bare(name), it));
        }
        let contents = environment.files.values().filter_map(|fact| match fact {
            Fact::File(digest) | Fact::Listing { digest, .. } => Some(digest.to_string()),
            _ => None,
        });
        let contents = Vec::from_iter(BTreeSet::from_iter(contents));
        let files =
            Files { count: contents.len(), digest: Digest::of(contents.concat().as_bytes()) };
        let (packages, untraced) = (environment.packages.clone(), environment.untraced.clone());
        Self { programs, packages, files: (files.count > 0).then_some(files), untraced }
    }
}

impl Published {
    /// Whether it read files that are neither inputs nor part of a package.
    pub fn has_other_files(&self) -> bool {
        self.files.is_some()
    }

    /// How a later environment differs from this one.
    pub fn changes(&self, new: &Self) -> Vec<Change> {
        let mut changes = Vec::new();
        let (nothing, managers) =
            (Versions::new(), self.packages.keys().chain(new.packages.keys()));
        for manager in BTreeSet::from_iter(managers) {
            let [old, new] = [self, new].map(|it| it.packages.get(manager).unwrap_or(&nothing));
            changes.extend(differences(old, new));
        }
        changes.extend(differences(&self.programs, &new.programs));
        let [old, new] = [self, new].map(|it| {
            it.files.as_ref().map(|files| format!("{} ({})", files.count, files.digest.short()))
        });
        changes.extend((old != new).then(|| change(OTHER_FILES, old.as_deref(), new.as_deref())));
        changes
    }

    /// What a replay in the environment `here` lacked of this one. Using more is no excuse for it.
    pub fn unmet(&self, here: &Self) -> Vec<Change> {
        let mut changes = self.changes(here);
        // Without a trace, it is not known which programs ran.
        let is_unseen = |it: &Change| {
            here.untraced.is_some() && it.new.is_none() && self.programs.contains_key(&it.name)
        };
        let is_included = |it: &Change| {
            let [old, new] = [&it.old, &it.new].map(|it| it.as_ref().and_then(|it| it.as_str()));
            old.is_none_or(|old| new.is_some_and(|new| versions::includes(new, old)))
        };
        changes.retain(|it| !is_included(it) && !is_unseen(it));
        changes
    }
}

fn differences(old: &Versions, new: &Versions) -> Vec<Change> {
    let difference = |name: &String| {
        let [old, new] = [old, new].map(|it| it.get(name).map(String::as_str));
        (old != new).then(|| change(name, old, new))
    };
    BTreeSet::from_iter(old.keys().chain(new.keys())).into_iter().filter_map(difference).collect()
}

impl RunEnvironment {
    /// The document for these nodes, and for what these fingerprints printed on the machine `host`.
    pub fn new<'a>(
        nodes: impl Iterator<Item = (&'a str, &'a Published)>,
        fingerprints: impl Iterator<Item = (&'a str, &'a str)>,
        host: &str,
    ) -> Self {
        let (mut environments, mut places) = (Vec::new(), BTreeMap::new());
        for (node, environment) in nodes {
            let place = *places.entry(environment).or_insert_with(|| {
                environments.push(Group { nodes: Vec::new(), environment: environment.clone() });
                environments.len() - 1
            });
            environments[place].nodes.push(node.to_owned());
        }
        let fingerprints = fingerprints.map(|(command, text)| {
            (command.to_owned(), without_places(&shortened(text, FINGERPRINT_CHARACTERS), host))
        });
        Self { format: FORMAT, environments, fingerprints: fingerprints.collect() }
    }

    /// Reads the document.
    pub fn parse(bytes: &[u8]) -> Result<Self, DocumentError> {
        from_json(bytes, FORMAT)
    }

    /// Each node with its environment.
    pub fn nodes(&self) -> impl Iterator<Item = (&str, &Published)> {
        let groups = self.environments.iter();
        groups.flat_map(|it| it.nodes.iter().map(|node| (node.as_str(), &it.environment)))
    }
}

/// The text with each word that holds a path, an address or the host's name blanked.
fn without_places(text: &str, host: &str) -> String {
    let is_place = |word: &str| {
        let mut names = word.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c));
        word.contains('/') || !host.is_empty() && names.any(|name| name == host)
    };
    let blank = |piece: &str| match piece.trim_end() {
        word if is_place(word) => piece.replace(word, "***"),
        _ => piece.to_owned(),
    };
    text.split_inclusive(char::is_whitespace).map(blank).collect()
}
