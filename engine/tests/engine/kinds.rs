//! Small kinds and a reporter, so that the engine is tested without the real ones.

use std::fs;

use arbiter_artifacts::Digest;
use arbiter_artifacts::summary::{FORMAT, Summary};
use arbiter_stage::{
    Context, Declaration, Kind, Level, ParamProblem, Phase, PortType, Ports, Registry, Reporter,
    RunView, Stage, StageError,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Writes `value` times `factor`, as if that were a table and a checkpoint.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Number {
    value: i64,
    #[serde(default = "one")]
    factor: i64,
    #[serde(default)]
    program: Option<String>,
}

fn one() -> i64 {
    1
}

impl Stage for Number {
    const DECLARATION: Declaration =
        Declaration::new("number", Phase::Data, Level::Results, "number 1");

    fn ports(&self) -> Ports {
        Ports::new().output("rows", PortType::Table).output("weights", PortType::Checkpoint)
    }

    fn validate(&self) -> Vec<ParamProblem> {
        ParamProblem::outside("factor", self.factor, 1..=100).into_iter().collect()
    }

    fn programs(&self) -> Vec<&'static str> {
        self.program.iter().map(|_| "program").collect()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        assert!(self.value != 666, "a kind that panics");
        fs::write(context.output("rows")?, (self.value * self.factor).to_string())?;
        Ok(fs::write(context.output("weights")?, "")?)
    }

    fn check(&self, context: &Context) -> Result<Vec<String>, StageError> {
        let negative = fs::read_to_string(context.output("rows")?)?.starts_with('-');
        Ok(negative.then(|| "the number is negative".to_owned()).into_iter().collect())
    }
}

/// Adds up what it gathers, and notes how many cores it was given.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Sum {}

impl Stage for Sum {
    const DECLARATION: Declaration =
        Declaration::new("sum", Phase::Report, Level::Results, "sum 1").parallel().on_device();

    fn ports(&self) -> Ports {
        Ports::new()
            .gathered("terms", PortType::Table)
            .optional("model", PortType::Checkpoint)
            .output("rows", PortType::Table)
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        context.monitor.note("cores", &context.cores.to_string());
        let term = |input: &arbiter_stage::Input| {
            fs::read_to_string(&input.path).unwrap().trim().parse::<i64>().unwrap()
        };
        Ok(fs::write(
            context.output("rows")?,
            context.gathered("terms").iter().map(term).sum::<i64>().to_string(),
        )?)
    }
}

pub fn registry() -> Registry {
    Registry::default().with([Kind::of::<Number>(), Kind::of::<Sum>()])
}

pub struct Bare;

impl Reporter for Bare {
    fn code(&self) -> Digest {
        Digest::of(b"bare")
    }

    fn summary(&self, run: &RunView) -> Result<Summary, StageError> {
        let name = run.manifest.name.clone();
        Ok(Summary {
            format: FORMAT,
            run: run.id,
            name,
            passed: None,
            metrics: vec![],
            gates: vec![],
            tables: vec![],
            exposures: vec![],
        })
    }

    fn page(&self, run: &RunView, _: &Summary) -> Result<String, StageError> {
        Ok(run.id.to_string())
    }
}
