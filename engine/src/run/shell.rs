//! A node's folder and environment, for a person to work in.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use arbiter_exec::{Action, ExecError, Gpus, Local};
use arbiter_plan::Work;
use arbiter_stage::NoProgress;
use arbiter_store::Store;

use super::compute::{Computation, StoredInputs};
use super::state::About;
use crate::status::recipe_now;
use crate::{Device, EngineError, Project, RunProgress};

/// A shell that is ready to start.
#[non_exhaustive]
pub struct Shell<'a> {
    /// The program, in the node's folder and with its variables.
    pub process: Command,
    /// That folder.
    pub folder: &'a Path,
    /// Whether it is that of an attempt that failed.
    pub has_failed: bool,
    /// The node's command.
    pub script: &'a str,
}

/// Has `visit` run `program` as the command of the node called `name` would be run. Gives what it
/// returns, and the folder if anything is left in it.
pub fn shell<T>(
    project: &Project,
    store: &Store,
    (name, program): (&str, &Path),
    device: &Device,
    observer: &dyn RunProgress,
    visit: impl FnOnce(Shell) -> T,
) -> Result<(T, Option<PathBuf>), EngineError> {
    let named = project.graph.named(&[name.to_owned()])?;
    let nodes =
        Vec::from_iter(project.graph.nodes.iter().zip(named).filter(|it| it.1).map(|it| it.0));
    let [node] = nodes[..] else {
        let hint = nodes.first().map(|node| format!("name one, such as '{}'", node.name));
        return Err(EngineError::call(format!("stage `{name}` has {} nodes", nodes.len()), hint));
    };
    let Work::Command(command) = &node.work else {
        let hint = "only a stage with `run` has a folder and an environment".to_owned();
        return Err(EngineError::call(format!("`{name}` is of a built-in kind"), hint));
    };
    let recipe = recipe_now(project, store, node, device, observer)?;
    let (key, request, mut gpus) = (recipe.key(), &node.resources.request, Gpus::find());
    let cards = gpus.take(request.gpu_count()).unwrap_or_default();
    let (cores, variables) = (request.cores.unwrap_or(1), gpus.variables(&cards));
    let action = Action { cores, variables, ..Action::new(node.name.clone(), recipe) };
    let Some(_lock) = store.try_lock(key)? else {
        let hint = format!("`arbiter show '{}' --log` shows what it has printed", node.name);
        return Err(EngineError::call(format!("`{}` is running", node.name), hint));
    };

    let attempts = Computation::attempts(store, project, &action);
    let states = Computation::states(store, project, &node.name, key);
    let (failed, scratch) = (attempts.kept().pop(), store.scratch()?);
    let inputs = StoredInputs { store, scratch: scratch.path() };
    let mut local = Local::new(&node.work, inputs, scratch.path(), Arc::new(NoProgress));
    local.folder = failed.clone().map_or_else(|| attempts.start(), Ok)?;
    states.create()?;
    let unready = |error: &dyn std::fmt::Display| EngineError::call(error.to_string(), None);
    // Trying out a fix must not hide the checkpoints that `--resume` would carry over.
    let is_trial = !states.is_used() && states.earlier().is_some();
    let state = if is_trial { scratch.path().join("state") } else { states.path().to_owned() };
    std::fs::create_dir_all(&state).map_err(|it| unready(&it))?;
    local.state = Some(state);
    local.furnish(&action).map_err(|error| match error {
        ExecError::Input(error) => error.into(),
        ExecError::Kind(error) => unready(&error),
        ExecError::Command(error) => unready(&error),
    })?;
    let folder = local.command().expect("it is a command");
    let (process, _home) = folder.environment(program, &action).map_err(|it| unready(&it))?;

    // Nothing watches what a person reads, so a run resumes only from a state that they left alone.
    let (about, written) = (states.about::<About>(), states.last_written());
    states.describe(None::<&About>)?;
    let has_failed = failed.is_some();
    let result =
        visit(Shell { process, folder: &local.folder, has_failed, script: &command.script });
    states.describe(about.as_ref().filter(|_| states.last_written() == written))?;
    states.tidy();
    for (path, artifact) in folder.inputs(&action.recipe) {
        store.remove_copy(&artifact, &path);
    }
    let kept = folder.has_written().then(|| local.folder.clone());
    if kept.is_none() {
        attempts.discard(&local.folder);
    }
    Ok((result, kept))
}
