//! The `table.split` kind.

use std::collections::BTreeMap;

use arbiter_stage::{
    Context, Declaration, Flow, Level, ParamProblem, Phase, PortType, Ports, Stage, StageError,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::partition::{Partition, inspect};
use super::{count, distribute};
use crate::read::quoted;

const PART_LIMIT: usize = 64;

/// Splits the rows of `table` into parts at random. Each part is an output of its own name, with the
/// same columns and the rows in their first order. A part that would be empty is an error.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Split {
    /// Each part's share of the rows, adding up to 1: `{ train: 0.8, test: 0.2 }`.
    parts: BTreeMap<String, f64>,
    /// The seed of the split.
    #[serde(default)]
    seed: u64,
    /// A column whose equal values stay in one part, such as a patient or a game. The shares are
    /// then shares of the groups, and a group's chance of a part does not depend on its size.
    group: Option<String>,
    /// A column whose values each get the same shares, such as the label. With `group`, a group
    /// counts under the value that most of its rows have.
    stratify: Option<String>,
}

impl Split {
    /// The part of each row.
    fn places(&self, context: &Context) -> Result<Vec<u8>, StageError> {
        let shares: Vec<f64> = self.parts.values().copied().collect();
        let columns = [&self.group, &self.stratify].map(Option::as_deref);
        let partition = Partition::draw(context, columns, &shares, self.seed)?;
        let parts = &partition.of_units;
        if let Some((name, _)) = self.parts.keys().zip(0..).find(|(_, part)| !parts.contains(part))
        {
            let what = if self.group.is_some() { "groups" } else { "rows" };
            let message = format!("{} {what} leave the part `{name}` empty", parts.len());
            return Err(
                StageError::new(message).with_hint("give it a larger share, or use more data")
            );
        }
        Ok(partition.of_rows())
    }
}

impl Stage for Split {
    const DECLARATION: Declaration =
        Declaration::new("table.split", Phase::Data, Level::Results, env!("ARBITER_CODE"))
            .names_group("group");

    fn ports(&self) -> Ports {
        let ports = Ports::new().input("table", PortType::Table);
        self.parts.keys().fold(ports, |ports, name| ports.output(name, PortType::Table))
    }

    fn flow(&self) -> Flow {
        let parts = self.parts.keys().zip(0..);
        parts.fold(Flow::mixing(), |flow, (name, part)| flow.part(name, "table", part))
    }

    fn validate(&self) -> Vec<ParamProblem> {
        if !(2..=PART_LIMIT).contains(&self.parts.len()) {
            let problem = ParamProblem::new("parts", "a split has from 2 to 64 `parts`");
            return vec![problem.with_hint("write `parts: { train: 0.8, test: 0.2 }`")];
        }
        let mut problems = Vec::new();
        for (name, share) in &self.parts {
            let mut report = |fault: &str| {
                let message = format!("the part {} {fault}", quoted(name));
                problems.push(ParamProblem::new(format!("parts.{name}"), message));
            };
            let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
            if !(1..=64).contains(&name.len()) || !name.chars().all(allowed) {
                report("needs a name of lower-case letters, digits and `_`");
            }
            if *share <= 0.0 {
                report("needs a share above 0");
            }
        }
        let total: f64 = self.parts.values().sum();
        if (total - 1.0).abs() > 1e-6 {
            let total = (total * 1e7).round() / 1e7;
            let message = format!("the shares in `parts` add up to {total}, not 1");
            problems.push(ParamProblem::new("parts", message));
        }
        problems
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let places = self.places(context)?;
        distribute(context, &self.parts.keys().map(String::as_str).collect::<Vec<_>>(), &places)
    }

    fn check(&self, context: &Context) -> Result<Vec<String>, StageError> {
        let names = Vec::from_iter(self.parts.keys().map(String::as_str));
        let (mut faults, total) = inspect(context, &names, self.group.as_deref())?;
        let rows = count(context.input("table")?, context)?;
        if total != rows {
            faults.push(format!("the parts hold {total} rows, and the table {rows}"));
        }
        Ok(faults)
    }
}
