//! Students: small networks that choose a chess move.

// Without burn, the fields that only a forward pass reads are unused.
#![cfg_attr(not(feature = "models"), allow(dead_code))]

mod answers;
mod ranker;
#[cfg(feature = "models")]
mod run;
#[cfg(not(feature = "models"))]
mod run {
    impl arbiter_learn::Runnable for crate::Ranker {}
    impl arbiter_learn::Runnable for crate::Solver {}
    impl arbiter_learn::Runnable for crate::Student {}
}
mod solver;
mod student;
mod wiring;

use std::path::Path;

pub use answers::fitted_temperature;
use arbiter_learn::{Families, Family, Model};
use arbiter_stage::{Kind, StageError};
pub use ranker::Ranker;
#[cfg(feature = "models")]
pub use run::{MovePredictor, RankerExample, SolverExample, StudentExample};
pub use solver::Solver;
pub use student::{Core, Student};
pub use wiring::Wiring;

/// The kinds that make untrained students.
pub fn kinds() -> Vec<Kind> {
    vec![
        Kind::of::<student::StudentModel>(),
        Kind::of::<ranker::RankerModel>(),
        Kind::of::<solver::SolverModel>(),
    ]
}

/// The families that choose moves.
pub fn families() -> [Family; 3] {
    [Family::of::<Student>(), Family::of::<Ranker>(), Family::of::<Solver>()]
}

/// Reads and checks a checkpoint, which must be of a model that chooses moves.
pub fn read_student(path: &Path) -> Result<Model, StageError> {
    Model::read_or(path, &Families::default().with(families()), |_| answers::not_a_student())
}

/// Whether `model` is a student of any sort.
pub fn chooses_moves(model: &Model) -> bool {
    model.architecture::<Student>().is_some()
        || model.architecture::<Ranker>().is_some()
        || model.architecture::<Solver>().is_some()
}
