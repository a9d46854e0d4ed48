//! `arbiter worker`, which a cluster's jobs run. People have no use for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use arbiter_artifacts::Key;
use arbiter_engine::{Assignment, RunProgress};
use arbiter_store::Access;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::machine::find_device;
use super::run::duration;
use crate::app::App;
use crate::failure::{Failure, Outcome, exit};
use crate::print;

/// Compute the node of one job that `run --executor slurm` submitted
#[derive(clap::Args)]
pub(crate) struct Worker {
    /// The node's key
    #[arg(value_parser = key)]
    key: Key,
    /// The job's name
    job: String,
    /// How long a file that the run wrote may take to show here
    #[arg(long, value_name = "TIME", value_parser = duration)]
    latency: Duration,
}

fn key(text: &str) -> Result<Key, serde_json::Error> {
    serde_json::from_value(text.into())
}

/// The job's log, and the signals that Slurm sends it.
struct Log(Arc<AtomicBool>);

impl RunProgress for Log {
    fn notice(&self, message: &str) {
        print::note(message);
    }

    fn interrupted(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

impl Worker {
    pub fn run(self, app: &App) -> Outcome {
        // Slurm can send SIGTERM more than once, and a second must not cut a snapshot short.
        let interrupted = Arc::new(AtomicBool::new(false));
        let store = app.store(Access::Write)?;
        for signal in [SIGINT, SIGTERM] {
            let _ = signal_hook::flag::register(signal, interrupted.clone());
        }
        let assignment = Assignment {
            key: self.key,
            name: &self.job,
            latency: self.latency,
            registry: &app.registry,
            find_device: &find_device,
            observer: Arc::new(Log(interrupted)),
        };
        match arbiter_engine::serve(&store, &assignment)? {
            None => Ok(exit::SUCCESS),
            Some(failure) => {
                let log = failure.log.as_deref().map(|log| format!("log: {}", print::path(log)));
                Err(Failure::new(exit::FAILED, failure.message).details(Vec::from_iter(log)))
            }
        }
    }
}
