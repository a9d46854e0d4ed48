//! The `score.regression` kind.

use arbiter_stage::{
    Context, Declaration, Flow, Level, MetricRow, ParamProblem, Phase, Ports, Stage, StageError,
};
use arbiter_stats::mean;
use arbiter_tables::Keep;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::intervals::errors::ErrorIntervals;
use crate::intervals::{Design, GroupColumns, Intervals, Measurement, Spread, group_columns};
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

impl Regression {
    /// Each row's truth and prediction.
    fn read(
        &self,
        context: &Context,
        port: &'static str,
    ) -> Result<(Vec<(f64, f64)>, Design), StageError> {
        let numbers = [&self.target, &self.prediction].map(|name| name.to_lowercase());
        let groups = group_columns(self.group.as_ref());
        let choose = |name: &str| {
            if numbers.contains(&name.to_lowercase()) { Keep::Typed } else { Keep::Label }
        };
        let columns = Columns::new(&self.id, &self.target, groups, &choose);
        let (truth, predictions) = joined::join(context, [joined::PORTS[0], port], columns)?;
        let truths = truth.numbers(&self.target)?.into_iter();
        let pairs = Vec::from_iter(truths.zip(predictions.numbers(&self.prediction)?));
        Ok((pairs, Design::new(&self.bootstrap, &truth, groups)?))
    }

    /// One metric of the predictions on `port`, for a comparison.
    pub(crate) fn measure(
        &self,
        context: &Context,
        port: &'static str,
        metric: &str,
    ) -> Result<(Measurement, Design), StageError> {
        let (pairs, design) = self.read(context, port)?;
        let each = |term: fn(f64, f64) -> f64| {
            Vec::from_iter(pairs.iter().map(|(truth, guess)| term(*truth, *guess)))
        };
        let (errors, all) = (each(|truth, guess| guess - truth), Errors::of(&pairs));
        let sizes = each(|truth, guess| (guess - truth).abs());
        let squares = || each(|truth, guess| (guess - truth) * (guess - truth));
        let of_mean = |terms: Vec<f64>| Spread::of_means(&design, &[terms], |means| means[0]);
        // `score` gets the variances of the truth and of `other`, their covariance and the `mse`.
        let of_moments = |other: Vec<f64>, score: fn([f64; 4]) -> f64| {
            // From their means, so that the variances do not cancel away.
            let [x, y] = [each(|truth, _| truth), other].map(|values| {
                let centre = mean(&values);
                Vec::from_iter(values.into_iter().map(|value| value - centre))
            });
            let [xx, yy, xy] = [(&x, &x), (&y, &y), (&x, &y)]
                .map(|(one, other)| Vec::from_iter(one.iter().zip(other).map(|it| it.0 * it.1)));
            Spread::of_means(&design, &[x, y, xx, yy, xy, squares()], |it| {
                score([it[2] - it[0] * it[0], it[3] - it[1] * it[1], it[4] - it[0] * it[1], it[5]])
            })
        };
        let (value, spread) = match metric {
            "mae" => (all.mae, of_mean(sizes.clone())),
            "mse" => (all.mse, of_mean(squares())),
            "rmse" => {
                (all.rmse, Spread::of_means(&design, &[squares()], |it| it[0].max(0.0).sqrt()))
            }
            "bias" => (all.bias, of_mean(errors.clone())),
            "median_absolute_error" => (all.median_absolute_error, Spread::Median(sizes.clone())),
            "mape" => (all.mape, of_mean(each(|truth, guess| ((guess - truth) / truth).abs()))),
            "r2" => (all.r2, of_moments(errors.clone(), |[truth, _, _, mse]| 1.0 - mse / truth)),
            "explained_variance" => (
                all.explained_variance,
                of_moments(errors.clone(), |[truth, error, ..]| 1.0 - error / truth),
            ),
            "pearson" => (
                all.pearson,
                of_moments(each(|_, guess| guess), |[x, y, both, _]| both / (x * y).sqrt()),
            ),
            _ => (all.max_error, Spread::Unknown),
        };
        let has_sign = matches!(metric, "bias" | "explained_variance" | "pearson");
        let marks = if has_sign { errors } else { sizes };
        Ok((
            Measurement { value, spread, marks, count: None, range: None, is_binary: false },
            design,
        ))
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
        let (pairs, design) = self.read(context, joined::PORTS[1])?;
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
