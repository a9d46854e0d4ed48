//! Axes are inherited, joined and gathered.

use std::collections::BTreeSet;

use arbiter_engine::Graph;

use crate::lab::{Lab, graph, problems};

fn names<'a>(graph: &'a Graph, stage: &str) -> Vec<&'a str> {
    graph.nodes.iter().filter(|node| node.stage == stage).map(|node| node.name.as_str()).collect()
}

const SOURCES: &str = "stages:
  net: { run: x, out: o, matrix: { seed: [17, 29], arm: [gru, mlp] } }
  data: { run: x, out: o, matrix: { fold: [0], seed: [29, 17] } }
";

#[test]
fn axes_are_inherited_in_the_order_declared_and_joined_by_name() {
    let graph = graph(format!("{SOURCES}  fit: {{ run: x, in: {{ a: data.o, b: net.o }} }}"));
    let cells = ["seed=17,arm=gru", "seed=17,arm=mlp", "seed=29,arm=gru", "seed=29,arm=mlp"];
    assert_eq!(names(&graph, "fit"), cells.map(|cell| format!("fit[{cell},fold=0]")));
    let last = graph.nodes.last().unwrap();
    let reads = graph.reads(last);
    assert_eq!(reads["a"][0].node.as_deref(), Some("data[fold=0,seed=29]"));
    assert_eq!(reads["b"][0].node.as_deref(), Some("net[seed=29,arm=mlp]"));
    assert_eq!(last.folder, "outputs/fit/seed=29/arm=mlp/fold=0");
}

#[test]
fn a_stage_can_pick_some_of_the_values_that_it_inherits() {
    let plan = |arm: &str| {
        format!("{SOURCES}  fit: {{ run: x, in: {{ a: net.o }}, matrix: {{ arm: [{arm}] }} }}")
    };
    assert_eq!(names(&graph(plan("mlp")), "fit"), ["fit[seed=17,arm=mlp]", "fit[seed=29,arm=mlp]"]);
    assert!(
        problems(plan("cnn"))
            .to_string()
            .contains("axis `arm` is inherited, and has no value \"cnn\"")
    );
}

#[test]
fn gather_collects_over_all_axes_or_those_it_names() {
    let ran = Lab::with_plan(
        r#"stages:
  n: { uses: number, matrix: { a: [1, 2], b: [10, 100] }, with: { value: "${a}", factor: "${b}" } }
  all: { uses: sum, gather: { terms: n.rows } }
  each: { uses: sum, gather: { terms: { from: n.rows, over: [b] } } }"#,
    )
    .run();
    assert_eq!(ran.text("all", "rows"), "330");
    assert_eq!([ran.text("each[a=1]", "rows"), ran.text("each[a=2]", "rows")], ["110", "220"]);
}

#[test]
fn an_axis_can_choose_the_output_that_is_read() {
    let ran = Lab::with_plan(
        r#"stages:
  fit: { run: echo one > out/step_1; echo two > out/step_2, out: [step_1, step_2] }
  test: { run: cp in/m out/o, matrix: { step: [1, 2] }, in: { m: "fit.step_${step}" }, out: o }"#,
    )
    .run();
    assert_eq!(ran.text("test[step=2]", "o"), "two\n");
}

#[test]
fn any_two_values_get_distinct_names_and_safe_folders() {
    let long = "x".repeat(300);
    let graph = graph(format!(
        r#"stages: {{ a: {{ run: x, matrix: {{ v: [1, "1", 1.0, a, A, "a/b", "a%2Fb", "..", "", "é", "a,v=b", "\e[2J", [1, 2], {long}1, {long}2] }} }} }}"#
    ));
    let names: BTreeSet<_> = graph.nodes.iter().map(|node| &node.name).collect();
    let folders: BTreeSet<_> = graph.nodes.iter().map(|node| node.folder.to_lowercase()).collect();
    assert_eq!((names.len(), folders.len()), (15, 15));
    assert!(names.iter().all(|name| !name.contains(char::is_control)));
    for folder in &folders {
        let value = folder.strip_prefix("outputs/a/v=").unwrap();
        assert!(value.len() < 120 && !value.ends_with('.'), "{value}");
        assert!(
            value.chars().all(|c| c.is_ascii_alphanumeric() || "%~.-_+".contains(c)),
            "{value}"
        );
    }
    assert!(folders.contains("outputs/a/v=a%2fb") && folders.contains("outputs/a/v=1.0"));
}

#[test]
fn a_repeated_value_is_a_problem() {
    assert!(
        problems("stages: { a: { run: x, matrix: { v: [1, 2, 1] } } }")
            .to_string()
            .contains("has the value 1 twice")
    );
}
