//! Openings, colours, the built-in players and the parameters.

use std::collections::BTreeSet;

use arbiter_testkit::{Node, assert_says};
use serde_json::{Value, json};

use crate::fixtures::{lab, merged, scripted};

pub fn material_against_random(params: Value) -> Node {
    let usual = json!({ "player": "material", "opponent": "random", "games": 6 });
    lab().node("arena.engines", merged(usual, params))
}

fn moves(node: Node) -> Vec<Vec<String>> {
    node.run().cells("games", "moves")
}

/// The first moves that a player makes from a position, over many games.
fn first_moves(player: &str, fen: &str) -> BTreeSet<String> {
    let params = json!({ "player": player, "opponent": player, "games": 300, "start": fen, "opening_plies": 0, "plies": 1 });
    moves(lab().node("arena.engines", params)).concat().into_iter().collect()
}

#[test]
fn each_opening_is_played_with_both_colours_and_no_two_are_alike() {
    let node =
        material_against_random(json!({ "games": 100, "opening_plies": 2, "plies": 2 })).run();
    let moves = node.cells::<Vec<String>>("games", "moves");
    assert!(moves.chunks(2).all(|pair| pair[0] == pair[1]));
    assert_eq!(moves.iter().collect::<BTreeSet<_>>().len(), 50);
    assert_eq!(node.cells::<String>("games", "white"), ["material", "random"].repeat(50));
    assert_eq!(node.cells::<String>("games", "player"), ["white", "black"].repeat(50));
}

#[test]
fn no_opening_ends_its_game() {
    let params =
        json!({ "games": 60, "start": "7k/8/6K1/8/8/8/8/Q7 b", "opening_plies": 2, "plies": 2 });
    assert_eq!(material_against_random(params).run().cells::<String>("games", "result"), ["*"; 60]);
}

#[test]
fn games_depend_on_the_seed_and_not_on_the_cores_or_the_length_of_the_match() {
    let play = |params| {
        material_against_random(merged(
            json!({ "player": "builtin", "nodes": 50, "plies": 30 }),
            params,
        ))
    };
    let six = moves(play(json!({})));
    assert_eq!(moves(play(json!({})).on_cores(2)), six);
    assert_eq!(moves(play(json!({ "games": 2 }))), six[..2]);
    assert_ne!(moves(play(json!({ "seed": 1 }))), six);
}

#[test]
fn material_takes_the_most_and_prefers_mate_to_that() {
    let only =
        |names: &[&str]| names.iter().map(|name| (*name).to_owned()).collect::<BTreeSet<_>>();
    assert_eq!(first_moves("material", "7k/8/8/2r1q3/3P4/8/8/1K6 w"), only(&["d4e5"]));
    assert_eq!(first_moves("material", "7k/8/8/2n1b3/3P4/8/8/1K6 w"), only(&["d4c5", "d4e5"]));
    assert_eq!(first_moves("material", "8/P7/7k/2r5/3P4/8/8/1K6 w"), only(&["a7a8q"]));
    assert_eq!(first_moves("material", "7k/6pp/8/8/8/6n1/7P/RK6 w"), only(&["a1a8"]));
}

#[test]
fn random_plays_all_twenty_first_moves() {
    assert_eq!(
        first_moves("random", "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq").len(),
        20
    );
}

#[test]
fn an_engines_folder_stays_out_of_the_record() {
    let node = scripted("e2e4", json!({ "player": "/opt/engines/mock", "plies": 1 })).run();
    assert_eq!(node.cells::<String>("games", "white"), ["mock"]);
}

#[test]
fn wrong_parameters_are_refused_by_name() {
    for (kind, params, words) in [
        ("arena.engines", json!({ "games": 7 }), "`games` must be even, or 1"),
        ("arena.engines", json!({ "games": 20_000, "plies": 2000 }), "over 3,000,000"),
        ("arena.engines", json!({ "plies": 3 }), "`opening_plies` must be from 0 to 3"),
        ("arena.engines", json!({ "increment": 1 }), "but no `clock`"),
        ("arena.engines", json!({ "clock": -1 }), "`clock` must be from"),
        ("arena.engines", json!({ "start": "7k/8/8/8/8/8/8/K7 w" }), "`insufficient_material`"),
        ("arena.engines", json!({ "start": "e4" }), "not a usable FEN"),
        ("arena.engines", json!({ "opponent": "model" }), "cannot play a `model`"),
        ("arena.engines", json!({ "player_name": "x".repeat(101) }), "longer than 100"),
        ("arena.engines", json!({ "player": "./random" }), "the name of a built-in player"),
        ("arena.play", json!({ "player": "random" }), "neither player is a `model`"),
    ] {
        assert_says(&lab().configure(kind, params).err().unwrap()[0].message, words);
    }
}
