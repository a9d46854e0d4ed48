//! The files of `trec_eval`: lines of fields with white space between them, and no header.

use std::io::{BufRead, Read};
use std::path::Path;
use std::sync::Arc;

use arbiter_artifacts::table::arrow::array::{ArrayRef, StringBuilder};
use arbiter_artifacts::table::{MEMORY_LIMIT, Table, column};
use arbiter_stage::StageError;

use super::content::{Content, Format};
use super::names::{not_utf8, quoted, too_long};
use super::options::ReadOptions;
use super::parts::LINE_LIMIT;

/// One of the two formats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trec {
    /// Judgements: `query 0 document relevance`.
    Qrels,
    /// A system's results: `query Q0 document rank score name`. As in `trec_eval`, the score
    /// decides the order and the rank is ignored.
    Run,
}

fn has_fields(line: &&str) -> bool {
    !matches!(line.trim_ascii_start().bytes().next(), None | Some(b'#'))
}

impl Trec {
    fn layout(self) -> &'static str {
        match self {
            Self::Qrels => "TREC qrels (`query 0 document relevance`)",
            Self::Run => "a TREC run (`query Q0 document rank score name`)",
        }
    }

    /// The format that a file's first line has, if it is no table's header.
    fn of_line(line: &str) -> Option<Self> {
        let is_number = |field: &str| field.parse::<f64>().is_ok();
        match Vec::from_iter(line.split_ascii_whitespace().take(7))[..] {
            [_, _, _, grade] if is_number(grade) => Some(Self::Qrels),
            [_, _, _, _, score, _] if is_number(score) => Some(Self::Run),
            [_, "Q0", _, rank, ..] if is_number(rank) => Some(Self::Run),
            _ => None,
        }
    }

    /// A line's query, document, number and rank.
    fn fields(self, line: &str) -> Result<(&str, &str, f64, Option<f64>), String> {
        let (mut fields, mut count) = ([""; 6], 0);
        for field in line.split_ascii_whitespace() {
            fields[count.min(5)] = field;
            count += 1;
        }
        let (wanted, number) = if self == Self::Qrels { (4, fields[3]) } else { (6, fields[4]) };
        if count != wanted {
            return Err(format!("has {count} fields, not the {wanted} of {}", self.layout()));
        }
        let value = number.parse().ok().filter(|value: &f64| !value.is_nan());
        let value = value.ok_or_else(|| format!("has {} in place of a number", quoted(number)))?;
        Ok((fields[0], fields[2], value, fields[3].parse().ok()))
    }

    /// The columns `query`, `document`, and `relevance` or else `score` and `rank`. None if the
    /// file is in neither format, and so may be a table.
    pub fn load(self, path: &Path) -> Result<Option<Table>, StageError> {
        let Content { format, head, mut text, .. } = Content::open(path, &ReadOptions::default())?;
        let head = String::from_utf8_lossy(&head);
        let first = head.split(['\n', '\r']).find(has_fields);
        match first.filter(|_| format == Format::Delimited).and_then(Self::of_line) {
            None => return Ok(None),
            Some(found) if found == self => {}
            Some(found) => {
                let message = format!("it holds {}, not {}", found.layout(), self.layout());
                return Err(StageError::new(message).with_hint("check which file is on which port"));
            }
        }
        let (mut queries, mut documents) = (StringBuilder::new(), StringBuilder::new());
        let (mut values, mut ranks, mut bytes, mut held) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for number in 1.. {
            bytes.clear();
            match text.by_ref().take(LINE_LIMIT as u64).read_until(b'\n', &mut bytes)? {
                0 => break,
                LINE_LIMIT => return Err(too_long(number)),
                _ => {}
            }
            let lines = str::from_utf8(&bytes).map_err(|_| not_utf8(number, &bytes))?;
            // Files that were joined with `cat` have a byte order mark each.
            for line in lines.trim_start_matches('\u{feff}').split('\r').filter(has_fields) {
                let fault = |fault| StageError::new(format!("line {number} {fault}"));
                let (query, document, value, rank) = self.fields(line).map_err(fault)?;
                held += (query.len() + document.len() + 32) as u64;
                if held >= MEMORY_LIMIT {
                    return Err(StageError::new("it needs more than the limit of 2 GiB in memory"));
                }
                queries.append_value(query);
                documents.append_value(document);
                values.push(value);
                ranks.push(rank);
            }
        }
        let name = if self == Self::Qrels { "relevance" } else { "score" };
        let [queries, documents] =
            [queries, documents].map(|mut cells| Arc::new(cells.finish()) as ArrayRef);
        let mut columns = vec![("query", queries), ("document", documents), (name, column(values))];
        if self == Self::Run {
            columns.push(("rank", column(ranks)));
        }
        Ok(Some(Table::new(columns)?))
    }
}
