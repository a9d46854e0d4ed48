//! The `table.folds` kind.

use arbiter_stage::{
    Context, Declaration, Flow, Level, ParamProblem, Phase, PortType, Ports, Stage, StageError,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::partition::{Numbering, Partition, inspect};
use super::times::times;
use super::{count, distribute, open_columns, scan};
use crate::read::quoted;

const FOLD_LIMIT: usize = 250;
const PORTS: [&str; 2] = ["train", "test"];
/// Where a row goes: a place in [`PORTS`], or nowhere.
const TRAIN: u8 = 0;
const TEST: u8 = 1;
const NEITHER: u8 = 2;

/// One fold of a cross-validation. It writes the fold's rows of `table` to `test` and the others to
/// `train`, both in their first order.
///
/// Make `fold` an axis of a matrix: every row is then in `test` exactly once. With `time`, `train`
/// holds only earlier rows, and the earliest are never tested.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Folds {
    /// How many folds there are, from 2 to 250.
    folds: usize,
    /// Which fold this is, counted from 1.
    fold: usize,
    /// The seed that divides the rows. All folds of one cross-validation need the same.
    #[serde(default)]
    seed: u64,
    /// A column whose equal values are never in both `train` and `test`, such as a patient.
    group: Option<String>,
    /// A column whose values are each spread evenly over the folds, such as the label. With `group`,
    /// a group counts under the value that most of its rows have.
    stratify: Option<String>,
    /// A column of numbers, dates or ISO 8601 times. The rows are cut into `folds` + 1 periods of
    /// about as many rows, and fold N tests on period N + 1. Rows of one time stay together.
    time: Option<String>,
}

impl Folds {
    fn at_random(&self, context: &Context) -> Result<Vec<u8>, StageError> {
        let shares = vec![1.0 / self.folds as f64; self.folds];
        let columns = [&self.group, &self.stratify].map(Option::as_deref);
        let partition = Partition::draw(context, columns, &shares, self.seed)?;
        let (units, folds) = (partition.of_units.len(), self.folds);
        if units < folds {
            let what = if self.group.is_some() { "groups" } else { "rows" };
            return Err(StageError::new(format!("{units} {what} are too few for {folds} folds"))
                .with_hint("use fewer `folds`, or more data"));
        }
        let place = |part: u8| if usize::from(part) + 1 == self.fold { TEST } else { TRAIN };
        Ok(partition.of_rows().into_iter().map(place).collect())
    }

    /// The periods are those of scikit-learn's `TimeSeriesSplit`, but each starts with the first row
    /// of its time.
    fn forward(&self, context: &Context, time: &str) -> Result<Vec<u8>, StageError> {
        let (mut moments, mut groups) = (Vec::new(), Numbering::default());
        let columns = Vec::from_iter([time].into_iter().chain(self.group.as_deref()));
        let rows = scan(open_columns(context.input("table")?, &columns)?, context, |part, at| {
            moments.extend(times(part, time, at)?);
            groups.add(part, self.group.as_deref())
        })?;
        let mut sorted = moments.clone();
        sorted.sort_unstable();
        let (folds, size) = (self.folds, rows / (self.folds + 1));
        let later = (1..=folds).rev().map(|periods| rows - periods * size);
        let starts = [0].into_iter().chain(later).filter_map(|row| sorted.get(row).copied());
        let starts = Vec::from_iter(starts);
        if size == 0 || !starts.is_sorted_by(|one, next| one < next) {
            let time = quoted(time);
            let message = format!("column {time} has too few distinct times for {folds} folds");
            return Err(StageError::new(message).with_hint("use fewer `folds`"));
        }
        let place = |moment: i64| match starts.get(self.fold + 1) {
            Some(end) if moment >= *end => NEITHER,
            _ if moment >= starts[self.fold] => TEST,
            _ => TRAIN,
        };
        let mut places = Vec::from_iter(moments.into_iter().map(place));
        let mut is_tested = vec![false; groups.of_rows.len()];
        for (group, place) in groups.of_rows.iter().zip(&places) {
            is_tested[*group as usize] |= *place == TEST;
        }
        for (group, place) in groups.of_rows.iter().zip(&mut places) {
            if *place == TRAIN && is_tested[*group as usize] {
                *place = NEITHER;
            }
        }
        if !places.contains(&TRAIN) {
            return Err(StageError::new("every earlier row is of a group that this fold tests")
                .with_hint("to forecast known groups, set `group` on the scorer and not here"));
        }
        Ok(places)
    }
}

impl Stage for Folds {
    const DECLARATION: Declaration =
        Declaration::new("table.folds", Phase::Data, Level::Results, env!("ARBITER_CODE"))
            .names_group("group");

    fn ports(&self) -> Ports {
        let ports = Ports::new().input("table", PortType::Table);
        PORTS.iter().fold(ports, |ports, name| ports.output(name, PortType::Table))
    }

    fn flow(&self) -> Flow {
        let (fold, all) = (self.fold as u64, self.folds as u64);
        let later = if self.time.is_some() { 0..0 } else { fold + 1..all + 1 };
        let flow = Flow::mixing().numbered_by("fold").part("test", "table", fold);
        flow.parts("train", "table", [0..fold, later])
    }

    fn validate(&self) -> Vec<ParamProblem> {
        let problem = ParamProblem::outside("folds", self.folds, 2..=FOLD_LIMIT);
        let mut problems = Vec::from_iter(problem.or_else(|| {
            let problem = ParamProblem::outside("fold", self.fold, 1..=self.folds)?;
            Some(problem.with_hint("folds are counted from 1: `matrix: { fold: [1, 2, 3] }`"))
        }));
        for (param, is_set) in [("stratify", self.stratify.is_some()), ("seed", self.seed != 0)] {
            if is_set && self.time.is_some() {
                let message = format!("folds by `time` are not drawn, so they take no `{param}`");
                problems.push(ParamProblem::new(param, message));
            }
        }
        problems
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let places = match &self.time {
            Some(time) => self.forward(context, time)?,
            None => self.at_random(context)?,
        };
        distribute(context, &PORTS, &places)
    }

    fn check(&self, context: &Context) -> Result<Vec<String>, StageError> {
        let (mut faults, total) = inspect(context, &PORTS, self.group.as_deref())?;
        let rows = count(context.input("table")?, context)?;
        if total > rows || (total < rows && self.time.is_none()) {
            faults.push(format!("the parts hold {total} rows, and the table {rows}"));
        }
        Ok(faults)
    }
}
