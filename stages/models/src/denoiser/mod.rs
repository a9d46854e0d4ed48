//! Denoisers: networks that recover a position from a corrupted one, and so can generate positions.
//!
//! They know where squares lie and which tokens a place can hold, and no rule of chess.

mod board;
#[cfg(feature = "models")]
mod loss;
mod sample;
#[cfg(feature = "models")]
mod sampler;
mod transformer;

#[cfg(feature = "models")]
use std::ops::Range;

#[cfg(feature = "models")]
use arbiter_artifacts::checkpoint::Checkpoint;
use arbiter_diffusion::process::{Posterior, Process};
use arbiter_diffusion::{GamePhase, Tokens};
use arbiter_stage::{Context, Kind, ParamProblem, StageError};
use board::{DenoiserModel, Noise};
#[cfg(feature = "models")]
use burn::tensor::Tensor;
pub use sample::Sampling;
#[cfg(feature = "models")]
pub use sampler::Sampler;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use transformer::TransformerModel;

#[cfg(feature = "models")]
use crate::Pass;
use crate::family::Family;
use crate::{Architecture, Declared, Model};

/// The most timesteps of a process, and the most steps of a sampler.
const MOST_STEPS: usize = 10_000;

pub(crate) fn kinds() -> Vec<Kind> {
    vec![Kind::of::<DenoiserModel>(), Kind::of::<TransformerModel>(), Kind::of::<Sampling>()]
}

/// A denoiser's network and its process: the parameters of the kind that made it, within bounds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Design")]
pub struct Denoiser(Design);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "network", rename_all = "snake_case")]
enum Design {
    Board(DenoiserModel),
    Transformer(TransformerModel),
}

impl TryFrom<Design> for Denoiser {
    type Error = String;

    fn try_from(design: Design) -> Result<Self, String> {
        let problems: Vec<ParamProblem> = match &design {
            Design::Board(model) => model.problems(),
            Design::Transformer(model) => model.problems(),
        };
        problems.into_iter().next().map_or(Ok(Self(design)), |problem| Err(problem.message))
    }
}

/// A corrupted position, as a network is shown it.
#[cfg(feature = "models")]
struct Corrupted {
    tokens: Vec<u8>,
    time: usize,
    /// The clean position's phase, which an unconditioned network ignores.
    phase: GamePhase,
}

/// A network's logits for some places with one alphabet: a row for each place of each position.
#[cfg(feature = "models")]
struct Logits {
    places: Range<usize>,
    values: Tensor<2>,
}

/// The layers of either design.
trait Layers: Send + Sync {
    fn tensors(&self) -> Vec<Declared>;

    /// The logits of the clean tokens, for all places in order.
    #[cfg(feature = "models")]
    fn logits(&self, pass: &Pass, positions: &[Corrupted]) -> Vec<Logits>;

    /// For a network that is conditioned on the phase, `rows` rows of the phases' own logits.
    #[cfg(feature = "models")]
    fn phase_logits(&self, _pass: &Pass, _rows: usize) -> Option<Tensor<2>> {
        None
    }
}

impl Denoiser {
    fn layers(&self) -> Box<dyn Layers> {
        match &self.0 {
            Design::Board(model) => Box::new(model.layers()),
            Design::Transformer(model) => Box::new(model.layers()),
        }
    }

    fn process(&self) -> Process {
        match &self.0 {
            Design::Board(model) => model.process(),
            Design::Transformer(model) => model.process(),
        }
    }

    /// The form in which its guesses are meant to be used under uniform noise.
    fn posterior(&self) -> Posterior {
        match &self.0 {
            Design::Board(_) => Posterior::Mixture,
            Design::Transformer(_) => Posterior::D3pm,
        }
    }

    fn of(model: &Model) -> Result<&Self, StageError> {
        match &model.architecture {
            Architecture::Denoiser(denoiser) => Ok(denoiser),
            _ => Err(StageError::new("the model does not generate positions").with_hint(
                "sample from one that `model.denoiser` or `model.diffusion_transformer` made",
            )),
        }
    }
}

fn no_predictions() -> StageError {
    StageError::new("a denoiser makes no predictions").with_hint("use `sample` instead")
}

impl Family for Denoiser {
    fn declared(&self) -> Vec<Declared> {
        self.layers().tensors()
    }

    fn parts(&self) -> &'static [&'static str] {
        match &self.0 {
            Design::Board(model) if model.noise == Noise::Masked => {
                &["square_loss", "side_loss", "other_loss", "phase_loss"]
            }
            Design::Board(_) => &["cross_entropy", "bound", "phase_loss"],
            Design::Transformer(_) => &["cross_entropy", "bound"],
        }
    }

    fn vocabulary(&self) -> Value {
        let values: Vec<usize> = (0..Tokens::LENGTH).map(Tokens::values_at).collect();
        json!({ "values": values, "phases": GamePhase::ALL })
    }

    #[cfg(feature = "models")]
    fn train(
        &self,
        start: Checkpoint,
        options: &crate::Train,
        context: &Context,
    ) -> Result<(), StageError> {
        crate::fit(&self.network(), start, options, context)
    }

    #[cfg(feature = "models")]
    fn predict(&self, _: &Model, _: &Context) -> Result<(), StageError> {
        Err(no_predictions())
    }

    fn prediction_faults(&self, _: &Context) -> Result<Vec<String>, StageError> {
        Err(no_predictions())
    }
}

impl Design {
    fn architecture(self) -> Architecture {
        Architecture::Denoiser(Denoiser(self))
    }
}
