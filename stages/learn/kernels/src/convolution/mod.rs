//! 3 × 3 convolution over 8 × 8 boards, with zeros beyond the edge.
//!
//! Boards are `[boards, 8, 8, channels]` and weights `[3, 3, inputs, outputs]`. As is usual in
//! machine learning, the weights are not flipped.

mod sizes;
mod taps;
mod transform;
mod winograd;

pub use sizes::{Convolution, SIDE};
use sizes::{SQUARES, TAPS};
pub(crate) use winograd::apply_map;

use crate::rows;

impl Convolution {
    /// The convolution of `input`, plus `bias` on every square unless it is empty.
    pub fn forward(self, input: &[f32], weight: &[f32], bias: &[f32]) -> Vec<f32> {
        let boards = self.boards(input, weight);
        let mut output = rows::repeat_bias(bias, boards * SQUARES, self.outputs);
        let forward = if self.suits_winograd() { winograd::forward } else { taps::forward };
        forward(self, input, weight, &mut output);
        output
    }

    /// The gradients for the input and the weight.
    pub fn backward(self, gradient: &[f32], input: &[f32], weight: &[f32]) -> [Vec<f32>; 2] {
        assert_eq!(gradient.len(), self.boards(input, weight) * SQUARES * self.outputs);
        let (mut for_input, mut for_weight) = (vec![0.0; input.len()], vec![0.0; weight.len()]);
        if !input.is_empty() {
            let backward = if self.suits_winograd() { winograd::backward } else { taps::backward };
            backward(self, gradient, [input, weight], [&mut for_input, &mut for_weight]);
        }
        [for_input, for_weight]
    }

    /// With these dilations a board is exactly four tiles of 4 × 4.
    pub fn suits_winograd(self) -> bool {
        self.dilation <= 2
    }

    fn boards(self, input: &[f32], weight: &[f32]) -> usize {
        assert!(self.dilation > 0 && weight.len() == TAPS * self.inputs * self.outputs);
        assert!(
            input.len().is_multiple_of(SQUARES * self.inputs),
            "the values are not whole boards"
        );
        input.len() / (SQUARES * self.inputs)
    }
}
