//! `arbiter report`.

use std::path::PathBuf;
use std::sync::atomic::Ordering;

use arbiter_artifacts::manifest::{Manifest, Output};
use arbiter_artifacts::{PortType, printable, shortened};
use arbiter_audit::{Options, Reason, audit};
use arbiter_bundle::publication::{Memory, decide};
use arbiter_bundle::{BundleError, Staging};
use arbiter_report::redraw;
use arbiter_stage::{Reporter, RunView};
use arbiter_store::Access;
use serde_json::json;

use super::audit::verified;
use super::paths::lies_in;
use super::publishing::Withholding;
use crate::Pages;
use crate::app::App;
use crate::failure::{Failure, Outcome, exit};
use crate::print;
use crate::progress::catch_interrupts;

/// Audit a bundle, then draw its report and its charts (SVG and PNG) again from its tables
#[derive(clap::Args)]
#[command(after_help = "Example:
  arbiter report bundle --out figures")]
pub(crate) struct Report {
    /// A bundle, or a run in the store [default: the latest run]
    bundle: Option<PathBuf>,
    /// The folder to write, which must be new or empty
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    withholding: Withholding,
}

impl Report {
    pub fn run(self, app: &App) -> Outcome {
        let (contents, store) = app.contents(self.bundle.as_deref())?;
        let store = store.map_or_else(|| app.store(Access::Read), Ok)?;
        if contents.folder().is_some_and(|bundle| lies_in(&self.out, bundle)) {
            let failure =
                Failure::call("--out lies in the bundle, which would then fail its audit");
            return Err(failure.hint("name a folder outside it"));
        }
        let pages = Pages::of(&app.registry);
        let audited = audit(&contents, &app.registry, &pages, &Options::default())?;
        if !audited.findings.is_empty() {
            let findings =
                audited.findings.iter().map(|it| format!("{}: {}", it.subject, it.message));
            return Err(Failure::new(exit::FAILED, "the audit has findings, so nothing was drawn")
                .details(findings.take(5).collect())
                .hint("`arbiter audit` lists them all"));
        }
        let (whole, request) = (verified(app, &contents)?, self.withholding.request());
        let noted = |object| store.secret_in(object);
        let publication =
            decide(&whole.contents(), whole.manifest(), &request, &Memory::default(), &noted)?;
        // Everything is drawn from what may be published, so nothing else can show.
        let bundle = if publication.withheld.is_empty() {
            whole
        } else {
            verified(app, &publication.contents)?
        };
        let (interrupted, staging) = (catch_interrupts(), Staging::for_empty(&self.out)?);
        let lacks_file = std::cell::Cell::new(false);
        let open =
            |output: &Output| bundle.path(&output.artifact).inspect_err(|_| lacks_file.set(true));
        // The page names the code that drew it.
        let mut manifest = Manifest { reporter: pages.code(), ..bundle.manifest().clone() };
        // A verdict without one of its gates would mislead, so those cannot be left out.
        let is_left_out = |output: &Output| {
            matches!(output.port_type, PortType::Figure | PortType::Sheet | PortType::Metrics)
                && publication.withheld.contains(&output.file)
        };
        let outputs = manifest
            .nodes
            .iter_mut()
            .flat_map(|node| node.outputs.extract_if(.., |_, it| is_left_out(it)));
        let left_out = Vec::from_iter(outputs.map(|(_, output)| output.file));
        print::note(&format!(
            "publishing run {}: its params, metrics, tables and figures{}",
            bundle.id().short(),
            if left_out.is_empty() {
                String::new()
            } else {
                format!(", without {}", shortened(&left_out.join(", "), 400))
            }
        ));
        let run = RunView {
            id: bundle.id(),
            manifest: &manifest,
            description: bundle.description(),
            outline: &bundle.outline(),
            open: &open,
        };
        let redrawn = redraw(
            &run,
            &app.registry,
            &|node, folder| bundle.rerun(node, folder),
            &staging.path(),
        )
        .map_err(|error| {
            let code = if lacks_file.get() { exit::UNCHECKED } else { exit::WRONG_CALL };
            Failure::new(code, &error).hint(error.hint())
        })?;
        if interrupted.load(Ordering::Relaxed) {
            return Err(BundleError::Interrupted.into());
        }
        staging.fill(&self.out)?;

        // What other code drew has just been drawn again, so that gap is closed.
        let gaps: Vec<_> =
            audited.unchecked.iter().filter(|gap| gap.reason != Reason::OtherCode).collect();
        if app.json {
            let out = self.out.to_string_lossy();
            print::json(
                &json!({ "run": run.id, "out": out, "figures": redrawn, "unchecked": gaps }),
            )?;
        } else {
            let note = |text: String| print::message(&printable(&text));
            gaps.iter()
                .for_each(|gap| note(format!("not checked: {}: {}", gap.subject, gap.message)));
            redrawn.copied.iter().for_each(|file| note(format!("copied as recorded: {file}")));
            redrawn
                .failed
                .iter()
                .for_each(|(file, cause)| note(format!("not redrawn: {file}: {cause}")));
            for file in
                std::iter::once("report.html").chain(redrawn.drawn.iter().map(String::as_str))
            {
                print::line(&print::path(&self.out.join(file)))?;
            }
        }
        Ok(if gaps.is_empty() && redrawn.failed.is_empty() {
            exit::SUCCESS
        } else {
            exit::UNCHECKED
        })
    }
}
