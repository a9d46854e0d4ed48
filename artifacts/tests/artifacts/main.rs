//! Tests of this crate, as one program so that it is linked once.

mod checkpoints;
mod keys;
mod tables;
