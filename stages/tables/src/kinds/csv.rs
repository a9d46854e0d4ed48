//! Tables as CSV, and the `table.csv` kind.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use arbiter_artifacts::table::Table;
use arbiter_stage::{
    Columns, Context, Declaration, Flow, Level, ParamProblem, Phase, PortType, Ports, Stage,
    StageError,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{open, scan};
use crate::column_name;

/// Writes `table` to `file` as plain CSV, for a command that cannot read Parquet or for a
/// spreadsheet: UTF-8, a header, commas, and decimal points.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Csv {
    /// Columns to leave out, such as the answers to a test.
    without: Vec<String>,
    /// Whether text that a spreadsheet would run as a formula gets an apostrophe before it. By
    /// default it does if no stage reads the file, and a stage gets every cell as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    for_people: Option<bool>,
}

/// Empty text is quoted, and an empty cell is not, unless that would leave a blank line.
fn write_line<'a>(
    file: &mut impl Write,
    cells: impl ExactSizeIterator<Item = Option<&'a str>>,
) -> io::Result<()> {
    let alone = cells.len() == 1;
    for (index, cell) in cells.enumerate() {
        file.write_all(if index == 0 { b"" } else { b"," })?;
        match cell.or(alone.then_some("")) {
            Some(text)
                if text.is_empty() || text.contains([',', ';', '\t', '|', '"', '\r', '\n']) =>
            {
                write!(file, "\"{}\"", text.replace('"', "\"\""))?;
            }
            plain => file.write_all(plain.unwrap_or_default().as_bytes())?,
        }
    }
    file.write_all(b"\n")
}

/// Text that a spreadsheet would take for a formula, with an apostrophe before it.
fn as_text(text: String) -> String {
    match text.trim_start_matches(' ').chars().next() {
        Some('=' | '+' | '-' | '@' | '\t' | '\r') => format!("'{text}"),
        _ => text,
    }
}

/// A signed number is no formula, whatever the type of its column.
fn as_text_or_number(cell: String) -> String {
    if cell.parse::<f64>().is_ok() { cell } else { as_text(cell) }
}

/// One line of CSV for people, in which text stays text.
pub fn spreadsheet_line(cells: impl IntoIterator<Item = String>) -> String {
    let (cells, mut line) = (Vec::from_iter(cells.into_iter().map(as_text_or_number)), Vec::new());
    let cells = cells.iter().map(|cell| Some(cell.as_str()).filter(|cell| !cell.is_empty()));
    write_line(&mut line, cells).expect("memory can be written to");
    String::from_utf8_lossy(&line).into_owned()
}

/// Writes a table as CSV for people, in which text stays text.
pub fn write_spreadsheet(table: &Table, path: &Path) -> Result<(), StageError> {
    let mut columns = Vec::new();
    for (name, array) in table.columns() {
        let guard = |cell| if array.data_type().is_numeric() { cell } else { as_text(cell) };
        let cells = table.display(name)?.into_iter().map(|cell| cell.map(guard));
        columns.push(Vec::from_iter([Some(as_text(name.to_owned()))].into_iter().chain(cells)));
    }
    let mut file = BufWriter::new(File::create(path)?);
    for row in 0..=table.rows() {
        write_line(&mut file, columns.iter().map(|cells| cells[row].as_deref()))?;
    }
    Ok(file.flush()?)
}

impl Csv {
    fn kept(&self, table: &Table) -> Result<Vec<String>, StageError> {
        let mut names = table.names();
        for name in &self.without {
            let name = column_name(table, name)?;
            names.retain(|kept| *kept != name);
        }
        if names.is_empty() {
            return Err(StageError::new("`without` leaves no column to write"));
        }
        Ok(names.into_iter().map(str::to_owned).collect())
    }
}

impl Stage for Csv {
    const DECLARATION: Declaration =
        Declaration::new("table.csv", Phase::Data, Level::Results, env!("ARBITER_CODE"));

    fn ports(&self) -> Ports {
        Ports::new().input("table", PortType::Table).output("file", PortType::File)
    }

    fn flow(&self) -> Flow {
        Flow::mixing().copy("file", "table", Columns::without(&self.without))
    }

    fn validate(&self) -> Vec<ParamProblem> {
        let problem = ParamProblem::new("without", "a table has at most 10,000 columns");
        (self.without.len() > 10_000).then_some(problem).into_iter().collect()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let rows = open(context.input("table")?)?;
        let names = self.kept(rows.empty())?;
        let mut file = BufWriter::new(File::create(context.output("file")?)?);
        let guard = |cell: String| match self.for_people {
            Some(true) => as_text_or_number(cell),
            _ => cell,
        };
        let header = Vec::from_iter(names.iter().cloned().map(guard));
        write_line(&mut file, header.iter().map(|name| Some(name.as_str())))?;
        scan(rows, context, |part, _| {
            let guarded =
                |cells: Vec<Option<_>>| Vec::from_iter(cells.into_iter().map(|it| it.map(guard)));
            let columns = names.iter().map(|name| part.display(name).map(guarded));
            let columns = columns.collect::<Result<Vec<_>, _>>()?;
            let line =
                |row: usize| write_line(&mut file, columns.iter().map(|it| it[row].as_deref()));
            Ok((0..part.rows()).try_for_each(line)?)
        })?;
        Ok(file.flush()?)
    }
}
