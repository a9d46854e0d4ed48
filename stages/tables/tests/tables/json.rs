//! JSON Lines and JSON lists.

use arbiter_testkit::refused;
use serde_json::json;

use crate::fixtures::{read, read_with, shown};

#[test]
fn rows_may_be_in_a_list_indented_or_below_a_comment() {
    let expected = read("id,said\n1,}{\n2,b\n").unwrap();
    for text in [
        r#"[{"id":1,"said":"}{"},{"id":2,"said":"b"}]"#,
        "[\n {\n  \"id\": 1,\n  \"said\": \"}{\"\n },\n {\"id\": 2, \"said\": \"b\"}\n]\n",
        "// made by \"export\", today\n{\"id\":1,\"said\":\"}{\"}\n# half\n{\"id\":2,\"said\":\"b\"}",
        "```json\n[\n{\"id\":1,\"said\":\"}{\"},\n{\"id\":2,\"said\":\"b\"}]\n```\n",
    ] {
        assert_eq!(read(text).map_err(|it| it.to_string()), Ok(expected.clone()), "{text}");
    }
    refused(read("Loading, please wait\n{\"id\":1,\"x\":2}\n"), &["line 1", "`Loading, please"]);
}

#[test]
fn a_cut_off_list_is_never_a_shorter_table() {
    let whole = r#"[{"id":1},{"id":2},{"id":3}]"#;
    for length in 2..whole.len() {
        refused(read(&whole[..length]), &["JSON"]);
    }
}

#[test]
fn a_table_inside_one_object_is_not_taken_for_a_row() {
    for text in [
        r#"{"id":{"0":1,"1":2},"x":{"0":0.5,"1":0.7}}"#,
        r#"{"id":[1,2],"x":[0.5,0.7]}"#,
        r#"{"version":1,"data":[{"id":1},{"id":2}]}"#,
        "[[1,0.5],[2,0.7]]",
    ] {
        refused(read(text), &["JSON", "orient=\"records\""]);
    }
    assert_eq!(read(r#"{"id":1,"p":[0.5,0.5]}"#).unwrap().rows(), 1);
}

#[test]
fn half_an_emoji_is_kept_as_its_escape() {
    let table = read(r#"[{"t":"a\ud83d"},{"t":"\ud83d\ude00\ude00"},{"t":"\\ud83d\"é"}]"#).unwrap();
    assert_eq!(shown(&table, "t"), ["a\\ud83d", "😀\\ude00", "\\ud83d\"é"]);
}

#[test]
fn values_that_differ_stay_different() {
    let table = read(r#"[{"x":Infinity},{"x":-Infinity},{"x":null},{"x":1}]"#).unwrap();
    let expected = [Some(f64::INFINITY), Some(f64::NEG_INFINITY), None, Some(1.0)];
    assert_eq!(table.get::<Option<f64>>("x").unwrap(), expected);
    let mixed = r#"[{"x":1},{"x":"1"}]"#;
    refused(read(mixed), &["`x`", "`text`"]);
    assert_eq!(shown(&read_with(mixed, json!({"text": ["x"]})).unwrap(), "x"), ["1", "1"]);
    assert_eq!(shown(&read(r#"[{"x":1},{"x":"two"}]"#).unwrap(), "x"), ["1", "two"]);
    refused(read("{\"x\":1,\"x\":2}\n"), &["line 1", "occurs twice"]);
}
