//! Putting a bundle in its place, without a moment at which anything of the user's is at risk.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::Path;

use crate::destination::{Destination, Replace, write_file};
use crate::error::at;
use crate::names::{MANIFEST, SUMS};
use crate::pack::{Source, pack};
use crate::staging::{self, Staging, sync};
use crate::{BundleError, Contents, Member, folder};

/// A bundle that may take the place of what is at its destination.
pub struct Admitted {
    destination: Destination,
    contents: Contents,
    /// The files of the earlier bundle. Nothing else is ever deleted.
    own: BTreeSet<String>,
}

/// Writes a bundle at `path`, where it replaces nothing but files that it holds itself.
pub fn write(contents: &Contents, path: &Path) -> Result<(), BundleError> {
    Admitted::new(Destination::survey(path)?, contents.clone(), Replace::default())?
        .write(&|| false)
}

/// Adds signatures to the bundle at `path`, whose files are `contents`. A folder gets just the new
/// files, in order; an archive is written again.
pub fn add(
    contents: &Contents,
    path: &Path,
    files: &[(String, Vec<u8>)],
) -> Result<(), BundleError> {
    // A signature's name comes from its key, so one that it replaces can be made again.
    if let Some(top) = contents.folder() {
        return files.iter().try_for_each(|(name, it)| write_file(&top.join(name), it, &|_| true));
    }
    let mut contents = contents.clone();
    for (name, bytes) in files {
        contents.insert(name, Member::in_memory(bytes.clone()));
    }
    write(&contents, path).map_err(|error| match error {
        BundleError::Irreplaceable { path, cause } => BundleError::Occupied { path, cause },
        other => other,
    })
}

impl Admitted {
    /// Fails unless [`Destination::check`] allows it.
    pub fn new(
        destination: Destination,
        mut contents: Contents,
        replace: Replace,
    ) -> Result<Self, BundleError> {
        let own = destination.check(&mut contents, replace)?;
        Ok(Self { destination, contents, own })
    }

    /// Copies every file, and hashes it in that pass; `B3SUMS` is made from those digests. Until
    /// all are copied, `stop` or a failure leaves the destination as it was.
    pub fn write(self, stop: &dyn Fn() -> bool) -> Result<(), BundleError> {
        let Destination { path, format, .. } = &self.destination;
        let place = staging::resolve(path).map_err(at(path))?;
        let parent = place.parent().unwrap_or(&place);
        let stage = |inside: &Path| {
            let staging = Staging::new(inside)?;
            pack(Source { contents: &self.contents, stop }, *format, &staging.path(), path)?;
            Ok::<_, BundleError>(staging)
        };
        if !place.is_dir() {
            let staging = stage(parent)?;
            return fs::rename(staging.path(), &place)
                .and_then(|()| sync(parent))
                .map_err(at(path));
        }
        // A folder that somebody stands in, or that is mounted, cannot be swapped for another. Nor
        // is one that holds anything else, such as `.git`, which would lie in the staging folder.
        let is_current = std::env::current_dir().is_ok_and(|here| here.starts_with(&place));
        let is_all_ours = |there: &Contents| there.names().all(|name| self.own.contains(name));
        if !is_current && is_all_ours(&self.destination.earlier) {
            let swap = |staging: Staging| {
                if !is_all_ours(&folder::read(&place)?) {
                    let cause = "files were added to it meanwhile".to_owned();
                    return Err(BundleError::Occupied { path: path.clone(), cause });
                }
                exchange(&staging.path(), &place).and_then(|()| sync(parent)).map_err(at(path))
            };
            match stage(parent).and_then(swap) {
                Err(BundleError::Io { source, .. }) if is_pinned(&source) => {}
                outcome => return outcome,
            }
        }
        self.refill(&stage(&place)?.path(), &place).map_err(at(path))
    }

    /// Replaces the files in `place` one by one. It has no manifest until all the rest is there,
    /// and always a `B3SUMS`, by which the next export knows what an interruption left.
    fn refill(&self, staged: &Path, place: &Path) -> io::Result<()> {
        let put = |name: &str| {
            let target = place.join(name);
            target.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::rename(staged.join(name), target)
        };
        let has_sums = self.own.contains(SUMS);
        if !has_sums {
            put(SUMS)?;
        }
        let is_gone = |name: &&String| *name != SUMS && self.contents.get(name).is_none();
        let mut gone = self.own.get(MANIFEST).into_iter().chain(self.own.iter().filter(is_gone));
        gone.try_for_each(|name| fs::remove_file(place.join(name)))?;
        for folder in ["inputs", "outputs"] {
            remove_empty_folders(&place.join(folder));
        }
        let rest = self.contents.members().map(|(name, _)| name);
        let rest = rest.filter(|name| ![SUMS, MANIFEST].contains(name));
        rest.chain(has_sums.then_some(SUMS)).chain([MANIFEST]).try_for_each(put)?;
        sync(place)
    }
}

fn is_pinned(error: &io::Error) -> bool {
    use io::ErrorKind::{CrossesDevices, PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
    matches!(error.kind(), CrossesDevices | PermissionDenied | ReadOnlyFilesystem | ResourceBusy)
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
fn exchange(staged: &Path, place: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    use rustix::io::Errno;
    fs::set_permissions(staged, fs::metadata(place)?.permissions())?;
    renameat_with(CWD, staged, CWD, place, RenameFlags::EXCHANGE).map_err(|error| match error {
        Errno::INVAL | Errno::NOSYS | Errno::NOTSUP => Errno::BUSY.into(),
        other => other.into(),
    })
}
