//! `arbiter push`.

use arbiter_remote::{Cache, Moved, PushOptions};
use arbiter_store::{Access, RemoteCache, Store, StoredRun};

use super::publishing::Withholding;
use super::remote::{RemoteArgument, sentence};
use crate::app::App;
use crate::failure::{Failure, Outcome, exit};
use crate::{origin, print};

/// Copy runs to a remote cache, so that others need not compute them
#[derive(clap::Args)]
#[command(after_help = "Examples:
  arbiter push --remote s3://lab/cache
  arbiter push --all --without-inputs --derived keep --remote /shared/cache")]
pub(crate) struct Push {
    /// Runs in the store [default: the latest run]
    runs: Vec<String>,
    /// Push every run in the store
    #[arg(long, conflicts_with = "runs")]
    all: bool,
    #[command(flatten)]
    remote: RemoteArgument,
    /// Withhold all of the plan's inputs
    #[arg(long)]
    without_inputs: bool,
    /// Also send what the cache seems to have, which mends any damage there
    #[arg(long)]
    force: bool,
    /// Also send results that were imported from someone else's bundle
    #[arg(long)]
    imported: bool,
    #[command(flatten)]
    withholding: Withholding,
}

impl Push {
    pub fn run(self, app: &App) -> Outcome {
        let cache = self.remote.require()?;
        cache.check_writable()?;
        let store = app.store(Access::Read)?;
        let mut options = PushOptions::default();
        (options.without_inputs, options.force) = (self.without_inputs, self.force);
        options.imported = self.imported;
        options.request = self.withholding.request();
        let moved = push(&cache, &store, &self.chosen(&store)?, &options)?;
        if app.json {
            print::json(&moved)?;
        } else {
            print::line(&sentence("pushed", "to", &cache, &moved))?;
        }
        Ok(exit::SUCCESS)
    }

    fn chosen(&self, store: &Store) -> Result<Vec<StoredRun>, Failure> {
        if !self.runs.is_empty() {
            return self.runs.iter().map(|name| Ok(store.find_run(name)?)).collect();
        }
        let latest = store.find_run("latest")?;
        let others = if self.all { store.run_ids()? } else { Vec::new() };
        let others = others.into_iter().filter(|id| *id != latest.id()).map(|id| store.run(id));
        Ok(others.chain([Ok(latest.clone())]).collect::<Result<_, _>>()?)
    }
}

/// Pushes runs, after fetching what they left in any other cache.
pub(super) fn push(
    cache: &Cache,
    store: &Store,
    runs: &[StoredRun],
    options: &PushOptions,
) -> Result<Moved, Failure> {
    for run in
        runs.iter().filter(|run| options.force || run.origin().as_deref() != Some(cache.name()))
    {
        origin::complete(store, run)?;
    }
    Ok(cache.push(store, runs, options)?)
}
