//! The family of denoisers.

use arbiter_learn::{Architecture, Declared, Families, Family, Model};
use arbiter_stage::{Context, ParamProblem, StageError};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::board::{DenoiserModel, Noise};
use crate::process::{Posterior, Process};
use crate::transformer::TransformerModel;
use crate::{GamePhase, Tokens};

/// A denoiser's network and its process: the parameters of the kind that made it, within bounds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Design")]
pub struct Denoiser(pub(crate) Design);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "network", rename_all = "snake_case")]
pub(crate) enum Design {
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

impl Denoiser {
    pub(crate) fn process(&self) -> Process {
        match &self.0 {
            Design::Board(model) => model.process(),
            Design::Transformer(model) => model.process(),
        }
    }

    /// The form in which its guesses are meant to be used under uniform noise.
    pub(crate) fn posterior(&self) -> Posterior {
        match &self.0 {
            Design::Board(_) => Posterior::Mixture,
            Design::Transformer(_) => Posterior::D3pm,
        }
    }

    pub(crate) fn of(model: &Model) -> Result<&Self, StageError> {
        model.architecture().ok_or_else(not_a_denoiser)
    }

    /// The model on the port `model`.
    pub(crate) fn on_port(context: &Context) -> Result<Model, StageError> {
        let families = Families::default().with([Family::of::<Self>()]);
        Model::read_or(context.input("model")?, &families, |_| not_a_denoiser())
            .map_err(|error| error.at("`model`"))
    }
}

fn not_a_denoiser() -> StageError {
    StageError::new("the model does not generate positions")
        .with_hint("sample from one that `model.denoiser` or `model.diffusion_transformer` made")
}

pub(crate) fn no_predictions() -> StageError {
    StageError::new("a denoiser makes no predictions").with_hint("use `sample` instead")
}

impl Architecture for Denoiser {
    const FAMILY: &'static str = "denoiser";
    const CODE: &'static str = env!("ARBITER_CODE");
    const EXACT: bool = true;

    fn declared(&self) -> Vec<Declared> {
        match &self.0 {
            Design::Board(model) => model.layers().tensors(),
            Design::Transformer(model) => model.layers().tensors(),
        }
    }

    fn parts(&self) -> &'static [&'static str] {
        match &self.0 {
            Design::Board(model) if model.potentials => {
                &["square_loss", "side_loss", "other_loss", "gate_loss", "phase_loss"]
            }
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

    fn prediction_faults(&self, _: &Context) -> Result<Vec<String>, StageError> {
        Err(no_predictions())
    }
}
