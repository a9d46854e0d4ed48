//! A model for anyone's table, from `init` to `predict --table`.

use arbiter_artifacts::table::Table;
use serde_json::Value;

use crate::lab::{Lab, Said};

const ONE_NETWORK: &str = "
inputs: { data: synthetic.csv }
stages:
  data: { uses: table.read, in: { file: inputs.data }, with: { row_id: line } }
  split:
    uses: table.split
    in: { table: data.table }
    with: { parts: { train: 0.7, test: 0.3 }, group: site }
  some: { uses: table.sample, in: { table: split.train }, with: { rows: 300 } }
  net: { uses: model.mlp, in: { table: some.table }, with: { target: survived, task: classification } }
  fit: { uses: train, in: { model: net.checkpoint, data: some.table }, with: { epochs: 20 } }
  predict: { uses: predict, in: { model: fit.checkpoint, data: split.test } }
";

fn example() -> Lab {
    let lab = Lab::empty();
    lab.arbiter(&["init", "tabular"]).expect(0);
    lab
}

fn trained() -> Lab {
    let lab = example();
    lab.write("plan.yaml", ONE_NETWORK);
    lab.run();
    lab
}

fn predict(lab: &Lab, table: &str, more: &[&str]) -> Said {
    lab.write("new.csv", table);
    lab.arbiter(&[&["predict", "latest", "--table", "new.csv"], more].concat())
}

fn lines(said: Said) -> Vec<Value> {
    said.expect(0).stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn the_example_runs_passes_its_gate_and_replays_in_an_empty_folder() {
    let lab = example();
    lab.arbiter(&["run", "plan.yaml"]).expect(0);
    lab.arbiter(&["audit", "--level", "replay", "--require-gates"]).expect(0);
}

#[test]
fn neither_ids_nor_the_group_of_a_split_upstream_are_learned_from() {
    let lab = trained();
    let table = "id,line,site,soil,shaded,temperature,moisture,survived\n\
                 1,1,s00,loam,true,18.5,40,true\n\
                 900,900,s71,loam,true,18.5,40,false\n";
    let rows = lines(predict(&lab, table, &[]));
    assert_eq!((&rows[0]["id"], &rows[1]["id"]), (&"1".into(), &"900".into()));
    assert_eq!(rows[0]["probability_true"], rows[1]["probability_true"]);
    let bare = lines(predict(&lab, "Moisture;SOIL;shaded;temperature\n40;Loam;TRUE;18,5\n", &[]));
    assert_eq!(bare[0]["probability_true"], rows[0]["probability_true"]);

    lab.edit("plan.yaml", ", group: site", "");
    lab.run();
    let rows = lines(predict(&lab, table, &[]));
    assert_ne!(rows[0]["probability_true"], rows[1]["probability_true"]);
}

#[test]
fn a_file_that_the_model_cannot_read_is_refused_with_its_row_and_column() {
    let lab = trained();
    let header = "id,soil,shaded,temperature,moisture";
    predict(&lab, &format!("{header}\na,loam,true,18,40\nb,loam,true,warm,40\n"), &[])
        .expect(2)
        .saying("new.csv: row 2 (id `b`) of column `temperature` holds `warm`");
    predict(&lab, "id,soil,shaded,temperatur,moisture\na,loam,true,18,40\n", &[])
        .expect(2)
        .saying("needs the column `temperature`")
        .saying("did you mean `temperatur`?");
    let ambiguous = format!("{}\na;loam;true;18,125;40\n", header.replace(',', ";"));
    predict(&lab, &ambiguous, &[]).expect(2).saying("--decimal");
    assert_eq!(lines(predict(&lab, &ambiguous, &["--decimal", ","])).len(), 1);
}

#[test]
fn predictions_are_written_for_a_spreadsheet_and_never_over_a_users_file() {
    let lab = trained();
    let table = "id,soil,shaded,temperature,moisture\n=1+1,loam,true,18,55\n007,peat,,40,\n";
    predict(&lab, table, &["--out", "answers.csv"]).expect(0).saying("average: 1 in `soil`");
    let written = lab.read("answers.csv");
    let rows: Vec<&str> = written.lines().collect();
    assert_eq!(rows[0], "id,prediction,probability_false,probability_true");
    assert!(rows[1].starts_with("'=1+1,true,") && rows[2].starts_with("007,false,"), "{written}");

    predict(&lab, table, &["--out", "new.csv"]).expect(2).saying("new.csv");
    assert_eq!(lab.read("new.csv"), table);
    predict(&lab, table, &["--out", "new.csv", "--overwrite"]).expect(0);
    assert_eq!(lab.read("new.csv"), written);

    predict(&lab, table, &["--out", "answers.parquet"]).expect(0);
    let exact = Table::read(&lab.path("answers.parquet")).unwrap();
    assert_eq!(exact.get::<&str>("id").unwrap(), ["=1+1", "007"]);
}

#[test]
fn a_model_that_was_scaled_on_the_test_rows_too_is_not_trained() {
    let lab = example();
    lab.write("plan.yaml", &ONE_NETWORK.replace("{ table: some.table }", "{ table: data.table }"));
    lab.arbiter(&["run", "plan.yaml"]).expect(1).saying("fitted on 1200 rows");
}

#[test]
fn nor_is_one_that_was_scaled_on_as_many_other_rows() {
    let lab = Lab::with_plan(
        "inputs: { a: a.csv, b: b.csv }
stages:
  net: { uses: model.mlp, in: { table: inputs.b }, with: { target: y, task: regression } }
  fit: { uses: train, in: { model: net.checkpoint, data: inputs.a }, with: { epochs: 1 } }",
    );
    lab.write("a.csv", "x,y\n0.5,1\n2.5,3\n");
    lab.write("b.csv", "x,y\n0.5,2\n3.5,3\n");
    lab.arbiter(&["run", "plan.yaml"]).expect(1).saying("2 rows of another table");
}

#[test]
fn a_rows_prediction_does_not_depend_on_the_other_rows() {
    let lab = Lab::with_plan(
        "inputs: { a: a.csv }
stages:
  net: { uses: model.mlp, in: { table: inputs.a }, with: { target: y, task: regression, categories: [c] } }
  fit: { uses: train, in: { model: net.checkpoint, data: inputs.a }, with: { epochs: 3 } }",
    );
    lab.write("a.csv", &("c,y\n".to_owned() + "1.5,0\n2,0\nNA,1\n".repeat(10).as_str()));
    lab.run();
    let alone = predict(&lab, "x,c\n0,NA\n0,1.5\n", &[]).expect(0).stdout;
    assert!(predict(&lab, "x,c\n0,NA\n0,1.50\n0,new\n", &[]).expect(0).stdout.starts_with(&alone));
}
