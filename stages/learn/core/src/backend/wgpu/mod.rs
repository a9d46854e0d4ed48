//! The operations on wgpu: kernels in WGSL, launched through burn's runtime.

pub(crate) mod adapters;
mod attention;
mod convolution;
mod launch;
mod operations;
mod optimiser;
mod product;
mod self_test;
mod shader;
mod sums;

pub use launch::kernels_launched;

#[cfg(test)]
#[path = "../../../tests/wgpu/operations.rs"]
mod tests;
