//! What needs burn: the students' forward passes and losses, and their answers.

mod predictor;
mod ranker;
mod solver;
mod student;

use arbiter_artifacts::checkpoint::Checkpoint;
use arbiter_learn::{Model, Runnable, Train, fit};
use arbiter_stage::{Context, StageError};
pub use predictor::MovePredictor;
pub use ranker::RankerExample;
pub use solver::SolverExample;
pub use student::StudentExample;

use crate::{Ranker, Solver, Student};

impl Runnable for Student {
    fn train(
        &self,
        start: Checkpoint,
        options: &Train,
        context: &Context,
    ) -> Result<(), StageError> {
        fit(self, start, options, context)
    }

    fn predict(&self, model: &Model, context: &Context) -> Result<(), StageError> {
        predictor::predict_table(model, context)
    }
}

impl Runnable for Ranker {
    fn train(
        &self,
        start: Checkpoint,
        options: &Train,
        context: &Context,
    ) -> Result<(), StageError> {
        fit(self, start, options, context)
    }

    fn predict(&self, model: &Model, context: &Context) -> Result<(), StageError> {
        predictor::predict_table(model, context)
    }
}

impl Runnable for Solver {
    fn train(
        &self,
        start: Checkpoint,
        options: &Train,
        context: &Context,
    ) -> Result<(), StageError> {
        fit(self, start, options, context)
    }

    fn predict(&self, model: &Model, context: &Context) -> Result<(), StageError> {
        predictor::predict_table(model, context)
    }
}
