//! The tensors that a network declares, and their first values. None of this needs burn.

use std::collections::BTreeMap;

use arbiter_artifacts::checkpoint::Tensor;
use arbiter_artifacts::printable;
use arbiter_stage::Stream;

/// A model's values by path, as a checkpoint holds them.
pub type Tensors = BTreeMap<String, Tensor>;

/// How a tensor's first values are drawn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Start {
    /// All the same.
    Constant(f32),
    /// Uniform between minus and plus this bound.
    Uniform(f64),
    /// Normal.
    Normal {
        /// The mean.
        mean: f64,
        /// The standard deviation.
        deviation: f64,
    },
}

impl Start {
    /// What PyTorch gives a linear or convolutional layer with this many inputs to each output.
    pub fn fan_in(inputs: usize) -> Self {
        Self::Uniform(1.0 / libm::sqrt(inputs as f64))
    }
}

/// One tensor of a network.
#[derive(Clone, Debug, PartialEq)]
pub struct Declared {
    /// Its name in the checkpoint: `encoder.weight`.
    pub path: String,
    /// The size of each dimension.
    pub shape: Vec<usize>,
    /// How its first values are drawn.
    pub start: Start,
    /// Whether the optimiser changes it. Otherwise it is state, such as a running mean.
    pub trained: bool,
}

impl Declared {
    /// A tensor that the optimiser changes.
    pub fn parameter(path: impl Into<String>, shape: impl Into<Vec<usize>>, start: Start) -> Self {
        Self { path: path.into(), shape: shape.into(), start, trained: true }
    }

    /// A tensor that the network updates itself, and that does not count as parameters.
    pub fn state(path: impl Into<String>, shape: impl Into<Vec<usize>>, value: f32) -> Self {
        Self { trained: false, ..Self::parameter(path, shape, Start::Constant(value)) }
    }

    /// The number of values.
    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }
}

/// The number of trained values.
pub fn count_parameters(declared: &[Declared]) -> usize {
    declared.iter().filter(|tensor| tensor.trained).map(Declared::size).sum()
}

/// First values, the same on every machine. Each tensor has a stream of its own, named by its
/// path, so networks with one seed start alike in the tensors that they share.
pub fn draw_tensors(declared: &[Declared], seed: u64) -> Tensors {
    let draw = |tensor: &Declared| {
        let mut stream = Stream::new(seed, &format!("weights {}", tensor.path), 0);
        let value = |_| match tensor.start {
            Start::Constant(value) => value,
            Start::Uniform(bound) => ((2.0 * stream.uniform() - 1.0) * bound) as f32,
            Start::Normal { mean, deviation } => (mean + deviation * stream.normal()) as f32,
        };
        let values = (0..tensor.size()).map(value).collect();
        (tensor.path.clone(), Tensor { shape: tensor.shape.clone(), values })
    };
    declared.iter().map(draw).collect()
}

/// How `tensors` fail to be the declared ones with finite values: the first fault of each sort.
pub(crate) fn faults(declared: &[Declared], tensors: &Tensors) -> Vec<String> {
    let misfit = declared.iter().find_map(|wanted| {
        let (path, shape) = (&wanted.path, &wanted.shape);
        match tensors.get(path) {
            None => Some(format!("lacks the tensor `{path}`")),
            Some(found) if found.shape != *shape || found.values.len() != wanted.size() => {
                let found = &found.shape[..found.shape.len().min(8)];
                Some(format!("has `{path}` in the shape {found:?}, not {shape:?}"))
            }
            Some(_) => None,
        }
    });
    let extra = tensors.keys().find(|path| declared.iter().all(|wanted| wanted.path != **path));
    let extra = extra.map(|path| format!("has the undeclared tensor `{}`", printable(path)));
    let broken = tensors.iter().find(|(_, tensor)| tensor.values.iter().any(|v| !v.is_finite()));
    let broken =
        broken.map(|(path, _)| format!("has a value in `{}` that is not finite", printable(path)));
    [misfit, extra, broken].into_iter().flatten().collect()
}
