//! A model's choice of move.

use arbiter_artifacts::printable;
use arbiter_artifacts::table::{TableReader, TableWriter};
use arbiter_chess::{LabelledPosition, MovePrediction, Position};
use arbiter_stage::{Context, StageError};

use crate::student::{Judgement, View};
use crate::{Architecture, Compute, Model, Student, Weights};

/// The positions that go through the network together. A matrix kernel is chosen by its operands'
/// shapes, so a shorter block is padded to this, lest a row's bits depend on its company.
const BLOCK: usize = 64;
/// The rows that are written together, whatever the row groups of the data.
const WRITTEN_TOGETHER: usize = 1 << 13;

/// A model that chooses moves, loaded on a device.
pub struct MovePredictor {
    student: Student,
    weights: Weights,
    compute: Compute,
}

impl MovePredictor {
    /// Loads `model` on `compute`'s device.
    pub fn new(model: Model, compute: Compute) -> Result<Self, StageError> {
        let declared = model.architecture.tensors();
        let load = || Weights::load(declared, &model.checkpoint.tensors, compute.device());
        let weights = compute.run(load)?;
        let Architecture::Student(student) = model.architecture else {
            return Err(StageError::new("the model does not choose moves"));
        };
        Ok(Self { student, weights, compute })
    }

    /// A prediction for each position, under the id beside it. A position with no legal move is an
    /// error.
    pub fn predict(
        &self,
        positions: &[(&str, &Position)],
    ) -> Result<Vec<MovePrediction>, StageError> {
        self.compute.run(|| {
            let blocks = positions.chunks(BLOCK).collect();
            let blocks = self.compute.map_on_device(blocks, |block| self.predict_block(block));
            Ok(blocks.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
        })
    }

    fn predict_block(
        &self,
        block: &[(&str, &Position)],
    ) -> Result<Vec<MovePrediction>, StageError> {
        let views: Vec<View> = block.iter().map(|(_, position)| View::of(position)).collect();
        let padded: Vec<&View> = views.iter().cycle().take(BLOCK).collect();
        let judgements = self.student.judge(&self.weights.inference(), &padded)?;
        let rows = block.iter().zip(&views).zip(judgements);
        rows.map(|(((id, _), view), Judgement { logits, value })| {
            let fault = |what| StageError::new(format!("position `{}` {what}", printable(id)));
            if !logits.iter().chain([&value]).all(|number| number.is_finite()) {
                return Err(fault("makes the model overflow"));
            }
            let probabilities = view.legal.iter().copied().zip(softmax(&logits)).collect();
            MovePrediction::new((*id).to_owned(), probabilities, Some(value))
                .ok_or_else(|| fault("has no legal move: it is mate or stalemate"))
        })
        .collect()
    }
}

fn softmax(logits: &[f32]) -> Vec<f32> {
    let greatest = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let odds: Vec<f32> = logits.iter().map(|logit| libm::expf(logit - greatest)).collect();
    let sum: f64 = odds.iter().copied().map(f64::from).sum();
    odds.into_iter().map(|odds| (f64::from(odds) / sum) as f32).collect()
}

pub(crate) fn predict_table(model: Model, context: &Context) -> Result<(), StageError> {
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
