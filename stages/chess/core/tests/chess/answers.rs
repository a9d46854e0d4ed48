use std::collections::BTreeSet;

use arbiter_chess::{Position, State};
use arbiter_testkit::{Node, assert_says};
use serde_json::{Value, json};

use crate::fixtures::{Labelled, START, lab};
use crate::puzzles::{random_file, reader};

fn answers(params: Value, train: &Node, eval: &Node) -> Node {
    let node = lab().node("chess.answers", params);
    node.reading("train", train.path("puzzles")).reading("eval", eval.path("puzzles"))
}

fn states(node: &Node, output: &str) -> BTreeSet<State> {
    node.positions(output).iter().map(|row| row.position.state()).collect()
}

fn sizes(node: &Node) -> (usize, usize) {
    (node.table("train").rows(), node.table("tune").rows() + node.table("test").rows())
}

#[test]
fn a_row_is_the_position_after_the_opponents_move_with_the_answer() {
    let train =
        reader(format!("id,fen,moves,rating\nfool,{START},f2f3 e7e5 g2g4 d8h4,400\n")).run();
    let node = answers(json!({}), &train, &reader(random_file(20, 8, 0)).run()).run();
    let (row, table) = (&node.positions("train")[0], node.table("train"));
    assert_eq!(row.position.fen(), "rnbqkbnr/pppppppp/8/8/8/5P2/PPPPP1PP/RNBQKBNR b KQkq - 0 1");
    assert_eq!((row.id.as_str(), row.label.as_str(), row.value), ("fool", "e7e5", None));
    assert_eq!(table.get::<&str>("previous_fen").unwrap(), [Position::default().fen()]);
    assert_eq!(table.get::<&str>("previous_move").unwrap(), ["f2f3"]);
    assert_eq!(table.get::<Vec<&str>>("line").unwrap(), [["e7e5", "g2g4", "d8h4"]]);
    assert_eq!(table.get::<i64>("rating").unwrap(), [400]);
}

#[test]
fn one_file_for_both_ports_is_divided_without_loss() {
    let file = reader(random_file(200, 10, 0)).run();
    assert_eq!(sizes(&answers(json!({}), &file, &file).run()), (160, 40));
    let limited =
        answers(json!({"eval_rows": 30, "train_rows": 50}), &file, &file).on_cores(2).run();
    assert_eq!(sizes(&limited), (50, 30));
}

#[test]
fn a_state_under_several_ids_is_held_out_once_and_never_trained_on() {
    // After two plies there are only 400 states, so the files overlap and repeat themselves.
    let (train, eval) = (reader(random_file(600, 1, 1)).run(), reader(random_file(60, 1, 2)).run());
    let node = answers(json!({}), &train, &eval).run();
    let held = &states(&node, "tune") | &states(&node, "test");
    assert!(held.is_disjoint(&states(&node, "train")));
    assert_eq!(held.len(), sizes(&node).1);
    assert!((480..600).contains(&sizes(&node).0) && held.len() < 60, "{:?}", sizes(&node));
}

#[test]
fn holding_out_more_rows_moves_none_from_one_half_to_the_other() {
    let (train, eval) = (reader(random_file(5, 10, 1)).run(), reader(random_file(90, 10, 2)).run());
    let [few, all] = [30, 90].map(|rows| answers(json!({"eval_rows": rows}), &train, &eval).run());
    for half in ["tune", "test"] {
        assert!(states(&few, half).is_subset(&states(&all, half)));
    }
}

#[test]
fn a_scored_position_moved_into_training_breaks_the_invariant() {
    let file = reader(random_file(100, 10, 0)).run();
    let node = answers(json!({}), &file, &file).run();
    node.edit_positions("train", |rows| rows.push(node.positions("test").remove(0)));
    let violations = node.violations();
    assert_eq!(violations.len(), 1);
    assert_says(&violations[0], "has a state that is also in `test`");
}

#[test]
fn a_file_without_solution_lines_is_said_to_have_none() {
    let file = reader(format!("id,fen,move\na,{START},e2e4\n")).run();
    let failure = answers(json!({}), &file, &file).failure();
    assert_eq!(failure, "port `train`: puzzle `a`: the file gives no solution line");
}
