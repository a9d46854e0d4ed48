//! `report.sheet`: the rows of any table, in the report.

use arbiter_artifacts::table::Table;
use arbiter_stage::{
    Context, Declaration, Flow, Origin, Origins, ParamProblem, PortType, Ports, Stage, StageError,
};
use arbiter_tables::write_spreadsheet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::columns::{Choice, Shown};
use super::filter::{Filter, Order, top_problem};
use super::labels::Labels;
use super::rows::{Rows, at_most};
use super::{declaration, write_sheet};

const MOST_ROWS: usize = 100_000;
const MOST_COLUMNS: usize = 64;
const MOST_CELLS: usize = 1_000_000;
const CSV: &str = "table.csv";

/// Chosen rows and columns of any table, with their numbers formatted.
///
/// Wire one or more tables, under port names of your choice. Each gathered axis counts as a column,
/// and so does `port`. The output `table` is a sheet of text, of at most 100,000 rows, 64 columns
/// and a million cells, which the report shows and `arbiter run` prints.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sheet {
    /// The columns: each a name, or a mapping that also says how to show it. By default, the
    /// gathered axes and every column.
    #[serde(default)]
    columns: Vec<Choice<Shown>>,
    /// The rows to keep.
    #[serde(default, rename = "where")]
    filter: Filter,
    /// The column to sort by. By default, rows keep their order.
    #[serde(default)]
    sort: Option<String>,
    /// Which way `sort` sorts.
    #[serde(default)]
    order: Order,
    /// Shows only this many rows, from the first.
    #[serde(default)]
    top: Option<usize>,
    /// Whether the same rows, unrounded, also go to the output `table.csv`, for a spreadsheet.
    #[serde(default)]
    csv: bool,
    /// The title. By default, the node's name.
    #[serde(default)]
    title: String,
    /// A remark that the report shows under the table.
    #[serde(default)]
    note: String,
    /// What to show in place of a column's name or a cell's text: `{ f1: F1 }`.
    #[serde(default)]
    labels: Labels,
}

impl Sheet {
    /// The rows to show, in order.
    fn chosen(&self, rows: &Rows) -> Result<Vec<usize>, StageError> {
        Ok(match &self.sort {
            Some(name) => match rows.numbers(name) {
                Ok(values) => self.order.first(&values, self.top),
                Err(_) => self.order.first(&rows.texts(name)?, self.top),
            },
            None => (0..rows.count()).take(self.top.unwrap_or(usize::MAX)).collect(),
        })
    }
}

impl Stage for Sheet {
    const DECLARATION: Declaration = declaration("report.sheet");

    fn ports(&self) -> Ports {
        let ports = Ports::new().open(PortType::Table).output("table", PortType::Sheet);
        if self.csv { ports.output(CSV, PortType::File) } else { ports }
    }

    fn flow(&self) -> Flow {
        Flow::mixing()
    }

    fn origins(&self, context: &Context) -> Result<Option<Origins>, StageError> {
        if context.inputs.values().flatten().count() == 1 {
            return Ok(None);
        }
        let rows = Rows::read(context, &self.filter, &self.labels)?;
        let inputs = rows.inputs();
        let origin = |row: usize| vec![Origin { metric: None, inputs: vec![inputs[row]] }];
        Ok(Some(Origins(self.chosen(&rows)?.into_iter().map(origin).collect())))
    }

    fn validate(&self) -> Vec<ParamProblem> {
        let mut problems = Shown::problems("columns", &self.columns, MOST_COLUMNS);
        problems.extend(self.filter.problem().into_iter().chain(top_problem(self.top, MOST_ROWS)));
        problems
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let rows = Rows::read(context, &self.filter, &self.labels)?;
        let mut columns = Choice::all(&self.columns, Shown::named);
        if columns.is_empty() {
            columns = rows.names().into_iter().map(Shown::named).collect();
            at_most(columns.len(), MOST_COLUMNS, "columns", "choose some with `columns`")?;
        }
        let chosen = self.chosen(&rows)?;
        let hint = "choose some with `where` or `top`";
        at_most(chosen.len(), MOST_ROWS, "rows to show", hint)?;
        at_most(chosen.len() * columns.len(), MOST_CELLS, "cells to show", hint)?;
        let mut sheet = Vec::new();
        for column in &columns {
            sheet.push((column.heading(&self.labels), column.write(&rows, &chosen, &self.labels)?));
        }
        write_sheet(context, sheet, "columns")?;
        if self.csv {
            let mut exact = Vec::new();
            for column in &columns {
                let cells = column.exact(&rows, &chosen, &self.labels)?;
                exact.push((column.heading(&self.labels), cells));
            }
            write_spreadsheet(&Table::new(exact)?, context.output(CSV)?)?;
        }
        Ok(())
    }
}
