//! One module for each command: its arguments, and how its result is printed.

pub(crate) mod anchors;
mod audit;
mod check;
mod checkout;
mod completions;
mod devices;
mod diff;
mod export;
mod exposure;
mod fetch;
mod findings;
mod freeze;
mod gc;
mod get;
mod graph;
pub(crate) mod init;
pub(crate) mod machine;
mod name;
mod paper;
pub(crate) mod paths;
pub(crate) mod plan;
pub(crate) mod predict;
mod preview;
pub(crate) mod publishing;
mod pull;
mod push;
mod read;
mod remote;
mod report;
mod results;
pub(crate) mod run;
mod runs;
mod schema;
mod shell;
mod show;
mod sign;
mod site;
mod stages;
mod status;
mod store;
mod sweeps;
mod tensorboard;
mod trace;
mod worker;

use crate::app::App;
use crate::failure::Outcome;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Init(init::Init),
    Run(run::Run),
    Shell(shell::Shell),
    Check(check::Check),
    Status(status::Status),
    Graph(graph::Graph),
    Stages(stages::Stages),
    Schema(schema::Schema),
    Runs(runs::Runs),
    Name(name::Name),
    Show(show::Show),
    Trace(trace::Trace),
    Get(get::Get),
    Diff(diff::Diff),
    Predict(predict::Predict),
    Devices(devices::Devices),
    Freeze(freeze::Freeze),
    Export(export::Export),
    Sign(sign::Sign),
    Audit(audit::Audit),
    Checkout(checkout::Checkout),
    Report(report::Report),
    Tensorboard(tensorboard::Tensorboard),
    Push(push::Push),
    Pull(pull::Pull),
    Gc(gc::Gc),
    #[command(subcommand, after_help = "Example:\n  arbiter store check")]
    Store(store::StoreCommand),
    Completions(completions::Completions),
    #[command(hide = true)]
    Worker(worker::Worker),
    #[command(hide = true)]
    Read(read::Read),
}

impl Command {
    pub fn run(self, app: &App) -> Outcome {
        match self {
            Self::Init(command) => command.run(app),
            Self::Run(command) => command.run(app),
            Self::Shell(command) => command.run(app),
            Self::Check(command) => command.run(app),
            Self::Status(command) => command.run(app),
            Self::Graph(command) => command.run(app),
            Self::Stages(command) => command.run(app),
            Self::Schema(command) => command.run(app),
            Self::Runs(command) => command.run(app),
            Self::Name(command) => command.run(app),
            Self::Show(command) => command.run(app),
            Self::Trace(command) => command.run(app),
            Self::Get(command) => command.run(app),
            Self::Diff(command) => command.run(app),
            Self::Predict(command) => command.run(app),
            Self::Devices(command) => command.run(app),
            Self::Freeze(command) => command.run(app),
            Self::Export(command) => command.run(app),
            Self::Sign(command) => command.run(app),
            Self::Audit(command) => command.run(app),
            Self::Checkout(command) => command.run(app),
            Self::Report(command) => command.run(app),
            Self::Tensorboard(command) => command.run(app),
            Self::Push(command) => command.run(app),
            Self::Pull(command) => command.run(app),
            Self::Gc(command) => command.run(app),
            Self::Store(command) => command.run(app),
            Self::Completions(command) => command.run(app),
            Self::Worker(command) => command.run(app),
            Self::Read(command) => command.run(app),
        }
    }
}
