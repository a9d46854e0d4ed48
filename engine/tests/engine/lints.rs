//! A plan as people save it either works or is told the cause.

use arbiter_engine::{CompileOptions, EngineError, compile};
use serde_json::json;

use crate::kinds::registry;
use crate::lab::{Lab, graph, problems};

const DECIMAL_POINT: &str = "hint: write a number with a decimal point and no comma";

fn said(plan: impl AsRef<[u8]>) -> String {
    problems(plan).to_string()
}

#[test]
fn a_byte_of_another_encoding_is_placed_whatever_the_line_ends() {
    let said = said(b"stages:\r  a:\r    run: echo caf\xe9\r");
    assert!(said.contains("line 3 of the plan is not valid UTF-8"), "{said}");
    assert!(said.contains("Windows-1252"), "{said}");
}

#[test]
fn a_control_character_is_named_and_placed() {
    let problem = problems("stages:\n  a: { run: x }\n\u{1a}").problems.remove(0);
    assert_eq!(problem.message, "the plan holds the control character U+001A");
    assert_eq!((problem.line, problem.column), (Some(3), Some(1)));
}

#[test]
fn a_decimal_comma_between_braces_does_not_become_two_entries() {
    let found = problems("params: { rate: 0,05, n: 1 }\nstages: { a: { run: x } }");
    let messages: Vec<_> = found.problems.iter().map(|it| it.message.as_str()).collect();
    assert_eq!(messages, ["the comma in `0,05` ends `rate`, which is then 0"]);

    let meant = graph("stages: { a: { run: x, with: { a: 1, 2: null, gpus: '0,1' } } }");
    assert_eq!(meant.nodes[0].params["with"], json!({ "a": 1, "2": null, "gpus": "0,1" }));
}

#[test]
fn a_plan_that_has_run_means_what_yaml_made_of_it() {
    let mut options = CompileOptions::default();
    options.has_run = true;
    let plan = b"params: { rate: 0,5 }\nstages: { a: { run: x } }";
    assert_eq!(compile("plan.yaml", plan, &registry(), &options).unwrap().params["rate"], 0);
}

#[test]
fn a_decimal_comma_is_named_where_a_number_is_wanted() {
    for settings in [
        "uses: number\n    with:\n      value: 0,5",
        "run: x\n    timeout: 1,5h",
        "run: x\n    matrix: { rate: [0,1, 0,2] }",
    ] {
        let said = said(format!("stages:\n  a:\n    {settings}\n"));
        assert!(said.contains(DECIMAL_POINT), "{said}");
    }
    let said = said("stages: { a: { run: x, matrix: { seed: [1,1] } } }");
    assert!(!said.contains(DECIMAL_POINT), "{said}");
}

#[test]
fn a_character_that_only_looks_like_syntax_is_named() {
    for (settings, cause) in [
        ("uses: “number”", "this is a curly quote"),
        ("run: x\n    with: { n: “${n}” }", "this is a curly quote"),
        ("uses: number\u{a0}", "this is a no-break space"),
        ("run: x\n    with: { a: 1,\u{a0}b: 2 }", "this is a no-break space"),
        ("run: x\n    with:\n      a\u{202f}: 1", "this is a no-break space"),
    ] {
        let said = said(format!("params: {{ n: 1 }}\nstages:\n  a:\n    {settings}\n"));
        assert!(said.contains(cause), "{said}");
    }
    let prose = "description: “Fast” at 10\u{a0}ms\nstages: { a: { run: x } }";
    assert_eq!(graph(prose).description, "“Fast” at 10\u{a0}ms");
}

#[test]
fn a_command_that_fails_is_told_of_such_a_character() {
    let hint = |settings: &str| {
        let ran = Lab::with_plan(&format!("stages:\n  a:\n    {settings}\n")).run();
        ran.node("a").error.clone().unwrap().hint.unwrap_or_default()
    };
    assert!(hint("run: echo\u{a0}hello").starts_with("the command holds a no-break space"));
    assert!(hint("run: test $n = 3\n    with: { n: “3” }").starts_with("`n` holds a curly quote"));
    assert_eq!(hint("run: exit 1"), "");
}

#[test]
fn a_path_may_hold_accents_and_spaces_and_a_near_miss_is_named() {
    let lab = |path: &str| {
        let lab = Lab::with_plan(&format!(
            "inputs:\n  d: {path}\nstages: {{ a: {{ run: cp in/d out/o, in: {{ d: inputs.d }}, out: o }} }}"
        ));
        lab.write("mes données/relevé de mai.txt", "4");
        lab
    };
    assert_eq!(lab("mes données/relevé de mai.txt").run().text("a", "o"), "4");
    for (path, cause) in [
        ("mes données/releve\u{301} de mai.txt", "accents are encoded in another way"),
        ("mes données/Relevé de mai.txt", "write `relevé de mai.txt` if you mean that"),
        ("mes données\\relevé de mai.txt", "write `/` between folders"),
        ("“mes données/relevé de mai.txt”", "a curly quote"),
    ] {
        let error = lab(path).try_run().err();
        let hint = error.as_ref().and_then(EngineError::hint).unwrap();
        assert!(hint.contains(cause), "{hint}");
    }
}
