//! `score.custom`.

use arbiter_testkit::refused;
use serde_json::{Value, json};

use crate::fixtures::{Scores, metrics, near, table};

const TRUTH: &str = "id,target,answer\na,1,12\nb,2,7\nc,4,3\n";
const GIVEN: &str = "id,prediction,said\nc,3.5,so 3.\nb,2,\na,2,5 and 12\n";

fn on(params: Value, truth: &str, given: &str, script: &str) -> Scores {
    metrics("score.custom", params, &[("truth", truth), ("predictions", given), ("script", script)])
}

fn run(script: &str) -> Scores {
    on(json!({}), TRUTH, GIVEN, script)
}

fn scoring(body: &str) -> Scores {
    run(&format!("fn score(truth, prediction) {{\n{body}\n}}"))
}

#[test]
fn each_number_is_averaged_and_finish_forms_ratios() {
    let script = "\u{feff}const SCALE = 100;\r
        fn percent(x) { [x].map(|it| it * SCALE)[0] }
        fn score(truth, prediction) {
            #{ error: abs(truth.target - prediction.prediction), size: truth.target }
        }
        fn finish(means) { #{ wape: percent(means.error / means.size), none: 0.0 / 0.0 } }";
    let scores = run(script).unwrap();
    near(scores["error"].value, 0.5);
    near(scores["wape"].value, 100.0 * 1.5 / 7.0);
    assert_eq!(scores["none"].value, None);
}

#[test]
fn intervals_are_those_of_the_built_in_scorers() {
    let truth = table("target,site", 60, |row| format!("{},{}", row % 2, row / 3));
    let given = table("prediction", 60, |row| (row % 7 % 2).to_string());
    let script =
        "fn score(t, p) { #{ right: t.target == p.prediction, off: p.prediction - t.target } }
        fn finish(means) { #{ twice: 2 * means.off } }";
    let ours = on(json!({"group": "site"}), &truth, &given, script).unwrap();
    let files = [("truth", &*truth), ("predictions", &*given)];
    let theirs = |kind| metrics(kind, json!({"group": "site"}), &files).unwrap();
    assert_eq!(ours["right"].interval, theirs("score.classification")["accuracy"].interval);
    let (low, high) = theirs("score.regression")["bias"].interval.unwrap();
    near(ours["off"].interval.unwrap().0, low);
    near(ours["twice"].interval.unwrap().1, 2.0 * high);
}

#[test]
fn scripts_have_regular_expressions_lists_and_json() {
    let body = r#"let said = prediction.said ?? "";
        let last = said.regex_find_all("\\d+").pop();
        #{
            right: last != () && parse_int(last) == truth.answer,
            all: "k=v".regex_captures(`(\w)=(\w)(x)?`) == ["k=v", "k", "v", ()]
                && "a1b22".regex_replace(`(\d+)`, "<$1>") == "a<1>b<22>"
                && "a, b".regex_split(`,\s*`) == ["a", "b"]
                && "ab".regex_match("^a") && "ab".regex_find("c") == ()
                && parse_json(`{"a": [1, 2.5]}`).a[1] == 2.5,
        }"#;
    let scores = scoring(body).unwrap();
    near(scores["right"].value, 2.0 / 3.0);
    near(scores["all"].value, 1.0);
    let truth = r#"{"id": 1, "tags": ["x", "y"]}"#;
    let script = "fn score(t, p) { #{ has: p.tag in t.tags } }";
    near(on(json!({}), truth, "id,tag\n1,y\n", script).unwrap()["has"].value, 1.0);
}

#[test]
fn tidied_values_are_compared_and_so_are_tiny_numbers() {
    let holds = |claim: &str| {
        let body =
            format!("let a = \" x \"; let b = \"y\"; let l = [3, 1.5, 2]; #{{ holds: {claim} }}");
        scoring(&body).unwrap()["holds"].value == Some(1.0)
    };
    for claim in ["a.trim() == b.trim()", "a.replace('x', 'z') == b.replace(\"q\", \"\")"] {
        assert!(!holds(claim), "{claim}");
    }
    for claim in [
        "a.trim() == \"x\"",
        "b.replace('y', \"zz\") == \"zz\"",
        "l.sort() == [1.5, 2, 3]",
        "l.reverse() == [2, 1.5, 3]",
        "\"b a\".split(\" \").sort() == [\"a\", \"b\"]",
        "1e-17 > 0",
    ] {
        assert!(holds(claim), "{claim}");
    }
}

#[test]
fn arithmetic_means_what_it_does_on_paper_or_is_refused() {
    let value = |sum: &str| scoring(&format!("let x = 3; let l = [5, 7];\n#{{ y: {sum} }}"));
    for (sum, expected) in [
        ("1 / truth.target", (1.0 + 0.5 + 0.25) / 3.0),
        ("l[l.len() / 2]", 7.0),
        ("l[(x / 2).to_int()]", 7.0),
        ("-(x ** 2) + 2 * (-x) ** 2 // not -x ** 2\n", 9.0),
        ("1 - x ** 2 + abs(x)\n - l[0] ** 2", -30.0),
    ] {
        near(value(sum).unwrap()["y"].value, expected);
    }
    for sum in ["-x ** 2", "exp(-(x - 1).abs()**2)", "2 * - l[0] ** 2", "{ return -2 ** 2 }"] {
        refused(value(sum), &["line 3", "`-(x ** 2)`"]);
    }
    refused(value("{ x /= 2; x }"), &["`x = x / y`"]);
}

#[test]
fn maths_has_the_bits_of_libm() {
    let x = |row: usize| 0.37 + row as f64 / 7.0;
    let truth = table("x,power,log,sin", 2000, |row| {
        let all = [x(row), libm::pow(x(row), 1.7), libm::log(x(row)), libm::sinh(x(row) / 50.0)];
        all.map(|value| format!("{value:e}")).join(",")
    });
    let script = "fn score(t, p) { let y = t.x; y **= 1.7;
        #{ same: t.x ** 1.7 == t.power && y == t.power && ln(t.x) == t.log && sinh(t.x / 50) == t.sin,
           gap: abs(t.x ** 1.7 - t.power) + abs(y - t.power) + abs(sinh(t.x / 50) - t.sin) } }";
    let scores = on(json!({}), &truth, &truth, script).unwrap();
    assert_eq!([scores["same"].value, scores["gap"].value], [Some(1.0), Some(0.0)]);
    for call in ["timestamp()", "sleep(1)", "rand()", "blob(9)"] {
        refused(scoring(call), &["Function not found"]);
    }
    refused(scoring("eval(\"1\")"), &["line 2", "eval"]);
    refused(run("import \"/etc/passwd\";"), &["line 1"]);
}

#[test]
fn an_error_names_its_line_and_its_row() {
    refused(run("fn score(a, b) {\n  #{ x: 1 + }\n}"), &["`script`, line 2"]);
    refused(scoring("\n#{ x: 6 / (truth.target - 2) }"), &["row 2 (id `b`), line 3", "zero"]);
    refused(
        scoring("#{ x: truth.taget }"),
        &["row 1 (id `a`), line 2", "no column or key `taget`"],
    );
    refused(scoring("#{ x: prediction.said.len() }"), &["row 2", "an empty cell is `()`"]);
    refused(run("fn no() {\nthrow \"odd\" }\nfn score(a, b) {\nno() }"), &["line 2: odd"]);
    refused(scoring("#{ x: prediction.said == truth.answer }"), &["line 2", "compares text"]);
    refused(scoring("#{ x: ln(truth.target - 1) }"), &["row 1", "returns -inf for `x`"]);
    refused(scoring("#{ x: \"1\" }"), &["returns string for `x`"]);
    refused(scoring("1.0"), &["must return a map"]);
    refused(
        scoring("if truth.target < 2 { #{ a: 1 } } else { #{ b: 1 } }"),
        &["row 2", "same names"],
    );
    refused(run("fn scores(a, b) {}"), &["no function `score(truth, prediction)`"]);
    refused(run("let n = 0; fn score(a, b) { n += 1; #{ x: n } }"), &["constant"]);
}

#[test]
fn an_endless_loop_or_a_memory_bomb_is_refused() {
    let long = "let s = \"\"; s.pad(900000, 'x');";
    for (body, limit) in [
        ("let n = 0; loop { n += 1 }", "line 2: it takes more than the limit"),
        ("loop { try { loop {} } catch {} }", "steps"),
        ("score(truth, prediction)", "calls nest"),
        ("let s = \"x\"; loop { s += s }", "limit"),
        ("let a = [1]; loop { a += a }", "limit"),
        ("let a = []; loop { a = [a] }", "limit"),
        ("let a = []; a.pad(1 << 40, 0)", "limit"),
        ("let f = || 1; loop { f = f.curry(f) }", "limit"),
        ("let f = || 1; loop { let g = f; f = || g }", "limit"),
        (&format!("{long} let m = #{{}}; for i in 0..9999 {{ m[s + i] = 1 }}"), "64 MiB"),
        (&format!("{long} let m = #{{}}; m[s] = 1; let a = []; a.pad(9999, m)"), "64 MiB"),
        (&format!("{long} let a = []; a.pad(9999, 0); a.map(|it| s + it)"), "64 MiB"),
        (&format!("{long} let t = s; s.replace('x', t)"), "1 MiB"),
        (&format!("{long} s.regex_replace(\"x\", s)"), "limit"),
        (&format!("{long} s.regex_match(\"(x{{100}}){{100}}y\")"), "steps"),
        ("\"x\".regex_match(\"((x{999}){999}){999}\")", "not valid"),
    ] {
        refused(scoring(body), &[limit]);
    }
    refused(run("loop {}"), &["steps"]);
}

#[test]
fn a_table_of_dynamic_programming_is_within_the_limits() {
    let body = "let n = 150; let row = []; row.pad(n + 1, 0); let best = []; best.pad(n + 1, row);
        for i in 1..=n { for j in 1..=n {
            best[i][j] = if i == 2 * j { best[i - 1][j - 1] + 1 } else { max(best[i - 1][j], best[i][j - 1]) }
        } }
        #{ longest: best[n][n] }";
    near(scoring(body).unwrap()["longest"].value, 75.0);
}

#[test]
fn a_script_too_slow_for_its_table_is_refused_in_the_first_rows() {
    let rows = table("x", 5000, |_| "1".to_owned());
    let script = "fn score(t, p) { for i in 0..5000000 {} #{ x: 1 } }";
    refused(on(json!({}), &rows, &rows, script), &["on course", "on row 7 "]);
}

#[test]
fn no_metric_of_a_script_passes_for_a_built_in_one() {
    let rows = table("target,probability,prediction", 4, |row| format!("{0},{0},{0}", row % 2));
    let tables = [("truth", &*rows), ("predictions", &*rows)];
    let mut names = vec!["Accuracy".to_owned(), "ROC-AUC".to_owned(), "p_value".to_owned()];
    for kind in ["score.classification", "score.regression", "score.text"] {
        names.extend(metrics(kind, json!({}), &tables).unwrap().into_keys());
    }
    let trec = [("truth", "q 0 d 1"), ("predictions", "q Q0 d 1 1 x")];
    names.extend(metrics("score.ranking", json!({"k": 3}), &trec).unwrap().into_keys());
    for name in names {
        refused(scoring(&format!("#{{ \"{name}\": 1 }}")), &["built-in metric"]);
    }
    refused(scoring("#{ \"\u{430}ccuracy\": 1 }"), &["ASCII"]);
    refused(run("fn score(a, b) { #{ x: 1 } } fn finish(m) { #{ f1: 1 } }"), &["built-in metric"]);
}
