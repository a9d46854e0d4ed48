//! Tests of this crate, as one program so that it is linked once.

mod coverage;
mod fixtures;
mod gate;
mod metrics;
mod multilabel;
mod populations;
mod refusals;
mod scorers;
