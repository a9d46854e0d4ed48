//! Makes the nodes of each stage, and holds them to the rules that need the whole graph.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_stage::Registry;

use super::matrix::Matrix;
use super::repeats::Repeats;
use super::settings::{CompileOptions, Settings};
use super::size::BundleSize;
use super::variables::{self, Names};
use super::wiring::{Expanded, Reader};
use super::{Node, Work, identifiers};
use crate::syntax::scope::{Ledger, Scope};
use crate::syntax::{Plan, Stage, Task};

/// Which nodes to keep whole. Of the others only the names stay.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Keep {
    /// Those within [`FEW_NODES`] and [`FEW_WEIGHT`].
    Few,
    All,
}

const FEW_NODES: usize = 20_000;
const FEW_WEIGHT: usize = 32 << 20;

pub(super) struct Expander<'a> {
    plan: &'a Plan,
    registry: &'a Registry,
    options: &'a CompileOptions,
    inputs: &'a BTreeMap<String, Option<String>>,
    keep: Keep,
    /// The stages that some stage reads.
    read: BTreeSet<&'a str>,
    names: Names<'a>,
    nodes: Vec<Node>,
    are_whole: bool,
    expanded: BTreeMap<&'a str, Expanded>,
    repeats: Repeats<'a>,
    /// None once it is past a limit.
    size: Option<BundleSize>,
}

impl<'a> Expander<'a> {
    pub fn new(
        plan: &'a Plan,
        registry: &'a Registry,
        options: &'a CompileOptions,
        inputs: &'a BTreeMap<String, Option<String>>,
        keep: Keep,
    ) -> Self {
        Self {
            plan,
            registry,
            options,
            inputs,
            keep,
            read: plan
                .stages
                .iter()
                .flat_map(|it| &it.links)
                .map(|it| it.source.as_str())
                .collect(),
            names: Names::of(plan),
            nodes: Vec::new(),
            are_whole: true,
            expanded: BTreeMap::new(),
            repeats: Repeats::default(),
            size: Some(BundleSize::default()),
        }
    }

    /// The nodes of `stages`, if all of them were kept whole.
    pub fn expand(
        mut self,
        stages: &[(&'a Stage, Option<Matrix>)],
        ledger: &mut Ledger,
    ) -> Option<Vec<Node>> {
        for (stage, matrix) in stages {
            match matrix {
                _ if self.size.is_none() => break,
                Some(matrix) => self.expand_stage(stage, matrix, ledger),
                None => self.check_alone(stage, ledger),
            }
        }
        if !self.options.has_run && ledger.findings.count() == 0 {
            self.repeats.report(self.registry, ledger);
        }
        self.are_whole.then_some(self.nodes)
    }

    fn expand_stage(&mut self, stage: &'a Stage, matrix: &Matrix, ledger: &mut Ledger) {
        let (first, wanted) = (self.nodes.len(), self.names.wanted_by(stage));
        ledger.axes_read.extend(wanted.iter().map(|it| it.name.to_owned()));
        for number in 0..matrix.size() {
            let before = ledger.findings.count();
            let Some(mut node) = self.node(stage, matrix, &matrix.positions(number), ledger) else {
                return self.nodes.truncate(first);
            };
            if !self.options.has_run {
                if let Work::Command(command) = &node.work
                    && ledger.findings.count() == before
                {
                    variables::check(&wanted, command, &stage.place, &mut ledger.findings);
                }
                if let Some(Err(cause)) = self.size.as_mut().map(|it| it.add(&node, &self.nodes)) {
                    let message = format!(
                        "with stage `{}` the run could not be audited: {cause}",
                        stage.name
                    );
                    let hint =
                        "use fewer axis values, gather over fewer of them, or split the plan";
                    ledger.findings.add(&stage.place.key(), message, hint.to_owned());
                    self.size = None;
                    return;
                }
            }
            self.repeats.add(&node, stage, &self.nodes);
            let is_large = self.nodes.len() >= FEW_NODES || ledger.allowance.spent > FEW_WEIGHT;
            if self.keep == Keep::Few && is_large {
                hollow_out(&mut node);
                self.are_whole = false;
            }
            self.nodes.push(node);
        }
        self.repeats.end_stage(stage, matrix);
        self.expanded.insert(&stage.name, Expanded { matrix: matrix.clone(), first });
    }

    fn scope(&self) -> Scope<'a> {
        Scope::new(&self.plan.params, &self.plan.written)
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
            let settings = self.settings(&stage, self.scope());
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
        let written_axes = &matrix.written(positions);
        let scope = Scope { axes: &axes, written_axes, ..self.scope() };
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
            identifiers: Default::default(),
        };
        identifiers::inherit(&mut node, &self.nodes, self.registry, &stage.place, ledger)?;
        Some(node)
    }
}

/// Leaves a node that others can read any port of.
fn hollow_out(node: &mut Node) {
    node.work = Work::Unknown(String::new());
    (node.axes, node.params, node.wires, node.outputs) = Default::default();
    (node.folder, node.outside, node.resources) = Default::default();
}
