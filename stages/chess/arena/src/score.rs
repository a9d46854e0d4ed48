//! `arena.score`: a match's results, from its moves.

use std::collections::BTreeMap;

use arbiter_stage::{
    Context, Declaration, Level, MetricRow, ParamProblem, Phase, PortType, Ports, Stage, StageError,
};
use arbiter_stats::Bootstrap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shakmaty::{Color, Outcome};

use crate::game::Game;
use crate::record;
use crate::rules::Ending;

/// Scores a match from the side of its `player`, after replaying every game.
///
/// Reads `games` and writes `metrics`. `score` is the share of the points in the finished games: an
/// unfinished game is never a draw. `worst_case_score` and `best_case_score` count the unfinished
/// ones as lost and as won. These have intervals, as do `score_as_white`, `score_as_black` and
/// `elo`; an opening's two games are drawn together. The others are `games`, `finished`,
/// `unfinished`, `wins`, `draws`, `losses`, `mean_plies`, `on_the_clock`, and `ended_by_mate` and
/// its like for each ending.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Score {
    /// How many times the openings are drawn again, up to 10,000. With 0 there are no intervals.
    resamples: usize,
    /// The share of draws that an interval covers.
    confidence: f64,
    /// The seed of the draws.
    seed: u64,
}

impl Default for Score {
    fn default() -> Self {
        Self { resamples: 1000, confidence: 0.95, seed: 0 }
    }
}

/// The player's half-points in a finished game.
fn half_points(game: &Game) -> Option<u64> {
    let points = game.result.winner().map_or(1, |winner| 2 * u64::from(winner == game.player));
    (game.result != Outcome::Unknown).then_some(points)
}

/// A game's half-points towards a score, if it counts there.
type Counting = fn(&Game) -> Option<u64>;

const SCORES: [(&str, Counting); 5] = [
    ("score", half_points),
    ("worst_case_score", |game| half_points(game).or(Some(0))),
    ("best_case_score", |game| half_points(game).or(Some(2))),
    ("score_as_white", |game| half_points(game).filter(|_| game.player == Color::White)),
    ("score_as_black", |game| half_points(game).filter(|_| game.player == Color::Black)),
];

/// The half-points that one opening gave, and the most that it could have given.
#[derive(Clone, Copy, Default)]
struct Tally {
    won: u64,
    possible: u64,
}

/// The score when each opening counts so many times.
fn share(tallies: &[Tally], times: &[u64]) -> f64 {
    let total = |part: fn(&Tally) -> u64| -> u64 {
        tallies.iter().zip(times).map(|(tally, times)| part(tally) * times).sum()
    };
    total(|tally| tally.won) as f64 / total(|tally| tally.possible) as f64
}

/// The difference in rating that a score stands for. It is infinite at 0 and 1.
fn elo(score: f64) -> f64 {
    400.0 * libm::log10(score / (1.0 - score))
}

impl Score {
    fn measure(
        &self,
        name: &str,
        counting: Counting,
        games: &[Game],
    ) -> Result<MetricRow, StageError> {
        let mut by_opening = BTreeMap::<usize, Tally>::new();
        for (game, won) in games.iter().filter_map(|game| Some((game, counting(game)?))) {
            let tally = by_opening.entry(game.opening).or_default();
            *tally = Tally { won: tally.won + won, possible: tally.possible + 2 };
        }
        let tallies: Vec<Tally> = by_opening.into_values().collect();
        let mut metric = [MetricRow::new(name, share(&tallies, &vec![1; tallies.len()]))];
        let Self { resamples, confidence, seed } = *self;
        Bootstrap { resamples, confidence, seed }.add_intervals(
            &mut metric,
            tallies.len(),
            |times| Ok(vec![share(&tallies, times)]),
        )?;
        let [mut metric] = metric;
        // Where every opening went alike, resampling sees no doubt. There may still be a share of
        // openings that go otherwise and were all missed: the bound of Clopper and Pearson.
        if let Some((low, high)) = metric.interval.as_mut().filter(|(low, high)| low == high) {
            let alike = libm::pow((1.0 - confidence) / 2.0, 1.0 / tallies.len() as f64);
            (*low, *high) = (*low * alike, 1.0 - (1.0 - *high) * alike);
        }
        Ok(metric)
    }
}

impl Stage for Score {
    const DECLARATION: Declaration =
        Declaration::new("arena.score", Phase::Report, Level::Results, env!("ARBITER_CODE"));

    fn ports(&self) -> Ports {
        Ports::new().input("games", PortType::Table).output("metrics", PortType::Metrics)
    }

    fn validate(&self) -> Vec<ParamProblem> {
        let resamples = ParamProblem::outside("resamples", self.resamples, 0..=10_000);
        let confidence = ParamProblem::outside("confidence", self.confidence, 0.5..=0.9999);
        resamples.into_iter().chain(confidence).collect()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let games = record::read(context.input("games")?).map_err(|error| error.at("`games`"))?;
        for (done, game) in games.iter().enumerate() {
            context.advance(done as u64, games.len() as u64)?;
            game.replay(|_| Ok(()))?;
        }
        let scores = SCORES.iter().map(|(name, counting)| self.measure(name, *counting, &games));
        let mut metrics = scores.collect::<Result<Vec<_>, _>>()?;
        let ends = metrics[0].interval.map(|(low, high)| (elo(low), elo(high)));
        let mut rating = MetricRow::new("elo", metrics[0].value.map_or(f64::NAN, elo));
        rating.interval = ends.filter(|(low, high)| low.is_finite() && high.is_finite());

        let count = |name: &str, counts: &dyn Fn(&Game) -> bool| {
            MetricRow::new(name, games.iter().filter(|game| counts(game)).count() as f64)
        };
        let plies: usize = games.iter().map(|game| game.plies.len()).sum();
        metrics.extend([
            rating,
            count("games", &|_| true),
            count("finished", &|game| half_points(game).is_some()),
            count("unfinished", &|game| half_points(game).is_none()),
            count("wins", &|game| half_points(game) == Some(2)),
            count("draws", &|game| half_points(game) == Some(1)),
            count("losses", &|game| half_points(game) == Some(0)),
            MetricRow::new("mean_plies", plies as f64 / games.len() as f64),
            count("on_the_clock", &|game| game.control.is_some()),
        ]);
        for ending in Ending::ALL.into_iter().filter(|ending| *ending != Ending::PlyLimit) {
            metrics
                .push(count(&format!("ended_by_{}", ending.name()), &|game| game.ending == ending));
        }
        Ok(MetricRow::write(&metrics, context.output("metrics")?)?)
    }
}
