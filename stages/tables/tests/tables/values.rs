//! The types of columns, and keys that agree between formats.

use arbiter_artifacts::table::{Table, column};
use arbiter_tables::{column_name, keys, numbers};
use arbiter_testkit::refused;
use serde_json::json;

use crate::fixtures::{read, read_with};

#[test]
fn ids_are_not_damaged() {
    let table = read(
        "zeros,long,phone,part_id,hash,host\n\
         007,12345678901234567890,+4917,1.10,12e999,192.168.100.200\n\
         7,12345678901234567891,+4918,1.1,13,10.100.200.255\n",
    )
    .unwrap();
    let text = |name| table.get::<&str>(name).unwrap();
    assert_eq!(text("zeros"), ["007", "7"]);
    assert_eq!(text("long"), ["12345678901234567890", "12345678901234567891"]);
    assert_eq!(text("phone"), ["+4917", "+4918"]);
    assert_eq!(text("part_id"), ["1.10", "1.1"]);
    assert_eq!(text("hash"), ["12e999", "13"]);
    assert_eq!(text("host"), ["192.168.100.200", "10.100.200.255"]);
    let json =
        read("{\"id\": 99345678901234567891, \"n\": 9007199254740993}\n{\"id\": 5}").unwrap();
    assert_eq!(json.get::<&str>("id").unwrap(), ["99345678901234567891", "5"]);
    assert_eq!(json.get::<Option<i64>>("n").unwrap(), [Some(9_007_199_254_740_993), None]);
}

#[test]
fn a_type_holds_for_the_last_row_as_for_the_first() {
    let table = read(format!("size\n{}0.5\n", "1\n".repeat(70_000))).unwrap();
    let sizes = table.get::<f64>("size").unwrap();
    assert_eq!((sizes.len(), sizes[0], sizes[70_000]), (70_001, 1.0, 0.5));
}

#[test]
fn an_ambiguous_number_is_refused_until_something_settles_it() {
    let text = "town;people\nChur;900\nBern;134,591\n";
    refused(read(text), &["line 3", "`people`", "`134,591`", "decimal"]);
    refused(read(text.replace(',', ".")), &["line 3", "`134.591`"]);
    refused(read("id,tags\n1,\"1,2\"\n2,3\n"), &["line 2", "`1,2`", "`text`"]);
    let people = |table: Table| table.get::<f64>("people").unwrap();
    assert_eq!(people(read_with(text, json!({"decimal": "."})).unwrap()), [900.0, 134_591.0]);
    assert_eq!(people(read_with(text, json!({"decimal": ","})).unwrap()), [900.0, 134.591]);
    assert_eq!(people(read("people;area\n134.591;51,6\n").unwrap()), [134_591.0]);
    assert_eq!(people(read("town,people\nBern,\"1,234.5\"\n").unwrap()), [1234.5]);
    assert_eq!(people(read("town,people\nBern,1.234\n").unwrap()), [1.234]);
}

#[test]
fn json_objects_nest_and_lists_stay_lists() {
    let table =
        read("{\"a\": {\"b\": true}, \"p\": [1, 0.5], \"t\": \"NaN \\\" NaN\"}\n{\"p\": []}")
            .unwrap();
    assert_eq!(table.get::<Option<bool>>("a.b").unwrap(), [Some(true), None]);
    assert_eq!(table.get::<Vec<f64>>("p").unwrap(), [vec![1.0, 0.5], vec![]]);
    assert_eq!(table.get::<Option<&str>>("t").unwrap(), [Some("NaN \" NaN"), None]);
}

#[test]
fn keys_agree_between_text_and_typed_columns() {
    let table = Table::new([
        ("text", column([Some("7"), Some("-2.0"), None])),
        ("whole", column([Some(7_i64), Some(-2), None])),
        ("float", column([7.0_f32, -2.0, f32::NAN])),
        ("words", column(["007", "TRUE", "NaN"])),
    ])
    .unwrap();
    for name in ["text", "WHOLE", "float"] {
        assert_eq!(keys(&table, name).unwrap(), [Some("7".into()), Some("-2".into()), None]);
    }
    assert_eq!(keys(&table, "words").unwrap(), ["007", "true", "NaN"].map(|it| Some(it.into())));
}

#[test]
fn a_column_is_found_in_any_letter_case_and_a_bad_number_is_named() {
    let table = read("Loss,x,X\n0.5,1,2\n45%,3,4\n").unwrap();
    assert_eq!(column_name(&table, "loss").unwrap(), "Loss");
    assert_eq!(numbers(&table, "X").unwrap(), [Some(2.0), Some(4.0)]);
    refused(numbers(&table, "loss"), &["row 2", "`45%`"]);
    refused(numbers(&table, "accuracy"), &["`Loss`, `x`, `X`"]);
}
