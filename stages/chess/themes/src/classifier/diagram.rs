//! A network's layers, as `report.network` draws them.

use std::fmt::Display;

use arbiter_artifacts::table::{Table, TableError, column};

pub(super) struct Row {
    layer: &'static str,
    detail: String,
    shape: String,
    parameters: usize,
    block: Option<String>,
    repeat: u32,
}

impl Row {
    pub fn new(
        layer: &'static str,
        detail: impl Display,
        shape: impl Display,
        parameters: usize,
    ) -> Self {
        let (detail, shape) = (detail.to_string(), shape.to_string());
        Self { layer, detail, shape, parameters, block: None, repeat: 1 }
    }

    pub fn in_block(self, block: &str, repeat: u32) -> Self {
        Self { block: Some(block.to_owned()), repeat, ..self }
    }

    pub fn to_table(rows: &[Self]) -> Result<Table, TableError> {
        Table::new([
            ("layer", column(rows.iter().map(|row| row.layer))),
            ("detail", column(rows.iter().map(|row| row.detail.as_str()))),
            ("shape", column(rows.iter().map(|row| row.shape.as_str()))),
            ("parameters", column(rows.iter().map(|row| row.parameters as i64))),
            ("block", column(rows.iter().map(|row| row.block.as_deref()))),
            ("repeat", column(rows.iter().map(|row| i64::from(row.repeat)))),
        ])
    }
}
