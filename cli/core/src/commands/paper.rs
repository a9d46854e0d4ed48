//! `arbiter show --format`.

use arbiter_engine::{find_nodes, find_output};
use arbiter_report::paper::{Table, results};
use arbiter_tables::{ReadOptions, Rows};

use crate::app::{App, OpenRun};
use crate::failure::Failure;
use crate::print;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Format {
    /// A `table` environment that needs no package
    #[value(alias = "tex")]
    Latex,
    /// A table as GitHub and Pandoc read it
    #[value(alias = "md")]
    Markdown,
    /// For a spreadsheet
    Csv,
}

/// Prints the tables of the run, or of what `what` names. `rows` limits those of a plain table.
pub(super) fn show(
    app: &App,
    run: &OpenRun,
    what: Option<&str>,
    format: Format,
    rows: Option<usize>,
) -> Result<(), Failure> {
    let tables = tables(app, run, what, format, rows)?;
    if tables.is_empty() {
        let message = format!("{} has no sheet, metric or criterion", what.unwrap_or("the run"));
        return Err(Failure::call(message).hint("name any other table as NODE.OUTPUT"));
    }
    if format == Format::Csv && tables.len() > 1 {
        let message = format!("there are {} tables, and a CSV file holds one", tables.len());
        let hint = format!("name one, such as '{}'", tables[0].label);
        return Err(Failure::call(message).hint(hint.as_str()));
    }
    let text = |table: &Table| match format {
        Format::Latex => table.latex(run.id),
        Format::Markdown => table.markdown(),
        Format::Csv => table.csv(),
    };
    print::line(Vec::from_iter(tables.iter().map(text)).join("\n").trim_end_matches('\n'))
}

fn tables(
    app: &App,
    run: &OpenRun,
    what: Option<&str>,
    format: Format,
    rows: Option<usize>,
) -> Result<Vec<Table>, Failure> {
    let (nodes, port) = match what {
        Some(what) => find_nodes(&run.manifest, what)?,
        None => (run.manifest.nodes.iter().collect(), None),
    };
    if let Some((what, _)) = what.zip(port) {
        let (.., output) = find_output(&run.manifest, what)?;
        if !output.port_type.is_in_summary() {
            let table = Rows::open(run.file(output)?, &ReadOptions::default())?.read_all()?;
            return Ok(vec![Table::of_rows(what, &table, rows.unwrap_or(usize::MAX))?]);
        }
    }
    // A spreadsheet gets every digit.
    let number = |value: Option<f64>| match format {
        Format::Csv => value.map(|value| value.to_string()).unwrap_or_default(),
        _ => print::number(value),
    };
    Ok(results(&run.results(app)?, &nodes, &number))
}
