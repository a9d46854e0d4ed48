//! From a plan file's bytes to a graph, or to everything that is wrong with the plan.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::{Params, sorted};
use arbiter_stage::Registry;
use serde_json::Value;

use super::matrix::Matrix;
use super::order::order;
use super::settings::{CompileOptions, Settings};
use super::wiring::{Expanded, Reader};
use super::{Graph, Node, Outside, Work, file_name, identifiers};
use crate::syntax::limits::{Allowance, EDGES, NODES};
use crate::syntax::place::Place;
use crate::syntax::problems::{Findings, Problems};
use crate::syntax::scope::{Ledger, Scope};
use crate::syntax::{INPUTS, Plan, Stage, Task, inputs, lints, yaml};

/// Compiles the plan in `bytes`, which messages call `file`. It reads no file and runs nothing.
pub fn compile(
    file: &str,
    bytes: &[u8],
    registry: &Registry,
    options: &CompileOptions,
) -> Result<Graph, Problems> {
    let mut graph = compile_once(file, bytes, registry, options)?;
    // A program's path belongs to one machine, so a manifest records its file name alone, unless
    // the plan uses the path for something else too.
    let paths: Vec<&str> = graph
        .nodes
        .iter()
        .flat_map(|node| node.outside.values())
        .filter_map(|outside| match outside {
            Outside::Program { program: path, .. } | Outside::Tool(path) if path.contains('/') => {
                Some(path.as_str())
            }
            _ => None,
        })
        .collect();
    let mut portable = options.clone();
    for text in portable.assignments.values_mut().filter(|text| paths.contains(&text.as_str())) {
        *text = file_name(text).to_owned();
    }
    if portable.assignments != options.assignments
        && let Ok(other) = compile_once(file, bytes, registry, &portable)
    {
        let same = |a: &Node, b: &Node| {
            a.name == b.name && a.params == b.params && a.outside.keys().eq(b.outside.keys())
        };
        if other.nodes.len() == graph.nodes.len()
            && other.nodes.iter().zip(&graph.nodes).all(|(a, b)| same(a, b))
        {
            graph.params = other.params;
        }
    }
    Ok(graph)
}

fn compile_once(
    file: &str,
    bytes: &[u8],
    registry: &Registry,
    options: &CompileOptions,
) -> Result<Graph, Problems> {
    let text = yaml::decode(bytes).map_err(|problem| Problems::one(file, "", problem))?;
    let mut ledger = Ledger { findings: Findings::default(), allowance: Allowance::new() };
    let mut document = yaml::parse(&text, &mut ledger.findings)
        .map_err(|problem| Problems::one(file, &text, problem))?;
    if !options.has_run {
        lints::refuse(&mut document, &text, &mut Place::default(), &mut |at, what, cure| {
            ledger.findings.add(at, what, cure)
        });
    }
    let mut plan = Plan::read(document, &mut ledger.findings);
    override_params(&mut plan.params, options, &mut ledger.findings);
    let inputs = input_paths(&plan, &mut ledger);
    let matrices = matrices(&plan, &mut ledger);
    let mut expander = Expander {
        plan: &plan,
        registry,
        options,
        inputs: &inputs,
        read: plan.stages.iter().flat_map(|it| &it.links).map(|it| it.source.as_str()).collect(),
        nodes: Vec::new(),
        expanded: BTreeMap::new(),
    };
    for (stage, matrix) in matrices {
        expander.expand(stage, matrix, &mut ledger);
    }
    let nodes = expander.nodes;
    if ledger.findings.count() > 0 {
        return Err(ledger.findings.into_problems(file, &text));
    }
    let Plan { name, description, params, .. } = plan;
    Ok(Graph { name, description, plan: bytes.to_vec(), params, inputs, nodes })
}

fn override_params(params: &mut Params, options: &CompileOptions, findings: &mut Findings) {
    let typed = |(name, text): (&String, &String)| match yaml::parse_value(text) {
        value if value.is_string() || !params.get(name).is_some_and(Value::is_string) => {
            (name.clone(), value)
        }
        _ => (name.clone(), text.as_str().into()),
    };
    let assigned: Params = options.assignments.iter().map(typed).collect();
    for (name, value) in options.params.iter().chain(&assigned) {
        if let Some(param) = params.get_mut(name) {
            *param = sorted(value.clone());
        } else {
            let hint = findings.suggest(name, params.keys().map(String::as_str), "params");
            findings.add_unplaced(format!("the plan has no param `{name}` to set"), hint);
        }
    }
}

fn input_paths(plan: &Plan, ledger: &mut Ledger) -> BTreeMap<String, Option<String>> {
    let scope = Scope { params: &plan.params, axes: &[] };
    let path = |(name, value): (&String, &Value)| {
        let place = Place::default().join(INPUTS).join(name);
        let value = scope.fill(value, &place, ledger).unwrap_or_default();
        (name.clone(), inputs::source(name, value, &place, &mut ledger.findings))
    };
    plan.inputs.iter().map(path).collect()
}

/// The stages in order, each with its matrix. No cell is made until all are counted, so a graph
/// past the limits is refused at once. A stage that reads a broken one has no matrix.
fn matrices<'a>(plan: &'a Plan, ledger: &mut Ledger) -> Vec<(&'a Stage, Option<Matrix>)> {
    let by_name: BTreeMap<&str, usize> =
        plan.stages.iter().map(|stage| stage.name.as_str()).zip(0..).collect();
    let mut order = order(&plan.stages, &by_name, &mut ledger.findings);
    let mut matrices: Vec<Option<Matrix>> = vec![None; plan.stages.len()];
    let mut ordered = vec![false; plan.stages.len()];
    let (mut nodes, mut edges) = (0_usize, 0_usize);
    for &index in &order {
        ordered[index] = true;
        let stage = &plan.stages[index];
        let mut links: Vec<_> = stage.links.iter().filter(|link| link.source != INPUTS).collect();
        // Inherited axes keep the order in which the plan declares them, whatever the order of ports.
        links.sort_by_key(|link| by_name.get(link.source.as_str()));
        let sources = links
            .into_iter()
            .map(|link| Some((link, matrices[*by_name.get(link.source.as_str())?].as_ref()?)));
        let Some(sources) = sources.collect::<Option<Vec<_>>>() else { continue };
        let Some(matrix) = Matrix::of(stage, &sources, &plan.params, ledger) else { continue };
        let reads = sources.iter().map(|(link, source)| source.gathered(link).size());
        let reads = reads.fold(stage.links.len() - sources.len(), usize::saturating_add);
        nodes = nodes.saturating_add(matrix.size());
        edges = edges.saturating_add(matrix.size().saturating_mul(reads));
        for (count, limit, what) in [(nodes, NODES, "nodes"), (edges, EDGES, "reads")] {
            if count > limit {
                let message = format!(
                    "with stage `{}` the plan has at least {count} {what}, and the limit is {limit}",
                    stage.name
                );
                ledger.findings.add(
                    &stage.place.key(),
                    message,
                    "use fewer axis values, or split the plan".to_owned(),
                );
                return Vec::new();
            }
        }
        matrices[index] = Some(matrix);
    }
    order.extend((0..plan.stages.len()).filter(|index| !ordered[*index]));
    order.into_iter().map(|index| (&plan.stages[index], matrices[index].take())).collect()
}

struct Expander<'a> {
    plan: &'a Plan,
    registry: &'a Registry,
    options: &'a CompileOptions,
    inputs: &'a BTreeMap<String, Option<String>>,
    /// The stages that some stage reads.
    read: BTreeSet<&'a str>,
    nodes: Vec<Node>,
    expanded: BTreeMap<&'a str, Expanded>,
}

impl<'a> Expander<'a> {
    fn expand(&mut self, stage: &'a Stage, matrix: Option<Matrix>, ledger: &mut Ledger) {
        let Some(matrix) = matrix else { return self.check_alone(stage, ledger) };
        let first = self.nodes.len();
        for number in 0..matrix.size() {
            match self.node(stage, &matrix, &matrix.positions(number), ledger) {
                Some(node) => self.nodes.push(node),
                None => return self.nodes.truncate(first),
            }
        }
        self.expanded.insert(&stage.name, Expanded { matrix, first });
    }

    fn settings<'b>(&'b self, stage: &'b Stage, scope: Scope<'b>) -> Settings<'b> {
        let is_for_people =
            !self.read.contains(&*stage.name) && !self.options.for_programs.contains(&stage.name);
        Settings { stage, scope, options: self.options, is_for_people }
    }

    /// Finds what problems it can in a stage whose axes are unknown because of another's problem.
    fn check_alone(&self, stage: &Stage, ledger: &mut Ledger) {
        let settings = stage.settings.iter().filter(|(_, value)| !value.to_string().contains("${"));
        let settings: serde_json::Map<_, _> =
            settings.map(|(key, value)| (key.clone(), value.clone())).collect();
        let whole = settings.len() == stage.settings.len();
        let unknown =
            matches!(&stage.action, Some(Task::Uses(kind)) if self.registry.get(kind).is_none());
        if whole || unknown {
            let stage = Stage { settings, ..stage.clone() };
            let settings = self.settings(&stage, Scope { params: &self.plan.params, axes: &[] });
            settings.resources(ledger);
            settings.job(self.registry, ledger);
        }
    }

    fn node(
        &self,
        stage: &Stage,
        matrix: &Matrix,
        positions: &[usize],
        ledger: &mut Ledger,
    ) -> Option<Node> {
        ledger.spend(matrix.weight(positions), &stage.place).then_some(())?;
        let axes = matrix.cell(positions);
        let scope = Scope { params: &self.plan.params, axes: &axes };
        let settings = self.settings(stage, scope);
        let resources = settings.resources(ledger);
        let job = settings.job(self.registry, ledger);
        let reader = Reader {
            stage,
            matrix,
            positions,
            scope,
            is_command: job.as_ref().is_some_and(|job| matches!(job.work, Work::Command(_))),
            ports: job.as_ref().and_then(|job| job.ports.as_ref()),
            nodes: &self.nodes,
            expanded: &self.expanded,
            inputs: self.inputs,
        };
        let wires = reader.wires(ledger);
        let job = job?;
        let mut folder = format!("outputs/{}/{}", stage.name, matrix.folder(positions));
        folder.pop();
        let mut node = Node {
            name: matrix.node_name(&stage.name, positions),
            stage: stage.name.clone(),
            axes,
            work: job.work,
            code: job.code,
            params: job.params,
            wires,
            outputs: job.outputs,
            folder,
            outside: job.outside,
            resources,
        };
        identifiers::inherit(&mut node, &self.nodes, self.registry, &stage.place, ledger)?;
        Some(node)
    }
}
