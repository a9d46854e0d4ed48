//! From a file as people save it to typed columns.

mod content;
mod delimited;
mod infer;
mod json;
mod layout;
mod names;
mod number;
mod options;
mod parts;
mod record;
mod records;
mod typed;

pub use names::quoted;
pub(crate) use names::same_name;
pub use parts::{Keep, Rows};
use std::path::Path;

use arbiter_artifacts::table::{MEMORY_LIMIT, Table, TableReader, column};
use arbiter_stage::StageError;
pub(crate) use content::Content;
pub use content::Format;
pub(crate) use json::flat_object;
use names::distinct;
pub use number::{Decimal, is_code};
pub(crate) use number::{is_missing, lone_number, parse_bool};
pub use options::ReadOptions;
use parts::{Choose, assemble};
pub use record::Record;
pub use records::Records;

impl Rows {
    /// Opens a table. A text file is read through once here, so that types hold for every row.
    pub fn open(path: &Path, options: &ReadOptions) -> Result<Self, StageError> {
        let among = |names: &[String], name: &str| names.iter().any(|it| same_name(it, name));
        let choose = |name: &str| match () {
            () if among(&options.text, name) => Keep::Text,
            () if options.columns.is_empty() || among(&options.columns, name) => Keep::Typed,
            () => Keep::No,
        };
        let rows = Self::choosing(path, options, &choose)?;
        for name in options.text.iter().chain(&options.columns) {
            if crate::column_name(&rows.empty, name).is_err() {
                // The message lists the file's columns, not just those that were kept.
                crate::column_name(&Self::choosing(path, options, &|_| Keep::Text)?.empty, name)?;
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
        let mut number = move |part: Table| {
            let first = (name.as_str(), column(ids.by_ref().take(part.rows())));
            Ok(Table::new(std::iter::once(first).chain(part.columns()))?)
        };
        let empty = number(self.empty)?;
        Ok(Self { empty, parts: Box::new(self.parts.map(move |part| number(part?))) })
    }

    /// Opens the columns that `choose` keeps, given their names as the file spells them. It takes
    /// the place of the options `columns`, `text` and `row_id`.
    pub fn choosing(
        path: &Path,
        options: &ReadOptions,
        choose: Choose,
    ) -> Result<Self, StageError> {
        let content = Content::open(path, options)?;
        match content.format {
            Format::Parquet => Self::parquet(path, choose),
            Format::JsonLines => json::rows(content, Content::open(path, options)?, choose),
            Format::Delimited => {
                typed::rows(content, Content::open(path, options)?, options, choose)
            }
        }
    }

    fn parquet(path: &Path, choose: Choose) -> Result<Self, StageError> {
        let reader = TableReader::open(path)?;
        let all = reader.empty();
        distinct(all.names())?;
        let wanted = |name: &str| !name.starts_with("__index_level_") && choose(name) != Keep::No;
        let kept: Vec<bool> = all.names().into_iter().map(wanted).collect();
        let select = move |table: Table| {
            let columns = table.columns().zip(&kept).filter(|(_, kept)| **kept);
            assemble(columns.map(|((name, array), _)| (name.to_owned(), array)).collect())
        };
        Ok(Self {
            empty: select(all)?,
            parts: Box::new(reader.parts()?.map(move |part| select(part?))),
        })
    }

    /// A table with the file's columns and no rows.
    pub fn empty(&self) -> &Table {
        &self.empty
    }

    /// All remaining rows at once, if they fit in 2 GiB.
    pub fn read_all(self) -> Result<Table, StageError> {
        let (mut parts, mut bytes) = (Vec::new(), 0);
        for part in self.parts {
            let part = part?;
            bytes += part.bytes();
            within_memory(bytes)?;
            parts.push(part);
        }
        Ok(self.empty.concat(&parts)?)
    }
}

impl Iterator for Rows {
    type Item = Result<Table, StageError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.parts.next()
    }
}

/// Reads a whole table: CSV, TSV, JSON Lines or Parquet; plain, gzip or zstd.
pub fn load(path: &Path) -> Result<Table, StageError> {
    load_columns(path, |_| Keep::Typed)
}

/// Reads the columns of a table that `choose` keeps, given their names as the file spells them.
pub fn load_columns(path: &Path, choose: impl Fn(&str) -> Keep) -> Result<Table, StageError> {
    Rows::choosing(path, &ReadOptions::default(), &choose)?.read_all()
}

pub(crate) fn within_memory(bytes: usize) -> Result<(), StageError> {
    if bytes as u64 <= MEMORY_LIMIT {
        return Ok(());
    }
    Err(StageError::new("the table needs more than the limit of 2 GiB in memory")
        .with_hint("sample or split it first, or leave out columns"))
}
