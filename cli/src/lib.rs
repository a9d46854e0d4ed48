//! The `arbiter` command: all of `arbiter-cli-core`, and chess.
//!
//! Another crate can build the same command with kinds and models of its own: see `examples/`.

use std::process::ExitCode;

use arbiter_chess_commands::extension;
pub use arbiter_cli_core::Pages;
use arbiter_learn::Family;
use arbiter_stage::{Kind, Registry};

/// The built-in kinds.
pub fn registry() -> Registry {
    let chess = extension();
    arbiter_cli_core::registry(chess.kinds, chess.families).0
}

/// Runs the command line of this process, with the built-in kinds and `more_kinds`.
pub fn main(more_kinds: impl IntoIterator<Item = Kind>) -> ExitCode {
    main_with_families(more_kinds, [])
}

/// The same, with `more_families` of models for `train` and `predict`.
pub fn main_with_families(
    more_kinds: impl IntoIterator<Item = Kind>,
    more_families: impl IntoIterator<Item = Family>,
) -> ExitCode {
    let mut extension = extension();
    extension.kinds.extend(more_kinds);
    extension.families.extend(more_families);
    arbiter_cli_core::main(extension)
}
