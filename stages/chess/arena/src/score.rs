//! `arena.score`: a match's results, from its moves.

use std::collections::BTreeMap;

use arbiter_stage::{
    Context, Declaration, Flow, Level, MetricRow, ParamProblem, Phase, PortType, Ports, Stage,
    StageError,
};
use arbiter_stats::{Groups, Share};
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
/// `elo`. In them an opening's games count as one observation, as do games with the same moves. The
/// others are `games`, `observations`, `finished`, `unfinished`, `wins`,
/// `draws`, `losses`, `mean_plies`, `on_the_clock`, and `ended_by_mate` and its like for each ending.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Score {
    /// With 0 there are no intervals. Any other number gives the same ones: nothing is drawn.
    resamples: usize,
    /// The share of matches in which an interval should hold the true score.
    confidence: f64,
    /// It has no effect.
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

/// Numbers `keys` from 0, equal ones alike.
fn numbered<K: Ord>(keys: impl Iterator<Item = K>) -> Vec<u32> {
    let mut numbers = BTreeMap::new();
    (0..).zip(keys).map(|(row, key)| *numbers.entry(key).or_insert(row)).collect()
}

/// Games that share an opening or all their moves. Players that always choose alike repeat a game
/// whenever an opening comes again, and that is no new evidence.
fn observations(games: &[Game]) -> Groups {
    let course = |game: &Game| {
        let moves = Vec::from_iter(game.plies.iter().map(|ply| ply.played.index()));
        (game.start.fen(), moves)
    };
    let openings = numbered(games.iter().map(|game| game.opening));
    Groups::sharing(games.len(), &[openings, numbered(games.iter().map(course))])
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
        groups: &Groups,
    ) -> MetricRow {
        let mut share = Share::default();
        for rows in groups.iter() {
            let points = rows.filter_map(|row| counting(&games[row]));
            share.add(points.clone().sum::<u64>() as f64, 2.0 * points.count() as f64);
        }
        let mut metric = MetricRow::new(name, share.value());
        if self.resamples > 0 && metric.value.is_some() {
            if share.effective_count() > 1.0 {
                metric.interval = share.interval(self.confidence);
            } else {
                metric.note = Some("no interval: the games repeat one opening".to_owned());
            }
        }
        metric
    }
}

impl Stage for Score {
    const DECLARATION: Declaration =
        Declaration::new("arena.score", Phase::Report, Level::Results, env!("ARBITER_CODE"));

    fn ports(&self) -> Ports {
        Ports::new().input("games", PortType::Table).output("metrics", PortType::Metrics)
    }

    fn flow(&self) -> Flow {
        Flow::mixing()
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
        let groups = observations(&games);
        let scores = SCORES.map(|(name, counting)| self.measure(name, counting, &games, &groups));
        let mut metrics = Vec::from(scores);
        let ends = metrics[0].interval.map(|(low, high)| (elo(low), elo(high)));
        let mut rating = MetricRow::new("elo", metrics[0].value.map_or(f64::NAN, elo));
        rating.interval = ends.filter(|(low, high)| low.is_finite() && high.is_finite());
        rating.note = rating.value.and(metrics[0].note.clone());

        let count = |name: &str, counts: &dyn Fn(&Game) -> bool| {
            MetricRow::new(name, games.iter().filter(|game| counts(game)).count() as f64)
        };
        let plies: usize = games.iter().map(|game| game.plies.len()).sum();
        metrics.extend([
            rating,
            count("games", &|_| true),
            MetricRow::new("observations", groups.count() as f64),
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
