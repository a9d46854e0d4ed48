//! The `table.sample` kind.

use arbiter_stage::{
    Columns, Context, Declaration, Flow, Level, ParamProblem, Phase, PortType, Ports, Stage,
    StageError, Stream,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{count, distribute};

/// Draws rows at random, without replacement. Reads `table` and writes `table`, with the same
/// columns and the rows in their first order.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sample {
    /// How many rows to draw. More than the table has is an error.
    rows: Option<usize>,
    /// The share of rows to draw, in place of `rows`.
    fraction: Option<f64>,
    /// The seed of the draw.
    #[serde(default)]
    seed: u64,
}

impl Sample {
    fn size(&self, of: usize) -> usize {
        self.rows.unwrap_or_else(|| (self.fraction.unwrap_or(1.0) * of as f64).round() as usize)
    }
}

impl Stage for Sample {
    const DECLARATION: Declaration =
        Declaration::new("table.sample", Phase::Data, Level::Results, env!("ARBITER_CODE"));

    fn ports(&self) -> Ports {
        Ports::new().input("table", PortType::Table).output("table", PortType::Table)
    }

    fn flow(&self) -> Flow {
        Flow::mixing().copy("table", "table", Columns::all())
    }

    fn validate(&self) -> Vec<ParamProblem> {
        let problem = match (self.rows, self.fraction) {
            (Some(_), None) => None,
            (None, Some(fraction)) => ParamProblem::outside("fraction", fraction, 0.0..=1.0),
            _ => Some(ParamProblem::new("", "`table.sample` needs either `rows` or `fraction`")),
        };
        problem.into_iter().collect()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let rows = count(context.input("table")?, context)?;
        let mut wanted = self.size(rows);
        if wanted > rows {
            return Err(StageError::new(format!("`rows` is {wanted}, but the table has {rows}"))
                .with_hint("ask for fewer, or for a `fraction`"));
        }
        // Selection sampling: each row is taken with the chance that the remaining draws give it.
        let mut stream = Stream::new(self.seed, "sample", 0);
        let place = |row: usize| {
            let taken = stream.below(rows - row) < wanted;
            wanted -= usize::from(taken);
            u8::from(!taken)
        };
        distribute(context, &["table"], &(0..rows).map(place).collect::<Vec<_>>())
    }

    fn check(&self, context: &Context) -> Result<Vec<String>, StageError> {
        let wanted = self.size(count(context.input("table")?, context)?);
        let drawn = count(context.output("table")?, context)?;
        let fault = (drawn != wanted).then(|| format!("the sample has {drawn} rows, not {wanted}"));
        Ok(fault.into_iter().collect())
    }
}
