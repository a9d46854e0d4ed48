//! The graph for people and for drawing programs.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::dot::{Config, Dot};
use petgraph::graph::{DiGraph, NodeIndex};
use serde::Serialize;

use super::{Graph, Node};

/// One stage of a graph, or one node.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Vertex {
    /// Its name.
    pub name: String,
    /// The name of its kind.
    pub kind: String,
    /// Its axes.
    pub axes: Vec<String>,
    /// How many nodes it stands for.
    pub nodes: usize,
    /// The vertices that it reads, and `inputs.NAME` for the plan's inputs.
    pub reads: BTreeSet<String>,
}

impl Graph {
    /// One vertex for each stage or, with `by_node`, for each node.
    pub fn vertices(&self, by_node: bool) -> Vec<Vertex> {
        let name = |node: &Node| if by_node { node.name.clone() } else { node.stage.clone() };
        let vertex = |nodes: &[Node]| Vertex {
            name: name(&nodes[0]),
            kind: nodes[0].kind().to_owned(),
            axes: nodes[0].axes.iter().map(|axis| axis.name.clone()).collect(),
            nodes: nodes.len(),
            reads: (nodes.iter().flat_map(Node::edges))
                .map(|edge| {
                    edge.node
                        .map_or_else(|| format!("inputs.{}", edge.port), |at| name(&self.nodes[at]))
                })
                .collect(),
        };
        self.nodes.chunk_by(|a, b| !by_node && a.stage == b.stage).map(vertex).collect()
    }

    /// The same vertices in Graphviz's DOT language.
    pub fn dot(&self, by_node: bool) -> String {
        let mut drawing = DiGraph::<String, &str>::new();
        let mut drawn = BTreeMap::<String, NodeIndex>::new();
        for vertex in self.vertices(by_node) {
            let count =
                if vertex.nodes > 1 { format!(" x {}", vertex.nodes) } else { String::new() };
            let reader = drawing.add_node(format!("{} ({}){count}", vertex.name, vertex.kind));
            for source in vertex.reads {
                let source = *drawn
                    .entry(source)
                    .or_insert_with_key(|input| drawing.add_node(input.clone()));
                drawing.add_edge(source, reader, "");
            }
            drawn.insert(vertex.name, reader);
        }
        Dot::with_config(&drawing, &[Config::EdgeNoLabel]).to_string()
    }
}
