//! The `score.regression` kind.

use arbiter_stage::{
    Context, Declaration, Flow, Level, MetricRow, ParamProblem, Phase, Ports, Stage, StageError,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::intervals::errors::ErrorIntervals;
use crate::intervals::{Design, GroupColumns, Intervals, group_columns};
use crate::joined::{self, Columns};
use crate::metrics::Errors;

/// Scores predicted numbers. Joins `predictions` to `truth` by id, and demands exactly one
/// prediction for each row.
///
/// Writes `metrics`: `mae`, `mse`, `rmse`, `bias`, `median_absolute_error`, `max_error`, `mape`, `r2`,
/// `explained_variance` and `pearson`, all but `max_error` with an interval. One that would divide by
/// zero is left empty.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Regression {
    /// The column, in both tables, that tells rows apart.
    id: String,
    /// The column of `truth` that holds the true number.
    target: String,
    /// The column of `predictions` that holds the predicted number.
    prediction: String,
    /// The column of `truth`, or a list of them, whose equal values mark rows that are not
    /// independent, such as a patient's. Intervals count a group as one observation. By default it is
    /// the `group` of each split upstream; `[]` treats rows as independent.
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<GroupColumns>,
    /// The intervals' `confidence`; `{ resamples: 0 }` turns them off.
    bootstrap: Intervals,
}

impl Default for Regression {
    fn default() -> Self {
        let [id, target, prediction] = ["id", "target", "prediction"].map(str::to_owned);
        Self { id, target, prediction, group: None, bootstrap: Intervals::default() }
    }
}

impl Stage for Regression {
    const DECLARATION: Declaration =
        Declaration::new("score.regression", Phase::Report, Level::Results, env!("ARBITER_CODE"))
            .inherits_groups("group");

    fn ports(&self) -> Ports {
        joined::ports()
    }

    fn flow(&self) -> Flow {
        joined::flow(&self.id, &self.target, &[&self.prediction])
    }

    fn validate(&self) -> Vec<ParamProblem> {
        self.bootstrap.problems()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let numbers = [&self.target, &self.prediction].map(|name| name.to_lowercase());
        let groups = group_columns(self.group.as_ref());
        let columns = Columns { id: &self.id, target: &self.target, groups };
        let typed = |name: &str| numbers.contains(&name.to_lowercase());
        let (truth, predictions) = joined::join(context, joined::PORTS, columns, &typed)?;
        let truths = truth.numbers(&self.target)?.into_iter();
        let pairs = Vec::from_iter(truths.zip(predictions.numbers(&self.prediction)?));
        let design = Design::new(&self.bootstrap, &truth, groups)?;
        let errors = Errors::of(&pairs);
        let ends = design.sample.as_ref().map(|sample| ErrorIntervals::of(sample, &pairs));
        let ends = ends.unwrap_or_default();
        let mut metrics = vec![
            design.metric("mae", errors.mae, ends.mae),
            design.metric("mse", errors.mse, ends.mse),
            design.metric("rmse", errors.rmse, ends.rmse),
            design.metric("bias", errors.bias, ends.bias),
            design.metric(
                "median_absolute_error",
                errors.median_absolute_error,
                ends.median_absolute_error,
            ),
            // More rows can only raise it, so it estimates nothing.
            MetricRow::new("max_error", errors.max_error),
            design.metric("mape", errors.mape, ends.mape),
            design.metric("r2", errors.r2, ends.r2),
            design.metric("explained_variance", errors.explained_variance, ends.explained_variance),
            design.metric("pearson", errors.pearson, ends.pearson),
        ];
        metrics.extend(design.group_count());
        Ok(MetricRow::write(&metrics, context.output("metrics")?)?)
    }
}
