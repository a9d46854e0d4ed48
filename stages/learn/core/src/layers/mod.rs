//! The layers that networks are built from.
//!
//! A layer holds its sizes and the path under which its tensors are named; the training loop holds
//! their values. `tensors` declares them, in every build, and `forward` reads them from a `Pass`.
//! Channels are always the last dimension, and a board is `[64, channels]`.

mod attention;
mod convolution;
mod dense;
#[cfg(feature = "models")]
mod forward;
mod norm;
#[cfg(feature = "models")]
pub mod operations;
mod spread;

pub use attention::{Attention, Positions};
pub use convolution::{Convolution, ResidualUnit};
pub use dense::{Dropout, Embedding, Linear, SwiGlu};
pub use norm::{BatchNorm, LayerNorm};
pub use spread::Spread;
