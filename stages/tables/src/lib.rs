//! The one reader of users' tables, and kinds that read, sample, split and check them.
//!
//! Format and compression are told from a file's content, never from its name. [`load`] gives
//! typed columns, [`Rows`] gives them a part at a time, and [`Records`] gives the bare cells.

mod cells;
mod identifiers;
mod kinds;
mod metrics;
mod read;

use arbiter_stage::Kind;
pub use cells::{borrowed_key, column_name, key, keys, number, numbers};
pub use identifiers::is_named_like_an_id;
pub use kinds::{Csv, Folds, Leakage, Sample, Split, spreadsheet_line, write_spreadsheet};
pub use metrics::{find_metrics, load_metrics};
pub use read::{
    Decimal, Format, Keep, ParquetFile, Quotes, ReadOptions, Record, Records, Rows, Trec, is_code,
    load, load_columns, quoted,
};

/// The kinds of this family.
pub fn kinds() -> Vec<Kind> {
    vec![
        Kind::of::<ReadOptions>(),
        Kind::of::<Sample>(),
        Kind::of::<Split>(),
        Kind::of::<Folds>(),
        Kind::of::<Leakage>(),
        Kind::of::<Csv>(),
    ]
}
