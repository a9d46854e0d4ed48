//! `arbiter export`.

use std::path::PathBuf;
use std::sync::atomic::Ordering;

use arbiter_artifacts::printable;
use arbiter_bundle::withheld::grouped;
use arbiter_store::Access;
use serde_json::json;

use super::audit::verified;
use super::paths::lies_in;
use super::publishing::Exporting;
use crate::app::App;
use crate::failure::{Failure, Outcome, exit};
use crate::print;
use crate::progress::catch_interrupts;

/// Write a run as a bundle to publish, perhaps without its large or private files
#[derive(clap::Args)]
#[command(after_help = "Examples:
  arbiter export --out study.zip
  arbiter export study --out public.tar.zst --withhold patients --keep score --derived withhold")]
pub(crate) struct Export {
    /// A run in the store, or a bundle [default: the latest run]
    run: Option<PathBuf>,
    /// A folder, or a .zip, .tar, .tar.gz or .tar.zst archive
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    #[command(flatten)]
    exporting: Exporting,
}

impl Export {
    pub fn run(self, app: &App) -> Outcome {
        let (source, store) = app.contents(self.run.as_deref())?;
        let store = store.map_or_else(|| app.store(Access::Read), Ok)?;
        let bundle = verified(app, &source)?;
        // Withholding in place would delete what may be the only copy.
        if self.run.as_ref().is_some_and(|bundle| lies_in(&self.out, bundle)) {
            return Err(Failure::call("--out is the bundle that is being exported, or lies in it")
                .hint("choose another place"));
        }
        let (id, manifest, contents) = (bundle.id(), bundle.manifest(), &bundle.contents());
        let export = arbiter_engine::Export { store: &store, id, manifest, contents };
        let interrupted = catch_interrupts();
        let stop = || interrupted.load(Ordering::Relaxed);
        let withheld = export.write(&self.out, &self.exporting.options(), &print::note, &stop)?;
        if app.json {
            print::json(
                &json!({ "run": bundle.id(), "bundle": self.out.to_string_lossy(), "withheld": withheld }),
            )?;
        } else {
            print::line(&format!(
                "run       {}\nbundle    {}",
                bundle.id(),
                print::path(&self.out)
            ))?;
            if !withheld.is_empty() {
                let names = grouped(withheld.iter().map(String::as_str)).join(", ");
                print::line(&format!("withheld  {}", printable(&names)))?;
            }
        }
        Ok(exit::SUCCESS)
    }
}
