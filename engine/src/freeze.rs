//! Pinning a plan before it runs.

use arbiter_plan::Lock;
use arbiter_store::Store;

use crate::environments::Environments;
use crate::pins::Pins;
use crate::run::jobs_of;
use crate::{EngineError, Project};

/// Pins a project as it is now. The store saves hashing files that it knows, and must be open for
/// writing if an input is still to be downloaded.
pub fn freeze(project: &Project, store: &Store) -> Result<Lock, EngineError> {
    let everything = project.graph.needed(&[])?;
    let (pins, _) = Pins::take(project, &everything, store, None, None, &|| false)?;
    if let Some(name) = project.graph.nodes.iter().find_map(|node| pins.undownloaded(node)) {
        return Err(EngineError::call(format!("input `{name}` is not downloaded"), None));
    }
    let environments = Environments::new(project, store, jobs_of(project), |_| {});
    Ok(pins.lock(project).with_packages(environments.packages()))
}
