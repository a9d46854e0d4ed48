//! The graph as files and the steps between them, with what can be told of each file from its place.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::{Artifact, Digest, PortType};
use arbiter_stage::{Flow, Route};
use serde_json::json;

use crate::evidence::Evidence;
use crate::steps::Step;

/// An input of the plan, or an output of a step.
pub(crate) struct File<'a> {
    pub step: Option<usize>,
    pub port: &'a str,
    pub port_type: PortType,
    pub artifact: Option<Artifact>,
    /// Equal for equal content: its digest or, before it is made, that of how it will be.
    pub identity: Digest,
    /// Whether its rows could be some truth's. No others need to be followed.
    pub matters: bool,
    /// Whether a scorer takes its cells for predictions.
    pub is_predictions: bool,
}

pub(crate) struct Graph<'a> {
    pub steps: &'a [Step<'a>],
    pub flows: Vec<Flow>,
    pub files: Vec<File<'a>>,
    /// For each step, the file of each of its reads.
    pub reads: Vec<Vec<usize>>,
    /// For each step, the file of each of its outputs.
    pub outputs: Vec<Vec<usize>>,
    /// For each step, what its way of dividing rows follows from.
    pub divisions: Vec<Digest>,
    /// For each step, whether some truth comes from it.
    pub makes_truth: Vec<bool>,
}

impl<'a> Graph<'a> {
    pub fn new(steps: &'a [Step<'a>], evidence: &dyn Evidence) -> Self {
        let flow = |step: &Step| step.configured.as_ref().map(|it| it.0.flow()).unwrap_or_default();
        let flows = steps.iter().map(flow).collect();
        let (files, reads, outputs, divisions, makes_truth) = Default::default();
        let mut graph = Self { steps, flows, files, reads, outputs, divisions, makes_truth };
        let mut places = BTreeMap::new();
        for (index, step) in steps.iter().enumerate() {
            let mut place = |files: &mut Vec<File<'a>>, step, port: &'a str, port_type, how| {
                *places.entry((step, port)).or_insert_with(|| {
                    let artifact = evidence.artifact(step, port);
                    let planned = || Digest::of(format!("{how} {port}").as_bytes());
                    let identity = artifact.map_or_else(planned, |it| it.digest);
                    let (matters, is_predictions) = (step.is_none(), false);
                    let file =
                        File { step, port, port_type, artifact, identity, matters, is_predictions };
                    files.push(file);
                    files.len() - 1
                })
            };
            // Only an input, or an output that was left out of the manifest, has no place yet.
            let read = |it: &crate::Read<'a>| {
                place(
                    &mut graph.files,
                    it.step,
                    it.output,
                    PortType::File,
                    format!("{:?}", it.step),
                )
            };
            let reads = Vec::from_iter(step.reads.iter().map(read));
            let inputs = step.reads.iter().zip(&reads);
            let inputs =
                Vec::from_iter(inputs.map(|(it, file)| (it.port, graph.files[*file].identity)));
            let mut params = step.params.clone();
            let number = graph.flows[index].part_number.and_then(|name| params.remove(name));
            let axes = Some(step.axes).filter(|_| step.is_command());
            let division =
                Digest::of(json!([step.kind, params, axes, inputs]).to_string().as_bytes());
            let output = |(port, port_type): &(&'a str, PortType)| {
                let how = format!("{division} {number:?}");
                place(&mut graph.files, Some(index), port, *port_type, how)
            };
            let outputs = step.outputs.iter().map(output).collect();
            graph.outputs.push(outputs);
            graph.reads.push(reads);
            graph.divisions.push(division);
        }
        graph.mark_roles();
        graph
    }

    /// Goes up from the scorers.
    fn mark_roles(&mut self) {
        self.makes_truth = vec![false; self.steps.len()];
        for index in (0..self.steps.len()).rev() {
            let (flow, is_guessed) = (&self.flows[index], self.may_score(index));
            let mut predicting = BTreeSet::new();
            for file in self.outputs[index].iter().map(|file| &self.files[*file]) {
                if let (true, Some(Route::Copy { input, .. } | Route::OneOf(input))) =
                    (file.is_predictions, flow.routes.get(file.port))
                {
                    predicting.insert(input.as_str());
                }
            }
            let scoring = flow.scoring.as_ref();
            predicting
                .extend(scoring.iter().flat_map(|it| it.predictions.keys()).map(String::as_str));
            for (read, file) in self.steps[index].reads.iter().zip(&self.reads[index]) {
                self.files[*file].is_predictions |= predicting.contains(read.port);
                let is_truth = is_guessed || scoring.is_some_and(|it| it.truth == read.port);
                if let Some(step) = read.step.filter(|_| is_truth || self.makes_truth[index]) {
                    self.makes_truth[step] = true;
                }
            }
        }
        let is_above = |file: &File| file.step.is_none_or(|step| self.makes_truth[step]);
        let above = self.files.iter().filter(|file| is_above(file));
        let above = BTreeSet::from_iter(above.map(|file| file.identity));
        for file in &mut self.files {
            let is_source = file.step.is_some_and(|step| {
                file.port_type == PortType::Table && self.steps[step].reads.is_empty()
            });
            file.matters = is_source || above.contains(&file.identity);
        }
    }

    /// Whether a step is a command, or of a kind that says no more of itself than a command does.
    pub fn is_opaque(&self, step: usize) -> bool {
        !self.flows[step].is_declared
    }

    /// Whether a step is of such a kind, and writes metrics.
    pub fn may_score(&self, step: usize) -> bool {
        self.is_opaque(step) && self.steps[step].is_measuring()
    }

    /// The files that a step reads on the ports that `wanted` accepts.
    pub fn on(&self, step: usize, wanted: impl Fn(&str) -> bool) -> Vec<usize> {
        let reads = self.steps[step].reads.iter().zip(&self.reads[step]);
        reads.filter(|(read, _)| wanted(read.port)).map(|(_, file)| *file).collect()
    }

    /// The opaque step that wrote a file.
    pub fn writer(&self, file: usize) -> Option<usize> {
        self.files[file].step.filter(|step| self.is_opaque(*step))
    }

    /// `split.test` or `inputs.data`.
    pub fn name(&self, file: usize) -> String {
        let File { step, port, .. } = &self.files[file];
        format!("{}.{port}", step.map_or("inputs", |step| self.steps[step].name))
    }
}
