//! What nodes depend on beside their keys: discovering it, recording it, and checking a record.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use arbiter_artifacts::{Change, Digest, lock};
use arbiter_environment::{Comparison, Discovered, Environment, Machine, Packages, Setup, View};
use arbiter_exec::NOT_TRACED;
use arbiter_exec::machine::{command_text, view};
use arbiter_plan::{Node, Outside};
use arbiter_store::{Batch, Memo, Record, Store, StoreError};
use arbiter_trace::Trace;
use serde::de::DeserializeOwned;

use crate::Project;

type Variables = BTreeMap<String, OsString>;

/// The nodes that run as a cluster's jobs, which see the machine as the profile's `setup` leaves it.
pub(crate) struct Jobs {
    pub nodes: BTreeSet<String>,
    pub setup: String,
    /// What that exports. It is run only if someone needs to know.
    pub exports: OnceLock<Variables>,
}

/// Whether a record is true of this machine.
#[derive(Default)]
pub(crate) struct Standing {
    /// It is if there are none.
    pub changes: Vec<Change>,
    /// Why there may be changes that cannot be seen.
    pub untraced: Option<String>,
}

/// The answers so far, which hold for all nodes of a run.
#[derive(Default)]
struct Checked {
    parts: HashMap<Digest, Option<Arc<Comparison>>>,
    /// By the digests of a record's documents.
    records: HashMap<Vec<Digest>, Arc<Standing>>,
}

/// The environments of one run's nodes, or of one job's.
pub(crate) struct Environments<'a> {
    project: &'a Project,
    store: &'a Store,
    jobs: Option<Jobs>,
    notice: Box<dyn Fn(&str) + Sync + 'a>,
    /// None if no node runs a program.
    memo: Option<Arc<Mutex<Memo>>>,
    machine: Machine,
    checked: Mutex<HashMap<View, Checked>>,
    /// The reasons for a missing trace of which the user has been told.
    told: Mutex<BTreeSet<String>>,
}

impl<'a> Environments<'a> {
    pub fn new(
        project: &'a Project,
        store: &'a Store,
        jobs: Option<Jobs>,
        notice: impl Fn(&str) + Sync + 'a,
    ) -> Self {
        let is_needed = project.graph.nodes.iter().any(Node::runs_a_program);
        let memo = is_needed.then(|| Arc::new(Mutex::new(store.machine_memo())));
        let shared = memo.clone();
        let machine = Machine::new(
            project.folder(),
            store.folder(),
            Box::new(move |path, found| match &shared {
                Some(memo) => Memo::shared_digest(memo, path, found),
                None => Ok(Digest::of_file(path)?.0),
            }),
        );
        let (checked, told) = Default::default();
        Self { project, store, jobs, notice: Box::new(notice), memo, machine, checked, told }
    }

    fn view(&self, node: &Node) -> View {
        let path = |outside: &Outside| match outside {
            Outside::Program { param, program } => {
                let path = self.project.find_program(outside, program)?;
                Some((param.clone(), std::path::absolute(path).ok()?))
            }
            _ => None,
        };
        let programs = node.outside.values().filter_map(path).collect();
        let Some(jobs) = self.jobs.as_ref().filter(|jobs| jobs.nodes.contains(&node.name)) else {
            return view(node, &programs, &Variables::new());
        };
        let exports = jobs.exports.get_or_init(|| self.try_setup(&jobs.setup));
        let digests = |is_meant: &dyn Fn(&str) -> bool| {
            let meant = exports.iter().filter(|(name, _)| is_meant(name));
            meant.map(|(name, it)| (name.clone(), Digest::of(it.as_encoded_bytes()))).collect()
        };
        let is_listed = |name: &str| {
            node.outside.values().any(|it| matches!(it, Outside::Variable(own) if own == name))
        };
        let setup = Setup {
            text: Digest::of(jobs.setup.as_bytes()),
            exports: digests(&|name| !View::default().set(name, "")),
            listed: digests(&is_listed),
        };
        View { setup: Some(setup), ..view(node, &programs, exports) }
    }

    fn try_setup(&self, setup: &str) -> Variables {
        arbiter_slurm::try_setup(setup).unwrap_or_else(|cause| {
            (self.notice)(&format!(
                "the profile's `setup` fails on this machine ({cause}), \
                 so jobs' programs and packages are looked for without it"
            ));
            Variables::new()
        })
    }

    /// What a node depends on that has left these traces.
    pub fn discover(&self, node: &Node, traces: &[Trace]) -> Discovered {
        if traces.is_empty() {
            return Discovered::default();
        }
        let may_have_written = |trace: &Trace| {
            let mut paths = trace.paths.iter();
            let is_device = |path: &Path| path.starts_with("/dev") && !path.starts_with("/dev/shm");
            trace.gap.is_some() || paths.any(|(path, it)| it.written && !is_device(path))
        };
        if traces.iter().any(may_have_written) {
            self.look_again();
        }
        let names = node.command().into_iter().flat_map(|it| &it.secrets);
        // A secret that is the path of a file names a credential.
        let keys = Vec::from_iter(names.filter_map(std::env::var_os).map(PathBuf::from));
        let is_key = |path: &Path| keys.iter().any(|key| key == path && key.is_file());
        let view = self.view(node);
        let mut found = self.machine.discover(&view, &command_text(node), traces, &is_key);
        found.environment.exports = view.listed_exports();
        if let Some(secrets) = self.project.secrets() {
            found
                .environment
                .hide(|name| secrets.find(name.as_bytes()).is_ok_and(|it| it.is_some()));
        }
        found
    }

    /// Forgets every answer, because a node may have changed what a later one reads.
    pub fn look_again(&self) {
        lock(&self.checked).clear();
    }

    /// Makes what a job has discovered fit to be checked from this machine.
    pub fn adopt(&self, node: &Node, discovered: &mut Discovered, is_other_host: bool) {
        self.machine.adopt_system(discovered, &self.view(node), is_other_host);
    }

    /// What has changed since a discovery.
    pub fn changes(&self, node: &Node, discovered: &Discovered) -> Vec<Change> {
        self.machine.changes(discovered, &self.view(node))
    }

    /// Adds the documents on a discovery to the batch, and their digests to the record.
    pub fn attach(
        &self,
        discovered: Discovered,
        record: &mut Record,
        batch: &mut Batch,
    ) -> Result<(), StoreError> {
        let mut keep = |bytes: serde_json::Result<Vec<u8>>| {
            self.store.keep_environment(&bytes.expect("its keys are text"), batch)
        };
        record.environment = Some(keep(serde_json::to_vec(&discovered.environment))?);
        for part in discovered.observed.split() {
            record.observed.push(keep(serde_json::to_vec(&part))?);
        }
        Ok(())
    }

    /// A document that a record names.
    pub fn read<T: DeserializeOwned>(&self, digest: Digest) -> Option<T> {
        serde_json::from_slice(&self.store.environment(digest)?).ok()
    }

    /// Checks a record of a node's key.
    pub fn check(&self, node: &Node, record: &Record) -> Arc<Standing> {
        let Some(digest) = record.environment else { return Arc::default() };
        self.standing(node, digest, &record.observed, &|| self.read(digest))
    }

    /// Checks the environment of another machine's record, given as text.
    pub fn check_offer(&self, node: &Node, environment: Option<&str>) -> Arc<Standing> {
        let Some(text) = environment else { return Arc::default() };
        self.standing(node, Digest::of(text.as_bytes()), &[], &|| serde_json::from_str(text).ok())
    }

    fn standing(
        &self,
        node: &Node,
        digest: Digest,
        observed: &[Digest],
        environment: &dyn Fn() -> Option<Environment>,
    ) -> Arc<Standing> {
        let (view, documents) = (self.view(node), [&[digest], observed].concat());
        let mut checked = lock(&self.checked);
        let Checked { parts, records } = checked.entry(view.clone()).or_default();
        let standing = records.entry(documents).or_insert_with(|| {
            let mut part = |digest: &Digest| {
                let compare = || Some(Arc::new(self.machine.compare(&self.read(*digest)?, &view)));
                parts.entry(*digest).or_insert_with(compare).clone()
            };
            let parts = Vec::from_iter(observed.iter().map(&mut part));
            let (is_whole, mut untraced) = (parts.iter().all(Option::is_some), None);
            let parts =
                Vec::from_iter(parts.iter().filter_map(Option::as_deref).filter(|_| is_whole));
            let changes = self.machine.explain(&parts, &view, || {
                let environment = environment().filter(|_| is_whole)?;
                untraced.clone_from(&environment.untraced);
                Some(environment)
            });
            Arc::new(Standing { changes, untraced })
        });
        if standing.untraced.as_deref() == Some(NOT_TRACED)
            && node.command().is_some_and(|it| it.trace)
        {
            let change = Change::between("param", "trace", Some(&false.into()), Some(&true.into()));
            return Arc::new(Standing { changes: Vec::from_iter(change), untraced: None });
        }
        standing.clone()
    }

    /// Says what cannot be seen of a node that was not traced, once for each reason.
    pub fn tell_untraced(&self, node: &Node, why: &str) {
        if lock(&self.told).insert(why.to_owned()) {
            (self.notice)(&format!(
                "{} is not traced, since {why}; the programs that it names and their packages' \
                 versions are checked, but no editable install and no other file",
                node.name
            ));
        }
    }

    /// The packages that the plan's commands can load.
    pub fn packages(&self) -> Packages {
        let commands = self.project.graph.nodes.iter().filter(|node| node.runs_a_program());
        let questions = commands.map(|node| (self.view(node), command_text(node)));
        let mut all = Environment::default();
        for (view, text) in questions.collect::<HashSet<_>>() {
            all.merge(self.machine.guess(&view, &text));
        }
        all.packages
    }
}

impl Drop for Environments<'_> {
    fn drop(&mut self) {
        // Its loss costs only time.
        let _ = self.memo.as_ref().map(|memo| self.store.save_memo(&mut lock(memo)));
    }
}
