//! The `score.classification` kind.

mod answers;
mod measure;
mod options;

use answers::Answers;
use arbiter_stage::{
    Context, Declaration, Level, MetricRow, ParamProblem, Phase, Ports, Stage, StageError,
};
use measure::Scorer;
pub use options::Classification;
use serde_json::Value;

use crate::joined;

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
