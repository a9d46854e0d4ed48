//! `themes.reweigh`: weights that undo a training file's skew towards rare themes.

use std::collections::BTreeMap;

use arbiter_artifacts::table::{Table, TableReader, TableWriter, column};
use arbiter_stage::{
    Context, Declaration, Flow, Level, ParamProblem, Phase, PortType, Ports, Stage, StageError,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Tagged, visit_rows};
use crate::question::THEME_WEIGHT;
use crate::vocabulary::MOST_LABELS;

/// Added to a stratum's rows in `reference` and to those that `train` would lead one to expect
/// there, so that the weight of a small stratum stays near 1.
const PRIOR_ROWS: f64 = 5.0;

/// Weights training rows so that their themes are distributed more like those of a fair sample.
///
/// Reads `train` and `reference`, both from `themes.split`. A row's stratum is the one of its themes
/// that is rarest in `train`. Its weight is the stratum's share of `reference` over its share of
/// `train`, raised to `power` and scaled to a mean of 1. Writes `train` with the further column
/// `theme_weight`, by which a classifier multiplies the row's loss on themes. The output `strata` has
/// each `theme`, its `train_rows`, its `reference_rows` and its `weight`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Reweigh {
    /// From 0, which weights all rows alike, to 1, which matches `reference` but lets few rows count
    /// for much.
    power: f64,
}

impl Default for Reweigh {
    fn default() -> Self {
        Self { power: 0.5 }
    }
}

/// How many training rows have each theme.
struct Counts(BTreeMap<String, u64>);

impl Counts {
    fn read(context: &Context) -> Result<Self, StageError> {
        let mut counts = BTreeMap::<String, u64>::new();
        visit_rows(context, "train", |rows| {
            for theme in rows.iter().flat_map(|row| &row.themes) {
                *counts.entry((*theme).to_owned()).or_default() += 1;
            }
            if counts.len() > MOST_LABELS {
                return Err(StageError::new(format!("there are over {MOST_LABELS} themes")));
            }
            Ok(())
        })?;
        Ok(Self(counts))
    }

    /// The row's rarest theme among those that training rows have, or the empty text.
    fn stratum(&self, row: &Tagged) -> &str {
        let known = row.themes.iter().filter_map(|theme| self.0.get_key_value(*theme));
        known.min_by_key(|(_, count)| **count).map_or("", |(theme, _)| theme.as_str())
    }
}

impl Stage for Reweigh {
    const DECLARATION: Declaration =
        Declaration::new("themes.reweigh", Phase::Data, Level::Results, env!("ARBITER_CODE"));

    fn ports(&self) -> Ports {
        Ports::new()
            .input("train", PortType::Table)
            .input("reference", PortType::Table)
            .output("train", PortType::Table)
            .output("strata", PortType::Table)
    }

    fn flow(&self) -> Flow {
        Flow::mixing()
    }

    fn validate(&self) -> Vec<ParamProblem> {
        ParamProblem::outside("power", self.power, 0.0..=1.0).into_iter().collect()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let (counts, mut strata) = (Counts::read(context)?, BTreeMap::<&str, [i64; 2]>::new());
        let mut totals = [0.0; 2];
        for (side, port) in ["train", "reference"].into_iter().enumerate() {
            totals[side] = visit_rows(context, port, |rows| {
                for row in &rows {
                    strata.entry(counts.stratum(row)).or_default()[side] += 1;
                }
                Ok(())
            })? as f64;
            if totals[side] == 0.0 {
                return Err(StageError::new(format!("port `{port}` has no rows")));
            }
        }
        let ratio = |[own, fair]: &[i64; 2]| {
            let expected = *own as f64 / totals[0] * totals[1];
            libm::pow((*fair as f64 + PRIOR_ROWS) / (expected + PRIOR_ROWS), self.power)
        };
        let mean = strata.values().map(|it| it[0] as f64 * ratio(it)).sum::<f64>() / totals[0];
        let weights =
            BTreeMap::from_iter(strata.iter().map(|(name, it)| (*name, ratio(it) / mean)));

        let weighted = |part: &Table| -> Result<Table, StageError> {
            let rows = Tagged::read(part)?;
            let own = column(rows.iter().map(|row| weights[counts.stratum(row)]));
            let others = part.columns().filter(|(name, _)| *name != THEME_WEIGHT);
            Ok(Table::new(others.chain([(THEME_WEIGHT, own)]))?)
        };
        let reader = TableReader::open(context.input("train")?)?;
        let mut writer =
            TableWriter::create(context.output("train")?, &weighted(&reader.empty())?)?;
        for part in reader.parts()? {
            writer.append(&weighted(&part?)?)?;
        }
        writer.finish()?;
        let table = Table::new([
            ("theme", column(strata.keys().copied())),
            ("train_rows", column(strata.values().map(|rows| rows[0]))),
            ("reference_rows", column(strata.values().map(|rows| rows[1]))),
            ("weight", column(weights.values().copied())),
        ]);
        Ok(table?.write(context.output("strata")?)?)
    }
}
