//! Where a checkout puts each input: at the plan's path if that is harmless and free, so that the
//! folder looks like the author's, and otherwise below `inputs/`.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::manifest::Manifest;
use arbiter_artifacts::{Artifact, Entry, Listing, is_address, is_safe_relative_path, prefixes};
use arbiter_bundle::names::{LOCK, PLAN, TIMESTAMP};

use super::file::CHECKOUT_FILE;

pub(super) struct Place {
    /// Relative to the folder.
    pub path: String,
    /// Whether it is, or lies in, another input, with which it is written.
    pub is_shared: bool,
}

/// A place for each of `sources`, the plan's paths of some of the manifest's inputs.
pub(super) fn assign<'a>(
    manifest: &Manifest,
    sources: &BTreeMap<&'a str, Option<&str>>,
) -> BTreeMap<&'a str, Place> {
    let paths = sources.iter().filter_map(|(name, it)| Some((harmless((*it)?)?, *name)));
    let mut paths = Vec::from_iter(paths);
    // A folder sorts before all that lies in it.
    paths.sort();
    let (mut places, mut written) = (BTreeMap::new(), BTreeMap::<&str, Artifact>::new());
    let mut taken = Taken::default();
    [PLAN, LOCK, TIMESTAMP, CHECKOUT_FILE].into_iter().for_each(|name| taken.insert(name));
    for (path, name) in &paths {
        let artifact = manifest.inputs[*name];
        let holds_it = |outer: &str| {
            let Some(there) = written.get(outer) else { return false };
            match path[outer.len()..].strip_prefix('/') {
                Some(inner) => manifest.folders.get(&there.digest).and_then(|it| part(it, inner)),
                None => Some(*there),
            }
            .is_some_and(|found| found == artifact)
        };
        let is_shared = prefixes(path).any(holds_it);
        if is_shared || taken.is_free(path) {
            places.insert(*name, Place { path: path.clone(), is_shared });
            if !is_shared {
                taken.insert(path);
                written.insert(path, artifact);
            }
        }
    }
    let spare = taken.free_name("inputs");
    for name in sources.keys() {
        places.entry(*name).or_insert_with(|| {
            let hidden = if name.starts_with('.') { "_" } else { "" };
            let path = taken.free_name(&format!("{spare}/{hidden}{name}"));
            taken.insert(&path);
            Place { path, is_shared: false }
        });
    }
    places
}

/// The path without `.` and empty parts, unless it leaves the folder or is hidden. Git, shells and
/// editors act on hidden files without being asked.
pub(super) fn harmless(source: &str) -> Option<String> {
    let parts = Vec::from_iter(source.split('/').filter(|part| !matches!(*part, "" | ".")));
    let is_local = !source.starts_with('/') && !is_address(source);
    let is_hidden = parts.iter().any(|part| part.starts_with('.'));
    Some(parts.join("/")).filter(|path| is_local && !is_hidden && is_safe_relative_path(path))
}

/// What a folder holds at `path`, as an artifact of its own.
fn part(listing: &Listing, path: &str) -> Option<Artifact> {
    match listing.0.get(path)? {
        Entry::File(file) => Some(*file),
        Entry::Link(_) => None,
        Entry::Folder => {
            let inside = listing.0.range(format!("{path}/")..format!("{path}0"));
            let inside = inside.map(|(name, it)| (name[path.len() + 1..].to_owned(), it.clone()));
            Some(Listing(inside.collect()).artifact())
        }
    }
}

/// Paths in small letters, since some file systems know no others.
#[derive(Default)]
struct Taken {
    paths: BTreeSet<String>,
    folders: BTreeSet<String>,
}

impl Taken {
    fn insert(&mut self, path: &str) {
        let path = path.to_lowercase();
        self.folders.extend(prefixes(&path).map(str::to_owned));
        self.paths.insert(path);
    }

    fn is_free(&self, path: &str) -> bool {
        let path = path.to_lowercase();
        !self.folders.contains(&path) && !prefixes(&path).any(|it| self.paths.contains(it))
    }

    fn free_name(&self, wish: &str) -> String {
        if self.is_free(wish) {
            return wish.to_owned();
        }
        let mut numbered = (self.paths.len()..).map(|number| format!("{wish}-{number}"));
        numbered.find(|name| self.is_free(name)).expect("numbers do not run out")
    }
}
