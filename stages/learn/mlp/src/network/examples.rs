//! Rows of a table as a network's inputs.

use arbiter_learn::layers::operations::SparseRows;
use arbiter_stage::StageError;

use crate::cells::Part;
use crate::encoding::{Category, Encoding, Number, Target, letter_order};

/// Stands for a value that no training row had.
const UNSEEN: u32 = u32::MAX;
/// The most standard deviations from the mean that single precision can work with.
const FARTHEST: f64 = 1e15;

/// One row, encoded.
pub(super) struct Example {
    /// The scaled numbers, with their marks for gaps.
    pub numbers: Box<[f32]>,
    /// For each category, the place of this row's value.
    values: Box<[u32]>,
    /// The place of the class, or the scaled number. It is 0 in a row to predict.
    pub target: f32,
}

impl Example {
    /// The places of the categories in which no training row had this row's value.
    pub fn unseen(&self) -> impl Iterator<Item = usize> {
        (0..self.values.len()).filter(|at| self.values[*at] == UNSEEN)
    }
}

/// Shuffled rows lie all over memory. Reading a value from each cache line, with no read waiting
/// for another, fetches them several times faster than copying one row after another does.
pub(super) fn prefetch(examples: &[&Example]) {
    let mut bits = 0;
    for example in examples {
        let lines = example.numbers.iter().step_by(16).chain(example.numbers.last());
        bits = lines.fold(bits, |bits, value| bits | value.to_bits());
    }
    std::hint::black_box(bits);
}

impl Number {
    /// The column in standard deviations from the mean. A gap is NaN.
    fn scaled(&self, part: &Part) -> Result<Vec<f64>, StageError> {
        let mut values = part.numbers(&self.column, self.boolean)?;
        let factor = if self.deviation > 0.0 { 1.0 / self.deviation } else { 0.0 };
        values.iter_mut().for_each(|value| *value = (*value - self.mean) * factor);
        match values.iter().position(|value| value.abs() > FARTHEST) {
            Some(row) => {
                Err(part.fault(row, &self.column, "which is far beyond all training rows"))
            }
            None => Ok(values),
        }
    }
}

impl Category {
    /// Letter case counts only where two values differ in nothing else.
    fn place(&self, key: &str) -> Option<usize> {
        let first = self.values.partition_point(|(value, _)| letter_order(value, key).is_lt());
        let mut alike =
            self.values[first..].iter().take_while(|it| letter_order(&it.0, key).is_eq());
        let is_alone = alike.clone().count() == 1;
        alike.position(|(value, _)| is_alone || value == key).map(|place| first + place)
    }

    /// One unseen word makes text of a column of codes, whose other cells must still mean the same.
    fn place_of_number(&self, key: &str) -> Option<usize> {
        let value = arbiter_tables::number(key).ok().filter(|_| !self.text)?;
        self.values.iter().position(|(known, _)| arbiter_tables::number(known) == Ok(value))
    }
}

impl Encoding {
    /// The rows without their targets, which they need not have.
    pub(super) fn inputs_of(&self, part: &Part) -> Result<Vec<Example>, StageError> {
        let width = self.dense_width();
        let blank = |_| Example {
            numbers: vec![0.0; width].into(),
            values: vec![UNSEEN; self.categories.len()].into(),
            target: 0.0,
        };
        let mut examples: Vec<Example> = (0..part.table.rows()).map(blank).collect();
        let mut at = 0;
        for number in &self.numbers {
            for (example, value) in examples.iter_mut().zip(number.scaled(part)?) {
                if !value.is_nan() {
                    example.numbers[at] = value as f32;
                } else if number.gaps {
                    example.numbers[at + 1] = 1.0;
                }
            }
            at += 1 + usize::from(number.gaps);
        }
        for (at, category) in self.categories.iter().enumerate() {
            for (example, key) in examples.iter_mut().zip(part.keys(&category.column)?) {
                let key = key.unwrap_or_default();
                let place = category.place(&key).or_else(|| category.place_of_number(&key));
                example.values[at] = place.map_or(UNSEEN, |place| place as u32);
            }
        }
        Ok(examples)
    }

    /// The rows with their targets.
    pub(super) fn examples_of(&self, part: &Part) -> Result<Vec<Example>, StageError> {
        let mut examples = self.inputs_of(part)?;
        match &self.target {
            Target::Number(number) => {
                for (row, value) in number.scaled(part)?.into_iter().enumerate() {
                    if value.is_nan() {
                        return Err(part.without_target(row, &number.column));
                    }
                    examples[row].target = value as f32;
                }
            }
            Target::Class(classes) => {
                for (row, key) in part.keys(&classes.column)?.into_iter().enumerate() {
                    let key = key.ok_or_else(|| part.without_target(row, &classes.column))?;
                    let class = classes.place(&key).ok_or_else(|| {
                        part.fault(row, &classes.column, "a class that no training row has")
                            .with_hint("check its spelling, or split with `stratify`")
                    })?;
                    examples[row].target = class as f32;
                }
            }
        }
        Ok(examples)
    }

    /// Every input that can be other than zero. An unseen value is the average of the training
    /// rows' values, as a gap among numbers is.
    pub(super) fn sparse(&self, examples: &[&Example]) -> SparseRows {
        let (mut rows, mut entries) = (SparseRows::default(), Vec::new());
        for example in examples {
            entries.extend((0..).zip(example.numbers.iter().copied()));
            let mut first = example.numbers.len() as u32;
            for (category, &value) in self.categories.iter().zip(&example.values) {
                if value == UNSEEN {
                    let share = |(_, rows): &(String, usize)| *rows as f32 / self.rows as f32;
                    entries.extend((first..).zip(category.values.iter().map(share)));
                } else {
                    entries.push((first + value, 1.0));
                }
                first += category.values.len() as u32;
            }
            rows.push_row(entries.drain(..));
        }
        rows
    }
}
