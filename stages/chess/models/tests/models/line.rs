//! The smallest network that uses everything in the loop, simple enough to train by hand.

use std::path::PathBuf;
use std::sync::Mutex;

use arbiter_artifacts::Digest;
use arbiter_artifacts::checkpoint::{Checkpoint, FORMAT, Header};
use arbiter_artifacts::table::{Table, TableWriter, column};
use arbiter_models::burn::tensor::Tensor;
use arbiter_models::{Declared, Loss, Network, Pass, Start, Tensors, Train, draw_tensors, fit};
use arbiter_stage::StageError;
use arbiter_testkit::{Lab, Node};

/// `y = weight[0] × x + weight[1]`, from `[3, 4]`, by mean squared error over the rows whose `y` is
/// not zero. The state `mean` follows `x` with a momentum of one half.
#[derive(Default)]
pub struct Line {
    /// The size of the noise added to `y` in training.
    pub noise: f64,
    /// The `x` of every row trained on, in the order seen.
    pub seen: Mutex<Vec<usize>>,
}

impl Network for Line {
    type Example = (f32, f32);

    fn tensors(&self) -> Vec<Declared> {
        vec![
            Declared::parameter("weight", [2], Start::Constant(0.0)),
            Declared::state("mean", [1], 0.0),
        ]
    }

    fn examples(&self, rows: &Table) -> Result<Vec<(f32, f32)>, StageError> {
        Ok(rows.get::<f32>("x")?.into_iter().zip(rows.get::<f32>("y")?).collect())
    }

    fn loss(&self, pass: &Pass, examples: &[&(f32, f32)]) -> Loss {
        let tensor = |values: Vec<f32>| Tensor::<1>::from_floats(values.as_slice(), pass.device());
        let mut stream = pass.stream("noise");
        let noise = if pass.training() { self.noise } else { 0.0 };
        let x = tensor(examples.iter().map(|row| row.0).collect());
        let y =
            tensor(examples.iter().map(|row| row.1 + (noise * stream.normal()) as f32).collect());
        let counts = tensor(examples.iter().map(|row| f32::from(row.1 != 0.0)).collect());
        if pass.training() {
            self.seen.lock().unwrap().extend(examples.iter().map(|row| row.0 as usize));
        }
        pass.update("mean", (pass.tensor::<1>("mean") + x.clone().mean()) * 0.5);
        let weight = pass.tensor::<1>("weight");
        let errors = x * weight.clone().narrow(0, 0, 1) + weight.narrow(0, 1, 1) - y;
        let total = (errors.square() * counts.clone()).sum() / counts.sum();
        Loss::mean(total, examples.iter().filter(|row| row.1 != 0.0).count())
    }
}

impl Line {
    pub fn start(&self) -> Tensors {
        let mut tensors = draw_tensors(&self.tensors(), 0);
        tensors.get_mut("weight").unwrap().values = vec![3.0, 4.0];
        tensors
    }

    /// Trains with the parameters and the ports of a `train` node.
    pub fn fit(&self, node: &Node) -> Result<(), StageError> {
        let options: Train =
            serde_json::from_value(serde_json::json!(node.stage.params())).unwrap();
        fit(self, self.checkpoint(), &options, &node.context)
    }

    pub fn checkpoint(&self) -> Checkpoint {
        let (architecture, vocabulary, lineage) = ("line".into(), ().into(), Digest::of(b""));
        let header = Header {
            format: FORMAT,
            architecture,
            vocabulary,
            lineage,
            step: 0,
            untrained: Vec::new(),
        };
        Checkpoint { header, tensors: self.start() }
    }
}

/// A table with `x` from 0 up and `y` always 1.
pub fn counting(lab: &Lab, rows: usize) -> PathBuf {
    let x = column((0..rows).map(|row| row as f32));
    let table = Table::new([("x", x), ("y", column(vec![1.0_f32; rows]))]).unwrap();
    let path = lab.fresh();
    let mut writer = TableWriter::create(&path, &table).unwrap();
    writer.append(&table).unwrap();
    writer.finish().unwrap();
    path
}
