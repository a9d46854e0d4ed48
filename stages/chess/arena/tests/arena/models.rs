//! Matches of models, which need not be trained to play.

use arbiter_chess::Position;
use arbiter_learn::Compute;
use arbiter_stage::{Comparison, MetricRow};
use arbiter_students::{MovePredictor, read_student};
use arbiter_testkit::{Node, assert_says};
use serde_json::{Value, json};

use crate::fixtures::{lab, merged};

fn student(seed: u64) -> Node {
    lab().node("model.student", json!({ "core": "circuit", "seed": seed })).run()
}

fn playing(model: &Node, params: Value) -> Node {
    let params = merged(json!({ "games": 2, "plies": 10 }), params);
    lab().node("arena.play", params).reading("player", model.path("checkpoint"))
}

#[test]
fn each_model_plays_its_own_most_probable_move() {
    let models = [student(1), student(2)];
    let node = playing(&models[0], json!({ "opponent": "model", "opening_plies": 0, "plies": 4 }));
    let node = node.reading("opponent", models[1].path("checkpoint")).run();
    let predictors = models.each_ref().map(|it| {
        let model = read_student(it.path("checkpoint")).unwrap();
        MovePredictor::new(&model, Compute::new("cpu", 1).unwrap()).unwrap()
    });
    let shares = node.cells::<Vec<Vec<f32>>>("games", "probabilities");
    for (game, moves) in node.cells::<Vec<String>>("games", "moves").iter().enumerate() {
        let mut position = Position::default();
        for (ply, played) in moves.iter().enumerate() {
            let said = predictors[(game + ply) % 2].predict(&[("", &position)]).unwrap().remove(0);
            assert_eq!(played, said.choice.as_str());
            assert_eq!(shares[game][ply][0], said.probability(said.choice));
            position.play(said.choice).unwrap();
        }
    }
}

#[test]
fn a_temperature_changes_the_probabilities_and_no_move() {
    let model = student(1);
    let metrics = model.folder.join("metrics");
    MetricRow::write(&[MetricRow::new("temperature", 0.5)], &metrics).unwrap();
    let plain = playing(&model, json!({})).run();
    let sharper = playing(&model, json!({})).reading("player_calibration", &metrics).run();
    assert_eq!(
        plain.cells::<Vec<String>>("games", "moves"),
        sharper.cells::<Vec<String>>("games", "moves")
    );
    let [before, after] = [plain, sharper].map(|node| {
        let shares = &node.cells::<Vec<Vec<f32>>>("games", "probabilities")[0][4];
        shares[0] / shares[4]
    });
    assert!(before > 1.001 && (after - before * before).abs() < 1e-4, "{before} {after}");
}

#[test]
fn the_record_is_the_same_on_any_number_of_cores() {
    let model = student(1);
    let [one, two] =
        [1, 2].map(|cores| playing(&model, json!({ "games": 140 })).on_cores(cores).run());
    assert_eq!(one.table("games"), two.table("games"));
}

#[test]
fn another_models_games_are_found_even_on_the_clock() {
    let (claimed, stronger) = (student(1), student(2));
    for params in [json!({}), json!({ "clock": 3600 })] {
        let [rerun, recorded] = [&claimed, &stronger].map(|it| playing(it, params.clone()).run());
        let Comparison::Differs(how) = recorded.compare("games", &rerun) else {
            panic!("{params}")
        };
        assert_says(
            &how,
            "2 of 2 games are not what the players play; the first is game 1 at ply 5",
        );
    }
}

#[test]
fn probabilities_may_differ_by_rounding_and_no_more() {
    let model = student(1);
    let [recorded, rerun] = [(); 2].map(|()| playing(&model, json!({})).run());
    let scale = |factor: f32| {
        recorded.edit_column::<Vec<Vec<f32>>>("games", "probabilities", |games| {
            games[0][4][0] *= factor
        });
        recorded.compare("games", &rerun)
    };
    assert!(matches!(scale(1.00001), Comparison::WithinTolerance(_)));
    assert!(matches!(scale(1.001), Comparison::Differs(_)));
}

#[test]
fn a_move_that_is_not_the_models_first_choice_breaks_an_invariant() {
    let node = playing(&student(1), json!({})).run();
    node.edit_column::<Vec<Vec<String>>>("games", "candidates", |games| games[0][4].swap(0, 1));
    assert_eq!(node.violations(), ["game 1, ply 5: the probabilities do not lead to the move"]);
}
