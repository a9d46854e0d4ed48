use std::collections::BTreeMap;

use arbiter_chess::{INPUT_COUNT, MOVE_COUNT, Move, Position, VOCABULARY_SHA256};
use arbiter_stage::Stream;
use arbiter_testkit::assert_says;
use sha2::{Digest, Sha256};

use crate::fixtures::START;

fn position(fen: &str) -> Position {
    Position::from_fen(fen).unwrap()
}

#[test]
fn the_vocabulary_has_the_published_hash() {
    let text: String = Move::all().map(|entry| format!("{entry}\n")).collect();
    let hash: String = Sha256::digest(&text).iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(hash, VOCABULARY_SHA256);
    assert_eq!(text.lines().count(), MOVE_COUNT);
    assert!(Move::all().all(|entry| Move::from_text(entry.as_str()) == Some(entry)));
    assert_eq!(["a1c4", "e2e4q", "e7e8k", "0000", "Q@e4"].map(Move::from_text), [None; 5]);
}

fn perft(from: &Position, depth: u32) -> usize {
    let follow = |legal: Move| {
        let mut next = from.clone();
        next.play(legal).unwrap();
        perft(&next, depth - 1)
    };
    if depth == 0 { 1 } else { from.legal_moves().into_iter().map(follow).sum() }
}

/// The counts are those of the Chess Programming Wiki's "Perft Results".
#[test]
fn castling_en_passant_and_promotions_survive_the_vocabulary() {
    let kiwipete = "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1";
    let promotions = "r3k2r/Pppp1ppp/1b3nbN/nP6/BBP1P3/q4N2/Pp1P2PP/R2Q1RK1 w kq - 0 1";
    assert_eq!(perft(&position(kiwipete), 3), 97_862);
    assert_eq!(perft(&position(promotions), 3), 9_467);
}

#[test]
fn both_castling_spellings_are_one_move_but_a_rook_keeps_its_own() {
    let castling = position("r3k2r/8/8/8/8/8/8/R3K2R w KQkq - 0 1");
    assert_eq!(castling.parse_move("e1h1").unwrap().as_str(), "e1g1");
    assert_eq!(castling.parse_move("e1a1"), castling.parse_move("e1c1"));
    let rook = position("k7/8/8/8/8/8/8/K3R3 w - - 0 1");
    assert_eq!(rook.parse_move("e1h1").unwrap().as_str(), "e1h1");
}

#[test]
fn a_state_ignores_clocks_and_an_en_passant_square_that_nobody_can_use() {
    let state = |rest: &str| position(&format!("r3k3/8/8/8/3pP2P/8/8/4K3 {rest}")).state();
    assert_eq!(state("b q - 0 1"), state("b q - 31 70"));
    assert_eq!(state("b q - 0 1"), state("b q h3 0 1"));
    for other in ["b q e3 0 1", "b - - 0 1", "w q - 0 1"] {
        assert_ne!(state("b q - 0 1"), state(other), "{other}");
    }
}

#[test]
fn states_are_equal_exactly_when_the_first_four_fields_of_the_fen_are() {
    let mut by_state = BTreeMap::new();
    let mut by_text = BTreeMap::new();
    for game in 0..60 {
        let (mut random, mut current) = (Stream::new(1, "game", game), Position::default());
        for _ in 0..200 {
            let fen = current.fen();
            assert_eq!(position(&fen).fen(), fen);
            let text = fen.rsplitn(3, ' ').last().unwrap().to_owned();
            assert_eq!(*by_state.entry(current.state()).or_insert(text.clone()), text);
            assert_eq!(*by_text.entry(text).or_insert(current.state()), current.state());
            let legal = current.legal_moves();
            let Some(chosen) = legal.get(random.below(legal.len())) else { break };
            current.play(*chosen).unwrap();
        }
    }
}

#[test]
fn the_inputs_are_those_worked_out_by_hand() {
    let inputs = position("r3k3/8/8/8/3pP3/8/8/4K2R b Kq e3 3 9").sparse_inputs();
    let ones = [
        28,
        3 * 64 + 7,
        5 * 64 + 4,
        6 * 64 + 27,
        9 * 64 + 56,
        11 * 64 + 60,
        769,
        770,
        773,
        774 + 20,
    ];
    assert_eq!(inputs[..10], ones.map(|index| (index, 1.0)));
    assert_eq!(inputs[10..], [(839, 0.02), (840, 0.230_258_51)]);
    let start = position(START).sparse_inputs();
    assert!(
        start.contains(&(838, 1.0)) && start.iter().all(|it| it.0 != 839 && it.0 < INPUT_COUNT)
    );
    let flags = start.iter().filter(|it| it.0 < 839).map(|it| it.1);
    assert_eq!(flags.sum::<f32>(), 32.0 + 1.0 + 4.0 + 1.0);
}

#[test]
fn rights_that_the_board_rules_out_are_dropped_and_the_others_kept() {
    let read = position("3rk2r/8/8/8/8/8/8/R4K2 w Qkq c6 3 14");
    assert_eq!(read.fen(), "3rk2r/8/8/8/8/8/8/R4K2 w k - 3 14");
}

#[test]
fn the_castling_rights_of_chess960_are_refused_and_not_dropped() {
    for fen in [
        "bbqnnrkr/pppppppp/8/8/8/8/PPPPPPPP/BBQNNRKR w HFhf - 0 1",
        "bbqnnrkr/pppppppp/8/8/8/8/PPPPPPPP/BBQNNRKR w KQkq - 0 1",
        "1r2k2r/8/8/8/8/8/8/1R2K2R w KQkq - 0 1",
        "4k3/8/8/8/8/8/8/RR2K3 w B - 0 1",
    ] {
        assert_says(&Position::from_fen(fen).unwrap_err().to_string(), "Chess960");
    }
    assert_eq!(position("3rk2r/8/8/8/8/8/8/2K5 w kq -").fen(), "3rk2r/8/8/8/8/8/8/2K5 w k - 0 1");
    assert!(Position::from_fen("1rk4r/8/8/8/8/8/8/2K5 w kq -").is_err());
    let castled = "r4rk1/8/8/8/8/8/8/R4RK1 w";
    assert_eq!(position(&format!("{castled} KQkq -")).fen(), format!("{castled} - - 0 1"));
    assert_eq!(position(&START.replace("KQkq", "HAha")).fen(), START);
}

#[test]
fn a_bad_fen_or_move_is_named_with_its_cause() {
    let refusal = |fen: &str| Position::from_fen(fen).unwrap_err().to_string();
    assert_says(&refusal("8/8/8/8/8/8/8/K7 w - - 0 1"), "missing king");
    assert_says(&refusal("k7/8/8/8/8/8/8/K7"), "whose move");
    assert_says(&refusal("\u{1b}[2J"), "\\u{1b}[2J");
    assert!(refusal(&"é".repeat(9000)).len() < 300);
    assert_says(&position(START).parse_move("e2e5").unwrap_err().to_string(), "not a legal move");
    assert_says(&position(START).parse_move("Nf3").unwrap_err().to_string(), "UCI notation");
}
