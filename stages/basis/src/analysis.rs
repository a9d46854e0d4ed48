//! Finds the exposed scores of a graph, and marks every number that comes from them.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use arbiter_artifacts::PortType;
use arbiter_artifacts::summary::Exposure;
use arbiter_stage::{Level, Route};

use crate::evidence::Evidence;
use crate::exposure::{describe, too_large};
use crate::files::Graph;
use crate::knowledge::Knowledge;
use crate::marks::Marks;
use crate::reader::Reader;
use crate::search::{Outcome, Search, TooLarge};
use crate::steps::Step;

/// What the numbers of a plan or a run rest on.
pub struct Analysis<'a> {
    graph: Graph<'a>,
    /// By step.
    exposures: BTreeMap<usize, Rc<Exposure>>,
    /// By file.
    marks: Vec<Marks>,
    /// By file: whether it is a table of metrics that a kind wrote.
    is_computed: Vec<bool>,
}

impl<'a> Analysis<'a> {
    /// Analyses `steps`. Files are read only where the graph alone would show an exposure, or where
    /// an input may repeat the scored rows.
    pub fn of(steps: &'a [Step<'a>], evidence: &dyn Evidence) -> Self {
        let graph = Graph::new(steps, evidence);
        let exposures = exposures(&graph, evidence);
        // These stand for the inputs, and for any output that a manifest leaves out.
        let is_computed = Vec::from_iter(graph.files.iter().map(|file| file.step.is_some()));
        let marks = |it: &bool| Marks { asserted: !it, recorded: *it, ..Marks::default() };
        let marks = is_computed.iter().map(marks).collect();
        let mut analysis = Self { graph, exposures, marks, is_computed };
        (0..steps.len()).for_each(|step| analysis.mark(step));
        analysis
    }

    /// Each step whose scores are exposed or undecided, with its index.
    pub fn exposures(&self) -> impl Iterator<Item = (usize, &Exposure)> {
        self.exposures.iter().map(|(step, exposure)| (*step, &**exposure))
    }

    /// What the numbers in an output rest on, all taken together.
    pub fn output(&self, step: usize, port: &str) -> Marks {
        let mut outputs = self.graph.outputs[step].iter();
        let file = outputs.find(|file| self.graph.files[**file].port == port);
        file.map(|file| self.marks[*file].clone()).unwrap_or_default()
    }

    /// What the numbers of each of a step's reads rest on.
    pub fn reads(&self, step: usize) -> Vec<Marks> {
        let takes_metrics = self.takes_metrics(step);
        let marks = |(file, takes_metrics): (&usize, bool)| {
            let mut marks = self.marks[*file].clone();
            // A stated number is no better for having been copied into another file on its way here.
            marks.asserted |= takes_metrics && !self.is_computed[*file];
            marks
        };
        self.graph.reads[step].iter().zip(takes_metrics).map(marks).collect()
    }

    /// What is true of all of a step's numbers, whichever of its reads they come from.
    pub fn own(&self, step: usize) -> Marks {
        let (graph, this) = (&self.graph, &self.graph.steps[step]);
        let mut marks = Marks::of(self.exposures.get(&step).cloned());
        marks.asserted = this.is_command();
        let level = this.configured.as_ref().map_or(Level::Replay, |it| it.1);
        marks.recorded = !this.is_command() && level > Level::Results;
        let script = graph.flows[step].scoring.as_ref().and_then(|it| it.script.as_deref());
        let scripts = graph.on(step, |port| script == Some(port));
        marks.scripts.extend(scripts.into_iter().map(|file| graph.name(file).into()));
        marks
    }

    /// For each read of a step, whether its port is one for metrics.
    fn takes_metrics(&self, step: usize) -> Vec<bool> {
        let step = &self.graph.steps[step];
        let ports = step.configured.as_ref().map(|it| it.0.ports()).unwrap_or_default();
        let port_type = |name: &str| {
            ports.inputs.iter().find(|it| it.name == name).map(|it| it.port_type).or(ports.open)
        };
        step.reads.iter().map(|read| port_type(read.port) == Some(PortType::Metrics)).collect()
    }

    fn mark(&mut self, step: usize) {
        let (graph, own, reads) = (&self.graph, self.own(step), self.reads(step));
        let (flow, this, takes_metrics) =
            (&graph.flows[step], &graph.steps[step], self.takes_metrics(step));
        let from = |wanted: &dyn Fn(usize) -> bool| {
            Marks::joined(
                (0..reads.len()).filter(|at| wanted(*at)).map(|at| &reads[at]).chain([&own]),
            )
        };
        let is_numbers = |at: usize| {
            takes_metrics[at] || graph.files[graph.reads[step][at]].port_type == PortType::Metrics
        };
        let (shown, computed) = (from(&|_| true), from(&is_numbers));
        for &output in &graph.outputs[step] {
            let file = &graph.files[output];
            let route = flow.routes.get(file.port);
            self.marks[output] = match (route, file.port_type) {
                (Some(Route::Copy { input, .. } | Route::OneOf(input)), _) => {
                    from(&|at| this.reads[at].port == input)
                }
                _ if flow.scoring.is_some() => own.clone(),
                (_, PortType::Sheet | PortType::Gates) => shown.clone(),
                _ if this.is_command() => shown.clone(),
                _ => computed.clone(),
            };
            self.is_computed[output] = match route {
                Some(Route::OneOf(input)) => {
                    graph.on(step, |port| port == input).iter().all(|it| self.is_computed[*it])
                }
                _ => file.port_type == PortType::Metrics && !this.is_command(),
            };
        }
    }
}

/// Takes every command to pass everything to everything. If that shows exposures after a run, the
/// commands above them are judged by their outputs, and the search is made again.
fn exposures<'a>(
    graph: &'a Graph<'a>,
    evidence: &'a dyn Evidence,
) -> BTreeMap<usize, Rc<Exposure>> {
    let mut reader = Reader::new(evidence);
    let mut examine = vec![false; graph.steps.len()];
    let first = search(graph, &mut reader, &examine);
    if first.is_empty() || !evidence.has_run() {
        return first;
    }
    first.keys().for_each(|step| examine[*step] = true);
    for (index, step) in graph.steps.iter().enumerate().rev() {
        if examine[index] {
            step.reads.iter().filter_map(|read| read.step).for_each(|step| examine[step] = true);
        }
    }
    search(graph, &mut reader, &examine)
}

fn search<'a>(
    graph: &'a Graph<'a>,
    reader: &mut Reader<'a>,
    examine: &[bool],
) -> BTreeMap<usize, Rc<Exposure>> {
    let mut search = Search::new(Knowledge::new(graph, reader, examine), reader);
    // The truths that each file's scores are against.
    let mut scored = BTreeMap::<usize, BTreeSet<usize>>::new();
    let mut exposures = BTreeMap::new();
    for step in 0..graph.steps.len() {
        let exposure = match search_step(&mut search, step, &mut scored) {
            Ok(None) => continue,
            Ok(Some(found)) => describe(step, &found, &search),
            Err(TooLarge) => too_large(graph.steps[step].name),
        };
        exposures.insert(step, Rc::new(exposure));
    }
    exposures
}

fn search_step(
    search: &mut Search,
    step: usize,
    scored: &mut BTreeMap<usize, BTreeSet<usize>>,
) -> Outcome {
    let graph = search.known.graph;
    if let Some(scoring) = &graph.flows[step].scoring {
        let truth = search.truth_of(step, scoring)?;
        scored.extend(graph.outputs[step].iter().map(|file| (*file, [truth].into())));
        return search.scorer(step, scoring, truth);
    }
    if graph.may_score(step) {
        return search.any_pair(step);
    }
    // The best of several scores is exposed if it was chosen on its own rows.
    for &output in &graph.outputs[step] {
        let route = graph.flows[step].routes.get(graph.files[output].port);
        let Some(Route::OneOf(port)) = route else { continue };
        let candidates = graph.on(step, |it| it == port);
        let truths = candidates.iter().filter_map(|file| scored.get(file)).flatten();
        let truths = BTreeSet::from_iter(truths.copied());
        scored.insert(output, truths.clone());
        if let found @ Some(_) = search.files(step, &truths, &graph.on(step, |it| it != port))? {
            return Ok(found);
        }
    }
    Ok(None)
}
