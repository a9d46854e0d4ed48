//! One module for each command: its arguments, and how its result is printed.

mod audit;
mod check;
mod devices;
mod diff;
mod export;
mod findings;
mod freeze;
mod gc;
mod graph;
mod plan;
mod predict;
mod preview;
mod report;
mod results;
mod run;
mod runs;
mod show;
mod sign;
mod stages;
mod status;
mod store;

use crate::app::App;
use crate::failure::Outcome;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Run(run::Run),
    Check(check::Check),
    Status(status::Status),
    Graph(graph::Graph),
    Stages(stages::Stages),
    Runs(runs::Runs),
    Show(show::Show),
    Diff(diff::Diff),
    Predict(predict::Predict),
    Devices(devices::Devices),
    Freeze(freeze::Freeze),
    Export(export::Export),
    Sign(sign::Sign),
    Audit(audit::Audit),
    Report(report::Report),
    Gc(gc::Gc),
    #[command(subcommand)]
    Store(store::StoreCommand),
}

impl Command {
    pub fn run(self, app: &App) -> Outcome {
        match self {
            Self::Run(command) => command.run(app),
            Self::Check(command) => command.run(app),
            Self::Status(command) => command.run(app),
            Self::Graph(command) => command.run(app),
            Self::Stages(command) => command.run(app),
            Self::Runs(command) => command.run(app),
            Self::Show(command) => command.run(app),
            Self::Diff(command) => command.run(app),
            Self::Predict(command) => command.run(app),
            Self::Devices(command) => command.run(app),
            Self::Freeze(command) => command.run(app),
            Self::Export(command) => command.run(app),
            Self::Sign(command) => command.run(app),
            Self::Audit(command) => command.run(app),
            Self::Report(command) => command.run(app),
            Self::Gc(command) => command.run(app),
            Self::Store(command) => command.run(app),
        }
    }
}
