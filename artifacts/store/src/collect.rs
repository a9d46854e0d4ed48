//! Garbage collection: removing what no kept run needs.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use arbiter_artifacts::{Artifact, Digest, Form};
use serde::Serialize;

use crate::error::{At, StoreError};
use crate::records::Records;
use crate::runs::INDEX;
use crate::{Access, Store, Visit, attempts, files, jobs, layout, states};

/// How long the work of a run that failed or was interrupted is kept for its next attempt.
const UNFINISHED_FOR: Duration = Duration::from_secs(14 * 86_400);

/// What a collection may remove.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct CollectOptions {
    /// Forget all but this many of each plan file's latest runs, its latest whole run, and those
    /// that have a name or were checked out. None keeps every run.
    pub keep_last: Option<usize>,
    /// Remove the nodes, logs, snapshots, downloads and commands' folders that no finished run
    /// needs, however recent.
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
    /// The number of folders with what commands wrote and no run took, which are kept for now.
    pub kept_attempts: usize,
    /// What lies among the store's files and is not Arbiter's, and so was left alone.
    pub foreign: Vec<String>,
    /// What other users' commands left in a shared store, which only they can remove.
    pub denied: Vec<String>,
}

/// A collection as it is being planned.
struct Collection<'a> {
    store: &'a Store,
    options: CollectOptions,
    collected: Collected,
    keys: BTreeSet<String>,
    objects: BTreeSet<Digest>,
    /// Keys of runs that are being forgotten, which therefore are not unfinished work.
    forgotten: BTreeSet<String>,
    doomed: Vec<PathBuf>,
    /// Folders that go if nothing else is left in them.
    emptied: Vec<PathBuf>,
}

impl Store {
    /// Removes what no kept run needs, and only what Arbiter made. Unless this is a dry run the
    /// store must be open with [`Access::Remove`], so that no run is in progress.
    pub fn collect(&self, options: CollectOptions) -> Result<Collected, StoreError> {
        if !options.dry_run && self.access != Access::Remove {
            return Err(StoreError::ReadOnly);
        }
        let (collected, keys, objects, forgotten, doomed, emptied) = Default::default();
        let mut collection = Collection {
            store: self,
            options,
            collected,
            keys,
            objects,
            forgotten,
            doomed,
            emptied,
        };
        // Wherever this is interrupted, the store is sound and the next collection ends the same:
        // records go while their runs still tell that they are forgotten, and objects go last.
        let runs = collection.runs()?;
        collection.work()?;
        collection.states()?;
        collection.doomed.extend(runs);
        collection.objects()?;
        let Collection { mut collected, doomed, emptied, .. } = collection;
        for path in doomed {
            let size = files::size(&path);
            match if options.dry_run { Ok(()) } else { files::remove(&path) } {
                // The folders that a command makes have its user's permissions, and no run needs them.
                Err(error) if error.kind() == ErrorKind::PermissionDenied && is_folder(&path) => {
                    collected.denied.push(path.display().to_string());
                }
                removed => collected.bytes += removed.map(|()| size).at(&path)?,
            }
        }
        if !options.dry_run {
            emptied.iter().for_each(|folder| drop(fs::remove_dir(folder)));
        }
        Ok(collected)
    }
}

impl Collection<'_> {
    /// The entries of a folder whose names are ours. The others are noted.
    fn own(
        &mut self,
        folder: &Path,
        is_own: impl Fn(&str, &Path) -> bool,
    ) -> Result<Vec<(String, PathBuf)>, StoreError> {
        let entries = files::entries(folder)?.into_iter();
        let (own, foreign): (_, Vec<_>) = entries.partition(|(name, path)| is_own(name, path));
        self.collected.foreign.extend(foreign.iter().map(|(_, path)| path.display().to_string()));
        Ok(own)
    }

    fn list(&mut self, folder: &str) -> Result<Vec<(String, PathBuf)>, StoreError> {
        let is_nested = ["attempts", "jobs", "runs", "states"].contains(&folder);
        let is_either = ["damaged", "tmp"].contains(&folder);
        self.own(&self.store.root.join(folder), |name, path| {
            layout::is_own(folder, name) && (is_either || is_nested == is_folder(path))
        })
    }

    fn is_unfinished(&self, path: &Path) -> bool {
        let age = path.metadata().and_then(|found| found.modified()).map(|it| it.elapsed());
        !self.options.unfinished && age.is_ok_and(|age| age.unwrap_or_default() < UNFINISHED_FOR)
    }

    /// A state is as recent as its latest file, and what is said about it goes with it.
    fn states(&mut self) -> Result<(), StoreError> {
        for (_, folder) in self.list("states")? {
            for (_, path) in self.own(&folder, |name, _| states::is_state(name))? {
                let state = if is_folder(&path) { path.clone() } else { path.with_extension("") };
                let age = states::last_written(&state).map(|it| it.elapsed().unwrap_or_default());
                let is_recent =
                    age.is_some_and(|age| age < UNFINISHED_FOR || self.is_unfinished(&state));
                if self.options.unfinished || !is_recent {
                    self.doomed.push(path);
                } else {
                    self.collected.kept_attempts += usize::from(state == path);
                }
            }
            self.emptied.push(folder);
        }
        Ok(())
    }

    /// Learns what the kept runs need, and gives the files of the others. A run's index goes
    /// first, which makes the rest of it a leftover.
    fn runs(&mut self) -> Result<Vec<PathBuf>, StoreError> {
        let store = self.store;
        let visits = self.kept_visits()?;
        let kept: BTreeSet<Digest> = visits.iter().map(|visit| visit.run).collect();
        for id in store.run_ids()? {
            let manifest = store.run(id).and_then(|run| run.manifest());
            let keys = manifest.iter().flat_map(|it| &it.nodes).map(|node| node.key.to_string());
            if kept.contains(&id) {
                self.keys.extend(keys);
                // A run that cannot be read stops everything: nobody knows what it needs.
                let manifest = manifest?;
                let files = manifest.artifacts().chain(manifest.files());
                self.objects.extend(files.map(|(_, file)| file.digest));
                self.collected.kept_runs += 1;
            } else {
                self.forgotten.extend(keys);
                self.collected.runs.push(id);
            }
        }
        let mut doomed = Vec::new();
        for (name, folder) in self.list("runs")? {
            if !name.parse().is_ok_and(|id| kept.contains(&id)) {
                let mut own = self.own(&folder, |name, _| layout::RUN_FILES.contains(&name))?;
                own.sort_by_key(|(name, _)| name != INDEX);
                doomed.extend(own.into_iter().map(|(_, path)| path));
                self.emptied.push(folder);
            }
        }
        let kept: BTreeSet<PathBuf> = visits.iter().map(|it| store.visit_path(it)).collect();
        let saved = store.saved_visits()?.into_iter().map(|visit| store.visit_path(&visit));
        doomed.extend(saved.filter(|path| !kept.contains(path)));
        Ok(doomed)
    }

    /// Each plan file's latest visits, its latest to a run of the whole plan, and those to a run
    /// that has a name or was checked out.
    fn kept_visits(&self) -> Result<Vec<Visit>, StoreError> {
        let mut visits = self.store.visits()?;
        let Some(most) = self.options.keep_last else { return Ok(visits) };
        // A visit that cannot be read would make its run look older than it is.
        for (_, path) in files::entries(&self.store.root.join("history"))? {
            path.is_file().then(|| files::read(&path)).transpose()?;
        }
        let names = self.store.names()?;
        let mut newer = BTreeMap::<String, (usize, bool)>::new();
        visits.retain(|visit| {
            let (count, has_whole) = newer.entry(visit.plan.clone()).or_default();
            let manifest = || self.store.run(visit.run).and_then(|run| run.manifest());
            let is_latest_whole = !*has_whole && manifest().is_ok_and(|it| it.targets.is_empty());
            *has_whole |= is_latest_whole;
            *count += 1;
            *count <= most
                || is_latest_whole && most > 0
                || names.contains_key(&visit.run)
                || self.store.offered(visit.run).is_some_and(|nodes| !nodes.is_empty())
        });
        Ok(visits)
    }

    /// Decides about nodes, downloads, jobs and attempts, and learns what those that stay need.
    fn work(&mut self) -> Result<(), StoreError> {
        let mut environments = BTreeSet::new();
        for folder in ["records", "logs", "snapshots"] {
            for (name, path) in self.list(folder)? {
                let key = name.split('.').next().unwrap_or_default();
                let is_unfinished = !self.forgotten.contains(key) && self.is_unfinished(&path);
                if !self.keys.contains(key) && !is_unfinished {
                    self.collected.nodes += usize::from(folder == "records");
                    self.doomed.push(path);
                } else if folder == "records" {
                    let Some(Records { latest, earlier }) = files::try_unseal(&path)? else {
                        continue;
                    };
                    for record in earlier.iter().chain([&latest]) {
                        environments
                            .extend(record.observed.iter().chain(&record.environment).copied());
                    }
                    // What was made in an earlier environment stays only if a kept run needs it.
                    self.need(latest.outputs.into_values())?;
                }
            }
        }
        for (name, path) in self.list("environments")? {
            if !name.parse().is_ok_and(|digest: Digest| environments.contains(&digest)) {
                self.doomed.push(path);
            }
        }
        for (name, path) in self.list("downloads")? {
            let download = name.parse().ok().and_then(|name| self.store.download(name));
            let artifact = download.map(|download| download.artifact);
            let is_read = artifact.is_some_and(|it| self.objects.contains(&it.digest));
            if is_read || self.is_unfinished(&path) {
                self.need(artifact)?;
            } else {
                self.doomed.push(path);
            }
        }
        // A job can wait in a cluster's queue while no process of ours holds the store's lock.
        for (_, path) in self.list("jobs")? {
            if self.is_unfinished(&path) {
                self.need(jobs::needs(&path))?;
            } else {
                self.doomed.push(path);
            }
        }
        for (_, folder) in self.list("attempts")? {
            for (_, path) in self.own(&folder, |name, _| attempts::is_attempt(name))? {
                if self.is_unfinished(&path) {
                    self.collected.kept_attempts += 1;
                } else {
                    self.doomed.push(path);
                }
            }
            self.emptied.push(folder);
        }
        Ok(())
    }

    /// Decides about objects and the notes on them, and about what no live process can own.
    fn objects(&mut self) -> Result<(), StoreError> {
        for folder in ["objects", "secrets"] {
            for (name, path) in self.list(folder)? {
                if !name.parse().is_ok_and(|digest| self.objects.contains(&digest)) {
                    self.collected.objects += usize::from(folder == "objects");
                    self.doomed.push(path);
                }
            }
        }
        for folder in ["damaged", "locks", "tmp"] {
            let litter = self.list(folder)?;
            self.doomed.extend(litter.into_iter().map(|(_, path)| path));
        }
        Ok(())
    }

    /// Keeps these artifacts and, of a folder, its files.
    fn need(&mut self, artifacts: impl IntoIterator<Item = Artifact>) -> Result<(), StoreError> {
        for artifact in artifacts {
            if self.objects.insert(artifact.digest) && artifact.form == Form::Folder {
                match self.store.listing(artifact.digest) {
                    Ok(listing) => self.objects.extend(listing.files().map(|(_, it)| it.digest)),
                    Err(StoreError::Damaged(_)) => {}
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(())
    }
}

fn is_folder(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|found| found.is_dir())
}
