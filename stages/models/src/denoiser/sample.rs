//! The kind `sample`.

use std::path::Path;

use arbiter_artifacts::manifest::{Manifest, Output};
use arbiter_artifacts::table::Table;
use arbiter_diffusion::process::{Posterior, Route};
use arbiter_diffusion::{GamePhase, MOST_SAMPLES, Sample};
use arbiter_stage::{
    Comparison, Context, Declaration, Level, ParamProblem, Phase, PortType, Ports, Stage,
    StageError,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Denoiser, MOST_STEPS};
use crate::Model;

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

    pub(super) fn problems(&self) -> Vec<ParamProblem> {
        let many = || ParamProblem::new("phases", "`phases` lists more than 100 phases");
        let problems = [
            ParamProblem::outside("count", self.count, 1..=MOST_SAMPLES),
            self.steps.and_then(|steps| ParamProblem::outside("steps", steps, 1..=MOST_STEPS)),
            ParamProblem::outside("guidance", self.guidance, 0.0..=10.0),
            ParamProblem::outside("remask", self.remask, 1..=64),
            ParamProblem::outside("temperature", self.temperature, 0.01..=100.0),
            (self.phases.len() > 100).then(many),
        ];
        problems.into_iter().flatten().collect()
    }

    pub(super) fn route(&self, denoiser: &Denoiser) -> Route {
        Route {
            steps: self.steps.unwrap_or_else(|| denoiser.process().natural_steps()),
            greedy_end: self.greedy_end,
            remask: self.remask,
            posterior: self.posterior.unwrap_or(denoiser.posterior()),
        }
    }

    /// The phase that the sample at `index` is asked for.
    pub(super) fn asked(&self, index: u64) -> Option<GamePhase> {
        index.checked_rem(self.phases.len() as u64).map(|turn| self.phases[turn as usize])
    }
}

/// The steps after which the strip shows the board, from 0 to `steps`.
fn moments(steps: usize) -> Vec<i64> {
    let gaps = steps.min(FRAMES - 1);
    (0..=gaps).map(|frame| (frame * steps / gaps) as i64).collect()
}

impl Stage for Sampling {
    const DECLARATION: Declaration =
        Declaration::new("sample", Phase::Model, Level::Models, crate::CODE)
            .parallel()
            .on_device()
            .unavailable(crate::WITHOUT_BURN);

    fn ports(&self) -> Ports {
        Ports::new()
            .input("model", PortType::Checkpoint)
            .output("samples", PortType::Table)
            .output("strip", PortType::Table)
    }

    fn validate(&self) -> Vec<ParamProblem> {
        self.problems()
    }

    #[cfg(feature = "models")]
    fn run(&self, context: &Context) -> Result<(), StageError> {
        use std::sync::atomic::{AtomicU64, Ordering};
        use std::sync::{Mutex, PoisonError};

        use arbiter_artifacts::table::column;

        let compute = crate::Compute::new(&context.device, context.cores)?;
        let sampler = super::Sampler::new(&Model::on_port(context)?, self, compute)?;
        let (done, total) = (AtomicU64::new(0), self.count as u64 * sampler.steps() as u64);
        let states = Mutex::new(Vec::new());
        let samples = sampler.draw_watched(0..self.count as u64, &|first, block| {
            if first == 0 {
                let state = super::sampler::whole(&block[0]);
                states.lock().unwrap_or_else(PoisonError::into_inner).push(state);
            }
            context.advance(done.fetch_add(block.len() as u64, Ordering::Relaxed), total)
        })?;
        Sample::to_table(&samples)?.write(context.output("samples")?)?;

        let mut states = states.into_inner().unwrap_or_else(PoisonError::into_inner);
        states.push(samples[0].tokens);
        let moments = moments(sampler.steps());
        let fens = column(moments.iter().map(|&step| states[step as usize].fen()));
        Ok(Table::new([("step", column(moments)), ("fen", fens)])?
            .write(context.output("strip")?)?)
    }

    #[cfg(not(feature = "models"))]
    fn run(&self, _: &Context) -> Result<(), StageError> {
        Err(crate::without_burn())
    }

    fn check(&self, context: &Context) -> Result<Vec<String>, StageError> {
        let route = self.route(Denoiser::of(&Model::on_port(context)?)?);
        let (samples, mut faults) = (read(context.output("samples")?)?, Vec::new());
        if samples.len() != self.count {
            faults.push(format!("`samples` has {} rows, not {}", samples.len(), self.count));
        }
        if let Some((_, id)) =
            samples.iter().zip(0..).find(|(row, id)| row.asked != self.asked(*id))
        {
            faults.push(format!("sample {id} names another phase than the one asked for"));
        }
        let strip = Table::read(context.output("strip")?)?;
        if strip.get::<i64>("step")? != moments(route.steps) {
            faults.push("`strip` does not span the sampler's steps".to_owned());
        }
        if strip.get::<String>("fen")?.pop() != samples.first().map(|first| first.tokens.fen()) {
            faults.push("`strip` does not end in the first sample".to_owned());
        }
        Ok(faults)
    }

    /// Nothing is tolerated. A draw that rounding tips the other way gives a wholly different
    /// position, so any allowance would let a forger replace that many invalid samples.
    fn compare(
        &self,
        port: &str,
        recorded: &Path,
        rerun: &Path,
    ) -> Result<Option<Comparison>, StageError> {
        if port != "samples" {
            return Ok(None);
        }
        let (recorded, rerun) = (read(recorded)?, read(rerun)?);
        let mut others = (0..recorded.len().max(rerun.len()))
            .filter(|&id| recorded.get(id) != rerun.get(id))
            .peekable();
        Ok(Some(match others.peek().copied() {
            None => Comparison::SameValues,
            Some(first) => Comparison::Differs(format!(
                "{} of {} samples are not what the model draws; the first is sample {first}",
                others.count(),
                rerun.len()
            )),
        }))
    }
}

fn read(path: &Path) -> Result<Vec<Sample>, StageError> {
    Sample::from_table(&Table::read(path)?).map_err(|error| error.at("`samples`"))
}
