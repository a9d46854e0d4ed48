//! A plan on this machine: its file, its graph, and where its inputs lie.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use arbiter_stage::Registry;

use crate::plan::problems::suggest;
use crate::{CompileOptions, EngineError, Graph, PLAN_BYTES, compile};

/// A plan on this machine.
pub struct Project {
    /// The compiled plan.
    pub graph: Graph,
    pub(crate) path: PathBuf,
    /// The paths given in place of the plan's.
    inputs: BTreeMap<String, PathBuf>,
    /// The params given in place of the plan's, as they were given.
    assignments: BTreeMap<String, String>,
}

impl Project {
    /// Reads and compiles the plan at `path`. `assignments` override its params, as
    /// [`CompileOptions::assignments`] does, and `inputs` its inputs' paths.
    pub fn load(
        path: &Path,
        registry: &Registry,
        assignments: BTreeMap<String, String>,
        inputs: BTreeMap<String, PathBuf>,
    ) -> Result<Self, EngineError> {
        let inside = path.join("plan.yaml");
        let path = if inside.is_file() { &inside } else { path };
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(PLAN_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| {
                EngineError::call(format!("cannot read the plan {}: {error}", path.display()), None)
            })?;
        let options = CompileOptions { assignments, ..CompileOptions::default() };
        let graph = compile(&path.to_string_lossy(), &bytes, registry, &options)?;
        if let Some(name) = inputs.keys().find(|name| !graph.inputs.contains_key(*name)) {
            let hint = suggest(name, graph.inputs.keys().map(String::as_str), "inputs");
            return Err(EngineError::call(format!("the plan has no input `{name}`"), hint));
        }
        Ok(Self { graph, path: path.to_owned(), inputs, assignments: options.assignments })
    }

    /// Where `freeze` writes the lock unless told otherwise: beside the plan, as `NAME.lock`.
    pub fn lock_path(&self) -> PathBuf {
        self.path.with_extension("lock")
    }

    pub(crate) fn folder(&self) -> &Path {
        self.path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    /// A path that the plan gives is relative to the plan; one from the call, to the caller.
    pub(crate) fn program_path(&self, program: &str) -> PathBuf {
        let from_call = self.assignments.values().any(|value| value == program);
        if from_call { program.into() } else { self.folder().join(program) }
    }

    /// Where the input called `name` lies, or why it cannot be found.
    pub fn input_path(&self, name: &str) -> Result<PathBuf, EngineError> {
        let declared = self
            .graph
            .inputs
            .get(name)
            .and_then(Option::as_ref)
            .map(|path| self.folder().join(path));
        let hint = format!("say where it is with --input {name}=PATH");
        let Some(path) = self.inputs.get(name).cloned().or(declared) else {
            return Err(EngineError::call(
                format!("the plan gives no path for input `{name}`"),
                hint,
            ));
        };
        match path.metadata() {
            Ok(_) => Ok(path),
            Err(error) => Err(EngineError::call(
                format!("cannot read input `{name}` at {}: {error}", path.display()),
                hint,
            )),
        }
    }
}
