//! A folder of files to read.

use std::cell::Cell;
use std::path::PathBuf;

use arbiter_artifacts::table::Table;
use arbiter_stage::StageError;
use arbiter_tables::{Record, Records, Rows};
use serde_json::Value;

pub struct Desk {
    pub folder: tempfile::TempDir,
    files: Cell<usize>,
}

impl Desk {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), files: Cell::new(0) }
    }

    /// A file whose name says nothing of its format.
    pub fn file(&self, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder.path().join(self.files.replace(self.files.get() + 1).to_string());
        std::fs::write(&path, bytes).unwrap();
        path
    }

    pub fn parquet(&self, table: &Table) -> PathBuf {
        let path = self.file("");
        table.write(&path).unwrap();
        path
    }
}

pub fn read_with(bytes: impl AsRef<[u8]>, options: Value) -> Result<Table, StageError> {
    Rows::open(&Desk::new().file(bytes), &serde_json::from_value(options).unwrap())?.read_all()
}

pub fn read(bytes: impl AsRef<[u8]>) -> Result<Table, StageError> {
    arbiter_tables::load(&Desk::new().file(bytes))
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

/// Demands an error whose message and hint hold all of `words`.
#[track_caller]
pub fn refused<T>(outcome: Result<T, StageError>, words: &[&str]) {
    let error = outcome.err().expect("it was accepted");
    let text = format!("{error} / {}", error.hint().unwrap_or_default());
    assert!(words.iter().all(|word| text.contains(word)), "{text}");
}
