//! What a reader of the page must take on trust, and what each level of an audit would check.

use std::collections::BTreeSet;

use arbiter_artifacts::plain_text;
use arbiter_stage::{Level, RunView};
use serde::Serialize;

use super::capped::{Capped, NAME};
use crate::text::shorten;

const MOST_NAMES: usize = 40;

/// How the run departs from its plan, and its stages by the audit that reruns them.
#[derive(Serialize)]
pub struct Scope {
    /// Each param's name, its value in the plan, and its value in the run.
    overridden: Capped<[String; 3]>,
    swapped: Capped<String>,
    inputs: Capped<String>,
    results: Capped<String>,
    models: Capped<String>,
    replay: Capped<String>,
    programs: Capped<String>,
}

fn names<'a>(all: impl IntoIterator<Item = &'a String>) -> Capped<String> {
    Capped::of(all, MOST_NAMES, |name| shorten(name, NAME))
}

impl Scope {
    /// The scope of a run.
    pub fn of(run: &RunView) -> Self {
        let (manifest, outline) = (run.manifest, run.outline);
        let stages = |level: Option<Level>| {
            let mut seen = BTreeSet::new();
            let nodes = manifest.nodes.iter().filter(|node| {
                let declared = outline.levels.get(&node.stage).copied().unwrap_or(Level::Replay);
                Some(declared).filter(|_| !node.runs_a_program()) == level
            });
            names(nodes.map(|node| &node.stage).filter(|stage| seen.insert(*stage)))
        };
        Self {
            overridden: Capped::of(&outline.defaults, MOST_NAMES, |(name, default)| {
                let value = manifest.params.get(name).map(plain_text).unwrap_or_default();
                [name.as_str(), &plain_text(default), &value].map(|text| shorten(text, NAME))
            }),
            swapped: names(&manifest.swapped),
            inputs: names(manifest.inputs.keys()),
            results: stages(Some(Level::Results)),
            models: stages(Some(Level::Models)),
            replay: stages(Some(Level::Replay)),
            programs: stages(None),
        }
    }
}
