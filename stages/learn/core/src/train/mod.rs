//! The kind `train`: its parameters, its log, and what an audit checks of it.

mod compare;
pub(crate) mod data;
mod invariants;
pub(crate) mod log;
pub(crate) mod options;
pub(crate) mod state;

use std::path::Path;

use arbiter_stage::{
    Comparison, Context, Declaration, Flow, Level, ParamProblem, Phase, Ports, Stage, StageError,
};
pub use data::count_rows;
pub use log::Record;
pub use options::{Decay, Optimizer, Train};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Families, Model, WITHOUT_BURN};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub(crate) struct TrainKind {
    options: Train,
    #[serde(skip)]
    pub(crate) families: Families,
}

impl Stage for TrainKind {
    const DECLARATION: Declaration =
        Declaration::new("train", Phase::Training, Level::Replay, env!("ARBITER_CODE"))
            .parallel()
            .on_device()
            .unavailable(WITHOUT_BURN);

    fn ports(&self) -> Ports {
        self.options.ports()
    }

    fn flow(&self) -> Flow {
        // Validation is only logged: it stops no training, and picks no checkpoint.
        let weights = self.ports().outputs.into_iter().filter(|port| port.name != "log");
        weights.fold(Flow::mixing(), |flow, port| flow.only(&port.name, &["model", "data"]))
    }

    fn validate(&self) -> Vec<ParamProblem> {
        self.options.problems()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let Model { architecture, checkpoint } = Model::on_port(context, &self.families)?;
        let options = Train { must_be_exact: self.families.are_exact(), ..self.options.clone() };
        architecture.train(checkpoint, &options, context)
    }

    fn segments(&self, context: &Context) -> Result<usize, StageError> {
        let budget = self.options.budget(count_rows(context.input("data")?, "data")?)?;
        Ok(self.options.count_segments(budget))
    }

    fn check(&self, context: &Context) -> Result<Vec<String>, StageError> {
        invariants::broken(&self.options, &Model::on_port(context, &self.families)?, context)
    }

    fn compare(
        &self,
        port: &str,
        recorded: &Path,
        rerun: &Path,
    ) -> Result<Option<Comparison>, StageError> {
        let found = match port {
            "log" => compare::logs(recorded, rerun)?,
            _ => compare::checkpoints(&self.options, recorded, rerun)?,
        };
        // Every release with segments has the same bits on every device, so nothing excuses a gap.
        let is_exact = self.options.segments.is_some() && self.families.are_exact();
        Ok(Some(match found {
            Comparison::WithinTolerance(size) if is_exact => {
                Comparison::Differs(format!("{size}; a training in segments must match exactly"))
            }
            found => found,
        }))
    }
}
