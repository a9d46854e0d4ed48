//! The whole `arbiter` command, with one more model family. Try it on `plan.yaml` in this folder.

use std::process::ExitCode;

use arbiter_artifacts::checkpoint::Checkpoint;
use arbiter_artifacts::table::{Table, column};
use arbiter_learn::burn::tensor::Tensor;
use arbiter_learn::layers::Linear;
use arbiter_learn::layers::operations::{reshape, subtract, sum_of_squares};
use arbiter_learn::{
    Architecture, Compute, Declared, Family, Loss, Model, Network, Pass, Runnable, Train, Weights,
    download, fit, upload,
};
use arbiter_stage::{
    Context, Declaration, Flow, Kind, Level, Phase, PortType, Ports, Stage, StageError,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An untrained polynomial in the column `x`, which learns the column `target`. Writes `checkpoint`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Polynomial {
    /// The highest power of `x`, from 1 to 255.
    // A checkpoint may be a stranger's, so the type bounds the size.
    degree: std::num::NonZeroU8,
}

impl Polynomial {
    fn layer(&self) -> Linear {
        Linear::new("powers", self.degree.get().into(), 1)
    }

    fn forward(&self, pass: &Pass, xs: &[f32]) -> Tensor<2> {
        let degree = usize::from(self.degree.get());
        let powers = |x| std::iter::successors(Some(x), move |power| Some(power * x)).take(degree);
        let rows = upload(xs.iter().copied().flat_map(powers).collect(), pass.device());
        self.layer().forward(pass, reshape(rows, [xs.len(), degree]))
    }
}

/// The kind `model.polynomial`, which writes the first checkpoint.
impl Stage for Polynomial {
    const DECLARATION: Declaration =
        Declaration::new("model.polynomial", Phase::Model, Level::Results, Self::CODE);

    fn ports(&self) -> Ports {
        Ports::new().output("checkpoint", PortType::Checkpoint)
    }

    fn flow(&self) -> Flow {
        Flow::mixing()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        self.write_untrained(0, context)
    }
}

/// What a checkpoint holds, and what an audit can check without running the model.
impl Architecture for Polynomial {
    const FAMILY: &'static str = "polynomial";
    // The build script makes this from the crate's sources, so editing them trains again.
    const CODE: &'static str = env!("ARBITER_CODE");
    const EXACT: bool = true;

    fn declared(&self) -> Vec<Declared> {
        self.layer().tensors()
    }

    fn prediction_faults(&self, context: &Context) -> Result<Vec<String>, StageError> {
        let asked = Table::read(context.input("data")?)?.display("id")?;
        if Table::read(context.output("predictions")?)?.display("id")? != asked {
            return Ok(vec!["the predictions are not for the rows of `data`".to_owned()]);
        }
        Ok(Vec::new())
    }
}

/// What the training loop needs.
impl Network for Polynomial {
    type Example = (f32, f32);
    // It uses only `layers` and their `operations`, so every device gives the same bits.
    const EXACT: bool = true;

    fn tensors(&self) -> Vec<Declared> {
        self.declared()
    }

    fn examples(&self, rows: &Table) -> Result<Vec<(f32, f32)>, StageError> {
        Ok(rows.get::<f32>("x")?.into_iter().zip(rows.get::<f32>("target")?).collect())
    }

    fn loss(&self, pass: &Pass, examples: &[&(f32, f32)]) -> Loss {
        let (xs, targets): (Vec<f32>, Vec<f32>) = examples.iter().map(|row| **row).unzip();
        let targets = reshape(upload(targets, pass.device()), [xs.len(), 1]);
        let errors = subtract(self.forward(pass, &xs), targets);
        Loss::mean(sum_of_squares(errors, 1.0 / xs.len() as f32), xs.len())
    }
}

/// What the kinds `train` and `predict` do with it.
impl Runnable for Polynomial {
    fn train(
        &self,
        start: Checkpoint,
        options: &Train,
        context: &Context,
    ) -> Result<(), StageError> {
        fit(self, start, options, context)
    }

    fn predict(&self, model: &Model, context: &Context) -> Result<(), StageError> {
        let data = Table::read(context.input("data")?)?;
        let (xs, compute) = (data.get::<f32>("x")?, Compute::new(&context.device, context.cores)?);
        let weights = Weights::load(self.declared(), &model.checkpoint.tensors, compute.device())?;
        let predict = |block| download(self.forward(&weights.inference(), block));
        let predictions = compute.map_blocks(xs.chunks(1024).collect(), predict)?;
        let columns = [("id", data.array("id")?.clone()), ("prediction", column(predictions))];
        Ok(Table::new(columns)?.write(context.output("predictions")?)?)
    }
}

fn main() -> ExitCode {
    arbiter_cli::main_with_families([Kind::of::<Polynomial>()], [Family::of::<Polynomial>()])
}
