//! The encoding, and tables of it.

use arbiter_artifacts::table::{Table, column};
use arbiter_diffusion::{GamePhase, Sample, Tokens};
use arbiter_stage::Stream;
use arbiter_testkit::refused;
use serde_json::json;
use shakmaty::fen::Fen;
use shakmaty::{Chess, EnPassantMode, Position};

use crate::fixtures::{START, positions, puzzles, run, tokens, try_run, with};

/// The FENs of random games of up to 49 plies, with an en passant square after every double step.
fn played(games: u64) -> Vec<String> {
    let mut fens = Vec::new();
    for game in 0..games {
        let (mut chess, mut stream) = (Chess::default(), Stream::new(1, "game", game));
        for _ in 0..49 {
            let moves = chess.legal_moves();
            let Some(chosen) = moves.get(stream.below(moves.len())) else { break };
            chess.play_unchecked(*chosen);
            fens.push(Fen::from_position(&chess, EnPassantMode::Always).to_string());
        }
    }
    fens
}

#[test]
fn tokens_are_squares_from_a1_and_then_the_other_fields() {
    let Tokens(found) = tokens("rnbqkbnr/pppp1ppp/8/8/3Pp3/8/PPP1PPPP/RNBQKBNR b Kq d3 7 23");
    assert_eq!(found[..8], [3, 5, 4, 2, 1, 4, 5, 3]);
    assert_eq!(found[24..32], [0, 0, 0, 6, 12, 0, 0, 0]);
    assert_eq!(found[56..], [9, 11, 10, 8, 7, 10, 11, 9, 1, 1, 0, 0, 1, 4, 7, 23]);
}

#[test]
fn every_played_position_comes_back_with_its_en_passant_square() {
    let fens = played(40);
    for rank in ["3 0 ", "6 0 "] {
        assert!(fens.iter().any(|fen| fen.contains(rank)));
    }
    for fen in fens {
        assert_eq!(tokens(&fen).fen(), fen);
    }
}

#[test]
fn counters_are_capped() {
    assert_eq!(tokens("k7/8/8/8/8/8/8/K7 w - - 93 301").fen(), "k7/8/8/8/8/8/8/K7 w - - 50 150");
}

#[test]
fn what_the_board_rules_out_is_neither_dropped_nor_repaired() {
    let fen = "P3k3/8/8/8/8/8/8/KK4R1 w KQk c6 0 1";
    assert_eq!(tokens(fen).fen(), fen);
}

#[test]
fn a_token_that_means_nothing_in_its_place_gives_a_line_that_is_no_fen() {
    for (place, token, shown) in [
        (19, 13, "/8/3?4/PPPPPPPP/"),
        (Tokens::SIDE, 2, " ? KQkq - "),
        (Tokens::CASTLING + 1, 150, " w K?kq - "),
        (Tokens::EN_PASSANT, 9, " w KQkq ? "),
    ] {
        let line = with(START, place, token).fen();
        assert!(line.contains(shown), "{line}");
        assert!(line.parse::<Fen>().is_err(), "{line}");
    }
    assert!(with(START, Tokens::HALFMOVES, 150).fen().ends_with(" - 150 1"));
}

#[test]
fn phases_begin_at_60_and_30_points_of_material() {
    for (rank, phase) in [
        ("QQQqqqBn", GamePhase::Opening),
        ("QQQqqqR1", GamePhase::Middlegame),
        ("QQq4N", GamePhase::Middlegame),
        ("QQq3Pp", GamePhase::Endgame),
    ] {
        assert_eq!(tokens(&format!("k7/8/8/8/{rank}/8/8/K7 w")).phase(), phase, "{rank}");
    }
}

#[test]
fn a_slice_of_a_table_gives_its_own_rows() {
    let rows: Vec<_> = played(1).iter().map(|fen| tokens(fen)).collect();
    assert_eq!(Tokens::from_table(&positions(rows.clone()).slice(5, 3)).unwrap(), rows[5..8]);
}

#[test]
fn a_table_of_other_things_than_tokens_is_refused_with_the_row() {
    let read = |second: Vec<i64>| {
        Tokens::from_table(&Table::new([("tokens", column([vec![0; 72], second]))]).unwrap())
    };
    assert_eq!(read(vec![150; 72]).unwrap()[1], Tokens([150; 72]));
    refused(read(vec![0; 71]), &["row 2 has 71 tokens"]);
    for token in [-1, 151, 256] {
        refused(read(vec![token; 72]), &["token 0 of row 2 is not from 0 to 150"]);
    }
    let text = Table::new([("tokens", column([START]))]).unwrap();
    refused(Tokens::from_table(&text), &["not lists of whole numbers"]);
}

#[test]
fn a_sample_cannot_show_another_fen_than_its_tokens_or_an_unknown_phase() {
    let read = |name, text: &str| {
        let columns = [("tokens", Tokens::column(&[with(START, 20, 1)])), (name, column([text]))];
        Sample::from_table(&Table::new(columns).unwrap())
    };
    refused(read("fen", START), &["its tokens say"]);
    refused(read("asked", "ending"), &["row 1: `ending` is not a phase"]);
    assert_eq!(read("asked", "endgame").unwrap()[0].asked, Some(GamePhase::Endgame));
}

/// Every position twice, the second time with other counters.
fn doubled() -> Table {
    let fens = played(4);
    let later = fens.iter().map(|fen| with(fen, Tokens::MOVE_NUMBER, 99).fen());
    puzzles(&fens.iter().cloned().chain(later).collect::<Vec<_>>())
}

#[test]
fn no_state_that_is_held_out_is_trained_on_under_other_counters() {
    let node = run("diffusion.tokens", json!({ "held_out": 30 }), &[("puzzles", &doubled())]);
    let [train, held] = ["train", "validation"].map(|port| Tokens::from_table(&node.table(port)));
    let (train, held) = (train.unwrap(), held.unwrap());
    assert_eq!(held.len(), 30);
    assert!(held.iter().all(|held| train.iter().all(|row| row.0[..70] != held.0[..70])));
    assert!(train.len() > 300 && node.violations().is_empty());

    let mut leaked = held[0];
    leaked.0[Tokens::HALFMOVES] += 1;
    node.replace("train", &positions([train[0], leaked]));
    assert_eq!(node.violations(), ["`train` shares a state with `validation` in 1 of its rows"]);
}

#[test]
fn rows_keep_their_ids_and_their_order() {
    let fens = played(2);
    let params = json!({ "train_rows": 20, "held_out": 0 });
    let node = run("diffusion.tokens", params, &[("puzzles", &puzzles(&fens))]);
    let train = node.table("train");
    let ids = train.get::<&str>("id").unwrap();
    let rows: Vec<usize> = ids.iter().map(|id| id[1..].parse().unwrap()).collect();
    assert!(rows.len() == 20 && rows.is_sorted() && rows[19] > 20);
    for (row, tokens) in rows.into_iter().zip(Tokens::from_table(&train).unwrap()) {
        assert_eq!(tokens.fen(), fens[row]);
    }
    assert!(node.table("validation").rows() == 0 && node.violations().is_empty());
}

#[test]
fn a_small_file_keeps_four_fifths_for_training() {
    let node = run("diffusion.tokens", json!({}), &[("puzzles", &puzzles(&played(1)[..40]))]);
    assert_eq!([node.table("train").rows(), node.table("validation").rows()], [32, 8]);
    let one = puzzles(&[START.to_owned()]);
    refused(try_run("diffusion.tokens", json!({}), &[("puzzles", &one)]), &["set `held_out: 0`"]);
}
