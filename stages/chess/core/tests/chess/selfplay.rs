use std::collections::BTreeSet;

use arbiter_chess::shakmaty::Position as _;
use arbiter_chess::{LabelledPosition, Move, Position};
use arbiter_testkit::{Node, assert_says};
use serde_json::json;

use crate::fixtures::{Labelled, START, lab};

fn small(seed: u64) -> Node {
    lab().node("chess.selfplay", json!({"train": 150, "dev": 50, "nodes": 200, "seed": seed}))
}

#[test]
fn the_bytes_follow_the_seed_and_not_the_number_of_cores() {
    let (one, three) = (small(1).run(), small(1).on_cores(3).run());
    assert_eq!((one.bytes("train"), one.bytes("dev")), (three.bytes("train"), three.bytes("dev")));
    assert_ne!(one.bytes("train"), small(2).run().bytes("train"));
    assert_eq!((one.positions("train").len(), one.positions("dev").len()), (150, 50));
    assert_eq!(one.positions("train")[0].position.fen(), START);
}

#[test]
fn without_random_moves_every_game_is_the_same_and_the_quota_is_missed() {
    let params = json!({"train": 11, "train_games": 3, "dev": 1, "plies": 10, "random_moves": 0, "nodes": 50});
    let failure = lab().node("chess.selfplay", params).failure();
    assert_eq!(failure, "3 games gave 10 new positions, but `train` asks for 11");
}

#[test]
fn a_quota_that_cannot_be_met_is_refused_before_the_run() {
    let problems = lab().configure("chess.selfplay", json!({"train": 6401})).err().unwrap();
    assert_says(&problems[0].message, "more than 160 games of 40 plies hold");
}

#[test]
fn only_an_outside_teacher_is_a_program() {
    let programs =
        |name| lab().configure("chess.selfplay", json!({"teacher": name})).unwrap().programs();
    assert_eq!((programs("builtin"), programs("stockfish")), (vec![], vec!["teacher"]));
}

#[test]
fn the_builtin_teacher_never_misses_a_mate_in_one() {
    let params = json!({"train": 900, "dev": 1, "plies": 150, "random_moves": 1, "nodes": 3000});
    let mates = |position: &Position, option: Move| {
        let mut next = position.clone();
        next.play(option).unwrap();
        next.rules().is_checkmate()
    };
    let mut rows = lab().node("chess.selfplay", params).run().positions("train");
    rows.retain(|row| row.position.legal_moves().iter().any(|m| mates(&row.position, *m)));
    assert!(rows.len() >= 5, "only {} positions have a mate in one", rows.len());
    for row in rows {
        assert!(mates(&row.position, row.label), "{}", row.position.fen());
        assert_eq!(row.value, Some(1.0));
    }
}

#[test]
fn each_forgery_breaks_exactly_its_invariant() {
    type Forgery = fn(&mut Vec<LabelledPosition>, &LabelledPosition);
    let forgeries: [(Forgery, &str); 7] = [
        (|dev, _| drop(dev.pop()), "has 49 positions, not 50"),
        (|dev, train| dev[3].game = train.game.clone(), "is from a game of `train`"),
        (
            |dev, train| (dev[3].position, dev[3].label) = (train.position.clone(), train.label),
            "has a state that is also in `train`",
        ),
        (
            |dev, _| dev[3] = LabelledPosition { id: "copy".into(), ..dev[2].clone() },
            "`copy` repeats an earlier state",
        ),
        (|dev, _| dev[3].label = Move::from_text("a1h8").unwrap(), "`a1h8` is not a legal move"),
        (|dev, _| dev[3].id = dev[2].id.clone(), "occurs twice"),
        (|dev, _| dev[3].value = None, "has no value"),
    ];
    for (forge, finding) in forgeries {
        let node = small(1).run();
        node.edit_positions("dev", |dev| forge(dev, &node.positions("train")[9]));
        let violations = node.violations();
        assert_eq!(violations.len(), 1, "{violations:?}");
        assert_says(&violations[0], finding);
    }
}

#[test]
fn excluded_states_are_in_neither_table_and_the_audit_looks_for_them() {
    let first = small(1).run();
    let states = |node: &Node, output| {
        BTreeSet::from_iter(node.positions(output).iter().map(|row| row.position.state()))
    };
    // With the same seed the same games are played, so it must pass over all of `first`'s rows.
    let second = small(1).reading("exclude", first.path("train")).run();
    for output in ["train", "dev"] {
        assert!(states(&second, output).is_disjoint(&states(&first, "train")));
    }
    let copied = first.positions("train").remove(9);
    second.edit_positions("dev", |dev| {
        (dev[3].position, dev[3].label) = (copied.position, copied.label)
    });
    assert_says(&second.violations().concat(), "has a state that is also in `exclude`");
}
