//! A compiled plan: its nodes, what each reads, and the recipe of each given its inputs.

mod command;
mod compiler;
mod draw;
mod expander;
mod identifiers;
mod matrix;
mod order;
mod overrides;
mod references;
mod repeats;
mod settings;
mod shell;
mod size;
mod variables;
mod wiring;
mod work;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use arbiter_artifacts::manifest::{self, Phase, Source};
use arbiter_artifacts::{Artifact, Cell, Digest, Gathered, Key, Params, PortType, Read, Recipe};
use arbiter_stage::{Configured, Declaration, Level, Outline};
pub use command::Command;
pub use compiler::{compile, default_params};
pub use draw::Vertex;
pub use settings::{CompileOptions, FOR_PEOPLE};

use crate::syntax::problems::suggest;
use crate::syntax::request::Request;

/// A compiled plan.
#[non_exhaustive]
pub struct Graph {
    /// The plan's name.
    pub name: String,
    /// The plan's description, or nothing.
    pub description: String,
    /// The plan file's bytes.
    pub plan: Vec<u8>,
    /// The params, with overrides applied. One that gives an outside program's path holds only
    /// the program's file name.
    pub params: Params,
    /// The params as the plan gives them.
    pub defaults: Params,
    /// What a [manifest](manifest::Manifest::written) records of how numbers were written.
    pub written: Option<BTreeMap<String, String>>,
    /// Each input's address or its path, relative to the plan, if the plan gives one.
    pub inputs: BTreeMap<String, Option<String>>,
    /// The inputs that say `bundle: reference`.
    pub by_reference: Vec<String>,
    /// The nodes, each after all that it reads, and otherwise in the plan's order.
    pub nodes: Vec<Node>,
}

/// One cell of a stage's matrix.
#[non_exhaustive]
pub struct Node {
    /// `fit[arm=gru,seed=17]`, or the bare stage name.
    pub name: String,
    /// The stage's name.
    pub stage: String,
    /// The node's place in the stage's matrix.
    pub axes: Cell,
    /// What it does.
    pub work: Work,
    /// The `code` of its recipe; none if this build does not know the kind.
    pub code: Option<Digest>,
    /// The parameters of its recipe.
    pub params: Params,
    /// What it reads, by port.
    pub wires: BTreeMap<String, Wire>,
    /// What it writes, by port. Empty for a kind that this build does not know.
    pub outputs: BTreeMap<String, Slot>,
    /// The folder of its outputs in a bundle: `outputs/<stage>/<axis>=<value>/...`.
    pub folder: String,
    /// What it takes from the machine, by the name that this has in its recipe.
    pub outside: BTreeMap<String, Outside>,
    /// How it is run. None of this is in its key.
    pub resources: Resources,
    /// The columns that it or the nodes above it, through commands too, take for ids.
    identifiers: Identifiers,
}

/// Names of columns, each with whether it is one of groups.
type Identifiers = Arc<BTreeSet<(String, bool)>>;

/// What a node does.
pub enum Work {
    /// A kind of the registry.
    Kind {
        /// What is true of the kind.
        declaration: Declaration,
        /// The kind with this node's parameters.
        configured: Arc<dyn Configured>,
    },
    /// A shell command.
    Command(Command),
    /// A kind that this build does not know, where [`CompileOptions`] allow one.
    Unknown(String),
}

/// Something of the machine that a node depends on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Outside {
    /// The program that a kind's parameter names.
    Program {
        /// The parameter.
        param: String,
        /// The program's name or path.
        program: String,
    },
    /// A program or library under `tools`.
    Tool(String),
    /// The output of a shell command under `fingerprint`.
    Fingerprint(String),
    /// The value of a variable under `env`.
    Variable(String),
}

/// What one port reads.
#[derive(Debug)]
#[non_exhaustive]
pub struct Wire {
    /// Whether it is wired through `gather`. If not, it has exactly one edge.
    pub gathered: bool,
    /// The artifacts, in the order of the source's matrix.
    pub edges: Vec<Edge>,
}

/// One artifact that a node reads.
#[derive(Debug)]
#[non_exhaustive]
pub struct Edge {
    /// The index of the node that makes it, or none for an input of the plan.
    pub node: Option<usize>,
    /// That node's port, or the input's name.
    pub port: String,
    /// The values of the axes gathered over.
    pub axes: Cell,
    /// For a command that gathers, the artifact's place below `in/<port>/`.
    pub file: Option<String>,
}

/// One thing that a node writes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Slot {
    /// Its name below [`Node::folder`].
    pub file: String,
    /// What it holds.
    pub port_type: PortType,
}

/// How a node is run.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Resources {
    /// The cores that it occupies, and what else it asks of a cluster.
    pub request: Request,
    /// How long one attempt may take.
    pub timeout: Option<Duration>,
    /// How many more attempts follow a failure.
    pub retries: usize,
    /// How often it saves what lets it resume, if the plan says.
    pub snapshot_every: Option<Duration>,
}

/// A target that is neither a stage nor a node.
#[derive(Debug, thiserror::Error)]
#[error("there is no stage or node named `{name}`")]
pub struct UnknownTarget {
    /// The name asked for.
    pub name: String,
    /// What may have been meant.
    pub hint: String,
}

impl Graph {
    /// The [references](manifest::Manifest::references) of a run that read these inputs. One that was
    /// given other bytes than its pin's is none.
    pub fn references_among(&self, read: &BTreeMap<String, Artifact>) -> BTreeMap<String, String> {
        let reference = |name: &String| {
            let (address, pin) = self.inputs.get(name)?.as_ref()?.rsplit_once("#blake3=")?;
            let is_pinned = pin.eq_ignore_ascii_case(&read.get(name)?.digest.to_string());
            is_pinned.then(|| (name.clone(), address.to_owned()))
        };
        self.by_reference.iter().filter_map(reference).collect()
    }

    /// What a run's page needs beside the manifest.
    pub fn outline(&self) -> Outline {
        let mut defaults = self.defaults.clone();
        defaults.retain(|name, default| self.params.get(name) != Some(default));
        let level = |node: &Node| Some((node.stage.clone(), node.declaration()?.level));
        Outline { defaults, levels: self.nodes.iter().filter_map(level).collect() }
    }

    /// For each node, whether `targets` name it or its stage.
    pub fn named(&self, targets: &[String]) -> Result<Vec<bool>, UnknownTarget> {
        let is_a_name = |target: &String| self.nodes.iter().any(|node| node.name == *target);
        let respelt = |target: &String| {
            respell(target).filter(|_| !is_a_name(target)).unwrap_or_else(|| target.clone())
        };
        let targets: Vec<String> = targets.iter().map(respelt).collect();
        let wanted: BTreeSet<&str> = targets.iter().map(String::as_str).collect();
        let mut unmet = wanted.clone();
        let named = self.nodes.iter().map(|node| {
            let names = [node.stage.as_str(), node.name.as_str()];
            for name in names {
                unmet.remove(name);
            }
            names.iter().any(|name| wanted.contains(name))
        });
        let named = named.collect();
        match unmet.first() {
            None => Ok(named),
            Some(name) => {
                let by_node = name.contains('[');
                let mut known: Vec<&str> = self
                    .nodes
                    .iter()
                    .map(|node| if by_node { &*node.name } else { &*node.stage })
                    .collect();
                known.dedup();
                let hint = suggest(name, known, if by_node { "nodes" } else { "stages" });
                Err(UnknownTarget { name: (*name).to_owned(), hint })
            }
        }
    }

    /// For each node, whether `targets` need it. No targets need every node.
    pub fn needed(&self, targets: &[String]) -> Result<Vec<bool>, UnknownTarget> {
        if targets.is_empty() {
            return Ok(vec![true; self.nodes.len()]);
        }
        let mut needed = self.named(targets)?;
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if needed[index] {
                node.edges().filter_map(|edge| edge.node).for_each(|source| needed[source] = true);
            }
        }
        Ok(needed)
    }

    /// Where each of a node's ports reads from, as a manifest records it.
    pub fn reads(&self, node: &Node) -> BTreeMap<String, Vec<Source>> {
        node.reads(&self.nodes)
    }
}

impl Node {
    fn reads(&self, nodes: &[Node]) -> BTreeMap<String, Vec<Source>> {
        let source = |edge: &Edge| Source {
            node: edge.node.map(|index| nodes[index].name.clone()),
            port: edge.port.clone(),
        };
        self.wires
            .iter()
            .map(|(port, wire)| (port.clone(), wire.edges.iter().map(source).collect()))
            .collect()
    }

    /// Its entry in a manifest, given the graph's `nodes` and the artifact on each port that it
    /// wrote; none if this build does not know the kind.
    pub fn record(
        &self,
        nodes: &[Node],
        key: Key,
        recipe: Recipe,
        outputs: impl IntoIterator<Item = (String, Artifact)>,
    ) -> Option<manifest::Node> {
        let output = |(port, artifact): (String, _)| {
            let slot = self.outputs.get(&port)?;
            Some((
                port,
                manifest::Output { file: self.place(slot), port_type: slot.port_type, artifact },
            ))
        };
        Some(manifest::Node {
            name: self.name.clone(),
            stage: self.stage.clone(),
            axes: self.axes.clone(),
            phase: self.declaration()?.phase,
            key,
            recipe,
            reads: self.reads(nodes),
            outputs: outputs.into_iter().filter_map(output).collect(),
        })
    }

    /// Its command, unless it is of a kind.
    pub fn command(&self) -> Option<&Command> {
        match &self.work {
            Work::Command(command) => Some(command),
            _ => None,
        }
    }

    /// Whether it starts anything that is not Arbiter.
    pub fn runs_a_program(&self) -> bool {
        self.command().is_some() || !self.outside.is_empty()
    }

    /// The name of its kind.
    pub fn kind(&self) -> &str {
        match &self.work {
            Work::Kind { declaration, .. } => declaration.name,
            Work::Command(_) => manifest::COMMAND,
            Work::Unknown(kind) => kind,
        }
    }

    /// What is true of its kind; none if this build does not know the kind. A command is in the
    /// data phase, and only a replay reruns it.
    pub fn declaration(&self) -> Option<Declaration> {
        match &self.work {
            Work::Kind { declaration, .. } => Some(*declaration),
            Work::Command(_) => {
                Some(Declaration::new(manifest::COMMAND, Phase::Data, Level::Replay, ""))
            }
            Work::Unknown(_) => None,
        }
    }

    /// Every artifact that it reads.
    pub fn edges(&self) -> impl Iterator<Item = &Edge> {
        self.wires.values().flat_map(|wire| &wire.edges)
    }

    /// The place of one of its outputs in a bundle.
    pub fn place(&self, slot: &Slot) -> String {
        format!("{}/{}", self.folder, slot.file)
    }

    /// Its recipe; none if `artifact` does not know what some edge carries.
    ///
    /// `outside` has a digest for each entry of [`Node::outside`], and `backend` is given for
    /// kinds that compute on the run's device.
    pub fn recipe(
        &self,
        code: Digest,
        artifact: impl Fn(&Edge) -> Option<Artifact>,
        outside: BTreeMap<String, Digest>,
        backend: Option<String>,
    ) -> Option<Recipe> {
        let gathered = |edge: &Edge| {
            Some(Gathered {
                axes: edge.axes.clone(),
                file: edge.file.clone(),
                artifact: artifact(edge)?,
            })
        };
        let read = |(port, wire): (&String, &Wire)| {
            let read = match wire.gathered {
                true => Read::Gathered(wire.edges.iter().map(gathered).collect::<Option<_>>()?),
                false => Read::One(artifact(wire.edges.first()?)?),
            };
            Some((port.clone(), read))
        };
        let inputs = self.wires.iter().map(read).collect::<Option<_>>()?;
        Some(Recipe { inputs, ..self.bare_recipe(code, outside, backend) })
    }

    /// Its [recipe](Node::recipe) without what it reads, which is known before any node runs.
    pub fn bare_recipe(
        &self,
        code: Digest,
        outside: BTreeMap<String, Digest>,
        backend: Option<String>,
    ) -> Recipe {
        let seen_axes = self.axes.iter().filter(|_| matches!(self.work, Work::Command(_)));
        Recipe {
            kind: self.kind().to_owned(),
            code,
            params: self.params.clone(),
            axes: seen_axes.map(|axis| (axis.name.clone(), axis.value.clone())).collect(),
            inputs: BTreeMap::new(),
            outside,
            backend,
        }
    }
}

/// A node's name as the graph spells it, given numbers as a plan may: `fit[lr=1e-3]` is
/// `fit[lr=0.001]`. None if that changes nothing.
fn respell(target: &str) -> Option<String> {
    let (stage, axes) = target.strip_suffix(']')?.split_once('[')?;
    let axis = |axis: &str| {
        let (name, text) = axis.trim_start().split_once('=')?;
        let number = text.parse().ok().filter(|_| text.contains(['.', 'e', 'E']));
        let number = number.and_then(serde_json::Number::from_f64);
        Some(number.map_or_else(|| format!("{name}={text}"), |number| format!("{name}={number}")))
    };
    let axes: Vec<String> = axes.split(',').map(axis).collect::<Option<_>>()?;
    Some(format!("{stage}[{}]", axes.join(","))).filter(|respelt| respelt != target)
}

/// The last part of a path, which is all of it that a key may hold.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
