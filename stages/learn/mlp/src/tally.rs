//! What the training rows say of one column, and what sort of column that makes it.

use std::collections::BTreeMap;

use arbiter_artifacts::table::arrow::datatypes::DataType;
use arbiter_stage::StageError;
use arbiter_tables::is_code;

use crate::cells::{Part, truth, usable_number};
use crate::encoding::{Category, Number, letter_order};

/// The most values of one category, and the most bytes in each.
const MOST_VALUES: usize = 10_000;
const LONGEST_VALUE: usize = 256;

const IGNORE_OR_LIST: &str = "list the column under `ignore`, or under `categories` if it is one";

/// What a column is taken for.
pub(crate) enum Feature {
    Number(Number),
    Category(Category),
}

/// Why a column cannot be used, shown by one of its cells.
pub(crate) struct Objection {
    /// The cell's row in the whole table, from 0.
    pub row: usize,
    /// Continues a sentence that quotes the cell.
    pub cause: String,
    pub hint: String,
}

fn object<T>(row: usize, cause: &str, hint: &str) -> Result<T, Objection> {
    Err(Objection { row, cause: cause.to_owned(), hint: hint.to_owned() })
}

/// Sums of the distances from the first value, so that a constant has a variance of exactly 0 and
/// a large offset costs no precision.
#[derive(Default)]
struct Moments {
    count: usize,
    origin: f64,
    sum: f64,
    squares: f64,
}

impl Moments {
    fn add(&mut self, value: f64) {
        if self.count == 0 {
            self.origin = value;
        }
        let distance = value - self.origin;
        self.count += 1;
        self.sum += distance;
        self.squares += distance * distance;
    }

    fn scaling(&self, column: &str, boolean: bool, rows: usize) -> Number {
        let count = self.count.max(1) as f64;
        let shift = self.sum / count;
        Number {
            column: column.to_owned(),
            boolean,
            mean: self.origin + shift,
            deviation: libm::sqrt((self.squares / count - shift * shift).max(0.0)),
            gaps: self.count < rows,
        }
    }
}

/// How often something occurs, and in which row first.
#[derive(Clone, Copy, Default)]
struct Count {
    rows: usize,
    first: usize,
}

impl Count {
    fn add(&mut self, row: usize) {
        if self.rows == 0 {
            self.first = row;
        }
        self.rows += 1;
    }
}

/// What the plan says that a column is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stated {
    Nothing,
    Number,
    Category,
}

pub(crate) struct Tally {
    pub column: String,
    cells: DataType,
    stated: Stated,
    rows: usize,
    numbers: Moments,
    truths: Moments,
    /// Cells that are no number and mark no gap.
    words: Count,
    /// Whether some number is written as `007` is, and whether some has a fraction.
    codes: bool,
    fractions: bool,
    values: BTreeMap<String, Count>,
    /// Cells whose value is too long, or one too many, to be among `values`.
    uncounted: Count,
}

impl Tally {
    pub fn new(column: &str, cells: &DataType, stated: Stated) -> Self {
        Self {
            column: column.to_owned(),
            cells: cells.clone(),
            stated,
            rows: 0,
            numbers: Moments::default(),
            truths: Moments::default(),
            words: Count::default(),
            codes: false,
            fractions: false,
            values: BTreeMap::new(),
            uncounted: Count::default(),
        }
    }

    /// The number of distinct values that it holds in memory.
    pub fn values(&self) -> usize {
        self.values.len()
    }

    /// Whether any cell is a number, true or false.
    pub fn has_values(&self) -> bool {
        self.numbers.count + self.truths.count > 0
    }

    /// Takes in some rows, and returns the first of them that is a gap.
    pub fn add(&mut self, part: &Part) -> Result<Option<usize>, StageError> {
        self.rows += part.table.rows();
        let boolean = self.stated == Stated::Nothing && self.cells == DataType::Boolean;
        let numeric = self.stated == Stated::Nothing && self.cells.is_numeric();
        if boolean || numeric || self.stated == Stated::Number {
            let values = part.numbers(&self.column, boolean)?;
            let moments = if boolean { &mut self.truths } else { &mut self.numbers };
            values.iter().filter(|value| !value.is_nan()).for_each(|value| moments.add(*value));
            return Ok(values.iter().position(|value| value.is_nan()));
        }
        let keys = part.keys(&self.column)?;
        let gap = keys.iter().position(Option::is_none);
        for (row, key) in (part.first..).zip(keys) {
            self.add_key(row, key.unwrap_or_default());
        }
        Ok(gap)
    }

    fn add_key(&mut self, row: usize, key: String) {
        match usable_number(&key) {
            Ok(None) => {}
            Ok(Some(value)) => {
                self.numbers.add(value);
                self.codes |= is_code(&key);
                self.fractions |= value.fract() != 0.0;
            }
            Err(_) => {
                self.words.add(row);
                truth(&key).into_iter().for_each(|value| self.truths.add(value));
            }
        }
        let has_room = self.values.len() < MOST_VALUES || self.values.contains_key(&key);
        if has_room && key.len() <= LONGEST_VALUE {
            self.values.entry(key).or_default().add(row);
        } else {
            self.uncounted.add(row);
        }
    }

    /// What the column is, now that every row has been seen.
    pub fn feature(&self) -> Result<Feature, Objection> {
        let (numbers, words) = (self.numbers.count, self.words.rows);
        if self.stated == Stated::Category {
            return self.category().map(Feature::Category);
        }
        if numbers == 0 && self.truths.count >= words {
            return Ok(Feature::Number(self.truths.scaling(&self.column, true, self.rows)));
        }
        // A column is text in every part of a split if one cell of the whole table is a word.
        if words == 0 && (self.fractions || !self.codes) {
            return Ok(Feature::Number(self.number()));
        }
        if self.cells.is_nested() {
            let hint = "list the column under `ignore`, or give each entry a column of its own";
            return object(self.words.first, "which is more than one value", hint);
        }
        let filled = || self.values.keys().filter(|value| usable_number(value) != Ok(None));
        if self.cells.is_temporal() || filled().next().is_some() && filled().all(|it| is_date(it)) {
            let hint = "list the column under `ignore`, or turn it into a number such as an age";
            return object(self.words.first, "and dates are neither numbers nor categories", hint);
        }
        let numeric_values = filled().filter(|value| usable_number(value).is_ok()).count();
        if words > 0 && (numbers > words || 2 * numeric_values > filled().count()) {
            let cause = format!("but {numbers} of its {} cells are numbers", self.rows);
            let hint = "mend or empty that cell, or list the column under `categories` or `ignore`";
            return object(self.words.first, &cause, hint);
        }
        self.refuse_rare_values("like free text or ids", IGNORE_OR_LIST)?;
        self.category().map(Feature::Category)
    }

    pub fn number(&self) -> Number {
        self.numbers.scaling(&self.column, false, self.rows)
    }

    pub fn category(&self) -> Result<Category, Objection> {
        if self.uncounted.rows > 0 {
            let cause = "past a category's limits of 10,000 values and of 256 bytes in each";
            return object(self.uncounted.first, cause, "list free text under `ignore`");
        }
        let values = self.values.iter().map(|(value, count)| (value.clone(), count.rows));
        let mut values = Vec::from_iter(values);
        values.sort_by(|one, other| letter_order(&one.0, &other.0));
        Ok(Category { column: self.column.clone(), text: self.cells == DataType::Utf8, values })
    }

    /// Values that occur once tell rows apart and teach nothing. A real category has some too, so
    /// they must be most of the cells, or many and nearly all of the values.
    pub fn refuse_rare_values(&self, like: &str, hint: &str) -> Result<(), Objection> {
        let once = self.values.values().filter(|count| count.rows == 1);
        let (rare, filled) = (once.clone().count(), self.numbers.count + self.words.rows);
        let most_cells = rare >= 5 && 2 * rare > filled;
        let most_values = rare >= 20 && 10 * rare > 9 * self.values.len();
        match once.map(|count| count.first).min() {
            Some(row) if most_cells || most_values => {
                object(row, &format!("one of {rare} values that occur only once, {like}"), hint)
            }
            _ => Ok(()),
        }
    }
}

/// Whether text starts as `2024-03-01`, `1/3/24` or `01.03.2024` do.
fn is_date(text: &str) -> bool {
    let day = text.split([' ', 'T']).next().unwrap_or_default();
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    let lengths: Vec<usize> =
        day.split(['-', '/', '.']).map(|it| if is_digits(it) { it.len() } else { 0 }).collect();
    matches!(lengths[..], [4, 1..=2, 1..=2] | [1..=2, 1..=2, 4])
        || (day.contains('/') && matches!(lengths[..], [1..=2, 1..=2, 2]))
}
