//! A plan means what it seems to say: its params and axes arrive, as they were written.

use arbiter_engine::{CompileOptions, Graph, Problems, compile};
use serde_json::json;

use crate::kinds::registry;
use crate::lab::{Lab, graph, problems};

fn with_set(plan: &str, name: &str, text: &str) -> Result<Graph, Problems> {
    let mut options = CompileOptions::default();
    options.assignments.insert(name.to_owned(), text.to_owned());
    compile("plan.yaml", plan.as_bytes(), &registry(), &options)
}

/// Checks that `plan` is refused with `words`, and that an audit can still expand it.
#[track_caller]
fn assert_newly_refused(plan: &str, words: &str) {
    let said = problems(plan).to_string();
    assert!(said.contains(words), "{said}");
    let mut options = CompileOptions::default();
    options.has_run = true;
    assert!(compile("plan.yaml", plan.as_bytes(), &registry(), &options).is_ok());
}

fn running(script: &str) -> String {
    format!("params: {{ lr: 0.5 }}\nstages:\n  fit: {{ run: {} }}", json!(script))
}

#[test]
fn a_command_may_not_read_a_param_that_it_is_not_given() {
    for script in [
        "python3 t.py ${lr}",
        "python3 t.py --rate=\"$lr\"",
        "python3 t.py ${lr:-1}",
        "python3 -c 'print(${lr})'",
        "lr=$lr python3 t.py",
        "echo $((2 * lr))",
        "echo \"$(date) isn't $lr\"",
        "cat > c.ini <<END\nit's rate = $lr\nEND",
    ] {
        assert_newly_refused(&running(script), "is not given the param `lr`");
    }
}

#[test]
fn a_variable_of_the_script_or_of_another_language_is_no_param() {
    for script in [
        "lr=1; echo $lr",
        "for lr in 1 2; do echo $lr; done",
        "while read -r id lr; do echo $lr; done",
        "jq --arg lr 1 '$lr'",
        "best=\"$(Rscript -e 'cat(max(d$lr))')\"",
        "all=\"$(for lr in 1 2; do echo $lr; done)\"",
        "echo $((1 << bits))\nfor lr in 1 2; do echo $lr; done",
        "cat <<END-SQL\nselect 1\nEND-SQL\nfor lr in 1 2; do echo $lr; done",
        "echo \\$lr $lr_decay # $lr",
        "Rscript - <<'END'\nprint(d$lr)\nEND",
    ] {
        graph(running(script));
    }
}

#[test]
fn a_command_may_not_read_an_axis_of_other_stages_or_a_name_that_the_shell_cuts_short() {
    let sweep = "stages:\n  a: { run: x, out: o, matrix: { seed: [1, 2] } }\n";
    let gathering = format!("{sweep}  b: {{ run: echo $seed, gather: {{ all: a.o }} }}");
    assert_newly_refused(&gathering, "its stage has no axis `seed`");
    graph(gathering.replace("gather", "in"));
    assert_newly_refused(
        "stages: { a: { run: 'echo ${learning-rate}', with: { learning-rate: 1 } } }",
        "write `${learning_rate}`",
    );
}

#[test]
fn a_command_may_not_read_a_param_in_capitals_unless_it_is_given_so() {
    let plan = r#"params: { lr: 0.5, path: here }
stages: { fit: { run: "echo $LR $PATH", with: { lr: "${lr}" } } }"#;
    assert_newly_refused(plan, "reads `$LR`, which is not `lr` to the shell");
    graph(plan.replace("with: { lr", "with: { LR"));
}

#[test]
fn a_param_that_is_set_must_be_read() {
    let plan = "params: { lr: 0.5 }\nstages: { fit: { run: x, with: { lr: 0.1 } } }";
    let said = with_set(plan, "lr", "0.2").err().unwrap().to_string();
    assert!(said.contains("param `lr` is set, but nothing reads it"), "{said}");
    assert!(with_set(&plan.replace("0.1", "\"${lr}\""), "lr", "0.2").is_ok());
}

#[test]
fn a_param_is_set_to_a_value_of_its_own_type() {
    let plan = r#"params: { on: true, lr: 0.5, seeds: [1, 2], tag: v1, any: null, net: { depth: 2 } }
stages: { a: { run: x, with: { all: "${on} ${lr} ${seeds} ${tag} ${any} ${net}" } } }"#;
    for (name, text, words) in [
        ("on", "no", "param `on` is true or false, and is set to \"no\""),
        ("on", "0", "write `true` or `false`"),
        ("lr", "0,5", "with a decimal point"),
        ("seeds", "1,2,3", "write a list in brackets"),
        ("seeds", "[1, two]", "param `seeds` holds a number"),
        ("net", "{depth: deep}", "param `net` holds a number"),
    ] {
        let said = with_set(plan, name, text).err().unwrap().to_string();
        assert!(said.contains(words), "{said}");
    }
    for (name, text, value) in [
        ("on", "False", json!(false)),
        ("lr", "1", json!(1)),
        ("lr", "null", json!(null)),
        ("tag", "3.10", json!("3.10")),
        ("any", "[1]", json!([1])),
    ] {
        assert_eq!(with_set(plan, name, text).unwrap().params[name], value);
    }
}

#[test]
fn a_number_reaches_a_variable_as_it_was_written() {
    let mut lab = Lab::with_plan(
        r#"params: { python: 3.10 }
stages:
  a:
    matrix: { rate: [1e-3] }
    with: { own: 2.50, python: "${python}", program: "python${python}" }
    run: echo $own $python $program $rate > out/o
    out: o"#,
    );
    assert_eq!(lab.run().text("a[rate=0.001]", "o"), "2.50 3.10 python3.10 1e-3\n");
    lab.set("python", "3.1");
    assert_eq!(lab.run().text("a[rate=0.001]", "o"), "2.50 3.1 python3.1 1e-3\n");
    lab.set("python", "3.20");
    assert_eq!(lab.run().text("a[rate=0.001]", "o"), "2.50 3.20 python3.20 1e-3\n");
}

#[test]
fn an_axis_that_changes_nothing_is_refused() {
    let stage = |axis: &str| {
        format!(
            "stages:\n  n: {{ uses: number, matrix: {{ {axis}: [1, 2] }}, with: {{ value: 1 }} }}\n"
        )
    };
    assert_newly_refused(&stage("factor"), "add `factor: \"${factor}\"`");
    assert_newly_refused(&stage("seed"), "axis `seed` never reaches `number`");
    graph(stage("seed") + "  later: { run: echo $seed, in: { n: n.rows } }");
}

#[test]
fn nodes_with_one_recipe_are_never_gathered_as_repeats() {
    let plan = r#"params: { values: { a: 1, b: 2, c: 1 } }
stages:
  n: { uses: number, matrix: { arm: [a, b, c] }, with: { value: "${values[arm]}" } }
  each: { uses: sum, in: { terms: n.rows } }
  all: { uses: sum, gather: { terms: each.rows } }"#;
    assert_newly_refused(plan, "gathers `each[arm=a]` and `each[arm=c]`, which have one recipe");
    graph(plan.replace("c: 1", "c: 3"));
}

#[test]
fn a_join_drops_no_value_unless_the_stage_picks_some() {
    let plan = |seeds: &str, own: &str| {
        format!(
            "stages:
  a: {{ run: x, out: o, matrix: {{ seed: [1, 2, 3] }} }}
  b: {{ run: x, out: o, matrix: {{ seed: {seeds} }} }}
  both: {{ run: x, in: {{ a: a.o, b: b.o }}, {own} }}"
        )
    };
    assert_newly_refused(&plan("[1, 4, 5]", ""), "axis `seed` of `b` has the value 4");
    assert_newly_refused(&plan("[1, 2]", ""), "`matrix: { seed: [1,2] }`");
    assert_newly_refused(&plan("[1, 2, 3, 4]", ""), "has the value 4");
    assert_eq!(graph(plan("[3, 2, 1]", "")).nodes.len(), 9);
    assert_eq!(graph(plan("[1, 4, 5]", "matrix: { seed: [1] }")).nodes.len(), 7);
}

fn giving(with: &str, script: &str) -> String {
    format!(
        "params: {{ lr: 0.5, k: 3 }}\nstages:\n  fit: {{ with: {with}, run: {} }}",
        json!(script)
    )
}

#[test]
fn a_reference_that_would_stay_text_or_be_empty_is_refused() {
    for (with, script, words) in [
        ("{ lr: $lr }", "x", "write `${lr}`"),
        ("{ rates: [1, $lrr] }", "x", "write `${lr}`"),
        ("{ flags: --lr $lr --k $k }", "x", "`$lr` is not filled in"),
        ("{ HOME: $HOME }", "x", "list a variable under `env`"),
        ("{ lr: '${lr}' }", "python3 t.py ${lrr}", "did you mean `$lr`?"),
        ("{ epochs: 3 }", "python3 t.py \"$epohcs\"", "did you mean `$epochs`?"),
    ] {
        assert_newly_refused(&giving(with, script), words);
    }
    assert!(problems(giving("{ lr: '${lrr}' }", "x")).to_string().contains("did you mean `lr`?"));
}

#[test]
fn a_dollar_that_is_meant_is_no_reference() {
    for (with, script) in [
        ("{ title: $k$ neighbours for $5, field: $1, unit: $USD }", "x"),
        ("{ template: at $lr, lr: '${lr}' }", "x"),
        ("{ lr: 1, rule: $lr }", "eval echo $rule"),
        ("{ seed: 1 }", "mapfile seeds < in/s; echo $seeds ${seed2:-0} $SEEDS"),
        ("{ seed: 1 }", "sed 's/${seeds}/1/' in/template"),
        ("{ seed: 1 }", ". in/settings; echo $seeds"),
    ] {
        graph(giving(with, script));
    }
}
