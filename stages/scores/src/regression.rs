//! The `score.regression` kind.

use arbiter_stage::{
    Context, Declaration, Level, MetricRow, ParamProblem, Phase, Ports, Stage, StageError,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::intervals::Intervals;
use crate::joined;
use crate::metrics::Errors;

/// Scores predicted numbers. Joins `predictions` to `truth` by id, and demands exactly one
/// prediction for each row.
///
/// Writes `metrics`, each with a bootstrap interval: `mae`, `mse`, `rmse`, `bias`,
/// `median_absolute_error`, `max_error`, `mape`, `r2`, `explained_variance` and `pearson`. One that
/// would divide by zero is left empty.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Regression {
    /// The column, in both tables, that tells rows apart.
    id: String,
    /// The column of `truth` that holds the true number.
    target: String,
    /// The column of `predictions` that holds the predicted number.
    prediction: String,
    /// How intervals are drawn: `resamples`, `confidence` and `seed`.
    bootstrap: Intervals,
}

impl Default for Regression {
    fn default() -> Self {
        let [id, target, prediction] = ["id", "target", "prediction"].map(str::to_owned);
        Self { id, target, prediction, bootstrap: Intervals::default() }
    }
}

impl Stage for Regression {
    const DECLARATION: Declaration =
        Declaration::new("score.regression", Phase::Report, Level::Results, env!("ARBITER_CODE"));

    fn ports(&self) -> Ports {
        joined::ports()
    }

    fn validate(&self) -> Vec<ParamProblem> {
        self.bootstrap.problems()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let columns = [&self.target, &self.prediction].map(|name| name.to_lowercase());
        let (truth, predictions) =
            joined::join(context, joined::PORTS, &self.id, &self.target, &|name| {
                columns.contains(&name.to_lowercase())
            })?;
        let (truths, guesses) =
            (truth.numbers(&self.target)?, predictions.numbers(&self.prediction)?);
        let metrics = self.bootstrap.score(context, truths.len(), 4, |times| {
            let rows = times.iter().enumerate();
            let pair = |(row, times): (usize, &u64)| {
                std::iter::repeat_n((truths[row], guesses[row]), *times as usize)
            };
            let errors = Errors::of(&rows.flat_map(pair).collect::<Vec<_>>());
            let named = [
                ("mae", errors.mae),
                ("mse", errors.mse),
                ("rmse", errors.rmse),
                ("bias", errors.bias),
                ("median_absolute_error", errors.median_absolute_error),
                ("max_error", errors.max_error),
                ("mape", errors.mape),
                ("r2", errors.r2),
                ("explained_variance", errors.explained_variance),
                ("pearson", errors.pearson),
            ];
            named.map(|(name, value)| (name.to_owned(), value)).into()
        })?;
        Ok(MetricRow::write(&metrics, context.output("metrics")?)?)
    }
}
