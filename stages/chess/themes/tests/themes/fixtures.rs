//! Puzzles made for a test.

use arbiter_artifacts::table::{Table, column};
use arbiter_chess::Position;
use arbiter_stage::Stream;

/// A FEN, its moves, its themes and its openings; each list is separated by spaces.
pub type Row = [String; 4];

pub fn row(cells: [&str; 4]) -> Row {
    cells.map(str::to_owned)
}

/// A position some way into a random game, and up to `length` moves from it.
pub fn random_puzzle(seed: u64, length: usize) -> Row {
    let mut stream = Stream::new(seed, "test puzzles", 0);
    let (mut position, mut line) = (Position::default(), Vec::new());
    let (start, mut fen) = (10 + stream.below(150), position.fen());
    for ply in 0..start + length {
        let legal = position.legal_moves();
        if legal.is_empty() {
            break;
        }
        if ply <= start {
            (fen, line) = (position.fen(), Vec::new());
        }
        let chosen = legal[stream.below(legal.len())];
        position.play(chosen).unwrap();
        line.push(chosen.as_str());
    }
    row([&fen, &line.join(" "), "short", ""])
}

/// As `chess.puzzles` writes them, with the ids `0`, `1` and so on.
pub fn puzzles(rows: &[Row]) -> Table {
    let lists = |at: usize| column(rows.iter().map(|it| Vec::from_iter(it[at].split_whitespace())));
    Table::new([
        ("id", column((0..rows.len()).map(|row| row.to_string()))),
        ("fen", column(rows.iter().map(|row| row[0].as_str()))),
        ("moves", lists(1)),
        ("themes", lists(2)),
        ("openings", lists(3)),
    ])
    .unwrap()
}
