//! A plan on this machine: its file, its graph, and where its inputs lie.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use arbiter_artifacts::manifest::COMMAND;
use arbiter_artifacts::{Artifact, is_address};
use arbiter_exec::machine::look_for;
use arbiter_plan::syntax::lints;
use arbiter_plan::syntax::problems::suggest;
use arbiter_plan::{CompileOptions, Graph, Node, Outside, PLAN_BYTES, compile};
use arbiter_secrets::Secrets;
use arbiter_slurm::Profile;
use arbiter_stage::{Registry, Revisions, closest};
use arbiter_store::{Call, Downloader, RemoteCache, RemoteError, Store};

use crate::EngineError;
use crate::checkout::file::Checkout;

/// A plan on this machine.
pub struct Project {
    /// The compiled plan.
    pub graph: Graph,
    /// What fetches the inputs that are given by address.
    pub downloader: Option<Arc<dyn Downloader>>,
    /// The cache that is asked for what the store lacks.
    pub cache: Option<Arc<dyn RemoteCache>>,
    /// The cluster as whose jobs `status` and `freeze` take the nodes to run.
    pub site: Option<Profile>,
    pub(crate) path: PathBuf,
    /// The paths and addresses given in place of the plan's.
    inputs: BTreeMap<String, PathBuf>,
    /// The params given in place of the plan's, as they were given.
    pub(crate) assignments: BTreeMap<String, String>,
    /// What still applies of the file that `arbiter checkout` left beside the plan.
    pub(crate) checkout: Option<Checkout>,
    pub(crate) revisions: Revisions,
    secrets: OnceLock<Option<Secrets>>,
    name_in_store: OnceLock<String>,
}

impl Project {
    /// Reads and compiles the plan at `path`. `assignments` override its params, as
    /// [`CompileOptions::assignments`] does, and `inputs` its inputs' paths. In a checkout, the
    /// author's overrides come before those.
    pub fn load(
        path: &Path,
        registry: &Registry,
        assignments: BTreeMap<String, String>,
        inputs: BTreeMap<String, PathBuf>,
    ) -> Result<Self, EngineError> {
        let inside = path.join("plan.yaml");
        let path = if inside.is_file() { &inside } else { path };
        let bytes = read_yaml(path, "plan")?;
        let Some(mut checkout) = Checkout::beside(path, &bytes)? else {
            return Self::of_bytes(path, &bytes, registry, assignments, inputs);
        };
        let assignments = checkout.assignments().into_iter().chain(assignments).collect();
        let project = Self::of_bytes(path, &bytes, registry, assignments, inputs)?;
        checkout.inputs.retain(|name, input| project.graph.inputs.get(name) == Some(&input.source));
        Ok(Self { checkout: Some(checkout), ..project })
    }

    /// The same for a plan that has been read.
    pub(crate) fn of_bytes(
        path: &Path,
        bytes: &[u8],
        registry: &Registry,
        assignments: BTreeMap<String, String>,
        inputs: BTreeMap<String, PathBuf>,
    ) -> Result<Self, EngineError> {
        let mut options = CompileOptions::default();
        options.assignments = assignments;
        options.command_code =
            Some(registry.revisions().code(COMMAND, &arbiter_exec::command_sources()));
        let graph = compile(&path.to_string_lossy(), bytes, registry, &options)?;
        if let Some(name) = inputs.keys().find(|name| !graph.inputs.contains_key(*name)) {
            let hint = suggest(name, graph.inputs.keys().map(String::as_str), "inputs");
            return Err(EngineError::call(format!("the plan has no input `{name}`"), hint));
        }
        let (path, assignments) = (path.to_owned(), options.assignments);
        Ok(Self {
            graph,
            downloader: None,
            cache: None,
            site: None,
            path,
            inputs,
            assignments,
            checkout: None,
            revisions: registry.revisions().clone(),
            secrets: OnceLock::new(),
            name_in_store: OnceLock::new(),
        })
    }

    /// Where `freeze` writes the lock unless told otherwise: beside the plan, as `NAME.lock`.
    pub fn lock_path(&self) -> PathBuf {
        self.path.with_extension("lock")
    }

    /// What loads it again. An address may hold credentials, and is left out.
    pub(crate) fn call(&self) -> Call {
        let absolute = |path: &Path| std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let local = self.inputs.iter().filter(|(name, _)| self.input_address(name).is_none());
        let inputs = local.map(|(name, path)| (name.clone(), absolute(path))).collect();
        Call { plan: absolute(&self.path), params: self.assignments.clone(), inputs }
    }

    /// The inputs for which the call gives a path or an address, each with the one in the plan.
    pub(crate) fn replaced(&self) -> impl Iterator<Item = (&str, &str)> {
        let names = self.inputs.keys();
        names.filter_map(|name| Some((name.as_str(), self.graph.inputs.get(name)?.as_deref()?)))
    }

    /// The values that the secrets of all its stages have in this process.
    pub(crate) fn secrets(&self) -> Option<&Secrets> {
        let commands = self.graph.nodes.iter().filter_map(Node::command);
        let names = commands.flat_map(|command| &command.secrets).map(String::as_str);
        self.secrets.get_or_init(|| Secrets::of_environment(names)).as_ref()
    }

    /// What the store calls the plan file. A project is used with one store.
    pub(crate) fn name_in(&self, store: &Store) -> &str {
        self.name_in_store.get_or_init(|| store.plan_name(&self.path))
    }

    pub(crate) fn folder(&self) -> &Path {
        folder_of(&self.path)
    }

    /// Where the program is that `outside` calls `name`. A path that the plan gives is relative to
    /// the plan; one from the call, to the caller.
    pub(crate) fn find_program(&self, outside: &Outside, name: &str) -> Option<PathBuf> {
        if !name.contains('/') {
            return look_for(outside, name);
        }
        let from_call = self.assignments.values().any(|value| value == name);
        Some(if from_call { name.into() } else { self.folder().join(name) })
    }

    /// The targets of a call that gives these: in a checkout, none means the author's.
    pub(crate) fn targets<'a>(&'a self, given: &'a [String]) -> &'a [String] {
        self.checkout.as_ref().filter(|_| given.is_empty()).map_or(given, |it| &it.targets)
    }

    /// Whether the call gives this input a path or an address.
    pub(crate) fn is_given(&self, name: &str) -> bool {
        self.inputs.contains_key(name)
    }

    /// The path or the address that the plan gives an input, or the place where a checkout put it.
    fn declared(&self, name: &str) -> Option<&str> {
        let moved = self.checkout.as_ref().and_then(|it| it.inputs.get(name)?.path.as_deref());
        moved.or(self.graph.inputs.get(name)?.as_deref())
    }

    /// The address of the input called `name`, unless it has a path. It may hold credentials.
    pub fn input_address(&self, name: &str) -> Option<&str> {
        let text = match self.inputs.get(name) {
            Some(given) => given.to_str(),
            None => self.declared(name),
        };
        text.filter(|text| is_address(text))
    }

    /// The input called `name`, which has an address, as [`Downloader::obtain`] gives it.
    pub fn download(
        &self,
        name: &str,
        store: &Store,
        locked: Option<&Artifact>,
    ) -> Result<Option<Artifact>, EngineError> {
        let local = format!("if you have the file, give it with --input {name}=PATH");
        let (Some(downloader), Some(address)) = (&self.downloader, self.input_address(name)) else {
            return Err(EngineError::call(format!("input `{name}` cannot be downloaded"), local));
        };
        downloader.obtain(store, address, locked).map_err(|error| match error {
            RemoteError::Store(error) => error.into(),
            RemoteError::Interrupted => EngineError::Interrupted,
            other => {
                let hint = other.hint().map(|hint| format!("{hint}; or, ")).unwrap_or_default();
                EngineError::call(format!("input `{name}`: {other}"), hint + &local)
            }
        })
    }

    /// Where the input called `name`, which has no address, lies, or why it cannot be found.
    pub fn input_path(&self, name: &str) -> Result<PathBuf, EngineError> {
        let declared = self.declared(name).map(|path| self.folder().join(path));
        let hint = format!("say where it is with --input {name}=PATH");
        let Some(path) = self.inputs.get(name).cloned().or(declared) else {
            return Err(EngineError::call(
                format!("the plan gives no path for input `{name}`"),
                hint,
            ));
        };
        let Err(error) = path.metadata() else { return Ok(path) };
        let hint = match misspelling(&path) {
            Some(cause) => format!("{cause}; or, {hint}"),
            None => hint,
        };
        let message = format!("cannot read input `{name}` at {}: {error}", path.display());
        Err(EngineError::call(message, hint))
    }
}

/// Reads the site profile at `path`, or lists all that is wrong with it.
pub fn read_profile(path: &Path) -> Result<Profile, EngineError> {
    Ok(arbiter_slurm::parse_profile(path, &read_yaml(path, "profile")?)?)
}

/// The bytes of a file, or enough of them for it to be refused as too large.
fn read_yaml(path: &Path, what: &str) -> Result<Vec<u8>, EngineError> {
    let mut bytes = Vec::new();
    let read =
        File::open(path).and_then(|it| it.take(PLAN_BYTES as u64 + 1).read_to_end(&mut bytes));
    let failed = |error| format!("cannot read the {what} {}: {error}", path.display());
    read.map(|_| bytes).map_err(|error| EngineError::call(failed(error), None))
}

/// What may be wrong with a path at which there is nothing.
fn misspelling(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_str()?;
    if name.contains('\\') {
        return Some("write `/` between folders".to_owned());
    }
    if let Some(what) = lints::lookalike(path.to_str()?) {
        return Some(format!("see whether the path should hold {what}"));
    }
    let entries = folder_of(path).read_dir().ok()?.flatten();
    let names: BTreeSet<String> =
        entries.filter_map(|it| it.file_name().into_string().ok()).collect();
    let near = closest(name, names.iter().map(String::as_str)).filter(|near| *near != name)?;
    // A name from macOS often has `e` and a combining accent where a keyboard gives `é`.
    let is_decomposed = |name: &str| name.contains(|c| ('\u{300}'..='\u{36f}').contains(&c));
    let is_respelt =
        !name.is_ascii() && !near.is_ascii() && is_decomposed(name) != is_decomposed(near);
    Some(match is_respelt {
        true => format!("copy the name `{near}`, whose accents are encoded in another way"),
        false => format!("write `{near}` if you mean that"),
    })
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
