//! Connects a node's ports to the outputs that they read, and checks their types.

use std::collections::BTreeMap;

use arbiter_artifacts::{PortType, is_safe_relative_path};
use arbiter_stage::Ports;
use serde_json::Value;

use super::matrix::Matrix;
use super::{Edge, Node, Wire, Work};
use crate::syntax::limits::VALUE_WEIGHT;
use crate::syntax::problems::Findings;
use crate::syntax::scope::{Ledger, Scope};
use crate::syntax::{INPUTS, Link, Stage};

/// A stage whose nodes are made: they lie in order from `first`.
pub(super) struct Expanded {
    pub matrix: Matrix,
    pub first: usize,
}

/// One cell of a stage, looking at the nodes made before it.
pub(super) struct Reader<'a> {
    pub stage: &'a Stage,
    pub matrix: &'a Matrix,
    pub positions: &'a [usize],
    pub scope: Scope<'a>,
    pub is_command: bool,
    pub ports: Option<&'a Ports>,
    pub nodes: &'a [Node],
    pub expanded: &'a BTreeMap<&'a str, Expanded>,
    pub inputs: &'a BTreeMap<String, Option<String>>,
}

impl Reader<'_> {
    /// The wire of every link that has no problem.
    pub fn wires(&self, ledger: &mut Ledger) -> BTreeMap<String, Wire> {
        self.check_required(&mut ledger.findings);
        let wire = |link: &Link| {
            let wanted = self.wanted_type(link, &mut ledger.findings);
            let edges = self.edges(link, wanted, ledger)?;
            Some((link.port.clone(), Wire { gathered: link.gather.is_some(), edges }))
        };
        self.stage.links.iter().filter_map(wire).collect()
    }

    fn check_required(&self, findings: &mut Findings) {
        let (Some(ports), name) = (self.ports, &self.stage.name) else { return };
        let wired = |port: &str| self.stage.links.iter().any(|link| link.port == port);
        // A misspelt port is reported as that, and not as a missing one too.
        let misspelt = |port: &str| {
            let strangers = self
                .stage
                .links
                .iter()
                .filter(|link| !ports.inputs.iter().any(|it| it.name == link.port));
            ports.open.is_none()
                && arbiter_stage::closest(port, strangers.map(|link| link.port.as_str())).is_some()
        };
        for port in ports
            .inputs
            .iter()
            .filter(|port| port.required && !wired(&port.name) && !misspelt(&port.name))
        {
            let message =
                format!("stage `{name}` needs a {} on port `{}`", port.port_type, port.name);
            let other = if port.gathers { ", or the same under `gather`" } else { "" };
            let hint = format!("add `in: {{ {}: STAGE.OUTPUT }}`{other}", port.name);
            findings.add(&self.stage.place.key(), message, hint);
        }
        if let Some(open) = ports.open.filter(|_| self.stage.links.is_empty()) {
            let hint = "add `gather: { NAME: STAGE.OUTPUT }`".to_owned();
            findings.add(
                &self.stage.place.key(),
                format!("stage `{name}` needs at least one {open} to read"),
                hint,
            );
        }
    }

    /// The type that the link's port takes; `File` for a port that takes anything.
    fn wanted_type(&self, link: &Link, findings: &mut Findings) -> PortType {
        let (stage, name) = (&self.stage.name, &link.port);
        if !is_safe_relative_path(name) {
            let hint = "write a relative path without `..`".to_owned();
            findings.add(&link.place.key(), format!("`{name}` is not a valid port name"), hint);
        }
        let Some(ports) = self.ports else { return PortType::File };
        match (ports.inputs.iter().find(|port| port.name == *name), ports.open) {
            (Some(port), _) => {
                if link.gather.is_some() && !port.gathers {
                    let message = format!(
                        "port `{name}` of stage `{stage}` takes one {}, so it cannot gather",
                        port.port_type
                    );
                    findings.add(&link.place.key(), message, "move it under `in`".to_owned());
                }
                port.port_type
            }
            (None, Some(open)) => open,
            (None, None) => {
                let hint = findings.suggest(
                    name,
                    ports.inputs.iter().map(|port| port.name.as_str()),
                    "input ports",
                );
                findings.add(
                    &link.place.key(),
                    format!("stage `{stage}` has no input port `{name}`"),
                    hint,
                );
                PortType::File
            }
        }
    }

    fn edges(&self, link: &Link, wanted: PortType, ledger: &mut Ledger) -> Option<Vec<Edge>> {
        let port = self.scope.fill(&Value::from(link.output.as_str()), &link.place, ledger)?;
        let port = arbiter_artifacts::plain_text(&port);
        let shows_file = self.is_command && link.gather.is_some();
        if link.source == INPUTS {
            if !self.inputs.contains_key(&port) {
                let hint = ledger.findings.suggest(
                    &port,
                    self.inputs.keys().map(String::as_str),
                    "inputs",
                );
                let message = format!(
                    "stage `{}` reads `inputs.{port}`, but the plan has no such input",
                    self.stage.name
                );
                ledger.findings.add(&link.place, message, hint);
                return None;
            }
            return Some(vec![Edge {
                node: None,
                file: shows_file.then(|| port.clone()),
                port,
                axes: Vec::new(),
            }]);
        }
        let source = self.expanded.get(link.source.as_str())?;
        let over = source.matrix.gathered(link);
        let edge = |number: usize| {
            let gathered = over.positions(number);
            let index = source.first + self.source_cell(&source.matrix, &over, &gathered)?;
            let file =
                self.check_output(link, &self.nodes[index], &port, wanted, &mut ledger.findings)?;
            ledger
                .spend(
                    2 * VALUE_WEIGHT + link.port.len() + port.len() + over.weight(&gathered),
                    &link.place,
                )
                .then_some(())?;
            let file = shows_file.then(|| over.folder(&gathered) + &file);
            Some(Edge { node: Some(index), port: port.clone(), axes: over.cell(&gathered), file })
        };
        (0..over.size()).map(edge).collect()
    }

    /// The number of the source's cell that has the `gathered` values and otherwise this cell's.
    fn source_cell(&self, source: &Matrix, over: &Matrix, gathered: &[usize]) -> Option<usize> {
        source.0.iter().try_fold(0, |number, axis| {
            let position = match over.axis(&axis.name) {
                Some((index, _)) => gathered[index],
                None => {
                    let (index, own) = self.matrix.axis(&axis.name)?;
                    axis.position_of(own, self.positions[index])?
                }
            };
            Some(number * axis.values.len() + position)
        })
    }

    /// The name of the file on `port`, if `source` has that port and its type fits.
    fn check_output(
        &self,
        link: &Link,
        source: &Node,
        port: &str,
        wanted: PortType,
        findings: &mut Findings,
    ) -> Option<String> {
        let (reader, from) = (&self.stage.name, &link.source);
        if matches!(source.work, Work::Unknown(_)) {
            return Some(port.to_owned());
        }
        let Some(slot) = source.outputs.get(port) else {
            let message = format!(
                "stage `{reader}` reads `{from}.{port}`, but `{from}` has no output `{port}`"
            );
            let hint = findings.suggest(port, source.outputs.keys().map(String::as_str), "outputs");
            findings.add(&link.place, message, hint);
            return None;
        };
        let given = slot.port_type;
        let fits = given == wanted
            || given == PortType::File
            || wanted == PortType::File
            || (wanted == PortType::Table && given.is_table());
        if !fits {
            let message = format!(
                "port `{}` of stage `{reader}` takes a {wanted}, but `{from}.{port}` is a {given}",
                link.port
            );
            let fitting = source.outputs.iter().find(|(_, slot)| slot.port_type == wanted);
            let hint = match fitting {
                Some((other, _)) => format!("did you mean `{from}.{other}`?"),
                None => format!("`{from}` makes no {wanted}; read another stage"),
            };
            findings.add(&link.place, message, hint);
        }
        Some(slot.file.clone())
    }
}
