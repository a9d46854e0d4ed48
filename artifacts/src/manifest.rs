//! What a run was: plan, code, keys and digests. It holds no time, host, machine path or cache
//! status, so the same experiment gives the same bytes. Their digest is the run id.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Artifact, Cell, Digest, DocumentError, Key, Listing, Params, PortType, Recipe};

/// The latest format of manifests. Format 2 adds [`Manifest::references`], and a run without any
/// keeps format 1, and so its id.
pub const FORMAT: u32 = 2;
/// The most bytes in a manifest that an audit reads.
pub const MOST_BYTES: usize = 256 << 20;
/// The most files and folders in a bundle.
pub const MOST_ENTRIES: usize = 1_000_000;
/// The most bytes in all their names together.
pub const MOST_NAME_BYTES: usize = 128 << 20;
/// The name of the kind that runs a shell command.
pub const COMMAND: &str = "command";

/// What a run was.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    /// The format version.
    pub format: u32,
    /// The plan's name.
    pub name: String,
    /// The digest of `plan.yaml`.
    pub plan: Digest,
    /// The digest of `plan.lock`, if the run was frozen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lock: Option<Digest>,
    /// The identity of the code that assembled `summary.json` and `report.html`.
    pub reporter: Digest,
    /// The plan's params, with overrides applied.
    pub params: Params,
    /// Present if some number became text as it was written, such as `3.10`, where JSON would write
    /// it otherwise. It holds the overrides that have a number, as they were typed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub written: Option<BTreeMap<String, String>>,
    /// The stages asked for, where that left some out. Empty for the whole plan.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<String>,
    /// The plan's inputs that some node reads, by name.
    pub inputs: BTreeMap<String, Artifact>,
    /// The address of each input that a bundle may leave out, because the plan says so and pins it
    /// to the digest that it had.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub references: BTreeMap<String, String>,
    /// The inputs that were given other bytes than the plan's own file has, or than its pin allows.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub swapped: BTreeSet<String>,
    /// The nodes, each after all that it reads.
    pub nodes: Vec<Node>,
    /// The listing of every folder among the inputs and outputs.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub folders: BTreeMap<Digest, Listing>,
}

/// One cell of a stage's matrix, as it ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Node {
    /// `fit[arm=gru,seed=17]`, or the bare stage name.
    pub name: String,
    /// The stage's name.
    pub stage: String,
    /// The node's place in the stage's matrix.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub axes: Cell,
    /// The phase of the node's kind.
    pub phase: Phase,
    /// The digest of the recipe.
    pub key: Key,
    /// Everything the node saw.
    pub recipe: Recipe,
    /// Where each port's artifacts came from, in the recipe's order.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub reads: BTreeMap<String, Vec<Source>>,
    /// What the node made, by port.
    pub outputs: BTreeMap<String, Output>,
}

impl Node {
    /// Whether it started anything that is not Arbiter, and so may depend on more than its key.
    pub fn runs_a_program(&self) -> bool {
        self.recipe.kind == COMMAND || !self.recipe.outside.is_empty()
    }
}

/// Where an artifact came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Source {
    /// The node that made it, or none for an input of the plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// That node's port, or the input's name.
    pub port: String,
}

/// One thing that a node made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Output {
    /// Its place in a bundle: `outputs/<stage>/<axis>=<value>/.../<file>`.
    pub file: String,
    /// What the port carries.
    #[serde(rename = "type")]
    pub port_type: PortType,
    /// Its content.
    pub artifact: Artifact,
}

/// The part of an experiment that a kind belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// Makes, reads or reshapes data.
    Data,
    /// Builds a model, or applies one.
    Model,
    /// Fits a model.
    Training,
    /// Scores, decides or draws.
    Report,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Data => "data",
            Self::Model => "model",
            Self::Training => "training",
            Self::Report => "report",
        })
    }
}

impl Manifest {
    /// Reads a manifest. This checks its shape only; the audit checks what it says.
    pub fn parse(bytes: &[u8]) -> Result<Self, DocumentError> {
        crate::from_json(bytes, FORMAT)
    }

    /// The node called `name`. This is a linear search.
    pub fn node(&self, name: &str) -> Option<&Node> {
        self.nodes.iter().find(|node| node.name == name)
    }

    /// Every input and output, with its place in a bundle. Folders are not opened.
    pub fn artifacts(&self) -> impl Iterator<Item = (String, &Artifact)> {
        let inputs = self.inputs.iter().map(|(name, input)| (format!("inputs/{name}"), input));
        let outputs = self.nodes.iter().flat_map(|node| node.outputs.values());
        inputs.chain(outputs.map(|output| (output.file.clone(), &output.artifact)))
    }

    /// The place in a bundle of each file of the [inputs by reference](Self::references), with its
    /// input's name.
    pub fn referenced_files(&self) -> impl Iterator<Item = (String, &str)> {
        let files = self.files().take_while(|(place, _)| place.starts_with("inputs/"));
        files.filter_map(|(place, _)| {
            let (name, _) = self.references.get_key_value(place.split('/').nth(1)?)?;
            Some((place, name.as_str()))
        })
    }

    /// Every regular file among the inputs and outputs, with its place in a bundle.
    pub fn files(&self) -> impl Iterator<Item = (String, &Artifact)> {
        self.artifacts().flat_map(|(place, artifact)| {
            let is_folder = artifact.form == crate::Form::Folder;
            let listing = self.folders.get(&artifact.digest).filter(|_| is_folder);
            let itself = (!is_folder).then(|| (place.clone(), artifact));
            let inside = listing.into_iter().flat_map(Listing::files);
            itself
                .into_iter()
                .chain(inside.map(move |(path, file)| (format!("{place}/{path}"), file)))
        })
    }
}
