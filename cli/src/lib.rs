//! The `arbiter` command: arguments, progress and printing. It has no logic of its own.
//!
//! Another crate can build the same command with kinds of its own: see `examples/`.

mod app;
mod commands;
mod failure;
mod origin;
mod print;
mod progress;
mod revisions;
mod transfers;
mod version;

use std::path::PathBuf;
use std::process::ExitCode;

use app::App;
use arbiter_learn::{Families, Family};
use arbiter_stage::{Kind, Registry};
use clap::{CommandFactory, FromArgMatches, Parser};
pub use revisions::Pages;

const EPILOGUE: &str = "\
Example:
  arbiter init && arbiter run plan.yaml && arbiter audit

Exit codes:
  0    success; a failed gate is a result, not an error
  1    a node failed, or an audit has findings
  2    the call, the plan or an input is wrong
  3    something asked for could not be checked
  4    a gate failed, under --require-gates
  130  interrupted";

/// Runs experiments that others can check.
#[derive(Parser)]
#[command(name = "arbiter", version, after_help = EPILOGUE)]
struct Arguments {
    #[command(subcommand)]
    command: commands::Command,
    /// The store's folder [default: $ARBITER_STORE, or .arbiter]
    #[arg(long, global = true, value_name = "DIR", help_heading = "Options of every command")]
    store: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long, global = true, help_heading = "Options of every command")]
    json: bool,
}

/// The built-in kinds.
pub fn registry() -> Registry {
    registry_with(&families())
}

/// The built-in model families.
pub fn families() -> Families {
    arbiter_models::families().with(arbiter_mlp::families())
}

/// The built-in kinds, with a `train` and a `predict` that know `families`.
fn registry_with(families: &Families) -> Registry {
    Registry::default()
        .with(arbiter_tables::kinds())
        .with(arbiter_chess::kinds())
        .with(arbiter_themes::kinds())
        .with(arbiter_diffusion::kinds())
        .with(arbiter_learn::kinds(families))
        .with(arbiter_mlp::kinds())
        .with(arbiter_students::kinds())
        .with(arbiter_denoiser::kinds())
        .with(arbiter_arena::kinds())
        .with(arbiter_boards::kinds())
        .with(arbiter_scores::kinds())
        .with(arbiter_report::kinds())
        .with_revisions(revisions::builtin())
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
    let families = families().with(more_families);
    let registry = registry_with(&families).with(more_kinds);
    let version: &str = version::describe(&registry).leak();
    let matches = Arguments::command().long_version(version).get_matches();
    let Arguments { command, store, json } =
        Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let from_environment = std::env::var_os("ARBITER_STORE").filter(|folder| !folder.is_empty());
    let store_folder = store.or(from_environment.map(PathBuf::from));
    let app = App { registry, families, store_folder, json };
    match failure::contain_panics(|| command.run(&app)) {
        Ok(code) => ExitCode::from(code),
        Err(failure) => ExitCode::from(failure.report(json)),
    }
}
