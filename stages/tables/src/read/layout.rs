//! Tells the separator from the first lines of a text.

use std::path::Path;

use arbiter_stage::StageError;

use super::body::{Grid, Header, Source};
use super::content::Content;
use super::delimited::{Quotes, Splitter};
use super::dialects::{OfR, with_corner, without_rule};
use super::header::{Sample, is_comment};
use super::options::ReadOptions;

/// In order of preference where two fit equally: commas are the likeliest to be part of a cell.
const SEPARATORS: [u8; 4] = [b'\t', b';', b',', b'|'];

/// A separator, and the first records as it cuts them.
pub(super) struct Layout {
    pub separator: u8,
    pub sample: Sample,
}

impl Layout {
    /// The layouts that give the text several columns, the best one first.
    pub fn fitting(content: &Content, options: &ReadOptions) -> Vec<Self> {
        // Excel reads and writes a first line `sep=;`.
        let declared = match content.head[..] {
            [b's', b'e', b'p', b'=', separator, b'\r' | b'\n', ..] => Some(separator),
            _ => None,
        };
        let stated = options.separator.and_then(|c| u8::try_from(c).ok());
        if let Some(separator) = stated.or(declared).filter(u8::is_ascii) {
            return vec![Self::with(content, separator, options)];
        }
        let mut layouts = Vec::from(SEPARATORS.map(|it| Self::with(content, it, options)));
        let names = options.names.len();
        layouts.retain(|it| it.sample.width > 1 && (names == 0 || names == it.sample.width));
        layouts.sort_by_key(|it| std::cmp::Reverse((it.sample.agreeing, it.sample.width)));
        layouts
    }

    fn with(content: &Content, separator: u8, options: &ReadOptions) -> Self {
        let sample = |quotes| Sample::of_head(content, separator, quotes, options.header_line);
        let usual = sample(options.quotes.unwrap_or_default());
        // A stray quote must be reported as that, and not make another separator fit better.
        let literal = usual.error.is_some().then(|| sample(Quotes::Literal));
        let is_better = |it: &Sample| it.lone <= usual.lone && it.agreeing > usual.agreeing;
        Self { separator, sample: literal.filter(is_better).unwrap_or(usual) }
    }

    fn is_even(&self) -> bool {
        self.sample.agreeing + self.sample.lone == self.sample.records.len()
    }

    /// Whether the separator is only in some cells of a single column, as in `Action|Drama`.
    fn splits_one_column(&self) -> bool {
        let Sample { records, lone, titles, .. } = &self.sample;
        if *lone == 0 || is_comment(&records[0]) {
            return false;
        }
        let has_header =
            records.get(*titles).is_some_and(|it| self.sample.confirms(&Header::new(it.clone())));
        (self.separator == b'|' && !records[0].cell(0).contains(' '))
            || !(has_header || self.is_even())
    }
}

fn separator(content: &Content, options: &ReadOptions) -> Result<u8, StageError> {
    let layouts = Layout::fitting(content, options);
    let Some(best) = layouts.first() else { return Ok(b',') };
    if options.separator.is_some() {
        return Ok(best.separator);
    }
    let fits_all = |it: &&Layout| it.sample.lone == 0 && it.is_even() && it.sample.error.is_none();
    let is_sure = best.separator == b'\t' || !options.names.is_empty();
    if let [one, other, ..] = Vec::from_iter(layouts.iter().filter(fits_all))[..]
        && !is_sure
    {
        let [one, other] = [one, other].map(|it| char::from(it.separator).escape_default());
        return Err(StageError::new(format!(
            "both `{one}` and `{other}` could separate the cells"
        ))
        .with_hint("read the file with `table.read`, and set `separator`"));
    }
    let has_commas = layouts.iter().any(|it| it.separator == b',');
    Ok(if !has_commas && best.splits_one_column() { b',' } else { best.separator })
}

pub(super) fn grid(
    path: &Path,
    content: &Content,
    options: &ReadOptions,
) -> Result<Grid, StageError> {
    let of_r = OfR::of(content, options);
    let separator = of_r.map_or_else(|| separator(content, options), |it| Ok(it.separator))?;
    let (path, stated) = (path.to_owned(), options.clone());
    let open = move || -> Result<Source, StageError> {
        let text = Content::open(&path, &stated)?.text;
        let splitter = Splitter::new(text, separator, stated.quotes.unwrap_or_default());
        let mut splitter = splitter.start_at(stated.header_line)?;
        let source: Source = Box::new(move |record| splitter.read(record));
        Ok(match of_r {
            Some(it) if it.has_row_names => with_corner(source),
            _ if separator == b'|' => without_rule(source),
            _ => source,
        })
    };
    Ok(Grid { open: Box::new(open), separator: Some(separator), options: options.clone() })
}
