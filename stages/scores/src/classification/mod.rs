//! The `score.classification` kind.

mod answers;
mod classes;
mod measure;
mod options;
mod paired;
mod probabilities;

use answers::Answers;
use arbiter_stage::{
    Context, Declaration, Flow, Level, MetricRow, ParamProblem, Phase, Ports, Stage, StageError,
};
use arbiter_tables::Keep;
use measure::Scorer;
pub use options::Classification;
use serde_json::Value;

use crate::intervals::{Design, Measurement, group_columns};
use crate::joined::{self, Columns};

impl Classification {
    fn read(&self, context: &Context, port: &'static str) -> Result<(Answers, Design), StageError> {
        let choose = |name: &str| self.class_of_column(name).map_or(Keep::Label, |_| Keep::Typed);
        // A fold's model has no probability for a class that it never saw.
        let is_zero = &|name: &str| self.class_of_column(name).is_some_and(|it| !it.is_empty());
        let groups = group_columns(self.group.as_ref());
        let columns = Columns { is_zero, ..Columns::new(&self.id, &self.target, groups, &choose) };
        let (truth, predictions) = joined::join(context, [joined::PORTS[0], port], columns)?;
        let answers = Answers::read(self, &truth, predictions)?;
        Ok((answers, Design::new(&self.bootstrap, &truth, groups)?))
    }

    /// One metric of the predictions on `port`, for a comparison.
    pub(crate) fn measure(
        &self,
        context: &Context,
        port: &'static str,
        metric: &str,
    ) -> Result<(Measurement, Design), StageError> {
        let (answers, design) = self.read(context, port)?;
        Ok((Scorer::new(&answers, &design, context).measure(metric)?, design))
    }
}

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
        let (answers, design) = self.read(context, joined::PORTS[1])?;
        let metrics = Scorer::new(&answers, &design, context).metrics(self.per_class)?;
        Ok(MetricRow::write(&metrics, context.output("metrics")?)?)
    }
}
