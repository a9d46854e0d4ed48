//! `select`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use arbiter_testkit::{Node, refused};
use serde_json::{Value, json};

use crate::fixtures::lab;

/// The mean losses are 0.4, 0.35, 0.35 and undefined. The best single one is at 0.1.
fn select(best: &str, choose: Value) -> Node {
    let losses =
        [(0.1, ["0.1", "0.7"]), (0.2, ["0.3", "0.4"]), (0.3, ["0.4", "0.3"]), (9.0, ["0", "NaN"])];
    let mut node = lab().node("select", json!({"metric": "loss", "best": best, "choose": choose}));
    for (lr, losses) in losses {
        for (fold, loss) in losses.into_iter().enumerate() {
            let text = format!("name,value\nloss,{loss}\n");
            node = node.gathering("scores", &json!({"fold": fold, "lr": lr}), text);
        }
    }
    node
}

#[test]
fn the_best_mean_wins_and_the_first_among_equals() {
    let node = select("min", json!(["lr"])).run();
    assert_eq!(node.text("choice.json"), "{\"lr\":0.2}\n");
    assert_eq!(node.cells::<bool>("means", "chosen"), [false, true, false, false]);
    assert_eq!(node.cells::<Option<f64>>("means", "mean")[2..], [Some(0.35), None]);
    assert_eq!(select("max", json!(["lr"])).run().text("choice.json"), "{\"lr\":0.1}\n");
    let both = select("max", json!(["lr", "fold"])).run();
    assert_eq!(both.text("choice.json"), "{\"lr\":0.1,\"fold\":1}\n");
    refused(select("min", json!(["lrr"])).try_run(), &["no", "`lrr`", "did you mean `lr`"]);
}

#[test]
fn the_winning_candidate_is_passed_on() {
    let with = |candidates: &[Value]| {
        let add = |node: Node, axes: &Value| node.gathering("candidates", axes, axes.to_string());
        candidates.iter().fold(select("min", json!(["lr"])), add).try_run()
    };
    let node = with(&[json!({"lr": 0.1}), json!({"lr": 0.2})]).unwrap();
    assert_eq!(node.text("winner"), "{\"lr\":0.2}");
    refused(with(&[json!({"lr": 0.1})]), &["there is no `candidates[lr=0.2]`"]);
    refused(with(&[json!({})]), &["none of the chosen axes"]);
    let folds = [json!({"lr": 0.2, "fold": 0}), json!({"lr": 0.2, "fold": 1})];
    refused(with(&folds), &["both", "over: [lr]"]);
}

#[test]
fn a_winner_may_be_a_folder() {
    let node = select("min", json!(["lr"])).gathering("candidates", &json!({"lr": 0.2}), "");
    let folder = node.folder.join("model");
    fs::create_dir_all(folder.join("empty")).unwrap();
    fs::write(folder.join("run"), "x").unwrap();
    fs::set_permissions(folder.join("run"), fs::Permissions::from_mode(0o555)).unwrap();
    std::os::unix::fs::symlink("run", folder.join("latest")).unwrap();
    let node = node.with(|it| it.inputs.get_mut("candidates").unwrap()[0].path = folder).run();
    let winner = node.path("winner");
    assert!(winner.join("empty").is_dir() && winner.join("latest").is_symlink());
    assert_eq!(fs::metadata(winner.join("run")).unwrap().permissions().mode() & 0o100, 0o100);
}

#[test]
fn rounding_does_not_break_a_tie() {
    let mut node = lab().node("select", json!({"metric": "hits", "best": "max", "choose": ["k"]}));
    for (k, fold, hits) in [(1, 1, 0.85), (1, 2, 0.85), (2, 1, 0.8), (2, 2, 0.9)] {
        let text = format!("name,value\nhits,{hits}\n");
        node = node.gathering("scores", &json!({"fold": fold, "k": k}), text);
    }
    assert_eq!(node.run().text("choice.json"), "{\"k\":1}\n");
}
