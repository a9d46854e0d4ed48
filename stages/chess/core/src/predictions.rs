//! Tables of a model's move choices, and what must be true of them.

use std::collections::BTreeMap;
use std::path::Path;

use arbiter_artifacts::table::{Table, TableReader, column};
use arbiter_stage::StageError;

use crate::labelled::optional_values;
use crate::position::quoted;
use crate::{LabelledPosition, Move};

/// How far a row's probabilities may sum from 1. Rounding 218 single-precision terms stays below it.
const SUM_TOLERANCE: f64 = 1e-4;

/// One row of a table of move predictions: `id`, `move`, `value`, and the lists `legal_moves` and
/// `probabilities`. It holds no truth: scorers take that from the data.
#[derive(Clone, Debug, PartialEq)]
pub struct MovePrediction {
    /// The id of the position in the data.
    pub id: String,
    /// The most probable move, from the column `move`.
    pub choice: Move,
    /// The predicted value for the side to move, if the model gives one.
    pub value: Option<f32>,
    /// Every legal move, with its probability.
    pub probabilities: Vec<(Move, f32)>,
}

impl MovePrediction {
    /// The prediction that chooses the most probable move, the earliest among equals. There is
    /// none without a move.
    pub fn new(id: String, probabilities: Vec<(Move, f32)>, value: Option<f32>) -> Option<Self> {
        let best = probabilities.iter().max_by(|a, b| a.1.total_cmp(&b.1).then(b.0.cmp(&a.0)))?;
        Some(Self { id, choice: best.0, value, probabilities })
    }

    /// The probability of a move; 0 if it is not listed.
    pub fn probability(&self, of: Move) -> f32 {
        self.probabilities.iter().find(|entry| entry.0 == of).map_or(0.0, |entry| entry.1)
    }

    /// Reads a whole table. This checks its shape only; see [`MovePrediction::violations`].
    pub fn read(path: &Path) -> Result<Vec<Self>, StageError> {
        let reader = TableReader::open(path)?;
        let mut rows = Self::from_table(&reader.empty())?;
        for part in reader.parts()? {
            rows.extend(Self::from_table(&part?)?);
        }
        Ok(rows)
    }

    fn from_table(table: &Table) -> Result<Vec<Self>, StageError> {
        let (ids, choices) = (table.get::<&str>("id")?, table.get::<&str>("move")?);
        let moves = table.get::<Vec<&str>>("legal_moves")?;
        let shares = table.get::<Vec<f32>>("probabilities")?;
        let values = optional_values(table)?;
        let parse = |text: &str| {
            let unknown = || StageError::new(format!("{} is not a chess move", quoted(text)));
            Move::from_text(text).ok_or_else(unknown)
        };
        let read = |row: usize| {
            if moves[row].len() != shares[row].len() {
                return Err(StageError::new("`legal_moves` and `probabilities` differ in length"));
            }
            let pairs = moves[row].iter().zip(&shares[row]);
            let pairs = pairs.map(|(text, share)| parse(text).map(|listed| (listed, *share)));
            Ok(Self {
                id: ids[row].to_owned(),
                choice: parse(choices[row])?,
                value: values[row],
                probabilities: pairs.collect::<Result<_, _>>()?,
            })
        };
        let place = |row: usize| format!("prediction {}", quoted(ids[row]));
        (0..table.rows()).map(|row| read(row).map_err(|error| error.at(place(row)))).collect()
    }

    /// The table that holds `rows`.
    pub fn to_table(rows: &[Self]) -> Result<Table, StageError> {
        let entries = || rows.iter().map(|row| row.probabilities.iter());
        let moves = entries().map(|row| row.map(|entry| entry.0.as_str()).collect::<Vec<_>>());
        let shares = entries().map(|row| row.map(|entry| entry.1).collect::<Vec<_>>());
        Ok(Table::new([
            ("id", column(rows.iter().map(|row| row.id.as_str()))),
            ("move", column(rows.iter().map(|row| row.choice.as_str()))),
            ("value", column(rows.iter().map(|row| row.value))),
            ("legal_moves", column(moves)),
            ("probabilities", column(shares)),
        ])?)
    }

    /// Writes a whole table.
    pub fn write(rows: &[Self], path: &Path) -> Result<(), StageError> {
        Ok(Self::to_table(rows)?.write(path)?)
    }

    /// The invariants that `predictions` break, one sentence each. Every position of `data` has
    /// exactly one prediction, in any order; it lists exactly the legal moves; its probabilities
    /// are from 0 to 1 and sum to 1; its move is the most probable; its value is finite.
    pub fn violations(predictions: &[Self], data: &[LabelledPosition]) -> Vec<String> {
        Self::join(predictions, data).err().unwrap_or_default()
    }

    /// The prediction for each row of `data`, in its order, or the violations.
    pub(crate) fn join<'a>(
        predictions: &'a [Self],
        data: &[LabelledPosition],
    ) -> Result<Vec<&'a Self>, Vec<String>> {
        let mut faults = BTreeMap::<&str, (usize, &str)>::new();
        let mut note = |fault, id| faults.entry(fault).or_insert((0, id)).0 += 1;
        let mut by_id = BTreeMap::new();
        for prediction in predictions {
            if by_id.insert(prediction.id.as_str(), prediction).is_some() {
                note("a position has more than one prediction", prediction.id.as_str());
            }
        }
        let mut joined = Vec::with_capacity(data.len());
        for row in data {
            match by_id.remove(row.id.as_str()).map(|found| (found, found.fault(row))) {
                Some((found, None)) => joined.push(found),
                Some((_, Some(fault))) => note(fault, &row.id),
                None => note("a position has no prediction", &row.id),
            }
        }
        for id in by_id.into_keys() {
            note("a prediction is for no position of the data", id);
        }
        let sentence = |(fault, (count, id)): (&str, (usize, &str))| match count {
            1 => format!("{fault}: {}", quoted(id)),
            _ => format!("{fault}: {} and {} more", quoted(id), count - 1),
        };
        if faults.is_empty() { Ok(joined) } else { Err(faults.into_iter().map(sentence).collect()) }
    }

    fn fault(&self, row: &LabelledPosition) -> Option<&'static str> {
        let legal = row.position.legal_moves();
        let mut listed: Vec<Move> = self.probabilities.iter().map(|entry| entry.0).collect();
        listed.sort_unstable();
        let shares = || self.probabilities.iter().map(|entry| entry.1);
        let chosen = self.probability(self.choice);
        Some(if !legal.contains(&self.choice) {
            "a predicted move is not legal"
        } else if listed != legal {
            "a prediction does not list exactly the legal moves"
        } else if !shares().all(|share| (0.0..=1.0).contains(&share)) {
            "a probability is not a number from 0 to 1"
        } else if (shares().map(f64::from).sum::<f64>() - 1.0).abs() > SUM_TOLERANCE {
            "a prediction's probabilities do not sum to 1"
        } else if shares().any(|share| share > chosen) {
            "a predicted move is not the most probable one"
        } else if self.value.is_some_and(|value| !value.is_finite()) {
            "a predicted value is not finite"
        } else {
            return None;
        })
    }
}
