//! `arbiter checkout`.

use std::path::PathBuf;
use std::sync::atomic::Ordering;

use arbiter_engine::CheckedOut;

use super::anchors::Anchors;
use super::audit::verified;
use super::paths::lies_in;
use crate::app::App;
use crate::failure::{Failure, Outcome, exit};
use crate::print;
use crate::progress::catch_interrupts;

/// Make a project of a bundle: its plan, its inputs and its results. Nothing is run
#[derive(clap::Args)]
#[command(after_help = "Example:
  arbiter checkout study.zip study && cd study
  arbiter run plan.yaml                  # runs nothing, and gives the bundle's run id
  arbiter run plan.yaml --set lr=0.1     # runs what follows from lr")]
pub(crate) struct Checkout {
    /// A bundle, or a run in the store
    bundle: PathBuf,
    /// The folder to write, which must be new or empty
    folder: PathBuf,
    #[command(flatten)]
    anchors: Anchors,
}

impl Checkout {
    pub fn run(self, app: &App) -> Outcome {
        let (contents, _store) = app.contents(Some(&self.bundle))?;
        if contents.folder().is_some_and(|bundle| lies_in(&self.folder, bundle)) {
            let failure =
                Failure::call("the folder lies in the bundle, which would then fail its audit");
            return Err(failure.hint("name a folder outside it"));
        }
        let bundle = verified(app, &contents)?;
        self.anchors.require(&arbiter_audit::OpenRun::of(contents.clone())?)?;
        let interrupted = catch_interrupts();
        let stop = || interrupted.load(Ordering::Relaxed);
        let source = (bundle.id(), bundle.manifest(), &bundle.contents());
        let made = arbiter_engine::checkout(source, &self.folder, &app.registry, &stop)?;
        for problem in made.problems.iter().take(5) {
            print::note(&format!("this build will not run the plan until it is mended: {problem}"));
        }
        print::note(
            "only the bytes were checked; `arbiter audit` recomputes the numbers. Read the plan \
             before you change anything: its commands then run unsandboxed, as your user",
        );
        if app.json { print::json(&made) } else { print::line(&self.text(&made)) }?;
        Ok(exit::SUCCESS)
    }

    fn text(&self, made: &CheckedOut) -> String {
        let mut facts = vec![
            ("run", made.run.to_string()),
            ("imported", format!("the results of {}", print::count(made.nodes, "node"))),
        ];
        facts.extend(made.params.iter().map(|(name, it)| ("override", format!("{name}={it}"))));
        facts.extend(made.targets.iter().map(|target| ("target", target.clone())));
        for (name, path) in &made.inputs {
            let place = match (path, made.lacking.contains(name)) {
                (Some(path), false) => path.clone(),
                (Some(path), true) => format!("withheld, whole or in part; it belongs at {path}"),
                (None, _) => "not in the bundle; it is downloaded if a node needs it".to_owned(),
            };
            let commit = made.commits.get(name).map(|it| format!("; the author had commit {it}"));
            facts.push(("input", format!("{name}: {place}{}", commit.unwrap_or_default())));
        }
        if made.frozen {
            facts.push(("lock", "plan.lock".to_owned()));
        }
        let folder = print::shell_word(&print::path(&self.folder));
        facts.push(("next", format!("cd {folder} && arbiter run plan.yaml")));
        print::rows(&Vec::from_iter(facts.into_iter().map(|(it, fact)| vec![it.to_owned(), fact])))
    }
}
