//! One sheet of an Excel workbook, as the records that a CSV file would give.

use std::fmt::Write;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;
use std::rc::Rc;

use arbiter_stage::StageError;
use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};

use super::body::{Grid, Source};
use super::names::quoted;
use super::options::ReadOptions;
use super::parts::COLUMN_LIMIT;
use super::record::Record;

/// The most bytes that the sheets unpack to, and the most that everything else does. Only the
/// sheets are read as a stream.
const SHEETS_LIMIT: u64 = 1 << 30;
const OTHERS_LIMIT: u64 = 128 << 20;
/// The most that a sheet's cells take in memory, at 8 bytes each and their text.
const CELLS_LIMIT: usize = 256 << 20;

type Workbook = Xlsx<BufReader<File>>;

fn damaged(cause: impl std::fmt::Display) -> StageError {
    StageError::new(format!("the workbook is cut off or damaged ({cause})"))
        .with_hint("fetch it again, or save it again as .xlsx or CSV")
}

fn too_large() -> StageError {
    StageError::new("the workbook is past the limits of its size").with_hint("save it as CSV")
}

/// Unpacks every member to its end, which bounds its size and tests its checksum.
fn open(path: &Path) -> Result<Workbook, StageError> {
    let mut archive = zip::ZipArchive::new(BufReader::new(File::open(path)?)).map_err(damaged)?;
    if archive.index_for_name("xl/workbook.xml").is_none() {
        return Err(StageError::new("the file is a zip archive, but no .xlsx workbook")
            .with_hint("unzip the table, or save the spreadsheet as .xlsx or CSV"));
    }
    let mut allowed = [OTHERS_LIMIT, SHEETS_LIMIT];
    for index in 0..archive.len() {
        let member = archive.by_index(index).map_err(damaged)?;
        let left = &mut allowed[usize::from(member.name_raw().starts_with(b"xl/worksheets/"))];
        let size = io::copy(&mut member.take(*left + 1), &mut io::sink()).map_err(damaged)?;
        *left = left.checked_sub(size).ok_or_else(too_large)?;
    }
    Xlsx::new(BufReader::new(File::open(path)?)).map_err(damaged)
}

/// The sheet that the options name, or else the only one that is shown and holds anything.
fn choose_sheet(workbook: &mut Workbook, options: &ReadOptions) -> Result<String, StageError> {
    let mut filled = Vec::new();
    for sheet in workbook.sheets_metadata().to_vec() {
        if options.sheet.as_ref() == Some(&sheet.name) {
            return Ok(sheet.name);
        } else if sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible {
            let mut cells = workbook.worksheet_cells_reader(&sheet.name).map_err(damaged)?;
            while let Some(cell) = cells.next_cell().map_err(damaged)? {
                if *cell.get_value() != DataRef::Empty {
                    filled.push(sheet.name);
                    break;
                }
            }
        }
    }
    let message = match (&options.sheet, &filled[..]) {
        (None, [only]) => return Ok(only.clone()),
        (None, []) => return Err(StageError::new("the workbook's sheets are empty or hidden")),
        (None, _) => format!("the workbook has {} sheets with cells", filled.len()),
        (Some(name), _) => format!("the workbook has no sheet {}", quoted(name)),
    };
    let names = Vec::from_iter(filled.iter().take(20).map(|name| quoted(name))).join(", ");
    let hint = format!("read it with `table.read`, and set `sheet` to one of {names}");
    Err(StageError::new(message).with_hint(hint))
}

/// In the order of ISO 8601, without the parts that the cell does not have.
fn time_text(time: ExcelDateTime) -> String {
    let text = match time.as_duration().filter(|_| time.is_duration()) {
        Some(duration) => Some(duration.to_string()),
        None if (0.0..1.0).contains(&time.as_f64()) => {
            time.as_datetime().map(|it| it.time().to_string())
        }
        None => time.as_datetime().map(|it| it.to_string()),
    };
    let text = text.unwrap_or_else(|| time.as_f64().to_string());
    text.strip_suffix(" 00:00:00").unwrap_or(&text).to_owned()
}

fn push(record: &mut Record, value: &DataRef) {
    let text = &mut record.text;
    // Writing to a string cannot fail.
    let _ = match value {
        DataRef::Empty => Ok(()),
        DataRef::Int(whole) => write!(text, "{whole}"),
        DataRef::Float(it) if it.fract() == 0.0 && it.abs() < 9e15 => write!(text, "{it}"),
        DataRef::Float(number) if number.abs() >= 1e15 => write!(text, "{number:e}"),
        DataRef::Float(number) => write!(text, "{number:?}"),
        DataRef::Bool(truth) => write!(text, "{truth}"),
        DataRef::Error(error) => write!(text, "{error}"),
        DataRef::DateTime(time) => text.write_str(&time_text(*time)),
        DataRef::DateTimeIso(it) | DataRef::DurationIso(it) | DataRef::String(it) => {
            text.write_str(it)
        }
        DataRef::SharedString(it) => text.write_str(it),
    };
    if matches!(value, DataRef::String(_) | DataRef::SharedString(_)) {
        record.quoted.push(record.len());
    }
    record.end_cell(b',');
}

/// Every row from the first to the last that has a cell, all of one width.
fn records(workbook: &mut Workbook, sheet: &str) -> Result<Vec<Record>, StageError> {
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
    let (mut records, mut width, mut bytes) = (Vec::<Record>::new(), 0, 0);
    while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(damaged)? {
        let (row, column) = (cell.pos.0 as usize, cell.pos.1 as usize);
        match (&cell.value, &cell.formula) {
            (DataRef::Empty, None) => continue,
            (DataRef::Empty, Some(_)) => {
                return Err(StageError::new(format!(
                    "line {} has a formula with no result",
                    row + 1
                ))
                .with_hint("open the workbook in a spreadsheet program, and save it"));
            }
            _ => width = width.max(column + 1),
        }
        let rows = records.len().max(row + 1);
        if width > COLUMN_LIMIT || bytes + rows * (size_of::<Record>() + 8 * width) > CELLS_LIMIT {
            return Err(too_large());
        }
        records.resize_with(rows, Record::default);
        let record = &mut records[row];
        if record.len() > column {
            return Err(damaged("its cells are out of order"));
        }
        let before = record.text.len();
        (record.len()..column).for_each(|_| record.end_cell(b','));
        push(record, &cell.value);
        bytes += record.text.len() - before;
    }
    for (line, record) in (1..).zip(&mut records) {
        record.line = line;
        (record.len()..width).for_each(|_| record.end_cell(b','));
    }
    Ok(records.into_iter().skip_while(|record| record.filled() == 0).collect())
}

pub(super) fn grid(path: &Path, options: &ReadOptions) -> Result<Grid, StageError> {
    let mut records = StageError::contain(|| {
        let mut workbook = open(path)?;
        let sheet = choose_sheet(&mut workbook, options)?;
        records(&mut workbook, &sheet)
    })?;
    records.retain(|record| record.line() >= options.header_line.unwrap_or(0));
    let records = Rc::new(records);
    let open = move || -> Result<Source, StageError> {
        let (records, mut rows) = (records.clone(), 0..records.len());
        Ok(Box::new(move |record| {
            Ok(rows.next().map(|it| record.clone_from(&records[it])).is_some())
        }))
    };
    Ok(Grid { open: Box::new(open), separator: None, options: options.clone() })
}
