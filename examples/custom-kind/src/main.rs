//! The whole `arbiter` command, with one more kind. Try it on `plan.yaml` in this folder.

use std::process::ExitCode;

use arbiter_stage::{
    Context, Declaration, Kind, Level, MetricRow, ParamProblem, Phase, PortType, Ports, Stage,
    StageError,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Counts the words of the file on port `text`, and writes `metrics`: `words` and `long_share`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CountWords {
    /// The fewest letters in a long word.
    long: usize,
}

impl Stage for CountWords {
    // At level `Results`, every default audit reruns this kind. The build script makes the code
    // identity from this crate's sources, so editing them reruns its nodes.
    const DECLARATION: Declaration =
        Declaration::new("words.count", Phase::Report, Level::Results, env!("ARBITER_CODE"));

    fn ports(&self) -> Ports {
        Ports::new().input("text", PortType::File).output("metrics", PortType::Metrics)
    }

    fn validate(&self) -> Vec<ParamProblem> {
        ParamProblem::outside("long", self.long, 1..=100).into_iter().collect()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let text = std::fs::read_to_string(context.input("text")?)?;
        let words = || text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
        let all = words().count() as f64;
        let long = words().filter(|word| word.chars().count() >= self.long).count() as f64;
        let metrics = [MetricRow::new("words", all), MetricRow::new("long_share", long / all)];
        Ok(MetricRow::write(&metrics, context.output("metrics")?)?)
    }
}

fn main() -> ExitCode {
    arbiter_cli::main([Kind::of::<CountWords>()])
}
