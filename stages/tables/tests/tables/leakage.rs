//! What counts as a leak.

use arbiter_artifacts::table::{Table, column};
use arbiter_testkit::{Lab, Node, assert_says};
use serde_json::{Value, json};

fn search(train: &str, test: &str, params: Value) -> Node {
    let node = Lab::new(arbiter_tables::kinds()).node("table.leakage", params);
    node.given("train", train).given("test", test)
}

fn leaked(train: &str, test: &str) -> f64 {
    search(train, test, json!({"allow": true})).run().value("leaked_rows").unwrap()
}

#[test]
fn a_training_row_under_a_new_id_is_a_leak() {
    for id in [
        "id",
        "ID",
        "sample_id",
        "PassengerId",
        "uuid",
        "index",
        "row",
        "userid",
        "ID_code",
        "image_uuid",
        "case_no",
        "Serial No.",
    ] {
        let train = format!("{id},x,y\n1,0.5,a\n2,0.7,b\n3,0.9,a\n");
        let test = format!("{id},x,y\n4,0.7,b\n5,0.9,b\n6,0.5,a\n");
        assert_eq!(leaked(&train, &test), 2.0, "{id}");
    }
}

#[test]
fn a_shared_id_is_a_leak_but_a_row_number_is_not() {
    let tables = |id: &str| (format!("{id},x\n1,0.5\n2,0.7\n"), format!("{id},x\n3,0.1\n2,0.2\n"));
    for (id, expected) in [("id", 1.0), ("sample_id", 1.0), ("index", 0.0)] {
        let (train, test) = tables(id);
        assert_eq!(leaked(&train, &test), expected, "{id}");
    }
    let (train, test) = tables("id");
    assert_says(&search(&train, &test, json!({})).failure(), "row 2, whose id `id` is `2`");
    assert_eq!(
        search(&train, &test, json!({"ignore": ["id"]})).run().value("leaked_rows"),
        Some(0.0)
    );
}

#[test]
fn a_row_that_leaks_in_two_ways_counts_once_and_empty_ids_are_not_shared() {
    assert_eq!(leaked("id,x\n1,5\n,6\n", "id,x\n1,5\n,7\n"), 1.0);
}

#[test]
fn a_column_that_is_named_like_an_id_but_repeats_is_content() {
    let train = "user_id,film_id,stars\n1,1,5\n1,2,3\n2,1,4\n";
    assert_eq!(leaked(train, "user_id,film_id,stars\n2,2,5\n"), 0.0);
    assert_eq!(leaked(train, "user_id,film_id,stars\n1,2,3\n"), 1.0);
}

#[test]
fn cells_are_compared_by_value_and_column() {
    assert_eq!(leaked("a,b\n1,\n7,0.5\n", "a,b\n,1\n7.0,0.50\n0.5,7\n"), 1.0);
    assert_eq!(leaked("first,second,n\nab,c,1\n", "first,second,n\na,bc,1\n"), 0.0);
    let floats = |cells: [Option<f64>; 2]| Table::new([("x", column(cells))]).unwrap();
    let node = Lab::new(arbiter_tables::kinds()).node("table.leakage", json!({"allow": true}));
    let node = node.given_table("train", &floats([Some(0.0), None]));
    let node = node.given_table("test", &floats([Some(-0.0), Some(f64::NAN)])).run();
    assert_eq!(node.value("leaked_rows"), Some(2.0));
}

#[test]
fn a_column_that_names_the_part_hides_no_leak() {
    let train = "id,x,split\n1,0.5,train\n2,0.7,train\n";
    assert_eq!(leaked(train, "id,x,split\n3,0.7,test\n4,0.9,test\n"), 1.0);
}

#[test]
fn rows_that_share_only_a_label_are_no_leak() {
    for id in ["image_id", "case_no"] {
        let train = format!("{id},label\n1,cat\n2,dog\n");
        assert_eq!(leaked(&train, &format!("{id},label\n3,cat\n4,dog\n")), 0.0, "{id}");
        assert_eq!(leaked(&train, &format!("{id},label\n3,cat\n2,dog\n")), 1.0, "{id}");
    }
}
