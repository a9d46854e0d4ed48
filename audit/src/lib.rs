//! Verifies a bundle: its bytes, its numbers and its verdict. `docs/auditing.md` says what each
//! level proves.
//!
//! This crate knows kinds only through a registry, and trusts no cache, no receipt and nothing that
//! a bundle says of itself. A fault is reported where it lies, and not again at all that follows it.

mod anchors;
mod artifacts;
mod bases;
mod compare;
mod documents;
mod environment;
mod files;
mod json;
mod junit;
mod nodes;
mod opened;
mod options;
mod parallel;
mod report;
mod rerun;
mod scope;
mod segments;
mod spelling;
mod structure;
mod supplied;
mod trouble;
mod verified;

pub use arbiter_artifacts::summary::Basis;
use arbiter_bundle::{BundleError, Contents};
use arbiter_stage::{Level, Registry, Reporter};
pub use junit::{is_junit, junit};
pub use opened::{Expected, OpenRun, RunError};
pub use options::{AuditError, Fetch, Options};
pub use report::{
    Anchor, Code, Finding, Gap, Judged, NodeReport, Outcome, Reason, Report, Scope, Segments,
    Stamp, Status, Unmet,
};
pub use trouble::blames_machine;
pub use verified::Verified;

/// Audits a bundle. Whatever is wrong with the bundle is in the report; an error means that the
/// call was wrong, or that this machine failed.
pub fn audit(
    contents: &Contents,
    registry: &Registry,
    reporter: &dyn Reporter,
    options: &Options,
) -> Result<Report, AuditError> {
    arbiter_exec::machine::raise_open_files();
    segments::check_options(options)?;
    let mut report = Report::new(options.level);
    let bundle = Verified::inspect(contents, registry, options, &mut report)?;
    if let Some(bundle) = &bundle {
        scope::note_changes(bundle, &mut report);
        environment::note_admissions(&bundle.files, &mut report);
        let checked = nodes::check(bundle, options, &mut report)?;
        if options.level >= Level::Results {
            documents::check(bundle, reporter, &checked, &mut report);
        }
        anchors::check_cover(contents, &mut report);
    }
    trouble::excuse(&mut report);
    if let Some(bundle) = &bundle {
        bases::require_gates(bundle, options, &mut report);
        scope::describe(bundle, &mut report);
    }
    Ok(report.finish(options.accept_other_code))
}

/// Opens the folder or archive at `path` and audits it. A broken archive is a finding.
pub fn audit_path(
    path: &std::path::Path,
    registry: &Registry,
    reporter: &dyn Reporter,
    options: &Options,
) -> Result<Report, AuditError> {
    match Contents::open(path) {
        Ok(contents) => audit(&contents, registry, reporter, options),
        Err(BundleError::Broken(cause)) => {
            let mut report = Report::new(options.level);
            report.find(Code::Unreadable, "bundle", cause);
            trouble::excuse(&mut report);
            Ok(report.finish(options.accept_other_code))
        }
        Err(other) => Err(other.into()),
    }
}
