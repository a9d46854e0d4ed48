//! The closer look at one move and its replies.

use arbiter_chess::{Analysis, Details, Fact, Position};

use crate::facts::{filled, random_positions};

/// Qe8+ gives up the queen, and after Rxe8 the rook behind it mates.
const BACK_RANK: &str = "3r2k1/5ppp/8/8/8/8/4QPPP/4R1K1 w - - 0 1";
/// The classes of a promise that stand for being mated, and four pawns down.
const MATED: usize = 0;
const FOUR_DOWN: usize = 3;

fn details(fen: &str, played: &str) -> Details {
    let position = Position::from_fen(fen).unwrap();
    let place = position.legal_moves().iter().position(|it| it.as_str() == played).unwrap();
    Analysis::of(&position).details(place, 6)
}

fn promise(details: &Details) -> usize {
    let groups = Details::columns().position;
    filled(details.facts().position(), &groups, "promise after the best reply")[0].0
}

fn replies(details: &Details) -> Vec<&str> {
    details.replies().iter().map(|reply| reply.as_str()).collect()
}

#[test]
fn a_mate_that_only_the_reply_allows_is_not_looked_for() {
    let with_air = BACK_RANK.replace("5ppp/8", "5pp1/7p");
    let sacrifice = details(BACK_RANK, "e2e8");
    assert_eq!(replies(&sacrifice), ["d8e8"]);
    let loss = promise(&details(&with_air, "e2e8"));
    // With or without a mate to follow, the exchange is a queen for a rook.
    assert_eq!([promise(&sacrifice), loss], [FOUR_DOWN; 2]);
}

#[test]
fn a_reply_that_mates_comes_first_under_its_own_name() {
    // Black's rook leaves the back rank, on a board that is turned both ways.
    let fen = "1k5r/ppp5/8/8/8/8/PP6/K3R3 b - - 0 1";
    let blunder = details(fen, "h8h4");
    assert_eq!((replies(&blunder)[0], promise(&blunder)), ("e1e8", MATED));
}

/// Every row of a position, in an order that does not depend on the names of its moves.
fn rows(position: &Position) -> Vec<Vec<(u32, f32)>> {
    let analysis = Analysis::of(position);
    let facts = analysis.facts();
    let row = |(place, own): (usize, &[Fact])| {
        let details = analysis.details(place, 4);
        let closer = details.facts();
        let all = [facts.position(), own, closer.position()].into_iter().chain(closer.moves());
        Vec::from_iter(all.flatten().map(|fact| (fact.column(), fact.value())))
    };
    let mut rows: Vec<_> = facts.moves().enumerate().map(row).collect();
    rows.sort_by(|a, b| a.partial_cmp(b).unwrap());
    rows
}

#[test]
fn a_mirror_image_has_the_same_facts() {
    let free = random_positions().into_iter().filter(|it| it.fen().contains(" - - "));
    for position in free.step_by(20) {
        let fen = position.fen();
        let (board, rest) = fen.split_once(' ').unwrap();
        let ranks = Vec::from_iter(board.split('/').map(|it| String::from_iter(it.chars().rev())));
        let image = Position::from_fen(&format!("{} {rest}", ranks.join("/"))).unwrap();
        assert_eq!(position.upright_state(), image.upright_state());
        assert_eq!(rows(&position), rows(&image), "{fen}");
    }
}

#[test]
fn every_reply_is_legal_and_every_fact_is_within_its_columns() {
    let columns = Details::columns();
    let [own, reply] = [columns.position, columns.moves].map(|it| it.iter().map(|it| it.1).sum());
    let fits = |facts: &[Fact], size: usize| facts.iter().all(|it| (it.column() as usize) < size);
    for position in random_positions().into_iter().step_by(5) {
        let analysis = Analysis::of(&position);
        for (place, played) in position.legal_moves().into_iter().enumerate() {
            let (details, mut next) = (analysis.details(place, 32), position.clone());
            next.play(played).unwrap();
            let legal = next.legal_moves();
            assert!(details.replies().iter().all(|it| legal.contains(it)), "{}", next.fen());
            assert_eq!(details.replies().is_empty(), legal.is_empty());
            assert!(fits(details.facts().position(), own));
            assert!(details.facts().moves().all(|facts| fits(facts, reply)));
        }
    }
}
