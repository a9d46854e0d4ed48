//! The types of columns, and keys that agree between formats.

use arbiter_artifacts::table::{Table, column};
use arbiter_tables::{Keep, column_name, keys, load_columns, numbers};
use arbiter_testkit::{Lab, refused};
use proptest::prelude::*;
use serde_json::json;

use crate::fixtures::{read, read_with, shown};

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
    assert_eq!(people(read("people;area\n134,591;51,6\n").unwrap()), [134.591]);
    assert_eq!(people(read("people;area\n134.591;1.051,6\n").unwrap()), [134_591.0]);
    refused(read("people;area\n134.591;51,6\n"), &["`134.591`", "decimal"]);
    refused(read("tags,x\n\"100,200\",0.5\n"), &["`100,200`", "`text`"]);
    refused(read("tags,x\n\"100,200,300\",0.5\n"), &["`100,200,300`", "`text`"]);
    refused(read("tags\tx\n1,2\ta\n3\tb\n"), &["`1,2`", "`text`"]);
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

fn one_column(cells: &[&str]) -> String {
    cells.iter().fold("row,x\n".to_owned(), |text, cell| format!("{text}1,{cell}\n"))
}

#[test]
fn cells_that_numbers_would_merge_or_alter_stay_text() {
    let columns: [&[&str]; 16] = [
        &["250.0", "250.00"],
        &["250.00", "401.9"],
        &["008.45", "250.01"],
        &["0.5", "0.50"],
        &["7", "7.0"],
        &["1", " 1"],
        &["1e3", "1000"],
        &["1e-05", "0.00001"],
        &["+0.5", ".5"],
        &["0.1", "0.10000000000000001"],
        &["1700000000.1234567", "1700000000.1234568"],
        &["9007199254740993.0", "1.5"],
        &["2310009E13", "5"],
        &["1e-999", "5"],
        &["True", "true"],
        &["None", "None"],
    ];
    for cells in columns {
        assert_eq!(read(one_column(cells)).unwrap().get::<&str>("x").unwrap(), cells);
    }
    let stated = |cells| read_with(one_column(cells), json!({"numbers": ["x"]}));
    let table = stated(&["2.5", "2.50", "007", "NA"]).unwrap();
    assert_eq!(table.get::<Option<f64>>("x").unwrap(), [Some(2.5), Some(2.5), Some(7.0), None]);
    refused(stated(&["2.5", "much"]), &["line 3", "`much` is not a number"]);
}

#[test]
fn measurements_are_numbers_in_any_usual_spelling() {
    let columns: [&[&str]; 6] = [
        &["2.50", "10.00", "-0.25"],
        &["2.5", "10", "-0.250"],
        &["2.5", "10.0", "-.25"],
        &["  2.5", "   10", "-0.25"],
        &["+2.5", "1e1", "-2.5E-01"],
        &["2.500000000000000000e+00", "1.000000000000000000e+01", "-2.500000000000000000e-01"],
    ];
    for cells in columns {
        let table = read(one_column(cells)).unwrap();
        assert_eq!(table.get::<f64>("x").unwrap(), [2.5, 10.0, -0.25], "{cells:?}");
    }
}

#[test]
fn spaces_and_empty_text_are_kept_unless_they_are_layout() {
    let table = read(one_column(&["a", "a ", " ", "\"\"", ""])).unwrap();
    assert_eq!(shown(&table, "x"), ["a", "a ", " ", "", "-"]);
    assert_eq!(shown(&read(one_column(&["\"a\"", "\"\""])).unwrap(), "x"), ["a", "-"]);
    assert_eq!(shown(&read("row, x\n1, a\n2, b \n").unwrap(), "x"), ["a", "b"]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(400)
    })]

    #[test]
    fn a_number_is_the_nearest_float(cell in "-?(0|[1-9][0-9]{0,14})\\.0{0,4}[0-9]{1,21}") {
        let values = read(one_column(&[&cell])).unwrap().get::<f64>("x").unwrap();
        prop_assert_eq!(values[0].to_bits(), cell.parse::<f64>().unwrap().to_bits());
    }

    #[test]
    fn cells_that_differ_stay_different(
        cells in prop::collection::vec(" ?[-+]?[01]{1,2}(\\.[01]{0,2})?(e-?0?[15])?", 2..6),
    ) {
        let lab = Lab::default();
        let path = lab.file(one_column(&Vec::from_iter(cells.iter().map(String::as_str))));
        let read = shown(&load_columns(&path, |_| Keep::Label).unwrap(), "x");
        let distinct = |cells: &[String]| std::collections::BTreeSet::from_iter(cells).len();
        prop_assert_eq!(distinct(&read), distinct(&cells), "{:?}", read);
    }
}
