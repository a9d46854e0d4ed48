//! How far games that are played again may be from the recorded ones.
//!
//! Two games are compared up to the first ply where they part. They may part over a model's near
//! tie, which another machine rounds the other way, and over the clock. A clock excuses a loss on
//! time and an engine's other move, but never a model's.

use arbiter_learn::probabilities_agree;
use arbiter_stage::Comparison;

use crate::config::MatchConfig;
use crate::game::{Game, Ply};
use crate::players::Sort;
use crate::rules::Ending;

#[derive(PartialEq)]
enum Course {
    Same,
    PartsOverTie,
    PartsOverClock,
    /// From this ply on, counted from 0.
    Departs(usize),
}

/// Compares two records that both keep to the match's settings.
pub(crate) fn games(config: &MatchConfig, recorded: &[Game], rerun: &[Game]) -> Comparison {
    let (pairs, total) = (|| recorded.iter().zip(rerun), rerun.len());
    let courses: Vec<Course> = pairs().map(|(one, other)| course(config, one, other)).collect();
    let mut departures = courses.iter().zip(rerun).filter_map(|(course, game)| match course {
        Course::Departs(index) => Some(format!("{} at ply {}", game.place(), index + 1)),
        _ => None,
    });
    if let Some(first) = departures.next() {
        let count = departures.count() + 1;
        return Comparison::Differs(format!(
            "{count} of {total} games are not what the players play; the first is {first}"
        ));
    }
    if pairs().all(|(one, other)| one.plies == other.plies && one.ending == other.ending) {
        return Comparison::SameValues;
    }
    let mut remarks = vec![match config.control {
        Some(_) => "played on the clock, so not reproducible".to_owned(),
        None => "the probabilities differ by rounding".to_owned(),
    }];
    for (parting, cause) in
        [(Course::PartsOverClock, "the clock"), (Course::PartsOverTie, "a near tie")]
    {
        let count = courses.iter().filter(|course| **course == parting).count();
        remarks.extend((count > 0).then(|| {
            format!("{count} of {total} games went another way over {cause}, and are unconfirmed from there")
        }));
    }
    Comparison::WithinTolerance(remarks.join("; "))
}

fn course(config: &MatchConfig, recorded: &Game, rerun: &Game) -> Course {
    let is_timed = config.control.is_some();
    let parting = |index: usize| match config.mover(rerun, index).sort {
        Sort::Engine if is_timed => Course::PartsOverClock,
        _ => Course::Departs(index),
    };
    for (index, (one, other)) in recorded.plies.iter().zip(&rerun.plies).enumerate() {
        match (candidates_agree(one, other), one.played == other.played) {
            (true, true) => {}
            (false, _) => return Course::Departs(index),
            (true, false) if one.candidates.is_empty() => return parting(index),
            (true, false) => return Course::PartsOverTie,
        }
    }
    let shorter = if recorded.plies.len() <= rerun.plies.len() { recorded } else { rerun };
    if (recorded.plies.len(), recorded.ending) == (rerun.plies.len(), rerun.ending) {
        Course::Same
    } else if shorter.ending == Ending::Time {
        Course::PartsOverClock
    } else {
        parting(shorter.plies.len())
    }
}

/// Whether each place in the list, and each recorded move, has the probability that the model gives
/// it. A move that has dropped off the list must be level with the last one on it.
fn candidates_agree(recorded: &Ply, rerun: &Ply) -> bool {
    let (recorded, rerun) = (&recorded.candidates, &rerun.candidates);
    recorded.len() == rerun.len()
        && recorded.iter().zip(rerun).all(|((listed, share), (_, in_its_place))| {
            let its_own = rerun.iter().find(|it| it.0 == *listed).or(rerun.last());
            probabilities_agree(*share, *in_its_place)
                && its_own.is_some_and(|it| probabilities_agree(*share, it.1))
        })
}
