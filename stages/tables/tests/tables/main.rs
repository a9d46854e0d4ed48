//! Tests of this crate, as one program so that it is linked once.

mod binary;
mod fixtures;
mod folds;
mod formats;
mod json;
mod kinds;
mod leakage;
mod metrics;
mod rows;
mod splits;
mod values;
