//! `arbiter audit --fetch`.

use std::sync::Arc;

use arbiter_artifacts::Artifact;
use arbiter_audit::{AuditError, Fetch};
use arbiter_remote::download_reference;
use arbiter_store::RemoteError;
use tempfile::TempDir;

use crate::progress::catch_interrupts;
use crate::transfers::Transfers;

/// Downloads into a temporary folder, which goes when the result is dropped. Failing to get an
/// input says nothing about the bundle.
pub(super) fn fetcher() -> Result<Arc<Fetch>, AuditError> {
    let scratch = TempDir::with_prefix("arbiter-")?;
    let client = Transfers { interrupted: catch_interrupts(), ..Transfers::default() }.client();
    Ok(Arc::new(move |address: &str, input: &Artifact| {
        let folder = TempDir::new_in(&scratch)?.keep();
        download_reference(client.clone(), address, input, &folder).map_err(|error| match error {
            RemoteError::Interrupted => AuditError::Interrupted,
            other => AuditError::Call {
                message: other.to_string(),
                hint: other.hint().map(str::to_owned),
            },
        })
    }))
}
