//! Tests of this crate, as one program so that it is linked once.

mod features;
mod fixtures;
mod kinds;
