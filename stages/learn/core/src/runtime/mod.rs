//! What needs burn: devices at work, a network's passes, and the training loop.

mod compute;
mod feed;
mod fit;
mod network;
mod snapshot;
mod trainer;
mod transfer;
mod update;

pub use burn;
pub use compute::Compute;
pub use fit::fit;
pub use network::{Loss, Network, Pass, Weights, download, upload};
pub use trainer::Trainer;
