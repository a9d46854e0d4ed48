//! `arbiter push`.

use std::path::Path;

use arbiter_audit::AuditError;
use arbiter_bundle::Contents;
use arbiter_bundle::names::SIGNATURES;
use arbiter_engine::import;
use arbiter_remote::{Cache, Moved, PushOptions};
use arbiter_store::{Access, RemoteCache, Store, StoredRun};

use super::audit::verified;
use super::publishing::Withholding;
use super::remote::{RemoteArgument, sentence};
use crate::app::App;
use crate::failure::{Failure, Outcome, exit};
use crate::{origin, print};

/// Copy runs to a remote cache, so that others need not compute them
#[derive(clap::Args)]
#[command(after_help = "Examples:
  arbiter push --remote s3://lab/cache
  arbiter push study.zip --remote s3://lab/cache
  arbiter push --all --without-inputs --derived keep --remote /shared/cache")]
pub(crate) struct Push {
    /// Runs in the store, or bundles [default: the latest run]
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
        let mut options = PushOptions::default();
        (options.without_inputs, options.force) = (self.without_inputs, self.force);
        options.imported = self.imported;
        options.request = self.withholding.request();
        let is_bundle = |name: &String| {
            app.is_bundle_path(Path::new(name))
                || name.contains(['/', '.']) && !app.is_run_name(name)
        };
        let moved = match self.runs.iter().filter(|name| is_bundle(name)).count() {
            0 => {
                let store = app.store(Access::Read)?;
                push(&cache, &store, &self.chosen(&store)?, &options)?
            }
            count if count == self.runs.len() => self.push_bundles(app, &cache, &options)?,
            _ => {
                let failure = Failure::call("bundles and stored runs cannot be pushed together");
                return Err(failure.hint("push the bundles in a call of their own"));
            }
        };
        if app.json {
            print::json(&moved)?;
        } else {
            print::line(&sentence("pushed", "to", &cache, &moved))?;
        }
        Ok(exit::SUCCESS)
    }

    /// Pushes bundles that pass level `bytes`, by way of a temporary store.
    fn push_bundles(
        &self,
        app: &App,
        cache: &Cache,
        options: &PushOptions,
    ) -> Result<Moved, Failure> {
        let scratch = tempfile::TempDir::with_prefix("arbiter-").map_err(AuditError::from)?;
        let store = Store::open(&scratch.path().join("store"), Access::Write, &|| {})?;
        let mut runs = Vec::new();
        for name in &self.runs {
            let source = Contents::open(Path::new(name))?;
            let bundle = verified(app, &source)?;
            if source.members().any(|(name, _)| name.starts_with(SIGNATURES)) {
                print::note("a cache keeps no signatures, so they stay in the bundle");
            }
            runs.push(import(&store, bundle.id(), bundle.manifest(), &bundle.contents())?);
        }
        push(cache, &store, &runs, options)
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
