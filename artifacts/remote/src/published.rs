//! Downloading a published bundle, for an audit. Nothing in it is judged here, but what the host
//! refuses, or sends a page for, is an error: the audit would take it for a fault of the bundle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use arbiter_artifacts::{Digest, is_safe_relative_path};
use arbiter_bundle::limits::{DOCUMENT, ENTRIES};
use arbiter_bundle::names::{MANIFEST, REPORT, SUMS};
use arbiter_bundle::sums;
use arbiter_store::RemoteError;

use crate::address::Address;
use crate::client::{ABREAST, Client, each};
use crate::fault::{Fault, at};
use crate::pin::Pin;
use crate::place::Place;
use crate::substitute::Substitute;
use crate::transfer::Transfer;

/// The most bytes that a stranger's address may make an auditor download.
const BUNDLE_BYTES: u64 = 64 << 30;
const BY_HAND: &str =
    "this says nothing about the bundle; download it by hand, and audit that copy";
const ARCHIVES: [&str; 5] = [".zip", ".tar", ".tar.gz", ".tgz", ".tar.zst"];

/// Downloads the archive or the folder at `address` into the empty folder `scratch`, and gives its
/// path. `is_anchored` says that the audit will demand a run id, which serves as a pin.
pub fn download_bundle(
    client: &Client,
    address: &Address,
    is_anchored: bool,
    scratch: &Path,
) -> Result<PathBuf, RemoteError> {
    let name = address.to_string();
    let download = || {
        let from = Place::of(client, address, is_anchored || address.pin.is_some())?;
        let ending = ARCHIVES.iter().find(|ending| name.to_ascii_lowercase().ends_with(**ending));
        let to = scratch.join(format!("bundle{}", ending.unwrap_or(&"")));
        // An archive's address need not say that it is one, and a folder's need not end in `/`.
        let may_be_folder = ending.is_none() && address.pin.is_none();
        let sums = match may_be_folder.then(|| from.join(SUMS)?.read(client, DOCUMENT)) {
            Some(read) if name.ends_with('/') => Some(sums::parse(&read?).unwrap_or_default()),
            Some(Err(fault @ (Fault::Here(_) | Fault::Unreachable(_)))) => return Err(fault),
            // A web server has no file where a folder is, so that would hide the refusal.
            Some(Err(denied @ Fault::Denied(..))) => match from.open(client, None) {
                Err(Fault::Missing(_)) => return Err(denied),
                _ => None,
            },
            read => read.and_then(|read| sums::parse(&read.ok()?).ok()),
        };
        let meter = client.watch.begin("downloading");
        match sums {
            Some(sums) => folder(client, &from, sums, &to, &*meter)?,
            None => file(client, &from, &to, BUNDLE_BYTES, address.pin, &*meter)?,
        }
        address.pin.map_or(Ok(()), |pin| pin.check(&to)).map(|()| to)
    };
    download()
        .map_err(|fault| match fault {
            Fault::Substitute(found) => Fault::Lasting(found.cause(), Some(BY_HAND)),
            other => other,
        })
        .map_err(|fault| fault.doing(&format!("download {name}")))
}

/// Downloads a file that should have the digest `pin`. Other bytes are left for the audit to
/// judge, unless they are a host's own.
fn file(
    client: &Client,
    from: &Place,
    to: &Path,
    most: u64,
    pin: Option<Pin>,
    meter: &dyn Fn(u64, Option<u64>),
) -> Result<(), Fault> {
    Transfer { client, from, to, most, version_file: None, pin, meter }.run(|_| {
        let Some(found) = Substitute::at(to).map_err(at(to))? else { return Ok(()) };
        let is_as_listed = pin.is_some_and(|pin| pin.check(to).is_ok());
        let is_an_edited_report = found == Substitute::Page && is_report(to);
        if is_as_listed || is_an_edited_report { Ok(()) } else { Err(Fault::Substitute(found)) }
    })
}

/// Whether the page at `path` is in the place of a run's report, and reads like one.
fn is_report(path: &Path) -> bool {
    let is_modest = path.metadata().is_ok_and(|found| found.len() <= DOCUMENT);
    let names_the_audit = |page: Vec<u8>| String::from_utf8_lossy(&page).contains("arbiter audit");
    path.ends_with(REPORT) && is_modest && fs::read(path).is_ok_and(names_the_audit)
}

/// Downloads the files that `B3SUMS` names and, in a bucket, all others. One that is not there is
/// left for the audit to miss.
fn folder(
    client: &Client,
    from: &Place,
    sums: BTreeMap<String, Digest>,
    to: &Path,
    meter: &(dyn Fn(u64, Option<u64>) + Sync),
) -> Result<(), Fault> {
    let mut names = BTreeSet::from_iter(sums.keys().cloned());
    names.extend([SUMS, MANIFEST].map(str::to_owned));
    let listed = match from {
        Place::Stored(stored) => Some(stored.list(client, ENTRIES + 1)),
        Place::Web(_) => None,
    };
    match listed {
        None | Some(Err(Fault::Denied(..))) => client.watch.notice(
            "this folder cannot be listed, so its signatures and any extra files are not seen",
        ),
        Some(listed) => {
            names.extend(
                listed?.into_iter().map(|(name, _)| name).filter(|it| is_safe_relative_path(it)),
            );
        }
    }
    if names.len() > ENTRIES {
        return Err(Fault::Lasting(format!("it is past the limit of {ENTRIES} entries"), None));
    }
    // Consoles put an empty object where a folder is.
    let is_folder = |name: &str| {
        let inside = format!("{name}/");
        names.range(inside.clone()..).next().is_some_and(|next| next.starts_with(&inside))
    };
    let (files, done) =
        (Vec::from_iter(names.iter().filter(|name| !is_folder(name))), AtomicU64::new(0));
    each(&files, ABREAST, |name| {
        let path = to.join(name);
        fs::create_dir_all(path.parent().unwrap_or(to)).map_err(at(&path))?;
        let room = BUNDLE_BYTES.saturating_sub(done.load(Ordering::Relaxed));
        let pin = sums.get(*name).copied().map(Pin::Blake3);
        match file(client, &from.join(name)?, &path, room, pin, &|_, _| {}) {
            Ok(()) => {}
            Err(Fault::Missing(_)) => return Ok(()),
            Err(fault @ (Fault::Denied(..) | Fault::Substitute(_))) => {
                return Err(Fault::Lasting(fault.into_cause(), Some(BY_HAND)).of_file(name));
            }
            Err(fault) => return Err(fault.of_file(name)),
        }
        let size = path.metadata().map_err(at(&path))?.len();
        meter(done.fetch_add(size, Ordering::Relaxed) + size, None);
        Ok(())
    })
    .map(drop)
}
