//! `diffusion.score`: how valid, how real and how new raw samples are.

mod histogram;
mod judged;
mod tables;
mod training;

use std::collections::BTreeSet;

use arbiter_stage::{
    Context, Declaration, Flow, Level, MetricRow, ParamProblem, Phase, PortType, Ports, Stage,
    StageError, Stream,
};
use histogram::{Estimator, Histograms, QUANTITIES};
use judged::{Judged, Samples, Share};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use training::Training;

use super::{each_part, open};
use crate::rules::{Reading, Reason, State};
use crate::{GamePhase, MOST_SAMPLES, Sample, Tokens};

const READINGS: [Reading; 2] = [Reading::Lenient, Reading::Strict];
const TABLES: [&str; 7] =
    ["verdicts", "reasons", "histograms", "data_histograms", "phases", "gallery", "reference"];

/// Scores raw samples of chess positions: validity, likeness to the training data, and novelty.
///
/// Port `samples` takes up to a million rows with the column `tokens` and perhaps `asked`, a phase.
/// Port `train` takes the token table that the generator learned from.
///
/// The output `metrics` has `samples`, `valid_lenient` and `valid_strict`; the counts
/// `lenient_REASON` and `strict_REASON`; the shares `distinct`, `new` and `new_valid`; for each of
/// `white_pawns`, `balance`, `passed_pawns` and `total_material`, `kl_NAME`, `kl_NAME_floor`,
/// `kl_NAME_smoothed` and `kl_NAME_smoothed_floor`; `share_PHASE`, `data_share_PHASE` and
/// `phase_gap`; `white_to_move` and `data_white_to_move`; and, if phases were asked for,
/// `delivered`, `delivered_PHASE` and `delivered_least`. Divergences, phases and sides are those of
/// the samples that the lenient reading accepts, and are undefined if it accepts none.
///
/// The other outputs are tables: `verdicts` (a row a sample), `reasons`, `histograms`,
/// `data_histograms` (of the reference), `phases`, `gallery` and `reference`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Score {
    /// How many training positions the histograms are compared with, up to 100,000; or all, if
    /// there are fewer.
    reference: usize,
    /// How many times to compare real positions with real ones, up to 100. A divergence's floor is
    /// the median of those comparisons.
    draws: usize,
    /// How many boards of each verdict the gallery shows, up to 40.
    gallery: usize,
    /// The seed of the reference and of the draws.
    seed: u64,
}

impl Default for Score {
    fn default() -> Self {
        Self { reference: 1000, draws: 20, gallery: 8, seed: 0 }
    }
}

fn judge(context: &Context) -> Result<Samples, StageError> {
    let mut judged = Vec::new();
    each_part(context, &open(context.input("samples")?, MOST_SAMPLES)?, |_, part| {
        judged.extend(Sample::from_table(part)?.into_iter().map(Judged::of));
        Ok(())
    })?;
    Ok(Samples(judged))
}

fn validity(samples: &Samples) -> [MetricRow; 2] {
    READINGS.map(|reading| {
        let valid = Share::of(&samples.0, |judged| judged.is_valid(reading));
        valid.metric(format!("valid_{}", reading.name()))
    })
}

fn reasons(samples: &Samples) -> Vec<MetricRow> {
    let mut metrics = Vec::new();
    for reading in READINGS {
        for reason in Reason::ALL.into_iter().filter(|reason| reading.counts(*reason)) {
            let name = format!("{}_{}", reading.name(), reason.name());
            metrics.push(MetricRow::new(name, samples.refused_for(reason, reading).part as f64));
        }
    }
    metrics
}

fn novelty(samples: &Samples, states: &BTreeSet<State>, training: &Training) -> [MetricRow; 3] {
    let is_new = |judged: &Judged| !training.copied.contains(&judged.state);
    [
        MetricRow::new("distinct", states.len() as f64 / samples.0.len() as f64),
        Share::of(&samples.0, is_new).metric("new"),
        Share::of(samples.valid(), is_new).metric("new_valid"),
    ]
}

/// The one of `values` that `pick` prefers; undefined if any is.
fn extreme(name: &str, values: Vec<Option<f64>>, pick: fn(f64, f64) -> f64) -> MetricRow {
    let values: Option<Vec<f64>> = values.into_iter().collect();
    let value = values.and_then(|values| values.into_iter().reduce(pick));
    MetricRow::new(name, value.unwrap_or(f64::NAN))
}

fn phases(samples: &Samples, training: &Training) -> Vec<MetricRow> {
    let (mut metrics, mut gaps) = (Vec::new(), Vec::new());
    for (phase, in_data) in GamePhase::ALL.into_iter().zip(training.phases) {
        let share = samples.in_phase(phase);
        metrics.push(share.metric(format!("share_{phase}")));
        metrics.push(MetricRow::new(format!("data_share_{phase}"), in_data));
        gaps.push(share.value().map(|share| (share - in_data).abs()));
    }
    metrics.push(extreme("phase_gap", gaps, f64::max));
    metrics
}

/// No histogram sees the side to move, and a sampler can gain validity by favouring one.
fn sides(samples: &Samples, training: &Training) -> [MetricRow; 2] {
    let white = Share::of(samples.valid(), |judged| judged.sample.tokens.0[Tokens::SIDE] == 0);
    [white.metric("white_to_move"), MetricRow::new("data_white_to_move", training.white_to_move)]
}

fn delivery(samples: &Samples) -> Vec<MetricRow> {
    let Some(overall) = samples.delivered(&GamePhase::ALL) else { return Vec::new() };
    let of_phase = |phase| Some(samples.delivered(&[phase])?.metric(format!("delivered_{phase}")));
    let each: Vec<MetricRow> = GamePhase::ALL.into_iter().filter_map(of_phase).collect();
    let least = extreme("delivered_least", each.iter().map(|row| row.value).collect(), f64::min);
    [vec![overall.metric("delivered")], each, vec![least]].concat()
}

impl Score {
    /// Each divergence beside its floor: what as many real positions would score.
    fn divergences(
        &self,
        [reference, generated]: &[Histograms; 2],
        valid: usize,
        training: &Training,
    ) -> Vec<MetricRow> {
        let draw = |index| training.real_pair(&mut Stream::new(self.seed, "floor", index), valid);
        let pairs: Vec<_> = (0..self.draws as u64).map(draw).collect();
        let mut metrics = Vec::new();
        for (estimator, suffix) in [(Estimator::Published, ""), (Estimator::Smoothed, "_smoothed")]
        {
            for (index, quantity) in QUANTITIES.iter().enumerate() {
                let name = format!("kl_{}{suffix}", quantity.name);
                let real = pairs.iter().map(|[one, other]| one.divergence(other, index, estimator));
                let floor = arbiter_stats::median(&mut Vec::from_iter(real));
                let value = reference.divergence(generated, index, estimator);
                metrics.push(MetricRow::new(&name, value));
                metrics.push(MetricRow::new(format!("{name}_floor"), floor));
            }
        }
        metrics
    }
}

impl Stage for Score {
    const DECLARATION: Declaration =
        Declaration::new("diffusion.score", Phase::Report, Level::Results, env!("ARBITER_CODE"));

    fn ports(&self) -> Ports {
        let inputs = Ports::new().input("samples", PortType::Table).input("train", PortType::Table);
        let ports = inputs.output("metrics", PortType::Metrics);
        TABLES.iter().fold(ports, |ports, name| ports.output(name, PortType::Table))
    }

    fn flow(&self) -> Flow {
        Flow::mixing()
    }

    fn validate(&self) -> Vec<ParamProblem> {
        let problems = [
            ParamProblem::outside("reference", self.reference, 1..=100_000),
            ParamProblem::outside("draws", self.draws, 1..=100),
            ParamProblem::outside("gallery", self.gallery, 1..=40),
        ];
        problems.into_iter().flatten().collect()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let samples = judge(context).map_err(|error| error.at("port `samples`"))?;
        let states = samples.0.iter().map(|judged| judged.state).collect();
        let training = Training::read(self.seed, self.reference, context, &states)
            .map_err(|error| error.at("port `train`"))?;
        let histograms = [training.reference_histograms(), samples.histograms()];

        let mut metrics = vec![MetricRow::new("samples", samples.0.len() as f64)];
        metrics.extend(validity(&samples));
        metrics.extend(novelty(&samples, &states, &training));
        metrics.extend(self.divergences(&histograms, samples.valid().count(), &training));
        metrics.extend(phases(&samples, &training));
        metrics.extend(sides(&samples, &training));
        metrics.extend(delivery(&samples));
        metrics.extend(reasons(&samples));
        MetricRow::write(&metrics, context.output("metrics")?)?;

        let tables = [
            tables::verdicts(&samples, &training)?,
            tables::reasons(&samples)?,
            tables::histograms(&histograms[1])?,
            tables::histograms(&histograms[0])?,
            tables::phases(&samples, &training)?,
            tables::gallery(&samples, self.gallery)?,
            tables::reference(&training)?,
        ];
        for (port, table) in TABLES.into_iter().zip(tables) {
            table.write(context.output(port)?)?;
        }
        Ok(())
    }
}
