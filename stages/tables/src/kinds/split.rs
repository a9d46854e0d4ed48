//! The `table.split` kind.

use std::collections::BTreeMap;

use arbiter_artifacts::table::Table;
use arbiter_stage::{
    Context, Declaration, Flow, Level, ParamProblem, Phase, PortType, Ports, Stage, StageError,
};
use hashbrown::HashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::deal::{Unit, deal};
use super::fingerprints::{self, BLANK, Fingerprint};
use super::{count, distribute, open_columns, scan};
use crate::read::quoted;
use crate::{column_name, keys};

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

/// A number for each distinct value of a column, in the order of first appearance.
#[derive(Default)]
struct Numbering {
    known: HashMap<Fingerprint, u32>,
    of_rows: Vec<u32>,
}

impl Numbering {
    fn add(&mut self, part: &Table, column: Option<&String>) -> Result<(), StageError> {
        let Some(column) = column else { return Ok(()) };
        for cell in cells(part, column)? {
            if cell == BLANK {
                let (row, column) = (self.of_rows.len() + 1, quoted(column));
                return Err(StageError::new(format!("row {row} has no value in column {column}")));
            }
            let next = self.known.len() as u32;
            self.of_rows.push(*self.known.entry(cell).or_insert(next));
        }
        Ok(())
    }
}

fn cells(part: &Table, column: &str) -> Result<Vec<Fingerprint>, StageError> {
    fingerprints::of_column(part.array(column_name(part, column)?)?, true)
}

/// The units of `rows` rows. A group's stratum is the one that most of its rows have.
fn units(rows: usize, groups: &Numbering, strata: &[u32]) -> Vec<Unit> {
    if groups.of_rows.is_empty() {
        let unit = |row| Unit { rows: 1, stratum: strata.get(row).copied().unwrap_or(0) };
        return (0..rows).map(unit).collect();
    }
    let mut units = vec![Unit::default(); groups.known.len()];
    groups.of_rows.iter().for_each(|group| units[*group as usize].rows += 1);
    let mut pairs: Vec<(u32, u32)> =
        groups.of_rows.iter().copied().zip(strata.iter().copied()).collect();
    pairs.sort_unstable();
    for (unit, pairs) in units.iter_mut().zip(pairs.chunk_by(|one, other| one.0 == other.0)) {
        let commonest = pairs.chunk_by(|one, other| one == other).max_by_key(|run| run.len());
        unit.stratum = commonest.map_or(0, |run| run[0].1);
    }
    units
}

impl Split {
    /// The part of each row.
    fn places(&self, context: &Context) -> Result<Vec<u8>, StageError> {
        let (mut groups, mut strata) = (Numbering::default(), Numbering::default());
        let columns = Vec::from_iter(self.group.iter().chain(&self.stratify).map(String::as_str));
        let rows = scan(open_columns(context.input("table")?, &columns)?, context, |part, _| {
            groups.add(part, self.group.as_ref())?;
            strata.add(part, self.stratify.as_ref())
        })?;
        let shares: Vec<f64> = self.parts.values().copied().collect();
        let parts = deal(&units(rows, &groups, &strata.of_rows), &shares, self.seed);
        if let Some((name, _)) = self.parts.keys().zip(0..).find(|(_, part)| !parts.contains(part))
        {
            let what = if self.group.is_some() { "groups" } else { "rows" };
            let message = format!("{} {what} leave the part `{name}` empty", parts.len());
            return Err(
                StageError::new(message).with_hint("give it a larger share, or use more data")
            );
        }
        Ok(match self.group {
            Some(_) => groups.of_rows.iter().map(|group| parts[*group as usize]).collect(),
            None => parts,
        })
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
        let (mut faults, mut total) = (Vec::new(), 0);
        let (mut owners, mut first_type) = (HashMap::new(), None);
        let columns = Vec::from_iter(self.group.as_deref());
        for (index, name) in self.parts.keys().enumerate() {
            let mut shared = None;
            let rows = scan(open_columns(context.output(name)?, &columns)?, context, |part, _| {
                let Some(column) = &self.group else { return Ok(()) };
                // Fingerprints of numbers agree only within one type.
                let found = part.array(column_name(part, column)?)?.data_type();
                if first_type.get_or_insert_with(|| found.clone()) != found {
                    shared = Some(format!("the groups in `{name}` are of another type"));
                }
                for (row, cell) in cells(part, column)?.into_iter().enumerate() {
                    let owner = *owners.entry(cell).or_insert(index);
                    if owner != index && shared.is_none() {
                        let key = keys(&part.slice(row, 1), column)?.pop().flatten();
                        let key = quoted(&key.unwrap_or_default());
                        let owner = self.parts.keys().nth(owner).expect("it came before");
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
