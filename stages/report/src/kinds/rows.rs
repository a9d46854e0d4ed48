//! The rows that a kind shows: those of all its inputs that pass its filter, end to end.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use arbiter_artifacts::table::MEMORY_LIMIT;
use arbiter_stage::{Context, StageError};
use arbiter_tables::{ReadOptions, column_name};

use super::filter::Filter;
use super::labels::{Labels, place, unknown};
use super::part::Part;
use crate::number::whole;

const MOST_ROWS: usize = 1_000_000;

/// Rows that agree in some columns.
pub struct Groups {
    /// Each group's name, in the order first met.
    pub names: Vec<String>,
    /// Each row's group.
    pub of: Vec<usize>,
}

impl Groups {
    /// The rows of each group.
    pub fn members(&self) -> Vec<Vec<usize>> {
        let mut members = vec![Vec::new(); self.names.len()];
        self.of.iter().enumerate().for_each(|(row, group)| members[*group].push(row));
        members
    }
}

/// The rows of a node's inputs. A column that only some inputs have is empty in the others.
pub struct Rows<'a> {
    parts: Vec<Part<'a>>,
    labels: &'a Labels,
}

impl<'a> Rows<'a> {
    pub fn read(
        context: &'a Context,
        filter: &Filter,
        labels: &'a Labels,
    ) -> Result<Self, StageError> {
        let (mut rows, mut bytes, mut total) = (Self { parts: Vec::new(), labels }, 0, 0);
        for (port, inputs) in &context.inputs {
            for input in inputs {
                let at_input = |error: StageError| error.at(place(port, input));
                let file = arbiter_tables::Rows::open(&input.path, &ReadOptions::default());
                let file = file.map_err(at_input)?;
                total += file.total();
                at_most(total, MOST_ROWS, "rows in the inputs", "sample or count them first")?;
                let table = file.read_all().map_err(at_input)?;
                bytes += table.bytes() as u64;
                if bytes > MEMORY_LIMIT {
                    let error = StageError::new("the inputs need more than 2 GiB in memory");
                    return Err(error.with_hint("sample them first, or leave out columns"));
                }
                let mut part = Part { port, input, kept: (0..table.rows()).collect(), table };
                filter.apply(&mut part)?;
                rows.parts.push(part);
            }
        }
        filter.columns().try_for_each(|name| rows.require(name))?;
        Ok(rows)
    }

    pub fn count(&self) -> usize {
        self.parts.iter().map(|part| part.kept.len()).sum()
    }

    /// For each row, its artifact's place among all that the node reads.
    pub fn inputs(&self) -> Vec<usize> {
        let parts = self.parts.iter().enumerate();
        parts.flat_map(|(input, part)| std::iter::repeat_n(input, part.kept.len())).collect()
    }

    pub fn has(&self, name: &str) -> bool {
        self.parts.iter().any(|part| part.has(name))
    }

    /// The inputs' axes, then their own columns, each once.
    pub fn names(&self) -> Vec<&str> {
        let axes = self.parts.iter().flat_map(|part| &part.input.axes).map(|it| it.name.as_str());
        let mut seen = BTreeSet::new();
        let names = axes.chain(self.parts.iter().flat_map(|part| part.table.names()));
        names.filter(|name| seen.insert(name.to_lowercase())).collect()
    }

    fn require(&self, name: &str) -> Result<(), StageError> {
        match self.has(name) {
            true => Ok(()),
            false => Err(unknown("column or gathered axis", name, self.names())),
        }
    }

    fn joined<T>(
        &self,
        name: &str,
        cells: impl Fn(&Part<'a>, &str) -> Result<Vec<T>, StageError>,
    ) -> Result<Vec<T>, StageError> {
        self.require(name)?;
        let mut all = Vec::new();
        for part in &self.parts {
            all.extend(cells(part, name)?);
        }
        Ok(all)
    }

    pub fn texts(&self, name: &str) -> Result<Vec<Option<Rc<str>>>, StageError> {
        self.joined(name, Part::texts)
    }

    /// A column of numbers, in which an infinite one counts as empty.
    pub fn numbers(&self, name: &str) -> Result<Vec<Option<f64>>, StageError> {
        let cells = self.joined(name, Part::numbers)?.into_iter();
        Ok(cells.map(|cell| cell.filter(|value| value.is_finite())).collect())
    }

    /// Whether the inputs store the column as numbers, so that `007` or `1e4` in text stays text.
    pub fn is_numeric(&self, name: &str) -> bool {
        let mut stored = self.parts.iter().filter_map(|part| {
            let array = part.table.array(column_name(&part.table, name).ok()?).ok()?;
            (array.logical_null_count() < array.len()).then(|| array.data_type().is_numeric())
        });
        stored.next() == Some(true) && stored.all(|numeric| numeric)
    }

    /// The cells of a column that the plan may leave unnamed; empty ones if it does.
    pub fn optional<T: Clone>(
        &self,
        name: Option<&String>,
        cells: impl Fn(&Self, &str) -> Result<Vec<Option<T>>, StageError>,
    ) -> Result<Vec<Option<T>>, StageError> {
        name.map_or_else(|| Ok(vec![None; self.count()]), |name| cells(self, name))
    }

    /// Groups the rows by the columns `by`. An input with none of them is a group named after its
    /// port, as a baseline is. `bare` names a number without its column: `3`, and not `seed 3`.
    pub fn groups(&self, by: &[String], bare: bool) -> Result<Groups, StageError> {
        by.iter().try_for_each(|name| self.require(name))?;
        let (mut groups, mut places) =
            (Groups { names: Vec::new(), of: Vec::new() }, BTreeMap::new());
        for part in &self.parts {
            let columns = by.iter().map(|name| part.texts(name)).collect::<Result<Vec<_>, _>>()?;
            let apart = !by.is_empty() && !by.iter().any(|name| part.has(name));
            let word = |(name, cell): (&String, &Option<Rc<str>>)| match cell.as_deref() {
                Some(cell) if bare => Some(self.labels.of(cell)),
                Some(cell) => Some(self.labels.alone(name, cell)),
                None => part.has(name).then(|| self.labels.of("none")),
            };
            for row in 0..part.kept.len() {
                let cells: Vec<_> = columns.iter().map(|cells| cells[row].clone()).collect();
                let group = places.entry((apart.then_some(part.port), cells)).or_insert_with_key(
                    |(port, cells)| {
                        let words = by.iter().zip(cells).filter_map(word);
                        let words = words.chain(port.map(|port| self.labels.of(port)));
                        groups.names.push(words.collect::<Vec<_>>().join(", "));
                        groups.names.len() - 1
                    },
                );
                groups.of.push(*group);
            }
        }
        Ok(groups)
    }

    /// An error about one row, with its input and its number there.
    pub fn locate(&self, row: usize, error: StageError) -> StageError {
        let mut rows =
            self.parts.iter().flat_map(|part| part.kept.iter().map(move |at| (part, at)));
        match rows.nth(row) {
            Some((part, at)) => part.locate(error.at(format!("row {}", at + 1))),
            None => error,
        }
    }
}

/// Refuses more than `most` of something.
pub fn at_most(found: usize, most: usize, what: &str, hint: &str) -> Result<(), StageError> {
    if found <= most {
        return Ok(());
    }
    Err(StageError::new(format!("there are more than {} {what}", whole(most))).with_hint(hint))
}
