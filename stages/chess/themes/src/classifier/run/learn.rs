//! A classifier's examples, logits and loss.

use std::collections::BTreeMap;

use arbiter_artifacts::table::Table;
use arbiter_learn::burn::tensor::Tensor;
use arbiter_learn::layers::operations::{add, binary_cross_entropy};
use arbiter_learn::{Architecture, Declared, Loss, Network, Pass, upload};
use arbiter_stage::StageError;

use crate::classifier::{Classifier, Layers};
use crate::question::reflected_rows;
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
        if let Layers::Published(_) = self.layers {
            return Ok(Seen::Symbols(question.symbols()));
        }
        let with_opening = !reflected && self.labels.may_have_opening(question, self.input);
        Features::of(question, self.input, with_opening).map(Seen::Features)
    }

    /// `rows`, of which there is at least one, are from [`Self::see`].
    pub fn logits<'a>(&self, pass: &Pass, rows: impl Iterator<Item = &'a Seen>) -> Vec<Logits> {
        let (mut boards, mut features) = (Vec::new(), Vec::new());
        rows.for_each(|row| match row {
            Seen::Symbols(symbols) => boards.push(symbols),
            Seen::Features(row) => features.push(row),
        });
        let rows = (0..boards.len() + features.len()).collect();
        match &self.layers {
            Layers::Published(network) => {
                vec![Logits { rows, first: 0, values: network.forward(pass, &boards) }]
            }
            Layers::Towers(towers) => {
                let themes = Logits { rows, first: 0, values: towers.themes(pass, &features) };
                let (first, openings) =
                    (self.labels.themes.len(), towers.openings(pass, &features));
                let openings = openings.map(|(rows, values)| Logits { rows, first, values });
                [themes].into_iter().chain(openings).collect()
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
        let mut truth = labels.into_iter().zip(reflected_rows(rows)?);
        Question::map_rows(rows, |question| {
            let (labels, reflected) = truth.next().unwrap_or_default();
            let mut labels =
                Vec::from_iter(labels.iter().filter_map(|it| self.places.get(*it).copied()));
            labels.sort_unstable();
            labels.dedup();
            Ok(Example { seen: self.see(&question, reflected)?, labels: labels.into(), reflected })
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
        let logits = self.logits(pass, examples.iter().map(|example| &example.seen)).into_iter();
        let scale = 1.0 / terms as f32;
        let mut parts = Vec::from_iter(logits.map(|it| self.cross_entropy(it, examples, scale)));
        let total = parts.iter().cloned().reduce(add).expect("every row has logits");
        parts.resize_with(self.parts.len(), || upload(vec![0.0], pass.device()));
        Loss { total, parts, weight: terms as f64 }
    }
}
