//! What a plan can say about a file whose content is ambiguous.

use arbiter_stage::ParamProblem;
use encoding_rs::Encoding;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::delimited::Quotes;
use super::names::same_name;
use super::number::Decimal;
use super::parts::Keep;

/// Reads a table from `file` and writes it, as Parquet, to `table`.
///
/// The file is CSV, TSV, JSON, Excel, Feather, Parquet or a folder of Parquet files, and text may be
/// in gzip or zstd; its content tells which. Most files need no parameters. Where a file is
/// ambiguous, the error names the one to set.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ReadOptions {
    /// The character between cells. By default a comma, tab, semicolon or bar, whichever fits.
    pub separator: Option<char>,
    /// The decimal mark, `"."` or `","`. The other one may then group thousands.
    pub decimal: Option<Decimal>,
    /// The text's encoding, such as `windows-1252`, if it is not UTF-8 and has no byte order mark.
    pub encoding: Option<String>,
    /// The line that holds the column names, counted from 1. Lines above it are ignored.
    pub header_line: Option<u64>,
    /// The columns' names, for a file that has no header.
    pub names: Vec<String>,
    /// Columns of a CSV file to keep exactly as written, even if they look like numbers.
    pub text: Vec<String>,
    /// The columns to keep, beside those in `text` and `numbers`. By default, all.
    pub columns: Vec<String>,
    /// The name of a column to add, which numbers the rows from 1, for a file without ids.
    pub row_id: Option<String>,
    /// Columns to read as numbers even where cells are spelt as codes are: `007`, or `2.5` and `2.50`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub numbers: Vec<String>,
    /// What a quote at the start of a cell means. By default `doubled`, unless the file casts doubt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quotes: Option<Quotes>,
    /// The sheet to read, for a workbook that has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sheet: Option<String>,
    /// Whether to leave out the rows of a CSV file or a sheet in which every cell is empty.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub skip_empty_rows: bool,
}

impl ReadOptions {
    /// What is wrong with the options.
    pub(crate) fn problems(&self) -> Vec<ParamProblem> {
        let mut problems = Vec::new();
        if self.separator.is_some_and(|c| !c.is_ascii() || matches!(c, '"' | '\r' | '\n')) {
            let message = "`separator` must be an ASCII character other than a quote or line end";
            problems.push(ParamProblem::new("separator", message));
        }
        if self.encoding.is_some() && self.named_encoding().is_none() {
            let problem = ParamProblem::new("encoding", "`encoding` is not a known encoding");
            problems.push(problem.with_hint("try windows-1252, iso-8859-2, shift_jis or gbk"));
        }
        if self.header_line == Some(0) {
            problems.push(ParamProblem::new("header_line", "`header_line` is counted from 1"));
        }
        if self.header_line.is_some() && !self.names.is_empty() {
            let message = "`names` is for a file with no header, so it excludes `header_line`";
            problems.push(ParamProblem::new("names", message));
        }
        if [&self.names, &self.text, &self.numbers, &self.columns]
            .iter()
            .any(|it| it.len() > super::parts::COLUMN_LIMIT)
        {
            problems.push(ParamProblem::new("", "a table has at most 10,000 columns"));
        } else if self.numbers.iter().any(|name| self.keep(name) == Keep::Text) {
            problems.push(ParamProblem::new("numbers", "a column is in both `numbers` and `text`"));
        }
        problems
    }

    /// The columns that the options name, and that the file must therefore have.
    pub(crate) fn listed(&self) -> impl Iterator<Item = &String> {
        self.text.iter().chain(&self.numbers).chain(&self.columns)
    }

    pub(super) fn keep(&self, name: &str) -> Keep {
        let among = |names: &[String]| names.iter().any(|it| same_name(it, name));
        match () {
            () if among(&self.text) => Keep::Text,
            () if among(&self.numbers) => Keep::Number,
            () if self.columns.is_empty() || among(&self.columns) => Keep::Typed,
            () => Keep::No,
        }
    }

    pub(super) fn named_encoding(&self) -> Option<&'static Encoding> {
        Encoding::for_label_no_replacement(self.encoding.as_ref()?.as_bytes())
    }
}
