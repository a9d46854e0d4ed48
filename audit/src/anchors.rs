//! What ties a bundle to something known from outside it: a run id, a lock, a signature, a date.

use arbiter_artifacts::manifest::Manifest;
use arbiter_artifacts::{Digest, DocumentError};
use arbiter_bundle::names::{LOCK, MANIFEST, REPORT, SIGNATURES, SUMMARY, TIMESTAMP, WITHHELD};
use arbiter_bundle::signatures::{self, Cover};
use arbiter_bundle::timestamp::Token;
use arbiter_bundle::{Contents, withheld};
use arbiter_plan::Lock;

use crate::files::{self, Files};
use crate::report::{Anchor, Code, Reason, Report, Stamp, line, some_of};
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
    let bytes = if is_signed { files::read(MANIFEST, manifest, report) } else { Some(Vec::new()) };
    let Some(bytes) = bytes else { return };
    let is_intact = |name: &str| contents.get(name).is_some() && files.intact.contains_key(name);
    let checked = signatures::check(contents, &bytes, &options.trusted, &is_intact);
    for (name, cause) in &checked.invalid {
        report.find(Code::Signature, name, format!("it {cause}"));
    }
    let trusted = Vec::from_iter(checked.signers.iter().filter(|it| it.trusted_as.is_some()));
    let is_covered = trusted.iter().any(|signer| signer.covers == Cover::Bundle);
    for (name, key) in &checked.doubtful {
        let message = "it was made by hand with `-O hashalg=sha256`, or else the signed list of all \
                       files was taken out; its signer can settle that with `arbiter sign`";
        if !is_covered && trusted.iter().any(|signer| signer.fingerprint == *key) {
            report.leave(Reason::Unsigned, name, message);
        } else {
            report.note(format!("{name}: {message}"));
        }
    }
    if !trusted.is_empty() {
        report.anchors.push(Anchor::Signature);
    } else if !options.trusted.is_empty() && checked.invalid.is_empty() {
        let message = match some_of(checked.signers.iter().map(|signer| &signer.fingerprint)) {
            others if others.is_empty() => "the bundle is not signed".to_owned(),
            others if checked.signers.iter().any(|signer| signer.certified_by.is_some()) => {
                format!(
                    "no key that you trust signed it; it is signed by {others}, and a certificate counts \
                 only while it is valid, under a `cert-authority` line that matches its principal"
                )
            }
            others => format!("no key that you trust signed it; it is signed by {others}"),
        };
        report.find(Code::Anchor, SIGNATURES, message);
    }
    report.signers = checked.signers;
}

/// Where a signature is the anchor, a page that it does not cover counts only if it was made again.
/// Otherwise a forger could take the covering part out, and put any page in.
pub(crate) fn check_cover(contents: &Contents, report: &mut Report) {
    let trusted = Vec::from_iter(report.signers.iter().filter(|it| it.trusted_as.is_some()));
    if trusted.is_empty() || !report.findings.is_empty() {
        return;
    }
    let is_unsigned = |name: &&str| trusted.iter().all(|signer| signer.unsigned.contains(name));
    let pages = [SUMMARY, REPORT].into_iter().filter(|name| !report.remade.contains(name));
    let message = "no signature that you trust covers it, and it was not regenerated";
    let mut gaps = Vec::from_iter(pages.filter(is_unsigned).map(|name| (name, message)));
    // Files may be withheld after signing, but a list that accounts for nothing was only added.
    if is_unsigned(&WITHHELD)
        && trusted.iter().any(|signer| signer.covers == Cover::Bundle)
        && withheld::names(contents).iter().flatten().all(|name| contents.get(name).is_some())
    {
        let message = "it was written after signing, and all that it lists is there; \
                       give your own copies with --supply";
        gaps.push((WITHHELD, message));
    }
    gaps.into_iter().for_each(|(name, message)| report.leave(Reason::Unsigned, name, message));
}

/// Checks every recipe against the bundle's lock, the lock against the expected one, and its date.
pub(crate) fn check_lock(
    manifest: &Manifest,
    contents: &Contents,
    files: &Files,
    options: &Options,
    report: &mut Report,
) {
    if let Some(message) = other_lock(manifest, options.expect_lock) {
        report.find(Code::Anchor, LOCK, message);
    }
    if !options.timestamp_roots.is_empty() && contents.get(TIMESTAMP).is_none() {
        report.find(Code::Timestamp, TIMESTAMP, "a time stamp was expected, and there is none");
    }
    let Some(lock) = files.read(LOCK, report) else { return };
    if let Some(reply) = files.read(TIMESTAMP, report) {
        match stamp(&reply, &lock, options) {
            Ok(stamp) => report.timestamp = Some(stamp),
            Err(cause) => report.find(Code::Timestamp, TIMESTAMP, cause),
        }
    }
    if let Err(newer @ DocumentError::Newer { .. }) = Lock::parse(&lock) {
        return report.leave(Reason::NewerFormat, LOCK, newer.to_string());
    }
    match obeys(manifest, &lock) {
        Err(cause) => report.find(Code::Lock, LOCK, cause),
        Ok(()) if options.expect_lock == manifest.lock => report.anchors.push(Anchor::Lock),
        Ok(()) => {}
    }
}

fn stamp(reply: &[u8], lock: &[u8], options: &Options) -> Result<Stamp, String> {
    let (token, trusted) = (Token::open(reply, lock)?, !options.timestamp_roots.is_empty());
    if trusted {
        token.check(&options.timestamp_roots)?;
    }
    Ok(Stamp { time: token.time.to_string(), authority: line(&token.authority), trusted })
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
