//! What both designs are shown, and what they answer.

use std::ops::Range;

use arbiter_learn::Pass;
use arbiter_learn::burn::tensor::Tensor;

use crate::GamePhase;
use crate::denoiser::{Denoiser, Design};
use crate::view::View;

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
    /// Other logits for the same rows. They add to the loss, and nothing is drawn from them.
    pub(super) auxiliary: Option<Tensor<2>>,
}

impl Logits {
    /// The auxiliary logits, if there are any.
    pub(super) fn auxiliary(&self) -> Option<Self> {
        let values = self.auxiliary.clone()?;
        Some(Self { places: self.places.clone(), values, auxiliary: None })
    }
}

/// The layers of either design.
pub(super) trait Layers: Send + Sync {
    /// The logits of the clean tokens, for all places in order.
    fn logits(&self, pass: &Pass, positions: &[Corrupted]) -> Vec<Logits>;

    /// Whether it wants the board from the side to move, wherever that side is shown.
    fn takes_movers_view(&self) -> bool {
        false
    }

    /// Puts `position` in the view that the network wants, which is also that of its logits.
    fn orient(&self, position: &mut Corrupted) -> View {
        if !self.takes_movers_view() {
            return View::Plain;
        }
        let view = View::of_mover(&position.tokens);
        position.tokens = view.tokens(&position.tokens).0.into();
        view
    }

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
