//! The `select` kind.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::Path;

use arbiter_artifacts::table::{Table, column};
use arbiter_artifacts::{Cell, Coordinate, plain_text};
use arbiter_stage::{
    Context, Declaration, Flow, Input, Level, ParamProblem, Phase, PortType, Ports, Stage,
    StageError,
};
use arbiter_stats::mean;
use arbiter_tables::{load_metrics, quoted};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::axes::{choices, node_name, same};

/// Means this near, relative to their size, are equal: in binary, that of 0.8 and 0.9 is not 0.85.
const ROUNDING: f64 = 1e-14;

/// Chooses the settings with the best metric. It takes the mean of the gathered `scores` over every
/// axis that it does not choose, such as folds and seeds. Among equal means the first in the matrix
/// wins, and an undefined one never does.
///
/// Writes `choice.json`, the chosen axes and their values, for a command to read; and `means`, with
/// each setting's `mean`, its `count` of scores and whether it was `chosen`. If `candidates` gathers
/// something over the chosen axes, such as checkpoints, `winner` is the one that was chosen.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Select {
    /// The metric to choose by.
    metric: String,
    /// Which way is better.
    best: Best,
    /// The axes whose values are chosen together.
    choose: Vec<String>,
}

/// Which mean is the best.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Best {
    /// The lowest, as of a loss.
    Min,
    /// The highest.
    Max,
}

/// One value of each chosen axis, and its scores.
struct Setting {
    cell: Cell,
    scores: Vec<f64>,
}

/// Copies a file or a folder. Only within a folder is being executable a part of a file's content.
fn copy(from: &Path, to: &Path, is_inner: bool) -> io::Result<()> {
    let status = if is_inner { fs::symlink_metadata(from)? } else { fs::metadata(from)? };
    if status.is_symlink() {
        return symlink(fs::read_link(from)?, to);
    }
    if status.is_dir() {
        fs::create_dir(to)?;
        for entry in fs::read_dir(from)? {
            let entry = entry?;
            copy(&entry.path(), &to.join(entry.file_name()), true)?;
        }
        return Ok(());
    }
    let mode = if is_inner && status.permissions().mode() & 0o100 != 0 { 0o755 } else { 0o644 };
    let mut target = File::options().write(true).create_new(true).mode(mode).open(to)?;
    io::copy(&mut File::open(from)?, &mut target).map(drop)
}

/// The one of `candidates` whose axes agree with `choice`.
fn winner<'a>(candidates: &'a [Input], choice: &Cell) -> Result<&'a Input, StageError> {
    let chosen = |axis: &Coordinate| choice.iter().find(|it| it.name == axis.name);
    let fits = |axis: &Coordinate| chosen(axis).is_none_or(|it| same(&it.value, &axis.value));
    let axes = Vec::from_iter(choice.iter().map(|axis| axis.name.as_str())).join(", ");
    let hint = format!("gather them as `{{ from: STAGE.OUTPUT, over: [{axes}] }}`");
    let fitting = Vec::from_iter(candidates.iter().filter(|it| it.axes.iter().all(fits)));
    let fault = match fitting[..] {
        [one] if one.axes.iter().any(|axis| chosen(axis).is_some()) => return Ok(one),
        [_] => "`candidates` is gathered over none of the chosen axes".to_owned(),
        [] => format!("there is no {}", node_name("candidates", choice)),
        [one, other, ..] => {
            let [one, other] = [one, other].map(|it| node_name("candidates", &it.axes));
            format!("both {one} and {other} have the chosen values")
        }
    };
    Err(StageError::new(fault).with_hint(hint))
}

impl Select {
    fn score(&self, input: &Input) -> Result<f64, StageError> {
        let metrics = load_metrics(&input.path)?;
        let found = metrics.iter().find(|row| row.name == self.metric).ok_or_else(|| {
            let hint = choices(&self.metric, "metrics", metrics.iter().map(|it| it.name.as_str()));
            StageError::new(format!("there is no metric {}", quoted(&self.metric))).with_hint(hint)
        })?;
        Ok(found.value.unwrap_or(f64::NAN))
    }

    /// In the matrix's order.
    fn settings(&self, context: &Context) -> Result<Vec<Setting>, StageError> {
        let (mut settings, mut places) = (Vec::new(), BTreeMap::new());
        for input in context.gathered("scores") {
            let axis = |name: &String| {
                input.axes.iter().find(|axis| axis.name == *name).cloned().ok_or_else(|| {
                    let known = input.axes.iter().map(|axis| axis.name.as_str());
                    StageError::new(format!(
                        "`scores` is not gathered over an axis {}",
                        quoted(name)
                    ))
                    .with_hint(choices(name, "gathered axes", known))
                })
            };
            let cell = self.choose.iter().map(axis).collect::<Result<Cell, _>>()?;
            let score = self.score(input).map_err(|it| it.at(node_name("scores", &input.axes)))?;
            let key = Vec::from_iter(cell.iter().map(|axis| axis.value.to_string()));
            let place = *places.entry(key).or_insert(settings.len());
            if place == settings.len() {
                settings.push(Setting { cell, scores: Vec::new() });
            }
            settings[place].scores.push(score);
        }
        Ok(settings)
    }

    fn means(&self, settings: &[Setting], best: usize) -> Result<Table, StageError> {
        let mut columns = Vec::new();
        for (place, name) in self.choose.iter().enumerate() {
            let values = || settings.iter().map(|setting| &setting.cell[place].value);
            let cells = match () {
                () if values().all(Value::is_i64) => column(values().map(Value::as_i64)),
                () if values().all(Value::is_number) => column(values().map(Value::as_f64)),
                () => column(values().map(plain_text)),
            };
            columns.push((name.clone(), cells));
        }
        let means = settings.iter().map(|it| Some(mean(&it.scores)).filter(|it| it.is_finite()));
        for (name, cells) in [
            ("mean", column(means)),
            ("count", column(settings.iter().map(|setting| setting.scores.len() as i64))),
            ("chosen", column((0..settings.len()).map(|place| place == best))),
        ] {
            // No axis has a space in its name.
            let is_taken = self.choose.iter().any(|axis| axis.eq_ignore_ascii_case(name));
            columns.push((if is_taken { format!("the {name}") } else { name.to_owned() }, cells));
        }
        Ok(Table::new(columns)?)
    }
}

impl Stage for Select {
    const DECLARATION: Declaration =
        Declaration::new("select", Phase::Report, Level::Results, env!("ARBITER_CODE"));

    fn ports(&self) -> Ports {
        Ports::new()
            .gathered("scores", PortType::Metrics)
            .optional_gathered("candidates", PortType::File)
            .output("choice.json", PortType::File)
            .output("means", PortType::Table)
            .output_of("candidates", "winner", PortType::File)
    }

    fn flow(&self) -> Flow {
        Flow::mixing().one_of("winner", "candidates").only("choice.json", &["scores"])
    }

    fn validate(&self) -> Vec<ParamProblem> {
        let count = BTreeSet::from_iter(&self.choose).len();
        if count == self.choose.len() && (1..=16).contains(&count) {
            return Vec::new();
        }
        vec![ParamProblem::new("choose", "`choose` lists from 1 to 16 axes, each once")]
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let settings = self.settings(context)?;
        let sign = if matches!(self.best, Best::Min) { 1.0 } else { -1.0 };
        let losses = Vec::from_iter(settings.iter().map(|setting| sign * mean(&setting.scores)));
        let least = losses.iter().copied().filter(|it| it.is_finite()).fold(f64::NAN, f64::min);
        let is_least = |loss: &f64| (loss - least).abs() <= ROUNDING * least.abs();
        let Some(best) = losses.iter().position(is_least) else {
            let message = format!("every setting has an undefined {}", quoted(&self.metric));
            return Err(StageError::new(message).with_hint("choose by another metric"));
        };
        let cell = &settings[best].cell;
        let choice = Value::from_iter(cell.iter().map(|it| (it.name.clone(), it.value.clone())));
        fs::write(context.output("choice.json")?, format!("{choice}\n"))?;
        self.means(&settings, best)?.write(context.output("means")?)?;
        match context.gathered("candidates") {
            [] => Ok(()),
            all => Ok(copy(&winner(all, cell)?.path, context.output("winner")?, false)?),
        }
    }
}
