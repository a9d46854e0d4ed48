//! The `score.classification` kind.

mod answers;
mod classes;
mod measure;
mod options;
mod probabilities;

use answers::Answers;
use arbiter_stage::{
    Context, Declaration, Flow, Level, MetricRow, ParamProblem, Phase, Ports, Stage, StageError,
};
pub use options::Classification;
use serde_json::Value;

use crate::intervals::{Design, group_columns};
use crate::joined::{self, Columns};

impl Stage for Classification {
    const DECLARATION: Declaration = Declaration::new(
        "score.classification",
        Phase::Report,
        Level::Results,
        env!("ARBITER_CODE"),
    )
    .inherits_groups("group");

    fn ports(&self) -> Ports {
        joined::ports()
    }

    fn flow(&self) -> Flow {
        joined::flow(&self.id, &self.target, &[&self.prediction, &self.probability])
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
        let groups = group_columns(self.group.as_ref());
        let columns = Columns { id: &self.id, target: &self.target, groups };
        let (truth, predictions) = joined::join(context, joined::PORTS, columns, &typed)?;
        let answers = Answers::read(self, &truth, predictions)?;
        let design = Design::new(&self.bootstrap, &truth, groups)?;
        let metrics = measure::metrics(&answers, &design, self.per_class, context)?;
        Ok(MetricRow::write(&metrics, context.output("metrics")?)?)
    }
}
