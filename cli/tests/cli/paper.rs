//! From a run to a paper: its tables, where their numbers come from, and its files.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::lab::{Lab, flip_a_byte};

/// The regression is off by 1 in each row. The command only claims its errors.
const TABLE: &str = r#"
params: { scale: 1 }
inputs: { truth: truth.csv, predictions: predictions.csv }
stages:
  honest:
    uses: score.regression
    in: { truth: inputs.truth, predictions: inputs.predictions }
  claim:
    matrix: { arm: [a, b], seed: [1, 3] }
    with: { scale: "${scale}" }
    run: echo "{\"mae\":-$((scale * seed))}" > out/metrics.json
    out: [metrics.json]
  results:
    uses: report.table
    gather: { claims: claim.metrics.json }
    in: { honest: honest.metrics }
    with:
      title: 100% of R&D
      by: arm
      spread: none
      metrics: [{ name: mae, decimals: 1 }]
      labels: { a: "=1+1", b: "x_1 | <b>" }
  verdict:
    uses: gate
    gather: { claims: claim.metrics.json }
    with: { criteria: [{ name: low, metric: mae, where: { arm: b }, below: 0 }] }
"#;

fn with_table() -> Lab {
    let lab = Lab::with_plan(TABLE);
    lab.write("truth.csv", "id,target\n1,10\n2,20\n3,30\n");
    lab.write("predictions.csv", "id,prediction\n1,11\n2,19\n3,31\n");
    lab.run();
    lab
}

#[test]
fn a_table_is_escaped_for_each_format_and_each_number_keeps_its_basis() {
    let lab = with_table();
    assert_eq!(
        lab.call("show --format csv").expect(0).stdout,
        "arm,mae,mae (basis),n\n'=1+1,-2.0,asserted,2\n\"x_1 | <b>\",-2.0,asserted,2\n\
         honest,1.0,recomputed,1\n"
    );
    lab.call("show results --format markdown")
        .saying("| x\\_1 \\| \\<b\\> | -2.0‡ | 2 |\n| honest | 1.0 | 1 |")
        .saying("‡ asserted");
    lab.call("show --format latex")
        .saying("\\caption{100\\% of R\\&D}")
        .saying("x\\_1 $|$ $<$b$>$ & $-$2.0\\textsuperscript{$\\ddagger$} & 2 \\\\")
        .saying("honest & 1.0 & 1 \\\\");
    lab.call("show claim --format csv").saying("\"claim[arm=a,seed=3]\",mae,-3,asserted");
    lab.call("show verdict --format markdown").saying("| -2‡ |");
}

fn names(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

#[test]
fn a_cell_leads_to_its_own_nodes_params_and_inputs_and_to_no_others() {
    let lab = with_table();
    let trace = |what: &str| lab.call(&format!("trace {what} --json")).expect(0).json();
    let claimed = trace("results --row 2 --column mae");
    assert_eq!(claimed["cell"]["basis"], "asserted");
    assert_eq!(names(&claimed["metrics"], "value"), json!([-1.0, -3.0]));
    let nodes = json!(["claim[arm=b,seed=3]", "claim[arm=b,seed=1]"]);
    assert_eq!((names(&claimed["nodes"], "name"), &claimed["inputs"]), (nodes.clone(), &json!({})));
    assert_eq!(claimed["nodes"][0]["params"]["with"], json!({ "scale": 1 }));
    assert_eq!(names(&trace("verdict --row low")["nodes"], "name"), nodes);
    assert_eq!(names(&trace("claim[arm=b].mae")["nodes"], "name"), nodes);

    let honest = trace("results --row arm=honest --column 2");
    assert_eq!(names(&honest["nodes"], "name"), json!(["honest"]));
    assert_eq!(honest["inputs"]["truth"]["size"], lab.read("truth.csv").len());
    lab.call("trace results --row honest --column mae").saying("row 3, mae: 1.0 (recomputed)");
    lab.call("trace results --row 9 --column mae").expect(2).saying("3 (honest)");
    lab.call("trace results --row 1").expect(2).saying("--column is missing");
    lab.call("trace honest.nothing").expect(2).saying("is no metric");
}

fn with_files() -> Lab {
    let lab = Lab::with_plan(
        r#"
params: { n: 1 }
inputs: { data: data.txt }
stages:
  a:
    in: { data: inputs.data }
    with: { n: "${n}" }
    run: |
      mkdir -p out/model/empty; echo $n > out/model/part$n; ln -s part$n out/model/link
      echo $n > out/tool.sh; chmod +x out/tool.sh
    out: [model/, tool.sh]
"#,
    );
    lab.write("data.txt", "mine");
    lab.run();
    lab
}

#[test]
fn get_writes_a_file_or_a_folder_and_only_the_manifests_bytes() {
    let lab = with_files();
    lab.call("export --out study").expect(0);
    lab.call("get a.tool.sh").expect(0);
    assert_ne!(lab.path("tool.sh").metadata().unwrap().permissions().mode() & 0o100, 0);
    lab.call("get study a.model --out deep/copy").expect(0);
    assert_eq!(lab.read("deep/copy/link"), "1\n");
    assert!(lab.path("deep/copy/link").is_symlink() && lab.path("deep/copy/empty").is_dir());
    lab.call("get inputs.data --out deep").expect(0);
    assert_eq!(lab.read("deep/data"), "mine");
    lab.call("get a").expect(2).saying("its outputs are model, tool.sh");
    lab.call("get study a.tool.sh --out study/x").expect(2).saying("lies in the bundle");

    flip_a_byte(&lab.path("study/outputs/a/model/part1"));
    lab.call("get study a.model --out bad").expect(1).saying("damaged");
    assert!(!lab.path("bad").exists());
    lab.edit("study/manifest.json", "\"link\": \"part1\"", "\"link\": \"../../x\"");
    lab.call("get study a.model --out bad").expect(1).saying("no true listing");
}

#[test]
fn get_replaces_only_what_can_be_had_again() {
    let lab = with_files();
    lab.call("get a.model").expect(0);
    lab.call("get a.tool.sh").expect(0);
    lab.run_with(&["--set", "n=2"]);
    lab.call("get a.model").expect(0);
    lab.call("get a.tool.sh").expect(0);
    assert_eq!(Vec::from_iter(lab.files("model").into_keys()), ["model/part2"]);
    assert_eq!(lab.read("tool.sh"), "2\n");

    lab.call("get a.tool.sh --out data.txt").expect(2).saying("--overwrite");
    lab.write("model/part2", "edited");
    lab.call("get a.model").expect(2).saying("`part2` was edited");
    lab.write("model/notes.txt", "mine");
    lab.call("get a.model --overwrite").expect(2).saying("notes.txt");
    assert_eq!((lab.read("data.txt"), lab.read("model/part2")), ("mine".into(), "edited".into()));
    fs::remove_file(lab.path("model/notes.txt")).unwrap();
    lab.call("get a.model --overwrite").expect(0);
    assert_eq!(lab.read("model/part2"), "2\n");
}
