//! A project in a temporary folder.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use arbiter_artifacts::Digest;
use arbiter_artifacts::manifest::Manifest;
use arbiter_engine::{
    CompileOptions, Device, EngineError, Graph, NoRunProgress, NodeReport, NodeStatus, Outcome,
    Problems, Project, RunOptions, RunProgress,
};
use arbiter_store::{Access, Store};
use tempfile::TempDir;

use crate::kinds::{Bare, registry};

pub fn compile(plan: impl AsRef<[u8]>) -> Result<Graph, Problems> {
    arbiter_engine::compile("plan.yaml", plan.as_ref(), &registry(), &CompileOptions::default())
}

pub fn graph(plan: impl AsRef<[u8]>) -> Graph {
    compile(plan).unwrap_or_else(|problems| panic!("{problems}"))
}

pub fn problems(plan: impl AsRef<[u8]>) -> Problems {
    compile(plan).err().expect("the plan has problems")
}

pub fn device(backend: &str) -> Device {
    Device { name: "cpu".to_owned(), backend: backend.to_owned(), description: "a test".to_owned() }
}

pub struct Lab {
    folder: Arc<TempDir>,
    params: BTreeMap<String, String>,
    pub options: RunOptions,
}

impl Lab {
    /// `LAB` in the plan stands for the project's folder, through which commands can meet.
    pub fn with_plan(plan: &str) -> Self {
        let lab = Self {
            folder: TempDir::new().unwrap().into(),
            params: BTreeMap::new(),
            options: RunOptions::new(2, device("flex")),
        };
        lab.write("plan.yaml", &plan.replace("LAB", lab.folder.path().to_str().unwrap()));
        lab
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.params.insert(name.to_owned(), value.to_string());
    }

    pub fn project(&self) -> Project {
        let project = Project::load(
            &self.path("plan.yaml"),
            &registry(),
            self.params.clone(),
            BTreeMap::new(),
        );
        project.unwrap_or_else(|error| panic!("{error}"))
    }

    pub fn store(&self, access: Access) -> Store {
        Store::open(&self.path("store"), access, &|| {}).unwrap()
    }

    pub fn run(&self) -> Ran {
        self.try_run().unwrap()
    }

    pub fn try_run(&self) -> Result<Ran, EngineError> {
        self.run_in(self.store(Access::Write))
    }

    pub fn run_in(&self, store: Store) -> Result<Ran, EngineError> {
        let observer: Arc<dyn RunProgress> = Arc::new(NoRunProgress);
        let outcome =
            arbiter_engine::run(&self.project(), &store, &Bare, &self.options, &observer)?;
        Ok(Ran { outcome, store, _folder: self.folder.clone() })
    }
}

pub struct Ran {
    pub outcome: Outcome,
    store: Store,
    _folder: Arc<TempDir>,
}

impl Ran {
    pub fn with_status(&self, status: NodeStatus) -> Vec<&str> {
        self.outcome
            .nodes
            .iter()
            .filter(|node| node.status == status)
            .map(|node| node.name.as_str())
            .collect()
    }

    pub fn executed(&self) -> Vec<&str> {
        self.with_status(NodeStatus::Ran)
    }

    pub fn node(&self, name: &str) -> &NodeReport {
        self.outcome.nodes.iter().find(|node| node.name == name).unwrap()
    }

    pub fn error(&self, name: &str) -> &str {
        &self.node(name).error.as_ref().expect("the node failed").message
    }

    pub fn id(&self) -> Digest {
        self.outcome.run.as_ref().unwrap_or_else(|| panic!("{:#?}", self.outcome.nodes)).0.id()
    }

    pub fn manifest(&self) -> Manifest {
        self.store.run(self.id()).unwrap().manifest().unwrap()
    }

    pub fn text(&self, node: &str, port: &str) -> String {
        let digest = self.manifest().node(node).unwrap().outputs[port].artifact.digest;
        fs::read_to_string(self.store.verified(digest).unwrap()).unwrap()
    }
}
