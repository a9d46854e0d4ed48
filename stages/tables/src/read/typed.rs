//! Delimited text to typed columns, in two passes: one to find the types, one to convert.

use std::io::BufRead;
use std::sync::Arc;

use arbiter_artifacts::table::Table;
use arbiter_artifacts::table::arrow::array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, StringArray,
};
use arbiter_stage::StageError;

use super::delimited::Splitter;
use super::infer::{Evidence, Type, proved};
use super::layout::Layout;
use super::names::{distinct, quoted};
use super::number::{is_missing, lone_number, parse_bool, parse_whole};
use super::parts::{Choose, Keep, PART_BYTES, PART_ROWS, Rows, assemble, until_done};
use super::{Content, ReadOptions, Record};

const HEADER_HINT: &str =
    "read the file with `table.read`, and set `header_line`, or `names` if it has no header";

/// The records below the header, each as wide as it.
struct Body {
    splitter: Splitter<Box<dyn BufRead + Send>>,
    names: Vec<String>,
    /// The cells that a row must have: those up to the last name.
    needed: usize,
}

impl Body {
    fn open(content: Content, layout: Layout, options: &ReadOptions) -> Result<Self, StageError> {
        let mut splitter = Splitter::new(content.text, layout.separator);
        if !options.names.is_empty() {
            return Ok(Self {
                splitter,
                names: options.names.clone(),
                needed: options.names.len(),
            });
        }
        let (mut header, mut passed) = (Record::default(), 0);
        loop {
            if !splitter.read(&mut header)? {
                return Err(StageError::new("the file ends before any header"));
            }
            if options.header_line.map_or(passed == layout.titles, |line| header.line() >= line) {
                break;
            }
            passed += 1;
        }
        let names: Vec<String> = header.iter().map(|name| name.trim().to_owned()).collect();
        if options.header_line.is_none() {
            refuse_numbers(&names, header.line(), passed > 0)?;
        }
        Ok(Self { splitter, names, needed: header.filled() })
    }

    fn read(&mut self, record: &mut Record) -> Result<bool, StageError> {
        while self.splitter.read(record)? {
            let (cells, width) = (record.len(), self.names.len());
            if cells < self.needed || (cells > width && record.filled() > width) {
                let (line, start) = (record.line(), quoted(record.get(0).unwrap_or_default()));
                let cells = if cells == 1 { "1 cell".to_owned() } else { format!("{cells} cells") };
                return Err(StageError::new(format!(
                    "line {line}, which starts with {start}, has {cells}, but the header has {width}"
                ))
                .with_hint(
                    "mend or remove the line, and quote cells that hold the separator; \
                     `table.read` also takes `separator` and `header_line`",
                ));
            }
            // Files that were joined end to end repeat their header.
            let cells = record.iter().map(|cell| cell.trim_start_matches('\u{feff}').trim());
            if width == 1 || !cells.eq(&self.names) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// A first row of data must not pass for the header, nor a header for a title.
fn refuse_numbers(names: &[String], line: u64, below_title: bool) -> Result<(), StageError> {
    let named = || names.iter().filter(|name| !name.is_empty());
    // pandas numbers the columns that have no names.
    if named().count() > 1 && named().enumerate().all(|(index, name)| *name == index.to_string()) {
        return Ok(());
    }
    let is_number = |name: &&String| name.contains(char::is_numeric) && lone_number(name).is_ok();
    let is_fraction = |name: &&String| is_number(name) && parse_whole(name).is_none();
    let doubtful = below_title || named().next().is_some_and(|first| is_number(&first));
    match named().find(|name| is_fraction(name) || (doubtful && is_number(name))) {
        Some(name) => Err(StageError::new(format!(
            "line {line} should name the columns, but holds the number {}",
            quoted(name)
        ))
        .with_hint(HEADER_HINT)),
        None => Ok(()),
    }
}

struct Column {
    index: usize,
    name: String,
    cells: Type,
}

/// What the rows say of each column. A row of units below the header, or of totals at the end,
/// would quietly turn numbers into text or count as data, so both are refused.
fn weigh(body: &mut Body, choose: Choose) -> Result<Vec<Evidence>, StageError> {
    let mut evidence: Vec<Evidence> = body.names.iter().map(|name| Evidence::new(name)).collect();
    let see = |evidence: &mut [Evidence], record: &Record| {
        let cells = evidence.iter_mut().zip(record.iter());
        cells.for_each(|(column, cell)| column.see(record.line(), cell));
    };
    let refuse = |line: u64, what: &str, name: &str| {
        let hint =
            format!("remove it or, if it is data, give `table.read` {} under `text`", quoted(name));
        Err(StageError::new(format!("line {line} looks like a row of {what}")).with_hint(hint))
    };
    let (mut first, mut record, mut totals) = (Record::default(), Record::default(), None);
    body.read(&mut first)?;
    while body.read(&mut record)? {
        let label = record.get(0).unwrap_or_default().trim();
        let has_gap = || record.iter().any(str::is_empty);
        let is_total = matches!(label, "Total" | "TOTAL" | "Totals" | "Grand Total" | "Sum");
        totals = (is_total && (evidence[0].is_numeric() || has_gap())).then_some(record.line());
        see(&mut evidence, &record);
    }
    let is_typed = |index: &usize| choose(&body.names[*index]) == Keep::Typed;
    if let Some(line) = totals.filter(|_| is_typed(&0)) {
        return refuse(line, "totals", &body.names[0]);
    }
    let is_word = |index: &usize| {
        first
            .get(*index)
            .map(str::trim)
            .is_some_and(|cell| !is_missing(cell) && lone_number(cell).is_err())
    };
    let numeric = (0..evidence.len()).filter(|index| evidence[*index].is_numeric());
    let spoiled: Vec<usize> = numeric.filter(is_word).filter(is_typed).collect();
    if spoiled.len() > 1
        && !first.iter().any(|cell| cell.trim().ends_with(|c: char| c.is_ascii_digit()))
    {
        return refuse(first.line(), "units", &body.names[spoiled[0]]);
    }
    see(&mut evidence, &first);
    Ok(evidence)
}

fn survey(
    mut body: Body,
    separator: u8,
    options: &ReadOptions,
    choose: Choose,
) -> Result<Vec<Column>, StageError> {
    let evidence = weigh(&mut body, choose)?;
    let proved = proved(evidence.iter(), separator);
    let mut columns = Vec::new();
    for (index, (name, evidence)) in body.names.iter().zip(&evidence).enumerate() {
        let name = match name.as_str() {
            "" if evidence.is_blank() => continue,
            // pandas writes its index without a name, and reads that back as `Unnamed: 0`.
            "" | "Unnamed: 0" if index <= 1 && evidence.is_whole() => continue,
            "" if index == 0 => "index",
            "" => {
                let message = format!("column {} holds values but has no name", index + 1);
                return Err(StageError::new(message).with_hint(HEADER_HINT));
            }
            name => name,
        };
        let cells = match choose(name) {
            Keep::No => continue,
            Keep::Text => Type::Verbatim,
            Keep::Typed => evidence.decide(name, separator, options.decimal, proved)?,
        };
        columns.push(Column { index, name: name.to_owned(), cells });
    }
    distinct(columns.iter().map(|column| column.name.as_str()))?;
    Ok(columns)
}

fn convert(records: &[Record], columns: &[Column]) -> Result<Table, StageError> {
    let array = |column: &Column| -> ArrayRef {
        let written = records.iter().map(|record| record.get(column.index).unwrap_or_default());
        let trimmed = written.clone().map(str::trim);
        let text = |cell| Some(cell).filter(|cell: &&str| !cell.is_empty());
        match column.cells {
            Type::Bool => Arc::new(trimmed.map(parse_bool).collect::<BooleanArray>()),
            Type::Whole => Arc::new(trimmed.map(parse_whole).collect::<Int64Array>()),
            Type::Number(mark) => {
                let number = |cell| if is_missing(cell) { None } else { mark.parse(cell) };
                Arc::new(trimmed.map(number).collect::<Float64Array>())
            }
            Type::Trimmed => Arc::new(trimmed.map(text).collect::<StringArray>()),
            Type::Verbatim => Arc::new(written.map(text).collect::<StringArray>()),
        }
    };
    assemble(columns.iter().map(|column| (column.name.clone(), array(column))).collect())
}

pub(super) fn rows(
    first: Content,
    second: Content,
    options: &ReadOptions,
    choose: Choose,
) -> Result<Rows, StageError> {
    let layout = Layout::of(&first, options.separator);
    let columns = survey(Body::open(first, layout, options)?, layout.separator, options, choose)?;
    let mut body = Body::open(second, layout, options)?;
    let empty = convert(&[], &columns)?;
    let next = move || {
        let (mut records, mut record, mut bytes) = (Vec::new(), Record::default(), 0);
        while records.len() < PART_ROWS && bytes < PART_BYTES && body.read(&mut record)? {
            bytes += record.bytes() + 8 * record.len();
            records.push(record.clone());
        }
        (!records.is_empty()).then(|| convert(&records, &columns)).transpose()
    };
    Ok(Rows { empty, parts: until_done(next) })
}
