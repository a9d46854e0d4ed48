//! Exposed scores, before a run and after it.

use std::collections::BTreeMap;

use arbiter_artifacts::printable;
use arbiter_artifacts::summary::Exposure;
use arbiter_basis::{Analysis, Inputs, Read, Step};
use arbiter_engine::{Project, Work};

use crate::print;

/// The most stages whose exposures are listed.
const MOST_STAGES: usize = 20;

/// Prints what the plan and its inputs show of the `needed` nodes, and gives it.
pub(super) fn warn(project: &Project, needed: &[bool]) -> Vec<Exposure> {
    let mut steps = Vec::new();
    for node in &project.graph.nodes {
        let reads = node.wires.iter().flat_map(|(port, wire)| {
            wire.edges.iter().map(move |edge| Read { port, step: edge.node, output: &edge.port })
        });
        steps.push(Step {
            name: &node.name,
            kind: node.kind(),
            params: &node.params,
            axes: &node.axes,
            configured: match &node.work {
                Work::Kind { declaration, configured } => {
                    Some((configured.clone(), declaration.level))
                }
                _ => None,
            },
            reads: reads.collect(),
            outputs: node.outputs.iter().map(|(port, it)| (port.as_str(), it.port_type)).collect(),
        });
    }
    if !steps.iter().any(Step::is_measuring) {
        return Vec::new();
    }
    let (mut paths, mut addresses) = (BTreeMap::new(), BTreeMap::new());
    for name in project.graph.inputs.keys().map(String::as_str) {
        match project.input_address(name) {
            Some(address) => addresses.extend([(name, address)]),
            None => paths.extend(project.input_path(name).map(|path| (name, path))),
        }
    }
    let analysis = Analysis::of(&steps, &Inputs::new(paths, addresses));
    let found = analysis.exposures().filter(|(step, _)| needed[*step]);
    let found = Vec::from_iter(found.map(|(_, exposure)| exposure.clone()));
    if !found.is_empty() {
        print::message(&text(&found));
    }
    found
}

/// The first exposure of each stage, with its path and its cure.
pub(super) fn text(exposures: &[Exposure]) -> String {
    let stages = Vec::from_iter(exposures.chunk_by(Exposure::is_like));
    let mut lines = Vec::new();
    for alike in stages.iter().take(MOST_STAGES) {
        let Exposure { node, path, cure, undecided } = &alike[0];
        let (word, label) = if *undecided { ("undecided", "note") } else { ("exposed", "hint") };
        let others = match alike.len() - 1 {
            0 => String::new(),
            others => format!(" and {others} more of its stage"),
        };
        lines.extend([
            format!("{word}: {node}{others}"),
            format!("  {path}"),
            format!("{label}: {cure}"),
        ]);
    }
    if stages.len() > MOST_STAGES {
        lines.push(format!("and {} more stages, which --json lists", stages.len() - MOST_STAGES));
    }
    Vec::from_iter(lines.iter().map(|line| printable(line))).join("\n")
}
