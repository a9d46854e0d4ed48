//! Inputs that a call gives in place of the plan's own.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use arbiter_artifacts::{Artifact, is_address};
use arbiter_bundle::{Member, pin};
use arbiter_store::{Memo, Store};

use crate::Project;

/// Those of `inputs` whose bytes are known not to be the plan's. A copy of the plan's file is not
/// swapped, wherever it lies, and so gives the same run id. Folders are read without `leave_out`.
pub(crate) fn find(
    project: &Project,
    store: &Store,
    inputs: &BTreeMap<String, Artifact>,
    leave_out: &[&Path],
    memo: &mut Memo,
) -> BTreeSet<String> {
    let mut is_the_plans = |name: &str, source: &str| {
        let input = inputs.get(name)?;
        if is_address(source) {
            let path = match project.input_address(name) {
                Some(_) => store.object_path(input.digest),
                None => fs::canonicalize(project.input_path(name).ok()?).ok()?,
            };
            return pin::is_obeyed(source, input, Some(&Member::on_disk(path))).ok()?;
        }
        let path = fs::canonicalize(project.folder().join(source)).ok()?;
        Some(store.measure(&path, leave_out, memo).ok()?.digest == input.digest)
    };
    let swapped = project.replaced().filter(|(name, it)| is_the_plans(name, it) == Some(false));
    swapped.map(|(name, _)| name.to_owned()).collect()
}
