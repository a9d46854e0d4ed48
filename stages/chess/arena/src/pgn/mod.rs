//! Portable Game Notation, as its standard of 12 March 1994 has it.

mod read;
mod write;

pub(crate) use read::{Imported, read};
pub(crate) use write::{NOT_REPRODUCIBLE, write};
