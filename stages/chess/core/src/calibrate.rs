//! `chess.calibrate`: one temperature that makes a model's probabilities mean what they say.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::Path;

use arbiter_artifacts::table::{Table, column};
use arbiter_stage::{
    Context, Declaration, Flow, Level, MetricRow, ParamProblem, Phase, PortType, Ports, Stage,
    StageError,
};
use arbiter_stats::Summation::Plain;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::position::quoted;
use crate::score::read_joined;
use crate::{LabelledPosition, MovePrediction};

/// The name of the kind that fits a temperature.
pub const CALIBRATE: &str = "chess.calibrate";

const TEMPERATURES: RangeInclusive<f64> = 0.01..=100.0;
/// Halvings of that range's logarithm, which leave the temperature within 1e-11 of the best.
const HALVINGS: usize = 40;
/// A smaller probability counts as this, so that one rounded to zero has a logarithm.
const LEAST: f64 = 1e-30;

/// Fits a temperature to a model's move probabilities on some rows, and measures it on others.
///
/// Each probability is raised to the power 1 / temperature, and the row is scaled to sum to 1,
/// which never changes the chosen move. The temperature, from 0.01 to 100, is the one with the
/// least NLL on `tune` and `tune_predictions`. It is measured on `data` and `predictions`, which
/// may share no state with `tune`. `arbiter predict` and `arbiter play` apply it to that model.
///
/// The output `metrics` holds `temperature`, `nll_before`, `nll_after`,
/// `calibration_error_before` and `calibration_error_after`. The error is the mean gap between the
/// chosen move's probability and how often it is right, over bins weighted by their rows. The
/// table `reliability` holds the bins that are not empty: `calibration` (`before` or `after`),
/// `bin`, `confidence`, `accuracy` and `count`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Calibrate {
    /// How many equally wide bins divide the probabilities from 0 to 1.
    bins: usize,
}

impl Default for Calibrate {
    fn default() -> Self {
        Self { bins: 10 }
    }
}

/// The temperature in the output `metrics` of a `chess.calibrate` node.
pub fn read_temperature(metrics: &Path) -> Result<f64, StageError> {
    let rows = arbiter_tables::load_metrics(metrics)?.into_iter();
    let temperature = rows.filter(|row| row.name == "temperature").find_map(|row| row.value);
    temperature
        .filter(|temperature| TEMPERATURES.contains(temperature))
        .ok_or_else(|| StageError::new("it holds no `temperature` from 0.01 to 100"))
}

impl MovePrediction {
    /// The same choice, with each probability raised to the power 1 / `temperature` and all scaled
    /// to sum to 1. The temperature must be above 0.
    pub fn tempered(mut self, temperature: f64) -> Self {
        let logits = logits(&self);
        let scale = log_total(&logits, temperature);
        for ((_, share), logit) in self.probabilities.iter_mut().zip(logits) {
            *share = libm::exp(logit / temperature - scale) as f32;
        }
        self
    }
}

/// The logarithm of a probability over the greatest of its row, so at most 0.
fn logit(top: f32, share: f32) -> f64 {
    libm::log(f64::from(share).max(LEAST) / f64::from(top))
}

fn logits(prediction: &MovePrediction) -> Vec<f64> {
    let top = prediction.probability(prediction.choice);
    prediction.probabilities.iter().map(|entry| logit(top, entry.1)).collect()
}

fn log_total(logits: &[f64], temperature: f64) -> f64 {
    libm::log(logits.iter().map(|logit| libm::exp(logit / temperature)).sum())
}

/// One prediction beside the truth.
struct Case {
    logits: Vec<f64>,
    label: f64,
    is_right: bool,
}

impl Case {
    fn all(rows: &[(LabelledPosition, MovePrediction)]) -> Vec<Self> {
        let case = |(row, guess): &(LabelledPosition, MovePrediction)| Self {
            logits: logits(guess),
            label: logit(guess.probability(guess.choice), guess.probability(row.label)),
            is_right: guess.choice == row.label,
        };
        rows.iter().map(case).collect()
    }

    /// The slope of the row's NLL against 1 / temperature: the expected logit less the label's.
    fn slope(&self, temperature: f64) -> f64 {
        let (total, weighted) = self.logits.iter().fold((0.0, 0.0), |(total, weighted), logit| {
            let odds = libm::exp(logit / temperature);
            (total + odds, weighted + odds * logit)
        });
        weighted / total - self.label
    }
}

/// The NLL is convex in 1 / temperature, so the sign of its slope says where the least lies.
fn fit(cases: &[Case], context: &Context) -> Result<f64, StageError> {
    let (mut low, mut high) = TEMPERATURES.into_inner();
    for halving in 0..HALVINGS {
        context.advance(halving as u64, HALVINGS as u64)?;
        let middle = libm::sqrt(low * high);
        match Plain.mean(cases.iter().map(|case| case.slope(middle))) {
            slope if slope > 0.0 => low = middle,
            slope if slope < 0.0 => high = middle,
            _ => return Ok(middle),
        }
    }
    Ok(libm::sqrt(low * high))
}

/// The rows whose chosen move has a probability within one range.
#[derive(Clone, Copy, Default)]
struct Bin {
    count: usize,
    confidence: f64,
    right: f64,
}

impl Calibrate {
    /// The mean NLL, and the bins' sums.
    fn measure(&self, cases: &[Case], temperature: f64) -> (f64, Vec<Bin>) {
        let mut bins = vec![Bin::default(); self.bins];
        let nll = Plain.mean(cases.iter().map(|case| {
            let scale = log_total(&case.logits, temperature);
            let confidence = libm::exp(-scale);
            let bin = &mut bins[((confidence * self.bins as f64) as usize).min(self.bins - 1)];
            bin.count += 1;
            bin.confidence += confidence;
            bin.right += f64::from(case.is_right);
            scale - case.label / temperature
        }));
        (nll, bins)
    }
}

impl Stage for Calibrate {
    const DECLARATION: Declaration =
        Declaration::new(CALIBRATE, Phase::Report, Level::Results, env!("ARBITER_CODE"));

    fn ports(&self) -> Ports {
        ["tune", "tune_predictions", "data", "predictions"]
            .iter()
            .fold(Ports::new(), |ports, name| ports.input(name, PortType::Table))
            .output("metrics", PortType::Metrics)
            .output("reliability", PortType::Table)
    }

    fn flow(&self) -> Flow {
        crate::score::scoring(&["predictions"])
    }

    fn validate(&self) -> Vec<ParamProblem> {
        ParamProblem::outside("bins", self.bins, 1..=1000).into_iter().collect()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let tune = read_joined(context, "tune", "tune_predictions")?;
        let data = read_joined(context, "data", "predictions")?;
        let states: BTreeSet<_> = tune.iter().map(|(row, _)| row.position.state()).collect();
        if let Some((row, _)) = data.iter().find(|(row, _)| states.contains(&row.position.state()))
        {
            let id = quoted(&row.id);
            return Err(StageError::new(format!(
                "`data` position {id} has a state that is also in `tune`"
            ))
            .with_hint("fit the temperature on other rows than those that measure it"));
        }
        let (temperature, cases) = (fit(&Case::all(&tune), context)?, Case::all(&data));

        let (mut metrics, mut filled) =
            (vec![MetricRow::new("temperature", temperature)], Vec::new());
        for (when, temperature) in [("before", 1.0), ("after", temperature)] {
            let (nll, bins) = self.measure(&cases, temperature);
            let gaps: f64 = bins.iter().map(|bin| (bin.confidence - bin.right).abs()).sum();
            metrics.push(MetricRow::new(format!("nll_{when}"), nll));
            let error = gaps / cases.len() as f64;
            metrics.push(MetricRow::new(format!("calibration_error_{when}"), error));
            let numbered = (0_i64..).zip(bins).filter(|(_, bin)| bin.count > 0);
            filled.extend(numbered.map(|(number, bin)| (when, number, bin)));
        }
        MetricRow::write(&metrics, context.output("metrics")?)?;
        let bins = || filled.iter().map(|(_, _, bin)| bin);
        let reliability = Table::new([
            ("calibration", column(filled.iter().map(|(when, ..)| *when))),
            ("bin", column(filled.iter().map(|(_, number, _)| *number))),
            ("confidence", column(bins().map(|bin| bin.confidence / bin.count as f64))),
            ("accuracy", column(bins().map(|bin| bin.right / bin.count as f64))),
            ("count", column(bins().map(|bin| bin.count as i64))),
        ])?;
        Ok(reliability.write(context.output("reliability")?)?)
    }
}
