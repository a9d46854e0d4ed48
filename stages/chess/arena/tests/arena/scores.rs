//! Scores and their intervals, worked out by hand.

use std::collections::BTreeMap;

use arbiter_stage::MetricRow;
use arbiter_testkit::{Node, assert_says};
use serde_json::json;

use crate::endings::FOOLS_MATE;
use crate::fixtures::{lab, scripted};

/// Openings whose numbers are this far apart are played alike.
const DISTINCT: i64 = 100;

/// A table of games, each given as its opening, the player's colour, and `win` for Black, `draw` or
/// `unfinished`.
fn record(games: &[(i64, &str, &str)]) -> Node {
    let black_wins = scripted(FOOLS_MATE, json!({})).run();
    let draw = scripted(&"g1f3 g8f6 f3g1 f6g8 ".repeat(2), json!({})).run();
    let unfinished = scripted("e2e4", json!({ "plies": 1 })).run();
    let all = black_wins
        .table("games")
        .concat(&[draw.table("games"), unfinished.table("games")])
        .unwrap();
    let row = |name| ["win", "draw", "unfinished"].iter().position(|it| *it == name).unwrap();
    let rows: Vec<usize> = games.iter().map(|game| row(game.2)).collect();
    all.take(&rows).unwrap().write(draw.path("games")).unwrap();
    draw.edit_column("games", "opening", |cells| {
        *cells = games.iter().map(|game| game.0).collect()
    });
    // Games of two openings differ, if only in the number of their first move.
    draw.edit_column::<String>("games", "start", |cells| {
        for (cell, game) in cells.iter_mut().zip(games) {
            *cell = cell.replace(" 0 1", &format!(" 0 {}", game.0 % DISTINCT + 1));
        }
    });
    draw.edit_column("games", "player", |cells| {
        *cells = games.iter().map(|game| game.1.to_owned()).collect()
    });
    draw
}

fn scorer(record: &Node) -> Node {
    lab().node("arena.score", json!({})).reading("games", record.path("games"))
}

fn score(games: &[(i64, &str, &str)]) -> BTreeMap<String, MetricRow> {
    let rows = scorer(&record(games)).run().metrics();
    rows.into_iter().map(|row| (row.name.clone(), row)).collect()
}

#[test]
fn an_unfinished_game_is_left_out_of_the_score_and_is_no_draw() {
    let metrics = score(&[
        (1, "white", "draw"),
        (1, "black", "win"),
        (2, "white", "win"),
        (2, "black", "win"),
        (3, "white", "unfinished"),
        (3, "black", "unfinished"),
    ]);
    for (name, value) in [
        ("score", 2.5 / 4.0),
        ("worst_case_score", 2.5 / 6.0),
        ("best_case_score", 4.5 / 6.0),
        ("score_as_white", 0.25),
        ("score_as_black", 1.0),
        ("elo", 88.739_499_846_542_57),
        ("games", 6.0),
        ("finished", 4.0),
        ("unfinished", 2.0),
        ("wins", 2.0),
        ("draws", 1.0),
        ("losses", 1.0),
        ("ended_by_mate", 3.0),
        ("ended_by_repetition", 1.0),
        ("mean_plies", 22.0 / 6.0),
    ] {
        assert!((metrics[name].value.unwrap() - value).abs() < 1e-9, "{:?}", metrics[name]);
    }
}

#[test]
fn with_no_finished_game_the_score_is_undefined() {
    let metrics = score(&[(1, "white", "unfinished")]);
    assert_eq!((metrics["score"].value, metrics["score"].interval), (None, None));
}

#[test]
fn the_two_games_of_an_opening_count_as_one_draw_of_chance() {
    // 100 openings, each won twice or lost twice: 1.96 × √(0.25 / 100), not √(0.25 / 200).
    let game = |index: i64| (index / 2, ["white", "black"][(index / 2 % 2) as usize], "win");
    let (low, high) = score(&Vec::from_iter((0..200).map(game)))["score"].interval.unwrap();
    assert!((low - 0.402).abs() < 0.015 && (high - 0.598).abs() < 0.015, "{low} {high}");
}

#[test]
fn repeated_games_count_once() {
    let played = |openings: Vec<i64>| {
        let pair = |opening| [(opening, "white", "draw"), (opening, "black", "win")];
        score(&Vec::from_iter(openings.into_iter().flat_map(pair)))
    };
    let same = played((0..50).map(|again| again * DISTINCT).collect());
    assert_eq!((same["observations"].value, same["elo"].interval), (Some(1.0), None));
    assert_says(same["elo"].note.as_ref().unwrap(), "no interval");
    let once = played((0..5).collect())["elo"].interval.unwrap();
    let tenfold = played((0..50).map(|index| index % 5 + index / 5 * DISTINCT).collect());
    let (low, high) = tenfold["elo"].interval.unwrap();
    assert!((low - once.0).abs() < 1e-6 && (high - once.1).abs() < 1e-6, "{low} {high}");
}

#[test]
fn a_clean_sweep_still_leaves_doubt() {
    // The exact 95% interval of 10 successes in 10 starts at 0.6915.
    let metrics = score(&Vec::from_iter((0..20).map(|index| (index / 2, "black", "win"))));
    let (low, high) = metrics["score"].interval.unwrap();
    assert!((low - 0.6915).abs() < 1e-4 && high == 1.0, "{low} {high}");
    assert_eq!(metrics["elo"].value, None);
}

#[test]
fn the_scorer_takes_no_result_on_trust() {
    let forged = record(&[(1, "white", "win")]);
    forged.edit_column::<String>("games", "result", |cells| cells[0] = "1-0".to_owned());
    assert_says(&scorer(&forged).failure(), "its moves give the result 0-1, not 1-0");
}
