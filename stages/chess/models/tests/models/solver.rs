//! The student that weighs a shortlist of moves against their replies.

use arbiter_models::{Model, count_parameters};
use arbiter_testkit::{Lab, Node};
use serde_json::{Value, json};

use crate::fixtures::lab;

fn solver(lab: &Lab, params: Value) -> Node {
    lab.node("model.solver", params).run()
}

fn read(node: &Node) -> Result<Model, arbiter_stage::StageError> {
    Model::read(node.path("checkpoint"), &arbiter_models::families())
}

#[test]
fn it_has_fewer_than_a_million_parameters() {
    let lab = lab();
    let count = count_parameters(&read(&solver(&lab, json!({}))).unwrap().tensors());
    assert!(count < 1_000_000, "{count}");
}

#[test]
fn a_checkpoint_that_asks_for_a_vast_shortlist_is_refused() {
    let lab = lab();
    let node = solver(&lab, json!({ "width": 4 }));
    node.edit_checkpoint("checkpoint", |it| it.header.architecture["shortlist"] = 1_000_000.into());
    arbiter_testkit::assert_says(&read(&node).unwrap_err().to_string(), "`shortlist`");
}

#[cfg(feature = "models")]
mod running {
    use arbiter_artifacts::table::{Table, column};
    use arbiter_chess::{LabelledPosition, MovePrediction, Position};
    use arbiter_testkit::assert_close;

    use super::*;
    use crate::fixtures::{Models, positions};

    fn small(lab: &Lab) -> Node {
        solver(lab, json!({ "width": 16, "seed": 1 }))
    }

    fn predict(lab: &Lab, model: &Node, rows: &[LabelledPosition]) -> Vec<MovePrediction> {
        let node = lab.prediction(model, &lab.labelled(rows)).run();
        MovePrediction::read(node.path("predictions")).unwrap()
    }

    fn labelled(fen: &str, label: &str) -> LabelledPosition {
        let position = Position::from_fen(fen).unwrap();
        let (id, label) = (fen.to_owned(), position.parse_move(label).unwrap());
        LabelledPosition { game: id.clone(), id, position, label, value: None }
    }

    fn first_losses(lab: &Lab, model: &Node, data: &std::path::Path) -> [f32; 4] {
        let log = lab.training(model, data, json!({ "steps": 1 })).run().table("log");
        let parts = ["move_loss", "screen_loss", "reply_loss", "ending_loss"];
        parts.map(|part| log.get::<f32>(part).unwrap()[0])
    }

    #[test]
    fn its_move_loss_is_that_of_its_predictions_so_the_label_does_not_shape_the_shortlist() {
        let (lab, rows) = (lab(), positions(40, 1));
        let (model, data) = (small(&lab), lab.labelled(&rows));
        let predictions = predict(&lab, &model, &rows);
        let surprise = |(row, it): (&LabelledPosition, &MovePrediction)| {
            -libm::log(it.probability(row.label).into()) / 40.0
        };
        let expected = rows.iter().zip(&predictions).map(surprise).sum();
        let [moves, _, reply, ending] = first_losses(&lab, &model, &data);
        assert_close(&[moves], &[expected], 1e-5);
        assert_eq!([reply, ending], [0.0; 2], "these rows have no line");
    }

    #[test]
    fn it_learns_from_a_line_and_refuses_one_that_is_not_legal() {
        let lab = lab();
        let with_line = |line: Vec<&str>| {
            let row = labelled("7k/8/8/8/8/8/P7/K7 w - - 0 1", "a2a4");
            let (table, path) = (LabelledPosition::to_table(&[row]).unwrap(), lab.fresh());
            let columns = table.columns().chain([("line", column([line]))]);
            Table::new(columns).unwrap().write(&path).unwrap();
            path
        };
        let model = small(&lab);
        let losses = first_losses(&lab, &model, &with_line(vec!["a2a4", "h8g7", "a4a5"]));
        assert!(losses.iter().all(|loss| *loss > 0.0), "{losses:?}");
        let node = lab.training(&model, &with_line(vec!["a2a4", "h8h6"]), json!({ "steps": 1 }));
        arbiter_testkit::assert_says(&node.failure(), "`h8h6` is not a legal move");
    }

    #[test]
    fn it_learns_two_mates_and_finds_them_in_mirror_images_and_as_black() {
        let lab = lab();
        let forced = labelled("7k/8/8/8/8/8/r7/6rK w - - 0 1", "h1g1");
        let sacrifice = labelled("3r2k1/5ppp/8/8/8/8/4QPPP/4R1K1 w - - 0 1", "e2e8");
        let mate = labelled("7k/1R6/R7/8/8/8/8/4K3 w - - 0 1", "a6a8");
        let data = lab.labelled(&[forced.clone(), sacrifice, mate]);
        let model = lab.training(&small(&lab), &data, json!({ "steps": 30, "lr": 0.01 })).run();
        let images = [
            labelled("1k1r4/pppq4/8/8/8/8/PPP5/1K2R3 b - - 0 1", "d7d1"),
            labelled("k7/6R1/7R/8/8/8/8/3K4 w - - 0 1", "h6h8"),
        ];
        for (row, prediction) in images.iter().zip(predict(&lab, &model, &images)) {
            assert_eq!(prediction.choice, row.label);
        }
        // With one legal move there is no shortlist at all.
        assert_eq!(predict(&lab, &model, &[forced])[0].probabilities[0].1, 1.0);
    }

    #[test]
    fn its_bits_depend_neither_on_cores_nor_on_other_rows() {
        let (lab, rows) = (lab(), positions(100, 1));
        let (start, data) = (small(&lab), lab.labelled(&rows));
        let [one, four] = [1, 4].map(|cores| {
            let node = lab.training(&start, &data, json!({ "steps": 3, "shards": 3 }));
            node.with(|context| context.cores = cores).run()
        });
        assert_eq!(one.digests(), four.digests());
        let all = predict(&lab, &one, &rows);
        for part in [0..0, 77..78, 61..100] {
            assert_eq!(predict(&lab, &one, &rows[part.clone()]), all[part]);
        }
    }
}
