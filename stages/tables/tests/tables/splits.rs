//! Splits of groups that differ in size, and of large tables.

use std::collections::BTreeSet;

use arbiter_artifacts::table::{Table, column};
use arbiter_testkit::Lab;
use serde_json::{Value, json};

/// The group of each test row under each seed, where group `i` has `sizes[i]` rows and the label `i % 2`.
fn test_rows(sizes: &[usize], mut params: Value, seeds: u64) -> Vec<Vec<i64>> {
    let lab = Lab::new(arbiter_tables::kinds());
    let groups = || (0_i64..).zip(sizes).flat_map(|(group, size)| vec![group; *size]);
    let labels = column(groups().map(|group| group % 2));
    let table = lab.table(&Table::new([("group", column(groups())), ("label", labels)]).unwrap());
    params["group"] = "group".into();
    let split = |seed: u64| {
        params["seed"] = seed.into();
        lab.node("table.split", params.clone())
            .reading("table", &table)
            .run()
            .cells("test", "group")
    };
    (0..seeds).map(split).collect()
}

#[test]
fn a_groups_chance_of_a_part_does_not_depend_on_its_size() {
    let sizes = [1, 1, 1, 2, 2, 3, 3, 4, 5, 6, 8, 9, 12, 20, 40, 100];
    let parts = json!({"train": 0.5, "dev": 0.25, "test": 0.25});
    for params in [json!({"parts": parts}), json!({"parts": parts, "stratify": "label"})] {
        let splits = test_rows(&sizes, params, 300);
        for group in 0..16 {
            // The count has a mean of 75 and a standard deviation of 7.5.
            let times = splits.iter().filter(|rows| rows.contains(&group)).count();
            assert!((50..=100).contains(&times), "group {group} was tested {times} times");
        }
    }
}

#[test]
fn each_seed_gives_another_split_whose_rows_are_near_their_share() {
    let sizes = Vec::from_iter(1..=100);
    let splits = test_rows(&sizes, json!({"parts": {"train": 0.8, "test": 0.2}}), 20);
    assert_eq!(BTreeSet::from_iter(&splits).len(), 20);
    for rows in splits {
        assert_eq!(BTreeSet::from_iter(&rows).len(), 20);
        // A fifth of the rows is 1,010. Twenty groups drawn freely would be off by 116, typically.
        assert!((850..=1170).contains(&rows.len()), "{}", rows.len());
    }
}

#[test]
fn a_long_table_and_a_wide_one_keep_every_cell() {
    for (rows, columns) in [(70_000, 2), (120, 600)] {
        let cells = |at: i64| {
            column((0..rows).map(move |row| if at % 2 == 0 { row + at } else { row % 3 }))
        };
        let table = Table::new((0..columns).map(|at| (format!("x{at}"), cells(at)))).unwrap();
        let node = Lab::new(arbiter_tables::kinds())
            .node("table.split", json!({"parts": {"a": 0.5, "b": 0.5}}));
        let node = node.given_table("table", &table).run();
        let mut all = Vec::new();
        for part in ["a", "b"] {
            let chosen =
                Vec::from_iter(node.cells::<i64>(part, "x0").into_iter().map(|row| row as usize));
            assert!(node.table(part) == table.take(&chosen).unwrap());
            all.extend(chosen);
        }
        all.sort_unstable();
        assert!(all.into_iter().eq(0..rows as usize));
    }
}

#[test]
fn groups_are_found_behind_columns_that_are_not_decoded() {
    let lists = column((0..8_i64).map(|row| vec![row; 3]));
    let columns = [
        ("lists", lists),
        ("x", column(0..8_i64)),
        ("group", column((0..8_i64).map(|row| row / 4))),
    ];
    let params = json!({"parts": {"a": 0.5, "b": 0.5}, "group": "group"});
    let node = Lab::new(arbiter_tables::kinds()).node("table.split", params);
    let node = node.given_table("table", &Table::new(columns).unwrap()).run();
    let parts = BTreeSet::from(["a", "b"].map(|part| node.cells::<i64>(part, "x")));
    assert_eq!(parts, BTreeSet::from([vec![0, 1, 2, 3], vec![4, 5, 6, 7]]));
}
