//! `arbiter get`.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use arbiter_artifacts::printable;
use arbiter_bundle::withheld;
use arbiter_engine::Wanted;
use arbiter_store::Access;
use serde_json::json;

use super::anchors::Anchors;
use super::paths::lies_in;
use crate::app::App;
use crate::failure::{Failure, Outcome, exit};
use crate::print;
use crate::progress::catch_interrupts;

/// Write one output of a run, be it a file or a folder
#[derive(clap::Args)]
#[command(after_help = "Examples:
  arbiter get curves.figure --out paper/curves.svg
  arbiter get submitted 'fit[seed=1].model' --out model
  arbiter get study.zip inputs.data --expect RUN_ID")]
pub(crate) struct Get {
    /// A run or a bundle [default: latest], then NODE.OUTPUT, a NODE with one output, or inputs.NAME
    #[arg(value_name = "[RUN] WHAT", num_args = 1..=2, required = true)]
    subjects: Vec<String>,
    /// Where to write it [default: here, under its own name]
    #[arg(short, long, value_name = "PATH")]
    out: Option<PathBuf>,
    /// Replace a file there, or an edited copy of the folder, even if it cannot be had again
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    anchors: Anchors,
}

impl Get {
    pub fn run(self, app: &App) -> Outcome {
        let (what, run) = self.subjects.split_last().expect("one is required");
        let run =
            self.anchors.open(app, Path::new(run.first().map_or("latest", String::as_str)))?;
        let wanted = Wanted::find(&run.manifest, what)?;
        let (path, store) = (wanted.destination(self.out.as_deref())?, app.store(Access::Read)?);
        if run.contents.folder().is_some_and(|bundle| lies_in(&path, bundle))
            || lies_in(&path, &store.folder().join("v1"))
        {
            let message = format!("{} lies in the bundle or the store", print::path(&path));
            return Err(Failure::call(message).hint("name a place outside it with --out"));
        }
        let referenced = run.manifest.referenced_files();
        let mut absent = referenced.filter(|(file, _)| run.contents.get(file).is_none());
        if let Some((_, name)) = absent.find(|it| what.strip_prefix("inputs.") == Some(it.1)) {
            let message = format!("input `{name}` is bundled by reference, and is not here");
            let hint = format!("it lies at {}", printable(&run.manifest.references[name]));
            return Err(Failure::call(message).hint(hint.as_str()));
        }
        let withheld = withheld::names(&run.contents).unwrap_or_default();
        if let Some(name) = withheld.iter().find(|it| Path::new(it).starts_with(&wanted.place)) {
            let message = format!("the bundle withholds {}", printable(name));
            let hint = "ask its author for the file; `arbiter audit --supply` checks a copy";
            return Err(Failure::call(message).hint(hint));
        }
        run.fetch(&wanted.files())?;
        run.note_imports();
        let interrupted = catch_interrupts();
        let stop = || interrupted.load(Ordering::Relaxed);
        wanted.write(&run.contents, &store, &path, self.overwrite, &stop)?;
        if app.json {
            let (path, artifact) = (path.to_string_lossy(), wanted.version.artifact);
            print::json(&json!({ "run": run.id, "path": path, "artifact": artifact }))?;
        } else {
            print::line(&print::path(&path))?;
        }
        Ok(exit::SUCCESS)
    }
}
