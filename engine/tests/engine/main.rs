//! Tests of this crate, as one program so that it is linked once.

mod cache;
mod commands;
mod kinds;
mod lab;
mod limits;
mod lints;
mod locks;
mod matrices;
mod meaning;
mod problems;
mod scheduling;
