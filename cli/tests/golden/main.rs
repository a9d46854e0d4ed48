//! Golden outputs, and the revisions that they vouch for.
//!
//! Each folder of `cases/` holds a plan and the bundle that it gave. A case passes if an audit at
//! level `replay` gets every node's bytes again from that node's recorded inputs, so a change to one
//! kind is never blamed on, or hidden by, another. `docs/revisions.md` has the rules.

mod cases;
mod corrections;
#[cfg(feature = "gpu")]
mod wgpu;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use arbiter_artifacts::manifest::{COMMAND, Manifest, Node};
use arbiter_artifacts::{Digest, to_json};
use arbiter_cli::registry;
use arbiter_engine::command_sources;
use arbiter_stage::{REPORTER, Registry, Reporter, Revisions};
use cases::Case;

const CURE: &str = "run `cargo test --release --test golden -- --ignored regenerate`";

/// The revisions as they should be, given this build's sources and amendments.
fn due(registry: &Registry) -> Revisions {
    let kinds = registry.kinds().map(|kind| (kind.declaration().name, kind.sources()));
    let others =
        [(COMMAND, command_sources()), (REPORTER, [arbiter_report::Pages(registry).code()].into())];
    let mut due = registry.revisions().clone();
    for (name, sources) in kinds.chain(others) {
        let history = due.kinds.entry(name.to_owned()).or_default();
        history.sources = sources;
        let amended = due.amendments.iter().filter(|(kind, ..)| *kind == name);
        let amended: BTreeSet<usize> = amended.map(|(_, revision, _)| *revision).collect();
        assert!(amended.iter().copied().eq(1..=amended.len()), "`{name}` skips a revision");
        while history.revisions.len() <= amended.len() {
            let earlier = history.revisions.last().map(Digest::to_string).unwrap_or_default();
            history.revisions.push(Digest::of(format!("{name} after {earlier}").as_bytes()));
        }
        assert_eq!(history.revisions.len(), amended.len() + 1, "`{name}` lost an amendment");
    }
    for (kind, ..) in due.amendments {
        assert!(due.kinds.contains_key(*kind), "an amendment names the unknown kind `{kind}`");
    }
    due
}

#[test]
fn every_kind_gives_its_golden_outputs() {
    let registry = registry();
    let changes: Vec<String> =
        Case::all().iter().flat_map(|case| case.changes(&registry)).collect();
    assert!(
        changes.is_empty(),
        "Results changed without a new revision. Mend the code, or add a row to AMENDMENTS in \
         cli/core/src/revisions.rs:\n{}",
        changes.join("\n")
    );
}

#[test]
fn every_kind_has_golden_outputs_and_every_model_is_trained_and_applied() {
    let manifests: Vec<Manifest> = Case::all().iter().filter_map(Case::manifest).collect();
    let mut lacking: BTreeSet<&str> = [COMMAND].into();
    let registry = registry();
    lacking.extend(registry.kinds().map(|kind| kind.declaration().name));
    for manifest in &manifests {
        let model_of = |node: &Node| manifest.node(node.reads.get("model")?[0].node.as_ref()?);
        for node in &manifest.nodes {
            if !node.recipe.kind.starts_with("model.") {
                lacking.remove(node.recipe.kind.as_str());
            }
            if let Some(fit) = model_of(node).filter(|fit| fit.recipe.kind == "train") {
                lacking.remove(model_of(fit).map_or("", |model| &model.recipe.kind));
            }
        }
    }
    assert!(lacking.is_empty(), "add {lacking:?} to a plan in cli/tests/golden/cases, and {CURE}");
}

#[test]
fn the_generated_files_are_up_to_date() {
    let registry = registry();
    let due = due(&registry);
    assert!(
        due.kinds == registry.revisions().kinds,
        "cli/core/src/revisions.json is stale: {CURE}"
    );
    for case in Case::all() {
        assert!(case.is_current(&due), "the bundle of the case `{}` is stale: {CURE}", case.name);
    }
}

#[test]
#[ignore = "it writes cli/core/src/revisions.json and the cases' bundles"]
fn regenerate() {
    every_kind_gives_its_golden_outputs();
    let due = due(&registry());
    let revised = registry().with_revisions(due.clone());
    // A bundle that still holds is left as the release that wrote it had it.
    Case::all().iter().filter(|case| !case.is_current(&due)).for_each(|case| case.record(&revised));
    every_kind_has_golden_outputs_and_every_model_is_trained_and_applied();
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("core/src/revisions.json");
    if due.kinds != registry().revisions().kinds {
        fs::write(file, to_json(&due.kinds)).unwrap();
    }
}
