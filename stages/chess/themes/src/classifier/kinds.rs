//! The kinds that make untrained classifiers.

use arbiter_artifacts::table::Table;
use arbiter_learn::{Architecture, count_parameters};
use arbiter_stage::{
    Context, Declaration, Flow, Level, MetricRow, ParamProblem, Phase, PortType, Ports, Stage,
    StageError,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::diagram::Row;
use super::published::PublishedSizes;
use super::towers::TowerSizes;
use super::{Blueprint, Classifier, Design};
use crate::{Input, Vocabulary};

/// An untrained classifier of themes and openings, made for a few CPU cores.
///
/// It has two small towers on sparse features: one for themes, which also pools over a few moves,
/// and one for openings, which sees only rows that are early enough to have one. Its loss is the
/// binary cross-entropy, summed over the labels. Training keeps about 1.5 kB for each of its
/// `shuffle_rows`.
///
/// Reads `vocabulary`, from `themes.labels`. Writes `checkpoint`, `layers` (for `report.network`)
/// and `metrics`. It learns from, and is applied to, tables from `themes.split`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct OwnModel {
    /// What it sees of a puzzle.
    input: Input,
    /// Its layers' sizes and its dropout.
    sizes: TowerSizes,
    /// Whether a row that has a label counts for that label's `weight` in the loss.
    positive_weights: bool,
    /// Decides the first weights.
    seed: u64,
}

impl Default for OwnModel {
    fn default() -> Self {
        Self {
            input: Input::Position,
            sizes: TowerSizes::default(),
            positive_weights: false,
            seed: 0,
        }
    }
}

/// The untrained classifier of themes and openings of github.com/jknoll/chess-theme-classifier.
///
/// It sees the input `board`, and its loss is the mean binary cross-entropy. With the default sizes
/// and 1,616 labels it has 4,914,640 parameters.
///
/// Reads `vocabulary`, from `themes.labels`. Writes `checkpoint`, `layers` (for `report.network`)
/// and `metrics`. It learns from, and is applied to, tables from `themes.split`.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct PublishedModel {
    /// Its depth, its widths and its dropout.
    sizes: PublishedSizes,
    /// Whether a row that has a label counts for that label's `weight` in the loss.
    positive_weights: bool,
    /// Decides the first weights.
    seed: u64,
}

/// What both kinds come down to.
struct Settings {
    design: Design,
    weighted: bool,
    seed: u64,
}

impl OwnModel {
    fn settings(&self) -> Settings {
        let design = Design::Towers { input: self.input, sizes: self.sizes.clone() };
        Settings { design, weighted: self.positive_weights, seed: self.seed }
    }
}

impl PublishedModel {
    fn settings(&self) -> Settings {
        let design = Design::Published { sizes: self.sizes.clone() };
        Settings { design, weighted: self.positive_weights, seed: self.seed }
    }
}

impl Settings {
    fn classifier(&self, context: &Context) -> Result<Classifier, StageError> {
        let read =
            || Vocabulary::from_table(&Table::read(context.input("vocabulary")?)?, self.weighted);
        let labels = read().map_err(|error| error.at("`vocabulary`"))?;
        Ok(Classifier(Box::new(Blueprint { design: self.design.clone(), labels })))
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let classifier = self.classifier(context)?;
        let layers = classifier.layers();
        Row::to_table(&layers.diagram())?.write(context.output("layers")?)?;
        let metrics = [
            MetricRow::new("parameters", count_parameters(&layers.tensors()) as f64),
            MetricRow::new("outputs", classifier.0.labels.size() as f64),
        ];
        MetricRow::write(&metrics, context.output("metrics")?)?;
        classifier.write_untrained(self.seed, context)
    }

    fn check(&self, context: &Context) -> Result<Vec<String>, StageError> {
        self.classifier(context)?.untrained_faults(context)
    }
}

macro_rules! model_kind {
    ($kind:ty, $name:literal) => {
        impl Stage for $kind {
            const DECLARATION: Declaration =
                Declaration::new($name, Phase::Model, Level::Results, Classifier::CODE);

            fn ports(&self) -> Ports {
                Ports::new()
                    .input("vocabulary", PortType::Table)
                    .output("checkpoint", PortType::Checkpoint)
                    .output("layers", PortType::Table)
                    .output("metrics", PortType::Metrics)
            }

            fn flow(&self) -> Flow {
                Flow::mixing()
            }

            fn validate(&self) -> Vec<ParamProblem> {
                self.settings().design.problems()
            }

            fn run(&self, context: &Context) -> Result<(), StageError> {
                self.settings().run(context)
            }

            fn check(&self, context: &Context) -> Result<Vec<String>, StageError> {
                self.settings().check(context)
            }
        }
    };
}

model_kind!(OwnModel, "model.classifier");
model_kind!(PublishedModel, "model.published_classifier");
