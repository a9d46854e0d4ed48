//! The tables behind the scores, for figures and for whoever wants to check them.

use arbiter_artifacts::table::{Table, TableError, column};

use super::histogram::{Histograms, QUANTITIES};
use super::judged::{Judged, Samples, Share};
use super::training::Training;
use crate::rules::Reading::{self, Lenient, Strict};
use crate::rules::{Reason, squares_at_fault};
use crate::{GamePhase, Tokens};

/// The gallery's groups: valid by both readings, by the lenient one alone, and by neither.
const VERDICTS: [&str; 3] = ["valid", "valid only by the lenient reading", "invalid"];

pub(super) fn verdicts(samples: &Samples, training: &Training) -> Result<Table, TableError> {
    let all = || samples.0.iter();
    let reasons = |reading: Reading| {
        column(all().map(|judged| judged.reasons(reading).map(Reason::name).collect::<Vec<_>>()))
    };
    Table::new([
        ("row", column(0..samples.0.len() as i64)),
        ("fen", column(all().map(|judged| judged.sample.tokens.fen()))),
        ("lenient", column(all().map(|judged| judged.is_valid(Lenient)))),
        ("strict", column(all().map(|judged| judged.is_valid(Strict)))),
        ("lenient_reasons", reasons(Lenient)),
        ("strict_reasons", reasons(Strict)),
        ("phase", column(all().map(|judged| judged.phase.name()))),
        ("new", column(all().map(|judged| !training.copied.contains(&judged.state)))),
    ])
}

pub(super) fn reasons(samples: &Samples) -> Result<Table, TableError> {
    let refused = |reading| Reason::ALL.map(|reason| samples.refused_for(reason, reading));
    let (lenient, strict) = (refused(Lenient), refused(Strict));
    Table::new([
        ("reason", column(Reason::ALL.map(Reason::name))),
        ("label", column(Reason::ALL.map(|reason| reason.to_string()))),
        ("lenient", column(lenient.map(|share| share.part as i64))),
        ("strict", column(strict.map(|share| share.part as i64))),
        ("share", column(strict.map(Share::value))),
    ])
}

pub(super) fn histograms(histograms: &Histograms) -> Result<Table, TableError> {
    let bins = || QUANTITIES.into_iter().flat_map(|it| it.bins.map(move |bin| (it.label, bin)));
    Table::new([
        ("quantity", column(bins().map(|(label, _)| label))),
        ("value", column(bins().map(|(_, bin)| i64::from(bin)))),
        ("count", column(histograms.counts.iter().flatten().map(|count| *count as i64))),
    ])
}

pub(super) fn phases(samples: &Samples, training: &Training) -> Result<Table, TableError> {
    let shares = GamePhase::ALL.map(|phase| samples.in_phase(phase));
    Table::new([
        ("phase", column(GamePhase::ALL.map(GamePhase::name))),
        ("share", column(shares.map(Share::value))),
        ("low", column(shares.map(|share| share.interval().map(|ends| ends.0)))),
        ("high", column(shares.map(|share| share.interval().map(|ends| ends.1)))),
        ("data_share", column(training.phases)),
        ("delivered", column(GamePhase::ALL.map(|phase| samples.delivered(&[phase])?.value()))),
    ])
}

/// The first samples of each verdict, so that nothing is picked for its looks.
pub(super) fn gallery(samples: &Samples, each: usize) -> Result<Table, TableError> {
    let verdict = |judged: &Judged| {
        VERDICTS[usize::from(!judged.is_valid(Strict)) + usize::from(!judged.is_valid(Lenient))]
    };
    let first = |wanted| samples.0.iter().zip(0_i64..).filter(move |it| verdict(it.0) == wanted);
    let (shown, rows): (Vec<&Judged>, Vec<i64>) =
        VERDICTS.into_iter().flat_map(|wanted| first(wanted).take(each)).unzip();
    let caption = |judged: &Judged| match judged.is_valid(Strict) {
        true => judged.phase.to_string(),
        false => judged.reasons(Strict).map(|it| it.to_string()).collect::<Vec<_>>().join(", "),
    };
    let side = |judged: &Judged| match judged.sample.tokens.0[Tokens::SIDE] {
        0 => "White to move",
        1 => "Black to move",
        _ => "side to move unreadable",
    };
    let squares = |judged: &Judged| {
        let squares = squares_at_fault(&judged.sample.tokens).into_iter();
        squares.map(|square| square.to_string()).collect::<Vec<_>>().join(" ")
    };
    let shown = || shown.iter().copied();
    Table::new([
        ("row", column(rows)),
        ("verdict", column(shown().map(verdict))),
        ("fen", column(shown().map(|judged| judged.sample.tokens.fen()))),
        ("caption", column(shown().map(caption))),
        ("side", column(shown().map(side))),
        ("squares", column(shown().map(squares))),
    ])
}

pub(super) fn reference(training: &Training) -> Result<Table, TableError> {
    Table::new([
        ("row", column(training.reference.iter().map(|(row, _)| *row as i64))),
        ("fen", column(training.reference.iter().map(|(_, tokens)| tokens.fen()))),
    ])
}
