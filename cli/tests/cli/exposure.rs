//! What numbers rest on: flawed designs are marked with their paths, honest ones never, and
//! `--require-gates` takes nothing but recomputed gates.

use serde_json::{Value, json};

use crate::lab::Lab;
use crate::server::{Server, reply};

/// Sixty rows of `id,site,x,flag,target`. A `shift` gives other rows under the same ids.
fn rows(shift: usize) -> Vec<String> {
    let row = |id: usize| {
        let (site, x) = (["north", "south", "east"][id % 3], (id * 37 + shift) % 101);
        let target = usize::from((x > 50) != id.is_multiple_of(7));
        format!("{id},{site},0.{x:02}{shift},{},{target}\n", id / 2 % 2)
    };
    ["id,site,x,flag,target\n".to_owned()].into_iter().chain((1..=60).map(row)).collect()
}

/// A lab whose plan has the common stages and then `stages`.
fn lab(stages: &str) -> Lab {
    let generator = r#"awk 'BEGIN { print "id,site,x,flag,target"; for (i = 1; i <= 60; i++) print i ",s" i % 3 "," i / 61 "," i % 2 "," (i % 5 > 1) }'"#;
    let stages = stages
        .replace(
            "FIT",
            r#"run: "sh in/model in/test.csv > out/predictions.csv", out: [predictions.csv]"#,
        )
        .replace("SCORE", "uses: score.classification")
        .replace("FORTY", &format!("{:?}", Vec::from_iter(1..=40)))
        .replace(
            "run: ROWS > out/all.csv",
            &format!("run: {}", json!(format!("{generator} > out/all.csv"))),
        )
        .replace("ROWS", generator);
    let lab = Lab::with_plan(&format!("{}{stages}\n", include_str!("designs/common.yaml")));
    let mut data = rows(0);
    for name in ["data.csv", "copy.csv", "folder/notes.bin"] {
        lab.write(name, &data.concat());
    }
    lab.write("bare.csv", &data[1..].concat());
    data[1..].reverse();
    lab.write("resaved.csv", &data.concat().replace('\n', "\r\n"));
    lab.write("other.csv", &rows(5).concat());
    lab.write("settings.json", r#"{"target": "target", "id": "id"}"#);
    lab.write(
        "model.sh",
        r#"awk -F, 'NR == 1 { print "id,prediction"; next } { print $1 "," ($3 > 0.5) }' "$1""#,
    );
    lab.write(
        "metric.rhai",
        "fn score(row, guess) { #{ cost: if row.target == guess.prediction { 0.0 } else { row.flag } } }",
    );
    lab
}

fn audit(lab: &Lab, arguments: &str, code: i32) -> Value {
    lab.call(&format!("audit --json {arguments}")).expect(code).json()["audits"][0].take()
}

fn field<'a>(items: &'a Value, name: &str) -> Vec<&'a Value> {
    items.as_array().unwrap().iter().map(|item| &item[name]).collect()
}

/// Checks, runs and audits each design of a file, and gives those that come out wrong.
fn wrong_designs(file: &str) -> (usize, Vec<String>) {
    let designs = file.split("\n--- ").skip(1).map(|design| design.split_once('\n').unwrap());
    let can_run =
        |(_, stages): &(&str, &str)| cfg!(feature = "models") || !stages.contains("uses: train");
    let (mut count, mut wrong) = (0, Vec::new());
    for (title, stages) in designs.filter(can_run) {
        let (expected, lab) = (Vec::from_iter(title.split(" | ")), lab(stages));
        let checked = lab.call("check plan.yaml --json").expect(0).json();
        let before = match field(&checked["exposures"], "undecided").first() {
            None => "clean",
            Some(Value::Bool(true)) => "undecided",
            Some(_) => "exposed",
        };
        let run = lab.call("run plan.yaml");
        if run.code != Some(0) {
            wrong.push(format!("{}: {}", expected[0], run.stderr));
            continue;
        }
        let report = audit(&lab, "", 0);
        let mut metrics = report["metrics"].as_array().unwrap().iter();
        let metric = metrics.rfind(|it| it["node"].as_str().unwrap().starts_with("score")).unwrap();
        let after =
            json!([before, metric["basis"], metric["exposed"], report["exposures"] == json!([])]);
        let wanted = match expected.get(2) {
            Some(path) => json!([expected[1], "exposed", path, false]),
            None => json!([expected[1], "recomputed", null, true]),
        };
        if after != wanted {
            wrong.push(format!("{}: {after}, and not {wanted}", expected[0]));
        }
        count += 1;
    }
    (count, wrong)
}

#[test]
fn flawed_designs_are_exposed_each_with_its_path() {
    let (count, wrong) = wrong_designs(include_str!("designs/flawed.yaml"));
    assert!(count >= 15 && wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn honest_designs_are_not_marked() {
    let (count, wrong) = wrong_designs(include_str!("designs/honest.yaml"));
    assert!(count >= 15 && wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn no_shipped_plan_is_exposed_or_undecided() {
    for example in [arbiter_plans::GENERAL, arbiter_plans::CHESS].into_iter().flatten() {
        let lab = Lab::empty();
        lab.call(&format!("init {} --dir study", example.name)).expect(0);
        let checked = lab.call("check study --json").expect(0).json();
        assert_eq!(checked["exposures"], json!([]), "{}", example.name);
    }
}

#[test]
fn the_chess_studies_are_exposed_once_they_learn_from_the_scored_rows() {
    for (study, from, to, path) in [
        ("students", "data: games.train }", "data: games.dev }", "games.dev (column move) -> fit["),
        (
            "puzzle-moves",
            "data: lines.train,",
            "data: lines.test,",
            "positions.test (column move) -> lines -> solver_fit[",
        ),
        (
            "themes",
            "in: { train: split.train }",
            "in: { train: train_puzzles.puzzles }",
            "train_puzzles.puzzles (column labels) -> labels",
        ),
        ("themes", "tune: split.tune", "tune: split.test", "split.test (column labels) -> score["),
    ] {
        let lab = Lab::empty();
        lab.call(&format!("init {study} --dir study")).expect(0);
        lab.edit("study/plan.yaml", from, to);
        lab.call("check study").expect(0).saying(path);
    }
}

#[test]
fn every_built_in_kind_declares_its_flow() {
    let registry = arbiter_cli::registry();
    let cases = std::fs::read_dir(crate::lab::repository().join("cli/tests/golden/cases")).unwrap();
    // Every kind occurs in a golden case.
    for case in cases {
        let Ok(plan) = std::fs::read(case.unwrap().path().join("plan.yaml")) else { continue };
        let graph = arbiter_engine::compile("plan.yaml", &plan, &registry, &Default::default());
        for node in graph.ok().unwrap().nodes {
            if let arbiter_engine::Work::Kind { configured, .. } = &node.work {
                assert!(configured.flow().is_declared, "{}", node.kind());
            }
        }
    }
}

/// A fair score, an exposed one and a typed-in one, side by side in a gate and in a table.
const MIXED: &str = r#"
  fit: { FIT, in: { model: inputs.model, test.csv: test_csv.file } }
  peek: { FIT, in: { model: inputs.model, labels: split.test, test.csv: test_csv.file } }
  fair: { SCORE, in: { truth: split.test, predictions: fit.predictions.csv } }
  leaky: { SCORE, in: { truth: split.test, predictions: peek.predictions.csv } }
  typed: { run: "echo '{\"accuracy\": 0.99}' > out/metrics.json", out: [metrics.json] }
  verdict:
    uses: gate
    in: &all { a: fair.metrics, b: leaky.metrics, c: typed.metrics.json }
    with:
      criteria:
        - { name: fair, metric: accuracy, from: a, at_least: 0 }
        - { name: leaky, metric: accuracy, from: b, at_least: 0 }
        - { name: typed, metric: accuracy, from: c, at_least: 0 }
        - { name: both, metric: accuracy, from: c, minus_from: b, at_least: -1 }
  results: { uses: report.table, in: *all, with: { metrics: [accuracy], spread: none } }
"#;

#[test]
fn each_criterion_and_each_cell_has_its_own_basis() {
    let lab = lab(MIXED);
    lab.call("run plan.yaml --out bundle").expect(0).saying("0.9900 (asserted)");
    let summary: Value = serde_json::from_str(&lab.read("bundle/summary.json")).unwrap();
    for document in [&summary, &audit(&lab, "bundle", 0)] {
        assert_eq!(
            field(&document["gates"], "basis"),
            ["recomputed", "exposed", "asserted", "asserted"]
        );
        let bases = json!([[null, "recomputed"], [null, "exposed"], [null, "asserted"]]);
        assert_eq!(document["tables"][0]["bases"], bases);
    }
    let page = lab.read("bundle/report.html");
    assert!(page.contains(r#"<span class="tag">asserted</span> 0.9900"#));
    assert!(page.contains("split.test (column target) -&gt; peek -&gt; leaky"));
    lab.call("show").expect(0).saying(" (exposed)");
}

#[test]
fn a_run_shows_the_path_and_the_cure_before_any_node_runs() {
    let lab =
        lab(&MIXED.replace("peek: { FIT", r#"peek: { run: "exit 1", out: [predictions.csv]"#));
    let said = lab.call("run plan.yaml").expect(1);
    let start = "exposed: leaky\n  split.test (column target) -> peek -> leaky\nhint: `peek` reads";
    assert!(said.stderr.starts_with(start), "{}", said.stderr);
    assert!(!lab.call("run plan.yaml fair").expect(0).stderr.contains("exposed"));
}

#[test]
fn only_the_auditor_can_accept_an_exposed_or_asserted_gate() {
    let lab = lab(MIXED);
    lab.run();
    let unmet = |accepted: &str, code| {
        json!(field(&audit(&lab, &format!("--require-gates {accepted}"), code)["unmet"], "gate"))
    };
    assert_eq!(unmet("", 4), json!(["verdict: leaky", "verdict: typed", "verdict: both"]));
    assert_eq!(unmet("--accept exposed", 4), json!(["verdict: typed", "verdict: both"]));
    assert_eq!(unmet("--accept asserted", 4), json!(["verdict: leaky", "verdict: both"]));
    assert_eq!(unmet("--accept exposed,asserted", 0), json!([]));
    assert_eq!(unmet("--accept exposed,asserted --level bytes", 4), json!(["verdict"]));
    lab.call("audit --require-gates").expect(4).saying("verdict: typed: it is asserted");
}

const TWO_GATES: &str = r"
  fit: { FIT, in: { model: inputs.model, test.csv: test_csv.file } }
  score: { SCORE, in: { truth: split.test, predictions: fit.predictions.csv } }
  easy: { uses: gate, in: { a: score.metrics }, with: { criteria: [{ name: some, metric: accuracy, at_least: 0 }] } }
  hard: { uses: gate, in: { a: score.metrics }, with: { criteria: [{ name: all, metric: accuracy, above: 1 }] } }
  chart: { uses: report.points, in: { a: score.metrics }, with: { metric: accuracy } }
  results: { uses: report.table, in: { a: score.metrics }, with: { metrics: [accuracy] } }
";

#[test]
fn a_partial_run_cannot_skip_the_failing_gate() {
    let lab = lab(TWO_GATES);
    lab.run_with(&["easy"]);
    lab.call("audit --require-gates").expect(4).saying("hard: this partial run left it out");
    assert_eq!(audit(&lab, "", 0)["passed"], Value::Null);
}

#[test]
fn withholding_does_not_soften_a_failed_gate() {
    let lab = lab(TWO_GATES);
    lab.run();
    for (stage, cause) in [
        ("chart", "hard: all: it failed"),
        ("results", "hard: all: it failed"),
        ("hard", "hard: it was not recomputed"),
    ] {
        lab.call(&format!("export --out {stage} --withhold {stage} --derived keep")).expect(0);
        lab.call(&format!("audit {stage}")).expect(3);
        lab.call(&format!("audit {stage} --require-gates")).expect(4).saying(cause);
    }
}

const OWN_SPLIT: &str = r#"
  own:
    in: { all.csv: inputs.data }
    run: sed -n 1,41p in/all.csv > out/train.csv; sed -n '1p;FIRST,$p' in/all.csv > out/test.csv
    out: [train.csv, test.csv]
  hidden: { uses: table.csv, in: { table: own.test.csv }, with: { without: [target] } }
  fit: { FIT, in: { model: inputs.model, train.csv: own.train.csv, test.csv: hidden.file } }
  score: { SCORE, in: { truth: own.test.csv, predictions: fit.predictions.csv } }
  verdict: { uses: gate, in: { a: score.metrics }, with: { criteria: [{ name: some, metric: accuracy, at_least: 0 }] } }
"#;

#[test]
fn withholding_the_evidence_of_a_split_never_clears_it_and_is_no_forgery() {
    for (first_test_row, whole, basis) in [("42", 0, "recorded"), ("30", 4, "exposed")] {
        let lab = lab(&OWN_SPLIT.replace("FIRST", first_test_row));
        lab.run();
        audit(&lab, "--require-gates", whole);
        lab.call("export --out bundle --withhold inputs/data --derived keep").expect(0);
        let report = audit(&lab, "bundle --require-gates", 4);
        assert_eq!(report["findings"], json!([]));
        let gate = &report["gates"][0];
        assert_eq!(json!([gate["basis"], gate["unread"]]), json!([basis, ["inputs.data"]]));
    }
}

#[test]
fn withholding_a_second_copy_of_the_scored_rows_does_not_let_the_gate_pass() {
    let plan = TWO_GATES.replace("above: 1", "at_least: 0");
    let lab = lab(&plan.replace("model: inputs.model,", "model: inputs.model, a: inputs.resaved,"));
    lab.run();
    lab.call("audit --require-gates").expect(4).saying("it is exposed");
    lab.call("export --out bundle --withhold inputs/resaved --derived keep").expect(0);
    lab.call("audit bundle --require-gates").expect(4).saying("withheld inputs.resaved may repeat");
    lab.call("audit bundle --require-gates --accept exposed").expect(3);
}

#[test]
fn nor_does_bundling_that_copy_by_reference() {
    let plan = TWO_GATES.replace("above: 1", "at_least: 0");
    let lab = lab(&plan.replace("model: inputs.model,", "model: inputs.model, a: inputs.resaved,"));
    let rows = lab.read("resaved.csv");
    let pin = arbiter_artifacts::Digest::of(rows.as_bytes());
    let server = Server::start(move |_| reply(200, &[], rows.as_bytes()));
    let input =
        format!("{{ url: '{}', blake3: '{pin}', bundle: reference }}", server.address("/a.onnx"));
    lab.edit("plan.yaml", "resaved.csv", &input);
    lab.run_with(&["--out", "bundle"]);
    lab.call("audit bundle --require-gates").expect(4).saying("unread inputs.resaved may repeat");
    lab.call("audit bundle --require-gates --fetch").expect(4).saying("it is exposed");
}

#[test]
fn the_audit_names_a_criterions_measure_and_the_script_that_defines_it() {
    let lab = lab(r"
  fit: { FIT, matrix: { n: [1, 2] }, in: { model: inputs.model, test.csv: test_csv.file } }
  score: { uses: score.custom, in: { truth: split.test, predictions: fit.predictions.csv, script: inputs.metric } }
  verdict:
    uses: gate
    gather: { a: score.metrics }
    with: { criteria: [{ name: in every run, metric: cost, where: { n: [1] }, each: n, below: 1 }] }
");
    lab.run();
    let said = lab.call("audit --require-gates").expect(0);
    said.saying("cost, worst n=1 of 1; defined by the script inputs.metric");
}

#[test]
fn a_selected_score_is_exposed_only_if_it_was_selected_on_its_own_rows() {
    for (by, code) in [("trial", 0), ("score", 4)] {
        let lab = lab(&r"
  asked: { uses: table.csv, in: { table: split.validation }, with: { without: [target] } }
  tune: { FIT, matrix: { n: [1, 2] }, in: { model: inputs.model, test.csv: asked.file } }
  trial: { SCORE, in: { truth: split.validation, predictions: tune.predictions.csv } }
  fit: { FIT, matrix: { n: [1, 2] }, in: { model: inputs.model, test.csv: test_csv.file } }
  score: { SCORE, in: { truth: split.test, predictions: fit.predictions.csv } }
  best: { uses: select, gather: { scores: BY.metrics, candidates: score.metrics }, with: { metric: accuracy, best: max, choose: [n] } }
  verdict: { uses: gate, in: { a: best.winner }, with: { criteria: [{ name: some, metric: accuracy, at_least: 0 }] } }
".replace("BY", by));
        lab.run();
        let basis = if code == 0 { "recomputed" } else { "exposed" };
        assert_eq!(audit(&lab, "--require-gates", code)["gates"][0]["basis"], basis);
    }
}
