//! What a newcomer meets: examples, help, the reference and the manual.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use arbiter_plans::{CHESS, GENERAL};
use serde_json::json;

use crate::lab::{Lab, repository};

fn entries(folder: &str) -> Vec<PathBuf> {
    fs::read_dir(repository().join(folder)).unwrap().map(|it| it.unwrap().path()).collect()
}

#[test]
fn init_writes_every_shipped_plan_and_each_is_sound() {
    let is_plan = |path: &PathBuf| {
        path.join("plan.yaml").exists() || path.extension().is_some_and(|it| it == "yaml")
    };
    let shipped = entries("plans").into_iter().filter(is_plan);
    let names: BTreeSet<String> =
        shipped.map(|path| path.file_stem().unwrap().display().to_string()).collect();
    assert_eq!(names, GENERAL.iter().chain(CHESS).map(|it| it.name.to_owned()).collect());
    let lab = Lab::empty();
    for name in &names {
        lab.arbiter(&["init", name, "--dir", name]).expect(0);
        lab.arbiter(&["check", name]).expect(0);
    }
    assert!(lab.read("own-model/synthetic.csv").starts_with("id,batch"));
}

#[test]
fn init_leaves_a_folder_with_work_in_it_alone() {
    let lab = Lab::with_plan("mine");
    lab.arbiter(&["init"]).expect(2).saying("not empty: it holds plan.yaml");
    assert_eq!(lab.read("plan.yaml"), "mine");
    lab.arbiter(&["init", "student"]).expect(2).saying("students");

    lab.write("new/.git/HEAD", "");
    let said = lab.arbiter(&["init", "--dir", "new", "--json"]).expect(0);
    assert_eq!(said.json()["plan"], "new/plan.yaml");
}

#[test]
fn every_commands_help_has_an_example() {
    let lab = Lab::empty();
    let help = lab.arbiter(&["--help"]).expect(0).stdout;
    let listed = help.split("Commands:\n").nth(1).unwrap().lines().take_while(|it| !it.is_empty());
    let commands: Vec<&str> = listed.filter_map(|line| line.split_whitespace().next()).collect();
    assert!(commands.contains(&"completions"));
    for command in commands.into_iter().filter(|command| *command != "help") {
        lab.arbiter(&[command, "--help"]).expect(0).saying(&format!("  arbiter {command}"));
    }
}

#[test]
fn stages_describes_every_kind_with_its_ports_and_parameters() {
    let lab = Lab::empty();
    lab.arbiter(&["stages"]).expect(0).saying("score.classification");
    lab.arbiter(&["stages", "trian"]).expect(2).saying("did you mean `train`?");
    lab.arbiter(&["stages", "train"]).expect(0).saying("batch = 64").saying("lamb");
    lab.arbiter(&["stages", "table.split"])
        .saying("Inputs: `table` (table)\nOutputs: `NAME` (table)");
    for kind in lab.arbiter(&["stages", "--json"]).expect(0).json()["kinds"].as_array().unwrap() {
        assert_ne!(kind["writes"], json!([]), "{} shows no ports", kind["name"]);
        for (name, param) in kind["schema"]["properties"].as_object().into_iter().flatten() {
            assert!(param["description"].is_string(), "{} does not describe {name}", kind["name"]);
        }
    }
}

#[test]
fn the_page_of_kinds_is_what_the_code_says() {
    let written = Lab::empty().arbiter(&["stages", "--markdown"]).expect(0).stdout;
    let kept = fs::read_to_string(repository().join("docs/kinds.md")).unwrap();
    assert!(written == kept, "run `arbiter stages --markdown > docs/kinds.md`");
}

/// The anchor that a Markdown renderer gives a heading.
fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
}

#[test]
fn the_manuals_links_lead_somewhere_and_the_readme_lists_its_pages() {
    let readme = repository().join("README.md");
    let mut pages = entries("docs");
    pages.retain(|path| path.extension().is_some_and(|it| it == "md"));
    for page in &pages {
        let link = format!("(docs/{})", page.file_name().unwrap().display());
        assert!(fs::read_to_string(&readme).unwrap().contains(&link), "the README lacks {link}");
    }
    for page in pages.iter().chain([&readme]) {
        let text = fs::read_to_string(page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_section = || {
                let text = fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == section)
            };
            let is_sound = target.exists() && (section.is_empty() || has_section());
            assert!(is_sound, "{} links to {link}", page.display());
        }
    }
}

#[test]
fn an_audit_demands_a_passing_verdict_only_when_told_to() {
    let lab = Lab::with_plan(
        r#"
params: { bound: 1 }
stages:
  measure: { run: "echo '{\"size\": 2}' > out/metrics.json", out: [metrics.json] }
  verdict:
    uses: gate
    in: { sizes: measure.metrics.json }
    with: { criteria: [{ name: large, metric: size, at_least: "${bound}" }] }
"#,
    );
    lab.run_with(&["--out", "passes"]);
    lab.run_with(&["--out", "fails", "--set", "bound=3"]);
    lab.run_with(&["--out", "no-gate", "measure"]);
    lab.arbiter(&["audit", "passes", "fails", "no-gate"]).expect(0);
    lab.call("audit passes --require-gates").expect(4).saying("verdict: large: it is asserted");
    lab.call("audit passes --require-gates --accept asserted").expect(0);
    lab.call("audit passes fails --require-gates --accept asserted").expect(4).saying("it failed");
    lab.call("audit no-gate --require-gates").expect(4).saying("left it out");

    let failures = |arguments: &[&str]| {
        lab.arbiter(&[&["audit", "--junit", "audit.xml"], arguments].concat());
        let xml = fs::read_to_string(lab.path("audit.xml")).unwrap();
        (xml.matches("<failure").count(), xml.matches(r#"type="gate""#).count())
    };
    assert_eq!(failures(&["passes", "fails", "no-gate"]), (0, 0));
    for (bundle, count) in [("passes", 0), ("fails", 1), ("no-gate", 1)] {
        assert_eq!(
            failures(&[bundle, "--require-gates", "--accept", "asserted"]),
            (count, count),
            "{bundle}"
        );
    }

    fs::remove_file(lab.path("passes/summary.json")).unwrap();
    lab.arbiter(&["audit", "passes", "fails", "--require-gates"]).expect(1);
}

#[test]
fn a_bundle_or_a_run_that_is_not_there_gets_the_right_cause() {
    let lab = Lab::with_plan("stages: { a: { run: exit 1 } }");
    lab.arbiter(&["run", "plan.yaml"]).expect(1);
    lab.arbiter(&["show", "a"]).expect(2).saying("once all its nodes succeed");
    for path in ["study.zip", "results/study"] {
        lab.arbiter(&["audit", path]).expect(2).saying(&format!("no file or folder `{path}`"));
    }
}
