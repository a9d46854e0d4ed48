//! Every turn of a puzzle, and the score of whole puzzles.

use arbiter_chess::{LabelledPosition, MovePrediction};
use arbiter_testkit::{Node, assert_says};
use serde_json::{Value, json};

use crate::fixtures::{Labelled, START, lab};
use crate::puzzles::reader;
use crate::scores::uci;

/// Two rooks mate in two, along the ranks.
const LADDER: &str = "8/6k1/R7/8/8/8/8/1R2K3 b - - 0 1,g7h7 b1b7 h7h8 a6a8";
/// After Kh8, both Ra8 and Rb8 mate. The solution takes longer, and does not.
const DAWDLE: &str = "6k1/2R5/8/8/8/8/8/RR2K3 b - - 0 1,g8h8 e1e2 h8g8 e2e3";

fn opening(moves: &str) -> String {
    format!("{START},{moves}")
}

/// Puzzles named `p0`, `p1` and so on, and rated 0, 1000 and so on.
fn file(puzzles: &[&str]) -> Node {
    let row = |(at, puzzle)| format!("p{at},{puzzle},{}\n", at * 1000);
    let rows: String = puzzles.iter().enumerate().map(row).collect();
    reader(format!("id,fen,moves,rating\n{rows}")).run()
}

fn lines(train: &[&str], tune: &[&str], test: &[&str]) -> Node {
    let wire =
        |node: Node, (port, puzzles)| node.given_table(port, &file(puzzles).table("puzzles"));
    let ports = [("train", train), ("tune", tune), ("test", test)];
    ports.into_iter().fold(lab().node("chess.lines", json!({})), wire)
}

fn scored(test: &[&str]) -> Node {
    lines(&[&opening("a2a3 a7a6")], &[&opening("h2h3 h7h6")], test).run()
}

fn ids(node: &Node, port: &str) -> Vec<String> {
    node.positions(port).into_iter().map(|row| row.id).collect()
}

/// Wires predictions to `port` that are the solution's moves, except for those in `instead`.
fn playing(node: Node, port: &str, data: &Node, instead: &[(&str, &str)]) -> Node {
    let predict = |row: LabelledPosition| {
        let choice = instead.iter().find(|it| it.0 == row.id).map_or(row.label, |it| uci(it.1));
        let shares = row.position.legal_moves().into_iter().map(|it| (it, f32::from(it == choice)));
        MovePrediction::new(row.id, shares.collect(), None).unwrap()
    };
    let predictions = Vec::from_iter(data.positions("test").into_iter().map(predict));
    let path = node.folder.join(port);
    MovePrediction::write(&predictions, &path).unwrap();
    node.reading(port, &path)
}

fn scorer(params: Value, data: &Node, instead: &[(&str, &str)]) -> Node {
    let node = lab().node("chess.solved", params).reading("data", data.path("test"));
    playing(node, "predictions", data, instead)
}

fn values(node: Node) -> Vec<f64> {
    node.run().metrics().iter().filter_map(|row| row.value).collect()
}

#[test]
fn each_of_the_solvers_turns_is_a_row() {
    let node = scored(&[LADDER]);
    let (rows, table) = (node.positions("test"), node.table("test"));
    assert_eq!(ids(&node, "test"), ["p0/1", "p0/2"]);
    assert_eq!(rows[1].position.fen(), "7k/1R6/R7/8/8/8/8/4K3 w - - 3 3");
    assert_eq!(table.get::<&str>("move").unwrap(), ["b1b7", "a6a8"]);
    assert_eq!(table.get::<i64>("turn").unwrap(), [1, 2]);
    let lines = [vec!["b1b7", "h7h8", "a6a8"], vec!["a6a8"]];
    assert_eq!(table.get::<Vec<&str>>("line").unwrap(), lines);
}

#[test]
fn a_puzzle_that_meets_a_held_out_position_in_any_form_is_not_trained_on() {
    let later = "6k1/1R6/R7/8/8/8/8/4K3 b - - 7 9,g8h8 a6a8";
    let mirrored = "1k6/6R1/7R/8/8/8/8/3K4 b - - 0 1,b8a8 h6h8";
    let recoloured = "4k3/8/8/8/8/r7/1r6/6K1 w - - 0 1,g1h1 a3a1";
    let (tuned, other) = (opening("h2h3 h7h6"), opening("a2a3 a7a6"));
    let node =
        lines(&[later, mirrored, recoloured, &tuned, &other], &[mirrored, &tuned], &[LADDER]);
    let node = node.run();
    assert_eq!([ids(&node, "train"), ids(&node, "tune")], [["p4/1"], ["p1/1"]]);
    assert_eq!(node.violations(), [""; 0]);
}

#[test]
fn a_mirrored_position_slipped_into_training_breaks_the_invariant() {
    let node = scored(&[LADDER]);
    let forged = scored(&["1k6/6R1/7R/8/8/8/8/3K4 b - - 0 1,b8a8 h6h8"]);
    forged.table("test").write(node.path("train")).unwrap();
    assert_eq!(node.violations(), ["`train`: position `p0/1` has a state that is also in `test`"]);
}

#[test]
fn one_table_on_every_port_leaves_nothing_and_says_so() {
    assert_says(&lines(&[LADDER], &[LADDER], &[LADDER]).failure(), "no puzzle is left");
}

#[test]
fn a_puzzle_is_solved_by_every_move_of_its_solution_or_by_an_earlier_mate() {
    let data = scored(&[DAWDLE]);
    let solved_and_begun = |instead| values(scorer(json!({}), &data, instead));
    assert_eq!(solved_and_begun(&[]), [1.0, 1.0]);
    assert_eq!(solved_and_begun(&[("p0/2", "e2e1")]), [0.0, 1.0]);
    assert_eq!(solved_and_begun(&[("p0/2", "a1a8")]), [1.0, 1.0]);
    // The puzzle is over at the first other move, whether that mates or not.
    assert_eq!(solved_and_begun(&[("p0/1", "b1b8"), ("p0/2", "e2e1")]), [1.0, 1.0]);
    assert_eq!(solved_and_begun(&[("p0/1", "c7c8"), ("p0/2", "a1a8")]), [0.0, 0.0]);
}

#[test]
fn bands_and_comparisons_count_puzzles_and_not_moves() {
    let (data, miss) = (scored(&[LADDER, DAWDLE, &opening("e2e4 e7e5")]), [("p1/2", "e2e1")]);
    let bands = scorer(json!({ "rating_bands": [500] }), &data, &miss).run().table("bands");
    assert_eq!(bands.get::<i64>("count").unwrap(), [1, 2]);
    assert_eq!(bands.get::<f64>("solved").unwrap(), [1.0, 0.5]);

    let node = lab().node("chess.compare", json!({ "metric": "solved" }));
    let node = playing(node.reading("data", data.path("test")), "a", &data, &[]);
    let metrics = playing(node, "b", &data, &miss).run().metrics();
    let difference = metrics.iter().find(|row| row.name == "difference").unwrap();
    assert!((difference.value.unwrap() - 1.0 / 3.0).abs() < 1e-12);
}

#[test]
fn a_puzzle_that_lacks_a_turn_is_refused() {
    for kept in [0, 1] {
        let data = scored(&[LADDER]);
        data.table("test").slice(kept, 1).write(data.path("test")).unwrap();
        let failure = scorer(json!({}), &data, &[]).failure();
        assert_eq!(failure, "port `data`: puzzle `p0` does not have one row for each turn");
    }
}
