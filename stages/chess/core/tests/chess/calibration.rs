use arbiter_chess::{MovePrediction, read_temperature};
use arbiter_testkit::{Node, assert_says};
use serde_json::json;

use crate::fixtures::lab;
use crate::scores::{labelled, uci, with_positions};

/// In both, White can play only a1a2 and a1b1.
const TUNED: &str = "7k/8/8/8/8/2p5/8/K7 w - - 0 1";
const MEASURED: &str = "6k1/8/8/8/8/2p5/8/K7 w - - 0 1";

fn prediction(id: String, share: f32) -> MovePrediction {
    MovePrediction::new(id, vec![(uci("a1a2"), share), (uci("a1b1"), 1.0 - share)], None).unwrap()
}

/// `rows` copies of a position, where the model gives a1a2 this share and is right `right` times.
fn with_rows(
    node: Node,
    ports: [&str; 2],
    fen: &str,
    share: f32,
    [right, rows]: [usize; 2],
) -> Node {
    let label = |row| if row < right { "a1a2" } else { "a1b1" };
    let data =
        Vec::from_iter((0..rows).map(|row| labelled(&row.to_string(), fen, label(row), None)));
    let guesses = Vec::from_iter((0..rows).map(|row| prediction(row.to_string(), share)));
    let path = node.folder.join(ports[1]);
    MovePrediction::write(&guesses, &path).unwrap();
    with_positions(node, ports[0], &data).reading(ports[1], &path)
}

fn calibrator(share: f32, tuned: [usize; 2], fen: &str) -> Node {
    let node = lab().node("chess.calibrate", json!({"bins": 5}));
    let node = with_rows(node, ["tune", "tune_predictions"], TUNED, share, tuned);
    with_rows(node, ["data", "predictions"], fen, share, [1, 2])
}

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64]) {
    let near = |(found, expected): (&f64, &f64)| (found - expected).abs() < 1e-6;
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(near), "{found:?}");
}

#[test]
fn odds_of_nine_to_one_that_come_true_three_to_one_get_a_temperature_of_two() {
    let node = calibrator(0.9, [3, 4], MEASURED).run();
    let rows = node.metrics();
    let value = |name| rows.iter().find(|row| row.name == name).unwrap().value.unwrap();
    assert_near(&[read_temperature(node.path("metrics")).unwrap()], &[2.0]);
    // On the other rows it is right once in two.
    let nll = [0.9 * 0.1, 0.75 * 0.25].map(|likelihood| -libm::log(likelihood) / 2.0);
    assert_near(&["nll_before", "nll_after"].map(value), &nll);
    assert_near(&["calibration_error_before", "calibration_error_after"].map(value), &[0.4, 0.25]);

    let bins = node.table("reliability");
    assert_eq!(bins.get::<&str>("calibration").unwrap(), ["before", "after"]);
    assert_eq!(["bin", "count"].map(|name| bins.get::<i64>(name).unwrap()), [[4, 3], [2, 2]]);
    assert_near(&bins.get::<f64>("confidence").unwrap(), &[0.9, 0.75]);
    assert_near(&bins.get::<f64>("accuracy").unwrap(), &[0.5, 0.5]);
}

#[test]
fn the_temperature_stays_in_its_range_whatever_the_model() {
    let temperature = |share, tuned| {
        read_temperature(calibrator(share, tuned, MEASURED).run().path("metrics")).unwrap()
    };
    // Never wrong; certain and always wrong; without an opinion.
    let found = [temperature(0.6, [4, 4]), temperature(1.0, [0, 4]), temperature(0.5, [1, 4])];
    assert_near(&found, &[0.01, 100.0, 1.0]);
}

#[test]
fn rows_that_fitted_the_temperature_may_not_measure_it() {
    let failure = calibrator(0.9, [3, 4], &TUNED.replace("0 1", "7 30")).failure();
    assert_says(&failure, "`data` position `0` has a state that is also in `tune`");
}

#[test]
fn tempering_keeps_the_choice() {
    let softer = prediction(String::new(), 0.1).tempered(2.0);
    assert_eq!(softer.choice, uci("a1b1"));
    assert_near(&[softer.probability(softer.choice).into()], &[0.75]);
}
