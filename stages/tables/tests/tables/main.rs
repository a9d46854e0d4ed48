//! Tests of this crate, as one program so that it is linked once.

mod desk;
mod formats;
mod kinds;
mod metrics;
mod values;
