//! Splits, the vocabulary and reflection.

use std::collections::BTreeSet;

use arbiter_artifacts::table::Table;
use arbiter_testkit::{Lab, Node, assert_near};
use arbiter_themes::{Input, Question, Vocabulary};
use serde_json::{Value, json};

use crate::fixtures::{Row, puzzles, random_puzzle, row};

const ENDING: &str = "6k1/p4ppp/8/8/8/8/5PPP/3R2K1 b - - 0 30";
const MIRRORED: &str = "1k6/ppp4p/8/8/8/8/PPP5/1K2R3 b - - 0 30";
const SICILIAN: &str = "rnbqkbnr/pp1ppppp/8/2p5/4P3/8/PPPP1PPP/RNBQKBNR w KQkq - 0 2";

fn random(seeds: std::ops::Range<u64>) -> Vec<Row> {
    seeds.map(|seed| random_puzzle(seed, 2)).collect()
}

fn lab() -> Lab {
    Lab::new(arbiter_themes::kinds())
}

/// A column of lists, each joined with spaces.
fn lists(node: &Node, port: &str, name: &str) -> Vec<String> {
    node.cells::<Vec<String>>(port, name).iter().map(|list| list.join(" ")).collect()
}

fn split(params: Value, train: &[Row], eval: &[Row]) -> Node {
    lab()
        .node("themes.split", params)
        .given_table("train", &puzzles(train))
        .given_table("eval", &puzzles(eval))
        .run()
}

fn on(kind: &str, params: Value, rows: &[Row]) -> Node {
    lab().node(kind, params).given_table("train", &puzzles(rows))
}

#[test]
fn one_table_on_both_ports_is_split_85_to_15() {
    let rows = random(0..200);
    let node = split(json!({ "most_held_out": 0.15 }), &rows, &rows);
    let [train, tune, test] =
        ["train", "tune", "test"].map(|output| node.cells::<String>(output, "id"));
    assert_eq!((train.len(), tune.len() + test.len()), (170, 30));
    assert_eq!(BTreeSet::from_iter([train, tune, test].concat()).len(), 200);

    let node = split(json!({ "train_rows": 60, "eval_rows": 20 }), &rows, &rows);
    let [train, tune, test] = ["train", "tune", "test"].map(|output| node.table(output).rows());
    assert_eq!((train, tune + test), (60, 20));
}

#[test]
fn no_training_row_shows_a_held_out_board_or_its_mirror_image() {
    let eval = [vec![row([ENDING, "a7a5 d1d8", "mate", ""])], random(100..120)].concat();
    let leaks = [
        // The same position by another way; the same board with another move; the mirror image;
        // and a later puzzle of the same game.
        row(["6k1/5ppp/p7/8/8/8/5PPP/3R2K1 b - - 0 41", "a6a5 d1d8", "mate", ""]),
        row([ENDING, "a7a6 d1d8", "mate", ""]),
        row([MIRRORED, "h7h5 e1e8", "mate", ""]),
        row(["6k1/5ppp/8/p7/8/8/5PPP/3R2K1 w - - 0 31", "d1d2 a5a4", "short", ""]),
    ];
    let node = split(json!({}), &[&leaks[..], &random(0..40)].concat(), &eval);
    assert_eq!(
        node.cells::<String>("train", "id"),
        Vec::from_iter((4..44).map(|id| id.to_string()))
    );
}

#[test]
fn a_leak_is_found_without_a_rerun() {
    let node = split(json!({}), &random(0..10), &random(100..120));
    let leaked = node.table("test").slice(0, 1);
    node.table("train")
        .concat(std::slice::from_ref(&leaked))
        .unwrap()
        .write(node.path("train"))
        .unwrap();
    let id = leaked.get::<&str>("id").unwrap()[0];
    let expected = format!("`train` puzzle `{id}` has a board that is also in `test`");
    assert_eq!(node.violations(), [expected]);
}

#[test]
fn a_file_without_themes_is_told_so() {
    let failure = |moves: &str| {
        let table = puzzles(&[row([ENDING, moves, "", ""])]);
        let table = Table::new(table.columns().filter(|(name, _)| *name != "themes")).unwrap();
        lab()
            .node("themes.split", json!({}))
            .given_table("train", &table)
            .given_table("eval", &table)
            .failure()
    };
    assert_eq!(failure("a7a5 d1d8"), "port `train`: the file has no themes");
    assert_eq!(failure(""), "port `train`: the file has no themes, and no solution line");
    let untagged = on("themes.labels", json!({}), &[row([ENDING, "a7a5", "", ""])]);
    assert_eq!(untagged.failure(), "the training rows have no themes");
}

fn counted() -> Node {
    let mut rows = vec![row([ENDING, "a7a5 d1d8", "mate short", ""]); 4];
    rows.extend(vec![row([ENDING, "a7a5 d1d8", "short short", ""]); 11]);
    rows.push(row([SICILIAN, "g1f3 d7d6", "short", "Sicilian_Defense"]));
    on("themes.labels", json!({}), &rows).run()
}

#[test]
fn labels_are_counted_and_weighed_by_the_root_of_their_rarity() {
    let node = counted();
    assert_eq!(node.cells::<String>("vocabulary", "label"), ["short", "mate", "Sicilian_Defense"]);
    assert_eq!(node.cells::<String>("vocabulary", "group"), ["theme", "theme", "opening"]);
    let table = node.table("vocabulary");
    assert_eq!(table.get::<i64>("count").unwrap(), [16, 4, 1]);
    // The roots are 1, 2 and 4, and their mean is 7/3.
    let weights = Vocabulary::from_table(&table, true).unwrap().weights;
    assert_eq!(weights, [1.0, 2.0, 4.0].map(|root| root / (7.0 / 3.0)));
}

#[test]
fn pairs_are_counted_in_both_orders() {
    let node = counted();
    assert_eq!(
        node.cells::<String>("pairs", "label"),
        ["short", "short", "mate", "Sicilian_Defense"]
    );
    assert_eq!(
        node.cells::<String>("pairs", "other"),
        ["mate", "Sicilian_Defense", "short", "short"]
    );
    let figures = |name| node.table("pairs").get::<f64>(name).unwrap();
    assert_eq!(figures("count"), [4.0, 1.0, 4.0, 1.0]);
    assert_eq!(figures("share"), [0.25, 0.0625, 1.0, 1.0]);
    assert_eq!(figures("jaccard"), [0.25, 0.0625, 0.25, 0.0625]);
}

#[test]
fn only_a_position_as_early_as_a_tagged_one_may_have_an_opening() {
    let vocabulary = Vocabulary::from_table(&counted().table("vocabulary"), false).unwrap();
    let may =
        |fen: &str, input| vocabulary.may_have_opening(&Question::new(fen, &[]).unwrap(), input);
    let later = SICILIAN.replace("0 2", "0 3");
    assert!(may(SICILIAN, Input::Position) && !may(&later, Input::Position));
    assert!(may(&later, Input::Board), "that input has no move number");
    assert!(!may(&ENDING.replace("0 30", "0 1"), Input::Position));
}

#[test]
fn a_reflection_swaps_the_wings_and_loses_what_it_cannot_know() {
    let themes = "attackingF2F7 kingsideAttack mate";
    let rows = [row([ENDING, "a7a5 d1d8", themes, "Ruy_Lopez"])];
    let node = on("themes.reflect", json!({}), &rows).run();
    assert_eq!(node.cells::<String>("train", "fen"), [ENDING, MIRRORED]);
    assert_eq!(lists(&node, "train", "moves"), ["a7a5 d1d8", "h7h5 e1e8"]);
    assert_eq!(
        lists(&node, "train", "labels"),
        [&format!("{themes} Ruy_Lopez"), "mate queensideAttack"]
    );
    assert_eq!(node.table("train").get::<bool>("reflected").unwrap(), [false, true]);
    assert_eq!(node.cells::<String>("examples", "view"), ["original", "reflected"]);

    let again = lab().node("themes.reflect", json!({})).given_table("train", &node.table("train"));
    assert!(again.failure().contains("is a reflection already"));
}

#[test]
fn en_passant_is_reflected_and_a_promotion_keeps_its_piece() {
    let rows = [row(["7k/8/8/8/pP6/8/8/7K b - b3 0 50", "a4b3 h1h2 b3b2 h2h3 b2b1b", "long", ""])];
    let node = on("themes.reflect", json!({}), &rows).run();
    assert_eq!(node.cells::<String>("train", "fen")[1], "k7/8/8/8/6Pp/8/8/K7 b - g3 0 50");
    assert_eq!(lists(&node, "train", "moves")[1], "h4g3 a1a2 g3g2 a2a3 g2g1b");
}

#[test]
fn only_rare_combinations_without_castling_rights_are_reflected() {
    let mut rows = vec![row([ENDING, "a7a5 d1d8", "mate short", ""]); 2];
    rows.push(row([ENDING, "a7a5 d1d8", "short mate", ""]));
    rows.push(row([ENDING, "a7a5 d1d8", "mate", ""]));
    rows.push(row([SICILIAN, "g1f3 d7d6", "short", ""]));
    let added = |params| {
        on("themes.reflect", params, &rows).run().cells::<String>("train", "id").split_off(5)
    };
    assert_eq!(added(json!({ "rare": 2 })), ["3 reflected"]);
    assert_eq!(added(json!({ "rows": "all" })).len(), 4);
    assert_eq!(added(json!({ "rows": "none" })).len(), 0);
}

#[test]
fn every_reflected_line_is_legal() {
    let rows = Vec::from_iter((0..200).map(|seed| random_puzzle(seed, 8)));
    let table = on("themes.reflect", json!({ "rows": "all" }), &rows).run().table("train");
    assert!(Question::map_rows(&table, Ok).unwrap().len() > 300);
}

/// Rows that have these themes, each so many times.
fn themed(counts: &[(&str, usize)]) -> Table {
    let rows =
        counts.iter().flat_map(|(themes, count)| vec![row([ENDING, "a7a5", themes, ""]); *count]);
    puzzles(&Vec::from_iter(rows))
}

#[test]
fn rows_are_weighted_by_how_common_their_rarest_theme_should_be() {
    let (train, fair) =
        ([("short", 25), ("pin short", 75)], [("new short", 75), ("pin short", 25)]);
    let weights = |power: f64| {
        let node = lab().node("themes.reweigh", json!({ "power": power }));
        let node =
            node.given_table("train", &themed(&train)).given_table("reference", &themed(&fair));
        let weights = node.run().cells::<f64>("train", "theme_weight");
        [weights[0], weights[99]]
    };
    // With 5 rows added to each count, the ratios are 80/30 and 30/80.
    let mean = 0.25 * 8.0 / 3.0 + 0.75 * 3.0 / 8.0;
    for (found, expected) in weights(1.0).into_iter().zip([8.0 / 3.0 / mean, 3.0 / 8.0 / mean]) {
        assert_near(found, expected, 1e-12);
    }
    assert_eq!(weights(0.0), [1.0, 1.0]);
}
