//! From a file as people save it to typed columns.
//!
//! Reading never changes data: no row is dropped, and cells that differ stay different. Where a
//! file has two plausible readings, the error names the option that decides.

mod body;
mod columnar;
mod content;
mod delimited;
mod dialects;
mod feather;
mod header;
mod infer;
mod json;
mod layout;
mod names;
mod number;
mod objects;
mod options;
mod parquet;
mod parts;
mod record;
mod records;
mod summaries;
mod survey;
mod suspects;
mod trec;
mod typed;
mod workbook;

use std::path::Path;

use arbiter_artifacts::table::{Table, column};
use arbiter_stage::StageError;
pub(crate) use content::Content;
pub use content::Format;
pub use delimited::Quotes;
pub use names::quoted;
pub(crate) use names::same_name;
pub use number::{Decimal, is_code};
pub(crate) use number::{is_missing, lone_number, parse_bool};
pub(crate) use objects::{flat_object, json_number};
pub use options::ReadOptions;
pub use parquet::ParquetFile;
use parts::Choose;
pub use parts::{Keep, Rows};
pub use record::Record;
pub use records::Records;
pub use trec::Trec;

impl Rows {
    /// Opens a table. A text file is read through once here, so that types hold for every row.
    pub fn open(path: &Path, options: &ReadOptions) -> Result<Self, StageError> {
        let rows = Self::choosing(path, options, &|name| options.keep(name))?;
        for name in options.listed() {
            if crate::column_name(&rows.empty, name).is_err() {
                // The message lists the file's columns, not just those that were kept.
                crate::column_name(&Self::choosing(path, options, &|_| Keep::Label)?.empty, name)?;
            }
        }
        match &options.row_id {
            Some(name) => rows.numbered(name.clone()),
            None => Ok(rows),
        }
    }

    fn numbered(self, name: String) -> Result<Self, StageError> {
        if self.empty.names().into_iter().any(|taken| same_name(taken, &name)) {
            return Err(StageError::new(format!("there is already a column {}", quoted(&name)))
                .with_hint("remove `row_id`, or give it another name"));
        }
        let mut ids = 1_i64..;
        let number = move |part: Table| {
            let first = (name.as_str(), column(ids.by_ref().take(part.rows())));
            Ok::<_, StageError>(Table::new(std::iter::once(first).chain(part.columns()))?)
        };
        Ok(Self::new(number.clone()(self.empty)?, self.total, move || {
            let mut number = number.clone();
            Ok(Box::new((self.start)()?.map(move |part| number(part?))))
        }))
    }

    /// Opens the columns that `choose` keeps, given their names as the file spells them. It takes
    /// the place of the options `columns`, `text`, `numbers` and `row_id`.
    pub fn choosing(
        path: &Path,
        options: &ReadOptions,
        choose: Choose,
    ) -> Result<Self, StageError> {
        let content = Content::open(path, options)?;
        match content.format {
            Format::Delimited => typed::rows(layout::grid(path, &content, options)?, choose),
            Format::Excel => typed::rows(workbook::grid(path, options)?, choose),
            Format::JsonLines => json::rows(path, options, choose),
            Format::Parquet => ParquetFile::choosing(path, choose)?.rows(),
            Format::ParquetFolder => parquet::folder(path, choose),
            Format::Feather => feather::rows(path, choose),
        }
    }
}

/// Reads a whole table in any [`Format`].
pub fn load(path: &Path) -> Result<Table, StageError> {
    load_columns(path, |_| Keep::Typed)
}

/// Reads the columns of a table that `choose` keeps, given their names as the file spells them.
pub fn load_columns(path: &Path, choose: impl Fn(&str) -> Keep) -> Result<Table, StageError> {
    Rows::choosing(path, &ReadOptions::default(), &choose)?.read_all()
}
