//! A node as the analysis sees it, whether it comes from a plan or from a manifest.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use arbiter_artifacts::manifest::{COMMAND, Manifest, Node, Source};
use arbiter_artifacts::{Cell, Params, PortType, Read as Wired};
use arbiter_stage::{Configured, Context, Level, Origin, Origins, Registry, StageError};

/// One node. In a list of steps, each comes after all that it reads.
pub struct Step<'a> {
    /// The node's name.
    pub name: &'a str,
    /// The name of its kind.
    pub kind: &'a str,
    /// The parameters of its recipe.
    pub params: &'a Params,
    /// Its place in its stage's matrix.
    pub axes: &'a Cell,
    /// Its kind and the level that reruns it; none for a command, or a kind that this build lacks.
    pub configured: Option<(Arc<dyn Configured>, Level)>,
    /// What it reads, in the order of its ports' names.
    pub reads: Vec<Read<'a>>,
    /// What it writes.
    pub outputs: Vec<(&'a str, PortType)>,
}

/// One artifact that a step reads.
pub struct Read<'a> {
    /// The reader's port.
    pub port: &'a str,
    /// The index of the step that makes it, or none for an input of the plan.
    pub step: Option<usize>,
    /// That step's port, or the input's name.
    pub output: &'a str,
}

impl Step<'_> {
    /// Whether it is of a kind that writes metrics. A plan with no such step has nothing to expose.
    pub fn is_measuring(&self) -> bool {
        !self.is_command() && self.outputs.iter().any(|it| it.1 == PortType::Metrics)
    }

    pub(crate) fn is_command(&self) -> bool {
        self.kind == COMMAND
    }
}

fn configure(node: &Node, registry: &Registry) -> Option<(Arc<dyn Configured>, Level)> {
    let kind = registry.get(&node.recipe.kind)?;
    Some((kind.configure(&node.recipe.params).ok()?, kind.declaration().level))
}

/// A step for each node of a manifest.
pub fn steps<'a>(manifest: &'a Manifest, registry: &Registry) -> Vec<Step<'a>> {
    let (mut steps, mut places) = (Vec::new(), BTreeMap::new());
    for node in &manifest.nodes {
        let mut reads = Vec::new();
        for (port, sources) in &node.reads {
            for source in sources {
                let step = source.node.as_deref().and_then(|name| places.get(name).copied());
                reads.push(Read { port, step, output: &source.port });
            }
        }
        places.insert(node.name.as_str(), steps.len());
        steps.push(Step {
            name: &node.name,
            kind: &node.recipe.kind,
            params: &node.recipe.params,
            axes: &node.axes,
            configured: configure(node, registry),
            reads,
            outputs: node.outputs.iter().map(|(port, it)| (port.as_str(), it.port_type)).collect(),
        });
    }
    steps
}

/// What each cell of a node's sheet, or each of its criteria, was computed from. `open` gives the
/// file of something that it read. Where its kind does not say, every cell comes from every input.
pub fn origins(
    node: &Node,
    registry: &Registry,
    open: &dyn Fn(&Source) -> Result<PathBuf, StageError>,
) -> Result<Origins, StageError> {
    let Some((configured, _)) = configure(node, registry) else { return Ok(everything(node)) };
    let mut context = Context::new(node.recipe.lineage());
    for (port, sources) in &node.reads {
        for (at, source) in sources.iter().enumerate() {
            let axes = match node.recipe.inputs.get(port) {
                Some(Wired::Gathered(items)) => items.get(at).map(|item| item.axes.clone()),
                _ => None,
            };
            context = context.reading(port, open(source)?, axes.unwrap_or_default());
        }
    }
    Ok(configured.origins(&context)?.unwrap_or_else(|| everything(node)))
}

/// Every cell comes from all that the node read.
pub fn everything(node: &Node) -> Origins {
    let inputs = (0..node.reads.values().map(Vec::len).sum()).collect();
    Origins(vec![vec![Origin { metric: None, inputs }]])
}
