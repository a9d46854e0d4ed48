//! What is wrong with a plan is said at once, with its place.

use serde_json::json;

use crate::lab::{Lab, compile, graph, problems};

#[test]
fn a_problem_has_its_file_line_excerpt_and_hint() {
    let plan = "stages:\n  games: { uses: number, with: { value: 1 } }\n  fit: { uses: sum, in: { terms: gmaes.rows } }\n";
    let expected = "\
error: stage `fit` reads `gmaes.rows`, but there is no stage named `gmaes`
 --> plan.yaml:3:34
  |
3 |   fit: { uses: sum, in: { terms: gmaes.rows } }
  |                                  ^^^^^^^^^^
hint: did you mean `games`?

1 problem in plan.yaml";
    assert_eq!(problems(plan).to_string(), expected);
}

#[test]
fn all_problems_are_reported_together() {
    let found = problems(
        r#"version: 2
parms: {}
stages:
  a:
    uses: number
    matrix: { seed: [1, 2, 3] }
    with: { value: 1, factr: 2, program: 7 }
  b:
    uses: numbr
  c:
    uses: number
    with: { value: 1, value: 2 }
  d:
    uses: sum
    in: { terms: c.weights }
  e:
    run: echo
    with: { x: "${nothing}" }
    out: [../up]
  f:
    uses: number
    with: { value: 1, factor: 0 }
  g:
    uses: sum
  h:
    uses: sum
    in: { terms: inputs.absent }
    gather: { model: c.weights }
"#,
    );
    let said: Vec<_> =
        found.problems.iter().map(|it| (it.line.unwrap(), it.message.as_str())).collect();
    assert_eq!(
        said,
        [
            (1, "this build reads plans of version 1, not 2"),
            (2, "unknown key `parms`"),
            (7, "stage `a`: `number` has no parameter `factr`"),
            (7, "stage `a`: parameter `program`: invalid type: integer `7`, expected a string"),
            (9, "there is no kind `numbr`"),
            (12, "`value` is given twice"),
            (15, "port `terms` of stage `d` takes a table, but `c.weights` is a checkpoint"),
            (18, "`${nothing}` is neither a param nor an axis here"),
            (19, "`../up` is not a valid output name"),
            (22, "stage `f`: `factor` must be from 1 to 100, not 0"),
            (23, "stage `g` needs a table on port `terms`"),
            (27, "stage `h` reads `inputs.absent`, but the plan has no such input"),
            (28, "port `model` of stage `h` takes one checkpoint, so it cannot gather"),
        ]
    );
}

#[test]
fn a_cycle_is_shown_as_its_chain() {
    let found = problems(
        "stages:
  a: { run: x, in: { i: c.o }, out: [o] }
  b: { run: x, in: { i: a.o }, out: [o] }
  c: { run: x, in: { i: b.o }, out: [o] }
  after: { run: x, in: { i: c.o } }
  itself: { run: x, in: { i: itself.o }, out: [o] }",
    );
    let said: Vec<_> = found.problems.iter().map(|it| it.message.as_str()).collect();
    assert_eq!(
        said,
        ["stages form a cycle: a -> c -> b -> a", "stages form a cycle: itself -> itself"]
    );
}

#[test]
fn names_that_could_not_be_files_side_by_side_are_refused() {
    for (stages, message) in [
        ("{ Fit: { run: x }, fit: { run: x } }", "one name on some file systems"),
        ("{ a: { run: x, out: [m, m/n] } }", "`m/n` lies inside `m`"),
        ("{ a/b: { run: x } }", "not a valid stage name"),
        ("{ a: { run: x, matrix: { n: [1] }, with: { n: 2 } } }", "is an axis here"),
        ("{ a: { run: x, with: { T: 1 }, secrets: [T] } }", "set twice"),
        ("{ a: { run: x, with: { PATH: /bin }, tools: [x] } }", "use the caller's PATH"),
        ("{ a: { run: x, uses: sum } }", "both `uses` and `run`"),
        ("{ a: { run: x, timeout: soon } }", "must be a time"),
        ("{ a: { run: x, with: { n: .nan } } }", "not a finite number"),
    ] {
        let said = problems(format!("stages: {stages}")).to_string();
        assert!(said.contains(message), "{said}");
    }
}

#[test]
fn values_are_typed_as_yaml_1_2_types_them() {
    let graph = graph(
        r#"params: { rate: 1e-3, list: [1, 2] }
stages:
  a:
    run: echo ${rate}
    with: { country: NO, flag: true, rate: "${rate}", text: "at ${rate}", list: "${list}", literal: "$${rate}" }"#,
    );
    let expected = json!({ "country": "NO", "flag": true, "rate": 0.001, "text": "at 1e-3", "list": [1, 2], "literal": "${rate}" });
    assert_eq!(graph.nodes[0].params["with"], expected);
    assert_eq!(graph.nodes[0].params["run"], "echo ${rate}");
}

#[test]
fn a_value_on_the_command_line_is_typed_or_else_kept_as_text() {
    let assigned = |default: &str, text: &str| {
        let mut lab = Lab::with_plan(&format!(
            "params: {{ p: {default} }}\nstages: {{ a: {{ run: x, with: {{ p: '${{p}}' }} }} }}"
        ));
        lab.set("p", text);
        lab.project().graph.params["p"].clone()
    };
    for (text, value) in [
        ("3", json!(3)),
        ("1e-3", json!(0.001)),
        ("[1, 2]", json!([1, 2])),
        ("'3'", json!("3")),
        ("false", json!(false)),
        ("a: b", json!("a: b")),
        ("3 # apples", json!("3 # apples")),
        ("*", json!("*")),
        ("", json!("")),
    ] {
        assert_eq!(assigned("null", text), value, "{text}");
    }
    for text in ["3.10", "12e3", "true", "[1]"] {
        assert_eq!(assigned("'3.9'", text), text);
    }
}

#[test]
fn a_plan_reads_the_same_however_it_was_saved() {
    let plan = "stages:\n  a:\n    run: |\n      echo café\n      echo two\n";
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| {
        text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>()
    };
    let marked = format!("\u{feff}{plan}");
    for saved in [
        marked.clone().into_bytes(),
        format!("\u{feff}{marked}").into_bytes(),
        format!("# A heading.\n{marked}").into_bytes(),
        plan.replace('\n', "\r\n").into_bytes(),
        plan.replace('\n', "\r").into_bytes(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
    ] {
        assert_eq!(graph(saved).nodes[0].params["run"], "echo café\necho two\n");
    }
    assert!(
        problems(b"stages:\n  a: { run: caf\xe9 }")
            .to_string()
            .contains("line 2 of the plan is not valid UTF-8")
    );
    for unmarked in [utf16(plan, u16::to_le_bytes), utf16(plan, u16::to_be_bytes)] {
        assert!(problems(unmarked).to_string().contains("save it as UTF-8"));
    }
    assert!(problems("stages:\n\ta: { run: x }").to_string().contains("replace the tabs"));
    assert!(problems(plan.replace("  ", "\u{a0}\u{a0}")).to_string().contains("no-break space"));
    assert!(problems(format!("```yaml\n{plan}```")).to_string().contains("Markdown fence"));
}

#[test]
fn anchors_and_merges_share_settings() {
    let graph = graph(
        "stages:\n  a: { run: x, with: &shared { p: 1, q: 2 } }\n  b: { run: x, with: { <<: *shared, q: 3 } }",
    );
    assert_eq!(graph.nodes[1].params["with"], json!({ "p": 1, "q": 3 }));
}

#[test]
fn no_damage_to_a_plan_panics_or_reaches_the_terminal() {
    let plan = "params: { n: [1, 2] }\nstages:\n  é: &s\n    uses: number\n    matrix: { v: \"${n}\" }\n    with: { value: \"${v}\" }\n  t: { uses: sum, gather: { terms: { from: é.rows, over: [v] } } }\n  u: *s\n";
    for at in (0..plan.len()).filter(|at| plan.is_char_boundary(*at)) {
        for inserted in ["\"", "[", "}", ":", "\n", "${", "!", "\\e", "\u{1b}", "\u{85}", "- "] {
            if let Err(problems) = compile(format!("{}{inserted}{}", &plan[..at], &plan[at..])) {
                assert!(!problems.to_string().contains(|c: char| c.is_control() && c != '\n'));
            }
        }
    }
}

#[test]
fn an_excerpt_holds_no_character_that_breaks_or_reorders_a_line() {
    let shown = problems("stages: { a: { uses: \"x\u{2028}y\u{2066}z\" } }\n").to_string();
    assert!(
        shown.contains("uses: \"x y z\"") && !shown.contains(['\u{2028}', '\u{2066}']),
        "{shown}"
    );
}

#[test]
fn a_param_or_an_axis_chooses_an_entry_of_a_mapping() {
    let plan = |value: &str| {
        format!(
            r#"params: {{ size: small, widths: {{ small: 2, large: 9 }}, rates: {{ "1": a, "2": b }} }}
stages: {{ a: {{ run: x, matrix: {{ seed: [1, 2] }}, with: {{ value: "{value}" }} }} }}"#
        )
    };
    let values = |value| {
        Vec::from_iter(graph(plan(value)).nodes.iter().map(|it| it.params["with"]["value"].clone()))
    };
    assert_eq!(values("${widths[size]}"), [2, 2]);
    assert_eq!(values("at ${rates[seed]}"), ["at a", "at b"]);
    let said = |value| problems(plan(value)).problems.remove(0).message;
    assert_eq!(said("${rates[size]}"), "`size` is `small`, which `rates` does not list");
    assert_eq!(said("${size[seed]}"), "`${size[seed]}` needs `size` to be a mapping");
    assert_eq!(said("${widths[small]}"), "`${small}` is neither a param nor an axis here");
}
