//! What both designs are shown, and what they answer.

use std::ops::Range;

use arbiter_learn::Pass;
use arbiter_learn::burn::tensor::Tensor;

use crate::GamePhase;
use crate::denoiser::{Denoiser, Design};

/// A corrupted position, as a network is shown it.
pub(super) struct Corrupted {
    pub(super) tokens: Vec<u8>,
    pub(super) time: usize,
    /// The clean position's phase, which an unconditioned network ignores.
    pub(super) phase: GamePhase,
}

/// A network's logits for some places with one alphabet: a row for each place of each position.
pub(super) struct Logits {
    pub(super) places: Range<usize>,
    pub(super) values: Tensor<2>,
}

/// The layers of either design.
pub(super) trait Layers: Send + Sync {
    /// The logits of the clean tokens, for all places in order.
    fn logits(&self, pass: &Pass, positions: &[Corrupted]) -> Vec<Logits>;

    /// For a network that is conditioned on the phase, `rows` rows of the phases' own logits.
    fn phase_logits(&self, _pass: &Pass, _rows: usize) -> Option<Tensor<2>> {
        None
    }
}

impl Denoiser {
    pub(super) fn layers(&self) -> Box<dyn Layers> {
        match &self.0 {
            Design::Board(model) => Box::new(model.layers()),
            Design::Transformer(model) => Box::new(model.layers()),
        }
    }
}
