//! A model's choice of move.

use arbiter_artifacts::printable;
use arbiter_artifacts::table::{TableReader, TableWriter};
use arbiter_chess::{LabelledPosition, MovePrediction, Position};
use arbiter_learn::{Architecture, Compute, Model, Pass, Weights};
use arbiter_stage::{Context, StageError};

use crate::answers::not_a_student;
use crate::student::VALUE_LOSS;
use crate::{Ranker, Solver, Student};

/// The most positions that go through the network together.
const BLOCK: usize = 64;
/// The rows that are written together, whatever the row groups of the data.
const WRITTEN_TOGETHER: usize = 1 << 13;

/// A network that chooses moves. What it makes of a position does not depend on the others.
pub(crate) trait Judge: Send + Sync {
    /// Judges one or more positions, each of which has a legal move.
    fn judge(&self, pass: &Pass, positions: &[&Position]) -> Result<Judgement, StageError>;
}

/// What a network makes of some positions.
pub(crate) struct Judgement {
    /// Rows of one length, which each start with a logit for each legal move.
    pub(crate) logits: Vec<f32>,
    pub(crate) values: Option<Vec<f32>>,
}

/// A model that chooses moves, loaded on a device.
pub struct MovePredictor {
    network: Box<dyn Judge>,
    has_learned_values: bool,
    temperature: Option<f64>,
    weights: Weights,
    compute: Compute,
}

impl MovePredictor {
    /// Loads `model` on `compute`'s device.
    pub fn new(model: &Model, compute: Compute) -> Result<Self, StageError> {
        let load = || Weights::load(model.tensors(), &model.checkpoint.tensors, compute.device());
        let weights = compute.run(load)?;
        let network = judge::<Student>(model).or_else(|| judge::<Ranker>(model));
        let network = network.or_else(|| judge::<Solver>(model)).ok_or_else(not_a_student)?;
        let has_learned_values =
            !model.checkpoint.header.untrained.iter().any(|it| it == VALUE_LOSS);
        Ok(Self { network, has_learned_values, temperature: None, weights, compute })
    }

    /// The same model, giving probabilities as [`MovePrediction::tempered`] leaves them, if there is
    /// a temperature.
    pub fn with_temperature(self, temperature: Option<f64>) -> Self {
        Self { temperature, ..self }
    }

    /// A prediction for each position, under the id beside it. A position with no legal move is an
    /// error.
    pub fn predict(
        &self,
        positions: &[(&str, &Position)],
    ) -> Result<Vec<MovePrediction>, StageError> {
        self.compute
            .map_blocks(positions.chunks(BLOCK).collect(), |block| self.predict_block(block))
    }

    fn predict_block(
        &self,
        block: &[(&str, &Position)],
    ) -> Result<Vec<MovePrediction>, StageError> {
        let fault = |id, what| StageError::new(format!("position `{}` {what}", printable(id)));
        let positions: Vec<&Position> = block.iter().map(|(_, position)| *position).collect();
        let legal: Vec<_> = positions.iter().map(|position| position.legal_moves()).collect();
        if let Some(row) = legal.iter().position(Vec::is_empty) {
            return Err(fault(block[row].0, "has no legal move: it is mate or stalemate"));
        }
        let Judgement { logits, values } =
            self.network.judge(&self.weights.inference(), &positions)?;
        let rows = legal.into_iter().zip(logits.chunks(logits.len() / block.len())).enumerate();
        rows.map(|(row, (legal, logits))| {
            let (id, logits) = (block[row].0, &logits[..legal.len()]);
            let value =
                values.as_ref().filter(|_| self.has_learned_values).map(|values| values[row]);
            if !logits.iter().chain(&value).all(|number| number.is_finite()) {
                return Err(fault(id, "makes the model overflow"));
            }
            let probabilities = legal.into_iter().zip(softmax(logits)).collect();
            let prediction = MovePrediction::new(id.to_owned(), probabilities, value)
                .expect("the position has a legal move");
            Ok(match self.temperature {
                Some(temperature) => prediction.tempered(temperature),
                None => prediction,
            })
        })
        .collect()
    }
}

fn judge<A: Architecture + Judge + Clone>(model: &Model) -> Option<Box<dyn Judge>> {
    Some(Box::new(model.architecture::<A>()?.clone()))
}

fn softmax(logits: &[f32]) -> Vec<f32> {
    let greatest = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let odds: Vec<f32> = logits.iter().map(|logit| libm::expf(logit - greatest)).collect();
    let sum: f64 = odds.iter().copied().map(f64::from).sum();
    odds.into_iter().map(|odds| (f64::from(odds) / sum) as f32).collect()
}

pub(crate) fn predict_table(model: &Model, context: &Context) -> Result<(), StageError> {
    let in_data = |error: StageError| error.at("`data`");
    let reader = TableReader::open(context.input("data")?).map_err(|e| in_data(e.into()))?;
    let predictor = MovePredictor::new(model, Compute::new(&context.device, context.cores)?)?;
    let like = MovePrediction::to_table(&[])?;
    let mut writer = TableWriter::create(context.output("predictions")?, &like)?;
    let (mut done, total) = (0, reader.rows() as u64);
    let mut write = |rows: &[LabelledPosition]| {
        let positions: Vec<_> = rows.iter().map(|row| (&*row.id, &row.position)).collect();
        writer.append(&MovePrediction::to_table(&predictor.predict(&positions)?)?)?;
        done += rows.len() as u64;
        context.advance(done, total)
    };
    let mut waiting = LabelledPosition::from_table(&reader.empty()).map_err(in_data)?;
    for part in reader.parts()? {
        waiting.extend(LabelledPosition::from_table(&part?).map_err(in_data)?);
        let whole = waiting.len() - waiting.len() % WRITTEN_TOGETHER;
        waiting[..whole].chunks(WRITTEN_TOGETHER).try_for_each(&mut write)?;
        waiting.drain(..whole);
    }
    write(&waiting)?;
    Ok(writer.finish()?)
}
