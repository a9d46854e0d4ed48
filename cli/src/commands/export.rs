//! `arbiter export`.

use std::path::PathBuf;

use arbiter_artifacts::printable;
use arbiter_bundle::withheld::{self, Derived, Request, WithholdError};
use serde_json::json;

use super::audit::verified;
use super::paths::lies_in;
use crate::app::App;
use crate::failure::{Failure, Outcome, exit};
use crate::print;

/// Write a run as a bundle to publish, perhaps without its large or private files
#[derive(clap::Args)]
#[command(after_help = "Examples:
  arbiter export --out study.zip
  arbiter export study --out public.tar.zst --withhold patients --keep score --derived withhold

A NAME is an input, a stage, a node, an output (stage.port), or a file or folder of the bundle.")]
pub(crate) struct Export {
    /// A run in the store, or a bundle [default: the latest run]
    run: Option<PathBuf>,
    /// A folder, or a .zip, .tar, .tar.gz or .tar.zst archive
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    /// Leave this out; the manifest keeps its digest. May be repeated
    #[arg(long, value_name = "NAME")]
    withhold: Vec<String>,
    /// Publish this, though it was derived from what is withheld. May be repeated
    #[arg(long, value_name = "NAME", requires = "withhold")]
    keep: Vec<String>,
    /// What becomes of all other files that were derived from what is withheld
    #[arg(long, value_enum, value_name = "CHOICE", requires = "withhold")]
    derived: Option<Choice>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Choice {
    /// Publish them
    Keep,
    /// Leave them out too
    Withhold,
}

impl Export {
    pub fn run(self, app: &App) -> Outcome {
        let (source, _store) = app.contents(self.run.as_deref())?;
        let bundle = verified(app, &source)?;
        let derived = self.derived.map(|choice| match choice {
            Choice::Keep => Derived::Keep,
            Choice::Withhold => Derived::Withhold,
        });
        // Withholding in place would delete what may be the only copy.
        if self.run.as_ref().is_some_and(|bundle| lies_in(&self.out, bundle)) {
            return Err(Failure::call("--out is the bundle that is being exported, or lies in it")
                .hint("choose another place"));
        }
        let request = Request { withhold: self.withhold, keep: self.keep, derived };
        let mut contents = bundle.contents();
        let withheld =
            withheld::apply(&mut contents, bundle.manifest(), &request).map_err(refusal)?;
        arbiter_bundle::write(&contents, &self.out)?;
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
            withheld
                .iter()
                .try_for_each(|name| print::line(&format!("withheld  {}", printable(name))))?;
        }
        Ok(exit::SUCCESS)
    }
}

fn refusal(error: WithholdError) -> Failure {
    let failure = Failure::call(&error);
    match error {
        WithholdError::Undecided(files) => failure
            .details(files)
            .hint("choose with `--derived withhold` or `--derived keep`, or one by one with --withhold and --keep"),
        WithholdError::Unknown(_) => failure.hint("B3SUMS in a bundle lists its files; the plan and the manifest always stay"),
        _ => failure,
    }
}
