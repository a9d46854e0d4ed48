//! The `table.split` kind.

use std::collections::BTreeMap;

use arbiter_artifacts::Digest;
use arbiter_artifacts::table::Table;
use arbiter_stage::{
    Context, Declaration, Level, ParamProblem, Phase, PortType, Ports, Stage, StageError, Stream,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{count, distribute, open, scan};
use crate::keys;
use crate::read::quoted;

const PART_LIMIT: usize = 64;

/// Deals the rows of `table` into parts at random. Each part is an output of its own name, with the
/// same columns and the rows in their first order. A part that would be empty is an error.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Split {
    /// Each part's share of the rows, adding up to 1: `{ train: 0.8, test: 0.2 }`.
    parts: BTreeMap<String, f64>,
    /// The seed of the deal.
    #[serde(default)]
    seed: u64,
    /// A column whose equal values stay in one part, such as a patient or a game. Shares are then
    /// met as nearly as the groups' sizes allow.
    group: Option<String>,
    /// A column whose values each get the same shares, such as the label. With `group`, a group
    /// counts under the value that most of its rows have.
    stratify: Option<String>,
}

/// A number for each distinct value of a column, in the order of first appearance.
#[derive(Default)]
struct Numbering {
    known: BTreeMap<Digest, u32>,
    of_rows: Vec<u32>,
}

impl Numbering {
    fn add(&mut self, part: &Table, column: Option<&String>) -> Result<(), StageError> {
        let Some(column) = column else { return Ok(()) };
        for key in keys(part, column)? {
            let key = key.ok_or_else(|| {
                let (row, column) = (self.of_rows.len() + 1, quoted(column));
                StageError::new(format!("row {row} has no value in column {column}"))
            })?;
            let next = self.known.len() as u32;
            self.of_rows.push(*self.known.entry(Digest::of(key.as_bytes())).or_insert(next));
        }
        Ok(())
    }
}

/// Rows that are dealt together: a group, or else one row.
#[derive(Clone, Copy, Default)]
struct Unit {
    rows: u32,
    stratum: u32,
}

/// The units of rows, each given as its unit and its stratum.
fn units(mut rows: Vec<(u32, u32)>) -> Vec<Unit> {
    rows.sort_unstable();
    let unit = |rows: &[(u32, u32)]| {
        let commonest = rows.chunk_by(|one, other| one == other).max_by_key(|run| run.len());
        Unit { rows: rows.len() as u32, stratum: commonest.map_or(0, |run| run[0].1) }
    };
    rows.chunk_by(|one, other| one.0 == other.0).map(unit).collect()
}

impl Split {
    /// The part of each unit. Stratum by stratum, in random order, each unit goes to the part that
    /// is furthest behind its share. Single rows so meet every share to within one row.
    fn deal(&self, units: &[Unit]) -> Result<Vec<u8>, StageError> {
        let mut stream = Stream::new(self.seed, "split", 0);
        let mut order: Vec<u32> = (0..units.len() as u32).collect();
        let mut turns: Vec<u32> =
            (0..=units.iter().map(|it| it.stratum).max().unwrap_or(0)).collect();
        stream.shuffle(&mut order);
        stream.shuffle(&mut turns);
        order.sort_by_key(|unit| turns[units[*unit as usize].stratum as usize]);
        let shares: Vec<f64> = self.parts.values().copied().collect();
        let (mut places, mut sizes, mut dealt) =
            (vec![0; units.len()], vec![0.0; shares.len()], 0.0);
        for unit in order.into_iter().map(|unit| unit as usize) {
            let rows = f64::from(units[unit].rows);
            dealt += rows;
            let behind = |part: &usize| shares[*part] * dealt - sizes[*part];
            let part =
                (0..shares.len()).max_by(|a, b| behind(a).total_cmp(&behind(b))).unwrap_or(0);
            sizes[part] += rows;
            places[unit] = part as u8;
        }
        match self.parts.keys().zip(sizes).find(|(_, size)| *size == 0.0) {
            Some((name, _)) => {
                let what = if self.group.is_some() { "groups" } else { "rows" };
                Err(StageError::new(format!(
                    "{} {what} leave the part `{name}` empty",
                    units.len()
                ))
                .with_hint("give it a larger share, or use more data"))
            }
            None => Ok(places),
        }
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
        let (mut groups, mut strata) = (Numbering::default(), Numbering::default());
        let rows = scan(open(context.input("table")?)?, context, |part, _| {
            groups.add(part, self.group.as_ref())?;
            strata.add(part, self.stratify.as_ref())
        })?;
        let (groups, strata) = (groups.of_rows, strata.of_rows);
        let unit = |row: usize| groups.get(row).copied().unwrap_or(row as u32);
        let stratum = |row: usize| strata.get(row).copied().unwrap_or(0);
        let parts = self.deal(&units((0..rows).map(|row| (unit(row), stratum(row))).collect()))?;
        let places: Vec<u8> = (0..rows).map(|row| parts[unit(row) as usize]).collect();
        distribute(context, &self.parts.keys().map(String::as_str).collect::<Vec<_>>(), &places)
    }

    fn check(&self, context: &Context) -> Result<Vec<String>, StageError> {
        let (mut faults, mut total) = (Vec::new(), 0);
        let mut owners = BTreeMap::new();
        for name in self.parts.keys() {
            let mut shared = None;
            let rows = scan(open(context.output(name)?)?, context, |part, _| {
                let Some(column) = &self.group else { return Ok(()) };
                for key in keys(part, column)?.into_iter().flatten() {
                    let owner = *owners.entry(Digest::of(key.as_bytes())).or_insert(name);
                    if owner != name && shared.is_none() {
                        let key = quoted(&key);
                        shared = Some(format!("the group {key} is in both `{owner}` and `{name}`"));
                    }
                }
                Ok(())
            })?;
            faults.extend(shared);
            faults.extend((rows == 0).then(|| format!("the part `{name}` is empty")));
            total += rows;
        }
        let rows = count(context.input("table")?, context)?;
        if total != rows {
            faults.push(format!("the parts hold {total} rows, and the table {rows}"));
        }
        Ok(faults)
    }
}
