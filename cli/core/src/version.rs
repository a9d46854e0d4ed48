//! What `--version` says of this build.

use arbiter_artifacts::Digest;
use arbiter_stage::{Registry, Reporter};

use crate::Pages;

/// The release, the Cargo features, and one digest over the identities of the kinds and of the
/// page. Features are no part of that digest, so an auditor's build has the same one.
pub(crate) fn describe(registry: &Registry) -> String {
    let features = match (cfg!(feature = "models"), cfg!(feature = "gpu")) {
        (_, true) => "models, gpu",
        (true, false) => "models",
        (false, false) => "none",
    };
    let kinds = registry
        .kinds()
        .map(|kind| format!("{} {}\n", kind.declaration().name, registry.code_of(kind)));
    let code = Digest::of(
        format!("{}{}", kinds.collect::<String>(), Pages::of(registry).code()).as_bytes(),
    );
    format!("{}\nfeatures: {features}\ncode: {code}", env!("CARGO_PKG_VERSION"))
}
