//! An example of adding a kind from another crate.
