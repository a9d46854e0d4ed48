//! The first pass over a CSV file or a sheet: which columns it has, and of which types.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use arbiter_stage::StageError;
// Only ever looked up, so its order reaches no result.
use hashbrown::HashMap;

use super::body::{Body, Grid, Header};
use super::infer::{Evidence, Proved, Search, Type};
use super::names::{distinct, index_name, same_name};
use super::number::{is_missing, parse_whole};
use super::parts::{Choose, Keep, PART_ROWS};
use super::record::Record;
use super::summaries::Summaries;
use super::suspects::{StrayQuotes, Totals, not_data, spoiled_by_units};

/// The most distinct numbers of a file whose spellings are remembered.
const SPELLING_LIMIT: usize = 3_000_000;

#[derive(Clone)]
pub(super) struct Column {
    pub index: usize,
    pub name: String,
    pub cells: Type,
    /// Whether spaces around a cell are layout.
    pub padded: bool,
    /// Whether `""` is empty text, since the column marks its gaps in another way.
    pub has_empty_text: bool,
    /// Whether it has a bare `NA` while all else is in quotes, which is R's mark of a gap.
    pub is_of_r: bool,
}

impl Column {
    #[inline]
    pub fn cell<'a>(&self, record: &'a Record) -> &'a str {
        match unpadded(record, self.index, self.padded) {
            "NA" if self.is_of_r && !record.is_quoted(self.index) => "",
            cell => cell,
        }
    }
}

#[inline]
fn unpadded(record: &Record, index: usize, padded: bool) -> &str {
    let cell = record.cell(index);
    if padded && !record.is_quoted(index) { cell.trim() } else { cell }
}

/// What the rows say of the columns.
struct Tally {
    rows: usize,
    evidence: Vec<Evidence>,
    padded: Vec<bool>,
    /// For each column, whether it has an empty cell without quotes.
    bare_gaps: Vec<bool>,
    /// For each column, whether its name and all its cells but `NA` have stood in quotes.
    of_r: Vec<bool>,
    /// For each such column, whether it has an `NA` without quotes.
    gaps_of_r: Vec<bool>,
    /// The columns that could be an index, for as long as they only number the rows.
    counters: Vec<usize>,
    repeat: Option<u64>,
    is_sheet: bool,
}

impl Tally {
    fn of(grid: &Grid, header: &Header, choose: Choose) -> Result<Self, StageError> {
        let (names, mut body) = (&header.names, Body::open(grid, header)?);
        let evidence = |name: &String| Evidence::new(name, choose(name) == Keep::Number);
        let may_count = |index: &usize| matches!(names[*index].as_str(), "" | "Unnamed: 0");
        let mut tally = Self {
            rows: 0,
            evidence: names.iter().map(evidence).collect(),
            padded: (0..names.len()).map(|index| header.is_padded(index)).collect(),
            bare_gaps: vec![false; names.len()],
            of_r: vec![grid.separator.is_some() && header.record.is_all_quoted(); names.len()],
            gaps_of_r: vec![false; names.len()],
            counters: (0..names.len().min(2)).filter(may_count).collect(),
            repeat: None,
            is_sheet: grid.separator.is_none(),
        };
        let in_doubt = |it: &u8| matches!(it, b'\t' | b'|') && grid.options.quotes.is_none();
        let mut quotes =
            grid.separator.filter(in_doubt).map(|it| StrayQuotes::new(it, names.len()));
        let (mut first, mut record) = (Record::default(), Record::default());
        let (mut totals, mut summaries, mut start) = (Totals::default(), Summaries::default(), 0);
        while body.read(&mut record)? {
            if let Some(quotes) = &mut quotes {
                quotes.see(&record)?;
            }
            if tally.rows == 0 {
                // R numbers its rows from 1, in quotes, and pandas from 0.
                start = usize::from(record.is_quoted(0) && record.cell(0) == "1");
                first.clone_from(&record);
            } else {
                tally.see(&record);
                totals.see(&record);
                summaries.see(&record);
            }
            let number = Some((start + tally.rows) as i64);
            tally.counters.retain(|index| parse_whole(record.cell(*index).trim()) == number);
            tally.rows += 1;
        }
        let is_typed = |index: &usize| choose(&names[*index]) != Keep::Text;
        if let Some((line, index)) = totals.found(&tally.evidence).filter(|it| is_typed(&it.1)) {
            return Err(not_data(line, "totals", &names[index]));
        }
        let summary = summaries.found(|| Body::open(grid, header))?;
        if let Some((line, index)) = summary.filter(|it| is_typed(&it.1)) {
            return Err(not_data(line, "means or totals", &names[index]));
        }
        let spoiled = spoiled_by_units(&first, &tally.evidence);
        if let Some(index) = spoiled.first().filter(|_| spoiled.iter().all(is_typed)) {
            return Err(not_data(first.line(), "units", &names[*index]));
        }
        tally.see(&first);
        Ok(Self { repeat: body.repeat, ..tally })
    }

    fn see(&mut self, record: &Record) {
        for (index, evidence) in self.evidence.iter_mut().enumerate().take(record.len()) {
            let cell = unpadded(record, index, self.padded[index]);
            if self.of_r[index] && !record.is_quoted(index) {
                self.of_r[index] = cell == "NA";
                self.gaps_of_r[index] = self.of_r[index];
            }
            if cell.is_empty() {
                self.bare_gaps[index] |= !record.is_quoted(index);
            } else if self.is_sheet && record.is_quoted(index) {
                evidence.see_sheet_text(record.line(), cell);
            } else {
                evidence.see(record.line(), cell);
            }
        }
    }
}

/// Turns to text each column in which two different cells spell one value, as `1.1` and `1.10` do.
fn keep_cells_apart(
    mut body: Body,
    mut columns: Vec<(&mut Column, Search)>,
) -> Result<(), StageError> {
    let (mut spellings, mut record, mut rows) = (HashMap::new(), Record::default(), 0);
    while !columns.is_empty() && body.read(&mut record)? {
        rows += 1;
        columns.retain_mut(|(column, search)| {
            let cell = column.cell(&record);
            let value = match column.cells {
                _ if is_missing(cell.trim()) => return true,
                Type::Number(mark) => mark.parse(cell.trim()).map(f64::to_bits),
                _ => parse_whole(cell.trim()).map(i64::cast_unsigned),
            };
            let key = (column.index, value.unwrap_or_default());
            let spelling = BuildHasherDefault::<DefaultHasher>::new().hash_one(cell);
            let known = match spellings.len() < SPELLING_LIMIT {
                true => Some(&*spellings.entry(key).or_insert(spelling)),
                false => spellings.get(&key),
            };
            if known.is_some_and(|known| *known != spelling) {
                column.cells = Type::Text;
            }
            column.cells != Type::Text && (*search == Search::All || rows < PART_ROWS)
        });
    }
    Ok(())
}

/// The name of each column, or none for one that holds no data.
fn names(grid: &Grid, header: &Header, tally: &Tally) -> Result<Vec<Option<String>>, StageError> {
    let (mut names, mut taken) = (Vec::new(), header.names.clone());
    let first_named = header.names.iter().position(|name| !name.is_empty()).unwrap_or(0);
    for (index, written) in header.names.iter().enumerate() {
        let name = match written.as_str() {
            "" if tally.evidence[index].is_blank() => None,
            "" if index < first_named => Some(index_name(&mut taken)),
            "" => {
                let message = format!("column {} holds values but has no name", index + 1);
                return Err(StageError::new(message).with_hint(
                    "name it, or read the file with `table.read`, and set `header_line`, or \
                     `names` if it has no header",
                ));
            }
            name => Some(name.to_owned()),
        };
        let is_listed = |name: &String| grid.options.listed().any(|it| same_name(it, name));
        names.push(name.filter(|name| !tally.counters.contains(&index) || is_listed(name)));
    }
    Ok(names)
}

/// The columns to keep, and the number of rows. Decides what a repeat of the `header` is.
pub(super) fn survey(
    grid: &Grid,
    header: &mut Header,
    choose: Choose,
) -> Result<(Vec<Column>, usize), StageError> {
    let (options, mut tally) = (&grid.options, Tally::of(grid, header, choose)?);
    // Among numbers, a row of the names can only be the header of a joined file.
    if let Some(line) = tally.repeat.filter(|_| !tally.evidence.iter().any(Evidence::is_typed)) {
        if options.header_line.is_none() && options.names.is_empty() {
            let message = format!("line {line} equals the header, and could be data or a header");
            return Err(StageError::new(message).with_hint(format!(
                "remove it or, if it is data, read the file with `table.read` and `header_line: {}`",
                header.record.line()
            )));
        }
        header.repeats_are_data = true;
        tally = Tally::of(grid, header, choose)?;
    }
    let separator = grid.separator.unwrap_or(b',');
    let (proved, mut columns) = (Proved::by(&tally.evidence, separator), Vec::new());
    for (index, name) in names(grid, header, &tally)?.into_iter().enumerate() {
        let Some(name) = name else { continue };
        let decide = || tally.evidence[index].decide(&name, separator, options.decimal, proved);
        let keep = choose(&name);
        let cells = match keep {
            Keep::No => continue,
            Keep::Text => Type::Text,
            Keep::Label => decide().unwrap_or(Type::Text),
            Keep::Typed | Keep::Number => decide()?,
        };
        let padded = tally.padded[index] && keep != Keep::Text;
        let is_of_r = tally.gaps_of_r[index] && keep != Keep::Text;
        let has_empty_text = is_of_r || (tally.bare_gaps[index] && !tally.is_sheet);
        columns.push(Column { index, name, cells, padded, has_empty_text, is_of_r });
    }
    distinct(columns.iter().map(|column| column.name.as_str()))?;
    let numeric = columns.iter_mut().filter(|it| matches!(it.cells, Type::Whole | Type::Number(_)));
    let searched = numeric.map(|column| {
        let search = tally.evidence[column.index].search();
        (column, search)
    });
    let searched = searched.filter(|(_, search)| *search != Search::None).collect();
    keep_cells_apart(Body::open(grid, header)?, searched)?;
    Ok((columns, tally.rows))
}
