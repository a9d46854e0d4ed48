//! Self-attention over `[sequences, tokens, width]`.

#[cfg(feature = "models")]
use std::sync::{Arc, OnceLock};

#[cfg(feature = "models")]
use burn::tensor::{Int, Tensor, TensorData};

#[cfg(feature = "models")]
use super::operations::{self, Rotation};
use super::{LayerNorm, Linear};
#[cfg(feature = "models")]
use crate::Pass;
use crate::{Declared, Start};

/// Differences of rank, and of file, run from -7 to 7.
const DIFFERENCES: usize = 15;
/// Each offset between two squares; then square to other token, other to square, other to other.
const OFFSETS: usize = DIFFERENCES * DIFFERENCES + 3;

/// How attention knows where its tokens are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Positions {
    /// It does not.
    None,
    /// Queries and keys are turned by their place in the sequence. Heads must have an even width.
    Rotary,
    /// Each head learns a bias for each offset between two squares, in `<path>.offsets`. The first
    /// 64 tokens are the squares, rank by rank; any others share three more biases.
    Offsets,
}

/// Multi-head self-attention, with the maps `<path>.query`, `.key`, `.value` and `.output`.
#[derive(Clone, Debug)]
pub struct Attention {
    path: String,
    heads: usize,
    inner_width: usize,
    positions: Positions,
    projections: [Linear; 3],
    output: Linear,
    norms: Option<[LayerNorm; 2]>,
    #[cfg(feature = "models")]
    rotation: OnceLock<Arc<Rotation>>,
}

impl Attention {
    /// A layer whose maps have biases. It must be given sequences of one length only.
    pub fn new(
        path: &str,
        width: usize,
        heads: usize,
        head_width: usize,
        positions: Positions,
    ) -> Self {
        let inner_width = heads * head_width;
        Self {
            path: path.to_owned(),
            heads,
            inner_width,
            positions,
            projections: ["query", "key", "value"]
                .map(|name| Linear::new(&format!("{path}.{name}"), width, inner_width)),
            output: Linear::new(&format!("{path}.output"), inner_width, width),
            norms: None,
            #[cfg(feature = "models")]
            rotation: OnceLock::new(),
        }
    }

    /// The same without biases in its four maps.
    pub fn without_biases(self) -> Self {
        Self {
            projections: self.projections.map(Linear::without_bias),
            output: self.output.without_bias(),
            ..self
        }
    }

    /// The same with `<path>.query_norm` and `.key_norm`: layer norms across all heads at once.
    pub fn with_norms(self) -> Self {
        let norm = |name| LayerNorm::new(&format!("{}.{name}", self.path), self.inner_width);
        Self { norms: Some(["query_norm", "key_norm"].map(norm)), ..self }
    }

    /// Its tensors.
    pub fn tensors(&self) -> Vec<Declared> {
        let maps = self.projections.iter().chain([&self.output]).flat_map(Linear::tensors);
        let norms = self.norms.iter().flatten().flat_map(LayerNorm::tensors);
        maps.chain(norms).chain(self.offsets()).collect()
    }

    fn offsets(&self) -> Option<Declared> {
        let declare = || {
            Declared::parameter(
                format!("{}.offsets", self.path),
                [self.heads, OFFSETS],
                Start::Constant(0.0),
            )
        };
        (self.positions == Positions::Offsets).then(declare)
    }
}

#[cfg(feature = "models")]
impl Attention {
    /// Lets every token of a sequence read every other.
    pub fn forward(&self, pass: &Pass, input: Tensor<3>) -> Tensor<3> {
        let tokens = input.dims()[1];
        let project = |index: usize| self.projections[index].forward(pass, input.clone());
        let [queries, keys] = [0, 1].map(|index| {
            let mut projected = project(index);
            if let Some(norms) = &self.norms {
                projected = norms[index].forward(pass, projected);
            }
            if self.positions == Positions::Rotary {
                let make =
                    || operations::rotation(tokens, self.heads, self.inner_width / self.heads);
                projected = operations::rotate(projected, self.rotation.get_or_init(make).clone());
            }
            projected
        });
        let bias = self.offsets().map(|table| {
            let pairs: Vec<i32> = (0..tokens * tokens)
                .map(|pair| offset(pair / tokens, pair % tokens) as i32)
                .collect();
            let pairs = Tensor::<1, Int>::from_data(
                TensorData::new(pairs, [tokens * tokens]),
                pass.device(),
            );
            pass.tensor::<2>(&table.path).select(1, pairs).reshape([self.heads, tokens, tokens])
        });
        self.output.forward(pass, operations::attend([queries, keys, project(2)], self.heads, bias))
    }
}

/// Which bias applies when the token at `query` reads the one at `key`.
#[cfg(feature = "models")]
fn offset(query: usize, key: usize) -> usize {
    match (query < 64, key < 64) {
        (true, true) => (7 + key / 8 - query / 8) * DIFFERENCES + 7 + key % 8 - query % 8,
        (true, false) => OFFSETS - 3,
        (false, true) => OFFSETS - 2,
        (false, false) => OFFSETS - 1,
    }
}
