//! The `score.classification` kind.

mod answers;
mod measure;

use arbiter_stage::{
    Context, Declaration, Level, MetricRow, ParamProblem, Phase, Ports, Stage, StageError,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::intervals::Intervals;
use crate::joined;
use answers::Answers;
use measure::Scorer;

/// Scores predicted classes. Joins `predictions` to `truth` by id, and demands exactly one
/// prediction for each row.
///
/// Writes `metrics`, each with a bootstrap interval: `accuracy`, `balanced_accuracy`, `mcc`, and
/// `precision`, `recall` and `f1` for the positive class, for each class (`f1.cat`) and averaged
/// (`f1_macro`, `f1_micro`, `f1_weighted`). With probabilities it adds `log_loss`, `brier`,
/// `roc_auc` and `average_precision`. One that would divide by zero is left empty.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Classification {
    /// The column, in both tables, that tells rows apart.
    id: String,
    /// The column of `truth` that holds the true class.
    target: String,
    /// The column of `predictions` that holds the predicted class. If there is none, the most
    /// probable class is the prediction.
    prediction: String,
    /// The column of `predictions`, if there is one, with the positive class's probability. For
    /// many classes, write one column for each: `probability_cat`, `probability_dog`.
    probability: String,
    /// Of two classes, the one that counts as yes. By default `1` or `true`.
    positive: Option<Value>,
    /// Every class; any other is then an error. By default, those that occur.
    classes: Vec<Value>,
    /// Whether to write the metrics of each class.
    per_class: bool,
    /// How intervals are drawn: `resamples`, `confidence` and `seed`.
    bootstrap: Intervals,
}

impl Default for Classification {
    fn default() -> Self {
        Self {
            id: "id".to_owned(),
            target: "target".to_owned(),
            prediction: "prediction".to_owned(),
            probability: "probability".to_owned(),
            positive: None,
            classes: Vec::new(),
            per_class: true,
            bootstrap: Intervals::default(),
        }
    }
}

impl Stage for Classification {
    const DECLARATION: Declaration = Declaration::new(
        "score.classification",
        Phase::Report,
        Level::Results,
        env!("ARBITER_CODE"),
    );

    fn ports(&self) -> Ports {
        joined::ports()
    }

    fn validate(&self) -> Vec<ParamProblem> {
        let mut problems = self.bootstrap.problems();
        let is_class = |value: &Value| value.is_string() || value.is_number() || value.is_boolean();
        for (name, values) in [("positive", self.positive.as_slice()), ("classes", &self.classes)] {
            if !values.iter().all(is_class) {
                let message = format!("in `{name}`, a class is text, a number, true or false");
                problems.push(ParamProblem::new(name, message));
            }
        }
        problems
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let typed = |name: &str| self.class_of_column(name).is_some();
        let (truth, predictions) =
            joined::join(context, joined::PORTS, &self.id, &self.target, &typed)?;
        let answers = Answers::read(self, &truth, &predictions)?;
        let scorer = Scorer::new(&answers, self.per_class);
        let (rows, cells) = (answers.truths.len(), 1 + answers.probabilities.len());
        let metrics = self.bootstrap.score(context, rows, cells, |times| scorer.measure(times))?;
        Ok(MetricRow::write(&metrics, context.output("metrics")?)?)
    }
}
