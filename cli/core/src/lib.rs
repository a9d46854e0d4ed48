//! The `arbiter` command without chess: arguments, progress and printing.
//!
//! An [`Extension`] adds kinds, models and commands, and uses what is public here to write them.

mod app;
mod commands;
mod failure;
mod origin;
pub mod print;
mod progress;
mod revisions;
mod transfers;
mod version;

use std::path::PathBuf;
use std::process::ExitCode;

pub use app::{App, Loaded, OpenRun};
use arbiter_learn::{Families, Family};
use arbiter_plans::Example;
use arbiter_scores::Metered;
use arbiter_stage::{Kind, Registry};
use clap::{ArgMatches, Args, FromArgMatches, Subcommand};
use commands::Command;
pub use commands::anchors::Anchors;
pub use commands::machine::{all_cores, find_device};
pub use commands::paths::lies_in;
pub use commands::predict::Predict;
pub use commands::publishing::Exporting;
pub use commands::run::duration;
pub use failure::{Failure, Outcome, exit};
pub use progress::Display;
pub use revisions::Pages;

/// It is here, and not in each binary, so that every build of the command bounds scripts' memory.
#[global_allocator]
static ALLOCATOR: Metered<mimalloc::MiMalloc> = Metered(mimalloc::MiMalloc);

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
#[derive(Args)]
#[command(version, after_help = EPILOGUE)]
struct Arguments {
    /// The store's folder [default: $ARBITER_STORE, or .arbiter]
    #[arg(long, global = true, value_name = "DIR", help_heading = "Options of every command")]
    store: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long, global = true, help_heading = "Options of every command")]
    json: bool,
    /// Stop, as after Ctrl-C, once standard input is closed
    #[arg(long, hide = true)]
    attached: bool,
}

/// What a field of study, such as chess, adds to the command.
pub struct Extension {
    /// Its kinds.
    pub kinds: Vec<Kind>,
    /// Its model families.
    pub families: Vec<Family>,
    /// Its plans for `arbiter init`. The first becomes the default.
    pub examples: &'static [Example],
    /// Adds its commands, and its options of other commands.
    pub augment: fn(clap::Command) -> clap::Command,
    /// Runs the call, if it is one of those.
    pub run: fn(&ArgMatches, &App) -> Option<Outcome>,
}

impl Default for Extension {
    fn default() -> Self {
        let (kinds, families) = (Vec::new(), Vec::new());
        Self { kinds, families, examples: &[], augment: |command| command, run: |_, _| None }
    }
}

/// The general kinds and model families, together with these.
pub fn registry(kinds: Vec<Kind>, families: Vec<Family>) -> (Registry, Families) {
    let families = Families::default().with(arbiter_mlp::families()).with(families);
    let registry = Registry::default()
        .with(arbiter_tables::kinds())
        .with(arbiter_learn::kinds(&families))
        .with(arbiter_mlp::kinds())
        .with(arbiter_scores::kinds())
        .with(arbiter_report::kinds())
        .with(kinds)
        .with_revisions(revisions::builtin());
    (registry, families)
}

/// Runs the command line of this process.
pub fn main(extension: Extension) -> ExitCode {
    let (registry, families) = registry(extension.kinds, extension.families);
    let version: &str = version::describe(&registry).leak();
    let interface =
        Arguments::augment_args(Command::augment_subcommands(clap::Command::new("arbiter")))
            .mut_subcommand("init", |init| commands::init::offer(init, extension.examples))
            .subcommand_required(true)
            .arg_required_else_help(true)
            .long_version(version);
    let interface = (extension.augment)(interface);
    let matches = interface.clone().get_matches();
    let Arguments { store, json, attached } = parse(&matches);
    if attached {
        progress::interrupt_at_end_of_input();
    }
    let store_folder = store.or_else(|| commands::plan::default_store(&matches));
    let app = App { registry, families, interface, store_folder, json };
    let run =
        || (extension.run)(&matches, &app).unwrap_or_else(|| parse::<Command>(&matches).run(&app));
    match failure::contain_panics(run) {
        Ok(code) => ExitCode::from(code),
        Err(failure) => ExitCode::from(print::failure(&failure, json)),
    }
}

/// Some of the arguments, with their types.
pub fn parse<T: FromArgMatches>(matches: &ArgMatches) -> T {
    T::from_arg_matches(matches).unwrap_or_else(|error| error.exit())
}
