//! The student that scores each legal move.

use arbiter_models::{Model, count_parameters};
use arbiter_testkit::{Lab, Node};
use serde_json::json;

use crate::fixtures::lab;

fn ranker(lab: &Lab, seed: u64) -> Node {
    lab.node("model.ranker", json!({ "seed": seed })).run()
}

#[test]
fn it_is_no_larger_than_the_published_gru() {
    let lab = lab();
    let model =
        Model::read(ranker(&lab, 1).path("checkpoint"), &arbiter_models::families()).unwrap();
    let stored: usize = model.checkpoint.tensors.values().map(|tensor| tensor.values.len()).sum();
    assert_eq!(count_parameters(&model.tensors()), stored);
    assert!(stored <= 206_833, "{stored}");
}

#[test]
fn a_checkpoint_for_other_facts_is_refused() {
    let lab = lab();
    let node = ranker(&lab, 1);
    node.edit_checkpoint("checkpoint", |it| it.header.vocabulary["moves"][0][0] = "other".into());
    assert_eq!(node.violations(), ["`checkpoint` has another vocabulary than its architecture's"]);
    assert!(Model::read(node.path("checkpoint"), &arbiter_models::families()).is_err());
}

#[cfg(feature = "models")]
mod running {
    use crate::fixtures::Models;
    use arbiter_chess::shakmaty::Position as _;
    use arbiter_chess::{Fact, Facts, LabelledPosition, MovePrediction};
    use arbiter_testkit::assert_close;

    use super::*;
    use crate::fixtures::positions;

    fn read(node: &Node) -> Vec<MovePrediction> {
        MovePrediction::read(node.path("predictions")).unwrap()
    }

    #[test]
    fn its_probabilities_and_loss_are_those_of_a_plain_calculation() {
        let lab = lab();
        let rows = positions(30, 1);
        let data = lab.labelled(&rows);
        let model = lab.training(&ranker(&lab, 1), &data, json!({ "steps": 3, "lr": 0.01 })).run();
        let tensors = model.checkpoint("checkpoint").tensors;
        let times = |inputs: &[(usize, f64)], path: &str| -> Vec<f64> {
            let (matrix, width) = (&tensors[path].values, *tensors[path].shape.last().unwrap());
            let term =
                |unit, (at, value): (usize, f64)| value * f64::from(matrix[at * width + unit]);
            (0..width).map(|unit| inputs.iter().map(|input| term(unit, *input)).sum()).collect()
        };
        let bias = |path| times(&[(0, 1.0)], path);
        let rectified = |terms: &[Vec<f64>]| -> Vec<(usize, f64)> {
            let sum = |unit| terms.iter().map(|term: &Vec<f64>| term[unit]).sum::<f64>();
            (0..terms[0].len()).map(|unit| (unit, sum(unit).max(0.0))).collect()
        };
        let sparse = |facts: &[Fact]| -> Vec<(usize, f64)> {
            facts.iter().map(|fact| (fact.column() as usize, fact.value().into())).collect()
        };
        let mut loss = 0.0;
        for (row, prediction) in rows.iter().zip(read(&lab.prediction(&model, &data).run())) {
            let facts = Facts::of(&row.position);
            let context = times(&sparse(facts.position()), "position.weight");
            let odds = |facts: &[Fact]| {
                let own = times(&sparse(facts), "moves.weight");
                let first = rectified(&[own, context.clone(), bias("position.bias")]);
                let second = rectified(&[times(&first, "hidden.weight"), bias("hidden.bias")]);
                libm::exp(
                    times(&first, "score.first.weight")[0]
                        + times(&second, "score.second.weight")[0],
                )
            };
            let total: f64 = facts.moves().map(odds).sum();
            let expected: Vec<f64> = facts.moves().map(|facts| odds(facts) / total).collect();
            let found: Vec<f32> = prediction.probabilities.iter().map(|entry| entry.1).collect();
            assert_close(&found, &expected, 1e-5);
            assert_eq!(prediction.value, None);
            loss -= libm::log(prediction.probability(row.label).into()) / 30.0;
        }
        let log = lab.training(&model, &data, json!({ "steps": 1 })).run().table("log");
        assert_close(&log.get::<f32>("loss").unwrap(), &[loss], 1e-5);
    }

    /// Positions with exactly one check, which is their label.
    fn checks(seed: u64) -> Vec<LabelledPosition> {
        let relabel = |row: LabelledPosition| {
            let mut legal = row.position.legal_moves();
            legal.retain(|option| {
                let mut next = row.position.clone();
                next.play(*option).is_ok() && next.rules().is_check()
            });
            (legal.len() == 1).then(|| LabelledPosition { label: legal[0], ..row })
        };
        positions(4000, seed).into_iter().filter_map(relabel).collect()
    }

    #[test]
    fn it_learns_a_rule_that_holds_in_positions_it_never_saw() {
        let lab = lab();
        let (data, unseen) = (lab.labelled(&checks(1)), checks(2));
        let share = |model: &Node| {
            let guesses = read(&lab.prediction(model, &lab.labelled(&unseen)).run());
            let right =
                guesses.iter().zip(&unseen).filter(|(guess, row)| guess.choice == row.label);
            right.count() as f64 / unseen.len() as f64
        };
        let start = ranker(&lab, 1);
        let trained = lab.training(&start, &data, json!({ "steps": 60, "batch": 32, "lr": 0.01 }));
        let (before, after) = (share(&start), share(&trained.run()));
        assert!(before < 0.5 && after > 0.95, "{before} and {after}");
    }

    #[test]
    fn its_bits_depend_neither_on_cores_nor_on_other_rows() {
        let lab = lab();
        let rows = positions(150, 1);
        let (start, data) = (ranker(&lab, 1), lab.labelled(&rows));
        let [one, four] = [1, 4].map(|cores| {
            let node = lab.training(&start, &data, json!({ "steps": 3, "shards": 3 }));
            node.with(|context| context.cores = cores).run()
        });
        assert_eq!(one.digests(), four.digests());
        let all = read(&lab.prediction(&one, &data).with(|context| context.cores = 4).run());
        for part in [0..0, 77..78, 61..150] {
            assert_eq!(
                read(&lab.prediction(&one, &lab.labelled(&rows[part.clone()])).run()),
                all[part]
            );
        }
    }
}
