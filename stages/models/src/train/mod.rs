//! The kind `train`, and the one training loop behind it.

mod compare;
#[cfg(feature = "models")]
mod feed;
#[cfg(feature = "models")]
mod fit;
#[cfg(feature = "models")]
mod fused;
mod invariants;
mod log;
mod options;
#[cfg(feature = "models")]
mod parcel;
#[cfg(feature = "models")]
mod plain;
#[cfg(feature = "models")]
mod snapshot;
#[cfg(feature = "models")]
mod trainer;
#[cfg(feature = "models")]
mod update;

use std::path::Path;

use arbiter_artifacts::table::TableReader;
use arbiter_stage::{
    Comparison, Context, Declaration, Level, ParamProblem, Phase, PortType, Ports, Stage,
    StageError,
};
#[cfg(feature = "models")]
pub use fit::fit;
pub use log::Record;
pub use options::{Decay, Optimizer, Train};
#[cfg(feature = "models")]
pub use trainer::Trainer;

use crate::model::Model;

impl Stage for Train {
    const DECLARATION: Declaration =
        Declaration::new("train", Phase::Training, Level::Replay, crate::CODE)
            .parallel()
            .on_device()
            .unavailable(crate::WITHOUT_BURN);

    fn ports(&self) -> Ports {
        let ports = Ports::new()
            .input("model", PortType::Checkpoint)
            .input("data", PortType::Table)
            .optional("validation", PortType::Table)
            .output("checkpoint", PortType::Checkpoint)
            .output("log", PortType::Table);
        let kept = self.keep.iter().map(|step| options::kept_port(*step));
        kept.fold(ports, |ports, name| ports.output(&name, PortType::Checkpoint))
    }

    fn validate(&self) -> Vec<ParamProblem> {
        self.problems()
    }

    #[cfg(feature = "models")]
    fn run(&self, context: &Context) -> Result<(), StageError> {
        let Model { architecture, checkpoint } = Model::on_port(context)?;
        architecture.family().train(checkpoint, self, context)
    }

    #[cfg(not(feature = "models"))]
    fn run(&self, _: &Context) -> Result<(), StageError> {
        Err(crate::without_burn())
    }

    fn check(&self, context: &Context) -> Result<Vec<String>, StageError> {
        invariants::broken(self, &Model::on_port(context)?, context)
    }

    fn compare(
        &self,
        port: &str,
        recorded: &Path,
        rerun: &Path,
    ) -> Result<Option<Comparison>, StageError> {
        match port {
            "log" => compare::logs(recorded, rerun).map(Some),
            _ => compare::checkpoints(self, recorded, rerun).map(Some),
        }
    }
}

fn count_rows(path: &Path, port: &str) -> Result<usize, StageError> {
    let reader = TableReader::open(path);
    Ok(reader.map_err(|error| StageError::from(error).at(format!("`{port}`")))?.rows())
}
