//! The order of stages, and the cycles that prevent one.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashSet};

use petgraph::Direction::{Incoming, Outgoing};
use petgraph::algo::{astar, kosaraju_scc};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::NodeFiltered;

use crate::syntax::problems::Findings;
use crate::syntax::{INPUTS, Stage};

/// The stages' indices, each after those it reads and otherwise in the plan's order. Stages in or
/// behind a cycle are left out.
pub(super) fn order(
    stages: &[Stage],
    by_name: &BTreeMap<&str, usize>,
    findings: &mut Findings,
) -> Vec<usize> {
    // An edge leads from a stage to one that it reads.
    let mut graph = DiGraph::<(), ()>::new();
    let vertices: Vec<NodeIndex> = stages.iter().map(|_| graph.add_node(())).collect();
    for (reader, stage) in stages.iter().enumerate() {
        for link in stage.links.iter().filter(|link| !["", INPUTS].contains(&link.source.as_str()))
        {
            if let Some(source) = by_name.get(link.source.as_str()) {
                graph.add_edge(vertices[reader], vertices[*source], ());
                continue;
            }
            let (name, source, output) = (&stage.name, &link.source, &link.output);
            let message = format!(
                "stage `{name}` reads `{source}.{output}`, but there is no stage named `{source}`"
            );
            let hint = if source.contains('[') {
                let hint = "a port reads a whole stage; to pick nodes, add a stage whose `matrix` \
                            lists only their values, and gather that";
                Some(hint.to_owned())
            } else {
                findings.suggest(source, by_name.keys().copied().chain([INPUTS]), "stages")
            };
            findings.add(&link.place, message, hint);
        }
    }
    let mut unread: Vec<usize> =
        vertices.iter().map(|at| graph.neighbors_directed(*at, Outgoing).count()).collect();
    let mut ready: BinaryHeap<_> =
        (0..stages.len()).filter(|at| unread[*at] == 0).map(Reverse).collect();
    let mut order = Vec::new();
    while let Some(Reverse(next)) = ready.pop() {
        order.push(next);
        for reader in graph.neighbors_directed(vertices[next], Incoming) {
            unread[reader.index()] -= 1;
            if unread[reader.index()] == 0 {
                ready.push(Reverse(reader.index()));
            }
        }
    }
    if order.len() < stages.len() {
        for component in kosaraju_scc(&graph) {
            report_cycle(stages, &graph, &component, findings);
        }
    }
    order
}

fn report_cycle(
    stages: &[Stage],
    graph: &DiGraph<(), ()>,
    component: &[NodeIndex],
    findings: &mut Findings,
) -> Option<()> {
    let members: HashSet<NodeIndex> = component.iter().copied().collect();
    let first = *component.iter().min()?;
    let second = graph.neighbors(first).filter(|next| members.contains(next)).min()?;
    let inside = NodeFiltered::from_fn(graph, |vertex| members.contains(&vertex));
    let (_, way_back) = astar(&inside, second, |vertex| vertex == first, |_| 1, |_| 0)?;
    let name = |vertex: NodeIndex| stages[vertex.index()].name.as_str();
    let chain: Vec<&str> = [first].into_iter().chain(way_back).map(name).collect();
    let link = stages[first.index()].links.iter().find(|link| link.source == name(second))?;
    let hint = "each stage there reads the next; remove one of those reads".to_owned();
    findings.add(&link.place, format!("stages form a cycle: {}", chain.join(" -> ")), hint);
    Some(())
}
