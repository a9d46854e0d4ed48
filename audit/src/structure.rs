//! Level `bytes`, second half: the plan expands to exactly the manifest's nodes, edges and
//! parameters, and each key is its recipe's.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::manifest::{self, Manifest};
use arbiter_artifacts::{Change, Read, Recipe};
use arbiter_bundle::names::{MANIFEST, PLAN};
use arbiter_plan::{CompileOptions, Edge, FOR_PEOPLE, Graph, Node, compile};
use arbiter_stage::{Amendment, Registry};

use crate::report::{Code, Reason, Report, some_of};

/// The plan's graph, and for each of the manifest's nodes its index there.
pub(crate) struct Structure {
    pub graph: Graph,
    pub planned: Vec<usize>,
}

/// Gives nothing if the manifest is not the plan's, since no rerun would then mean anything.
pub(crate) fn check(
    manifest: &Manifest,
    plan: &[u8],
    registry: &Registry,
    report: &mut Report,
) -> Option<Structure> {
    let mut options = CompileOptions::default();
    options.unknown_kinds = true;
    let plain = manifest.nodes.iter().filter(|node| !node.recipe.params.contains_key(FOR_PEOPLE));
    options.for_programs = plain.map(|node| node.stage.clone()).collect();
    options.respells_numbers = manifest.written.is_none();
    options.params = manifest.params.clone();
    options.assignments = manifest.written.clone().unwrap_or_default();
    let graph = expand(manifest, plan, registry, options, report)?;
    let planned = match match_nodes(manifest, &graph) {
        Ok(planned) => planned,
        Err(fault) => {
            report.find(Code::Plan, MANIFEST, fault);
            return None;
        }
    };
    let structure = Structure { graph, planned };
    let is_sound = structure.check_nodes(manifest, registry, report);
    is_sound.then_some(structure)
}

/// Compiles the plan. One that only an earlier release may have taken is no forgery for that.
fn expand(
    manifest: &Manifest,
    plan: &[u8],
    registry: &Registry,
    mut options: CompileOptions,
    report: &mut Report,
) -> Option<Graph> {
    let refusal = match compile(PLAN, plan, registry, &options) {
        Ok(graph) => return Some(graph),
        Err(refusal) => refusal,
    };
    options.has_run = true;
    let graph = compile(PLAN, plan, registry, &options).ok();
    let is_of_other_code = manifest.nodes.iter().any(|manifest::Node { recipe, .. }| {
        registry.get(&recipe.kind).is_some_and(|kind| registry.code_of(kind) != recipe.code)
    });
    let causes = some_of(refusal.problems.iter().map(|problem| &problem.message));
    if graph.is_some() || is_of_other_code || refusal.is_by_newer_rule() {
        report.leave(Reason::NewerRule, PLAN, format!("this build would not run it: {causes}"));
    } else {
        report.find(Code::Plan, PLAN, format!("it is not a valid plan: {causes}"));
    }
    graph
}

/// Checks what concerns the run as a whole, and pairs its nodes with the plan's.
fn match_nodes(manifest: &Manifest, graph: &Graph) -> Result<Vec<usize>, String> {
    if manifest.name != graph.name {
        return Err(format!(
            "it names the plan `{}`, which is called `{}`",
            manifest.name, graph.name
        ));
    }
    let needed =
        graph.needed(&manifest.targets).map_err(|error| format!("among its targets, {error}"))?;
    let planned: Vec<usize> = (0..graph.nodes.len()).filter(|index| needed[*index]).collect();
    let nodes = || planned.iter().map(|index| &graph.nodes[*index]);
    let read = nodes().flat_map(Node::edges).filter(|edge| edge.node.is_none());
    same_names("params", graph.params.keys(), manifest.params.keys())?;
    if graph.params != manifest.params {
        return Err("its `written` gives a param another value than its `params` do".to_owned());
    }
    same_names(
        "nodes",
        nodes().map(|node| &node.name),
        manifest.nodes.iter().map(|node| &node.name),
    )?;
    same_names("inputs", read.map(|edge| &edge.port), manifest.inputs.keys())?;
    if graph.references_among(&manifest.inputs) != manifest.references {
        return Err("its `references` are not the inputs that the plan pins as such".to_owned());
    }
    if let Some(name) = manifest.swapped.iter().find(|name| !manifest.inputs.contains_key(*name)) {
        return Err(format!("it says that `{name}` was swapped, which is no input of it"));
    }
    if !nodes().map(|node| &node.name).eq(manifest.nodes.iter().map(|node| &node.name)) {
        return Err(
            "it repeats a node, or lists the nodes in another order than the plan".to_owned()
        );
    }
    Ok(planned)
}

fn same_names<'a>(
    what: &str,
    planned: impl Iterator<Item = &'a String>,
    recorded: impl Iterator<Item = &'a String>,
) -> Result<(), String> {
    let (planned, recorded): (BTreeSet<_>, BTreeSet<_>) = (planned.collect(), recorded.collect());
    match (some_of(planned.difference(&recorded)), some_of(recorded.difference(&planned))) {
        (lacking, _) if !lacking.is_empty() => {
            Err(format!("it lacks {what} that the plan has: {lacking}"))
        }
        (_, added) if !added.is_empty() => {
            Err(format!("it has {what} that the plan lacks: {added}"))
        }
        _ => Ok(()),
    }
}

impl Structure {
    /// The index in the manifest of the node that an edge comes from.
    pub fn source(&self, edge: &Edge) -> Option<usize> {
        self.planned.binary_search(&edge.node?).ok()
    }

    /// The place in the bundle and the content of what an edge carries.
    pub fn carried(
        &self,
        manifest: &Manifest,
        edge: &Edge,
    ) -> Option<(String, arbiter_artifacts::Artifact)> {
        match edge.node {
            None => Some((format!("inputs/{}", edge.port), *manifest.inputs.get(&edge.port)?)),
            Some(_) => {
                let output = manifest.nodes[self.source(edge)?].outputs.get(&edge.port)?;
                Some((output.file.clone(), output.artifact))
            }
        }
    }

    fn check_nodes(&self, manifest: &Manifest, registry: &Registry, report: &mut Report) -> bool {
        let mut said = BTreeSet::new();
        let mut readers = BTreeMap::<String, Vec<&str>>::new();
        for (recorded, index) in manifest.nodes.iter().zip(&self.planned) {
            let node = &self.graph.nodes[*index];
            if let Err(fault) = self.check_node(node, recorded, registry) {
                // An edit to a stage shows in every cell of its matrix, and is one fault.
                if said.insert((&recorded.stage, fault.clone())) {
                    report.find(Code::Plan, &recorded.name, fault);
                }
                continue;
            }
            let read = recorded.recipe.inputs.values().flat_map(Read::artifacts);
            for (edge, artifact) in node.edges().zip(read) {
                match self.carried(manifest, edge) {
                    Some((_, made)) if made == *artifact => {}
                    Some((place, _)) => readers.entry(place).or_default().push(&recorded.name),
                    None if said.is_empty() => {
                        readers.entry(edge.port.clone()).or_default().push(&recorded.name);
                    }
                    None => {}
                }
            }
            if recorded.recipe.key() != recorded.key {
                report.find(Code::Key, &recorded.name, "its key is not the digest of its recipe");
            }
        }
        for (place, nodes) in &readers {
            let message =
                format!("the manifest says that {} read other bytes than these", some_of(nodes));
            report.find(Code::Edge, place, message);
        }
        said.is_empty() && readers.is_empty()
    }

    /// Checks all of a node that the plan decides; the artifacts that it read are not among that.
    fn check_node(
        &self,
        node: &Node,
        recorded: &manifest::Node,
        registry: &Registry,
    ) -> Result<(), String> {
        let recipe = &recorded.recipe;
        let differs = |is_same: bool, what: &str| {
            if is_same {
                Ok(())
            } else {
                Err(format!("the manifest does not give {what} as the plan does"))
            }
        };
        differs(
            (&node.stage, &node.axes) == (&recorded.stage, &recorded.axes),
            "its stage and axes",
        )?;
        differs(node.kind() == recipe.kind, "its kind")?;
        differs(self.graph.reads(node) == recorded.reads, "what it reads")?;
        differs(self.is_wired_alike(node, recipe), "its ports")?;
        let Some(declaration) = node.declaration() else {
            let inside = |output: &manifest::Output| {
                output.file.strip_prefix(&node.folder).is_some_and(|rest| rest.starts_with('/'))
            };
            return differs(recorded.outputs.values().all(inside), "its outputs");
        };
        let amendments = registry.revisions().since(&recipe.kind, recipe.code);
        let is_new = |port: &str| {
            amendments.iter().any(|it| matches!(it, Amendment::NewOutput(new) if *new == port))
        };
        let slots = node
            .outputs
            .iter()
            .filter(|(port, _)| !is_new(port))
            .map(|(port, slot)| (port, node.place(slot), slot.port_type));
        let outputs =
            recorded.outputs.iter().map(|(port, it)| (port, it.file.clone(), it.port_type));
        differs(slots.eq(outputs), "its outputs")?;
        differs(declaration.phase == recorded.phase, "its phase")?;
        differs(node.outside.keys().eq(recipe.outside.keys()), "its outside programs")?;
        differs(declaration.on_device == recipe.backend.is_some(), "its backend")?;

        let mut settings = Recipe { inputs: BTreeMap::new(), ..recipe.clone() };
        // A later release may give a kind more parameters, whose defaults keep its behaviour.
        if settings.params != node.params
            && let Some(Ok(kind)) =
                registry.get(&recipe.kind).map(|kind| kind.configure(&recipe.params))
        {
            settings.params = kind.params();
        }
        // An earlier revision was told of no groups. The rerun is, and supersedes its intervals.
        if let Some(param) = declaration.groups.filter(|_| !amendments.is_empty())
            && let Some(groups) = node.params.get(param)
        {
            settings.params.entry(param.to_owned()).or_insert_with(|| groups.clone());
        }
        let planned = node.bare_recipe(recipe.code, recipe.outside.clone(), recipe.backend.clone());
        let changes = settings.changes_since(&planned);
        match some_of(changes.iter().map(Change::to_string)) {
            changes if changes.is_empty() => Ok(()),
            changes => Err(format!("from the plan to the manifest, {changes}")),
        }
    }

    fn is_wired_alike(&self, node: &Node, recipe: &Recipe) -> bool {
        let is_known = |edge: &Edge| {
            edge.node.is_none_or(|index| self.graph.nodes[index].declaration().is_some())
        };
        node.wires.keys().eq(recipe.inputs.keys())
            && node.wires.values().zip(recipe.inputs.values()).all(|(wire, read)| match read {
                Read::One(_) => !wire.gathered,
                Read::Gathered(items) => {
                    let mut pairs = wire.edges.iter().zip(items);
                    wire.gathered
                        && items.len() == wire.edges.len()
                        // Only its own code knows what a kind calls its files.
                        && pairs.all(|(edge, item)| edge.axes == item.axes && (edge.file == item.file || !is_known(edge)))
                }
            })
    }
}
