//! `chess.score` and `chess.baselines`: how often a model, or a rule, finds the labelled move.

use std::cmp::Reverse;

use arbiter_artifacts::table::TableReader;
use arbiter_stage::{
    Answers, Columns, Context, Declaration, Flow, Level, MetricRow, ParamProblem, Phase, PortType,
    Ports, Scoring, Stage, StageError,
};
use arbiter_stats::Summation::Plain;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::attempt::attempts;
use crate::{LabelledPosition, MOVE_COUNT, MovePrediction, bands};

/// A mean over positions, or over puzzles.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Metric {
    /// Whether the predicted move is the labelled one.
    Agreement,
    /// -ln of the labelled move's probability.
    Nll,
    /// The absolute error of the value.
    ValueMae,
    /// The squared error of the value.
    ValueMse,
    /// Whether a whole puzzle is solved, as `chess.solved` counts it.
    Solved,
}

impl Metric {
    pub fn name(self) -> &'static str {
        ["agreement", "nll", "value_mae", "value_mse", "solved"][self as usize]
    }

    /// The terms of the mean, for the rows of the port `data` beside their predictions.
    pub fn terms(
        self,
        context: &Context,
        joined: &[(LabelledPosition, MovePrediction)],
    ) -> Result<Vec<f64>, StageError> {
        let each = |term: &dyn Fn(&LabelledPosition, &MovePrediction) -> f64| {
            joined.iter().map(|(row, guess)| term(row, guess)).collect()
        };
        let error = |row: &LabelledPosition, guess: &MovePrediction| {
            let error = |(truth, guess): (f32, f32)| f64::from(guess) - f64::from(truth);
            row.value.zip(guess.value).map_or(f64::NAN, error)
        };
        Ok(match self {
            Self::Agreement => each(&|row, guess| f64::from(guess.choice == row.label)),
            Self::Nll => each(&|row, guess| -libm::log(guess.probability(row.label).into())),
            Self::ValueMae => each(&|row, guess| error(row, guess).abs()),
            Self::ValueMse => each(&|row, guess| error(row, guess) * error(row, guess)),
            Self::Solved => {
                attempts(context, joined)?.iter().map(|it| it.is_solved.into()).collect()
            }
        })
    }
}

/// The flow of a kind that scores the moves on the ports `predictions` against those on `data`.
pub(crate) fn scoring(predictions: &[&str]) -> Flow {
    let scoring = Scoring::new("data", Answers::Column("move".to_owned()), "id");
    Flow::mixing().scores(predictions.iter().fold(scoring, |it, port| it.of(port, Columns::all())))
}

/// Scores move predictions against labelled positions.
///
/// Port `data` holds the positions and the truth, and `predictions` exactly one row for each of
/// them, joined by `id`. The output `metrics` holds `agreement` (the share of positions where the
/// predicted move is the labelled one), `nll` (the mean of -ln of the labelled move's
/// probability), `value_mae` and `value_mse`. The last two are undefined unless every row has both
/// a labelled and a predicted value, and `nll` is undefined if a labelled move has probability 0.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Score {
    /// Rising ratings, each the first of a band: `[1000, 1500, 2000]`. They add the table `bands`,
    /// with a row for each band that holds a position: `band`, `count`, `agreement`, and the `low`
    /// and `high` ends of its exact 95% interval. A row without a `rating` counts as `unrated`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    rating_bands: Vec<u32>,
}

impl Stage for Score {
    const DECLARATION: Declaration =
        Declaration::new("chess.score", Phase::Report, Level::Results, env!("ARBITER_CODE"));

    fn ports(&self) -> Ports {
        bands::ports(&self.rating_bands)
    }

    fn flow(&self) -> Flow {
        scoring(&["predictions"])
    }

    fn validate(&self) -> Vec<ParamProblem> {
        bands::problems(&self.rating_bands)
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let joined = read_joined(context, "data", "predictions")?;
        let pairs = || joined.iter();
        if !self.rating_bands.is_empty() {
            let ratings =
                bands::ratings(context.input("data")?).map_err(|e| e.at("port `data`"))?;
            let rows =
                ratings.into_iter().zip(pairs().map(|(row, guess)| guess.choice == row.label));
            bands::by_band(&self.rating_bands, "agreement", rows)?
                .write(context.output("bands")?)?;
        }
        let all = [Metric::Agreement, Metric::Nll, Metric::ValueMae, Metric::ValueMse];
        let mut metrics = Vec::new();
        for metric in all {
            let terms = metric.terms(context, &joined)?;
            metrics.push(MetricRow::new(metric.name(), Plain.mean(terms.into_iter())));
        }
        Ok(MetricRow::write(&metrics, context.output("metrics")?)?)
    }
}

/// Scores a rule that chooses moves without a model.
///
/// Port `data` holds the labelled positions to score, and `train` those that the rule may learn
/// from. The output `metrics` holds `agreement` and, for `uniform`, `nll`, as `chess.score`
/// defines them. Make `baseline` an axis of a matrix to get both rules.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Baselines {
    /// The rule that chooses the moves.
    baseline: Rule,
}

/// A way to choose moves without a model.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Rule {
    /// Every legal move is equally likely. Its scores are exact expectations, not draws.
    Uniform,
    /// The legal move that is most often the label in `train`; among equals, the first in UCI order.
    Frequent,
}

impl Stage for Baselines {
    const DECLARATION: Declaration =
        Declaration::new("chess.baselines", Phase::Report, Level::Results, env!("ARBITER_CODE"));

    fn ports(&self) -> Ports {
        let ports =
            Ports::new().input("data", PortType::Table).output("metrics", PortType::Metrics);
        match self.baseline {
            Rule::Uniform => ports.optional("train", PortType::Table),
            Rule::Frequent => ports.input("train", PortType::Table),
        }
    }

    fn flow(&self) -> Flow {
        scoring(&[])
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let data = read_positions(context, "data")?;
        let metrics = match self.baseline {
            Rule::Uniform => {
                let choices = || data.iter().map(|row| row.position.legal_moves().len() as f64);
                vec![
                    MetricRow::new("agreement", Plain.mean(choices().map(f64::recip))),
                    MetricRow::new("nll", Plain.mean(choices().map(libm::log))),
                ]
            }
            Rule::Frequent => {
                let counts = label_counts(context).map_err(|error| error.at("port `train`"))?;
                let agrees = |row: &LabelledPosition| {
                    let legal = row.position.legal_moves().into_iter();
                    legal.min_by_key(|option| Reverse(counts[option.index()])) == Some(row.label)
                };
                vec![MetricRow::new(
                    "agreement",
                    Plain.mean(data.iter().map(agrees).map(f64::from)),
                )]
            }
        };
        Ok(MetricRow::write(&metrics, context.output("metrics")?)?)
    }
}

fn label_counts(context: &Context) -> Result<Vec<u64>, StageError> {
    let mut counts = vec![0; MOVE_COUNT];
    for part in TableReader::open(context.input("train")?)?.parts()? {
        for row in LabelledPosition::from_table(&part?)? {
            counts[row.label.index()] += 1;
        }
    }
    Ok(counts)
}

fn read_positions(context: &Context, port: &str) -> Result<Vec<LabelledPosition>, StageError> {
    match LabelledPosition::read(context.input(port)?) {
        Ok(rows) if rows.is_empty() => {
            Err(StageError::new(format!("port `{port}` has no position to score")))
        }
        rows => rows.map_err(|error| error.at(format_args!("port `{port}`"))),
    }
}

/// Each position of the port `data`, in order, beside its one sound row of the port `predictions`.
pub(crate) fn read_joined(
    context: &Context,
    data: &str,
    predictions: &str,
) -> Result<Vec<(LabelledPosition, MovePrediction)>, StageError> {
    let rows = read_positions(context, data)?;
    let guesses = MovePrediction::read(context.input(predictions)?)
        .map_err(|error| error.at(format_args!("port `{predictions}`")))?;
    let joined = MovePrediction::join(&guesses, &rows).map_err(|violations| {
        StageError::new(violations.join("; "))
            .with_hint(format!("wire `{data}` to the table that `{predictions}` was made from"))
    })?;
    Ok(rows.into_iter().zip(joined.into_iter().cloned()).collect())
}
