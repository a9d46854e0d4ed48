//! A training's invariants, and its comparison with a replay. Each case breaks one thing.

use arbiter_artifacts::Digest;
use arbiter_artifacts::table::{Cells, Table, column};
use arbiter_stage::Comparison;
use arbiter_testkit::{Lab, Node};
use serde_json::{Value, json};

use crate::fixtures::{Models, lab, positions};

fn trained(lab: &Lab, params: Value) -> Node {
    lab.training(&lab.student("gru", 1), &lab.labelled(&positions(100, 1)), params).run()
}

fn edit_log<T: for<'a> Cells<'a>>(node: &Node, name: &str, edit: impl FnOnce(&mut [T])) {
    let log = node.table("log");
    let mut cells = log.get::<T>(name).unwrap();
    edit(&mut cells);
    let edited = column(cells);
    let columns = log.columns().map(|(n, old)| (n, if n == name { edited.clone() } else { old }));
    Table::new(columns).unwrap().write(node.path("log")).unwrap();
}

#[test]
fn a_shortened_log_is_caught() {
    let lab = lab();
    let node = trained(&lab, json!({ "epochs": 2 }));
    node.table("log").take(&[0, 1, 2]).unwrap().write(node.path("log")).unwrap();
    assert_eq!(node.violations(), ["the log has 3 steps, but the budget is 4"]);
}

#[test]
fn an_edited_figure_breaks_the_chain_at_its_step() {
    let lab = lab();
    for name in ["loss", "policy_loss", "value_loss", "grad_norm"] {
        let node = trained(&lab, json!({ "steps": 4 }));
        edit_log::<f32>(&node, name, |cells| cells[2] = cells[2].next_down());
        assert_eq!(node.violations(), ["the log's chain of digests breaks at step 3"]);
    }
}

#[test]
fn the_chain_is_as_documented() {
    let lab = lab();
    let node = trained(&lab, json!({ "steps": 2 }));
    let log = node.table("log");
    let figure = |name| log.get::<f32>(name).unwrap()[0].to_le_bytes();
    let first = [
        &node.context.lineage.as_bytes()[..],
        &1_u64.to_le_bytes(),
        &figure("loss"),
        &figure("policy_loss"),
        &figure("value_loss"),
        &0.001_f64.to_le_bytes(),
        &figure("grad_norm"),
        &[0, 0],
    ];
    assert_eq!(log.get::<&str>("digest").unwrap()[0], Digest::of(&first.concat()).to_string());
}

#[test]
fn an_honest_log_of_another_schedule_is_caught() {
    let lab = lab();
    let node = trained(&lab, json!({ "steps": 4 }));
    let other = trained(&lab, json!({ "steps": 4, "decay": "linear" }));
    let broken = node.stage.check(&other.context).unwrap();
    assert_eq!(broken, ["at step 2 the log has a learning rate that is not the schedule's"]);
}

#[test]
fn a_checkpoint_is_tied_to_the_log_and_to_its_node() {
    let lab = lab();
    let node = trained(&lab, json!({ "steps": 4, "keep": [2] }));
    node.edit_checkpoint("step_2", |c| c.tensors.get_mut("value.bias").unwrap().values[0] = 0.5);
    assert_eq!(
        node.violations(),
        ["`step_2` does not hold the weights that the log names at step 2"]
    );
    let node = node.run();
    node.edit_checkpoint("checkpoint", |c| c.header.lineage = Digest::of(b"another"));
    let broken = node.violations();
    assert!(broken.len() == 1 && broken[0].starts_with("`checkpoint` comes from another node"));
}

#[test]
fn a_replay_names_the_first_step_that_differs() {
    let lab = lab();
    let [recorded, rerun] = [(); 2].map(|()| trained(&lab, json!({ "steps": 4 })));
    assert_eq!(recorded.compare("log", &rerun), Comparison::SameValues);
    assert_eq!(recorded.compare("checkpoint", &rerun), Comparison::SameValues);
    edit_log::<f32>(&recorded, "loss", |cells| cells[1] *= 1.0001);
    let first = "the replay first differs at step 2, in `loss` by 1.0e-4";
    assert_eq!(recorded.compare("log", &rerun), Comparison::WithinTolerance(first.to_owned()));
    edit_log::<f32>(&recorded, "value_loss", |cells| cells[3] += 0.5);
    let both = format!("{first}; it differs most at step 4, in `value_loss` by 5.0e-1");
    assert_eq!(recorded.compare("log", &rerun), Comparison::Differs(both));
    edit_log::<f32>(&recorded, "value_loss", |cells| cells[3] = f32::NAN);
    assert!(matches!(recorded.compare("log", &rerun), Comparison::Differs(_)));
}

#[test]
fn other_rounding_is_within_tolerance() {
    let lab = lab();
    // Other shards sum the same numbers in another order, as another processor would.
    let [two, three] = [2, 3].map(|shards| trained(&lab, json!({ "steps": 60, "shards": shards })));
    for port in ["log", "checkpoint"] {
        let found = two.compare(port, &three);
        assert!(matches!(found, Comparison::WithinTolerance(_)), "{found:?}");
    }
}

#[test]
fn weights_trained_on_other_data_differ_however_short_the_training() {
    let lab = lab();
    let honest = positions(100, 1);
    let mut one_row_swapped = honest.clone();
    one_row_swapped[50] = positions(20, 2).remove(19);
    for params in
        [json!({ "epochs": 1 }), json!({ "epochs": 20 }), json!({ "epochs": 1, "lr": 1e-6 })]
    {
        let model = lab.student("circuit", 1);
        let train = |rows| lab.training(&model, &lab.labelled(rows), params.clone()).run();
        let (rerun, other) = (train(&honest), positions(100, 2));
        for rows in [&other, &one_row_swapped] {
            let found = lab.training(&model, &lab.labelled(rows), params.clone()).run();
            let found = found.compare("checkpoint", &rerun);
            assert!(matches!(found, Comparison::Differs(_)), "{params}: {found:?}");
        }
    }
}
