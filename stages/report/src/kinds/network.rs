//! `report.network`: a diagram of a network's layers.

use std::rc::Rc;

use arbiter_stage::{Context, Declaration, Flow, ParamProblem, PortType, Ports, Stage, StageError};
use arbiter_tables::quoted;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::filter::Filter;
use super::labels::Labels;
use super::rows::{Rows, at_most};
use super::{declaration, or, write_blank, write_figure};
use crate::chart::stack::{Block, Layer, Stack};
use crate::number::grouped;

const MOST_LAYERS: usize = 60;
/// Every whole number up to this is exact as a float.
const LARGEST: f64 = 1e15;

/// A diagram of a network: a box for each layer, with its output shape and its parameters, and a
/// frame around each block that repeats.
///
/// Wire a table with a row for each layer, from the input on, under a port name of your choice.
/// The diagram states the total, the sum of `parameters` times `repeat`. Only `layer` must be there;
/// the other columns are used if the table has them. The output `figure` is an SVG of at most 60 layers.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Network {
    /// The column with each layer's name. By default, `layer`.
    #[serde(default)]
    layer: Option<String>,
    /// The column with a remark under the name. By default, `detail`.
    #[serde(default)]
    detail: Option<String>,
    /// The column with the shape of the layer's output, as text. By default, `shape`.
    #[serde(default)]
    shape: Option<String>,
    /// The column with the parameters of one repetition of the layer. By default, `parameters`.
    #[serde(default)]
    parameters: Option<String>,
    /// The column with the name of the layer's block. Consecutive rows that agree in it and in
    /// `repeat` are framed together. By default, `block`.
    #[serde(default)]
    block: Option<String>,
    /// The column that says how often the block, or the lone layer, occurs. By default, `repeat`.
    #[serde(default)]
    repeat: Option<String>,
    /// The column with the layer's branch. Branches stand side by side, with no arrow between
    /// them. By default, `branch`.
    #[serde(default)]
    branch: Option<String>,
    /// The rows to keep.
    #[serde(default, rename = "where")]
    filter: Filter,
    /// The title. By default, "Architecture".
    #[serde(default)]
    title: String,
    /// A remark that the report shows under the diagram.
    #[serde(default)]
    note: String,
    /// What to show in place of a cell's text, or of the headings `output` and `parameters`.
    #[serde(default)]
    labels: Labels,
}

/// The column that the plan names or else, if the table has it, the usual one.
fn chosen(rows: &Rows, given: &Option<String>, usual: &str) -> Option<String> {
    given.clone().or_else(|| rows.has(usual).then(|| usual.to_owned()))
}

/// A column of whole numbers from `least` on, in which an empty cell is `least`.
fn counts(rows: &Rows, name: Option<String>, least: u128) -> Result<Vec<u128>, StageError> {
    let count = |(row, cell): (usize, Option<f64>)| match cell {
        None => Ok(least),
        Some(it) if it.fract() == 0.0 && (least as f64..=LARGEST).contains(&it) => Ok(it as u128),
        Some(_) => {
            let name = quoted(name.as_deref().unwrap_or_default());
            let message = format!("{name} must be a whole number from {least} to 1e15");
            Err(rows.locate(row, StageError::new(message)))
        }
    };
    rows.optional(name.as_ref(), Rows::numbers)?.into_iter().enumerate().map(count).collect()
}

impl Stage for Network {
    const DECLARATION: Declaration = declaration("report.network");

    fn ports(&self) -> Ports {
        Ports::new().open(PortType::Table).output("figure", PortType::Figure)
    }

    fn flow(&self) -> Flow {
        Flow::mixing()
    }

    fn validate(&self) -> Vec<ParamProblem> {
        self.filter.problem().into_iter().collect()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let rows = Rows::read(context, &self.filter, &self.labels)?;
        at_most(rows.count(), MOST_LAYERS, "layers", "list a block once, with `repeat`")?;
        let texts = |given, usual| rows.optional(chosen(&rows, given, usual).as_ref(), Rows::texts);
        let names = rows.texts(self.layer.as_deref().unwrap_or("layer"))?;
        let (details, shapes) = (texts(&self.detail, "detail")?, texts(&self.shape, "shape")?);
        let blocks = texts(&self.block, "block")?;
        let parameters = counts(&rows, chosen(&rows, &self.parameters, "parameters"), 0)?;
        let repeats = counts(&rows, chosen(&rows, &self.repeat, "repeat"), 1)?;

        let text = |cell: &Option<Rc<str>>| self.labels.of(cell.as_deref().unwrap_or_default());
        let number = |count: u128| grouped(&count.to_string());
        let total = |rows: &[usize]| rows.iter().map(|row| parameters[*row] * repeats[*row]).sum();
        let layer = |row: &usize| Layer {
            name: text(&names[*row]),
            detail: text(&details[*row]).replace('`', ""),
            shape: text(&shapes[*row]),
            parameters: if parameters[*row] > 0 { number(parameters[*row]) } else { String::new() },
        };
        let block = |rows: &[usize]| {
            let (name, sum) = (text(&blocks[rows[0]]), total(rows));
            let remark = if sum > 0 { format!("{} in all", number(sum)) } else { String::new() };
            let frame = match repeats[rows[0]] {
                1 => (!name.is_empty()).then_some((name, remark)),
                repeat => Some((format!("{name} × {}", number(repeat)), remark)),
            };
            Block { frame, layers: rows.iter().map(layer).collect() }
        };
        let all: Vec<usize> = (0..rows.count()).collect();
        let together = |a: &usize, b: &usize| {
            blocks[*a].is_some() && blocks[*a] == blocks[*b] && repeats[*a] == repeats[*b]
        };
        let title = or(&self.title, "Architecture".to_owned());
        if all.is_empty() {
            return write_blank(context, &title);
        }
        let branches = rows.groups(chosen(&rows, &self.branch, "branch").as_slice(), true)?;
        let branch = |rows: &Vec<usize>| rows.chunk_by(together).map(block).collect();
        let stack = Stack {
            title,
            subtitle: match total(&all) {
                0 => String::new(),
                sum => format!("{} parameters. Shaded layers hold them.", number(sum)),
            },
            headings: ["output", "parameters"].map(|name| self.labels.of(name)),
            branches: branches.members().iter().map(branch).collect(),
        };
        write_figure(context, stack.to_svg()?)
    }
}
