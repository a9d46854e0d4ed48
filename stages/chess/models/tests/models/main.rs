//! Tests of this crate, as one program so that it is linked once.

#[cfg(feature = "models")]
mod audit;
mod classifier;
mod declarations;
mod denoiser;
#[cfg(feature = "models")]
mod devices;
mod fixtures;
mod layers;
#[cfg(feature = "models")]
mod line;
#[cfg(feature = "models")]
mod operations;
#[cfg(feature = "models")]
mod order;
#[cfg(feature = "models")]
mod predictions;
mod ranker;
#[cfg(feature = "models")]
mod reference;
#[cfg(feature = "models")]
mod segments;
#[cfg(feature = "models")]
mod snapshots;
mod solver;
#[cfg(feature = "models")]
mod steps;
#[cfg(feature = "models")]
mod student;
#[cfg(feature = "models")]
mod training;
#[cfg(feature = "gpu")]
mod wgpu;
#[cfg(feature = "models")]
mod workloads;
