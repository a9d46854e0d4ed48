//! Classifiers of a puzzle's themes and openings: the published network, and our own.

mod answers;
mod diagram;
pub(crate) mod kinds;
mod published;
#[cfg(feature = "models")]
mod run;
#[cfg(not(feature = "models"))]
mod run {
    impl arbiter_learn::Runnable for crate::classifier::Classifier {}
}
mod towers;

use std::path::Path;

pub use answers::fitted_thresholds;
use arbiter_chess::Facts;
use arbiter_learn::{Architecture, Declared};
use arbiter_stage::{Comparison, Context, ParamProblem, StageError};
use published::{Published, PublishedSizes};
#[cfg(feature = "models")]
pub use run::LabelPredictor;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use towers::{TowerSizes, Towers};

use crate::{Input, Shape, Vocabulary};

/// A classifier's structure and its labels, both within the limits that a plan has.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Classifier(Box<Blueprint>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Blueprint {
    design: Design,
    labels: Vocabulary,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "network", rename_all = "snake_case")]
enum Design {
    Published { sizes: PublishedSizes },
    Towers { input: Input, sizes: TowerSizes },
}

impl Design {
    fn problems(&self) -> Vec<ParamProblem> {
        let problems = match self {
            Self::Published { sizes } => sizes.problems(),
            Self::Towers { sizes, .. } => sizes.problems(),
        };
        problems.into_iter().flatten().collect()
    }
}

// A checkpoint may be a stranger's, and its sizes decide how much memory the layers take.
impl<'de> Deserialize<'de> for Classifier {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let blueprint = Blueprint::deserialize(deserializer)?;
        let problem = blueprint.design.problems().pop().map(|problem| problem.message);
        match problem.or_else(|| blueprint.labels.fault()) {
            Some(fault) => Err(serde::de::Error::custom(fault)),
            None => Ok(Self(Box::new(blueprint))),
        }
    }
}

enum Layers {
    Published(Box<Published>),
    Towers(Box<Towers>),
}

impl Layers {
    fn tensors(&self) -> Vec<Declared> {
        match self {
            Self::Published(network) => network.tensors(),
            Self::Towers(network) => network.tensors(),
        }
    }

    fn diagram(&self) -> Vec<diagram::Row> {
        match self {
            Self::Published(network) => network.diagram(),
            Self::Towers(network) => network.diagram(),
        }
    }
}

impl Classifier {
    /// What it sees of a puzzle.
    pub fn input(&self) -> Input {
        match self.0.design {
            Design::Published { .. } => Input::Board,
            Design::Towers { input, .. } => input,
        }
    }

    fn layers(&self) -> Layers {
        let Blueprint { design, labels } = &*self.0;
        match design {
            Design::Published { sizes } => {
                Layers::Published(Published::new(sizes, labels.size()).into())
            }
            Design::Towers { input, sizes } => {
                Layers::Towers(Towers::new(sizes, *input, labels).into())
            }
        }
    }
}

impl Architecture for Classifier {
    const FAMILY: &'static str = "classifier";
    const CODE: &'static str = env!("ARBITER_CODE");
    const EXACT: bool = true;

    fn declared(&self) -> Vec<Declared> {
        self.layers().tensors()
    }

    fn parts(&self) -> &'static [&'static str] {
        match &self.0.design {
            Design::Published { .. } => &[],
            Design::Towers { input, sizes } if sizes.has_policy(*input) => {
                &["theme_loss", "opening_loss", "policy_loss"]
            }
            Design::Towers { .. } => &["theme_loss", "opening_loss"],
        }
    }

    fn vocabulary(&self) -> Value {
        let labels = Vec::from_iter(self.0.labels.labels());
        match &self.0.design {
            Design::Published { .. } => json!({ "labels": labels, "symbols": ".PNBRQKpnbrqk" }),
            Design::Towers { input, sizes } => {
                let facts = Facts::columns();
                let facts = json!({ "moves": facts.moves, "position": facts.position });
                json!({ "labels": labels, "features": Shape::of(sizes.view(*input)), "facts": facts })
            }
        }
    }

    fn prediction_faults(&self, context: &Context) -> Result<Vec<String>, StageError> {
        answers::faults(&self.0.labels, self.input(), context)
    }

    fn compare_predictions(
        recorded: &Path,
        rerun: &Path,
    ) -> Result<Option<Comparison>, StageError> {
        answers::compare(recorded, rerun)
    }
}
