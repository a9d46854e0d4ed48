//! What a bundle says of the circumstances of its run. None of it can be verified, so it is never
//! a reason to accept anything: it only explains a replay that differs.

use std::collections::BTreeMap;
use std::path::Path;

use arbiter_artifacts::{Change, Digest};
use arbiter_bundle::names::{ENVIRONMENT, RECEIPT};
use arbiter_environment::{Machine, Published, RunEnvironment};
use arbiter_exec::Action;
use arbiter_exec::machine::{command_text, view};
use arbiter_plan::Node;
use arbiter_trace::Trace;
use serde_json::Value;

use crate::files::Files;
use crate::json;
use crate::report::{Report, some_of};

fn document(files: &Files, name: &str) -> Option<Vec<u8>> {
    files.intact.get(name)?.read().ok().filter(|bytes| json::screen(bytes).is_ok())
}

fn recorded(files: &Files) -> Option<RunEnvironment> {
    RunEnvironment::parse(&document(files, ENVIRONMENT)?).ok()
}

/// What the replay of a node, which ran below `scratch` and left `traces`, lacked of the environment
/// that the bundle records for it.
pub(crate) fn unmet(
    files: &Files,
    (node, action): (&Node, &Action),
    scratch: &Path,
    mut traces: Vec<Trace>,
) -> Vec<Change> {
    let recorded = recorded(files);
    let mut nodes = recorded.iter().flat_map(RunEnvironment::nodes);
    let Some((_, recorded)) = nodes.find(|(name, _)| *name == node.name) else { return Vec::new() };
    traces.extend(recorded.untraced.as_ref().map(Trace::unwatched));
    let machine = Machine::new(scratch, scratch, Box::new(|path, _| Ok(Digest::of_file(path)?.0)));
    let view = view(node, &action.programs, &BTreeMap::new());
    let here = machine.discover(&view, &command_text(node), &traces, &|_| false).environment;
    recorded.unmet(&Published::from(&here))
}

/// The receipt, or null if it is no sound JSON.
pub(crate) fn receipt(files: &Files, report: &mut Report) -> Value {
    let bytes = files.read(RECEIPT, report).filter(|bytes| json::screen(bytes).is_ok());
    serde_json::from_slice(&bytes.unwrap_or_default()).unwrap_or_default()
}

/// Notes what the bundle admits: results that outlived a change, a lock that was stamped late, and
/// files that were read outside the plan.
pub(crate) fn note_admissions(files: &Files, report: &mut Report) {
    let receipt = receipt(files, report);
    // Both are in UTC and whole seconds, so their texts sort as the times do.
    if let (Some(stamp), Some(started)) = (&report.timestamp, receipt["started"].as_str())
        && started < stamp.time.as_str()
    {
        report.note(format!(
            "the receipt says that the run started at {started}, before the lock's time stamp"
        ));
    }
    for (note, what) in [
        ("carried", "resumed from a state that was carried over a change, with --resume"),
        ("imported", "came from another bundle, with `arbiter checkout`"),
        ("kept", "stayed cached after a change of environment, with --keep-cached"),
    ] {
        let nodes = receipt["nodes"].as_array().into_iter().flatten();
        let nodes = nodes.filter(|node| !node["notes"][note].is_null());
        let names = Vec::from_iter(nodes.filter_map(|node| node["name"].as_str()));
        if !names.is_empty() {
            report.note(format!("the receipt says that {} {what}", some_of(names)));
        }
    }
    let recorded = recorded(files);
    let nodes = recorded.iter().flat_map(RunEnvironment::nodes);
    let readers = Vec::from_iter(nodes.filter(|it| it.1.has_other_files()).map(|it| it.0));
    if !readers.is_empty() {
        report.note(format!(
            "{ENVIRONMENT} says that {} read files which are not in the bundle, and so were not \
             searched for test labels",
            some_of(readers)
        ));
    }
}
