//! The classifiers of themes and openings.

use std::path::PathBuf;

use arbiter_artifacts::table::{Table, column};
use arbiter_models::{Model, count_parameters};
use arbiter_testkit::{Lab, Node};
use serde_json::{Value, json};

use crate::fixtures::lab;

const PUBLISHED: &str = "model.published_classifier";
const OURS: &str = "model.classifier";

/// Sizes that turn on all that the defaults leave off.
fn detailed() -> Value {
    json!({ "detailed": true, "candidates": 12, "policy": 1, "opening_towers": 2 })
}

fn write(lab: &Lab, table: Table) -> PathBuf {
    let path = lab.fresh();
    table.write(&path).unwrap();
    path
}

/// A model of these labels, each of weight 3. An opening starts with a capital.
fn model(lab: &Lab, kind: &str, params: Value, labels: &[&str]) -> Node {
    let group =
        |label: &&str| if label.starts_with(char::is_uppercase) { "opening" } else { "theme" };
    let vocabulary = Table::new([
        ("label", column(labels.iter().copied())),
        ("group", column(labels.iter().map(group))),
        ("weight", column(labels.iter().map(|_| 3.0_f64))),
    ]);
    lab.node(kind, params).reading("vocabulary", &write(lab, vocabulary.unwrap())).run()
}

fn drawn_parameters(node: &Node) -> i64 {
    let layers = node.table("layers");
    let [each, repeat] = ["parameters", "repeat"].map(|name| layers.get::<i64>(name).unwrap());
    each.iter().zip(repeat).map(|(each, repeat)| each * repeat).sum()
}

fn parameters(node: &Node) -> i64 {
    count_parameters(
        &Model::read(node.path("checkpoint"), &arbiter_models::families()).unwrap().tensors(),
    ) as i64
}

#[test]
fn the_published_network_has_the_published_number_of_parameters() {
    let lab = lab();
    let labels =
        Vec::from_iter((0..1616).map(|at| format!("{}{at}", if at < 62 { 't' } else { 'O' })));
    let labels = Vec::from_iter(labels.iter().map(String::as_str));
    for (params, count) in
        [(json!({}), 4_914_640), (json!({ "sizes": { "blocks": 6 } }), 3_285_968)]
    {
        let node = model(&lab, PUBLISHED, params, &labels);
        assert_eq!((parameters(&node), drawn_parameters(&node)), (count, count));
    }
}

#[test]
fn our_diagram_accounts_for_every_parameter() {
    let lab = lab();
    for (input, labels) in
        [("board", &["fork"][..]), ("position", &["fork", "Slav"]), ("line", &["pin"])]
    {
        for sizes in [json!({}), detailed()] {
            let node = model(&lab, OURS, json!({ "input": input, "sizes": sizes }), labels);
            assert_eq!(drawn_parameters(&node), parameters(&node));
        }
    }
}

#[test]
fn sizes_past_the_limits_are_refused_in_a_plan_and_in_a_checkpoint() {
    let problems = lab().configure(PUBLISHED, json!({ "sizes": { "blocks": 64 } })).err().unwrap();
    assert_eq!(problems[0].message, "`sizes.blocks` must be from 1 to 20, not 64");
    let lab = lab();
    let node = model(&lab, PUBLISHED, json!({ "sizes": { "blocks": 1 } }), &["fork"]);
    node.edit_checkpoint("checkpoint", |it| {
        it.header.architecture["design"]["sizes"]["blocks"] = u32::MAX.into();
    });
    let error =
        Model::read(node.path("checkpoint"), &arbiter_models::families()).unwrap_err().to_string();
    assert!(error.contains("`sizes.blocks` must be from 1 to 20"), "{error}");
}

#[cfg(feature = "models")]
mod running {
    use crate::fixtures::Models;
    use arbiter_testkit::assert_close;
    use std::collections::BTreeMap;

    use arbiter_chess::LabelledPosition;
    use arbiter_stage::Comparison;
    use arbiter_themes::{Input, LabelPrediction};

    use super::*;
    use crate::fixtures::positions;

    const LABELS: [&str; 3] = ["capture", "attackingF2F7", "Slav"];

    fn small(kind: &str, input: &str) -> Value {
        let dropless = json!({
            "themes": [16, 16], "moves": 8, "openings": [8, 8],
            "theme_dropout": 0, "opening_dropout": 0, "feature_dropout": 0, "bare": 0,
        });
        match kind {
            OURS => json!({ "input": input, "sizes": dropless }),
            _ => {
                json!({ "sizes": { "blocks": 2, "width": 8, "hidden": 8, "head_width": 4, "dense": [16, 16] } })
            }
        }
    }

    /// Two moves from a position, and whether the second takes something.
    fn line(row: &LabelledPosition) -> Option<(Vec<&'static str>, bool)> {
        let mut position = row.position.clone();
        position.play(row.label).unwrap();
        let legal = position.legal_moves();
        let takes =
            |it: &&arbiter_chess::Move| it.uci().to_move(position.rules()).unwrap().is_capture();
        let capture = legal.iter().find(takes);
        let answer = capture.or(legal.first())?;
        Some((vec![row.label.as_str(), answer.as_str()], capture.is_some()))
    }

    /// Puzzles that are tagged `capture` where the solver can take something, and which those are.
    fn puzzles(lab: &Lab, count: usize, seed: u64, reflected: bool) -> (PathBuf, Vec<bool>) {
        let rows = positions(count, seed);
        let rows = Vec::from_iter(rows.iter().filter_map(|row| Some((row, line(row)?))));
        let truth = Vec::from_iter(rows.iter().map(|(_, line)| line.1));
        let table = Table::new([
            ("id", column(rows.iter().map(|(row, _)| row.id.as_str()))),
            ("fen", column(rows.iter().map(|(row, _)| row.position.fen()))),
            ("moves", column(rows.iter().map(|(_, line)| line.0.clone()))),
            ("labels", column(truth.iter().map(|it| Vec::from_iter(it.then_some("capture"))))),
            ("reflected", column(rows.iter().map(|_| reflected))),
        ]);
        (write(lab, table.unwrap()), truth)
    }

    fn probabilities(node: &Node) -> Vec<BTreeMap<String, f64>> {
        let table = node.table("predictions");
        let own = |(label, probability): (&str, f32)| (label.to_owned(), f64::from(probability));
        let rows = LabelPrediction::from_table(&table).unwrap().into_iter();
        rows.map(|row| row.probabilities.into_iter().map(own).collect()).collect()
    }

    #[test]
    fn the_loss_weighs_positives_and_leaves_out_what_a_reflection_cannot_teach() {
        let lab = lab();
        let cases =
            [(false, false, &LABELS[..]), (true, false, &LABELS), (true, true, &LABELS[..1])];
        for (weighted, reflected, taught) in cases {
            let mut params = small(OURS, "position");
            params["positive_weights"] = weighted.into();
            let start = model(&lab, OURS, params, &LABELS);
            let (data, truth) = puzzles(&lab, 30, 1, reflected);
            let mut sum = 0.0;
            for (row, takes) in
                probabilities(&lab.prediction(&start, &data).run()).iter().zip(&truth)
            {
                for label in taught {
                    sum -= match *label == "capture" && *takes {
                        true => libm::log(row[*label]) * if weighted { 3.0 } else { 1.0 },
                        false => libm::log(1.0 - row[*label]),
                    };
                }
            }
            let log = lab.training(&start, &data, json!({ "steps": 1 })).run().table("log");
            assert_close(&log.get::<f32>("loss").unwrap(), &[sum / truth.len() as f64], 1e-5);
        }
    }

    #[test]
    fn a_rows_weight_multiplies_its_loss_on_themes_alone() {
        let lab = lab();
        let start = model(&lab, OURS, small(OURS, "position"), &LABELS);
        let rows = Table::read(&puzzles(&lab, 30, 1, false).0).unwrap();
        let [plain, tripled] = [1.0_f64, 3.0].map(|weight| {
            let weights = ("theme_weight", column(vec![weight; rows.rows()]));
            let data = write(&lab, Table::new(rows.columns().chain([weights])).unwrap());
            let log = lab.training(&start, &data, json!({ "steps": 1 })).run().table("log");
            ["theme_loss", "opening_loss"].map(|part| log.get::<f32>(part).unwrap()[0])
        });
        assert_close(&tripled, &[3.0 * f64::from(plain[0]), f64::from(plain[1])], 1e-5);
    }

    #[test]
    fn a_policy_learns_from_solutions_and_predicts_without_them() {
        let lab = lab();
        let mut params = small(OURS, "position");
        params["sizes"]["policy"] = 1.into();
        let (start, data) = (model(&lab, OURS, params, &LABELS), puzzles(&lab, 1000, 1, false).0);
        let trained = lab.training(&start, &data, json!({ "steps": 100, "lr": 0.01 })).run();
        let losses = trained.table("log").get::<f32>("policy_loss").unwrap();
        // At first it is a guess among eight candidates and one slot for all other moves.
        assert!((losses[0] - 2.197).abs() < 0.2 && losses[99] < 0.7 * losses[0], "{losses:?}");

        let rows = Table::read(&data).unwrap().slice(0, 20);
        let cut = rows.get::<Vec<&str>>("moves").unwrap().into_iter().map(|line| vec![line[0]]);
        let others = rows.columns().filter(|(name, _)| *name != "moves");
        let unsolved = Table::new(others.chain([("moves", column(cut))])).unwrap();
        let [with, without] = [rows.slice(0, 20), unsolved]
            .map(|rows| probabilities(&lab.prediction(&trained, &write(&lab, rows)).run()));
        assert_eq!(with, without);
    }

    #[test]
    fn the_towers_for_openings_are_averaged() {
        let lab = lab();
        let start = model(&lab, OURS, json!({ "sizes": detailed() }), &LABELS);
        // With no weights in its last layer, a tower answers with the sigmoid of its bias.
        start.edit_checkpoint("checkpoint", |it| {
            for (tower, bias) in [("openings", 0.0), ("openings_2", libm::logf(3.0))] {
                for (part, value) in [("weight", 0.0), ("bias", bias)] {
                    it.tensors
                        .get_mut(&format!("{tower}.output.{part}"))
                        .unwrap()
                        .values
                        .fill(value);
                }
            }
        });
        let rows = probabilities(&lab.prediction(&start, &puzzles(&lab, 3, 1, false).0).run());
        assert!((rows[0]["Slav"] - (0.5 + 0.75) / 2.0).abs() < 1e-6);
    }

    #[test]
    fn reflected_rows_never_move_the_published_networks_openings() {
        let lab = lab();
        let start = model(&lab, PUBLISHED, small(PUBLISHED, "board"), &LABELS);
        let moved = |reflected| {
            let data = puzzles(&lab, 8, 1, reflected).0;
            let end = lab.training(&start, &data, json!({ "steps": 2 })).run();
            let [before, after] = [&start, &end]
                .map(|node| node.checkpoint("checkpoint").tensors["output.bias"].clone());
            Vec::from_iter(before.values.iter().zip(&after.values).map(|(a, b)| a != b))
        };
        assert_eq!(moved(false), [true, true, true]);
        assert_eq!(moved(true), [true, false, false]);
    }

    #[test]
    fn it_learns_a_theme_that_holds_in_puzzles_it_never_saw() {
        let lab = lab();
        let (data, (unseen, truth)) =
            (puzzles(&lab, 3000, 1, false).0, puzzles(&lab, 200, 2, false));
        // Most have it, so this many are wrong if the answer is always yes.
        let without = truth.iter().filter(|it| !**it).count();
        for input in ["position", "line"] {
            let start = model(&lab, OURS, small(OURS, input), &LABELS);
            let trained = lab.training(&start, &data, json!({ "steps": 150, "lr": 0.01 })).run();
            let rows = probabilities(&lab.prediction(&trained, &unseen).run());
            let said = rows.iter().map(|row| row.get("capture").is_some_and(|it| *it > 0.5));
            let wrong = said.zip(&truth).filter(|(said, truth)| said != *truth).count();
            assert!(3 * wrong < without, "{input}: {wrong} against {without}");
        }
    }

    #[test]
    fn its_bits_depend_neither_on_cores_nor_on_other_rows() {
        let lab = lab();
        let data = puzzles(&lab, 80, 1, false).0;
        let few = write(&lab, Table::read(&data).unwrap().slice(60, 9));
        for (kind, params) in [
            (OURS, json!({})),
            (OURS, json!({ "sizes": detailed() })),
            (PUBLISHED, small(PUBLISHED, "board")),
        ] {
            let start = model(&lab, kind, params, &LABELS);
            let [one, four] = [1, 4].map(|cores| {
                let node = lab.training(&start, &data, json!({ "steps": 2, "shards": 3 }));
                node.with(|context| context.cores = cores).run()
            });
            assert_eq!(one.digests(), four.digests());
            let all = probabilities(&lab.prediction(&one, &data).with(|it| it.cores = 4).run());
            assert_eq!(probabilities(&lab.prediction(&one, &few).run()), all[60..69]);
        }
    }

    #[test]
    fn forged_predictions_are_found() {
        let lab = lab();
        let (start, data) =
            (model(&lab, OURS, small(OURS, "line"), &LABELS), puzzles(&lab, 5, 1, false).0);
        let [honest, forged] = [(); 2].map(|()| lab.prediction(&start, &data).run());
        let table = honest.table("predictions");
        let forge = |input, change: &dyn Fn(&mut Vec<LabelPrediction>)| {
            let mut rows = LabelPrediction::from_table(&table).unwrap();
            change(&mut rows);
            LabelPrediction::to_table(&rows, input)
                .unwrap()
                .write(forged.path("predictions"))
                .unwrap();
            forged.violations().join("; ")
        };
        assert_eq!(
            forge(Input::Line, &|rows| rows.truncate(4)),
            "there are 4 predictions for 5 rows"
        );
        assert!(forge(Input::Position, &|_| ()).contains("another input"));
        assert!(
            forge(Input::Line, &|rows| rows[2].probabilities[0].0 = "pin")
                .contains("does not know")
        );
        assert!(forge(Input::Line, &|rows| rows[2].probabilities[0].1 = 1.5).contains("not from"));

        assert_eq!(forge(Input::Line, &|rows| rows[2].probabilities[0].1 *= 1.000_01), "");
        assert!(matches!(forged.compare("predictions", &honest), Comparison::WithinTolerance(_)));
        assert_eq!(forge(Input::Line, &|rows| rows[2].probabilities.truncate(2)), "");
        assert!(matches!(forged.compare("predictions", &honest), Comparison::Differs(_)));
    }
}
