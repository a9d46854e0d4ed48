//! R's `write.table` and Markdown, which differ from CSV in their first two lines.

use super::body::Source;
use super::content::Content;
use super::header::Sample;
use super::options::ReadOptions;
use super::record::Record;

/// A table as R's `write.table` saves it: with quoted names, and by default with spaces between cells.
#[derive(Clone, Copy)]
pub(super) struct OfR {
    pub separator: u8,
    /// Whether each row starts with its name, for which the header has no cell.
    pub has_row_names: bool,
}

impl OfR {
    /// None for what can be read as any CSV file.
    pub fn of(content: &Content, options: &ReadOptions) -> Option<Self> {
        let is_stated = options.header_line.is_some() || !options.names.is_empty();
        if is_stated || !content.head.starts_with(b"\"") {
            return None;
        }
        let is_allowed = |it: &u8| options.separator.is_none_or(|stated| stated == char::from(*it));
        b" \t;,".iter().copied().filter(is_allowed).find_map(|separator| {
            let sample =
                Sample::of_head(content, separator, options.quotes.unwrap_or_default(), None);
            let (header, rows) = sample.records.split_first()?;
            let width = header.len();
            // A separator that ends each row adds no cell.
            let is_named = |row: &Record| {
                row.len() == width + 1
                    && row.is_quoted(0)
                    && (row.filled() > width || row.is_quoted(width))
            };
            // A single cell above wider rows is more often a title.
            let may_be_title = width == 1 && rows.first()?.cell(0) != "1";
            let has_row_names = !rows.is_empty() && !may_be_title && rows.iter().all(is_named);
            let is_spaced =
                separator == b' ' && width > 1 && rows.iter().all(|it| it.len() == width);
            let fits = header.is_all_quoted() && (has_row_names || is_spaced);
            fits.then_some(Self { separator, has_row_names })
        })
    }
}

/// Gives the header an empty first cell, as `write.csv` does.
pub(super) fn with_corner(mut source: Source) -> Source {
    let mut is_first = true;
    Box::new(move |record| {
        let is_read = source(record)?;
        if std::mem::take(&mut is_first) && is_read {
            record.prepend_empty_cell();
        }
        Ok(is_read)
    })
}

/// Passes over the line `|---|:--:|` below a Markdown table's header.
pub(super) fn without_rule(mut source: Source) -> Source {
    let mut count = 0_usize;
    Box::new(move |record| {
        let is_read = source(record)?;
        count += 1;
        let is_rule = || {
            record.iter().all(|cell| cell.trim_matches([' ', '-', ':']).is_empty())
                && record.iter().any(|cell| ["---", ":-", "-:"].iter().any(|it| cell.contains(*it)))
        };
        if is_read && count == 2 && is_rule() { source(record) } else { Ok(is_read) }
    })
}
