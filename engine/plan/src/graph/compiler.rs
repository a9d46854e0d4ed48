//! From a plan file's bytes to a graph, or to everything that is wrong with the plan.

use std::collections::BTreeMap;

use arbiter_artifacts::Params;
use arbiter_stage::Registry;
use serde_json::Value;

use super::expander::{Expander, Keep};
use super::matrix::Matrix;
use super::order::order;
use super::overrides::Overrides;
use super::settings::CompileOptions;
use super::{Graph, Node, Outside, file_name, references};
use crate::syntax::limits::{EDGES, NODES};
use crate::syntax::place::Place;
use crate::syntax::problems::{Findings, Problems};
use crate::syntax::scope::{Ledger, Scope};
use crate::syntax::{INPUTS, Plan, Stage, inputs, lints, yaml};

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

/// The params as the plan in `bytes` gives them, whatever else is wrong with it.
pub fn default_params(bytes: &[u8]) -> Params {
    let findings = &mut Findings::default();
    let parsed = yaml::decode(bytes).ok().and_then(|text| yaml::parse_twice(&text, findings).ok());
    parsed.map(|(plan, written)| Plan::read(plan, written, findings).params).unwrap_or_default()
}

fn compile_once(
    file: &str,
    bytes: &[u8],
    registry: &Registry,
    options: &CompileOptions,
) -> Result<Graph, Problems> {
    let text = yaml::decode(bytes).map_err(|problem| Problems::one(file, "", problem))?;
    let mut ledger = Ledger::default();
    let (mut document, mut written) = yaml::parse_twice(&text, &mut ledger.findings)
        .map_err(|problem| Problems::one(file, &text, problem))?;
    if options.respells_numbers {
        written = Value::Null;
    }
    if !options.has_run {
        lints::refuse(&mut document, &text, &mut Place::default(), &mut |at, what, cure| {
            ledger.findings.add(at, what, cure)
        });
    }
    let mut plan = Plan::read(document, written, &mut ledger.findings);
    let defaults = plan.params.clone();
    let overrides = Overrides::apply(&mut plan, options, &mut ledger.findings);
    let (inputs, by_reference) = input_paths(&plan, &mut ledger);
    let matrices = matrices(&plan, options, &mut ledger);
    let spent = ledger.allowance.spent;
    let expand = |keep, ledger: &mut Ledger| {
        ledger.allowance.spent = spent;
        Expander::new(&plan, registry, options, &inputs, keep).expand(&matrices, ledger)
    };
    // A large graph is first only measured, so that refusing it takes little memory.
    let mut nodes = expand(Keep::Few, &mut ledger);
    if nodes.is_none() && ledger.findings.count() == 0 {
        nodes = expand(Keep::All, &mut ledger);
    }
    if !options.has_run && ledger.findings.count() == 0 {
        references::check(&plan, nodes.as_deref().unwrap_or_default(), &mut ledger);
    }
    if !options.has_run && ledger.findings.count() == 0 {
        overrides.check_read(&mut ledger);
    }
    let Some(nodes) = nodes.filter(|_| ledger.findings.count() == 0) else {
        drop(matrices);
        drop(plan);
        return Err(ledger.findings.into_problems(file, &text));
    };
    let Plan { name, description, params, .. } = plan;
    let written = ledger.keeps_spelling.then_some(overrides.typed);
    Ok(Graph {
        name,
        description,
        plan: bytes.to_vec(),
        params,
        defaults,
        written,
        inputs,
        by_reference,
        nodes,
    })
}

/// Each input's path or address, and the inputs that are to be bundled by reference.
fn input_paths(
    plan: &Plan,
    ledger: &mut Ledger,
) -> (BTreeMap<String, Option<String>>, Vec<String>) {
    let (scope, mut by_reference) = (Scope::new(&plan.params, &plan.written), Vec::new());
    let path = |(name, value): (&String, &Value)| {
        let place = Place::default().join(INPUTS).join(name);
        let value = scope.fill(value, &place, ledger).unwrap_or_default();
        if inputs::is_by_reference(&value) {
            by_reference.push(name.clone());
        }
        (name.clone(), inputs::source(name, value, &place, &mut ledger.findings))
    };
    (plan.inputs.iter().map(path).collect(), by_reference)
}

/// The stages in order, each with its matrix. No cell is made until all are counted, so a graph
/// past the limits is refused at once. A stage that reads a broken one has no matrix.
fn matrices<'a>(
    plan: &'a Plan,
    options: &CompileOptions,
    ledger: &mut Ledger,
) -> Vec<(&'a Stage, Option<Matrix>)> {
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
        let scope = Scope::new(&plan.params, &plan.written);
        let Some(matrix) = Matrix::of(stage, &sources, scope, options.has_run, ledger) else {
            continue;
        };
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
