//! After the last node: the manifest, the summary, the report, the receipt and the bundle.

use std::cell::{Cell, LazyCell};
use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::manifest::{self, Manifest, Output};
use arbiter_artifacts::summary::Summary;
use arbiter_artifacts::{Digest, Form, Key, json_digest, to_json};
use arbiter_bundle::names::{
    ENVIRONMENT, LOCK, MANIFEST, PLAN, RECEIPT, REPORT, SUMMARY, TIMESTAMP, WITHHELD,
};
use arbiter_bundle::{Contents, imported, withheld};
use arbiter_environment::{Environment, Published, RunEnvironment, upgrades};
use arbiter_stage::{RunView, StageError};
use arbiter_store::{Record, StoreError, StoredRun};
use serde::Serialize;

use super::execution::{Execution, RunState};
use super::report::KEPT;
use super::schedule::Done;
use super::{Device, NodeReport, NodeStatus};
use crate::checkout::imports::Imports;
use crate::pins::Pins;
use crate::{EngineError, Export, Lock};

/// How a run went. It is informative only: no verdict depends on it. The store keeps it whole, and
/// `arbiter_bundle::publication` picks the fields that are published.
#[derive(Serialize)]
struct Receipt<'a> {
    format: u32,
    run: Digest,
    arbiter: &'static str,
    started: String,
    seconds: f64,
    host: String,
    system: String,
    device: &'a Device,
    jobs: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    executor: Option<&'static str>,
    /// The inputs that were given in place of the plan's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    given: Vec<&'a str>,
    /// The commit behind each input for which the plan names a branch or a tag.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    commits: BTreeMap<String, String>,
    damaged: &'a BTreeSet<Digest>,
    nodes: Vec<&'a NodeReport>,
}

type Documents = Vec<(&'static str, Vec<u8>)>;

impl Execution<'_> {
    pub(super) fn finish(
        &self,
        pins: Pins,
        lock: Option<Lock>,
        done: Vec<Option<Box<Done>>>,
        progress: &RunState,
    ) -> Result<(StoredRun, Summary), EngineError> {
        self.tell_imports(&pins, progress);
        if let Some(imports) = pins.imports.as_ref().filter(|imports| imports.is_same_run) {
            return self.hand_over(imports.run.clone(), &imports.manifest, &Vec::new);
        }
        let used = done.iter().map(|done| done.as_ref().map(|it| &it.record));
        let used = Vec::from_iter(used.map(|record| record.map(|it| (it.key, it.environment))));
        let environment = LazyCell::new(|| self.environment(&pins, &used));
        if let Some(lock) = lock {
            environment.iter().try_for_each(|it| self.check_packages(&lock, it))?;
        }
        let environment = || environment.as_ref().map(|it| (ENVIRONMENT, to_json(it)));
        let manifest = self.manifest(&pins, done)?;
        let id = json_digest(&manifest);
        self.cache.fetch_run(id, &manifest, self.options.bundle.is_some())?;
        let is_news = |it: &NodeReport| {
            it.status == NodeStatus::Ran
                || it.notes.contains_key(KEPT) && !it.notes.contains_key(imported::NOTE)
        };
        let ran = progress.reports.iter().flatten().any(is_news);
        self.note_secrets_in_inputs(&manifest, progress)?;
        // A run that did nothing keeps the receipt of the one that did the work.
        let recorded = self.store.run(id).ok().filter(|run| !ran && run.is_whole());
        // A time stamp may come after the run, and one that was recorded is never lost.
        let stored = self.store.run(id).and_then(|run| run.document(TIMESTAMP)).ok();
        let stamp = self.options.timestamp.clone().or_else(|| stored.clone());
        let run = match recorded {
            Some(run) if stamp == stored => run,
            Some(run) => {
                let mut documents = run.documents()?;
                documents.retain(|(name, _)| *name != TIMESTAMP);
                documents.extend(stamp.map(|stamp| (TIMESTAMP, stamp)));
                self.store.save_run(id, &documents)?
            }
            None => {
                let mut documents = self.pages(id, &manifest, &pins)?;
                documents.extend(self.withheld(&manifest, &pins));
                documents.push((MANIFEST, to_json(&manifest)));
                documents.push((PLAN, self.project.graph.plan.clone()));
                documents.extend(self.options.lock.clone().map(|lock| (LOCK, lock)));
                documents.extend(stamp.map(|stamp| (TIMESTAMP, stamp)));
                documents.extend(environment());
                documents.push((RECEIPT, self.receipt(id, &pins, progress)));
                self.store.save_run(id, &documents)?
            }
        };
        let fresh = || {
            let receipt = (RECEIPT, self.receipt(id, &pins, progress));
            environment().into_iter().chain([receipt]).collect()
        };
        self.hand_over(run, &manifest, &fresh)
    }

    /// Makes a recorded run the latest, names it, and writes its bundle, in which the `fresh`
    /// documents of this execution take the place of the stored ones.
    fn hand_over(
        &self,
        run: StoredRun,
        manifest: &Manifest,
        fresh: &dyn Fn() -> Documents,
    ) -> Result<(StoredRun, Summary), EngineError> {
        let id = run.id();
        self.store.save_visit(id, &self.project.path)?;
        if let Some(name) = &self.options.name
            && let Some(earlier) = self.store.name_run(name, id)?
        {
            self.observer.notice(&format!("`{name}` was the name of run {}", earlier.short()));
        }
        if let Some(destination) = &self.options.bundle {
            let mut documents = run.documents()?;
            documents.extend(fresh());
            let contents =
                Contents::of_run(manifest, documents, &|digest| self.store.object_path(digest));
            let Self { store, observer, options, .. } = self;
            let export = Export { store, id, manifest, contents: &contents };
            let (announce, stop) = (|line: &str| observer.notice(line), || observer.interrupted());
            export.write(destination, &options.export, &announce, &stop)?;
        }
        let summary = run.summary()?;
        Ok((run, summary))
    }

    fn tell_imports(&self, pins: &Pins, progress: &RunState) {
        let Some(imports) = &pins.imports else { return };
        let reports = || progress.reports.iter().flatten();
        let count = reports().filter(|report| report.notes.contains_key(imported::NOTE)).count();
        if count > 0 {
            self.observer.notice(&format!(
                "{count} of {} nodes are imported from run {}, and were neither computed nor checked \
                 here; `arbiter audit` checks them, and --force computes them",
                reports().count(),
                imports.run.id().short(),
            ));
        }
    }

    /// The list of a run's files that the bundle which it builds on withheld, if there are any.
    fn withheld(&self, manifest: &Manifest, pins: &Pins) -> Option<(&'static str, Vec<u8>)> {
        let imports = pins.imports.as_ref()?;
        let files = manifest.files().filter(|(_, file)| imports.is_withheld(self.store, file));
        let names = BTreeSet::from_iter(files.map(|(name, _)| name));
        (!names.is_empty()).then(|| (WITHHELD, withheld::document(names)))
    }

    /// New inputs are searched as they come in. Older ones are whenever a stage with secrets has run,
    /// since those may be new to the plan.
    fn note_secrets_in_inputs(
        &self,
        manifest: &Manifest,
        progress: &RunState,
    ) -> Result<(), StoreError> {
        let used_secrets =
            self.project.graph.nodes.iter().zip(&progress.reports).any(|(node, report)| {
                node.command().is_some_and(|command| !command.secrets.is_empty())
                    && report.as_ref().is_some_and(|report| report.status == NodeStatus::Ran)
            });
        let Some(secrets) = self.project.secrets().filter(|_| used_secrets) else { return Ok(()) };
        let inputs = manifest.files().filter(|(name, _)| name.starts_with("inputs/"));
        self.store.note_secrets_in(secrets, inputs.map(|(_, file)| file))
    }

    /// What the nodes ran in, given each one's key and the document that its record names; none if
    /// none has one.
    fn environment(
        &self,
        pins: &Pins,
        used: &[Option<(Key, Option<Digest>)>],
    ) -> Option<RunEnvironment> {
        let read = |digest| {
            Some((digest, Published::from(&self.cache.environments.read::<Environment>(digest)?)))
        };
        let distinct = BTreeSet::from_iter(used.iter().flatten().filter_map(|(_, it)| *it));
        let published = BTreeMap::from_iter(distinct.into_iter().filter_map(read));
        let nodes = self.project.graph.nodes.iter().zip(used);
        let authors = pins.imports.as_ref().map(Imports::environments).unwrap_or_default();
        let nodes = Vec::from_iter(nodes.filter_map(|(node, used)| {
            let environment = match (*used)? {
                (_, Some(digest)) => published.get(&digest),
                (key, None) => authors.get(&key),
            };
            Some((&*node.name, environment?))
        }));
        let has_secret = |text: &str| {
            self.project.secrets().is_some_and(|it| !matches!(it.find(text.as_bytes()), Ok(None)))
        };
        let printed =
            pins.printed().map(|(it, text)| (it, if has_secret(text) { "***" } else { text }));
        let host = gethostname::gethostname();
        (!nodes.is_empty())
            .then(|| RunEnvironment::new(nodes.into_iter(), printed, &host.to_string_lossy()))
    }

    /// `freeze` could only guess which packages would be used. Now it is known.
    fn check_packages(&self, lock: &Lock, environment: &RunEnvironment) -> Result<(), EngineError> {
        const CURE: &str = "to pin another environment, list its interpreter under `tools`";
        let distinct = BTreeMap::from_iter(environment.nodes().map(|(node, it)| (it, node)));
        for (environment, node) in distinct {
            let upgrades = upgrades(&lock.packages, &environment.packages);
            if !upgrades.is_empty() {
                let drift = upgrades.iter().map(|change| format!("node `{node}`: {change}"));
                return Err(EngineError::Drift(drift.chain([CURE.to_owned()]).collect()));
            }
            let unpinned = environment.packages.iter().find_map(|(manager, used)| {
                let pinned = lock.packages.get(manager);
                used.keys().find(|name| pinned.is_none_or(|pinned| !pinned.contains_key(*name)))
            });
            if let Some(name) = unpinned {
                self.observer
                    .notice(&format!("{node} uses {name}, which the lock does not pin; {CURE}"));
            }
        }
        Ok(())
    }

    fn manifest(&self, pins: &Pins, done: Vec<Option<Box<Done>>>) -> Result<Manifest, StoreError> {
        let graph = &self.project.graph;
        let nodes = graph.nodes.iter().zip(done).filter_map(|(node, done)| {
            let Done { recipe, record: Record { key, outputs, .. } } = *done?;
            node.record(&graph.nodes, key, recipe, outputs)
        });
        let partial = self.needed.contains(&false);
        let targets: BTreeSet<&String> = self.options.targets.iter().filter(|_| partial).collect();
        let references = graph.references_among(&pins.inputs);
        let mut manifest = Manifest {
            format: if references.is_empty() { 1 } else { manifest::FORMAT },
            name: graph.name.clone(),
            plan: Digest::of(&graph.plan),
            lock: self.options.lock.as_deref().map(Digest::of),
            reporter: self.reporter.code(),
            params: graph.params.clone(),
            written: graph.written.clone(),
            targets: targets.into_iter().cloned().collect(),
            inputs: pins.inputs.clone(),
            references,
            swapped: pins.swapped.clone(),
            nodes: nodes.collect(),
            folders: BTreeMap::new(),
        };
        let outputs = manifest
            .nodes
            .iter()
            .flat_map(|node| node.outputs.values())
            .map(|output| &output.artifact);
        for folder in
            manifest.inputs.values().chain(outputs).filter(|artifact| artifact.form == Form::Folder)
        {
            manifest.folders.insert(folder.digest, self.store.listing(folder.digest)?);
        }
        Ok(manifest)
    }

    fn pages(
        &self,
        id: Digest,
        manifest: &Manifest,
        pins: &Pins,
    ) -> Result<Documents, EngineError> {
        // The reporter may pass over a file that it cannot read, but damage must not be passed over.
        let store_error = Cell::new(None);
        let open = |output: &Output| {
            if pins.imports.as_ref().is_some_and(|it| it.is_withheld(self.store, &output.artifact))
            {
                return Err(StageError::new(format!("{} is withheld", output.file)));
            }
            let fetched = self.cache.fetch([&output.artifact]);
            fetched.and_then(|()| self.store.verified(output.artifact.digest)).map_err(|error| {
                let message = error.to_string();
                store_error.set(Some(error));
                StageError::new(message)
            })
        };
        let (description, outline) =
            (&self.project.graph.description, &self.project.graph.outline());
        let view = RunView { id, manifest, description, outline, open: &open };
        let pages = self
            .reporter
            .summary(&view)
            .and_then(|summary| Ok((self.reporter.page(&view, &summary)?, summary)));
        if let Some(error) = store_error.take() {
            return Err(error.into());
        }
        let (page, summary) = pages.map_err(EngineError::Report)?;
        Ok(vec![(SUMMARY, to_json(&summary)), (REPORT, page.into_bytes())])
    }

    /// An address that the call gave is recorded nowhere, and so neither is its commit.
    fn commit(&self, pins: &Pins, name: &str) -> Option<String> {
        let (project, input) = (self.project, pins.inputs.get(name)?);
        let downloaded = || {
            let address = project.input_address(name).filter(|_| !project.is_given(name))?;
            project.downloader.as_ref()?.commit(self.store, address, input)
        };
        let authors = || {
            let imports = pins.imports.as_ref()?;
            let is_same = project.checkout.as_ref()?.inputs.contains_key(name)
                && imports.manifest.inputs.get(name) == Some(input);
            imports.commits.get(name).filter(|_| is_same).cloned()
        };
        downloaded().or_else(authors)
    }

    fn receipt(&self, run: Digest, pins: &Pins, progress: &RunState) -> Vec<u8> {
        let started = jiff::Timestamp::try_from(self.started).unwrap_or_default();
        let commit = |name: &String| Some((name.clone(), self.commit(pins, name)?));
        to_json(&Receipt {
            format: 1,
            run,
            arbiter: env!("CARGO_PKG_VERSION"),
            started: format!("{started:.0}"),
            seconds: self.started.elapsed().unwrap_or_default().as_millis() as f64 / 1e3,
            host: gethostname::gethostname().to_string_lossy().into_owned(),
            system: format!("{} {}", std::env::consts::OS, std::env::consts::ARCH),
            device: &self.options.device,
            jobs: self.options.jobs,
            executor: self.cluster.map(|_| "slurm"),
            given: self.project.replaced().map(|(name, _)| name).collect(),
            commits: pins.inputs.keys().filter_map(commit).collect(),
            damaged: &progress.damaged,
            nodes: progress.reports.iter().flatten().collect(),
        })
    }
}
