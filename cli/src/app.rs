//! What every command starts from: the kinds, the store, and the runs that arguments name.

use std::path::{Path, PathBuf};

use arbiter_artifacts::Digest;
use arbiter_artifacts::manifest::{Manifest, Output};
use arbiter_artifacts::summary::Summary;
use arbiter_bundle::Contents;
use arbiter_stage::Registry;
use arbiter_store::{Access, Store};

use crate::failure::{Failure, exit};
use crate::print;

pub(crate) struct App {
    pub registry: Registry,
    /// The store that the user named, if any.
    pub store_folder: Option<PathBuf>,
    pub json: bool,
}

impl App {
    pub fn store_folder(&self) -> &Path {
        self.store_folder.as_deref().unwrap_or(Path::new(".arbiter"))
    }

    pub fn store(&self, access: Access) -> Result<Store, Failure> {
        let waiting =
            || print::message("waiting for another arbiter process to finish with the store");
        Ok(Store::open(self.store_folder(), access, &waiting)?)
    }

    /// The unverified files of the bundle at `name` or, if there is no such path, of the stored
    /// run that it names. No name means the latest run. Keep the store open while they are used.
    pub fn contents(&self, name: Option<&Path>) -> Result<(Contents, Option<Store>), Failure> {
        if let Some(path) = name.filter(|path| path.exists()) {
            return Ok((Contents::open(path)?, None));
        }
        let store = self.store(Access::Read)?;
        let run = store.find_run(&name.map_or("latest".into(), Path::to_string_lossy))?;
        let contents = Contents::of_run(&run.manifest()?, run.documents()?, &|digest| {
            store.object_path(digest)
        });
        Ok((contents, Some(store)))
    }

    /// The run that `name` means, as [`App::contents`] finds it.
    pub fn open_run(&self, name: Option<&Path>) -> Result<OpenRun, Failure> {
        let (contents, store) = self.contents(name)?;
        let bytes = document(&contents, "manifest.json")?;
        let manifest = Manifest::parse(&bytes).map_err(broken)?;
        Ok(OpenRun { id: Digest::of(&bytes), manifest, contents, store })
    }
}

/// A bundle or a stored run, open for reading. This is no audit: it only holds files to the manifest.
pub(crate) struct OpenRun {
    pub id: Digest,
    pub manifest: Manifest,
    pub contents: Contents,
    /// The store that it lies in, unless it is a bundle.
    pub store: Option<Store>,
}

impl OpenRun {
    pub fn summary(&self) -> Result<Summary, Failure> {
        let summary = serde_json::from_slice(&document(&self.contents, "summary.json")?);
        summary.map_err(|error| broken(format!("summary.json is malformed: {error}")))
    }

    /// The path of an output that is a file, whose bytes were just found to be the manifest's.
    pub fn file(&self, output: &Output) -> Result<&Path, Failure> {
        let member = self
            .contents
            .get(&output.file)
            .ok_or_else(|| broken(format!("{} is missing", output.file)))?;
        let intact = member.digest().is_ok_and(|(digest, _)| digest == output.artifact.digest);
        member
            .path()
            .filter(|_| intact)
            .ok_or_else(|| broken(format!("{} is damaged", output.file)))
    }
}

fn document(contents: &Contents, name: &str) -> Result<Vec<u8>, Failure> {
    let member = contents.get(name).ok_or_else(|| broken(format!("{name} is missing")))?;
    member.read().map_err(|error| broken(format!("{name}: {error}")))
}

fn broken(message: impl ToString) -> Failure {
    Failure::new(exit::FAILED, message).hint("`arbiter audit` lists all that is wrong with a run")
}
