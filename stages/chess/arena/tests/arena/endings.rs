//! Every way for a game to end, played out by scripted engines.

use arbiter_testkit::{Node, assert_says};
use serde_json::{Value, json};

use crate::fixtures::scripted;

pub const FOOLS_MATE: &str = "f2f3 e7e5 g2g4 d8h4";
const KNIGHTS_OUT_AND_BACK: &str = "g1f3 g8f6 f3g1 f6g8 ";
const ROOK_AGAINST_KING: &str = "7k/8/8/8/8/8/8/R3K3 w - -";

/// The first game's result and ending, and its number of plies.
fn ending(node: &Node) -> String {
    let [result, ending] =
        ["result", "ending"].map(|name| node.cells::<String>("games", name).remove(0));
    format!("{result} {ending} {}", node.cells::<Vec<String>>("games", "moves")[0].len())
}

fn outcome(line: &str, params: Value) -> String {
    ending(&scripted(line, params).run())
}

#[test]
fn mate_stalemate_and_bare_kings() {
    assert_eq!(outcome(FOOLS_MATE, json!({})), "0-1 mate 4");
    assert_eq!(outcome("g5g6", json!({ "start": "7k/8/8/6Q1/8/8/8/K7 w" })), "1/2-1/2 stalemate 1");
    let last_pawn = json!({ "start": "7k/8/8/8/8/8/p7/K6B w" });
    assert_eq!(outcome("a1a2", last_pawn), "1/2-1/2 insufficient_material 1");
}

#[test]
fn the_third_repetition_draws_or_without_claims_the_fifth() {
    let line = KNIGHTS_OUT_AND_BACK.repeat(5);
    assert_eq!(outcome(&line, json!({})), "1/2-1/2 repetition 8");
    assert_eq!(outcome(&line, json!({ "claims": false })), "1/2-1/2 repetition 16");
}

#[test]
fn a_position_with_other_castling_rights_is_no_repetition() {
    let line = "h1g1 e8d8 g1h1 d8e8 ".repeat(4);
    let start = json!({ "start": "4k3/8/8/8/8/8/8/4K2R w K" });
    assert_eq!(outcome(&line, start), "1/2-1/2 repetition 9");
}

#[test]
fn fifty_quiet_moves_draw_or_without_claims_seventy_five_unless_the_last_one_mates() {
    let line = "a1a2 h8g8 a2a3 g8h8";
    let after = |quiet: u32| format!("{ROOK_AGAINST_KING} {quiet} 90");
    assert_eq!(outcome(line, json!({ "start": after(98) })), "1/2-1/2 move_rule 2");
    assert_eq!(
        outcome(line, json!({ "start": after(147), "claims": false })),
        "1/2-1/2 move_rule 3"
    );
    assert_eq!(
        outcome("a1a8", json!({ "start": "7k/8/6K1/8/8/8/8/R7 w - - 99 90" })),
        "1-0 mate 1"
    );
}

#[test]
fn the_ply_limit_leaves_a_game_unfinished_unless_its_last_move_ends_it() {
    assert_eq!(outcome(FOOLS_MATE, json!({ "plies": 3 })), "* ply_limit 3");
    assert_eq!(outcome(FOOLS_MATE, json!({ "plies": 4 })), "0-1 mate 4");
}

#[test]
fn an_illegal_move_or_a_crash_loses_and_the_match_goes_on() {
    assert_eq!(outcome("e2e4 e7e4", json!({})), "1-0 illegal_move 1");
    assert_eq!(outcome("0000", json!({})), "0-1 illegal_move 0");
    let crashes = scripted("crash crash", json!({ "opponent": "random", "games": 4 })).run();
    assert_eq!(crashes.cells::<String>("games", "ending"), ["crash"; 4]);
    assert_eq!(crashes.cells::<String>("games", "result"), ["0-1", "1-0", "0-1", "1-0"]);
}

#[test]
fn running_out_of_time_loses_unless_the_opponent_cannot_mate() {
    let lost = scripted("hang", json!({ "clock": 0.01 })).run();
    assert_eq!(ending(&lost), "0-1 time 0");
    assert_says(&lost.text("games.pgn"), "[Termination \"time forfeit\"]");
    let drawn = scripted("hang", json!({ "clock": 0.01, "start": ROOK_AGAINST_KING })).run();
    assert_eq!(ending(&drawn), "1/2-1/2 time 0");
    assert_says(&drawn.text("games.pgn"), "{Draw: White ran out of time, but Black cannot mate.}");
}

#[test]
fn an_engine_that_hangs_off_the_clock_fails_the_node_and_loses_no_game() {
    let failure = scripted("hang", json!({ "timeout": 0.5 })).failure();
    assert_says(&failure, "game 1: the engine `mock` spent 0.5 s without answering");
}

#[test]
fn a_game_on_the_clock_is_marked_and_its_engines_are_told_the_time() {
    let node = scripted(FOOLS_MATE, json!({ "clock": 3600, "increment": 2 })).run();
    assert_eq!(node.cells::<bool>("games", "reproducible"), [false]);
    let pgn = node.text("games.pgn");
    for words in ["[Reproducible \"no\"]", "[TimeControl \"3600+2\"]", "1. f3 {[%clk "] {
        assert_says(&pgn, words);
    }
    let heard = std::fs::read_to_string(node.folder.join("mock.log")).unwrap();
    assert_says(&heard, "position startpos\ngo wtime 3600000 btime 3600000 winc 2000 binc 2000\n");
    let spent = node.cells::<Vec<i64>>("games", "microseconds")[0][0];
    let left = (3_602_000_000 - spent) / 1000;
    assert_says(&heard, &format!("position startpos moves f2f3\ngo wtime {left} btime 3600000 "));
}

#[test]
fn off_the_clock_an_engine_forgets_before_each_move_and_is_given_the_history() {
    let node = scripted(FOOLS_MATE, json!({ "nodes": 7, "opponent_nodes": 9 })).run();
    assert_eq!(node.cells::<bool>("games", "reproducible"), [true]);
    let heard = std::fs::read_to_string(node.folder.join("mock.log")).unwrap();
    assert_says(
        &heard,
        "ucinewgame\nisready\nposition startpos moves f2f3 e7e5\ngo nodes 7\n\
         ucinewgame\nisready\nposition startpos moves f2f3 e7e5 g2g4\ngo nodes 9\n",
    );
}
