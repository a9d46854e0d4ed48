//! The parameters of `sample`.

use arbiter_artifacts::manifest::{Manifest, Output};
use arbiter_stage::{ParamProblem, Stage, StageError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::process::{MOST_STEPS, Posterior, Route};
use crate::{Denoiser, GamePhase, MOST_SAMPLES};

/// The greatest `min_probability`. Even of 151 symbols, the likeliest is above it.
const MOST_TRUNCATED: f64 = 0.005;
/// The most boards in a strip.
const FRAMES: usize = 12;

/// Draws positions from a trained denoiser, and keeps every one as it comes.
///
/// Reads `model` (a checkpoint). Writes `samples` (`id`, `fen`, `tokens`, and the phase `asked`)
/// and `strip` (`step`, `fen`): the first sample at up to 12 moments of its denoising, with `?` for
/// a masked square. A sample depends on `seed` and its index, not on `count` or the cores.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Sampling {
    /// How many positions to draw, up to a million.
    pub count: usize,
    /// Decides every draw.
    pub seed: u64,
    /// The phases of the game to ask for, in turn. With none, each sample draws its phase from the
    /// shares that the model has learned.
    pub phases: Vec<GamePhase>,
    /// Under masking, how hard a sample that is asked for a phase is steered away from the other
    /// two, from 0 to 10. Above 0 the network is run under all three phases.
    pub guidance: f64,
    /// How often the network is run for a sample. By default, once for each of the 72 tokens under
    /// masking, and once for each timestep under uniform noise. Fewer steps change more at once.
    /// Under masking, a 73rd step drafts the side to move before the squares, and any further ones
    /// hide some of the finished squares and draw them again.
    pub steps: Option<usize>,
    /// Under masking, how many squares are hidden again together.
    pub remask: usize,
    /// Under masking, a token that is hidden again is drawn afresh only if the network gives it a
    /// probability below this, from 0 to 1. Otherwise it is kept. By default it is always drawn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doubt: Option<f64>,
    /// A symbol that the network gives a probability below this is never drawn, from 0 to 0.005.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_probability: Option<f64>,
    /// Under uniform noise, how the network's guess becomes a step back in time. By default `d3pm`
    /// for the published transformer, and `mixture` for `model.denoiser`.
    pub posterior: Option<Posterior>,
    /// What the logits are divided by. Below 1, likely tokens become likelier.
    pub temperature: f64,
    /// Whether the last step takes the likeliest tokens rather than drawing them. Under masking
    /// that is the side to move alone.
    pub greedy_end: bool,
}

impl Default for Sampling {
    fn default() -> Self {
        Self {
            count: 1000,
            seed: 0,
            phases: Vec::new(),
            guidance: 1.0,
            steps: None,
            remask: 8,
            doubt: None,
            min_probability: None,
            posterior: None,
            temperature: 1.0,
            greedy_end: true,
        }
    }
}

impl Sampling {
    /// How a run samples from `checkpoint`: as its first node that does so, or else by default.
    pub fn of_run(manifest: &Manifest, checkpoint: &Output) -> Result<Self, StageError> {
        let mut recipes = manifest.nodes.iter().map(|node| &node.recipe);
        let own = recipes.find(|recipe| {
            let mut read = recipe.inputs.values().flat_map(|read| read.artifacts());
            recipe.kind == Self::DECLARATION.name && read.any(|model| *model == checkpoint.artifact)
        });
        let params = own.into_iter().flat_map(|recipe| recipe.params.clone()).collect();
        serde_json::from_value(Value::Object(params)).map_err(|error| {
            let cause = arbiter_artifacts::printable(&error.to_string());
            StageError::new(format!("the run samples in a way that this build lacks: {cause}"))
        })
    }

    pub(crate) fn problems(&self) -> Vec<ParamProblem> {
        let many = || ParamProblem::new("phases", "`phases` lists more than 100 phases");
        let problems = [
            ParamProblem::outside("count", self.count, 1..=MOST_SAMPLES),
            self.steps.and_then(|steps| ParamProblem::outside("steps", steps, 1..=MOST_STEPS)),
            ParamProblem::outside("guidance", self.guidance, 0.0..=10.0),
            ParamProblem::outside("remask", self.remask, 1..=64),
            self.doubt.and_then(|doubt| ParamProblem::outside("doubt", doubt, 0.0..=1.0)),
            self.min_probability.and_then(|least| {
                ParamProblem::outside("min_probability", least, 0.0..=MOST_TRUNCATED)
            }),
            ParamProblem::outside("temperature", self.temperature, 0.01..=100.0),
            (self.phases.len() > 100).then(many),
        ];
        problems.into_iter().flatten().collect()
    }

    pub(crate) fn route(&self, denoiser: &Denoiser) -> Route {
        Route {
            steps: self.steps.unwrap_or_else(|| denoiser.process().natural_steps()),
            greedy_end: self.greedy_end,
            remask: self.remask,
            doubt: self.doubt,
            posterior: self.posterior.unwrap_or(denoiser.posterior()),
        }
    }

    /// The phase that the sample at `index` is asked for.
    pub(crate) fn asked(&self, index: u64) -> Option<GamePhase> {
        index.checked_rem(self.phases.len() as u64).map(|turn| self.phases[turn as usize])
    }
}

/// The steps after which the strip shows the board, from 0 to `steps`.
pub(crate) fn moments(steps: usize) -> Vec<i64> {
    let gaps = steps.min(FRAMES - 1);
    (0..=gaps).map(|frame| (frame * steps / gaps) as i64).collect()
}
