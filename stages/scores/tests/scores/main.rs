//! Tests of this crate, as one program so that it is linked once.

mod gate;
mod metrics;
mod multilabel;
mod node;
mod scorers;
