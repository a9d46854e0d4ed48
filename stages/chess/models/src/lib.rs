//! The library's front door: all of `arbiter-learn`, together with the chess models.

use std::ops::Deref;
use std::path::Path;

use arbiter_artifacts::manifest::{Manifest, Output};
pub use arbiter_denoiser as denoiser;
pub use arbiter_learn::*;
use arbiter_stage::{Kind, StageError};
#[cfg(feature = "models")]
pub use arbiter_students::MovePredictor;
pub use arbiter_students::{Core, Ranker, Solver, Student, Wiring};
pub use arbiter_themes::classifier;

/// The chess models' families.
pub fn families() -> Families {
    Families::default()
        .with(arbiter_students::families())
        .with(arbiter_themes::families())
        .with(arbiter_denoiser::families())
}

/// `train` and `predict` for the chess models, and the kinds of those models' crates.
pub fn kinds() -> Vec<Kind> {
    let models = [arbiter_students::kinds(), arbiter_themes::kinds(), arbiter_denoiser::kinds()];
    arbiter_learn::kinds(&families()).into_iter().chain(models.into_iter().flatten()).collect()
}

/// One chess model of a run, loaded, with the temperature that the plan fitted for it.
pub struct Trained<'a> {
    trained: arbiter_learn::Trained<'a>,
    /// What the plan's first `chess.calibrate` of these very weights fitted, if it has one.
    pub temperature: Option<f64>,
}

impl<'a> Trained<'a> {
    /// As [`arbiter_learn::Trained::load`], for a model of [`families`].
    pub fn load(
        manifest: &'a Manifest,
        name: Option<&str>,
        file: &dyn Fn(&Output) -> Result<&'a Path, StageError>,
    ) -> Result<Self, StageError> {
        let trained = arbiter_learn::Trained::load(manifest, name, file, &families())?;
        Ok(Self { temperature: arbiter_students::fitted_temperature(&trained, file)?, trained })
    }

    /// The model as a chooser of moves, with its temperature.
    #[cfg(feature = "models")]
    pub fn move_predictor(self, compute: Compute) -> Result<MovePredictor, StageError> {
        Ok(MovePredictor::new(&self.model, compute)?.with_temperature(self.temperature))
    }
}

impl<'a> Deref for Trained<'a> {
    type Target = arbiter_learn::Trained<'a>;

    fn deref(&self) -> &Self::Target {
        &self.trained
    }
}
