//! Taking one output, or one input, out of a run.

use std::path::{Path, PathBuf};

use arbiter_artifacts::manifest::Manifest;
use arbiter_artifacts::{Artifact, Form, is_safe_relative_path};
use arbiter_bundle::{Contents, Extract, Version};
use arbiter_plan::file_name;
use arbiter_store::Store;

use crate::EngineError;
use crate::select::find_output;

/// One output or input of a run.
pub struct Wanted {
    /// Its name in a bundle.
    pub place: String,
    /// What it holds.
    pub version: Version,
    /// The file name that it gets unless the user gives one.
    name: Option<String>,
}

impl Wanted {
    /// What `what` names: `NODE.OUTPUT`, a node with one output, or `inputs.NAME`.
    pub fn find(manifest: &Manifest, what: &str) -> Result<Self, EngineError> {
        let (port, place, artifact) = match what.strip_prefix("inputs.") {
            Some(name) => {
                let artifact = manifest.inputs.get(name).ok_or_else(|| {
                    let names = Vec::from_iter(manifest.inputs.keys().map(String::as_str));
                    let hint = format!("its inputs are {}", names.join(", "));
                    EngineError::call(format!("the run has no input `{name}`"), hint)
                })?;
                (name, format!("inputs/{name}"), *artifact)
            }
            None => {
                let (_, port, output) = find_output(manifest, what)?;
                (port, output.file.clone(), output.artifact)
            }
        };
        // A stranger's manifest does not get to choose a hidden name, or one unlike the port's.
        let name = Some(file_name(&place)).filter(|name| {
            name.starts_with(file_name(port))
                && !name.starts_with('.')
                && is_safe_relative_path(name)
        });
        let name = name.map(str::to_owned);
        Ok(Self { place, version: Version::of(manifest, artifact)?, name })
    }

    /// Its regular files.
    pub fn files(&self) -> Vec<Artifact> {
        match self.version.artifact.form {
            Form::Folder => self.version.listing.files().map(|(_, file)| *file).collect(),
            _ => vec![self.version.artifact],
        }
    }

    /// Where it goes if the user has named `out`. A file goes into a folder, as with `cp`.
    pub fn destination(&self, out: Option<&Path>) -> Result<PathBuf, EngineError> {
        let is_folder = |path: &Path| path.is_dir() || path.to_string_lossy().ends_with('/');
        let folder = match out {
            Some(path) if self.version.artifact.form != Form::Folder && is_folder(path) => path,
            Some(path) => return Ok(path.to_owned()),
            None => Path::new(""),
        };
        let unnamed = || {
            let message = format!("{} has a name that is not written unasked", self.place);
            EngineError::call(message, "give it one with --out PATH".to_owned())
        };
        Ok(folder.join(self.name.as_ref().ok_or_else(unnamed)?))
    }

    /// Writes it at `path`, from its run's `contents`. Without `overwrite` that replaces only the
    /// same output of a run that the store holds.
    pub fn write(
        &self,
        contents: &Contents,
        store: &Store,
        path: &Path,
        overwrite: bool,
        stop: &dyn Fn() -> bool,
    ) -> Result<(), EngineError> {
        let extract = Extract { contents, place: &self.place, version: self.version.clone() };
        Ok(extract.write(path, &|| self.earlier(store), overwrite, stop)?)
    }

    /// What the same output held in the store's runs. An input's earlier bytes are the user's own.
    fn earlier(&self, store: &Store) -> Vec<Version> {
        let mut versions = Vec::<Version>::new();
        for id in store.run_ids().unwrap_or_default() {
            let Ok(manifest) = store.run(id).and_then(|run| run.manifest()) else { continue };
            let outputs = manifest.nodes.iter().flat_map(|node| node.outputs.values());
            for output in outputs.filter(|output| output.file == self.place) {
                if versions.iter().all(|version| version.artifact != output.artifact)
                    && matches!(store.holds(&output.artifact), Ok(true))
                {
                    versions.extend(Version::of(&manifest, output.artifact));
                }
            }
        }
        versions
    }
}
