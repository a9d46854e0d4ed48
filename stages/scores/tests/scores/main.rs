//! Tests of this crate, as one program so that it is linked once.

mod fixtures;
mod gate;
mod metrics;
mod multilabel;
mod scorers;
