//! What a run takes from the machine, pinned by digest before any node starts: inputs, programs,
//! fingerprints and variables.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::{fs, io};

use arbiter_artifacts::{Artifact, Digest, Recipe, shortened};
use arbiter_environment::is_untouched;
use arbiter_exec::machine::{fingerprint, variable};
use arbiter_plan::{Edge, Lock, Node, Outside, Work};
use arbiter_store::{Batch, Memo, Outputs, Stamp, Store, StoreError};

use crate::checkout::imports::{Import, Imports};
use crate::{EngineError, Project, swaps};

struct Program {
    path: PathBuf,
    digest: Digest,
    stamp: Stamp,
}

impl Program {
    /// Whether the file has held the pinned bytes ever since it had the status `before`.
    fn is_unchanged(&self, before: Option<&Metadata>) -> bool {
        let Ok(now) = fs::metadata(&self.path) else { return false };
        let is_same = || Digest::of_file(&self.path).is_ok_and(|(digest, _)| digest == self.digest);
        before.is_some_and(|before| is_untouched(before, &now))
            && (Stamp::of(&now) == self.stamp || is_same())
    }
}

pub(crate) type Statuses = BTreeMap<Outside, Metadata>;

#[derive(Default)]
pub(crate) struct Pins {
    pub inputs: BTreeMap<String, Artifact>,
    /// Those of them that are not the plan's own.
    pub swapped: BTreeSet<String>,
    programs: BTreeMap<Outside, Program>,
    /// What input folders were read without, and which inputs cannot be bundled by reference.
    pub remarks: Vec<String>,
    /// What a checkout takes from its bundle. Nothing is pinned for a node that is certain to be.
    pub imports: Option<Imports>,
    /// The digest and the text of each, by the command and the variables that it is passed.
    fingerprints: BTreeMap<(String, BTreeSet<String>), (Digest, String)>,
}

impl Pins {
    /// Pins all that the `needed` nodes take. If the store is open for writing, the batch has a copy
    /// of each input that it lacks.
    /// An input folder is read without the plan's lock and the `bundle`, which follow from it.
    /// If the store is open for reading, an input that is still to be downloaded is left out.
    pub fn take(
        project: &Project,
        needed: &[bool],
        store: &Store,
        bundle: Option<&Path>,
        frozen: Option<&Lock>,
        stop: &dyn Fn() -> bool,
    ) -> Result<(Self, Batch), EngineError> {
        Self::take_some(project, needed, inputs_read(project, needed), store, bundle, frozen, stop)
    }

    /// The same for the programs of the `needed` nodes, and for the inputs with these `names`.
    pub fn take_some(
        project: &Project,
        needed: &[bool],
        names: BTreeSet<&str>,
        store: &Store,
        bundle: Option<&Path>,
        frozen: Option<&Lock>,
        stop: &dyn Fn() -> bool,
    ) -> Result<(Self, Batch), EngineError> {
        let nodes = || {
            project
                .graph
                .nodes
                .iter()
                .zip(needed)
                .filter(|(_, needed)| **needed)
                .map(|(node, _)| node)
        };
        let (distant, local): (BTreeSet<_>, _) =
            names.into_iter().partition(|name| project.input_address(name).is_some());
        // Every input is looked for before any is copied or downloaded.
        let paths = local.into_iter().map(|name| Ok((name, project.input_path(name)?)));
        let paths = paths.collect::<Result<Vec<_>, EngineError>>()?;
        let (mut pins, mut memo, mut batch) =
            (Self::default(), store.memo(&project.path), Batch::default());
        for node in nodes() {
            for outside in node.outside.values() {
                pins.pin(project, node, outside, &mut memo, stop)?;
            }
        }
        for name in distant {
            let locked = frozen.and_then(|lock| lock.inputs.get(name));
            let artifact = project.download(name, store, locked)?;
            pins.inputs.extend(artifact.map(|artifact| (name.to_owned(), artifact)));
        }
        let lock = project.lock_path();
        let stamp = arbiter_bundle::timestamp::path_beside(&lock);
        let own: Vec<&Path> = bundle.into_iter().chain([&*lock, &*stamp]).collect();
        for (name, path) in paths {
            if stop() {
                return Err(EngineError::Interrupted);
            }
            let path = fs::canonicalize(&path).unwrap_or(path);
            let (artifact, left_out) = store.snapshot(&path, &own, &mut memo, &mut batch).map_err(
                |error| match &error {
                    StoreError::Io { path, .. } if path.starts_with(store.folder()) => {
                        EngineError::Store(error)
                    }
                    _ => EngineError::call(format!("input `{name}`: {error}"), None),
                },
            )?;
            pins.inputs.insert(name.to_owned(), artifact);
            if !left_out.is_empty() {
                let names = Vec::from_iter(left_out.iter().map(|path| path.to_string_lossy()));
                pins.remarks.push(format!(
                    "input `{name}` is read without credentials and tools' own files: {}; \
                     a file that a stage needs can be an input of its own",
                    shortened(&names.join(", "), 400)
                ));
            }
        }
        pins.remark_on_references(project);
        pins.swapped = swaps::find(project, store, &pins.inputs, &own, &mut memo);
        store.save_memo(&mut memo)?;
        Ok((pins, batch))
    }

    /// Adds what another call has pinned.
    pub fn absorb(&mut self, other: Self) {
        self.inputs.extend(other.inputs);
        self.swapped.extend(other.swapped);
        self.programs.extend(other.programs);
        self.remarks.extend(other.remarks);
        self.fingerprints.extend(other.fingerprints);
    }

    fn remark_on_references(&mut self, project: &Project) {
        let references = project.graph.references_among(&self.inputs);
        for name in project.graph.by_reference.iter().filter(|it| !references.contains_key(*it)) {
            self.remarks.extend(self.inputs.get(name).map(|input| {
                format!(
                    "input `{name}` will be bundled whole: to go by reference, the plan must pin \
                     it with `blake3: {}`",
                    input.digest
                )
            }));
        }
    }

    /// Pins what one node takes from this machine, and no input.
    pub fn of_outside(
        project: &Project,
        node: &Node,
        store: &Store,
        stop: &dyn Fn() -> bool,
    ) -> Result<Self, EngineError> {
        let (mut pins, mut memo) = (Self::default(), store.memo(&project.path));
        for outside in node.outside.values() {
            pins.pin(project, node, outside, &mut memo, stop)?;
        }
        Ok(pins)
    }

    fn pin(
        &mut self,
        project: &Project,
        node: &Node,
        outside: &Outside,
        memo: &mut Memo,
        stop: &dyn Fn() -> bool,
    ) -> Result<(), EngineError> {
        match (outside, &node.work) {
            (Outside::Program { program: name, .. } | Outside::Tool(name), _)
                if !self.programs.contains_key(outside) =>
            {
                let program = project
                    .find_program(outside, name)
                    .ok_or_else(|| io::Error::other("it is not on PATH"))
                    .and_then(|path| pin_program(&path, memo));
                let program = program.map_err(|error| {
                    let message =
                        format!("stage `{}` needs the program `{name}`: {error}", node.stage);
                    EngineError::call(message, "install it, or give its path".to_owned())
                })?;
                self.programs.insert(outside.clone(), program);
            }
            (Outside::Fingerprint(text), Work::Command(command)) => {
                let question = (text.clone(), command.passed.clone());
                if let Entry::Vacant(entry) = self.fingerprints.entry(question) {
                    let failed = |error| {
                        let stage = &node.stage;
                        let message =
                            format!("stage `{stage}`: fingerprint `{text}` failed: {error}");
                        if stop() {
                            EngineError::Interrupted
                        } else {
                            EngineError::call(message, None)
                        }
                    };
                    entry.insert(
                        fingerprint(text, command, project.folder(), stop).map_err(failed)?,
                    );
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn digest(&self, node: &Node, outside: &Outside) -> Option<Digest> {
        match (outside, &node.work) {
            (Outside::Fingerprint(text), Work::Command(command)) => {
                self.fingerprints.get(&(text.clone(), command.passed.clone())).map(|it| it.0)
            }
            (Outside::Variable(name), _) => Some(variable(name)),
            _ => self.programs.get(outside).map(|program| program.digest),
        }
    }

    /// Each fingerprint's command, and what it printed.
    pub fn printed(&self) -> impl Iterator<Item = (&str, &str)> {
        self.fingerprints.iter().map(|((command, _), (_, text))| (command.as_str(), text.as_str()))
    }

    /// The status of each program of a node that is about to run.
    pub fn statuses(&self, node: &Node) -> Statuses {
        let status =
            |it: &Outside| Some((it.clone(), self.programs.get(it)?.path.metadata().ok()?));
        node.outside.values().filter_map(status).collect()
    }

    /// What a node that has just run takes from the machine, and is no longer as it was pinned or
    /// has been written to since `before`.
    pub fn changed<'a>(
        &self,
        project: &Project,
        node: &'a Node,
        before: &Statuses,
        stop: &dyn Fn() -> bool,
    ) -> Option<&'a str> {
        let has_changed = |outside: &Outside| match (outside, &node.work) {
            (Outside::Fingerprint(text), Work::Command(command)) => {
                let now = || fingerprint(text, command, project.folder(), stop).ok().map(|it| it.0);
                let after = now();
                // One that never prints the same twice asks for a rerun every time. Its key will
                // not be looked up again, so nothing can be served under it.
                after != self.digest(node, outside) && (after.is_none() || after == now())
            }
            _ => self
                .programs
                .get(outside)
                .is_some_and(|program| !program.is_unchanged(before.get(outside))),
        };
        node.outside.iter().find(|(_, outside)| has_changed(outside)).map(|(name, _)| name.as_str())
    }

    /// The lock that holds these pins. It holds no backend, so any will do here.
    pub fn lock(&self, project: &Project) -> Lock {
        Lock::of_graph(&project.graph, self.inputs.clone(), |node| {
            let imported = self.imports.as_ref().and_then(|imports| imports.certain(node));
            imported.map(|it| it.recipe.clone()).or_else(|| self.bare_recipe(node, ""))
        })
    }

    /// The paths of a kind's outside programs, by parameter.
    pub fn programs_of(&self, node: &Node) -> BTreeMap<String, PathBuf> {
        let path = |outside| match (outside, self.programs.get(outside)?) {
            (Outside::Program { param, .. }, program) => {
                Some((param.clone(), program.path.clone()))
            }
            _ => None,
        };
        node.outside.values().filter_map(path).collect()
    }

    /// An input that a needed node reads, and that is still to be downloaded.
    pub fn undownloaded<'a>(&self, node: &'a Node) -> Option<&'a str> {
        let inputs = node.edges().filter(|edge| edge.node.is_none());
        inputs.map(|edge| edge.port.as_str()).find(|name| !self.inputs.contains_key(*name))
    }

    /// The recipe of a needed node, if `made` knows the outputs of every node that it reads.
    pub fn recipe<'a>(
        &self,
        node: &Node,
        backend: &str,
        made: impl Fn(usize) -> Option<&'a Outputs>,
    ) -> Option<Recipe> {
        let (outside, backend) = self.of_machine(node, backend)?;
        node.recipe(node.code?, |edge| self.carried(edge, &made), outside, backend)
    }

    /// Likewise, the result that a checkout's bundle has for the node.
    pub fn import<'a>(
        &self,
        node: &Node,
        made: impl Fn(usize) -> Option<&'a Outputs>,
    ) -> Option<Import> {
        self.imports.as_ref()?.find(node, |edge| self.carried(edge, &made))
    }

    fn carried<'a>(
        &self,
        edge: &Edge,
        made: impl Fn(usize) -> Option<&'a Outputs>,
    ) -> Option<Artifact> {
        match edge.node {
            Some(source) => made(source)?.get(&edge.port).copied(),
            None => self.inputs.get(&edge.port).copied(),
        }
    }

    /// The recipe of a needed node without what it reads.
    pub fn bare_recipe(&self, node: &Node, backend: &str) -> Option<Recipe> {
        let (outside, backend) = self.of_machine(node, backend)?;
        Some(node.bare_recipe(node.code?, outside, backend))
    }

    /// The `outside` and the `backend` of a node's recipe.
    fn of_machine(
        &self,
        node: &Node,
        backend: &str,
    ) -> Option<(BTreeMap<String, Digest>, Option<String>)> {
        let outside = node
            .outside
            .iter()
            .map(|(name, outside)| Some((name.clone(), self.digest(node, outside)?)));
        let declared = node.declaration()?;
        let backend = declared.on_device.then(|| declared.backend.unwrap_or(backend).to_owned());
        Some((outside.collect::<Option<_>>()?, backend))
    }
}

/// The names of the inputs that the `needed` nodes read.
pub(crate) fn inputs_read<'a>(project: &'a Project, needed: &[bool]) -> BTreeSet<&'a str> {
    let nodes = project.graph.nodes.iter().zip(needed).filter(|(_, needed)| **needed);
    let edges = nodes.flat_map(|(node, _)| node.edges());
    edges.filter(|edge| edge.node.is_none()).map(|edge| edge.port.as_str()).collect()
}

fn pin_program(path: &Path, memo: &mut Memo) -> io::Result<Program> {
    let path = std::path::absolute(path)?;
    let found = fs::metadata(&path)?;
    if !found.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok(Program { digest: memo.digest(&path, &found)?.0, stamp: Stamp::of(&found), path })
}
