//! The arbiter command.
