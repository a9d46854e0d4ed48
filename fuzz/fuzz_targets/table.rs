//! Any text gives an error or a table, and a table has the rows that were counted on opening it.
#![no_main]

use arbiter_fuzz::file_of;
use arbiter_tables::{Format, ReadOptions, Record, Records, Rows, Trec, find_metrics};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = file_of(bytes);
    let path = file.path();
    // The binary formats' libraries may panic. Arbiter catches that, but libFuzzer would abort.
    if !matches!(Format::of(path), Ok(Format::Delimited | Format::JsonLines)) {
        return;
    }
    if let Ok(rows) = Rows::open(path, &ReadOptions::default()) {
        let (total, empty) = (rows.total(), rows.empty().clone());
        if let Ok(table) = rows.read_all() {
            assert_eq!((table.rows(), table.names()), (total, empty.names()));
        }
    }
    if let Ok(mut records) = Records::open(path) {
        let mut record = Record::default();
        while let Ok(true) = records.read(&mut record) {}
    }
    let _ = (Trec::Qrels.load(path), Trec::Run.load(path), find_metrics(path));
});
