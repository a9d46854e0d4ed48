//! How files and folders become artifacts: inputs are copied, outputs are moved or linked.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use arbiter_artifacts::{Artifact, Digest, Entry, Form, Listing, file_id};
use rayon::prelude::*;

use crate::commit::{Move, start_writing};
use crate::error::{At, StoreError};
use crate::files::FILES_A_THREAD;
use crate::{Access, Batch, Memo, Store, copy, litter};

type Take<'a> =
    dyn Fn(&Path, &Metadata, &mut Batch) -> Result<(Digest, u64), StoreError> + Sync + 'a;

impl Store {
    /// Adds a copy of the user's file or folder to the batch. The bytes hashed are the bytes
    /// copied, whatever happens to the original meanwhile. A store opened for reading only hashes.
    ///
    /// A folder is read without the store, what lies at the paths in `leave_out`, credentials and
    /// litter. The last two are given beside the artifact, by their paths in the folder.
    pub fn snapshot(
        &self,
        path: &Path,
        leave_out: &[&Path],
        memo: &mut Memo,
        batch: &mut Batch,
    ) -> Result<(Artifact, Vec<PathBuf>), StoreError> {
        self.snapshot_for(self.access, path, leave_out, memo, batch)
    }

    /// The artifact that [`snapshot`](Self::snapshot) would give. Nothing is copied.
    pub fn measure(
        &self,
        path: &Path,
        leave_out: &[&Path],
        memo: &mut Memo,
    ) -> Result<Artifact, StoreError> {
        Ok(self.snapshot_for(Access::Read, path, leave_out, memo, &mut Batch::default())?.0)
    }

    fn snapshot_for(
        &self,
        access: Access,
        path: &Path,
        leave_out: &[&Path],
        memo: &mut Memo,
        batch: &mut Batch,
    ) -> Result<(Artifact, Vec<PathBuf>), StoreError> {
        let found = fs::metadata(path).at(path)?;
        let own = leave_out.iter().copied().chain([self.root.as_path()]).flat_map(fs::metadata);
        let own: Vec<_> = own.map(|found| file_id(&found)).collect();
        let mut left_out = Vec::new();
        let mut skip = |name: &str, entry: &Path, found: &Metadata| {
            if litter::is_unremarkable(name) || own.contains(&file_id(found)) {
                return true;
            }
            let is_left_out = litter::is_left_out(name, entry, found.is_file());
            if is_left_out {
                left_out.push(entry.strip_prefix(path).unwrap_or(entry).to_owned());
            }
            is_left_out
        };
        let take = |memo: &mut Memo, file: &Path, found: &Metadata, batch: &mut Batch| {
            if access == Access::Read {
                return memo.digest(file, found).at(file);
            }
            let held = |(digest, size)| {
                matches!(self.holds(&Artifact { digest, size, form: Form::File }), Ok(true))
                    && (!self.sharing.is_shared() || self.open_object(digest).is_ok())
            };
            // A file that was only touched is hashed, which costs much less than another copy.
            if memo.last_seen(file).is_some_and(|last| last.1 == found.len() && held(last)) {
                let now = memo.digest(file, found).at(file)?;
                if held(now) {
                    return Ok(now);
                }
            }
            memo.read(file, |source| self.copy_in(source, file, !self.sharing.is_shared(), batch))
        };
        let shared = Mutex::new(std::mem::take(memo));
        let described = describe(path, &found, &mut skip, batch, &|file, found, batch| {
            Memo::apart(&shared, file, |memo| take(memo, file, found, batch))
        });
        *memo = shared.into_inner().unwrap_or_else(PoisonError::into_inner);
        let (artifact, listing) = described?;
        if let Some(listing) = listing.as_ref().filter(|_| access != Access::Read)
            && self.verified(artifact.digest).is_err()
        {
            self.add_bytes(&listing.to_bytes(), batch)?;
        }
        // A credential that is an input by itself is read, since the plan asks for it, and stays here.
        let end: PathBuf = path.iter().skip(path.iter().count().saturating_sub(2)).collect();
        if access != Access::Read && arbiter_secrets::is_credential_path(&end.to_string_lossy()) {
            let files = listing.iter().flat_map(Listing::files).map(|(_, file)| file);
            for file in files.chain([&artifact]).filter(|it| it.size > 0 && it.form != Form::Folder)
            {
                self.note_secret(file.digest, "a credential", batch)?;
            }
        }
        left_out.sort();
        Ok((artifact, left_out))
    }

    /// Moves a finished file or folder, which lies in the store's temporary files, into the batch.
    pub fn adopt(&self, path: &Path, batch: &mut Batch) -> Result<Artifact, StoreError> {
        self.take_in(path, |from, to| fs::rename(from, to), batch)
    }

    /// The same for a command's output. It stays where it is too, in case the batch is given up.
    pub fn link(&self, path: &Path, batch: &mut Batch) -> Result<Artifact, StoreError> {
        self.take_in(path, |from, to| fs::hard_link(from, to), batch)
    }

    fn take_in(
        &self,
        path: &Path,
        bring: fn(&Path, &Path) -> io::Result<()>,
        batch: &mut Batch,
    ) -> Result<Artifact, StoreError> {
        let found = fs::symlink_metadata(path).at(path)?;
        let (artifact, listing) =
            describe(path, &found, &mut |_, _, _| false, batch, &|file, found, batch| {
                let from = self.workspace()?.fresh_path();
                // A file with another name elsewhere could still be changed through that name.
                if found.nlink() > 1 || bring(file, &from).is_err() {
                    return self.copy_in(&File::open(file).at(file)?, file, false, batch);
                }
                self.sharing.apply_to_object(&from)?;
                let (digest, size) = Digest::of_file(&from).at(file)?;
                self.note_hashed(digest, found.ino());
                batch.contents.push(Move { from, to: self.object_path(digest) });
                Ok((digest, size))
            })?;
        if let Some(listing) = listing {
            self.add_bytes(&listing.to_bytes(), batch)?;
        }
        Ok(artifact)
    }

    /// A `private` copy is no more widely readable than the original.
    fn copy_in(
        &self,
        source: &File,
        name: &Path,
        private: bool,
        batch: &mut Batch,
    ) -> Result<(Digest, u64), StoreError> {
        let from = self.workspace()?.fresh_path_of_thread(self.sharing)?;
        let mode = source.metadata().at(name)?.mode() & 0o444 | 0o400;
        let file = File::options().write(true).create_new(true).mode(mode).open(&from).at(&from)?;
        let mut target = Eager { file, written: 0, started: 0, failed: false };
        let copied = copy::hashed(source, &mut target);
        let (digest, size) = copied.at(if target.failed { &from } else { name })?;
        self.note_hashed(digest, target.file.metadata().at(&from)?.ino());
        if !private {
            self.sharing.apply_to_object(&from)?;
        }
        batch.contents.push(Move { from, to: self.object_path(digest) });
        Ok((digest, size))
    }
}

/// A file that goes to the disk while it is being written, so that its sync has little left to do.
struct Eager {
    file: File,
    written: u64,
    started: u64,
    failed: bool,
}

impl Write for Eager {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.file.write(bytes).inspect_err(|_| self.failed = true)?;
        self.written += count as u64;
        if self.written - self.started >= 16 << 20 {
            start_writing(&self.file, self.started);
            self.started = self.written;
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The artifact at `path` and, for a folder, its listing. `take` hashes each regular file.
fn describe(
    path: &Path,
    found: &Metadata,
    skip: &mut dyn FnMut(&str, &Path, &Metadata) -> bool,
    batch: &mut Batch,
    take: &Take,
) -> Result<(Artifact, Option<Listing>), StoreError> {
    if !found.is_dir() {
        return Ok((regular_file(path, found, "it", batch, take)?, None));
    }
    let (mut listing, mut files) = (Listing::default(), Vec::new());
    let mut folders = vec![(path.to_owned(), String::new())];
    while let Some((folder, prefix)) = folders.pop() {
        for entry in
            fs::read_dir(&folder).and_then(Iterator::collect::<io::Result<Vec<_>>>).at(&folder)?
        {
            let (path, name) = (entry.path(), entry.file_name());
            let place = format!("{prefix}{}", name.to_string_lossy());
            let not_text = || {
                StoreError::Refused(format!("`{place}` has a name or a target that is not UTF-8"))
            };
            let mut found = entry.metadata().at(&path)?;
            if skip(name.to_str().ok_or_else(not_text)?, &path, &found) {
                continue;
            }
            if found.is_symlink() && leads_to_a_blob(&path, &place) {
                found = fs::metadata(&path).map_err(|_| {
                    let cause = "is missing from the Hugging Face cache; download it again";
                    StoreError::Refused(format!("`{place}` {cause}"))
                })?;
            }
            let entry = if found.is_dir() {
                folders.push((path, format!("{place}/")));
                Entry::Folder
            } else if found.is_symlink() {
                Entry::Link(
                    fs::read_link(&path).at(&path)?.to_str().ok_or_else(not_text)?.to_owned(),
                )
            } else {
                files.push((place, path, found));
                continue;
            };
            listing.0.insert(place, entry);
        }
    }
    let take_share = |share: &[(String, PathBuf, Metadata)]| {
        let mut batch = Batch::default();
        let taken = share.iter().map(|(place, path, found)| {
            let file = regular_file(path, found, &format!("`{place}`"), &mut batch, take)?;
            Ok((place.clone(), Entry::File(file)))
        });
        Ok((taken.collect::<Result<Vec<_>, StoreError>>()?, batch))
    };
    let shares = files.par_chunks(FILES_A_THREAD).map(take_share);
    for (entries, share) in shares.collect::<Result<Vec<_>, StoreError>>()? {
        listing.0.extend(entries);
        batch.absorb(share);
    }
    listing.validate().map_err(|error| StoreError::Refused(error.to_string()))?;
    Ok((listing.artifact(), Some(listing)))
}

/// Whether the link, which is at `place` in its folder, leaves the folder for its file in Hugging
/// Face's cache: from `snapshots/COMMIT/PATH` to `blobs/DIGEST` beside `snapshots`.
fn leads_to_a_blob(link: &Path, place: &str) -> bool {
    let Ok(target) = fs::read_link(link) else { return false };
    let climbs = target.iter().take_while(|part| *part == "..").count();
    let rest = Vec::from_iter(target.iter().skip(climbs));
    climbs > place.matches('/').count()
        && matches!(rest[..], [folder, _] if folder == "blobs")
        && link.ancestors().nth(climbs).is_some_and(|folder| folder.ends_with("snapshots"))
}

fn regular_file(
    path: &Path,
    found: &Metadata,
    name: &str,
    batch: &mut Batch,
    take: &Take,
) -> Result<Artifact, StoreError> {
    if !found.is_file() {
        return Err(StoreError::Refused(format!("{name} is neither a regular file nor a folder")));
    }
    let (digest, size) = take(path, found, batch)?;
    let form = if found.mode() & 0o100 == 0 { Form::File } else { Form::Executable };
    Ok(Artifact { digest, size, form })
}
