//! What `model.mlp` makes of each sort of column, and what it refuses.

use serde_json::Value;

use crate::lab::{Lab, Said};

/// Trains on 60 rows, which `row` writes from their numbers, with the parameters `with`.
fn train(header: &str, row: impl Fn(usize) -> String, with: &str) -> (Lab, Said) {
    let lab = Lab::with_plan(&format!(
        "
inputs: {{ data: data.csv }}
stages:
  net: {{ uses: model.mlp, in: {{ table: inputs.data }}, with: {{ target: y, {with} }} }}
  fit: {{ uses: train, in: {{ model: net.checkpoint, data: inputs.data }}, with: {{ steps: 400 }} }}
"
    ));
    let rows: Vec<String> = (0..60).map(row).collect();
    lab.write("data.csv", &format!("{header}\n{}\n", rows.join("\n")));
    let said = lab.arbiter(&["run", "plan.yaml"]);
    (lab, said)
}

const LINE: &str = "task: regression, hidden: []";
const CLASSES: &str = "task: classification";

fn answers((lab, said): &(Lab, Said), table: &str) -> Vec<Value> {
    assert_eq!(said.code, Some(0), "{}", said.stderr);
    lab.write("new.csv", table);
    let lines = lab.arbiter(&["predict", "latest", "--table", "new.csv"]).expect(0).stdout;
    let prediction = |line| serde_json::from_str::<Value>(line).unwrap()["prediction"].take();
    lines.lines().map(prediction).collect()
}

#[track_caller]
fn assert_near(found: Vec<Value>, wanted: &[f64]) {
    let near = |(found, wanted): (&Value, &f64)| (found.as_f64().unwrap() - wanted).abs() < 0.02;
    assert!(found.len() == wanted.len() && found.iter().zip(wanted).all(near), "{found:?}");
}

#[test]
fn a_line_is_learned_exactly_whatever_the_units() {
    let row =
        |n: usize| format!("{},{}e-12,{}", 1e12 + (n % 7) as f64, n % 5, 500 + 2 * (n % 7) - n % 5);
    let model = train("large,tiny,y", row, LINE);
    assert_near(answers(&model, "large,tiny\n1000000000010,0\n1e12,8e-12\n"), &[520.0, 492.0]);
}

#[test]
fn a_gap_is_the_mean_unless_gaps_were_learned_from() {
    let row = |n: usize| match n % 4 {
        0 => format!("NA,{},{}", n % 3, 10 + n % 3),
        a => format!("{a},{},{}", n % 3, a + n % 3),
    };
    assert_near(answers(&train("a,b,y", row, LINE), "a,b\n,0\n3,\n"), &[10.0, 4.0]);
}

#[test]
fn an_unseen_category_is_the_average_of_the_training_rows() {
    let row =
        |n: usize| ["red,true,9", "blue,true,1", "blue,false,0", ",false,4"][n % 4].to_owned();
    let model = train("colour,ripe,y", row, LINE);
    let table = "colour,ripe\nred,true\n,0\nblue,FALSE\ngreen,false\n";
    assert_near(answers(&model, table), &[9.0, 4.0, 0.0, (8.0 + 0.0 + 0.0 + 4.0) / 4.0]);
}

#[test]
fn codes_and_listed_columns_are_categories_and_classes_keep_their_type() {
    let row = |n: usize| ["007,1,-1", "12,1,10", "30,1,-1", "30,2,2", "30,3,-1"][n % 5].to_owned();
    let model = train("code,shop,y", row, "task: classification, hidden: [], categories: [shop]");
    assert_eq!(answers(&model, "code,shop\n12,1\n30,2.0\n30,3\n"), [10, 2, -1]);
}

#[test]
fn letter_case_counts_only_where_two_training_values_differ_in_nothing_else() {
    let model = train("genes,y", |n| ["AA,1", "aa,2", "Ab,9"][n % 3].to_owned(), LINE);
    assert_near(answers(&model, "genes\naa\nAA\naB\nAa\n"), &[2.0, 1.0, 9.0, 4.0]);
}

#[test]
fn a_network_learns_what_no_line_separates() {
    let row = |n: usize| format!("{},{},{}", n % 2, n / 2 % 2, n % 2 != n / 2 % 2);
    let model = train("a,b,y", row, CLASSES);
    assert_eq!(answers(&model, "a,b\n0,0\n0,1\n1,0\n1,1\n"), [false, true, true, false]);
}

#[test]
fn ids_an_index_and_constants_are_not_needed_for_a_prediction() {
    // The rows are sorted by class, so each of the first three columns would give it away.
    let row = |n: usize| format!("{n},{n},c{n},5,,{},{}", n / 30, ["no", "yes"][n / 30]);
    let model = train("index,PassengerId,case_id,constant,blank,paid,y", row, CLASSES);
    assert_eq!(answers(&model, "paid\n0\n1\n"), ["no", "yes"]);
}

#[test]
fn a_column_that_cannot_be_learned_from_is_refused_with_a_row() {
    type Cell = fn(usize) -> String;
    let cases: [(Cell, &str); 6] = [
        (
            |n| if n == 41 { "unknown".to_owned() } else { (n % 3).to_string() },
            "row 42 (id `p41`) of column `x` holds `unknown`, but 59 of its 60 cells are numbers",
        ),
        (
            |n| if n % 3 > 0 { "?".to_owned() } else { n.to_string() },
            "row 2 (id `p1`) of column `x` holds `?`",
        ),
        (|n| format!("seen on visit {n}"), "row 1 (id `p0`) of column `x` holds `seen on visit 0`"),
        (|n| format!("2024-03-0{}", 1 + n % 3), "holds `2024-03-01`, and dates are neither"),
        (|n| if n == 7 { "-inf" } else { "1.5" }.to_owned(), "row 8 (id `p7`) of column `x`"),
        (|n| format!("{}e200", n % 2), "row 2 (id `p1`) of column `x` holds `1e200`"),
    ];
    for (cell, message) in cases {
        let row = |n: usize| format!("p{n},{},{},{}", cell(n), n % 5, n % 2);
        train("id,x,z,y", row, CLASSES).1.expect(1).saying(message);
        train("id,x,z,y", row, "task: classification, ignore: [X]").1.expect(0);
    }
}

#[test]
fn a_target_that_cannot_be_learned_is_refused() {
    let refused = |target: fn(usize) -> String, with, message| {
        train("x,y", |n| format!("{n},{}", target(n)), with).1.expect(1).saying(message);
    };
    refused(|n| "1".repeat(n % 9), CLASSES, "row 1 of column `y` is empty");
    refused(|n| ["1", "2", "many"][n % 3].to_owned(), LINE, "row 3 of column `y` holds `many`");
    refused(|_| "yes".to_owned(), CLASSES, "the target `y` is the same in every row");
    refused(|n| format!("{n}.5"), CLASSES, "set `task: regression`");
    refused(|n| n.to_string(), "task: regression, ignore: [x]", "no column is left");
    refused(|n| n.to_string(), "task: regression, ignore: [z]", "there is no column `z`");
}

#[test]
fn a_bad_validation_row_is_named_by_its_place_in_the_whole_table() {
    let (lab, _) = train("x,y", |n| format!("{n},{}", n % 2), CLASSES);
    lab.write("more.csv", &format!("x,y\n{}1,2\n", "1,0\n".repeat(2500)));
    lab.edit("plan.yaml", "data: data.csv", "data: data.csv, more: more.csv");
    lab.edit("plan.yaml", "data: inputs.data", "data: inputs.data, validation: inputs.more");
    let said = lab.arbiter(&["run", "plan.yaml"]).expect(1);
    said.saying("row 2501 of column `y` holds `2`, a class that no training row has");
}

#[test]
fn a_model_past_the_limits_is_refused_before_it_is_drawn() {
    let sized = |hidden: &str| {
        train("x,y", |n| format!("{n},{n}"), &format!("task: regression, hidden: [{hidden}]")).1
    };
    sized("5000").expect(2).saying("from 1 to 4096");
    sized("4096, 4096, 4096, 4096").expect(1).saying("the limit is 50,000,000");
}
