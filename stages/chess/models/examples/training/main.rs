//! Arbiter's side of `bench/training` and `checks/torch`: runs one workload and prints JSON.

mod networks;

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use arbiter_artifacts::Digest;
use arbiter_artifacts::checkpoint::{Checkpoint, FORMAT, Header};
use arbiter_artifacts::table::Table;
use arbiter_chess::{LabelledPosition, Position};
use arbiter_models::{
    Compute, Network, Student, Tensors, Train, Trainer, Weights, draw_tensors, fit,
};
use arbiter_stage::{Context, Progress, StageError, Stream};
use clap::{Parser, Subcommand, ValueEnum};
use networks::{Sequence, Tagger};
use serde_json::{Value, json};

/// The allocator of the `arbiter` binary.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Outcome<T> = Result<T, Box<dyn Error>>;

#[derive(Parser)]
struct Arguments {
    workload: Workload,
    /// Where the workload's files are.
    folder: PathBuf,
    /// The parameters of the kind `train`, as JSON.
    #[arg(long, default_value = "{}")]
    options: String,
    #[arg(long, default_value = "cpu")]
    device: String,
    #[arg(long, default_value_t = 2)]
    cores: usize,
    #[command(subcommand)]
    task: Task,
}

#[derive(Clone, Copy, ValueEnum)]
enum Workload {
    Student,
    Residual,
    Transformer,
    Assorted,
    /// The model in `start.safetensors` and the rows in `data.parquet`, which a plan has made.
    Planned,
}

#[derive(Subcommand)]
enum Task {
    /// Writes `start.safetensors`, `data.parquet`, and the same rows for PyTorch in `data.json`.
    Prepare { rows: usize },
    /// Trains into `checkpoint.safetensors`, and times the steps after the first `untimed`.
    Train { untimed: u64 },
    /// Times the loss of a batch without gradients.
    Infer { untimed: u64 },
    /// Steps on all rows at once. Writes the first step's gradients, and the tensors after the last.
    Step,
}

#[expect(clippy::print_stdout, reason = "this is the program's result")]
fn main() -> Outcome<()> {
    let arguments = Arguments::parse();
    let report = match arguments.workload {
        Workload::Student => arguments.run(&Student::Gru, positions),
        Workload::Residual => arguments.run_tagger(&Tagger::residual()),
        Workload::Transformer => arguments.run_tagger(&Tagger::transformer()),
        Workload::Assorted => arguments.run_tagger(&Tagger::assorted(0.0)),
        Workload::Planned => arguments.run_planned(),
    };
    println!("{}", report?);
    Ok(())
}

impl Arguments {
    fn run_tagger(&self, tagger: &Tagger) -> Outcome<Value> {
        self.run(tagger, |rows| {
            let sequences = tagger.sequences(rows);
            Ok((Sequence::to_table(&sequences)?, json!(sequences)))
        })
    }

    fn run_planned(&self) -> Outcome<Value> {
        match self.task {
            Task::Prepare { rows } => {
                let table = Table::read(&self.data())?;
                table
                    .take(&Vec::from_iter((0..table.rows()).cycle().take(rows)))?
                    .write(&self.data())?;
                Ok(json!({ "rows": rows }))
            }
            Task::Train { untimed } => self.train(untimed, |options, context| {
                let mut kinds = arbiter_models::kinds().into_iter();
                let kind = kinds.find(|it| it.declaration().name == "train").ok_or("no `train`")?;
                let stage = kind.configure(&serde_json::from_value(json!(options))?);
                Ok(stage.map_err(|problems| format!("{problems:?}"))?.run(context)?)
            }),
            _ => Err("a planned model can only be prepared and trained".into()),
        }
    }

    fn run<N: Network>(
        &self,
        network: &N,
        draw: impl Fn(usize) -> Outcome<(Table, Value)>,
    ) -> Outcome<Value> {
        let options: Train = serde_json::from_str(&self.options)?;
        match self.task {
            Task::Prepare { rows } => {
                let (table, plain) = draw(rows)?;
                table.write(&self.data())?;
                fs::write(self.folder.join("data.json"), plain.to_string())?;
                write(draw_tensors(&network.tensors(), 0), &self.folder.join("start.safetensors"))?;
                Ok(json!({ "rows": rows }))
            }
            Task::Train { untimed } => self.train(untimed, |options, context| {
                Ok(fit(network, self.start()?, options, context)?)
            }),
            Task::Infer { untimed } => self.infer(network, &options, untimed),
            Task::Step => self.step(network, &options),
        }
    }

    fn data(&self) -> PathBuf {
        self.folder.join("data.parquet")
    }

    fn start(&self) -> Outcome<Checkpoint> {
        Ok(Checkpoint::read(&self.folder.join("start.safetensors"))?)
    }

    fn train(
        &self,
        untimed: u64,
        fit: impl FnOnce(&Train, &Context) -> Outcome<()>,
    ) -> Outcome<Value> {
        // Writing a checkpoint waits for the device, so no work is left over at these steps or the last.
        let options =
            Train { keep: vec![untimed, untimed + 1], ..serde_json::from_str(&self.options)? };
        let clock = Arc::new(Clock::default());
        let mut context = Context::new(Digest::of(b""))
            .reading("model", self.folder.join("start.safetensors"), Vec::new())
            .reading("data", self.data(), Vec::new())
            .writing(&options.ports(), &self.folder);
        context.outputs.insert("checkpoint".to_owned(), self.folder.join("checkpoint.safetensors"));
        (context.device, context.cores, context.monitor) =
            (self.device.clone(), self.cores, clock.clone());
        fit(&options, &context)?;
        Ok(json!({ "seconds": clock.mean_without_checkpoint(untimed)? }))
    }

    fn infer<N: Network>(&self, network: &N, options: &Train, untimed: u64) -> Outcome<Value> {
        let (examples, tensors) =
            (network.examples(&Table::read(&self.data())?)?, self.start()?.tensors);
        let examples: Vec<_> = examples.iter().collect();
        let (compute, clock, steps) = (
            Compute::new(&self.device, self.cores)?,
            Clock::default(),
            options.budget(examples.len())?,
        );
        let loss = compute.run(|| {
            let weights = Weights::load(network.tensors(), &tensors, compute.device())?;
            let mut first = None;
            for (step, batch) in (1..=steps).zip(examples.chunks(options.batch).cycle()) {
                let shards = batch.chunks(options.batch.div_ceil(options.shards)).collect();
                let losses = compute.map_on_device(shards, |rows| {
                    let loss = network.loss(&weights.inference(), rows);
                    f64::from(loss.total.into_scalar::<f32>()) * loss.weight
                });
                first.get_or_insert(losses.iter().sum::<f64>() / batch.len() as f64);
                clock.progress(step, steps);
            }
            Ok(first)
        })?;
        Ok(json!({ "seconds": clock.mean_after(untimed)?, "loss": loss }))
    }

    fn step<N: Network>(&self, network: &N, options: &Train) -> Outcome<Value> {
        let (examples, tensors) =
            (network.examples(&Table::read(&self.data())?)?, self.start()?.tensors);
        let examples: Vec<_> = examples.iter().collect();
        let (compute, steps) =
            (Compute::new(&self.device, self.cores)?, options.budget(examples.len())?);
        let (gradients, after, losses) = compute.run(|| {
            let mut trainer = Trainer::new(network, &tensors, options, steps, &compute)?;
            let gradients = trainer.gradients(&examples)?;
            (0..steps).try_for_each(|_| trainer.step(&examples))?;
            let losses: Vec<f32> = trainer.records()?.iter().map(|record| record.loss).collect();
            Ok::<_, StageError>((gradients, trainer.tensors()?, losses))
        })?;
        write(gradients, &self.folder.join("gradients.safetensors"))?;
        write(after, &self.folder.join("after.safetensors"))?;
        Ok(json!({ "losses": losses }))
    }
}

fn write(tensors: Tensors, path: &Path) -> Outcome<()> {
    let (architecture, vocabulary, lineage) = (Value::Null, Value::Null, Digest::of(b""));
    let header = Header {
        format: FORMAT,
        architecture,
        vocabulary,
        lineage,
        step: 0,
        untrained: Vec::new(),
    };
    Ok(Checkpoint { header, tensors }.write(path)?)
}

/// Positions from random games, each labelled with the move played and a random value.
fn positions(count: usize) -> Outcome<(Table, Value)> {
    let mut stream = Stream::new(0, "positions", 0);
    let (mut rows, mut plain) = (Vec::new(), Vec::new());
    let mut position = Position::default();
    for index in 0..count {
        if index % 40 == 0 || position.is_over() {
            position = Position::default();
        }
        let legal = position.legal_moves();
        let (label, value) =
            (legal[stream.below(legal.len())], (2.0 * stream.uniform() - 1.0) as f32);
        let legal: Vec<_> = legal.iter().map(|legal| legal.index()).collect();
        plain.push(json!({ "inputs": position.sparse_inputs(), "legal": legal, "move": label.index(), "value": value }));
        let (id, game) = (index.to_string(), (index / 40).to_string());
        rows.push(LabelledPosition {
            id,
            game,
            position: position.clone(),
            label,
            value: Some(value),
        });
        position.play(label)?;
    }
    Ok((LabelledPosition::to_table(&rows)?, Value::Array(plain)))
}

/// When each step ended.
#[derive(Default)]
struct Clock(Mutex<Vec<Instant>>);

impl Progress for Clock {
    #[expect(clippy::disallowed_methods, reason = "a benchmark reads the clock")]
    fn progress(&self, _done: u64, _total: u64) {
        self.0.lock().expect("nothing panics while holding it").push(Instant::now());
    }
}

impl Clock {
    /// The mean step, given that the step after `untimed` and the last each wrote a checkpoint.
    fn mean_without_checkpoint(&self, untimed: u64) -> Outcome<f64> {
        let ends = self.0.lock().expect("nothing panics while holding it");
        match (untimed as usize).checked_sub(1).and_then(|last| ends.get(last..)) {
            Some(timed @ [start, first, _, .., last]) => {
                let [one, rest] = [*first - *start, *last - *first].map(|it| it.as_secs_f64());
                Ok((rest - one) / (timed.len() - 3) as f64)
            }
            _ => Err("there must be at least one untimed step, and three after it".into()),
        }
    }

    fn mean_after(&self, untimed: u64) -> Outcome<f64> {
        let ends = self.0.lock().expect("nothing panics while holding it");
        match (untimed as usize).checked_sub(1).and_then(|last| ends.get(last..)) {
            Some(timed @ [first, .., last]) => {
                Ok((*last - *first).as_secs_f64() / (timed.len() - 1) as f64)
            }
            _ => Err("there must be at least one untimed step, and one after it".into()),
        }
    }
}
