//! `arbiter predict --table`: a tabular model's answers for a user's file.
#![cfg_attr(not(feature = "models"), allow(dead_code, unused_imports))]

use std::path::{Path, PathBuf};

use arbiter_artifacts::printable;
use arbiter_artifacts::table::Table;
use arbiter_stage::{Stage, StageError};
use arbiter_tables::{Decimal, ReadOptions, write_spreadsheet};
use serde_json::Value;

use crate::app::Loaded;
use crate::failure::{Failure, Outcome, exit};
use crate::print;

#[derive(clap::Args)]
#[command(next_help_heading = "For a table")]
pub(super) struct TableOptions {
    /// Rows for a tabular model to predict: CSV, TSV, JSON, Excel, Feather or Parquet
    #[arg(long, group = "questions", value_name = "FILE")]
    table: Option<PathBuf>,
    /// Write the predictions to this file: Parquet if its name ends so, and otherwise CSV
    #[arg(long, requires = "table", value_name = "FILE")]
    out: Option<PathBuf>,
    /// Let --out replace a file that holds something else
    #[arg(long, requires = "out")]
    overwrite: bool,
    /// The character between cells, if the file leaves that in doubt
    #[arg(long, requires = "table", value_name = "CHAR")]
    separator: Option<char>,
    /// The decimal mark, if the file leaves that in doubt
    #[arg(long, requires = "table", value_name = "MARK", value_parser = [".", ","])]
    decimal: Option<String>,
    /// The text's encoding, such as windows-1252, if it is neither UTF-8 nor UTF-16
    #[arg(long, requires = "table", value_name = "NAME")]
    encoding: Option<String>,
    /// The line that holds the column names, counted from 1
    #[arg(long, requires = "table", value_name = "N")]
    header_line: Option<u64>,
    /// The sheet to read, if a workbook has several
    #[arg(long, requires = "table", value_name = "NAME")]
    sheet: Option<String>,
}

impl TableOptions {
    #[cfg(not(feature = "models"))]
    pub fn answer(&self, _: &Loaded) -> Outcome {
        Err(arbiter_learn::without_burn().into())
    }

    #[cfg(feature = "models")]
    pub fn answer(&self, model: &Loaded) -> Outcome {
        let Loaded { ref trained, device, brief, .. } = *model;
        let compute = arbiter_learn::Compute::new(device, crate::all_cores())?;
        let Some(predictor) = arbiter_mlp::TablePredictor::new(&trained.model, compute)? else {
            let name = printable(&trained.node.name);
            return Err(Failure::call(format!(
                "--table is for a `model.mlp`, and `{name}` is none"
            ))
            .hint("choose another model with --node"));
        };
        let path = self.table.as_deref().unwrap_or(Path::new(""));
        let in_file = |error| with_flags(error).at(print::path(path));
        let parts = predictor.predict(path, &self.read_options()?).map_err(in_file)?;
        let parts = parts.collect::<Result<Vec<Table>, _>>().map_err(in_file)?;
        let table = parts[0].concat(&parts[1..]).map_err(StageError::from)?;
        predictor.unseen().iter().for_each(|note| print::note(note));
        match &self.out {
            Some(out) => write(&table, out, self.overwrite)?,
            None if brief => print_for_reading(&table)?,
            None => parts.iter().filter(|part| part.rows() > 0).try_for_each(print_as_json)?,
        }
        Ok(exit::SUCCESS)
    }

    fn read_options(&self) -> Result<ReadOptions, Failure> {
        let mut options = ReadOptions::default();
        let mark = |mark: &str| if mark == "," { Decimal::Comma } else { Decimal::Point };
        (options.separator, options.decimal) = (self.separator, self.decimal.as_deref().map(mark));
        (options.encoding, options.header_line) = (self.encoding.clone(), self.header_line);
        options.sheet = self.sheet.clone();
        match options.validate().pop() {
            Some(problem) => Err(Failure::call(problem.message).hint(problem.hint.as_deref())),
            None => Ok(options),
        }
    }
}

/// The reader's advice is about a plan, and here its options are flags.
fn with_flags(error: StageError) -> StageError {
    match error.hint() {
        Some(hint) if hint.contains("`table.read`") => error.with_hint(
            "mend the file, or say how it is written with --decimal, --separator, --encoding, \
             --header-line or --sheet",
        ),
        _ => error,
    }
}

fn write(table: &Table, out: &Path, overwrite: bool) -> Result<(), Failure> {
    if out.extension().is_some_and(|it| it.eq_ignore_ascii_case("xlsx")) {
        return Err(Failure::call("--out cannot write a workbook")
            .hint("name a .csv file, which Excel opens"));
    }
    let encoded = || -> Result<Vec<u8>, StageError> {
        let file = tempfile::NamedTempFile::new()?;
        match out.extension().is_some_and(|it| it.eq_ignore_ascii_case("parquet")) {
            true => table.write(file.path())?,
            false => write_spreadsheet(table, file.path())?,
        }
        Ok(std::fs::read(file.path())?)
    };
    arbiter_bundle::write_file(out, &encoded()?, &|_| overwrite)?;
    let rows = print::count(table.rows(), "prediction");
    print::message(&format!("wrote {rows} to {}", print::path(out)));
    Ok(())
}

/// Each column's cells, as numbers, truth values or text.
fn cells(table: &Table) -> Result<Vec<Vec<Value>>, StageError> {
    let mut columns = Vec::new();
    for (name, array) in table.columns() {
        let is_text = !array.data_type().is_numeric() && table.get::<Option<bool>>(name).is_err();
        let value = |text: String| match is_text {
            true => Value::String(text),
            false => serde_json::from_str(&text).unwrap_or(Value::String(text)),
        };
        columns.push(table.display(name)?.into_iter().map(|it| it.map(value).into()).collect());
    }
    Ok(columns)
}

fn print_as_json(table: &Table) -> Result<(), Failure> {
    let (names, columns) = (table.names(), cells(table)?);
    let line = |row: usize| {
        let cells = names.iter().zip(&columns).map(|(name, cells)| (*name, cells[row].clone()));
        Value::from_iter(cells).to_string()
    };
    print::json_text(&Vec::from_iter((0..table.rows()).map(line)).join("\n"))
}

fn print_for_reading(table: &Table) -> Result<(), Failure> {
    let columns = cells(table)?;
    let text = |cell: &Value| match cell {
        Value::Null => String::new(),
        _ if cell.is_f64() => print::number(cell.as_f64()),
        _ => arbiter_artifacts::plain_text(cell),
    };
    let rows = (0..table.rows()).map(|row| columns.iter().map(|it| text(&it[row])).collect());
    print::line(&print::table(&table.names(), &Vec::from_iter(rows)))
}
