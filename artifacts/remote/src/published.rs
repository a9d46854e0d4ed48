//! Downloading a published bundle, for an audit. Nothing in it is judged here.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use arbiter_artifacts::is_safe_relative_path;
use arbiter_bundle::limits::{DOCUMENT, ENTRIES};
use arbiter_bundle::names::{MANIFEST, SUMS};
use arbiter_bundle::sums;
use arbiter_store::RemoteError;

use crate::address::Address;
use crate::client::{ABREAST, Client, each};
use crate::fault::{Fault, at};
use crate::place::Place;
use crate::transfer::{Transfer, hold_to};

/// The most bytes that a stranger's address may make an auditor download.
const BUNDLE_BYTES: u64 = 64 << 30;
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
        let names = match may_be_folder.then(|| from.join(SUMS)?.read(client, DOCUMENT)) {
            Some(read) if name.ends_with('/') => Some(sums::parse(&read?).unwrap_or_default()),
            Some(Err(fault @ (Fault::Here(_) | Fault::Unreachable(_)))) => return Err(fault),
            read => read.and_then(|read| sums::parse(&read.ok()?).ok()),
        };
        let meter = client.watch.begin("downloading");
        match names {
            Some(names) => folder(client, &from, names.into_keys().collect(), &to, &*meter)?,
            None => file(client, &from, &to, BUNDLE_BYTES, &*meter)?,
        }
        hold_to(address.pin, &to).map(|()| to)
    };
    download().map_err(|fault| fault.doing(&format!("download {name}")))
}

fn file(
    client: &Client,
    from: &Place,
    to: &Path,
    most: u64,
    meter: &dyn Fn(u64, Option<u64>),
) -> Result<(), Fault> {
    Transfer { client, from, to, most, version_file: None, is_pinned: false, meter }.run(|_| Ok(()))
}

/// Downloads the files that `B3SUMS` names and, in a bucket, all others. One that is not there is
/// left for the audit to miss.
fn folder(
    client: &Client,
    from: &Place,
    mut names: BTreeSet<String>,
    to: &Path,
    meter: &(dyn Fn(u64, Option<u64>) + Sync),
) -> Result<(), Fault> {
    names.extend([SUMS, MANIFEST].map(str::to_owned));
    let listed = match from {
        Place::Stored(stored) => Some(stored.list(client, ENTRIES + 1)),
        Place::Web { .. } => None,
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
        match file(client, &from.join(name)?, &path, room, &|_, _| {}) {
            Err(Fault::Missing(_) | Fault::Denied(..)) => return Ok(()),
            other => other?,
        }
        let size = path.metadata().map_err(at(&path))?.len();
        meter(done.fetch_add(size, Ordering::Relaxed) + size, None);
        Ok(())
    })
    .map(drop)
}
