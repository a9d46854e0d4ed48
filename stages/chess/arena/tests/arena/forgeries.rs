//! Records that were changed after the match: each breaks one thing, and is told so.

use arbiter_stage::Comparison;
use arbiter_testkit::{Node, assert_says};
use serde_json::json;

use crate::endings::FOOLS_MATE;
use crate::fixtures::scripted;
use crate::matches::material_against_random;

fn unfinished() -> Node {
    material_against_random(json!({ "plies": 10 })).run()
}

fn set(node: &Node, name: &str, text: &str) {
    node.edit_column::<String>("games", name, |cells| cells[0] = text.to_owned());
}

fn drop_last_ply(node: &Node) {
    node.edit_column::<Vec<String>>("games", "moves", |games| drop(games[0].pop()));
    node.edit_column::<Vec<Vec<String>>>("games", "candidates", |games| drop(games[0].pop()));
    node.edit_column::<Vec<Vec<f32>>>("games", "probabilities", |games| drop(games[0].pop()));
    node.edit_column::<Vec<i64>>("games", "microseconds", |games| {
        assert_eq!(games[0].pop(), Some(0))
    });
}

#[test]
fn an_unfinished_game_called_a_draw_or_a_mate() {
    let node = unfinished();
    set(&node, "result", "1/2-1/2");
    assert_eq!(node.violations(), ["game 1: its moves give the result *, not 1/2-1/2"]);
    set(&node, "ending", "repetition");
    assert_eq!(node.violations(), ["game 1: its last position is no `repetition`"]);
}

#[test]
fn a_lost_game_cut_short_or_called_unfinished() {
    let node = scripted(FOOLS_MATE, json!({})).run();
    set(&node, "result", "*");
    set(&node, "ending", "ply_limit");
    assert_eq!(node.violations(), ["game 1: it ends by `mate`, not by `ply_limit`"]);
    drop_last_ply(&node);
    assert_eq!(node.violations(), ["game 1: it stops before the ply limit"]);
}

#[test]
fn a_forfeit_that_cannot_have_happened() {
    let node = unfinished();
    drop_last_ply(&node);
    set(&node, "result", "1-0");
    set(&node, "ending", "crash");
    assert_says(&node.violations().concat(), "only an engine can crash");
    set(&node, "ending", "time");
    assert_says(&node.violations().concat(), "has no clock");
}

#[test]
fn a_game_dropped_repeated_or_credited_to_the_other_side() {
    let node = unfinished();
    let table = node.table("games");
    table.slice(0, 5).write(node.path("games")).unwrap();
    assert_eq!(node.violations(), ["the record has 5 games, not 6"]);
    table.take(&[0, 1, 0, 3, 4, 5]).unwrap().write(node.path("games")).unwrap();
    assert_says(&node.violations().concat(), "game 3: its number is not");
    table.write(node.path("games")).unwrap();
    set(&node, "player", "black");
    assert_says(&node.violations().concat(), "game 1: its choice of colours is not");
}

#[test]
fn games_from_a_luckier_seed() {
    let (node, lucky) =
        (unfinished(), material_against_random(json!({ "plies": 10, "seed": 1 })).run());
    lucky.table("games").write(node.path("games")).unwrap();
    assert_says(&node.violations().concat(), "game 1: its opening is not");
}

#[test]
fn a_baseline_that_was_made_to_play_worse_or_illegally() {
    let start = "7k/8/8/2r1q3/3P4/8/8/1K6 w";
    let params = json!({ "games": 1, "start": start, "opening_plies": 0, "plies": 1 });
    let node = material_against_random(params).run();
    let play = |text: &str| {
        node.edit_column::<Vec<String>>("games", "moves", |games| games[0][0] = text.to_owned())
    };
    play("d4c5");
    assert_eq!(node.violations(), ["game 1, ply 1: the player must play d4e5, not d4c5"]);
    play("d4d6");
    assert_says(&node.violations().concat(), "`d4d6` is not a legal move");
}

#[test]
fn a_pgn_that_tells_another_story() {
    let node = unfinished();
    std::fs::write(node.path("games.pgn"), node.text("games.pgn").replacen('*', "1-0", 2)).unwrap();
    assert_eq!(node.violations(), ["`games.pgn` does not hold the games of the table"]);
}

#[test]
fn a_game_on_the_clock_that_hides_its_mark_or_an_overrun() {
    let node = scripted(FOOLS_MATE, json!({ "clock": 3600 })).run();
    node.edit_column::<Vec<i64>>("games", "microseconds", |games| games[0][1] = 3_600_000_001);
    assert_eq!(node.violations(), ["game 1, ply 2: the move took more time than there was"]);
    node.edit_column::<bool>("games", "reproducible", |cells| cells[0] = true);
    assert_says(&node.violations().concat(), "`reproducible` exactly if it has no clock");
}

#[test]
fn an_engines_other_move_is_a_finding_off_the_clock_and_excused_on_it() {
    let both = |params: serde_json::Value| {
        let [recorded, rerun] =
            ["e2e4 e7e5", "e2e4 c7c5"].map(|line| scripted(line, params.clone()).run());
        recorded.compare("games", &rerun)
    };
    let Comparison::Differs(how) = both(json!({ "plies": 2 })) else { panic!("it must differ") };
    assert_says(&how, "the first is game 1 at ply 2");
    let Comparison::WithinTolerance(how) = both(json!({ "plies": 2, "clock": 3600 })) else {
        panic!("it must be excused")
    };
    assert_says(&how, "not reproducible; 1 of 1 games went another way over the clock");
}
