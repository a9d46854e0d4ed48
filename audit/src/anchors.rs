//! What ties a bundle to something known from outside it: a run id, a lock, a signature.

use arbiter_artifacts::manifest::Manifest;
use arbiter_artifacts::{Digest, DocumentError};
use arbiter_bundle::names::{LOCK, MANIFEST, SIGNATURES};
use arbiter_bundle::{Contents, signatures};
use arbiter_plan::Lock;

use crate::files::Files;
use crate::report::{Anchor, Code, Reason, Report, some_of};
use crate::{Options, json};

/// Checks the run id and the signatures, which need only the manifest's bytes.
pub(crate) fn check_run(
    contents: &Contents,
    files: &Files,
    options: &Options,
    report: &mut Report,
) {
    let (Some(run), Some(manifest)) = (report.run, contents.get(MANIFEST)) else { return };
    match other_run(run, options.expect) {
        Some(message) => report.find(Code::Anchor, MANIFEST, message),
        None => report.anchors.extend(options.expect.map(|_| Anchor::Run)),
    }
    let is_signed = contents.members().any(|(name, _)| name.starts_with(SIGNATURES));
    let bytes = if is_signed { manifest.read().unwrap_or_default() } else { Vec::new() };
    let is_intact = |name: &str| contents.get(name).is_some() && files.intact.contains_key(name);
    let checked = signatures::check(contents, &bytes, &options.trusted, &is_intact);
    for (name, cause) in &checked.invalid {
        report.find(Code::Signature, name, format!("it {cause}"));
    }
    if checked.signers.iter().any(|signer| signer.trusted_as.is_some()) {
        report.anchors.push(Anchor::Signature);
    } else if !options.trusted.is_empty() && checked.invalid.is_empty() {
        let message = match some_of(checked.signers.iter().map(|signer| &signer.fingerprint)) {
            others if others.is_empty() => "the bundle is not signed".to_owned(),
            others => format!("no key that you trust signed it; it is signed by {others}"),
        };
        report.find(Code::Anchor, SIGNATURES, message);
    }
    report.signers = checked.signers;
}

/// Checks every recipe against the bundle's lock, and the lock against the expected one.
pub(crate) fn check_lock(
    manifest: &Manifest,
    files: &Files,
    options: &Options,
    report: &mut Report,
) {
    if let Some(message) = other_lock(manifest, options.expect_lock) {
        report.find(Code::Anchor, LOCK, message);
    }
    let Some(member) = files.intact.get(LOCK) else { return };
    let bytes = member.read().map_err(|error| error.to_string());
    if let Ok(Err(newer @ DocumentError::Newer { .. })) = bytes.as_deref().map(Lock::parse) {
        return report.leave(Reason::NewerFormat, LOCK, newer.to_string());
    }
    match bytes.and_then(|bytes| obeys(manifest, &bytes)) {
        Err(cause) => report.find(Code::Lock, LOCK, cause),
        Ok(()) if options.expect_lock == manifest.lock => report.anchors.push(Anchor::Lock),
        Ok(()) => {}
    }
}

/// What to say if `run` is not the expected one.
pub(crate) fn other_run(run: Digest, expected: Option<Digest>) -> Option<String> {
    let expected = expected.filter(|expected| *expected != run)?;
    Some(format!("this is run {run}, not the expected {expected}"))
}

/// What to say if `manifest` does not name the expected lock.
pub(crate) fn other_lock(manifest: &Manifest, expected: Option<Digest>) -> Option<String> {
    let expected = expected.filter(|expected| manifest.lock != Some(*expected))?;
    Some(match manifest.lock {
        Some(lock) => {
            format!("the run was frozen under the lock {lock}, not the expected {expected}")
        }
        None => "a lock was expected, and the run was not frozen".to_owned(),
    })
}

/// Fails unless every recipe of `manifest` is the one in the lock file `lock`.
pub(crate) fn obeys(manifest: &Manifest, lock: &[u8]) -> Result<(), String> {
    json::screen(lock)?;
    let lock = Lock::parse(lock).map_err(|error| error.to_string())?;
    match lock.drift(&Lock::of_manifest(manifest)) {
        drift if drift.is_empty() => Ok(()),
        drift => Err(format!("the run departs from it: {}", some_of(drift))),
    }
}
