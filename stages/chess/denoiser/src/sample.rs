//! The kind `sample`.

use std::path::Path;

use arbiter_artifacts::table::Table;
use arbiter_learn::{Architecture, WITHOUT_BURN};
use arbiter_stage::{
    Comparison, Context, Declaration, Flow, Level, ParamProblem, Phase, PortType, Ports, Stage,
    StageError,
};

use crate::sampling::moments;
use crate::{Denoiser, Sample, Sampling};

impl Stage for Sampling {
    const DECLARATION: Declaration =
        Declaration::new("sample", Phase::Model, Level::Models, Denoiser::CODE)
            .parallel()
            .on_device()
            .with_backend(arbiter_learn::BACKEND)
            .unavailable(WITHOUT_BURN);

    fn ports(&self) -> Ports {
        Ports::new()
            .input("model", PortType::Checkpoint)
            .output("samples", PortType::Table)
            .output("strip", PortType::Table)
    }

    fn flow(&self) -> Flow {
        Flow::mixing()
    }

    fn validate(&self) -> Vec<ParamProblem> {
        self.problems()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        crate::run::write_samples(self, context)
    }

    fn check(&self, context: &Context) -> Result<Vec<String>, StageError> {
        let route = self.route(Denoiser::of(&Denoiser::on_port(context)?)?);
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
