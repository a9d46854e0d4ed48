//! The kinds that make sheets and figures, and the parameters that they share.

mod arms;
pub mod bars;
pub mod boards;
mod columns;
pub mod curves;
mod filter;
pub mod heatmap;
pub mod histograms;
pub mod network;
pub mod panels;
pub mod points;
mod rows;
pub mod scatter;
pub mod sheet;
pub mod table;

use std::collections::BTreeMap;

use arbiter_artifacts::table::{Table, column};
use arbiter_stage::{Context, Declaration, Level, ParamProblem, Phase, StageError, closest};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::rows::{Groups, Rows, at_most};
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

/// One name, or a list of names.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a name or a list of names")]
enum Names {
    One(String),
    Many(Vec<String>),
}

impl Names {
    fn all(&self) -> &[String] {
        match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::Many(names) => names,
        }
    }

    /// The names in a parameter that may be left out.
    fn of(names: &Option<Self>) -> &[String] {
        names.as_ref().map_or(&[], Self::all)
    }

    fn problem(&self, param: &str, fewest: usize) -> Option<ParamProblem> {
        const MOST: usize = 8;
        let names = self.all();
        if !(fewest..=MOST).contains(&names.len()) {
            let message = format!("`{param}` takes {fewest} to {MOST} names, not {}", names.len());
            return Some(ParamProblem::new(param, message));
        }
        let (_, name) = names.iter().enumerate().find(|(at, name)| names[..*at].contains(name))?;
        Some(ParamProblem::new(param, format!("`{param}` names `{name}` twice")))
    }
}

/// What to show in place of the name of an axis, a value, a port, a metric or a column.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
struct Labels(BTreeMap<String, String>);

impl Labels {
    fn of(&self, name: &str) -> String {
        crate::text::shorten(self.whole(name), 200)
    }

    /// As [`Labels::of`], but not cut short.
    fn whole<'a>(&'a self, name: &'a str) -> &'a str {
        self.0.get(name).map_or(name, String::as_str)
    }

    /// The label that the plan gives an axis, or else that of its column.
    fn axis(&self, given: &Option<String>, column: &str) -> String {
        given.clone().unwrap_or_else(|| self.of(column))
    }

    /// `a and b`
    fn list(&self, names: &[String]) -> String {
        crate::text::listed(&names.iter().map(|name| self.of(name)).collect::<Vec<_>>())
    }

    /// The label of a value that stands without its axis. A number would mean little there, so it
    /// keeps the axis's name: `rate 0.1`.
    fn alone(&self, axis: &str, value: &str) -> String {
        let label = self.of(value);
        let bare = label.parse::<f64>().is_ok() || label.parse::<bool>().is_ok();
        if bare { format!("{} {label}", self.of(axis)) } else { label }
    }
}

/// The error for a name that the inputs lack, with the likeliest meaning as its hint.
fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> StageError {
    let known: std::collections::BTreeSet<&str> = known.into_iter().collect();
    let hint = match closest(name, known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None if known.is_empty() => "wire the inputs through `gather` to see their axes".to_owned(),
        None => {
            let some: Vec<&str> = known.iter().copied().take(30).collect();
            format!("the inputs have: {}", some.join(", "))
        }
    };
    StageError::new(format!("no input has the {what} `{name}`")).with_hint(hint)
}

/// Where an input came from, for a message: ``port `scores` at arm=gru, seed=17``.
fn place(port: &str, input: &arbiter_stage::Input) -> String {
    let spell = |axis: &arbiter_artifacts::Coordinate| {
        format!("{}={}", axis.name, arbiter_artifacts::plain_text(&axis.value))
    };
    let cell: Vec<String> = input.axes.iter().map(spell).collect();
    if cell.is_empty() {
        format!("port `{port}`")
    } else {
        format!("port `{port}` at {}", cell.join(", "))
    }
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
fn or(given: &str, usual: String) -> String {
    if given.is_empty() { usual } else { given.to_owned() }
}

/// A figure's remark that it shows only some of what there is.
fn first_of(shown: usize, all: usize) -> String {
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

fn write_blank(context: &Context, title: &str) -> Result<(), StageError> {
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
