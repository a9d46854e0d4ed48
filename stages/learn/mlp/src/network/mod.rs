//! Running a tabular model: its forward pass, its loss, and its predictions.

mod examples;

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use arbiter_artifacts::checkpoint::Checkpoint;
use arbiter_artifacts::table::{Table, TableWriter};
use arbiter_learn::burn::tensor::Tensor;
use arbiter_learn::layers::Linear;
use arbiter_learn::layers::operations::{
    Activation, activate, add, constant, cross_entropy, multiply, scale, subtract, sum_of_squares,
};
use arbiter_learn::{
    Architecture, Compute, Declared, Loss, Model, Network, Pass, Runnable, Train, Weights,
    count_rows, download, fit,
};
use arbiter_stage::{Context, StageError};
use arbiter_tables::{ReadOptions, quoted};
use examples::Example;

use crate::architecture::Mlp;
use crate::cells::Part;
use crate::encoding::Target;
use crate::predictions;

/// The most rows that go through the network together in a prediction.
const BLOCK: usize = 1024;
/// The most cells that training holds in memory: 8 GiB of them.
const MOST_HELD_CELLS: usize = 1 << 31;

struct Perceptron<'a> {
    mlp: &'a Mlp,
    layers: Vec<Linear>,
    gain: f64,
}

impl<'a> Perceptron<'a> {
    fn new(mlp: &'a Mlp) -> Self {
        Self { mlp, layers: mlp.layers(), gain: mlp.gain() }
    }

    /// Each row's logits, or its scaled number.
    fn forward(&self, pass: &Pass, examples: &[&Example]) -> Tensor<2> {
        let (encoding, first) = (&self.mlp.encoding, &self.layers[0]);
        examples::prefetch(examples);
        let output = if encoding.categories.is_empty() {
            let rows: Vec<&[f32]> = examples.iter().map(|example| &*example.numbers).collect();
            let inputs = constant(rows.concat(), [rows.len(), rows[0].len()], pass.device());
            first.forward(pass, inputs)
        } else {
            first.forward_sparse(pass, encoding.sparse(examples))
        };
        let gained =
            |it: Tensor<2>| if self.gain == 1.0 { it } else { scale(it, self.gain as f32) };
        self.layers[1..].iter().fold(gained(output), |output, layer| {
            gained(layer.forward(pass, activate(output, Activation::Relu)))
        })
    }

    /// `strength` times `l2` times the sum of the weights' squares, shared among the training rows.
    fn penalty(&self, pass: &Pass, strength: f64) -> Tensor<1> {
        let factor = strength * self.mlp.l2 * self.gain * self.gain / self.mlp.encoding.rows as f64;
        let each = self.layers.iter().map(|it| sum_of_squares(it.weight(pass), factor as f32));
        each.reduce(add).expect("there is an output layer")
    }
}

impl Network for Perceptron<'_> {
    type Example = Example;
    const EXACT: bool = true;

    fn tensors(&self) -> Vec<Declared> {
        self.mlp.declared()
    }

    fn examples(&self, rows: &Table) -> Result<Vec<Example>, StageError> {
        self.examples_from(0, rows)
    }

    fn examples_from(&self, first: usize, table: &Table) -> Result<Vec<Example>, StageError> {
        let encoding = &self.mlp.encoding;
        encoding.examples_of(&Part { table, first, id: encoding.id.as_deref() })
    }

    fn loss(&self, pass: &Pass, examples: &[&Example]) -> Loss {
        let (outputs, rows) = (self.forward(pass, examples), examples.len());
        let targets = examples.iter().map(|example| example.target);
        let is_penalised = pass.training() && self.mlp.l2 > 0.0;
        let (error, penalty) = match self.mlp.encoding.target {
            Target::Class(_) => {
                let classes: Vec<u32> = targets.map(|class| class as u32).collect();
                let error = cross_entropy(outputs, &classes, &vec![1.0 / rows as f32; rows]);
                (error, is_penalised.then(|| self.penalty(pass, 0.25)))
            }
            Target::Number(_) => {
                let targets = constant(targets.collect(), [rows, 1], pass.device());
                let misses = subtract(outputs, targets);
                let error = sum_of_squares(misses, 1.0 / rows as f32);
                // A prior on the weights counts in proportion to the noise, for which the error
                // stands. An exact relation is thus learned exactly.
                let noise = error.clone().detach();
                (error, is_penalised.then(|| multiply(self.penalty(pass, 10.0), noise)))
            }
        };
        Loss::mean(penalty.into_iter().fold(error, add), rows)
    }
}

impl Runnable for Mlp {
    fn train(
        &self,
        start: Checkpoint,
        options: &Train,
        context: &Context,
    ) -> Result<(), StageError> {
        let (encoding, rows) = (&self.encoding, count_rows(context.input("data")?, "data")?);
        if start.header.step == 0
            && crate::survey::digest(context.input("data")?)? != encoding.table
        {
            return Err(StageError::new(format!(
                "the model's scaling and categories were fitted on {} rows of another table than \
                 `data`, so other rows could leak into training",
                encoding.rows
            ))
            .with_hint("wire the same table to `table` of `model.mlp` and to `data` here"));
        }
        let most_rows = MOST_HELD_CELLS / (encoding.dense_width() + encoding.categories.len());
        if rows.min(options.shuffle_rows) > most_rows {
            return Err(StageError::new("the rows that are shuffled together need over 8 GiB")
                .with_hint(format!("set `shuffle_rows: {most_rows}` or fewer")));
        }
        fit(&Perceptron::new(self), start, options, context)
    }

    fn predict(&self, model: &Model, context: &Context) -> Result<(), StageError> {
        let in_data = |error: StageError| error.at("`data`");
        let predictor = TablePredictor::new(model, Compute::new(&context.device, context.cores)?)?;
        let predictor = predictor.expect("the model is of this family");
        let parts = predictor.predict(context.input("data")?, &ReadOptions::default());
        let mut parts = parts.map_err(in_data)?;
        let like = parts.next().expect("the first part is always there").map_err(in_data)?;
        let mut writer = TableWriter::create(context.output("predictions")?, &like)?;
        for part in parts {
            writer.append(&part.map_err(in_data)?)?;
            if context.monitor.interrupted() {
                return Err(StageError::Interrupted);
            }
        }
        predictor.unseen().iter().for_each(|note| context.monitor.note("unseen_categories", note));
        Ok(writer.finish()?)
    }
}

/// A tabular model, loaded on a device.
pub struct TablePredictor<'a> {
    network: Perceptron<'a>,
    weights: Weights,
    compute: Compute,
    /// For each category, the rows so far whose value no training row had.
    unseen: Vec<AtomicUsize>,
}

impl<'a> TablePredictor<'a> {
    /// Loads `model` on `compute`'s device, unless it is of another family.
    pub fn new(model: &'a Model, compute: Compute) -> Result<Option<Self>, StageError> {
        let Some(mlp) = model.architecture::<Mlp>() else { return Ok(None) };
        let load = || Weights::load(mlp.declared(), &model.checkpoint.tensors, compute.device());
        let unseen = mlp.encoding.categories.iter().map(|_| AtomicUsize::new(0)).collect();
        Ok(Some(Self {
            network: Perceptron::new(mlp),
            weights: compute.run(load)?,
            compute,
            unseen,
        }))
    }

    /// A sentence on the categories in the rows so far that no training row had, if there were any.
    pub fn unseen(&self) -> Option<String> {
        let counts = self.unseen.iter().map(|count| count.load(Ordering::Relaxed));
        let columns = counts.zip(&self.network.mlp.encoding.categories).filter(|it| it.0 > 0);
        let each = columns.take(20).map(|(count, it)| format!("{count} in {}", quoted(&it.column)));
        let all = each.reduce(|all, next| format!("{all}, {next}"))?;
        Some(format!("values that no training row had count as their column's average: {all}"))
    }

    /// The predictions for a table in any format, a part at a time. The first part has no rows.
    pub fn predict(
        &self,
        path: &Path,
        options: &ReadOptions,
    ) -> Result<impl Iterator<Item = Result<Table, StageError>> + use<'_, 'a>, StageError> {
        let rows = predictions::open(&self.network.mlp.encoding, path, options)?;
        let mut first = 0;
        Ok(std::iter::once(Ok(rows.empty().clone())).chain(rows).map(move |table| {
            let (table, before) = (table?, first);
            first += table.rows();
            self.predict_part(&table, before)
        }))
    }

    fn predict_part(&self, table: &Table, first: usize) -> Result<Table, StageError> {
        let encoding = &self.network.mlp.encoding;
        // A table without rows gets a block too, in which its columns are checked.
        let starts = (0..table.rows().max(1)).step_by(BLOCK).collect();
        let values = self.compute.map_blocks(starts, |start| {
            let table = &table.slice(start, BLOCK);
            self.predict_block(&Part { table, first: first + start, id: encoding.id.as_deref() })
        })?;
        predictions::table(encoding, table, &values)
    }

    /// Each row's probabilities, or its number.
    fn predict_block(&self, part: &Part) -> Result<Vec<f64>, StageError> {
        let encoding = &self.network.mlp.encoding;
        let examples = encoding.inputs_of(part)?;
        if examples.is_empty() {
            return Ok(Vec::new());
        }
        for category in examples.iter().flat_map(Example::unseen) {
            self.unseen[category].fetch_add(1, Ordering::Relaxed);
        }
        let outputs = self.network.forward(&self.weights.inference(), &Vec::from_iter(&examples));
        let mut values: Vec<f64> = download(outputs)?.into_iter().map(f64::from).collect();
        for (row, values) in values.chunks_exact_mut(encoding.outputs()).enumerate() {
            match &encoding.target {
                Target::Number(number) => values[0] = values[0] * number.deviation + number.mean,
                Target::Class(_) => softmax(values),
            }
            if !values.iter().all(|value| value.is_finite()) {
                return Err(StageError::new(format!(
                    "{} makes the model overflow",
                    part.place(row)
                )));
            }
        }
        Ok(values)
    }
}

fn softmax(logits: &mut [f64]) {
    let greatest = logits.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    logits.iter_mut().for_each(|logit| *logit = libm::exp(*logit - greatest));
    let total = arbiter_stats::sum(logits.iter().copied());
    logits.iter_mut().for_each(|odds| *odds /= total);
}
