//! Garbage collection: removing what no kept run needs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use arbiter_artifacts::{Artifact, Digest, Form};
use serde::Serialize;

use crate::error::{At, StoreError};
use crate::records::Record;
use crate::{Access, Store, Visit, files, jobs};

/// How long the work of a run that failed or was interrupted is kept for its next attempt.
const UNFINISHED_FOR: Duration = Duration::from_secs(14 * 86_400);

/// What a collection may remove.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct CollectOptions {
    /// Forget all but this many of each plan file's latest runs. None keeps every run.
    pub keep_last: Option<usize>,
    /// Remove the nodes, logs, snapshots and downloads of unfinished runs, however recent.
    pub unfinished: bool,
    /// Only say what would be removed.
    pub dry_run: bool,
}

/// What a collection removed, or would remove.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Collected {
    /// The runs forgotten.
    pub runs: Vec<Digest>,
    /// The number of cached nodes removed.
    pub nodes: usize,
    /// The number of objects removed.
    pub objects: usize,
    /// The bytes freed.
    pub bytes: u64,
    /// The number of runs kept.
    pub kept_runs: usize,
}

#[derive(Default)]
struct Needs {
    keys: BTreeSet<String>,
    objects: BTreeSet<Digest>,
    /// Keys of runs that are being forgotten, which therefore are not unfinished work.
    forgotten: BTreeSet<String>,
}

impl Store {
    /// Removes what no kept run needs. Unless this is a dry run the store must be open with
    /// [`Access::Remove`], so that no run is in progress.
    pub fn collect(&self, options: CollectOptions) -> Result<Collected, StoreError> {
        if !options.dry_run && self.access != Access::Remove {
            return Err(StoreError::ReadOnly);
        }
        let (kept, dropped) = split_visits(self.visits()?, options.keep_last);
        let mut collected = Collected::default();
        let mut needs = Needs::default();
        // Pointers go before what they point at, so an interrupted collection leaves a sound store.
        let mut doomed: Vec<PathBuf> = dropped.iter().map(|visit| self.visit_path(visit)).collect();
        let [kept, dropped] =
            [kept, dropped].map(|visits| visits.iter().map(|it| it.run).collect::<BTreeSet<_>>());
        let ids = self.run_ids()?;
        for &id in &ids {
            let manifest = self.run(id).and_then(|run| run.manifest());
            if dropped.contains(&id) && !kept.contains(&id) {
                needs.forgotten.extend(
                    manifest.iter().flat_map(|it| &it.nodes).map(|node| node.key.to_string()),
                );
                doomed.push(self.path("runs", id));
                collected.runs.push(id);
            } else {
                // A run that cannot be read stops everything: nobody knows what it needs.
                let manifest = manifest?;
                needs.keys.extend(manifest.nodes.iter().map(|node| node.key.to_string()));
                needs
                    .objects
                    .extend(manifest.artifacts().chain(manifest.files()).map(|(_, it)| it.digest));
                collected.kept_runs += 1;
            }
        }
        let list = |folder: &str| files::entries(&self.root.join(folder));
        let half_written = list("runs")?
            .into_iter()
            .filter(|(name, _)| !name.parse().is_ok_and(|id| ids.contains(&id)));
        doomed.extend(half_written.map(|(_, path)| path));
        for folder in ["records", "logs", "snapshots"] {
            for (name, path) in list(folder)? {
                let key = name.split('.').next().unwrap_or_default();
                let unfinished =
                    !options.unfinished && !needs.forgotten.contains(key) && is_recent(&path);
                if !needs.keys.contains(key) && !unfinished {
                    collected.nodes += usize::from(folder == "records");
                    doomed.push(path);
                } else if folder == "records" {
                    let outputs = files::unseal::<Record>(&path).map(|record| record.outputs);
                    self.need(outputs.unwrap_or_default().into_values(), &mut needs.objects);
                }
            }
        }
        for (name, path) in list("downloads")? {
            let digest =
                name.parse().ok().and_then(|name| Some(self.download(name)?.artifact.digest));
            let is_needed = digest.is_some_and(|digest| needs.objects.contains(&digest));
            if is_needed || !options.unfinished && is_recent(&path) {
                needs.objects.extend(digest);
            } else {
                doomed.push(path);
            }
        }
        // A job can wait in a cluster's queue while no process of ours holds the store's lock.
        for (_, path) in list("jobs")? {
            if !options.unfinished && is_recent(&path) {
                self.need(jobs::needs(&path), &mut needs.objects);
            } else {
                doomed.push(path);
            }
        }
        for (name, path) in list("objects")? {
            if !name.parse().is_ok_and(|digest| needs.objects.contains(&digest)) {
                collected.objects += 1;
                doomed.push(path);
            }
        }
        let litter = [list("damaged")?, list("locks")?, list("tmp")?]
            .into_iter()
            .flatten()
            .map(|(_, path)| path);
        doomed.extend(litter.filter(|path| !self.workspace().is_ok_and(|own| own.owns(path))));
        for path in doomed {
            collected.bytes += files::size(&path);
            if !options.dry_run {
                files::remove(&path).at(&path)?;
            }
        }
        Ok(collected)
    }

    /// Adds to `objects` these artifacts and, of a folder, its files.
    fn need(&self, artifacts: impl IntoIterator<Item = Artifact>, objects: &mut BTreeSet<Digest>) {
        for artifact in artifacts {
            objects.insert(artifact.digest);
            if artifact.form == Form::Folder
                && let Ok(listing) = self.listing(artifact.digest)
            {
                objects.extend(listing.files().map(|(_, file)| file.digest));
            }
        }
    }
}

/// The visits to keep and those to drop, given all with the latest first.
fn split_visits(visits: Vec<Visit>, keep_last: Option<usize>) -> (Vec<Visit>, Vec<Visit>) {
    let mut newer = BTreeMap::<String, usize>::new();
    visits.into_iter().partition(|visit| {
        let count = newer.entry(visit.plan.clone()).or_default();
        *count += 1;
        keep_last.is_none_or(|most| *count <= most)
    })
}

fn is_recent(path: &Path) -> bool {
    let modified = path.metadata().and_then(|found| found.modified());
    modified.is_ok_and(|modified| modified.elapsed().unwrap_or_default() < UNFINISHED_FOR)
}
