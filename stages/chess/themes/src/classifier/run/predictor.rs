//! A classifier's answers.

use arbiter_artifacts::table::{Table, TableReader, TableWriter};
use arbiter_learn::layers::operations::{Activation, activate};
use arbiter_learn::{Compute, Model, Network, Weights, download};
use arbiter_stage::{Context, StageError};
use arbiter_tables::quoted;

use super::learn::{ClassifierNetwork, Logits};
use crate::{Input, LabelPrediction, Question};

/// The most puzzles that go through the network together.
const BLOCK: usize = 64;
/// The rows that are written together.
const WRITTEN_TOGETHER: usize = 1 << 12;

/// A classifier of themes and openings, loaded on a device.
pub struct LabelPredictor {
    network: ClassifierNetwork,
    weights: Weights,
    compute: Compute,
}

impl LabelPredictor {
    /// Loads `model` on `compute`'s device.
    pub fn new(model: &Model, compute: Compute) -> Result<Self, StageError> {
        let Some(classifier) = model.architecture() else {
            return Err(StageError::new("the model does not give themes"));
        };
        let network = ClassifierNetwork::new(classifier);
        let load = || Weights::load(network.tensors(), &model.checkpoint.tensors, compute.device());
        let weights = compute.run(load)?;
        Ok(Self { network, weights, compute })
    }

    /// What it sees of a puzzle.
    pub fn input(&self) -> Input {
        self.network.input
    }

    /// A prediction for each question, under the id beside it. None depends on the
    /// other questions.
    pub fn predict<'a>(
        &'a self,
        questions: &[(&'a str, Question)],
    ) -> Result<Vec<LabelPrediction<'a>>, StageError> {
        self.compute
            .map_blocks(questions.chunks(BLOCK).collect(), |block| self.predict_block(block))
    }

    fn predict_block<'a>(
        &'a self,
        block: &[(&'a str, Question)],
    ) -> Result<Vec<LabelPrediction<'a>>, StageError> {
        let place = |id: &str, error: StageError| error.at(format_args!("puzzle {}", quoted(id)));
        let seen =
            block.iter().map(|(id, it)| self.network.see(it, false).map_err(|e| place(id, e)));
        let seen = seen.collect::<Result<Vec<_>, _>>()?;
        let labels = &self.network.labels;
        let mut all = vec![vec![0.0; labels.size()]; block.len()];
        let outputs = self.network.outputs(&self.weights.inference(), seen.iter());
        // By the label's place: how many towers have judged it.
        let mut votes = vec![0.0_f32; labels.size()];
        for Logits { rows, first, values } in outputs.labels {
            let width = values.dims()[1];
            let votes = &mut votes[first..][..width];
            votes.iter_mut().for_each(|count| *count += 1.0);
            let probabilities = download(activate(values, Activation::Sigmoid))?;
            for (row, probabilities) in rows.into_iter().zip(probabilities.chunks(width)) {
                let means = all[row][first..].iter_mut().zip(&*votes);
                for ((mean, votes), probability) in means.zip(probabilities) {
                    *mean += (probability - *mean) / votes;
                }
            }
        }
        let prediction = |((id, _), all): (&(&'a str, Question), Vec<f32>)| {
            if all.iter().any(|probability| probability.is_nan()) {
                return Err(place(id, StageError::new("it makes the model overflow")));
            }
            Ok(LabelPrediction::new(id, labels.labels().zip(all)))
        };
        block.iter().zip(all).map(prediction).collect()
    }

    fn predict_rows(&self, rows: &Table) -> Result<Table, StageError> {
        let questions = Question::map_rows(rows, Ok)?;
        let questions = Vec::from_iter(rows.get::<&str>("id")?.into_iter().zip(questions));
        LabelPrediction::to_table(&self.predict(&questions)?, self.input())
    }
}

pub(super) fn predict_table(model: &Model, context: &Context) -> Result<(), StageError> {
    let in_data = |error: StageError| error.at("`data`");
    let reader = TableReader::open(context.input("data")?).map_err(|it| in_data(it.into()))?;
    let predictor = LabelPredictor::new(model, Compute::new(&context.device, context.cores)?)?;
    let like = predictor.predict_rows(&reader.empty()).map_err(in_data)?;
    let (mut writer, mut done) = (TableWriter::create(context.output("predictions")?, &like)?, 0);
    for part in reader.parts()? {
        let part = part?;
        for start in (0..part.rows()).step_by(WRITTEN_TOGETHER) {
            let rows = part.slice(start, WRITTEN_TOGETHER);
            writer.append(&predictor.predict_rows(&rows).map_err(in_data)?)?;
            done += rows.rows() as u64;
            context.advance(done, reader.rows() as u64)?;
        }
    }
    Ok(writer.finish()?)
}
