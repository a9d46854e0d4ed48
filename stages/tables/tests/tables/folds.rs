//! `table.folds`. `checks/test_folds.py` compares larger tables with scikit-learn's folds.

use arbiter_stage::StageError;
use arbiter_testkit::{Lab, Node, refused};
use serde_json::{Value, json};

fn fold(table: &str, mut params: Value, fold: usize) -> Result<Node, StageError> {
    params["fold"] = json!(fold);
    Lab::new(arbiter_tables::kinds())
        .try_node("table.folds", params)?
        .given("table", table)
        .try_run()
}

fn ids(table: &str, params: Value, number: usize) -> [Vec<i64>; 2] {
    let node = fold(table, params, number).unwrap();
    ["train", "test"].map(|port| node.cells(port, "id"))
}

fn with_times(times: &[&str]) -> String {
    let rows = times.iter().enumerate().map(|(id, time)| format!("{id},{time},{}\n", id % 5));
    format!("id,time,site\n{}", String::from_iter(rows))
}

#[test]
fn every_row_is_tested_once_and_groups_stay_whole() {
    let rows = (0..40).map(|id| format!("{id},{},{}\n", id % 7, id < 8));
    let table = format!("id,site,rare\n{}", String::from_iter(rows));
    for (param, column) in
        [("seed", json!(3)), ("group", json!("site")), ("stratify", json!("rare"))]
    {
        let mut tested = Vec::new();
        for number in 1..=4 {
            let [train, test] = ids(&table, json!({"folds": 4, param: column}), number);
            assert_eq!(train, Vec::from_iter((0..40).filter(|id| !test.contains(id))));
            match param {
                "group" => assert!(train.iter().all(|id| test.iter().all(|it| it % 7 != id % 7))),
                "stratify" => assert_eq!(test.iter().filter(|id| **id < 8).count(), 2),
                _ => assert_eq!(test.len(), 10),
            }
            tested.extend(test);
        }
        tested.sort_unstable();
        assert_eq!(tested, Vec::from_iter(0..40));
    }
    refused(fold(&table, json!({"folds": 8, "group": "site"}), 1), &["7 groups are too few"]);
    refused(fold(&table, json!({"folds": 4}), 0), &["counted from 1"]);
}

#[test]
fn forward_folds_train_on_the_past_alone() {
    let params = json!({"folds": 2, "time": "time"});
    for times in [
        ["10", "-2.5", "9", "3", "100", "3"],
        [
            "2024/10/1",
            "2023/12/31",
            "2024-9-2",
            "2024/3/1 9:30:00",
            "2025-1",
            "2024-03-01 09:30:00 UTC",
        ],
        ["2024-10", "2023-12", "2024-09", "2024-03", "2025-01", "2024-03"],
        [
            "2024-01-03",
            "2024-01-01",
            "2024-01-02T23:00:00Z",
            "2024-01-02T12:00:00+02:00",
            "2024-02-01",
            "2024-01-02 10:00:00",
        ],
    ] {
        // The first period would end between the two equal times.
        let table = with_times(&times);
        assert_eq!(ids(&table, params.clone(), 1), [vec![1], vec![2, 3, 5]]);
        assert_eq!(ids(&table, params.clone(), 2), [vec![1, 2, 3, 5], vec![0, 4]]);
    }
    let table = with_times(&["1", "2", "3", "4", "5", "6"]);
    let grouped = json!({"folds": 2, "time": "time", "group": "site"});
    assert_eq!(ids(&table, grouped, 2), [vec![1, 2, 3], vec![4, 5]]);

    let of = |times: &[&str]| fold(&with_times(times), params.clone(), 1);
    refused(of(&["01/02/2024", "01/03/2024", "01/04/2024"]), &["row 1", "`01/02/2024`"]);
    refused(of(&["1/2/24", "1/3/24", "1/4/24"]), &["row 1", "`1/2/24`"]);
    refused(of(&["1", "", "3"]), &["row 2 has no value"]);
    refused(of(&["1", "1", "1", "1", "2", "3"]), &["too few distinct times"]);
    refused(of(&[]), &["time"]);
}

#[test]
fn a_fold_that_shares_a_group_breaks_an_invariant() {
    let table = with_times(&["1"; 10]);
    let node = fold(&table, json!({"folds": 2, "group": "site"}), 1).unwrap();
    let site = node.cells::<i64>("train", "site")[0];
    node.edit_column::<i64>("test", "site", |sites| sites[0] = site);
    assert_eq!(node.violations(), [format!("the group `{site}` is in both `train` and `test`")]);
}
