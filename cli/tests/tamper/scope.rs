//! The last lines, the page and JUnit say what was and was not checked.

use std::fs;

use serde_json::json;

use crate::forger::Downstream;
use crate::lab::{Lab, source};

fn audited(lab: &Lab, arguments: &[&str]) -> String {
    lab.succeed(&[&["audit", "bundle"], arguments].concat())
}

fn closing(lab: &Lab, arguments: &[&str]) -> String {
    audited(lab, arguments).rsplit_once("\n\n").unwrap().1.to_owned()
}

fn page(lab: &Lab) -> String {
    let page = String::from_utf8(lab.read("report.html")).unwrap();
    page.replace("<code>", "").replace("</code>", "")
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no `{part}` in\n{text}"));
}

#[test]
fn the_last_lines_and_the_page_sort_the_nodes_alike() {
    let lab = Lab::houses();
    assert_has(
        &closing(&lab, &[]),
        &[
            "checked         9 nodes rerun: data, split, questions, score (3), verdict, results, seeds\n",
            "checked         summary.json and report.html regenerated\n",
            "only hashed     4 nodes not rerun: fit (3), count\n",
            "taken on trust  that the inputs are genuine: notes, sales\n",
            "taken on trust  1 metric that a command or an input stated\n",
            "taken on trust  that this is the run that was published\n",
        ],
    );
    assert_has(
        &page(&lab),
        &[
            "Rerun: data, split, questions, score, verdict, results, seeds<",
            "--level replay --allow-commands</small></dt><dd>fit, count<",
            "That the inputs are genuine: notes, sales.",
        ],
    );
    let hashed = &lab.audit(&["--level", "bytes"], 0)["scope"]["hashed"];
    assert_has(&hashed.to_string(), &["13 nodes not rerun", "report.html not regenerated"]);
}

#[test]
fn a_level_is_claimed_only_if_it_had_nodes_and_all_were_rerun() {
    let lab = Lab::houses();
    let replay = ["--level", "replay", "--allow-commands"];
    for (arguments, reached, remark) in [
        (vec!["--level", "models"], "results", "no model was run"),
        (
            vec!["--level", "replay", "--node", "verdict"],
            "results",
            "adds 4 nodes, of which the audit skipped 4",
        ),
        ([&replay[..], &["--node", "fit"]].concat(), "results", "the audit skipped 1"),
        (replay.to_vec(), "replay", "unanchored"),
    ] {
        let text = audited(&lab, &arguments);
        let last = text.lines().last().unwrap();
        assert_has(last, &[&format!("Audit verified at level {reached},"), remark]);
        assert_eq!(lab.audit(&arguments, 0)["reached"], reached);
    }
}

#[test]
fn junit_passes_only_the_nodes_that_were_rerun() {
    let lab = Lab::houses();
    audited(&lab, &["--junit", "audit.xml"]);
    let xml = fs::read_to_string(lab.path("audit.xml")).unwrap();
    let is_skipped = |name: &str| {
        let named = format!("name=\"{name}\"");
        xml.split("<testcase ").find(|case| case.starts_with(&named)).unwrap().contains("<skipped")
    };
    assert_eq!(["fit[seed=1]", "count", "verdict"].map(is_skipped), [true, true, false]);
    assert_has(&xml, &["only hashed: 4 nodes not rerun", "<property name=\"taken on trust\""]);
    audited(&lab, &["--level", "models", "--junit", "audit.xml"]);
    assert_has(
        &fs::read_to_string(lab.path("audit.xml")).unwrap(),
        &["shortfall: no model was run"],
    );
}

#[test]
fn the_last_line_says_when_no_node_was_rerun() {
    let lab = Lab::empty();
    fs::write(lab.path("plan.yaml"), "stages: { one: { run: echo 1 > out/n, out: [n] } }").unwrap();
    lab.succeed(&["run", "plan.yaml", "--out", "bundle"]);
    assert!(audited(&lab, &[]).ends_with("; no node was rerun\n"));
    assert!(audited(&lab, &["--level", "replay", "--allow-commands"]).ends_with("unanchored\n"));
}

#[test]
fn a_criterions_measure_shows_the_seeds_that_its_name_hides() {
    let lab = Lab::empty();
    let plan = fs::read_to_string(source("houses/plan.yaml")).unwrap();
    let plan = plan.replace("name: small error,", "name: in every seed, where: { seed: [1] },");
    fs::write(lab.path("plan.yaml"), plan).unwrap();
    let [sales, notes] = [("sales", "sales.csv"), ("notes", "notes")]
        .map(|(name, file)| format!("--input={name}={}", source(&format!("houses/{file}"))));
    lab.succeed(&["run", "plan.yaml", &sales, &notes, "--out", "bundle"]);
    let text = audited(&lab, &[]);
    let row = text.lines().find(|line| line.contains("in every seed")).unwrap();
    let measure = lab.audit(&[], 0)["gates"][0]["measure"].as_str().unwrap().to_owned();
    assert!(row.contains(&measure) && measure.contains("seed") && measure.contains('1'), "{row}");
    // The plan's own files are not here, so only the receipt knows of the others.
    assert_has(&text, &["the receipt says that input `sales` was given in place of"]);
}

#[test]
fn an_overridden_param_is_on_the_page_and_in_the_last_lines() {
    let lab = Lab::running("houses/plan.yaml", &["--set", "limit=9"]);
    assert_has(&page(&lab), &["overrode the plan's params: limit is 9, where the plan has 1.5."]);
    assert_has(&closing(&lab, &[]), &["changed         the run overrode", "1.5 -> 9"]);
    assert!(!page(&Lab::houses()).contains("overrode"));
}

#[test]
fn a_swapped_input_is_named_and_a_mere_copy_is_not() {
    let (files, sales) = (Lab::empty(), fs::read_to_string(source("houses/sales.csv")).unwrap());
    let running = |name: &str, file: &str| {
        let input = format!("--input={name}={}", files.path(file).display());
        Lab::running("houses/plan.yaml", &[&input])
    };
    fs::write(files.path("copy.csv"), &sales).unwrap();
    assert_eq!(running("sales", "copy.csv").id(), Lab::houses().id());

    fs::write(files.path("other.csv"), sales.replace("h1,5,50", "h1,6,60")).unwrap();
    fs::create_dir(files.path("notes")).unwrap();
    fs::write(files.path("notes/survey.txt"), "other\n").unwrap();
    for (name, file) in [("sales", "other.csv"), ("notes", "notes")] {
        let lab = running(name, file);
        assert_has(&page(&lab), &[&format!("other files than the plan names: {name}.")]);
        assert_has(&closing(&lab, &[]), &[&format!("input `{name}` was swapped")]);
    }
}

#[test]
fn an_input_that_breaks_the_plans_pin_is_named_whatever_the_manifest_says() {
    // The SHA-256 of `abc`, from FIPS 180.
    let pin = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    let lab = Lab::empty();
    let plan = format!(
        "inputs: {{ text: {{ url: 'https://example.invalid/text', sha256: {pin} }} }}
stages: {{ copy: {{ in: {{ text: inputs.text }}, run: cp in/text out/text, out: [text] }} }}"
    );
    fs::write(lab.path("plan.yaml"), plan).unwrap();
    let run_on = |text: &str| {
        fs::write(lab.path("text"), text).unwrap();
        lab.succeed(&["run", "plan.yaml", "--input", "text=text", "--out", "bundle"]);
    };
    run_on("abc");
    assert_eq!(lab.audit(&[], 0)["scope"]["changed"], json!([]));
    run_on("abcd");
    lab.edit_manifest(|manifest| assert!(manifest.swapped.remove("text")));
    lab.rewrite_hashes(Downstream::Left);
    assert_has(
        &closing(&lab, &[]),
        &["input `text` was swapped: it is not the file that the plan pins"],
    );
}
