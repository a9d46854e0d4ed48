//! A classifier's examples, logits and loss.

use std::collections::BTreeMap;

use arbiter_artifacts::table::Table;
use arbiter_learn::burn::tensor::Tensor;
use arbiter_learn::layers::operations::{add, binary_cross_entropy, cross_entropy, scale};
use arbiter_learn::{Architecture, Declared, Loss, Network, Pass, upload};
use arbiter_stage::StageError;

use crate::classifier::{Classifier, Layers};
use crate::question::{reflected_rows, theme_weights};
use crate::{Features, Input, Question, Vocabulary, survives_reflection};

/// A classifier with its layers built.
pub(super) struct ClassifierNetwork {
    pub labels: Vocabulary,
    pub input: Input,
    layers: Layers,
    parts: &'static [&'static str],
    places: BTreeMap<String, u16>,
    /// By the label's place: 1 if a reflected row teaches it, and otherwise 0.
    taught: Vec<f32>,
}

/// What a network is shown of one puzzle.
pub(super) enum Seen {
    Symbols([u8; 64]),
    Features(Features),
}

pub(super) struct Example {
    seen: Seen,
    /// The places of its labels.
    labels: Box<[u16]>,
    reflected: bool,
    /// What it counts for in the loss on themes.
    weight: f32,
    /// The place of the solution's first move among the candidates, or their number if it is none of
    /// them. It is a target, and no network is shown it.
    answer: Option<u8>,
}

/// All that a network makes of some rows.
pub(super) struct Outputs {
    /// Those of the themes come first. Where several cover a label, their probabilities are averaged.
    pub labels: Vec<Logits>,
    policy: Option<Tensor<2>>,
}

/// The logits of some consecutive labels, for some rows. Any others have probability 0.
pub(super) struct Logits {
    pub rows: Vec<usize>,
    /// The place of the first label.
    pub first: usize,
    pub values: Tensor<2>,
}

impl ClassifierNetwork {
    pub fn new(classifier: &Classifier) -> Self {
        let labels = classifier.0.labels.clone();
        let mut taught =
            Vec::from_iter(labels.themes.iter().map(|it| f32::from(survives_reflection(it))));
        taught.resize(labels.size(), 0.0);
        Self {
            input: classifier.input(),
            layers: classifier.layers(),
            parts: classifier.parts(),
            places: labels.labels().map(str::to_owned).zip(0..).collect(),
            taught,
            labels,
        }
    }

    pub fn see(&self, question: &Question, reflected: bool) -> Result<Seen, StageError> {
        let Layers::Towers(towers) = &self.layers else {
            return Ok(Seen::Symbols(question.symbols()));
        };
        let with_opening = !reflected && self.labels.may_have_opening(question, self.input);
        Features::of(question, towers.sizes.view(self.input), with_opening).map(Seen::Features)
    }

    /// `rows`, of which there is at least one, are from [`Self::see`].
    pub fn outputs<'a>(&self, pass: &Pass, rows: impl Iterator<Item = &'a Seen>) -> Outputs {
        let (mut boards, mut features) = (Vec::new(), Vec::new());
        rows.for_each(|row| match row {
            Seen::Symbols(symbols) => boards.push(symbols),
            Seen::Features(row) => features.push(row),
        });
        let rows = (0..boards.len() + features.len()).collect();
        match &self.layers {
            Layers::Published(network) => {
                let labels =
                    vec![Logits { rows, first: 0, values: network.forward(pass, &boards) }];
                Outputs { labels, policy: None }
            }
            Layers::Towers(towers) => {
                let (themes, first) = (towers.themes(pass, &features), self.labels.themes.len());
                let mut labels = vec![Logits { rows, first: 0, values: themes.logits }];
                let openings =
                    towers.openings.iter().filter_map(|it| towers.openings(pass, it, &features));
                labels.extend(openings.map(|(rows, values)| Logits { rows, first, values }));
                Outputs { labels, policy: themes.policy }
            }
        }
    }

    /// The cross-entropies of `logits`, each times `scale`, summed.
    fn cross_entropy(&self, logits: Logits, examples: &[&Example], scale: f32) -> Tensor<1> {
        let Logits { rows, first, values } = logits;
        let width = values.dims()[1];
        let (places, size) = (first..first + width, rows.len() * width);
        let (mut targets, mut weights) = (vec![0.0; size], vec![scale; size]);
        let cells = targets.chunks_mut(width).zip(weights.chunks_mut(width));
        for (example, (targets, weights)) in rows.iter().map(|row| examples[*row]).zip(cells) {
            let themes = self.labels.themes.len().saturating_sub(first);
            weights[..themes].iter_mut().for_each(|it| *it *= example.weight);
            if example.reflected {
                weights
                    .iter_mut()
                    .zip(&self.taught[first..])
                    .for_each(|(it, taught)| *it *= taught);
            }
            let own = example.labels.iter().map(|place| usize::from(*place));
            for place in own.filter(|place| places.contains(place)) {
                targets[place - first] = 1.0;
                weights[place - first] *=
                    self.labels.weights.get(place).map_or(1.0, |it| *it as f32);
            }
        }
        binary_cross_entropy(values, &targets, &weights)
    }
}

/// The cross-entropy of the solution's first move, summed over the rows that have one.
fn policy_loss(logits: Tensor<2>, examples: &[&Example], scale: f32) -> Tensor<1> {
    let targets = Vec::from_iter(examples.iter().map(|it| it.answer.map_or(0, u32::from)));
    let weights = examples.iter().map(|it| it.answer.map_or(0.0, |_| scale * it.weight));
    cross_entropy(logits, &targets, &Vec::from_iter(weights))
}

impl Network for ClassifierNetwork {
    type Example = Example;
    const EXACT: bool = true;

    fn tensors(&self) -> Vec<Declared> {
        self.layers.tensors()
    }

    fn parts(&self) -> &'static [&'static str] {
        self.parts
    }

    fn examples(&self, rows: &Table) -> Result<Vec<Example>, StageError> {
        let labels = rows.get::<Vec<&str>>("labels").map_err(|error| {
            StageError::from(error).with_hint("a classifier learns from a table of `themes.split`")
        })?;
        let mut truth = labels.into_iter().zip(reflected_rows(rows)?).zip(theme_weights(rows)?);
        Question::map_rows(rows, |question| {
            let ((labels, reflected), weight) = truth.next().unwrap_or_default();
            let mut labels =
                Vec::from_iter(labels.iter().filter_map(|it| self.places.get(*it).copied()));
            labels.sort_unstable();
            labels.dedup();
            let seen = self.see(&question, reflected)?;
            let answer = match (&seen, question.solution.first()) {
                (Seen::Features(features), Some(answer)) => {
                    let (all, answer) = (features.candidates(), answer.uci());
                    Some(all.iter().position(|it| *it == answer).unwrap_or(all.len()) as u8)
                }
                _ => None,
            };
            Ok(Example { seen, labels: labels.into(), reflected, weight, answer })
        })
    }

    fn loss(&self, pass: &Pass, examples: &[&Example]) -> Loss {
        let terms = match self.layers {
            Layers::Published(_) => {
                let taught = self.taught.iter().filter(|taught| **taught > 0.0).count();
                let terms = |it: &&Example| if it.reflected { taught } else { self.labels.size() };
                examples.iter().map(terms).sum()
            }
            Layers::Towers(_) => examples.len(),
        };
        let outputs = self.outputs(pass, examples.iter().map(|example| &example.seen));
        let share = 1.0 / terms as f32;
        let mut losses =
            outputs.labels.into_iter().map(|it| self.cross_entropy(it, examples, share));
        let themes = losses.next().expect("every row has logits");
        let openings = losses.reduce(add);
        let mut total = openings.iter().cloned().fold(themes.clone(), add);
        let mut parts = vec![themes, openings.unwrap_or_else(|| upload(vec![0.0], pass.device()))];
        if let (Layers::Towers(towers), Some(logits)) = (&self.layers, outputs.policy) {
            let policy = policy_loss(logits, examples, share);
            total = add(total, scale(policy.clone(), towers.sizes.policy as f32));
            parts.push(policy);
        }
        parts.truncate(self.parts.len());
        Loss { total, parts, weight: terms as f64 }
    }
}
