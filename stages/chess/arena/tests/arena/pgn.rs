//! Writing PGN, reading other people's, and the table of plies.

use arbiter_testkit::{Node, assert_says};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use crate::endings::FOOLS_MATE;
use crate::fixtures::{lab, scripted};
use crate::matches::material_against_random;

fn reader(pgn: impl AsRef<[u8]>, game: usize) -> Node {
    lab().node("arena.game", json!({ "game": game })).given("games", pgn)
}

fn main_line(node: &Node) -> String {
    node.cells::<Option<String>>("plies", "san").into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn first(node: &Node, name: &str) -> String {
    node.cells::<String>("plies", name).remove(0)
}

#[test]
fn a_game_is_written_in_export_format_and_a_name_stays_one_string() {
    let node = scripted(FOOLS_MATE, json!({ "player_name": "a \"b\\\"]\n[Result \"1-0" })).run();
    let expected = r#"[Event "Arbiter arena"]
[Site "?"]
[Date "????.??.??"]
[Round "1"]
[White "a \"b\\\"] [Result \"1-0"]
[Black "mock"]
[Result "0-1"]
[PlyCount "4"]
[Termination "normal"]
[TimeControl "-"]

1. f3 e5 2. g4 Qh4# {Black wins by checkmate.} 0-1

"#;
    assert_eq!(node.text("games.pgn"), expected);
    assert_eq!(first(&reader(expected, 1).run(), "white"), "a \"b\\\"] [Result \"1-0");
}

/// Audits hold stored PGN to these bytes, so no release may change them.
#[test]
fn a_set_up_an_opening_and_clocks_are_written_as_released() {
    let start = "7k/8/6K1/8/8/8/8/R7 b - - 0 9";
    let terms = json!({ "start": start, "opening_plies": 1, "clock": 3700, "increment": 0.5 });
    let played = scripted("h8g8 a1a2 g8h8 a2a8", terms).run();
    played.edit_column::<Vec<i64>>("games", "microseconds", |games| {
        games[0] = vec![0, 250_000, 99_000_000, 0]
    });
    let node = lab().node("arena.game", json!({})).reading("games", played.path("games")).run();
    let expected = r#"[Result "1-0"]
[FEN "7k/8/6K1/8/8/8/8/R7 b - - 0 9"]
[PlyCount "4"]
[Reproducible "no"]
[SetUp "1"]
[Termination "normal"]
[TimeControl "?"]

9... Kg8 {The drawn opening ends.} 10. Ra2 {[%clk 1:01:40.250]} 10... Kh8
{[%clk 1:00:01.500]} 11. Ra8# {[%clk 1:01:40.750]} {White wins by checkmate.}
{On the clock (3700+0.5 s): not reproducible.} 1-0

"#;
    assert_says(&node.text("game.pgn"), expected);
}

#[test]
fn the_table_of_plies_spells_out_each_position() {
    let played = scripted(FOOLS_MATE, json!({})).run();
    let node = lab().node("arena.game", json!({})).reading("games", played.path("games")).run();
    let last = |name| node.cells::<Option<String>>("plies", name).pop().flatten().unwrap();
    assert_eq!(
        ["number", "san", "move", "check", "result", "ending"].map(last),
        ["2...", "Qh4#", "d8h4", "e1", "0-1", "Black wins by checkmate."]
    );
    assert_eq!(last("fen"), "rnb1kbnr/pppp1ppp/8/4p3/6Pq/5P2/PPPPP2P/RNBQKBNR w KQkq - 1 3");
}

#[test]
fn comments_variations_and_annotations_are_passed_over() {
    let pgn = "% a remark\n[White \"Ann \"the\" Bold\"] [Black \"Bo\"]\n[Termination \"Time forfeit\"]\n\
        {Before [it] (begins} 1.e4!? $1 e5 ; 1-0 {\n2. Nf3 (2. f4 {)} (2. d4 0-1) exf4) 2...Nf6?? +-\n\
        3. Bc4 3... Bc5 4. 0-0 O-O 1-0\n\n[White \"Next\"]\n\n1. d4 *";
    let node = reader(pgn, 1).run();
    assert_eq!(main_line(&node), "e4 e5 Nf3 Nf6 Bc4 Bc5 O-O O-O");
    assert_eq!(first(&node, "white"), "Ann \"the\" Bold");
    assert_eq!(first(&node, "ending"), "White wins (Time forfeit).");
    assert_eq!(node.text("game.pgn"), format!("{}\n", pgn.split("\n\n").next().unwrap()));
    assert_eq!(main_line(&reader(pgn, 2).run()), "d4");
}

#[test]
fn moves_in_long_notation_are_read() {
    let pgn = "1. e2-e4 d7–d5 2. e4xd5 Ng8-f6 3. g1f3 c7-c6 4. d5-c6 e7e6 5. c6xb7 Bf8-e7 \
        6. b7xa8Q e8-g8 7. Bf1-e2 Qd8xd2+ 8. Nb1xd2 h6 9. 0–0 *";
    assert_eq!(
        main_line(&reader(pgn, 1).run()),
        "e4 d5 exd5 Nf6 Nf3 c6 dxc6 e6 cxb7 Be7 bxa8=Q O-O Be2 Qxd2+ Nbxd2 h6 O-O"
    );
}

#[test]
fn a_file_reads_alike_however_it_was_saved() {
    let pgn = "[White \"Réti\"]\n; a remark\n1. Nf3 d5\n[White \"Next\"]\n1. e4";
    let utf16 = format!("\u{feff}{pgn}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [format!("\u{feff}{pgn}"), pgn.replace('\n', "\r\n"), pgn.replace('\n', "\r")];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        let node = reader(bytes, 1).run();
        assert_eq!(
            [first(&node, "white"), main_line(&node), first(&node, "result")],
            ["Réti", "Nf3 d5", "*"]
        );
    }
}

#[test]
fn a_code_page_is_stated_and_never_guessed() {
    let pgn = b"[Event \"?\"]\n[White \"R\xe9ti\"]\n1. Nf3 *";
    let stated = lab().node("arena.game", json!({ "encoding": "latin1" })).given("games", pgn);
    assert_eq!(first(&stated.run(), "white"), "Réti");
    assert_says(&reader(pgn, 1).failure(), "line 2 is not valid UTF-8");
}

#[test]
fn a_file_that_is_no_game_is_refused_with_its_line() {
    for (pgn, game, words) in [
        ("1. e4 e5\n2. Ke3 *", 1, "line 2: `Ke3` is not exactly one legal move"),
        ("1. Bg1-f3 *", 1, "`Bg1-f3` is not exactly one legal move"),
        ("[FEN \"1r2k3/8/8/8/8/8/8/1R2K3 w Bb -\"]\n*", 1, "those of Chess960"),
        ("1. Sf3 *", 1, "line 1: `Sf3` is not a move"),
        ("1. e4\n{ e5 *", 1, "line 2: a `{` is never closed"),
        ("1. e4 (1. d4 *", 1, "a `(` is never closed"),
        ("[White Ann]\n1. e4 *", 1, "line 1: a tag is not of the form"),
        ("[Variant \"Atomic\"]\n1. e4 *", 1, "`Atomic` is not standard chess"),
        ("[Result \"1-0\"]\n1. e4 0-1", 1, "ends with 0-1, but its tag says 1-0"),
        ("1. f3 e5 2. g4 Qh4# 1-0", 1, "ends in mate, so its result is 0-1, not 1-0"),
        ("1. e4 *", 2, "there is no game 2: the last is game 1"),
        ("\n", 1, "it holds no game"),
        ("\x1f\0\0", 1, "neither a table of games nor PGN"),
    ] {
        assert_says(&reader(pgn, game).failure(), words);
    }
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_game_reads_back_from_its_pgn_as_from_its_table(seed: u64, black_first: bool) {
        let start = black_first.then_some("r3k2r/pP3ppp/8/8/3pP3/8/PPP2PpP/R3K2R b KQkq e3 0 20");
        let played = material_against_random(json!({ "games": 2, "seed": seed, "start": start })).run();
        prop_assert!(played.text("games.pgn").lines().all(|line| line.len() < 80));
        let [from_table, from_pgn] = ["games", "games.pgn"].map(|port| {
            lab().node("arena.game", json!({ "game": 2 })).reading("games", played.path(port)).run()
        });
        for name in ["fen", "san", "white", "black", "result"] {
            prop_assert_eq!(from_table.cells::<Option<String>>("plies", name), from_pgn.cells("plies", name));
        }
    }
}
