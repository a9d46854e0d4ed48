//! The two readings. Expected reasons are those that python-chess 2.0.0 gives.

use std::collections::BTreeSet;

use arbiter_diffusion::Tokens;
use arbiter_diffusion::rules::Reading::{Lenient, Strict};
use arbiter_diffusion::rules::Reason::{self, *};
use arbiter_stage::Stream;
use shakmaty::fen::Fen;
use shakmaty::{CastlingMode, Chess, PositionErrorKinds as Kinds};

use crate::fixtures::{START, tokens, with};

#[track_caller]
fn strictly(fen: &str, reasons: &[Reason]) {
    assert_eq!(Strict.reasons(&tokens(fen)), reasons, "{fen}");
}

fn shakmaty(fen: &str) -> Kinds {
    let position = fen.parse::<Fen>().unwrap().into_position::<Chess>(CastlingMode::Standard);
    position.map_or_else(|error| error.kinds(), |_| Kinds::empty())
}

#[test]
fn each_fault_of_the_pieces_has_its_reason() {
    strictly(START, &[]);
    strictly("8/8/8/8/8/8/8/8 w - -", &[EmptyBoard, MissingKing]);
    strictly("8/8/8/8/8/8/8/K7 w - -", &[MissingKing]);
    strictly("k6k/8/8/8/8/8/8/K7 w - -", &[TooManyKings]);
    strictly("k7/8/8/8/8/8/8/K6p w - -", &[PawnsOnBackRank]);
    strictly("k7/8/8/8/8/8/8/RK6 w - -", &[OppositeCheck]);
    strictly("k7/8/8/8/8/8/8/RK6 b - -", &[]);
}

#[test]
fn a_second_bishop_on_one_colour_needs_a_promoted_pawn() {
    strictly("k7/8/8/8/8/8/PPPPPPPP/KBB5 w - -", &[]);
    strictly("k7/8/8/8/8/8/PPPPPPPP/KB1B4 w - -", &[TooMuchMaterial]);
    strictly("k7/8/8/8/8/8/PPPPPPP1/KB1B4 w - -", &[]);
}

#[test]
fn a_double_check_needs_a_discovered_piece_on_a_line_of_its_own() {
    strictly("k3r3/8/8/8/8/5n2/8/4K3 w - -", &[]);
    strictly("k7/8/8/8/8/3n1n2/8/4K3 w - -", &[ImpossibleCheck]);
    strictly("k7/8/8/8/8/8/8/r3K2r w - -", &[ImpossibleCheck]);
    strictly("k3r3/8/8/b7/8/5n2/8/4K3 w - -", &[ImpossibleCheck]);
}

#[test]
fn with_an_en_passant_square_the_double_step_must_explain_the_check() {
    strictly("k7/8/8/3p4/4K3/8/8/8 w - d6", &[]);
    strictly("k1b5/8/8/3p4/6K1/8/8/8 w - d6", &[]);
    let unexplained = "k5r1/8/8/3p4/6K1/8/8/8 w - d6";
    strictly(unexplained, &[ImpossibleCheck]);
    assert!(!Lenient.accepts(&tokens(unexplained)));
}

#[test]
fn only_the_lenient_reading_drops_rights_and_squares_that_are_impossible() {
    for (fen, reason) in [
        ("4k3/8/8/8/8/8/8/4K1R1 w K -", CastlingRights),
        ("r2k4/8/8/8/8/8/8/4K3 w q -", CastlingRights),
        ("4k3/8/8/8/8/8/8/4K3 w - d6", EnPassantSquare),
        ("4k3/8/8/8/3P4/8/3P4/4K3 b - d3", EnPassantSquare),
    ] {
        strictly(fen, &[reason]);
        assert!(Lenient.accepts(&tokens(fen)), "{fen}");
    }
}

#[test]
fn only_the_lenient_reading_takes_a_stray_token_for_an_empty_square() {
    assert_eq!(Strict.reasons(&with(START, 20, 13)), [UnreadableToken]);
    assert!(Lenient.accepts(&with(START, 20, 13)));
    assert_eq!(Lenient.reasons(&with(START, 4, 13)), [MissingKing]);
}

#[test]
fn counters_never_make_a_sample_invalid() {
    assert!(Strict.accepts(&with(START, Tokens::HALFMOVES, 150)));
    assert!(Strict.accepts(&with(START, Tokens::MOVE_NUMBER, 0)));
}

#[test]
fn shakmaty_does_not_count_a_second_king_as_material() {
    let fen = "k7/8/8/8/8/8/PPPPPPPP/K6K w - -";
    strictly(fen, &[TooManyKings, TooMuchMaterial]);
    assert_eq!(shakmaty(fen), Kinds::TOO_MANY_KINGS);
}

#[test]
fn shakmaty_sees_no_check_on_a_waiting_side_with_two_kings() {
    let fen = "k6k/8/8/8/8/8/8/RK6 w - -";
    strictly(fen, &[TooManyKings, OppositeCheck]);
    assert_eq!(shakmaty(fen), Kinds::TOO_MANY_KINGS);
}

#[test]
fn shakmaty_misses_impossible_checks_on_a_mover_with_two_kings() {
    for fen in ["k7/8/8/8/r3K2r/8/8/1K6 w - -", "k7/8/8/8/8/1n4n1/8/K6K w - -"] {
        strictly(fen, &[TooManyKings, ImpossibleCheck]);
        assert_eq!(shakmaty(fen), Kinds::TOO_MANY_KINGS, "{fen}");
    }
}

#[test]
fn with_at_most_one_king_a_side_shakmaty_finds_the_same_reasons() {
    let flags = [
        (EmptyBoard, Kinds::EMPTY_BOARD),
        (MissingKing, Kinds::MISSING_KING),
        (PawnsOnBackRank, Kinds::PAWNS_ON_BACKRANK),
        (CastlingRights, Kinds::INVALID_CASTLING_RIGHTS),
        (EnPassantSquare, Kinds::INVALID_EP_SQUARE),
        (OppositeCheck, Kinds::OPPOSITE_CHECK),
        (ImpossibleCheck, Kinds::IMPOSSIBLE_CHECK),
        (TooMuchMaterial, Kinds::TOO_MUCH_MATERIAL),
    ];
    let mut met = BTreeSet::new();
    for index in 0..20_000 {
        let mut stream = Stream::new(0, "edits", index);
        let mut edited = tokens("r3k2r/8/8/2pp4/2PP4/8/8/R3K2R w KQkq -");
        for _ in 0..stream.below(30) {
            let place = stream.below(Tokens::HALFMOVES);
            edited.0[place] = stream.below(Tokens::values_at(place)) as u8;
        }
        let ours = Strict.reasons(&edited);
        if !ours.contains(&TooManyKings) {
            let kinds = shakmaty(&edited.fen());
            let theirs = flags.iter().filter(|(_, flag)| kinds.contains(*flag)).map(|it| it.0);
            assert_eq!(ours, theirs.collect::<Vec<_>>(), "{}", edited.fen());
            met.extend(ours);
        }
    }
    assert_eq!(met.len(), flags.len() - 1, "every reason but the empty board occurs");
}
