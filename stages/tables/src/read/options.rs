//! What a plan can say about a file whose content is ambiguous.

use arbiter_stage::ParamProblem;
use encoding_rs::Encoding;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Decimal;

/// Reads a table from `file` and writes it, as Parquet, to `table`.
///
/// The file is CSV, TSV, JSON Lines or Parquet, and text may be in gzip or zstd; its content tells
/// which. Most files need no parameters. Where a file is ambiguous, the error names the one to set.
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
    /// The columns to keep, beside those in `text`. By default, all.
    pub columns: Vec<String>,
    /// The name of a column to add, which numbers the rows from 1, for a file without ids.
    pub row_id: Option<String>,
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
        if [&self.names, &self.text, &self.columns]
            .iter()
            .any(|it| it.len() > super::parts::COLUMN_LIMIT)
        {
            problems.push(ParamProblem::new("", "a table has at most 10,000 columns"));
        }
        problems
    }

    pub(super) fn named_encoding(&self) -> Option<&'static Encoding> {
        Encoding::for_label_no_replacement(self.encoding.as_ref()?.as_bytes())
    }
}
