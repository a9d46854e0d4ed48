//! Tests of this crate, as one program so that it is linked once.

mod binary;
mod fixtures;
mod formats;
mod json;
mod kinds;
mod metrics;
mod rows;
mod values;
