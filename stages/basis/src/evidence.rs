//! The files that the analysis may look at: a plan's inputs, or all of a finished run.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use arbiter_artifacts::manifest::{Manifest, Output};
use arbiter_artifacts::{Artifact, Digest, Form, PortType};
use arbiter_stage::StageError;

/// The most entries of a folder that are looked at before a run.
const MOST_ENTRIES: usize = 10_000;

/// The largest file that is hashed before a run.
const MOST_HASHED: u64 = 64 << 20;

/// What is known of the inputs and outputs.
pub trait Evidence {
    /// Whether the outputs have been made.
    fn has_run(&self) -> bool;

    /// An output of a step, or with no step an input. Equal digests mean equal content.
    fn artifact(&self, step: Option<usize>, port: &str) -> Option<Artifact>;

    /// The files in a folder, by name.
    fn members(&self, folder: Digest) -> Vec<(String, Artifact)>;

    /// Where a file can be read, if it is at hand.
    fn open(&self, file: Digest) -> Option<PathBuf>;
}

/// Gives a file that holds an output's verified bytes.
pub type Open<'a> = &'a dyn Fn(&Output) -> Result<PathBuf, StageError>;

/// A finished run.
pub struct Recorded<'a> {
    manifest: &'a Manifest,
    open: Open<'a>,
    files: BTreeMap<Digest, (String, Artifact)>,
}

impl<'a> Recorded<'a> {
    /// `open` is also asked for inputs and for files in folders, under their places in a bundle.
    pub fn new(manifest: &'a Manifest, open: Open<'a>) -> Self {
        let files = manifest.files().map(|(place, file)| (file.digest, (place, *file))).collect();
        Self { manifest, open, files }
    }
}

impl Evidence for Recorded<'_> {
    fn has_run(&self) -> bool {
        true
    }

    fn artifact(&self, step: Option<usize>, port: &str) -> Option<Artifact> {
        match step {
            Some(step) => Some(self.manifest.nodes.get(step)?.outputs.get(port)?.artifact),
            None => self.manifest.inputs.get(port).copied(),
        }
    }

    fn members(&self, folder: Digest) -> Vec<(String, Artifact)> {
        let files = self.manifest.folders.get(&folder).into_iter().flat_map(|it| it.files());
        files.map(|(name, file)| (name.to_owned(), *file)).collect()
    }

    fn open(&self, file: Digest) -> Option<PathBuf> {
        let (file, artifact) = self.files.get(&file)?.clone();
        (self.open)(&Output { file, port_type: PortType::File, artifact }).ok()
    }
}

/// A plan's inputs as they lie on this machine, before a run.
///
/// Hashing them all could take long, so a file is known by its path unless an input has its size.
#[derive(Default)]
pub struct Inputs {
    inputs: BTreeMap<String, Artifact>,
    folders: BTreeMap<Digest, Vec<(String, Artifact)>>,
    paths: BTreeMap<Digest, PathBuf>,
}

impl Inputs {
    /// Looks at the inputs that have a path. Those with an address are known by it, and not read.
    pub fn new(paths: BTreeMap<&str, PathBuf>, addresses: BTreeMap<&str, &str>) -> Self {
        let mut found = Self::default();
        for (name, address) in addresses {
            found.inputs.insert(name.to_owned(), Artifact::of(address.as_bytes()));
        }
        let list = |(name, path): (&str, PathBuf)| {
            let path = path.canonicalize().ok()?;
            Some((name.to_owned(), files_at(&path), path))
        };
        let listed = Vec::from_iter(paths.into_iter().filter_map(list));
        // For each size that an input file has, the files of that size.
        let single = listed.iter().filter(|(.., path)| path.is_file()).flat_map(|it| &it.1);
        let mut alike = BTreeMap::from_iter(single.map(|(_, size)| (*size, Vec::new())));
        for (path, size) in listed.iter().flat_map(|it| &it.1) {
            alike.entry(*size).and_modify(|paths| paths.push(path));
        }
        let by_path = |path: &Path| Digest::of(path.as_os_str().as_encoded_bytes());
        for (name, files, path) in &listed {
            let mut members = Vec::new();
            for (file, size) in files {
                let has_twin = alike.get(size).is_some_and(|all| all.iter().any(|it| *it != file));
                let hashed = (has_twin && *size <= MOST_HASHED)
                    .then(|| Digest::of_file(file).ok())
                    .flatten();
                let digest = hashed.map_or_else(|| by_path(file), |(digest, _)| digest);
                found.paths.insert(digest, file.clone());
                let artifact = Artifact { digest, size: *size, form: Form::File };
                members.push((file.to_string_lossy().into_owned(), artifact));
            }
            if path.is_dir() {
                let digest = by_path(path);
                found.inputs.insert(name.clone(), Artifact { digest, size: 0, form: Form::Folder });
                found.folders.insert(digest, members);
            } else if let Some((_, file)) = members.pop() {
                found.inputs.insert(name.clone(), file);
            }
        }
        found
    }
}

/// The regular files at or below `path`, with their sizes. Links are not followed.
fn files_at(path: &Path) -> Vec<(PathBuf, u64)> {
    let (mut files, mut waiting, mut left) = (Vec::new(), vec![path.to_owned()], MOST_ENTRIES);
    while let Some(path) = waiting.pop() {
        match fs::symlink_metadata(&path) {
            Ok(found) if found.is_file() => files.push((path, found.len())),
            Ok(found) if found.is_dir() => {
                for entry in fs::read_dir(path).into_iter().flatten().flatten().take(left) {
                    waiting.push(entry.path());
                    left -= 1;
                }
            }
            _ => {}
        }
    }
    files.sort();
    files
}

impl Evidence for Inputs {
    fn has_run(&self) -> bool {
        false
    }

    fn artifact(&self, step: Option<usize>, port: &str) -> Option<Artifact> {
        self.inputs.get(port).copied().filter(|_| step.is_none())
    }

    fn members(&self, folder: Digest) -> Vec<(String, Artifact)> {
        self.folders.get(&folder).cloned().unwrap_or_default()
    }

    fn open(&self, file: Digest) -> Option<PathBuf> {
        self.paths.get(&file).cloned()
    }
}
