//! Tests of this crate, as one program so that it is linked once.

mod fixtures;
mod formats;
mod kinds;
mod leakage;
mod metrics;
mod splits;
mod values;
