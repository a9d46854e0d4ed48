//! `chess.solved`: how many puzzles a model solves from the first move to the last.

use arbiter_stage::{
    Context, Declaration, Flow, Level, MetricRow, ParamProblem, Phase, Ports, Stage, StageError,
};
use arbiter_stats::proportion;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::attempt::{Attempt, attempts};
use crate::bands;
use crate::score::{read_joined, scoring};

/// Scores whole puzzles, as Ruoss et al. 2024 do.
///
/// Port `data` holds a table from `chess.lines`, and `predictions` exactly one row for each of its
/// rows. A puzzle is solved if every predicted move is the solution's, or if the first that is not
/// gives mate. The output `metrics` holds `solved`, and `first_move` (the share of puzzles whose
/// first move is the solution's or mates), each with its exact 95% interval.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Solved {
    /// Rising ratings, each the first of a band: `[1000, 1500, 2000]`. They add the table `bands`,
    /// with a row for each band that holds a puzzle: `band`, `count`, `solved`, and the `low` and
    /// `high` ends of its exact 95% interval. A puzzle without a `rating` counts as `unrated`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    rating_bands: Vec<u32>,
}

impl Stage for Solved {
    const DECLARATION: Declaration =
        Declaration::new("chess.solved", Phase::Report, Level::Results, env!("ARBITER_CODE"));

    fn ports(&self) -> Ports {
        bands::ports(&self.rating_bands)
    }

    fn flow(&self) -> Flow {
        scoring(&["predictions"])
    }

    fn validate(&self) -> Vec<ParamProblem> {
        bands::problems(&self.rating_bands)
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let attempts = attempts(context, &read_joined(context, "data", "predictions")?)?;
        if !self.rating_bands.is_empty() {
            let ratings =
                bands::ratings(context.input("data")?).map_err(|e| e.at("port `data`"))?;
            let rows = attempts.iter().map(|it| (ratings[it.row], it.is_solved));
            bands::by_band(&self.rating_bands, "solved", rows)?.write(context.output("bands")?)?;
        }
        let share = |name, counts: fn(&&Attempt) -> bool| {
            proportion(name, attempts.iter().filter(counts).count(), attempts.len())
        };
        let metrics =
            [share("solved", |it| it.is_solved), share("first_move", |it| it.starts_well)];
        Ok(MetricRow::write(&metrics, context.output("metrics")?)?)
    }
}
