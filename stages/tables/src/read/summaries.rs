//! A row such as `Average` near a table's end. Such a word may well name a row of data, so the row
//! is refused only if no row above it has that label, and its numbers are those of the rows above.

use arbiter_stage::StageError;

use super::body::Body;
use super::number::{Decimal, is_missing};
use super::record::Record;

const LABELS: [&str; 6] = ["all", "average", "avg", "mean", "overall", "grand mean"];
/// How many rows may follow it, such as `SD`, `Min` and `Max`.
const MOST_BELOW: usize = 3;

/// Watches for the last row with such a label.
#[derive(Default)]
pub(super) struct Summaries {
    /// The row, and the column of its label.
    last: Option<(Record, usize)>,
    below: usize,
}

/// The numbers of one column above that row.
#[derive(Clone, Default)]
struct Above {
    sum: f64,
    count: f64,
    first: Option<f64>,
    varies: bool,
}

fn number(cell: &str) -> Option<f64> {
    let cell = Some(cell.trim().trim_end_matches('%')).filter(|it| !is_missing(it))?;
    Decimal::Point.parse(cell).or_else(|| Decimal::Comma.parse(cell))
}

impl Above {
    fn add(&mut self, value: f64) {
        self.varies |= *self.first.get_or_insert(value) != value;
        (self.sum, self.count) = (self.sum + value, self.count + 1.0);
    }

    /// Whether `cell` is their sum or mean, as far as it has digits. None if that would show nothing.
    fn gives(&self, cell: &str) -> Option<bool> {
        let value = number(cell).filter(|_| self.varies)?;
        let fraction = cell.rsplit_once(['.', ',']).map_or("", |it| it.1);
        let decimals = fraction.bytes().take_while(u8::is_ascii_digit);
        let slack = decimals.fold(0.51, |slack, _| slack / 10.0) + 1e-9 * value.abs();
        Some([self.sum, self.sum / self.count].iter().any(|it| (it - value).abs() <= slack))
    }
}

impl Summaries {
    pub fn see(&mut self, record: &Record) {
        self.below += 1;
        let Some((index, label)) = record.label() else { return };
        if LABELS.iter().any(|word| label.eq_ignore_ascii_case(word)) {
            (self.last, self.below) = (Some((record.clone(), index)), 0);
        }
    }

    /// The row's line and the column of its label, if it sums up the rows that `open` reads again.
    pub fn found(
        &self,
        open: impl FnOnce() -> Result<Body, StageError>,
    ) -> Result<Option<(u64, usize)>, StageError> {
        let Some((row, index)) = self.last.as_ref().filter(|_| self.below <= MOST_BELOW) else {
            return Ok(None);
        };
        let (mut body, mut record) = (open()?, Record::default());
        let mut columns = vec![Above::default(); row.len()];
        while body.read(&mut record)? && record.line() < row.line() {
            if record.label() == row.label() {
                return Ok(None);
            }
            for (column, cell) in columns.iter_mut().zip(record.iter()) {
                number(cell).into_iter().for_each(|value| column.add(value));
            }
        }
        let tests = columns.iter().zip(row.iter()).filter_map(|(column, cell)| column.gives(cell));
        let (held, failed): (Vec<bool>, Vec<bool>) = tests.partition(|holds| *holds);
        Ok((held.len() > failed.len()).then_some((row.line(), *index)))
    }
}
