use arbiter_chess::shakmaty::fen::Fen;
use arbiter_chess::shakmaty::{EnPassantMode, Position as _};
use arbiter_chess::{Fact, Facts, Position};
use arbiter_stage::Stream;

use crate::fixtures::START;

/// The filled columns of one move's group `name`, counted from the group's first.
fn group(fen: &str, played: &str, name: &str) -> Vec<(usize, f32)> {
    let position = Position::from_fen(fen).unwrap();
    let row = position.legal_moves().iter().position(|legal| legal.as_str() == played).unwrap();
    filled(Facts::of(&position).moves().nth(row).unwrap(), &Facts::columns().moves, name)
}

/// The same of any row, whose columns are in `groups`.
pub fn filled(row: &[Fact], groups: &[(&str, usize)], name: &str) -> Vec<(usize, f32)> {
    let at = groups.iter().position(|group| group.0 == name).unwrap();
    let first: usize = groups[..at].iter().map(|group| group.1).sum();
    let within = |fact: &Fact| {
        let place = (fact.column() as usize).checked_sub(first)?;
        (place < groups[at].1).then(|| (place, fact.value()))
    };
    row.iter().filter_map(within).collect()
}

/// Every position of some random games, the finished ones included.
pub fn random_positions() -> Vec<Position> {
    let mut stream = Stream::new(1, "test games", 0);
    let mut next = |position: &Position| {
        let (legal, mut next) = (position.legal_moves(), position.clone());
        next.play(*legal.get(stream.below(legal.len().max(1)))?).ok().map(|()| next)
    };
    let mut game =
        |_| Vec::from_iter(std::iter::successors(Some(Position::default()), &mut next).take(250));
    (0..12).flat_map(&mut game).collect()
}

#[test]
fn mate_and_stalemate_are_told_from_other_moves() {
    let fen = "7k/8/5K2/8/8/8/8/6Q1 w - - 0 1";
    let endings = |played| ["mate", "draw"].map(|name| !group(fen, played, name).is_empty());
    assert_eq!(
        ["g1g7", "g1g6", "g1g2"].map(endings),
        [[true, false], [false, true], [false, false]]
    );
}

#[test]
fn an_exchange_counts_defenders_batteries_and_pins() {
    // How many pawns Rxd5 falls short of the best exchange, each of which counts a half.
    let shortfall = |fen| {
        let facts = group(fen, "d2d5", "pawns behind the best");
        facts.iter().find(|fact| fact.0 == 0).map_or(0.0, |fact| 2.0 * fact.1)
    };
    assert_eq!(shortfall("7k/8/8/3p4/8/8/3R4/K7 w - - 0 1"), 0.0, "a free pawn");
    assert_eq!(shortfall("3r3k/8/8/3p4/8/8/3R4/K7 w - - 0 1"), 4.0, "a rook for a pawn");
    assert_eq!(shortfall("3r3k/8/8/3p4/8/8/3R4/K2R4 w - - 0 1"), 0.0, "a second rook behind");
    assert_eq!(shortfall("7k/8/5n2/3p4/8/8/3R4/K7 w - - 0 1"), 4.0, "a knight defends");
    assert_eq!(shortfall("7k/8/5n2/3p4/8/8/1B1R4/K7 w - - 0 1"), 3.0 - 1.0, "pinned, and free");
    assert_eq!(shortfall("7k/6p1/5n2/3p4/8/8/1B1R4/K7 w - - 0 1"), 4.0, "it is not pinned");
}

#[test]
fn a_fork_is_the_most_promising_move() {
    let fen = "r3k3/8/8/3N4/8/8/8/4K3 w - - 0 1";
    let is_best =
        |played| group(fen, played, "pawns behind the best").iter().all(|fact| fact.0 != 2);
    assert_eq!(["d5c7", "d5f6", "d5b6"].map(is_best), [true, false, false]);
}

#[test]
fn both_colours_get_the_same_facts_within_the_columns() {
    let columns = Facts::columns();
    let size = |groups: &[(&str, usize)]| groups.iter().map(|group| group.1 as u32).sum::<u32>();
    let rows = |facts: &Facts| {
        let entries =
            |row: &[Fact]| row.iter().map(|it| (it.column(), it.value().to_bits())).collect();
        let mut rows: Vec<Vec<_>> = facts.moves().map(entries).collect();
        rows.sort();
        rows
    };
    // The most moves that a position can have, and castling with en passant and promotions.
    let composed = [
        "R6R/3Q4/1Q4Q1/4Q3/2Q4Q/Q4Q2/pp1Q4/kBNN1KB1 w - - 0 1",
        "r3k2r/1P6/8/3pP3/8/8/6p1/R3K2R w KQkq d6 4000000000 1",
    ];
    let composed = composed.map(|fen| Position::from_fen(fen).unwrap());
    for position in random_positions().into_iter().chain(composed) {
        let facts = Facts::of(&position);
        assert_eq!(facts.moves().len(), position.legal_moves().len());
        assert!(facts.position().iter().all(|fact| fact.column() < size(&columns.position)));
        assert!(facts.moves().flatten().all(|fact| fact.column() < size(&columns.moves)));

        let mirrored = position.rules().to_setup(EnPassantMode::Legal).into_mirrored();
        let mirrored = Fen::try_from_setup(mirrored).unwrap().to_string();
        let other = Facts::of(&Position::from_fen(&mirrored).unwrap());
        assert_eq!(facts.position(), other.position(), "{mirrored}");
        assert_eq!(rows(&facts), rows(&other), "{mirrored}");
    }
}

/// Released checkpoints mean something only under these very facts.
#[test]
fn the_facts_are_those_of_the_first_release() {
    let mut bytes = Vec::new();
    for facts in random_positions().iter().map(Facts::of) {
        for fact in facts.moves().flatten().chain(facts.position()) {
            bytes.extend(
                [fact.column(), fact.value().to_bits()].map(u32::to_le_bytes).as_flattened(),
            );
        }
    }
    assert_eq!(arbiter_artifacts::Digest::of(&bytes).short(), "1a29d2cecdbe");
    assert_eq!(group(START, "g1f3", "piece and target"), [(64 + 21, 1.0)]);
}
