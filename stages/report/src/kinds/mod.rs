//! The kinds that make sheets and figures, and the parameters that they share.

mod arms;
pub(crate) mod bars;
mod columns;
pub(crate) mod curves;
pub mod filter;
pub(crate) mod heatmap;
pub(crate) mod histograms;
mod labels;
pub(crate) mod network;
pub(crate) mod panels;
mod part;
pub(crate) mod points;
pub mod rows;
pub(crate) mod scatter;
pub(crate) mod sheet;
pub(crate) mod table;

use arbiter_artifacts::table::{Table, column};
use arbiter_stage::{Context, Declaration, Level, Phase, StageError};
pub use labels::{Labels, Names};
use rows::{Groups, Rows, at_most};

use crate::chart::{Colour, Mark, Symbol};
use crate::number::whole;

const fn declaration(name: &'static str) -> Declaration {
    Declaration::new(name, Phase::Report, Level::Results, env!("ARBITER_CODE"))
}

fn value() -> String {
    "value".to_owned()
}

fn yes() -> bool {
    true
}

/// The rows' series, which are few enough for a colour each.
fn series(rows: &Rows, by: &Option<Names>) -> Result<Groups, StageError> {
    let series = rows.groups(Names::of(by), false)?;
    let hint = "name fewer columns in `by`, or choose rows with `where`";
    at_most(series.names.len(), Colour::DISTINCT, "colours", hint).map(|()| series)
}

/// An entry for each series that has a name, with the symbol for its index and its colour.
fn legend(series: &Groups, symbol: fn(usize, Colour) -> Symbol) -> Vec<(Symbol, String)> {
    let named = series.names.iter().cloned().enumerate().filter(|(_, name)| !name.is_empty());
    named.map(|(index, name)| (symbol(index, Colour::nth(index, Colour::DISTINCT)), name)).collect()
}

/// What makes the axes hold the parameters `x_range` and `y_range`.
fn room(x: Option<[f64; 2]>, y: Option<[f64; 2]>) -> Mark {
    Mark::Room(x.into_iter().flatten().collect(), y.into_iter().flatten().collect())
}

/// The plan's text, unless it is empty.
pub fn or(given: &str, usual: String) -> String {
    if given.is_empty() { usual } else { given.to_owned() }
}

/// A figure's remark that it shows only some of what there is.
pub fn first_of(shown: usize, all: usize) -> String {
    if shown < all {
        format!("The first {} of {}.", whole(shown), whole(all))
    } else {
        String::new()
    }
}

/// A figure's remark on the rows that it could not draw.
fn left_out(rows: usize) -> String {
    if rows == 0 {
        String::new()
    } else {
        format!("Rows that these axes cannot show: {}.", whole(rows))
    }
}

fn write_figure(context: &Context, svg: String) -> Result<(), StageError> {
    Ok(std::fs::write(context.output("figure")?, svg)?)
}

/// Writes the output `figure` as a title and the remark that there is nothing to show.
pub fn write_blank(context: &Context, title: &str) -> Result<(), StageError> {
    write_figure(context, crate::chart::blank(title, "There is no row to show.")?)
}

/// Writes the output `table` from headings and cells. `param` is where the plan chooses them.
fn write_sheet(
    context: &Context,
    sheet: Vec<(String, Vec<String>)>,
    param: &str,
) -> Result<(), StageError> {
    for (at, (heading, _)) in sheet.iter().enumerate() {
        if sheet[..at].iter().any(|(earlier, _)| earlier == heading) {
            let error = StageError::new(format!("two columns have the heading `{heading}`"));
            return Err(error.with_hint(format!("give one of them a `label` under `{param}`")));
        }
    }
    let sheet = sheet.into_iter().map(|(heading, cells)| (heading, column(cells)));
    Ok(Table::new(sheet)?.write(context.output("table")?)?)
}
