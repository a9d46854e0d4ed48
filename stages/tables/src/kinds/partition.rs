//! Rows divided into parts that keep groups whole, for splits and for folds.

use arbiter_artifacts::table::Table;
use arbiter_stage::{Context, StageError};
use hashbrown::HashMap;

use super::deal::{Unit, deal};
use super::fingerprints::{self, BLANK, Fingerprint};
use super::{open_columns, scan};
use crate::read::quoted;
use crate::{column_name, keys};

/// A number for each distinct value of a column, in the order of first appearance.
#[derive(Default)]
pub(super) struct Numbering {
    known: HashMap<Fingerprint, u32>,
    pub of_rows: Vec<u32>,
}

impl Numbering {
    pub fn add(&mut self, part: &Table, column: Option<&str>) -> Result<(), StageError> {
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

/// A random division of the input `table`.
pub(super) struct Partition {
    /// The part of each group or, without groups, of each row.
    pub of_units: Vec<u8>,
    /// Each row's group; empty without groups.
    groups: Vec<u32>,
}

impl Partition {
    pub fn draw(
        context: &Context,
        [group, stratify]: [Option<&str>; 2],
        shares: &[f64],
        seed: u64,
    ) -> Result<Self, StageError> {
        let (mut groups, mut strata) = (Numbering::default(), Numbering::default());
        let columns = Vec::from_iter(group.into_iter().chain(stratify));
        let rows = scan(open_columns(context.input("table")?, &columns)?, context, |part, _| {
            groups.add(part, group)?;
            strata.add(part, stratify)
        })?;
        let of_units = deal(&units(rows, &groups, &strata.of_rows), shares, seed);
        Ok(Self { of_units, groups: groups.of_rows })
    }

    /// The part of each row.
    pub fn of_rows(self) -> Vec<u8> {
        match self.groups.is_empty() {
            true => self.of_units,
            false => self.groups.iter().map(|group| self.of_units[*group as usize]).collect(),
        }
    }
}

/// Which of the outputs `names` are empty or share a `group`, and how many rows they hold in all.
pub(super) fn inspect(
    context: &Context,
    names: &[&str],
    group: Option<&str>,
) -> Result<(Vec<String>, usize), StageError> {
    let (mut faults, mut total) = (Vec::new(), 0);
    let (mut owners, mut first_type) = (HashMap::new(), None);
    let columns = Vec::from_iter(group);
    for (index, name) in names.iter().enumerate() {
        let mut shared = None;
        let rows = scan(open_columns(context.output(name)?, &columns)?, context, |part, _| {
            let Some(column) = group else { return Ok(()) };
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
                    let owner = names[owner];
                    shared = Some(format!("the group {key} is in both `{owner}` and `{name}`"));
                }
            }
            Ok(())
        })?;
        faults.extend(shared);
        faults.extend((rows == 0).then(|| format!("the part `{name}` is empty")));
        total += rows;
    }
    Ok((faults, total))
}
