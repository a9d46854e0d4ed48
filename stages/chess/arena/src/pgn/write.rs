//! Games in PGN's export format.

use std::time::Duration;

use arbiter_artifacts::printable;
use arbiter_chess::Position;
use arbiter_stage::StageError;

use crate::game::{Game, move_number, san};
use crate::rules::Ending;

/// The tag that marks a game on the clock.
pub(crate) const NOT_REPRODUCIBLE: (&str, &str) = ("Reproducible", "no");
const LONGEST_LINE: usize = 79;

/// The PGN of games that keep to the rules. Audits hold stored files to these very bytes.
pub(crate) fn write(games: &[Game]) -> Result<String, StageError> {
    games.iter().map(|game| Ok(format!("{}\n{}\n\n", tags(game), movetext(game)?))).collect()
}

/// The seven required tags in their order, then the others by name.
fn tags(game: &Game) -> String {
    let (round, length, fen) =
        (game.number.to_string(), game.plies.len().to_string(), game.start.fen());
    let is_set_up = fen != Position::default().fen();
    let termination = match game.ending {
        Ending::Time => "time forfeit",
        Ending::IllegalMove => "rules infraction",
        Ending::Crash => "abandoned",
        Ending::PlyLimit => "unterminated",
        _ => "normal",
    };
    // The tag takes whole seconds only; the closing comment has the exact times.
    let control = match game.control.map(|control| control.to_string()) {
        Some(control) if control.contains('.') => "?".to_owned(),
        control => control.unwrap_or_else(|| "-".to_owned()),
    };
    let tags = [
        Some(("Event", "Arbiter arena")),
        Some(("Site", "?")),
        Some(("Date", "????.??.??")),
        Some(("Round", round.as_str())),
        Some(("White", game.names.white.as_str())),
        Some(("Black", game.names.black.as_str())),
        Some(("Result", game.result.as_str())),
        is_set_up.then_some(("FEN", fen.as_str())),
        Some(("PlyCount", length.as_str())),
        game.control.map(|_| NOT_REPRODUCIBLE),
        is_set_up.then_some(("SetUp", "1")),
        Some(("Termination", termination)),
        Some(("TimeControl", control.as_str())),
    ];
    tags.into_iter()
        .flatten()
        .map(|(name, value)| format!("[{name} \"{}\"]\n", string(value)))
        .collect()
}

/// Any text as the inside of a PGN string, which is one line of printing characters.
fn string(text: &str) -> String {
    let line = printable(&text.split_whitespace().collect::<Vec<_>>().join(" "));
    line.replace('\\', r"\\").replace('"', "\\\"")
}

fn movetext(game: &Game) -> Result<String, StageError> {
    // Each of these stays on one line.
    let mut tokens = Vec::new();
    let end = game.replay(|step| {
        let mover = game.mover(step.index);
        let played = san(step.before, step.ply.played);
        let is_numbered =
            mover.is_white() || tokens.last().is_none_or(|last: &String| last.ends_with('}'));
        tokens.push(if is_numbered {
            format!("{} {played}", move_number(step.before))
        } else {
            played
        });
        if step.index + 1 == game.opening_plies {
            tokens.push("{The drawn opening ends.}".to_owned());
        }
        if let Some(clocks) = step.clocks.filter(|_| step.index >= game.opening_plies) {
            tokens.push(format!("{{[%clk {}]}}", clock_face(*clocks.left.get(mover))));
        }
        Ok(())
    })?;
    tokens.push(format!("{{{}}}", end.describe(game.ending)));
    tokens.extend(game.control.map(|it| format!("{{On the clock ({it} s): not reproducible.}}")));
    tokens.push(game.result.to_string());

    let mut lines: Vec<String> = Vec::new();
    for token in tokens {
        match lines.last_mut().filter(|line| line.len() + 1 + token.len() <= LONGEST_LINE) {
            Some(line) => line.extend([" ", &token]),
            None => lines.push(token),
        }
    }
    Ok(lines.join("\n"))
}

/// `0:01:05.250`.
fn clock_face(left: Duration) -> String {
    let (seconds, thousandths) = (left.as_secs(), left.subsec_millis());
    format!("{}:{:02}:{:02}.{thousandths:03}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}
