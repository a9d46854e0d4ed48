//! What the training loop needs of a model.

use std::cell::RefCell;
use std::collections::BTreeMap;

use arbiter_artifacts::table::Table;
use arbiter_stage::{StageError, Stream};
use burn::tensor::{Device, Tensor};

use crate::Declared;
use crate::backend::buffer::Buffer;
use crate::backend::failure::reported;
use crate::layers::operations::{constant, ledger, node, reshape};

/// A model as the training loop sees it. It holds sizes and structure; the loop holds the values.
pub trait Network: Sync {
    /// One row of data, decoded. Up to `shuffle_rows` of them are in memory, so keep it compact.
    type Example: Send + Sync;

    /// Whether it computes with `layers` and their `operations` alone, and so has the same bits on
    /// every device. Training then refuses a loss that any operation of burn's own leads to, and on
    /// a GPU checks its first step against the CPU.
    const EXACT: bool = false;

    /// Every tensor, trained or not.
    fn tensors(&self) -> Vec<Declared>;

    /// The names of the loss's parts. Each is a column of the log.
    fn parts(&self) -> &'static [&'static str] {
        &[]
    }

    /// One example for each row, in order. It must not depend on which other rows are there.
    fn examples(&self, rows: &Table) -> Result<Vec<Self::Example>, StageError>;

    /// The same for rows that have `first` rows of the table before them, which is what the loop
    /// calls. A network whose errors give a row's number implements this too.
    fn examples_from(&self, _first: usize, rows: &Table) -> Result<Vec<Self::Example>, StageError> {
        self.examples(rows)
    }

    /// The mean loss over one shard of a batch, which is never empty.
    ///
    /// Shards run side by side, each on exactly one thread.
    fn loss(&self, pass: &Pass, examples: &[&Self::Example]) -> Loss;
}

/// A shard's loss. Every tensor has one value.
pub struct Loss {
    /// What is minimised.
    pub total: Tensor<1>,
    /// One for each of [`Network::parts`].
    pub parts: Vec<Tensor<1>>,
    /// How many things these are means over, usually rows. Shards are merged in this proportion,
    /// which gives the mean over the batch however unevenly it was split.
    pub weight: f64,
}

impl Loss {
    /// A mean over `rows` rows, with no parts.
    pub fn mean(total: Tensor<1>, rows: usize) -> Self {
        Self { total, parts: Vec::new(), weight: rows as f64 }
    }
}

/// A model's tensors on a device. Each is stored flat, so that one list holds every rank.
pub struct Weights {
    pub(crate) declared: Vec<Declared>,
    pub(crate) values: Vec<Tensor<1>>,
    pub(crate) device: Device,
    positions: BTreeMap<String, usize>,
}

impl Weights {
    /// Moves `tensors`, which must be the declared ones, to `device`.
    pub fn load(
        declared: Vec<Declared>,
        tensors: &crate::Tensors,
        device: &Device,
    ) -> Result<Self, StageError> {
        if let Some(fault) = crate::tensors::faults(&declared, tensors).first() {
            return Err(StageError::new(format!("the model {fault}")));
        }
        let values = declared.iter().map(|d| upload(tensors[&d.path].values.clone(), device));
        let positions = declared.iter().enumerate().map(|(at, d)| (d.path.clone(), at)).collect();
        Ok(Self { values: values.collect(), declared, device: device.clone(), positions })
    }

    /// A pass that records no gradients and draws the same noise each time.
    pub fn inference(&self) -> Pass<'_> {
        Pass::new(self, Noise { seed: 0, step: 0, shard: 0 }, false)
    }

    /// The same tensors with other values, in the order declared, which lie on `device`.
    pub(crate) fn replica(&self, values: Vec<Tensor<1>>, device: &Device) -> Self {
        let (declared, positions) = (self.declared.clone(), self.positions.clone());
        Self { declared, values, device: device.clone(), positions }
    }

    /// Reads `flat`, which is in the order declared, back into tensors by path.
    pub(crate) fn download(&self, flat: &[Tensor<1>]) -> Result<crate::Tensors, StageError> {
        let read = |(declared, values): (&Declared, &Tensor<1>)| {
            let (shape, values) = (declared.shape.clone(), download(values.clone())?);
            Ok((declared.path.clone(), arbiter_artifacts::checkpoint::Tensor { shape, values }))
        };
        self.declared.iter().zip(flat).map(read).collect()
    }

    fn position(&self, path: &str) -> usize {
        *self.positions.get(path).unwrap_or_else(|| panic!("no tensor `{path}` is declared"))
    }
}

/// Puts `values` on `device`. Subnormal numbers become zero.
pub fn upload(values: Vec<f32>, device: &Device) -> Tensor<1> {
    let shape = [values.len()];
    constant(values, shape, device)
}

/// A tensor's values. It waits for the device, so this is where its failures appear.
pub fn download<const D: usize>(tensor: Tensor<D>) -> Result<Vec<f32>, StageError> {
    tensor.try_into_vec_as().map_err(|error| reported(&error.to_string()))
}

/// What a pass's random numbers depend on.
#[derive(Clone, Copy)]
pub(crate) struct Noise {
    pub(crate) seed: u64,
    pub(crate) step: u64,
    pub(crate) shard: usize,
}

/// One shard's way through a network: its view of the tensors, and its random numbers.
pub struct Pass<'a> {
    weights: &'a Weights,
    device: Device,
    noise: Noise,
    training: bool,
    /// By position: the graph's leaf for a parameter that was read, or a state's new value.
    touched: RefCell<Vec<Option<Tensor<1>>>>,
}

impl<'a> Pass<'a> {
    pub(crate) fn new(weights: &'a Weights, noise: Noise, training: bool) -> Self {
        let device = weights.device.clone();
        let device = if training { device.autodiff() } else { device };
        Self { weights, device, noise, training, touched: vec![None; weights.values.len()].into() }
    }

    /// The tensor at `path`, in its declared shape.
    ///
    /// # Panics
    /// If there is none, or `D` is not its rank.
    pub fn tensor<const D: usize>(&self, path: &str) -> Tensor<D> {
        let position = self.weights.position(path);
        let declared = &self.weights.declared[position];
        let flat = self.weights.values[position].clone();
        let flat = match (self.training, declared.trained) {
            (false, _) => flat,
            (true, false) => flat.autodiff(),
            (true, true) => {
                let leaf = || {
                    let leaf = flat.autodiff().require_grad();
                    node(&leaf).into_iter().for_each(|id| ledger::enter([], id));
                    leaf
                };
                self.touched.borrow_mut()[position].get_or_insert_with(leaf).clone()
            }
        };
        let shape = declared.shape[..].try_into();
        reshape(flat, shape.unwrap_or_else(|_| panic!("`{path}` does not have {D} dimensions")))
    }

    /// Proposes the next value of the state at `path`. After the step it becomes the weighted mean
    /// of the shards' proposals, taken in shard order. Outside training, nothing changes.
    ///
    /// # Panics
    /// If `path` is not a state of this size.
    pub fn update<const D: usize>(&self, path: &str, value: Tensor<D>) {
        let position = self.weights.position(path);
        let declared = &self.weights.declared[position];
        assert!(!declared.trained, "`{path}` is a parameter, not state");
        let flat = value.without_autodiff().reshape([declared.size()]);
        self.touched.borrow_mut()[position] = Some(flat);
    }

    /// Where to create tensors. It records gradients during training.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Whether this is training, rather than validation or prediction.
    pub fn training(&self) -> bool {
        self.training
    }

    /// Random numbers that depend on the seed, the step, the shard and `purpose`, and on nothing
    /// else. Give each use, such as each dropout layer, its own purpose.
    pub fn stream(&self, purpose: &str) -> Stream {
        let Noise { seed, step, shard } = self.noise;
        Stream::new(seed, &format!("shard {shard} {purpose}"), step)
    }

    /// By position: the gradient of `total` for a parameter, or the proposal for a state.
    pub(crate) fn backward(self, total: &Tensor<1>) -> Vec<Option<Tensor<1>>> {
        let mut gradients = total.backward();
        let touched = self.touched.into_inner().into_iter().zip(&self.weights.declared);
        let take = |(tensor, declared): (Option<Tensor<1>>, &Declared)| {
            if !declared.trained {
                return tensor;
            }
            let leaf = tensor?;
            let summed = node(&leaf).and_then(ledger::take_gradient);
            summed.map(Buffer::into_flat).or_else(|| leaf.grad_remove(&mut gradients))
        };
        touched.map(take).collect()
    }
}
