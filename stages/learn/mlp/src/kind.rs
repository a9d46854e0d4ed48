//! The kind `model.mlp`.

use arbiter_learn::{Architecture, Families, Family, Model};
use arbiter_stage::{
    Columns, Context, Declaration, Flow, Level, ParamProblem, Phase, PortType, Ports, Stage,
    StageError,
};

use crate::architecture::{Mlp, shape_problems};
use crate::options::MlpModel;
use crate::survey;

impl Stage for MlpModel {
    const DECLARATION: Declaration =
        Declaration::new("model.mlp", Phase::Model, Level::Results, env!("ARBITER_CODE"))
            .inherits_identifiers("identifiers");

    fn ports(&self) -> Ports {
        Ports::new().input("table", PortType::Table).output("checkpoint", PortType::Checkpoint)
    }

    fn flow(&self) -> Flow {
        let unread = [&self.target].into_iter().chain(&self.ignore).chain(&self.identifiers);
        Flow::mixing().with_features(Columns::without(unread))
    }

    fn validate(&self) -> Vec<ParamProblem> {
        let mut problems = shape_problems(&self.hidden, self.l2);
        if [&self.ignore, &self.categories, &self.identifiers].iter().any(|it| it.len() > 10_000) {
            problems.push(ParamProblem::new("", "a table has at most 10,000 columns"));
        }
        problems
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let encoding = survey::fit(self, context).map_err(|error| error.at("`table`"))?;
        Mlp::new(encoding, self.hidden.clone(), self.l2)?.write_untrained(self.seed, context)
    }

    fn check(&self, context: &Context) -> Result<Vec<String>, StageError> {
        let families = Families::default().with([Family::of::<Mlp>()]);
        let model = Model::read(context.output("checkpoint")?, &families)?;
        let mlp = model.architecture::<Mlp>().expect("it is the only family");
        mlp.untrained_faults(context)
    }
}
