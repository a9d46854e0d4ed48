//! A plan, and the bundle that it gave.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arbiter_artifacts::manifest::{Manifest, Node};
use arbiter_artifacts::{Artifact, Digest};
use arbiter_audit::{Options, Report, Status, audit_path};
use arbiter_cli::Pages;
use arbiter_engine::{Device, NoRunProgress, NodeStatus, Project, RunOptions, RunProgress};
use arbiter_stage::{Level, REPORTER, Registry, Revisions};
use arbiter_store::{Access, Store};

pub struct Case {
    pub name: String,
    folder: PathBuf,
}

fn home() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden/cases")
}

pub fn audit(bundle: &Path, registry: &Registry, level: Level) -> Report {
    let mut options = Options::default();
    (options.level, options.allow_commands) = (level, true);
    audit_path(bundle, registry, &Pages::of(registry), &options).unwrap()
}

impl Case {
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), folder: home().join(name) }
    }

    pub fn all() -> Vec<Self> {
        let entries = fs::read_dir(home()).unwrap().map(Result::unwrap);
        let folders = entries.filter(|entry| entry.path().is_dir());
        folders.map(|entry| Self::named(entry.file_name().to_str().unwrap())).collect()
    }

    pub fn bundle(&self) -> PathBuf {
        self.folder.join("bundle")
    }

    /// None for a new case, which has no bundle yet.
    pub fn manifest(&self) -> Option<Manifest> {
        Some(Manifest::parse(&fs::read(self.bundle().join("manifest.json")).ok()?).unwrap())
    }

    pub fn project(&self, registry: &Registry) -> Project {
        let plan = self.folder.join("plan.yaml");
        Project::load(&plan, registry, Default::default(), Default::default()).unwrap()
    }

    /// Each way in which `registry` departs from the bundle that no amendment accounts for.
    pub fn changes(&self, registry: &Registry) -> Vec<String> {
        let Some(manifest) = self.manifest() else { return Vec::new() };
        let report = audit(&self.bundle(), registry, Level::Replay);
        let is_amended = |kind: &str, code| !registry.revisions().since(kind, code).is_empty();
        let is_excused = |subject: &str| match manifest.node(subject) {
            Some(Node { recipe, .. }) => is_amended(&recipe.kind, recipe.code),
            None => subject != "plan.yaml" && is_amended(REPORTER, manifest.reporter),
        };
        let mut changes = Vec::new();
        let mut note = |subject: &str, how: &str| {
            let kind = manifest.node(subject).map(|node| format!(" (`{}`)", node.recipe.kind));
            changes.push(format!("{}: {subject}{}: {how}", self.name, kind.unwrap_or_default()));
        };
        // A finding is never excused: an auditor would call an honest bundle forged.
        report.findings.iter().for_each(|finding| note(&finding.subject, &finding.message));
        for gap in report.unchecked.iter().filter(|gap| !is_excused(&gap.subject)) {
            note(&gap.subject, &gap.message);
        }
        for node in report.nodes.iter().filter(|node| !is_excused(&node.name)) {
            if node.status == Status::SameValues {
                note(&node.name, "it writes the same values in other bytes");
            }
        }
        for Node { name, recipe, .. } in &manifest.nodes {
            let today = registry.get(&recipe.kind).and_then(|it| it.configure(&recipe.params).ok());
            if today.is_some_and(|today| today.params() != recipe.params) {
                note(name, "a new parameter is in its key; give that `skip_serializing_if`");
            }
        }
        changes
    }

    /// Whether the bundle is of today's plan and inputs, and of the last of `revisions`.
    pub fn is_current(&self, revisions: &Revisions) -> bool {
        let Some(manifest) = self.manifest() else { return false };
        let graph = self.project(&arbiter_cli::registry()).graph;
        let is_last = |kind: &str, code| revisions.kinds[kind].revisions.last() == Some(&code);
        manifest.plan == Digest::of(&graph.plan)
            && is_last(REPORTER, manifest.reporter)
            && manifest.nodes.iter().all(|node| is_last(&node.recipe.kind, node.recipe.code))
            && manifest.inputs.iter().all(|(name, recorded)| {
                let file = self.folder.join(graph.inputs[name].as_ref().unwrap());
                *recorded == Artifact::of(&fs::read(file).unwrap())
            })
    }

    /// Runs the plan, and gives the nodes that were not cached.
    pub fn run(&self, registry: &Registry, store: &Path, bundle: Option<PathBuf>) -> Vec<String> {
        let store = Store::open(store, Access::Write, &|| {}).unwrap();
        let [name, backend, description] = ["cpu", "flex", "a processor"].map(str::to_owned);
        let mut options = RunOptions::new(1, Device { name, backend, description });
        (options.bundle, options.export.overwrite) = (bundle, true);
        let observer: Arc<dyn RunProgress> = Arc::new(NoRunProgress);
        let (project, pages) = (self.project(registry), Pages::of(registry));
        let outcome = arbiter_engine::run(&project, &store, &pages, &options, &observer).unwrap();
        assert!(outcome.run.is_some(), "the case `{}` fails: {:#?}", self.name, outcome.nodes);
        let ran = outcome.nodes.into_iter().filter(|node| node.status == NodeStatus::Ran);
        ran.map(|node| node.name).collect()
    }

    /// Replaces the bundle.
    pub fn record(&self, registry: &Registry) {
        self.run(registry, tempfile::tempdir().unwrap().path(), Some(self.bundle()));
        // The receipt names this machine, and nothing depends on it.
        let sums = fs::read_to_string(self.bundle().join("B3SUMS")).unwrap();
        let (receipt, stand_in) = (self.bundle().join("receipt.json"), b"{}\n");
        let [old, new] = [&fs::read(&receipt).unwrap(), &stand_in[..]].map(Digest::of);
        fs::write(receipt, stand_in).unwrap();
        let sums = sums.replace(&old.to_string(), &new.to_string());
        fs::write(self.bundle().join("B3SUMS"), sums).unwrap();
    }
}
