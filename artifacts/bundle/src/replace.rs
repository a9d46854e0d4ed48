//! Putting a bundle in the place of an earlier one, without losing anything else that is there.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use tempfile::TempDir;

use crate::error::at;
use crate::{BundleError, Contents, Member, folder, names, sums};

/// What lies at a destination.
#[derive(Default)]
pub(crate) struct Earlier {
    contents: Contents,
    /// The files that belong to the bundle there. Nothing else is ever deleted.
    own: BTreeSet<String>,
    /// What moves on into the new bundle's folder.
    litter: Vec<String>,
}

impl Earlier {
    /// Looks at `destination`, and fails unless `new` may replace what is there.
    pub(crate) fn survey(
        destination: &Path,
        is_archive: bool,
        new: &Contents,
    ) -> Result<Self, BundleError> {
        let occupied =
            |cause: &str| BundleError::Occupied { path: destination.into(), cause: cause.into() };
        let contents = match fs::metadata(destination) {
            Err(_) if destination.is_symlink() => return Err(occupied("it is a broken link")),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            Err(error) => return Err(at(destination)(error)),
            Ok(status) if status.is_dir() => {
                let same = |root| fs::canonicalize(root).ok() == fs::canonicalize(destination).ok();
                if new.folder().is_some_and(same) {
                    return Err(occupied("it is the bundle that is being copied"));
                }
                folder::read(destination)?
            }
            Ok(status) if is_archive && status.is_file() && status.len() == 0 => {
                Contents::default()
            }
            Ok(_) => Contents::open(destination)
                .ok()
                .filter(|_| is_archive)
                .ok_or_else(|| occupied("a file is there that is not an earlier bundle"))?,
        };
        let mut own = own_names(&contents);
        own.retain(|name| contents.get(name).is_some());
        let others = contents.files.keys().filter(|name| !own.contains(*name));
        let mut litter = Vec::new();
        for name in others.chain(&contents.litter_folders).chain(contents.irregular.keys()) {
            if is_archive || !names::is_litter(name) || new.get(name).is_some() {
                return Err(occupied(&format!("it holds `{name}`, which is not part of a bundle")));
            }
            litter.push(name.clone());
        }
        let earlier = Self { contents, own, litter };
        let manifest = |contents: &Contents| contents.get(names::MANIFEST)?.digest().ok();
        if earlier.signatures().next().is_some() && manifest(&earlier.contents) != manifest(new) {
            return Err(occupied("it holds `signatures/`, which vouch for another run"));
        }
        Ok(earlier)
    }

    /// The earlier bundle's signatures, which hold for the new one.
    pub(crate) fn signatures(&self) -> impl Iterator<Item = (&str, &Member)> {
        let is_signature = |name: &str| name.starts_with(names::SIGNATURES);
        self.contents
            .members()
            .filter(move |(name, _)| is_signature(name) && self.own.contains(*name))
    }

    /// Exchanges the folder at `place` for `staged`, which lies in `scratch` beside it.
    pub(crate) fn swap(
        &self,
        scratch: TempDir,
        staged: &Path,
        place: &Path,
    ) -> Result<(), BundleError> {
        if !place.exists() {
            fs::rename(staged, place).map_err(at(place))?;
            return place.parent().map_or(Ok(()), sync).map_err(at(place));
        }
        let permissions = fs::metadata(place).map_err(at(place))?.permissions();
        fs::set_permissions(staged, permissions).map_err(at(place))?;
        exchange(staged, place).map_err(at(place))?;
        // From here `staged` holds what is not ours, so it is emptied by name and never wholesale.
        let scratch = scratch.keep();
        let clear = || {
            for name in &self.litter {
                move_file(staged, place, name)?;
            }
            self.remove_own(staged)?;
            remove_empty_folders(&scratch);
            place.parent().map_or(Ok(()), sync)
        };
        clear().map_err(|error| {
            at(staged)(io::Error::other(format!("the earlier bundle is left here: {error}")))
        })
    }

    /// Replaces the files in `place` one by one. It has no manifest until all the rest is there.
    pub(crate) fn refill(&self, staged: &Path, place: &Path, new: &Contents) -> io::Result<()> {
        self.remove_own(place)?;
        for folder in ["inputs", "outputs"] {
            remove_empty_folders(&place.join(folder));
        }
        let rest = new.files.keys().map(String::as_str);
        let rest = rest.filter(|name| ![names::SUMS, names::MANIFEST].contains(name));
        for name in [names::SUMS].into_iter().chain(rest).chain([names::MANIFEST]) {
            move_file(staged, place, name)?;
        }
        sync(place)
    }

    /// The manifest goes first and `B3SUMS` last, so what a crash leaves is still known as ours.
    fn remove_own(&self, top: &Path) -> io::Result<()> {
        let mut own: Vec<&String> = self.own.iter().collect();
        own.sort_by_key(|name| (*name != names::MANIFEST, *name == names::SUMS));
        own.into_iter().try_for_each(|name| fs::remove_file(top.join(name)))
    }
}

/// The names that the manifest or, if that is damaged, `B3SUMS` claims.
fn own_names(contents: &Contents) -> BTreeSet<String> {
    let mut own: BTreeSet<String> = match contents.manifest() {
        Some(manifest) => manifest.files().map(|(name, _)| name).collect(),
        None => {
            let text = contents.get(names::SUMS).and_then(|member| member.read().ok());
            let listed = text.and_then(|text| sums::parse(&text).ok()).unwrap_or_default();
            if ![names::MANIFEST, names::PLAN].iter().all(|name| listed.contains_key(*name)) {
                return BTreeSet::new();
            }
            let is_artifact =
                |name: &String| name.starts_with("inputs/") || name.starts_with("outputs/");
            listed.into_keys().filter(is_artifact).collect()
        }
    };
    own.extend(names::DOCUMENTS.map(str::to_owned));
    let signatures = contents.files.keys().filter(|name| name.starts_with(names::SIGNATURES));
    own.extend(signatures.filter(|name| !names::is_litter(name)).cloned());
    own
}

fn move_file(from: &Path, to: &Path, name: &str) -> io::Result<()> {
    let target = to.join(name);
    target.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::rename(from.join(name), target)
}

fn remove_empty_folders(top: &Path) {
    for entry in fs::read_dir(top).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            remove_empty_folders(&entry.path());
        }
    }
    let _ = fs::remove_dir(top);
}

/// Swaps two folders. Where the file system cannot, the caller refills the folder instead.
fn exchange(one: &Path, other: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    use rustix::io::Errno;
    renameat_with(CWD, one, CWD, other, RenameFlags::EXCHANGE).map_err(|error| match error {
        Errno::INVAL | Errno::NOSYS | Errno::NOTSUP => Errno::BUSY.into(),
        other => other.into(),
    })
}

/// Makes a file, or the names in a folder, durable.
pub(crate) fn sync(path: &Path) -> io::Result<()> {
    match File::open(path)?.sync_all() {
        // Some network file systems cannot sync a folder, and need not.
        Err(error) if error.kind() == io::ErrorKind::InvalidInput && path.is_dir() => Ok(()),
        other => other,
    }
}
