//! Checking a whole store.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::Digest;
use rayon::prelude::*;
use serde::Serialize;

use crate::error::{At, StoreError};
use crate::records::Record;
use crate::{Access, Store, files, layout};

/// The result of checking a store.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Checked {
    /// The number of objects hashed.
    pub objects: usize,
    /// Their bytes.
    pub bytes: u64,
    /// The number of cached nodes.
    pub nodes: usize,
    /// The number of runs.
    pub runs: usize,
    /// What is wrong, one sentence each.
    pub problems: Vec<String>,
    /// What could not be read, which may be sound and is left alone.
    pub unreadable: Vec<String>,
}

impl Store {
    /// Hashes every object, and reads every record and run. A store opened with
    /// [`Access::Remove`] is repaired too: what has wrong bytes is set aside, for a run to make
    /// again.
    pub fn check(&self) -> Result<Checked, StoreError> {
        let repair = self.access == Access::Remove;
        let mut checked = Checked::default();
        let runs = self.run_ids()?;
        let own = |folder| {
            let mut entries = files::entries(&self.root.join(folder))?;
            entries.retain(|(name, path)| layout::is_own(folder, name) && !path.is_dir());
            Ok::<_, StoreError>(entries)
        };
        let records = own("records")?;
        // Listed last, so that a run in progress cannot add a pointer to an object not listed here.
        let objects = own("objects")?;
        let digests: Vec<Digest> =
            objects.iter().filter_map(|(name, _)| name.parse().ok()).collect();
        let mut damaged = BTreeSet::new();
        for error in
            digests.par_iter().filter_map(|it| self.verified(*it).err()).collect::<Vec<_>>()
        {
            match error {
                StoreError::Damaged(digest) => drop(damaged.insert(digest)),
                other => checked.unreadable.push(other.to_string()),
            }
        }
        let present: BTreeSet<&Digest> = digests.iter().collect();
        let mut places = BTreeMap::new();
        for &id in &runs {
            match self.run(id).and_then(|run| run.documents().and_then(|_| run.manifest())) {
                Ok(manifest) => {
                    let is_whole = self.run(id).is_ok_and(|run| run.origin().is_none());
                    let mut absent = self.run(id).map(|run| run.withheld()).unwrap_or_default();
                    absent.extend(manifest.referenced_files().map(|(place, _)| place));
                    let mut lost = BTreeSet::new();
                    for (place, artifact) in manifest.artifacts().chain(manifest.files()) {
                        if damaged.contains(&artifact.digest) {
                            places.insert(
                                artifact.digest,
                                format!(" ({place} of run {})", id.short()),
                            );
                        } else if is_whole
                            && !present.contains(&artifact.digest)
                            && !absent.contains(&place)
                        {
                            lost.insert(format!("{place} of run {} is missing", id.short()));
                        }
                    }
                    checked.problems.extend(lost);
                }
                Err(error @ StoreError::Io { .. }) => checked.unreadable.push(error.to_string()),
                Err(error) => {
                    checked.problems.push(error.to_string());
                    if repair {
                        self.set_run_aside(id)?;
                    }
                }
            }
        }
        for (name, path) in &records {
            match files::try_unseal::<Record>(path) {
                Ok(Some(record)) if record.key.to_string() == *name => {}
                Ok(_) => {
                    checked.problems.push(format!("the record of key {name} is damaged"));
                    if repair {
                        files::remove(path).at(path)?;
                    }
                }
                Err(error) => checked.unreadable.push(error.to_string()),
            }
        }
        for &digest in &damaged {
            let place = places.remove(&digest).unwrap_or_default();
            checked.problems.push(format!("object {digest}{place} is damaged"));
            if repair {
                self.set_aside(digest)?;
            }
        }
        checked.bytes = objects.iter().map(|(_, path)| files::size(path)).sum();
        (checked.objects, checked.nodes, checked.runs) = (digests.len(), records.len(), runs.len());
        Ok(checked)
    }

    fn set_run_aside(&self, id: Digest) -> Result<(), StoreError> {
        self.sharing.create_folder(&self.root.join("damaged"))?;
        let aside = self.path("damaged", format!("run-{id}"));
        files::remove(&aside)
            .and_then(|()| std::fs::rename(self.path("runs", id), &aside))
            .at(&aside)
    }
}
