//! Self-attention over `[sequences, tokens, width]`.

use std::sync::{Arc, OnceLock};

use arbiter_kernels::attention::Rotation;

use super::{LayerNorm, Linear};
use crate::{Declared, Start};

/// Differences of rank, and of file, run from -7 to 7.
pub(super) const DIFFERENCES: usize = 15;
/// Each offset between two squares; then square to other token, other to square, other to other.
pub(super) const OFFSETS: usize = DIFFERENCES * DIFFERENCES + 3;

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
    pub(super) path: String,
    pub(super) heads: usize,
    pub(super) inner_width: usize,
    pub(super) positions: Positions,
    pub(super) projections: [Linear; 3],
    pub(super) output: Linear,
    pub(super) norms: Option<[LayerNorm; 2]>,
    pub(super) rotation: OnceLock<Arc<Rotation>>,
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

    pub(super) fn offsets(&self) -> Option<Declared> {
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
