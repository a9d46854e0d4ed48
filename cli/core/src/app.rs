//! What every command starts from: the kinds, the store, and the runs that arguments name.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};

use arbiter_artifacts::manifest::Output;
use arbiter_artifacts::summary::Summary;
use arbiter_artifacts::{Artifact, Digest, is_address};
use arbiter_audit::RunError;
use arbiter_bundle::names::RECEIPT;
use arbiter_bundle::{BundleError, Contents, imported};
use arbiter_learn::{Families, Trained};
use arbiter_stage::{Outline, Registry, Reporter, RunView};
use arbiter_store::{Access, RemoteError, Store};

use crate::failure::{Failure, exit};
use crate::{Pages, origin, print};

const NO_RUN_YET: &str = "a run is recorded once all its nodes succeed; `arbiter status PLAN` \
    says which are left, and `arbiter run PLAN NODE` records one that has finished";

/// What every command starts from.
pub struct App {
    pub registry: Registry,
    pub families: Families,
    /// Every command and option of this build.
    pub(crate) interface: clap::Command,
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
        self.find(name, true)
    }

    /// Whether `name` is to be opened as a bundle. A file or folder that is none does not hide a
    /// run of its name.
    pub(crate) fn is_bundle_path(&self, name: &Path) -> bool {
        let is_no_bundle = || matches!(Contents::open(name), Err(BundleError::NotABundle { .. }));
        name.exists() && !(self.is_run_name(&name.to_string_lossy()) && is_no_bundle())
    }

    pub(crate) fn is_run_name(&self, name: &str) -> bool {
        !name.contains('/') && self.store(Access::Read).is_ok_and(|it| it.named(name).is_some())
    }

    /// If `whole`, files that a stored run left in a remote cache are fetched.
    fn find(&self, name: Option<&Path>, whole: bool) -> Result<(Contents, Option<Store>), Failure> {
        if let Some(path) = name.filter(|path| self.is_bundle_path(path)) {
            return Ok((Contents::open(path)?, None));
        }
        if name.and_then(Path::to_str).is_some_and(is_address) {
            let failure = Failure::call("only `arbiter audit` takes a bundle's URL");
            return Err(failure.hint("download the bundle, or `arbiter pull` the run"));
        }
        let name = name.map_or("latest".into(), Path::to_string_lossy);
        if name.contains(['/', '.']) && !self.is_run_name(&name) {
            return Err(Failure::call(format!("there is no file or folder `{name}`")));
        }
        let store = self.store(Access::Read)?;
        let run = store.find_run(&name).map_err(|error| match store.run_ids() {
            Ok(ids) if ids.is_empty() => Failure::from(error).hint(NO_RUN_YET),
            _ => error.into(),
        })?;
        if whole {
            origin::complete(&store, &run).map_err(|error| match error {
                // That says nothing about the run, so it must not look like a finding.
                RemoteError::Failed { message, .. } => Failure::call(message)
                    .hint("`arbiter pull RUN --remote URL` fetches a run's files from any cache"),
                other => other.into(),
            })?;
        }
        let manifest = run.manifest()?;
        let mut contents =
            Contents::of_run(&manifest, run.documents()?, &|it| store.object_path(it));
        if whole && run.origin().is_some() {
            // The cache has just been asked for these, so its author kept them back.
            let lacking = manifest.files().filter(|(name, file)| {
                name.starts_with("inputs/") && matches!(store.holds(file), Ok(false))
            });
            arbiter_bundle::withheld::take_out(&mut contents, &lacking.map(|it| it.0).collect());
        }
        Ok((contents, Some(store)))
    }

    /// The run that `name` means, as [`App::contents`] finds it.
    pub fn open_run(&self, name: Option<&Path>) -> Result<OpenRun, Failure> {
        let (contents, store) = self.find(name, false)?;
        Ok(OpenRun { run: arbiter_audit::OpenRun::of(contents)?, store })
    }
}

/// A bundle or a stored run, open for reading.
pub struct OpenRun {
    run: arbiter_audit::OpenRun,
    /// The store that it lies in, unless it is a bundle.
    pub store: Option<Store>,
}

impl OpenRun {
    /// The checked path of an output that is a file. One that is still in a remote cache is fetched.
    pub fn file(&self, output: &Output) -> Result<&Path, RunError> {
        self.fetch(&[output.artifact])
            .map_err(|error| RunError::Broken(format!("{}: {error}", output.file)))?;
        self.run.file(output)
    }

    /// Fetches those of these files that a stored run left in a remote cache.
    pub(crate) fn fetch(&self, files: &[Artifact]) -> Result<(), RemoteError> {
        match self.store.as_ref().and_then(|store| Some((store, store.run(self.id).ok()?))) {
            Some((store, run)) => origin::fetch(store, &run, files),
            None => Ok(()),
        }
    }

    /// Its metrics, gates and sheets. The run id does not cover `summary.json`, so a bundle's are
    /// taken from its outputs.
    pub(crate) fn results(&self, app: &App) -> Result<Summary, Failure> {
        if self.store.is_some() {
            return Ok(self.summary()?);
        }
        let checked = RefCell::new(BTreeMap::<Digest, PathBuf>::new());
        let open = |output: &Output| match checked.borrow_mut().entry(output.artifact.digest) {
            Entry::Occupied(known) => Ok(known.get().clone()),
            Entry::Vacant(new) => Ok(new.insert(self.file(output)?.to_owned()).clone()),
        };
        let (id, manifest, outline) = (self.id, &self.manifest, &Outline::default());
        let view = RunView { id, manifest, description: "", outline, open: &open };
        Pages::of(&app.registry).summary(&view).map_err(|error| {
            Failure::new(exit::FAILED, format!("the run's results cannot be read: {error}"))
                .hint("an audit lists what is damaged or withheld, and the numbers that are left")
        })
    }

    /// Says so if the results that are about to be shown were not computed here.
    pub(crate) fn note_unaudited(&self) {
        if self.store.is_some() {
            self.note_imports();
        } else {
            print::note("this is what the bundle records; `arbiter audit` checks it");
        }
    }

    /// Says so if some of its results are someone else's.
    pub(crate) fn note_imports(&self) {
        let receipt = self.contents.get(RECEIPT).and_then(|member| member.read().ok());
        let count = imported::nodes(&receipt.unwrap_or_default()).len();
        if count > 0 {
            print::note(&format!(
                "{count} of this run's {} are imported from someone else's bundle; \
                 `arbiter audit` checks them",
                print::count(self.manifest.nodes.len(), "node")
            ));
        }
    }

    /// The same for an output that becomes an input of another bundle, unless it may not be published.
    pub fn file_to_publish(&self, output: &Output) -> Result<&Path, Failure> {
        let withheld = arbiter_bundle::withheld::names(&self.contents).unwrap_or_default();
        let secret = self.store.as_ref().and_then(|store| store.secret_in(output.artifact.digest));
        let cause = match secret {
            Some(secret) => format!("holds {secret}"),
            None if withheld.contains(&output.file) => "is withheld".to_owned(),
            None => return Ok(self.file(output)?),
        };
        let failure = Failure::call(format!("{} {cause}, and would be published", output.file));
        Err(failure.hint("to publish it all the same, name the file itself"))
    }

    /// The model that `node` names, or the first trained one.
    pub fn trained(&self, app: &App, node: Option<&str>) -> Result<Trained<'_>, Failure> {
        // A wrong name is the caller's fault; whatever fails after that is the run's.
        arbiter_learn::trained_checkpoint(&self.manifest, node)?;
        let file = |output: &_| Ok(self.file(output)?);
        let loaded = Trained::load(&self.manifest, node, &file, &app.families);
        loaded.map_err(|error| arbiter_audit::RunError::Broken(error.to_string()).into())
    }
}

impl std::ops::Deref for OpenRun {
    type Target = arbiter_audit::OpenRun;

    fn deref(&self) -> &Self::Target {
        &self.run
    }
}

/// The model that is asked.
pub struct Loaded<'a> {
    /// The run that it comes from.
    pub run: &'a OpenRun,
    /// The model and its node.
    pub trained: Trained<'a>,
    /// Where to compute.
    pub device: &'a str,
    /// Whether answers are for reading, rather than JSON.
    pub brief: bool,
}
