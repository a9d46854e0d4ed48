//! What each input sees, and what it must not.

use std::collections::BTreeSet;

use arbiter_themes::{Features, Input, LabelPrediction, Question, Shape, View};

use crate::fixtures::random_puzzle;

const ENDING: &str = "6k1/p4ppp/8/8/8/8/5PPP/3R2K1 b - - 0 30";

const DETAILED: View = View { input: Input::Position, candidates: 12, detailed: true };

fn seen(view: impl Into<View>, fen: &str, moves: &str) -> Features {
    let question = Question::new(fen, &Vec::from_iter(moves.split_whitespace())).unwrap();
    Features::of(&question, view, true).unwrap()
}

#[test]
fn the_board_is_one_move_early_and_has_no_side_to_move() {
    let symbols = Question::new(ENDING, &["a7a5"]).unwrap().symbols();
    assert_eq!(symbols[..8], [0, 0, 0, 4, 0, 0, 6, 0]);
    assert_eq!(symbols[48..], [7, 0, 0, 0, 0, 7, 7, 7, 0, 0, 0, 0, 0, 0, 12, 0]);
    let other = ENDING.replace("b - - 0 30", "w - - 7 9");
    assert_eq!(seen(Input::Board, ENDING, "a7a5 d1d8"), seen(Input::Board, &other, "h2h3"));
}

#[test]
fn only_the_line_sees_the_solution() {
    let both = |input| ["a7a5 d1d8", "a7a5 h2h3 a5a4 d1d8"].map(|moves| seen(input, ENDING, moves));
    let ([one, other], [short, long]) = (both(Input::Position), both(Input::Line));
    assert!(one == other && one == seen(Input::Position, ENDING, "a7a5"));
    assert_ne!(one, seen(Input::Position, ENDING, "a7a6"));
    assert_ne!(short, long);
    assert_eq!(seen(DETAILED, ENDING, "a7a5 d1d8"), seen(DETAILED, ENDING, "a7a5"));
    let error = Features::of(&Question::new(ENDING, &["a7a5"]).unwrap(), Input::Line, true);
    assert!(error.unwrap_err().to_string().contains("no solution line"));
}

#[test]
fn a_bare_fen_looks_like_a_puzzle_without_its_history() {
    let shape = Shape::of(Input::Position);
    let puzzle = seen(Input::Position, ENDING, "a7a5");
    let bare = seen(Input::Position, "6k1/5ppp/8/p7/8/8/5PPP/3R2K1 w - - 0 1", "");
    assert!(puzzle.overview(&shape, true).eq(bare.overview(&shape, false)));
    assert!(puzzle.overview(&shape, false).count() > bare.overview(&shape, false).count());
}

#[test]
fn the_moves_of_a_bare_fen_tell_nothing_of_the_opponents() {
    let shape = Shape::of(DETAILED);
    let puzzle = seen(DETAILED, ENDING, "a7a5");
    let bare = seen(DETAILED, "6k1/5ppp/8/p7/8/8/5PPP/3R2K1 w - - 0 1", "");
    assert!(puzzle.moves(&shape, true).flatten().eq(bare.moves(&shape, false).flatten()));
    assert!(puzzle.moves(&shape, false).flatten().ne(bare.moves(&shape, false).flatten()));
}

#[test]
fn with_room_for_all_the_candidates_are_the_legal_moves() {
    // Black may castle on both sides, promote with and without a capture, and take en passant.
    let fen = "r3k2r/p6p/8/8/3pP3/8/1p6/N4K2 b kq e3 0 30";
    let features = seen(View { candidates: 32, ..DETAILED }, fen, "");
    let mut found = Vec::from_iter(features.candidates().iter().map(ToString::to_string));
    found.sort();
    let legal = Question::new(fen, &[]).unwrap().position().legal_moves();
    assert_eq!(found, Vec::from_iter(legal.iter().map(|it| it.as_str())));
}

#[test]
fn a_detail_tells_whether_the_king_has_a_flight_beside_a_sacrifice() {
    let differences = |view: View| {
        let [walled, airy] = ["5ppp/8", "5pp1/7p"].map(|pawns| {
            let features = seen(view, &format!("r5k1/{pawns}/8/8/8/4QPPP/4R1K1 w - - 0 30"), "");
            let at = features.candidates().iter().position(|it| it.to_string() == "e2e8");
            let shape = Shape::of(view);
            let row = features.moves(&shape, false).nth(at.unwrap()).unwrap();
            BTreeSet::from_iter(row.map(|(column, _)| column))
        });
        walled.symmetric_difference(&airy).count()
    };
    assert!(differences(DETAILED) > differences(View { detailed: false, ..DETAILED }));
}

#[test]
fn themes_are_judged_alike_for_both_colours() {
    let shape = Shape::of(Input::Line);
    let white = seen(Input::Line, ENDING, "a7a5 d1d8");
    let black = seen(Input::Line, "3r2k1/5ppp/8/8/8/8/P4PPP/6K1 w - - 0 30", "a2a4 d8d1");
    assert!(white.overview(&shape, true).eq(black.overview(&shape, true)));
    assert!(white.moves(&shape, false).flatten().eq(black.moves(&shape, false).flatten()));
}

#[test]
fn every_row_fits_its_shape() {
    let fits = |row: Vec<(u32, f32)>, size| row.iter().all(|(column, _)| (*column as usize) < size);
    let inputs = [Input::Board, Input::Position, Input::Line];
    for input in inputs.into_iter().flat_map(|input| [input.into(), View { input, ..DETAILED }]) {
        let shape = Shape::of(input);
        for seed in 0..400 {
            let [fen, moves, ..] = random_puzzle(seed, 2 + seed as usize % 12);
            if !moves.contains(' ') {
                continue;
            }
            let features = seen(input, &fen, &moves);
            assert!(fits(features.overview(&shape, false).collect(), shape.overview));
            assert!(fits(features.opening().unwrap().collect(), shape.opening));
            assert!(fits(features.moves(&shape, false).flatten().collect(), shape.each_move));
            assert!(features.moves(&shape, false).count() <= shape.moves);
        }
    }
}

#[test]
fn a_position_that_is_already_mate_has_no_moves_to_describe() {
    let features = seen(Input::Position, "3R2k1/5ppp/8/p7/8/8/5PPP/6K1 b - - 1 31", "");
    assert_eq!(features.moves(&Shape::of(Input::Position), false).count(), 0);
}

#[test]
fn a_label_that_one_prediction_leaves_out_counts_from_the_cut() {
    let of = |all: &[(&'static str, f32)]| LabelPrediction::new("id", all.iter().copied());
    let sure = of(&[("pin", 9e-5), ("fork", 0.25), ("mate", 0.5)]);
    assert_eq!(sure.probabilities, [("mate", 0.5), ("fork", 0.25)]);
    assert_eq!(sure.distance(&of(&[("pin", 1e-4), ("fork", 0.25), ("mate", 0.5)])), 0.0);
    let without_fork = sure.distance(&of(&[("mate", 0.5)]));
    assert!((without_fork - libm::log(2500.0)).abs() < 1e-6);
}
