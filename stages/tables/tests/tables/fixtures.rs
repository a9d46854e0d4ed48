//! Bytes through the table reader.

use arbiter_artifacts::table::Table;
use arbiter_stage::StageError;
use arbiter_tables::{Record, Records, Rows};
use arbiter_testkit::Lab;
use serde_json::Value;

pub fn read_with(bytes: impl AsRef<[u8]>, options: Value) -> Result<Table, StageError> {
    Rows::open(&Lab::default().file(bytes), &serde_json::from_value(options).unwrap())?.read_all()
}

pub fn read(bytes: impl AsRef<[u8]>) -> Result<Table, StageError> {
    arbiter_tables::load(&Lab::default().file(bytes))
}

/// Each record's line, and its cells joined by bars.
pub fn records(path: &std::path::Path) -> Vec<(u64, String)> {
    let (mut records, mut record) = (Records::open(path).unwrap(), Record::default());
    let mut all = Vec::new();
    while records.read(&mut record).unwrap() {
        all.push((record.line(), record.iter().collect::<Vec<_>>().join("|")));
    }
    all
}

/// A column's cells as text, with `-` for an empty one.
pub fn shown(table: &Table, name: &str) -> Vec<String> {
    let cells = table.display(name).unwrap().into_iter();
    cells.map(|cell| cell.unwrap_or("-".to_owned())).collect()
}
