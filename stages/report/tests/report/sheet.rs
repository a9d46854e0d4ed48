//! `report.sheet`, and the choice of rows that the figures share with it.

use serde_json::{Value, json};

use crate::fixtures::{Wiring, table};

const SCORES: &str = "label,set,support,f1,code\nfork,,1200,0.5,007\nmate,main,90,0.987,1e4x\n\
                      pin,main,10000,,z\n";

fn labels(params: Value) -> Vec<String> {
    let mut params = params;
    params["columns"] = json!(["label"]);
    table(SCORES).sheet_of("report.sheet", params).split_off(1)
}

#[test]
fn a_sheet_formats_numbers_and_leaves_text_alone() {
    let f1 = json!({ "name": "f1", "label": "F1", "format": "percent", "decimals": 1 });
    let params = json!({ "columns": ["label", "support", f1, "code"], "labels": { "pin": "Pin" } });
    assert_eq!(
        table(SCORES).sheet_of("report.sheet", params),
        [
            "label | support | F1 | code",
            "fork | 1,200 | 50.0% | 007",
            "mate | 90 | 98.7% | 1e4x",
            "Pin | 10,000 |  | z"
        ]
    );
}

#[test]
fn numbers_sort_as_numbers_and_empty_cells_come_last_either_way() {
    assert_eq!(labels(json!({ "sort": "support", "top": 2 })), ["pin", "fork"]);
    assert_eq!(labels(json!({ "sort": "f1" })), ["mate", "fork", "pin"]);
    assert_eq!(labels(json!({ "sort": "f1", "order": "ascending" })), ["fork", "mate", "pin"]);
    assert_eq!(labels(json!({ "sort": "label" })), ["pin", "mate", "fork"]);
}

#[test]
fn a_row_must_meet_every_condition() {
    for (conditions, expected) in [
        (json!({ "set": "main" }), ["mate", "pin"].as_slice()),
        (json!({ "set": null }), &["fork"]),
        (json!({ "support": [90.0, 1200] }), &["fork", "mate"]),
        (json!({ "support": { "min": 1200 } }), &["fork", "pin"]),
        (json!({ "f1": { "max": 1 }, "set": "main" }), &["mate"]),
        (json!({ "port": "other" }), &[]),
    ] {
        assert_eq!(labels(json!({ "where": conditions })), expected);
    }
}

#[test]
fn axes_are_columns_and_a_condition_spares_inputs_that_lack_its_column() {
    let wiring = Wiring::default()
        .add("models", json!({ "seed": 17 }), "band,right\nlow,3\n")
        .add("models", json!({ "seed": 29 }), "band,right\nlow,4\n")
        .add("rule", json!({}), "Band;Right\r\nlow;1\r\n");
    assert_eq!(
        wiring.sheet_of("report.sheet", json!({ "where": { "seed": 29 } })),
        ["seed | band | right", "29 | low | 4", " | low | 1"]
    );
}

#[test]
fn a_misspelt_column_is_an_error_and_never_an_idle_filter() {
    for params in [json!({ "where": { "suport": 90 } }), json!({ "columns": ["suport"] })] {
        let error = table(SCORES).run("report.sheet", params).unwrap_err();
        assert_eq!(error.hint(), Some("did you mean `support`?"));
    }
}

#[test]
fn the_spreadsheet_has_exact_numbers_and_no_formula() {
    let rows = "name,n,lead\n=1+1,9007199254740993,-0.123456789\n\"a,b\",-1200,\nlast,1,-9\n";
    let lead = json!({ "name": "lead", "label": "@lead", "decimals": 1 });
    let params = json!({ "columns": ["name", "n", lead], "top": 2, "csv": true });
    assert_eq!(
        String::from_utf8(table(rows).run("report.sheet", params).unwrap()).unwrap(),
        "name,n,'@lead\n'=1+1,9007199254740993,-0.123456789\n\"a,b\",-1200,\n"
    );
}
