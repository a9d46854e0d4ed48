use arbiter_artifacts::table::{Table, column};
use arbiter_chess::{LabelledPosition, Move, MovePrediction, Position};
use arbiter_testkit::{Node, assert_says};
use serde_json::json;

use crate::fixtures::{START, lab};

/// White's king can go to a2, b1 or b2.
const CORNER: &str = "7k/8/8/8/8/8/8/K7 w - - 0 1";

pub fn uci(text: &str) -> Move {
    Move::from_text(text).unwrap()
}

pub fn labelled(id: &str, fen: &str, label: &str, value: Option<f32>) -> LabelledPosition {
    let (id, game) = (id.to_owned(), "game".to_owned());
    LabelledPosition {
        id,
        game,
        position: Position::from_fen(fen).unwrap(),
        label: uci(label),
        value,
    }
}

fn data() -> Vec<LabelledPosition> {
    vec![labelled("a", CORNER, "a1a2", Some(0.5)), labelled("b", CORNER, "a1b1", Some(-0.5))]
}

/// In the opposite order to the data.
fn predictions() -> Vec<MovePrediction> {
    let predict = |id: &str, shares: [f32; 3], value| {
        let moves = ["a1a2", "a1b1", "a1b2"].map(uci);
        MovePrediction::new(id.to_owned(), moves.into_iter().zip(shares).collect(), Some(value))
            .unwrap()
    };
    vec![predict("b", [0.125, 0.125, 0.75], 0.25), predict("a", [0.5, 0.5, 0.0], 0.25)]
}

pub fn with_positions(node: Node, port: &str, rows: &[LabelledPosition]) -> Node {
    let path = node.folder.join(port);
    LabelledPosition::write(rows, &path).unwrap();
    node.reading(port, &path)
}

fn scorer(data: &[LabelledPosition], predictions: &[MovePrediction]) -> Node {
    let node = with_positions(lab().node("chess.score", json!({})), "data", data);
    let path = node.folder.join("predictions");
    MovePrediction::write(predictions, &path).unwrap();
    node.reading("predictions", &path)
}

#[track_caller]
fn assert_metrics(node: Node, expected: &[(&str, Option<f64>)]) {
    let round = |value: Option<f64>| value.map(|value| (value * 1e12).round());
    let rows = node.run().metrics();
    let found: Vec<_> = rows.iter().map(|row| (row.name.as_str(), round(row.value))).collect();
    assert_eq!(
        found,
        expected.iter().map(|(name, value)| (*name, round(*value))).collect::<Vec<_>>()
    );
}

#[test]
fn the_scores_are_those_worked_out_by_hand() {
    // The labels have probabilities 1/2 and 1/8, and the values are off by 1/4 and 3/4.
    let (agreement, nll) = (("agreement", Some(0.5)), ("nll", Some(2.0 * std::f64::consts::LN_2)));
    let expected = [agreement, nll, ("value_mae", Some(0.5)), ("value_mse", Some(0.3125))];
    assert_metrics(scorer(&data(), &predictions()), &expected);

    let mut puzzles = data();
    puzzles.iter_mut().for_each(|row| row.value = None);
    let expected = [agreement, nll, ("value_mae", None), ("value_mse", None)];
    assert_metrics(scorer(&puzzles, &predictions()), &expected);
}

#[test]
fn the_baselines_are_those_worked_out_by_hand() {
    let train = [
        labelled("1", START, "e2e4", None),
        labelled("2", START, "e2e4", None),
        labelled("3", CORNER, "a1b2", None),
        labelled("4", CORNER, "a1b1", None),
    ];
    let data = [labelled("tie", CORNER, "a1b1", None), labelled("miss", START, "d2d4", None)];
    let baseline = |rule: &str| {
        let node = lab().node("chess.baselines", json!({"baseline": rule}));
        with_positions(with_positions(node, "train", &train), "data", &data)
    };
    assert_metrics(baseline("frequent"), &[("agreement", Some(0.5))]);
    // There are 3 and 20 legal moves.
    let uniform = [("agreement", Some(23.0 / 120.0)), ("nll", Some(libm::log(60.0) / 2.0))];
    assert_metrics(baseline("uniform"), &uniform);
}

#[test]
fn each_fault_in_predictions_is_one_violation_and_stops_the_scorer() {
    type Fault = fn(&mut Vec<MovePrediction>);
    let faults: [(Fault, &str); 10] = [
        (|rows| drop(rows.pop()), "a position has no prediction: `a`"),
        (|rows| rows.push(rows[0].clone()), "more than one prediction: `b`"),
        (
            |rows| rows.push(MovePrediction { id: "c".into(), ..rows[0].clone() }),
            "no position of the data: `c`",
        ),
        (|rows| rows[0].choice = uci("a1a3"), "not legal"),
        (|rows| rows[0].choice = uci("a1b1"), "not the most probable"),
        (|rows| rows[1].probabilities.truncate(2), "exactly the legal moves"),
        (|rows| rows[1].probabilities[2].0 = uci("a1a2"), "exactly the legal moves"),
        (|rows| rows[0].probabilities[0].1 = f32::NAN, "not a number from 0 to 1"),
        (|rows| rows[0].probabilities[1].1 = 0.5, "do not sum to 1"),
        (|rows| rows[0].value = Some(f32::INFINITY), "value is not finite"),
    ];
    assert_eq!(MovePrediction::violations(&predictions(), &data()), [""; 0]);
    for (fault, words) in faults {
        let mut rows = predictions();
        fault(&mut rows);
        let violations = MovePrediction::violations(&rows, &data());
        assert_eq!(violations.len(), 1, "{violations:?}");
        assert_says(&violations[0], words);
        assert_says(&scorer(&data(), &rows).failure(), words);
    }
}

#[test]
fn scoring_nothing_is_an_error() {
    assert_says(&scorer(&[], &[]).failure(), "no position to score");
}

#[test]
fn each_rating_falls_in_the_band_that_it_starts_or_follows() {
    let ratings = [Some(999), Some(1000), Some(1499), Some(2500), None];
    let labels = ["a1a2", "a1a2", "a1b1", "a1b1", "a1a2"];
    let data =
        Vec::from_iter((0..5).map(|row| labelled(&row.to_string(), CORNER, labels[row], None)));
    let guess =
        |row: &LabelledPosition| MovePrediction { id: row.id.clone(), ..predictions().remove(1) };
    let node = lab().node("chess.score", json!({"rating_bands": [1000, 1500, 2000]}));
    let [rated, guesses] = ["rated", "guesses"].map(|name| node.folder.join(name));
    let plain = LabelledPosition::to_table(&data).unwrap();
    let rating = ("rating", column::<Option<i64>>(ratings));
    Table::new(plain.columns().chain([rating])).unwrap().write(&rated).unwrap();
    MovePrediction::write(&Vec::from_iter(data.iter().map(guess)), &guesses).unwrap();

    let bands = node.reading("data", &rated).reading("predictions", &guesses).run().table("bands");
    let names = ["below 1000", "1000 to 1499", "2000 and above", "unrated"];
    assert_eq!(bands.get::<&str>("band").unwrap(), names);
    assert_eq!(bands.get::<i64>("count").unwrap(), [1, 2, 1, 1]);
    let per_mille = |name| bands.get::<f64>(name).unwrap().into_iter().map(|it| (it * 1e3).round());
    assert!(per_mille("agreement").eq([1000.0, 500.0, 0.0, 1000.0]));
    // The exact intervals for 1 of 1, 1 of 2 and 0 of 1, as SciPy gives them.
    assert!(per_mille("low").eq([25.0, 13.0, 0.0, 25.0]));
    assert!(per_mille("high").eq([1000.0, 987.0, 975.0, 1000.0]));

    let problems = lab().configure("chess.score", json!({"rating_bands": [9, 9]})).err().unwrap();
    assert_says(&problems[0].message, "rising ratings");
}

#[test]
fn two_models_are_compared_position_by_position() {
    let certain = [("a", [1.0, 0.0, 0.0]), ("b", [0.0, 1.0, 0.0])].map(|(id, shares)| {
        let moves = ["a1a2", "a1b1", "a1b2"].map(uci).into_iter().zip(shares);
        MovePrediction::new(id.to_owned(), moves.collect(), None).unwrap()
    });
    let compare = |metric: &str| {
        let mut node = lab().node("chess.compare", json!({"metric": metric}));
        for (port, rows) in [("a", &certain[..]), ("b", &predictions())] {
            let path = node.folder.join(port);
            MovePrediction::write(rows, &path).unwrap();
            node = node.reading(port, &path);
        }
        with_positions(node, "data", &data())
    };
    // One position tells the two apart, which a coin would too.
    let expected = [("difference", 0.5), ("p_value", 1.0), ("a", 1.0), ("b", 0.5)];
    assert_metrics(compare("agreement"), &expected.map(|(name, value)| (name, Some(value))));
    assert_eq!(compare("value_mae").run().value("p_value"), None);
}
