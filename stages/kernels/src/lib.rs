//! Vectorised CPU kernels on plain slices.
