//! `arbiter shell`.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arbiter_engine::Project;
use arbiter_store::{Access, Call, Store};
use signal_hook::consts::SIGINT;

use super::machine::DeviceArgument;
use super::plan::Overrides;
use super::remote::RemoteArgument;
use crate::app::App;
use crate::failure::{Failure, Outcome};
use crate::print;
use crate::progress::Notices;
use crate::transfers::Transfers;

/// Open a shell in a node's folder and environment
#[derive(clap::Args)]
#[command(after_help = "Examples:
  arbiter shell fit                     # after `fit` has failed, with the --set of that run
  arbiter shell plan.yaml 'fit[seed=1]' --set lr=0.1
  arbiter shell fit -c 'python3 -m pdb in/train.py'")]
pub(crate) struct Shell {
    /// The plan [default: that of the last run, or plan.yaml], then a NODE
    #[arg(value_name = "[PLAN] NODE", num_args = 1..=2, required = true)]
    subjects: Vec<String>,
    /// Run this, and no interactive shell
    #[arg(short, long, value_name = "COMMAND")]
    command: Option<String>,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    device: DeviceArgument,
    #[command(flatten)]
    remote: RemoteArgument,
}

impl Shell {
    pub fn run(self, app: &App) -> Outcome {
        let (node, plan) = self.subjects.split_last().expect("one is required");
        let mut call = match plan.first() {
            Some(plan) => Call { plan: plan.into(), ..Call::default() },
            None => last_call(&app.store(Access::Read)?),
        };
        call.params.extend(self.overrides.params());
        call.inputs.extend(self.overrides.inputs()?);
        let mut project = Project::load(&call.plan, &app.registry, call.params, call.inputs)?;
        self.remote.connect(&mut project, Transfers::default(), false)?;
        let usual = std::env::var_os("SHELL").filter(|it| !it.is_empty() && self.command.is_none());
        let program = usual.map_or_else(|| "/bin/sh".into(), PathBuf::from);
        let (store, device) = (app.store(Access::Write)?, self.device.resolve()?);
        let what = (node.as_str(), program.as_path());
        let (status, kept) = arbiter_engine::shell(
            &project,
            &store,
            what,
            &device,
            &Notices,
            |mut shell| {
                shell.process.env("ARBITER_COMMAND", shell.script);
                shell.process.envs(std::env::vars_os().filter(|(name, _)| name == "TERM"));
                if let Some(command) = &self.command {
                    shell.process.args(["-c", "--", command]);
                } else {
                    let whose = if shell.has_failed {
                        "the folder of its last attempt"
                    } else {
                        "a fresh folder"
                    };
                    print::note(&format!("{node} in {whose}, {}", print::path(shell.folder)));
                    print::note(
                        "`sh -ec \"$ARBITER_COMMAND\"` runs its command; nothing made here is cached",
                    );
                }
                // Ctrl-C is meant for what runs in the shell.
                let _ = signal_hook::flag::register(SIGINT, Arc::default());
                shell.process.status()
            },
        )?;
        if let Some(folder) = kept {
            print::note(&format!(
                "its files are kept in {} until it succeeds",
                print::path(&folder)
            ));
        }
        let status = status.map_err(|error| {
            Failure::call(format!("cannot start {}: {error}", program.display()))
        })?;
        Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
    }
}

/// The call of a run that has not finished, or else the latest run's plan.
fn last_call(store: &Store) -> Call {
    store.unfinished_call().unwrap_or_else(|| {
        let project = store.folder().parent().unwrap_or(Path::new("."));
        let latest =
            store.visits().ok().and_then(|visits| Some(project.join(&visits.first()?.plan)));
        let plan = latest.filter(|plan| plan.is_file()).unwrap_or_else(|| "plan.yaml".into());
        Call { plan, ..Call::default() }
    })
}
