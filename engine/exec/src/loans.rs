//! Inputs that are the store's own files under a second name, until a command changes them.
//!
//! The watched process is stopped before it opens such a file for writing, and finds a copy there.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use arbiter_artifacts::file_id;
use arbiter_trace::{Change, Hook};
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, utimensat};

use crate::contract::input_time;

/// Where each lent file lies, by its device and inode.
#[derive(Clone)]
pub(crate) struct Loans(Arc<BTreeMap<(u64, u64), PathBuf>>);

fn has_input_time(found: &Metadata) -> bool {
    found.modified().is_ok_and(|time| time == input_time())
}

impl Loans {
    /// Gives everything in `folder` the inputs' one time, and finds what is lent.
    pub fn settle(folder: &Path) -> io::Result<Self> {
        let seconds = input_time().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let time = Timespec { tv_sec: seconds as i64, tv_nsec: 0 };
        let times = Timestamps { last_access: time, last_modification: time };
        let (mut loans, mut folders) = (BTreeMap::new(), vec![folder.to_owned()]);
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(&folder)?.collect::<io::Result<Vec<_>>>()? {
                let (path, found) = (entry.path(), entry.metadata()?);
                if found.is_dir() {
                    folders.push(path);
                } else if !has_input_time(&found) {
                    utimensat(CWD, &path, &times, AtFlags::SYMLINK_NOFOLLOW)?;
                } else if found.nlink() > 1
                    && *loans.entry(file_id(&found)).or_insert_with(|| path.clone()) != path
                {
                    // `tar` would store the second of two equal files as a link to the first.
                    copy_in_place(&path)?;
                }
            }
            utimensat(CWD, &folder, &times, AtFlags::empty())?;
        }
        Ok(Self(Arc::new(loans)))
    }

    /// What keeps a watched command from changing the store's files.
    pub fn hook(&self) -> Option<Hook> {
        let loans = self.0.clone();
        let hook = move |change: &Change| {
            if change.by_descriptor || !loans.contains_key(&file_id(change.found)) {
                return Ok(());
            }
            copy_in_place(&fs::canonicalize(change.path)?)?;
            if file_id(&fs::metadata(change.path)?) == file_id(change.found) {
                let advice = "it reopens a large input's descriptor for writing; open it by name";
                return Err(io::Error::other(advice));
            }
            Ok(())
        };
        (!self.0.is_empty()).then(|| Box::new(hook) as Hook)
    }

    /// Replaces every loan by a copy, for a command that cannot be watched.
    pub fn copy_all(&self) -> io::Result<()> {
        self.0.values().try_for_each(|path| copy_in_place(path))
    }

    /// A lent file that was written to all the same, as by a daemon that a command asked to.
    pub fn changed(&self) -> Option<&Path> {
        let is_changed = |(lent, path): &(&(u64, u64), &PathBuf)| {
            fs::symlink_metadata(path)
                .is_ok_and(|it| file_id(&it) == **lent && !has_input_time(&it))
        };
        self.0.iter().find(is_changed).map(|(_, path)| path.as_path())
    }
}

/// Puts a copy of a file in its place. Its folder keeps its time.
fn copy_in_place(path: &Path) -> io::Result<()> {
    let (mut source, folder) = (File::open(path)?, path.parent().unwrap_or(path));
    let (found, folder_time) = (source.metadata()?, folder.metadata()?.modified()?);
    let mut copy = tempfile::NamedTempFile::new_in(folder)?;
    io::copy(&mut source, copy.as_file_mut())?;
    copy.as_file().set_permissions(found.permissions())?;
    copy.as_file().set_modified(found.modified()?)?;
    copy.persist(path)?;
    File::open(folder)?.set_modified(folder_time)
}
