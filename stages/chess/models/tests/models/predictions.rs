//! The kind `predict`, and predictions outside a table.

use arbiter_chess::{MovePrediction, Position};
use arbiter_models::{Compute, Model, MovePredictor};
use arbiter_stage::Comparison;
use arbiter_testkit::{Node, assert_close};
use serde_json::json;

use crate::fixtures::{Models, lab, positions};

fn read(node: &Node) -> Vec<MovePrediction> {
    MovePrediction::read(node.path("predictions")).unwrap()
}

fn edit(node: &Node, edit: impl FnOnce(&mut Vec<MovePrediction>)) {
    let mut rows = read(node);
    edit(&mut rows);
    MovePrediction::write(&rows, node.path("predictions")).unwrap();
}

#[test]
fn predictions_give_the_loss_that_training_reports() {
    let lab = lab();
    let rows = positions(70, 1);
    let (model, data) = (lab.student("rewired", 1), lab.labelled(&rows));
    let predictions = read(&lab.prediction(&model, &data).run());
    let likelihoods = predictions.iter().zip(&rows).map(|(p, row)| p.probability(row.label));
    let mean = likelihoods.map(|p| -libm::log(f64::from(p))).sum::<f64>() / 70.0;
    let log = lab.training(&model, &data, json!({ "steps": 1, "batch": 70 })).run().table("log");
    assert_close(&log.get::<f32>("policy_loss").unwrap(), &[mean], 1e-5);
}

#[test]
fn a_rows_prediction_depends_neither_on_other_rows_nor_on_cores() {
    let lab = lab();
    let rows = positions(150, 1);
    for core in ["gru", "circuit"] {
        let (model, data) = (lab.student(core, 1), lab.labelled(&rows));
        let all = lab.prediction(&model, &data).run();
        let on_four = lab.prediction(&model, &data).with(|context| context.cores = 4).run();
        assert_eq!(on_four.digests(), all.digests());
        for part in [0..0, 77..78, 3..10, 61..150] {
            let some = lab.prediction(&model, &lab.labelled(&rows[part.clone()])).run();
            assert_eq!(read(&some), read(&all)[part]);
        }
    }
}

#[test]
fn a_student_gives_no_value_until_it_has_learned_from_one() {
    let lab = lab();
    let mut rows = positions(8, 1);
    let games = lab.labelled(&rows);
    rows.iter_mut().for_each(|row| row.value = None);
    let puzzles = lab.labelled(&rows);
    let trained =
        |model: &Node, data| lab.training(model, data, json!({ "steps": 1, "batch": 8 })).run();
    let gives_values = |model: &Node| read(&lab.prediction(model, &games).run())[0].value.is_some();
    let on_puzzles = trained(&lab.student("gru", 1), &puzzles);
    let then_games = trained(&on_puzzles, &games);
    let puzzles_again = trained(&then_games, &puzzles);
    assert_eq!([&on_puzzles, &then_games, &puzzles_again].map(gives_values), [false, true, true]);
    on_puzzles.edit_checkpoint("checkpoint", |it| it.header.untrained.clear());
    assert_eq!(
        on_puzzles.violations(),
        ["`checkpoint` lists other parts as untrained than the log shows"]
    );
}

#[test]
fn a_position_without_a_move_is_named() {
    let lab = lab();
    let model =
        Model::read(lab.student("gru", 1).path("checkpoint"), &arbiter_models::families()).unwrap();
    let predictor = MovePredictor::new(&model, Compute::new("cpu", 1).unwrap()).unwrap();
    let mate = Position::from_fen("7k/6Q1/6K1/8/8/8/8/8 b - - 0 1").unwrap();
    let error = predictor.predict(&[("mate", &mate)]).unwrap_err();
    assert_eq!(error.to_string(), "position `mate` has no legal move: it is mate or stalemate");
}

#[test]
fn a_dropped_row_or_an_illegal_move_breaks_an_invariant() {
    let lab = lab();
    let (model, data) = (lab.student("gru", 1), lab.labelled(&positions(5, 1)));
    let node = lab.prediction(&model, &data).run();
    edit(&node, |rows| drop(rows.remove(2)));
    assert_eq!(node.violations(), ["a position has no prediction: `1-2`"]);
    let node = node.run();
    edit(&node, |rows| rows[0].choice = arbiter_chess::Move::from_text("a1h8").unwrap());
    assert_eq!(node.violations(), ["a predicted move is not legal: `1-0`"]);
}

#[test]
fn a_near_tie_may_fall_either_way_but_a_clear_lead_may_not() {
    let lab = lab();
    let (model, data) = (lab.student("gru", 1), lab.labelled(&positions(5, 1)));
    let with_shares = |shares: [f32; 3]| {
        let node = lab.prediction(&model, &data).run();
        edit(&node, |rows| {
            let moves = rows[3].probabilities.iter().map(|entry| entry.0).zip(shares).collect();
            rows[3] = MovePrediction::new("1-3".to_owned(), moves, Some(0.0)).unwrap();
        });
        node
    };
    let rerun = with_shares([0.500_001, 0.499_999, 1e-9]);
    let compare = |shares| with_shares(shares).compare("predictions", &rerun);
    assert_eq!(compare([0.500_001, 0.499_999, 1e-9]), Comparison::SameValues);
    let flipped = "in 1 of 5 rows a near tie falls the other way; `1-3` differs most, by 4.1e-6";
    assert_eq!(compare([0.499_999, 0.500_001, 1e-9]), Comparison::WithinTolerance(flipped.into()));
    for forged in [[0.49, 0.51, 1e-9], [0.500_001, 0.499_999, 1e-7], [f32::NAN, 0.5, 1e-9]] {
        let found = compare(forged);
        assert!(matches!(&found, Comparison::Differs(text) if text.starts_with("1 of 5 rows")));
    }
}

#[test]
fn another_models_predictions_differ() {
    let lab = lab();
    let data = lab.labelled(&positions(5, 1));
    let [one, other] = [1, 2].map(|seed| lab.prediction(&lab.student("gru", seed), &data).run());
    assert!(matches!(one.compare("predictions", &other), Comparison::Differs(_)));
}
