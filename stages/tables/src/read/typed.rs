//! A CSV file or a sheet to typed columns, in two passes: one to find the types, one to convert.

use std::sync::Arc;

use arbiter_artifacts::table::Table;
use arbiter_artifacts::table::arrow::array::{
    ArrayRef, BooleanBuilder, Float64Builder, Int64Builder, StringBuilder,
};
use arbiter_stage::StageError;

use super::body::{Body, Grid};
use super::header;
use super::infer::Type;
use super::number::{Decimal, Plain, is_missing, parse_bool, parse_whole};
use super::parts::{Choose, PART_BYTES, PART_ROWS, Rows, assemble, until_done};
use super::record::Record;
use super::survey::{Column, survey};

enum Builder {
    Bool(BooleanBuilder),
    Whole(Int64Builder),
    Number(Float64Builder, Decimal),
    Text(StringBuilder),
}

impl Builder {
    fn new(cells: Type, rows: usize) -> Self {
        match cells {
            Type::Bool => Self::Bool(BooleanBuilder::with_capacity(rows)),
            Type::Whole => Self::Whole(Int64Builder::with_capacity(rows)),
            Type::Number(mark) => Self::Number(Float64Builder::with_capacity(rows), mark),
            Type::Text => Self::Text(StringBuilder::with_capacity(rows, 0)),
        }
    }

    #[inline]
    fn push(&mut self, column: &Column, record: &Record) {
        let cell = column.cell(record);
        match self {
            Self::Bool(cells) => cells.append_option(parse_bool(cell.trim())),
            Self::Whole(cells) => {
                cells.append_option(parse_whole(cell).or_else(|| cell.trim().parse().ok()));
            }
            Self::Number(cells, mark) => {
                let plain = Plain::of(cell).filter(|_| *mark == Decimal::Point);
                let other =
                    || Some(cell.trim()).filter(|it| !is_missing(it)).and_then(|it| mark.parse(it));
                cells.append_option(plain.and_then(Plain::exact).or_else(other));
            }
            Self::Text(cells) => {
                let is_empty_text = || column.has_empty_text && record.is_quoted(column.index);
                cells.append_option((!cell.is_empty() || is_empty_text()).then_some(cell));
            }
        }
    }

    fn finish(self) -> ArrayRef {
        match self {
            Self::Bool(mut cells) => Arc::new(cells.finish()),
            Self::Whole(mut cells) => Arc::new(cells.finish()),
            Self::Number(mut cells, _) => Arc::new(cells.finish()),
            Self::Text(mut cells) => Arc::new(cells.finish()),
        }
    }
}

/// The next part of at most `most` rows, and how many it has.
fn convert(body: &mut Body, columns: &[Column], most: usize) -> Result<(Table, usize), StageError> {
    let expected = most.min(PART_BYTES / (8 * columns.len()).max(1));
    let mut builders = Vec::from_iter(columns.iter().map(|it| Builder::new(it.cells, expected)));
    let (mut record, mut rows, mut bytes) = (Record::default(), 0, 0);
    while rows < most && bytes < PART_BYTES && body.read(&mut record)? {
        (rows, bytes) = (rows + 1, bytes + record.bytes());
        for (builder, column) in builders.iter_mut().zip(columns) {
            builder.push(column, &record);
        }
    }
    let names = columns.iter().map(|column| column.name.clone());
    Ok((assemble(names.zip(builders.into_iter().map(Builder::finish)).collect())?, rows))
}

pub(super) fn rows(grid: Grid, choose: Choose) -> Result<Rows, StageError> {
    let mut header = header::find(&grid)?;
    let (columns, total) = survey(&grid, &mut header, choose)?;
    let (empty, _) = convert(&mut Body::open(&grid, &header)?, &columns, 0)?;
    Ok(Rows::new(empty, total, move || {
        let (mut body, columns) = (Body::open(&grid, &header)?, columns.clone());
        Ok(until_done(move || {
            let (part, rows) = convert(&mut body, &columns, total.min(PART_ROWS))?;
            Ok((rows > 0).then_some(part))
        }))
    }))
}
