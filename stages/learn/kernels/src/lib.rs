//! Vectorised CPU kernels on plain slices.
//!
//! Every kernel runs on the calling thread, and its result is a function of its arguments alone:
//! sums have a fixed order, products are fused into them, and no system maths library is called.
//! AVX-512 or AVX2 is used where the processor has it; the portable form gives the same bits.
//!
//! Tables of values are row-major. A kernel panics if its arguments' sizes disagree.

pub mod activation;
pub mod attention;
pub mod batch_norm;
pub mod convolution;
pub mod gru;
pub mod layer_norm;
pub mod loss;
pub mod matrix;
pub mod optimiser;
pub mod parts;
pub mod rows;
mod scratch;
pub mod sparse;
pub mod spread;
pub mod subnormal;
pub mod summary;
mod vector;
pub mod wgsl;
pub mod wide;

pub use vector::Instructions;
