//! A bundle that has passed level `bytes`, for whoever goes on to use its files.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arbiter_artifacts::manifest::Manifest;
use arbiter_artifacts::{Artifact, Digest};
use arbiter_bundle::names::{DOCUMENTS, PLAN, SIGNATURES, is_litter};
use arbiter_bundle::{Contents, Member};
use arbiter_exec::{Action, ExecError, Executor, Inputs, Local};
use arbiter_plan::{Node, Work};
use arbiter_stage::{Amendment, Level, NoProgress, Outline, Registry, Revisions, StageError};

use crate::artifacts::Artifacts;
use crate::files::{self, Files};
use crate::report::{Reason, Report, line};
use crate::structure::{self, Structure};
use crate::{AuditError, Options, anchors, trouble};

/// A bundle whose files have their digests, and whose manifest is its plan's.
pub struct Verified<'a> {
    /// Keeps an unpacked archive's files in place.
    contents: &'a Contents,
    id: Digest,
    manifest: Manifest,
    pub(crate) structure: Structure,
    pub(crate) files: Files,
    pub(crate) artifacts: Artifacts,
    pub(crate) revisions: Revisions,
}

impl<'a> Verified<'a> {
    /// Audits `contents` at level `bytes`, and gives the report instead if it has a finding or could
    /// not be understood. Withheld files and unknown kinds are no obstacle.
    pub fn open(contents: &'a Contents, registry: &Registry) -> Result<Self, Box<Report>> {
        let mut report = Report::new(Level::Bytes);
        // Only options can make this fail, and the default ones ask for nothing.
        match Self::inspect(contents, registry, &Options::default(), &mut report) {
            Ok(Some(bundle)) if report.findings.is_empty() => Ok(bundle),
            _ => {
                trouble::excuse(&mut report);
                Err(Box::new(report.finish(false)))
            }
        }
    }

    /// Does all of level `bytes`. Files that are not intact are left out of the result.
    pub(crate) fn inspect(
        contents: &'a Contents,
        registry: &Registry,
        options: &Options,
        report: &mut Report,
    ) -> Result<Option<Self>, AuditError> {
        let Some((manifest, files)) = files::check(contents, options, report)? else {
            anchors::check_run(contents, &Files::default(), options, report);
            return Ok(None);
        };
        report.name = Some(line(&manifest.name));
        report.targets = manifest.targets.iter().map(|target| line(target)).collect();
        anchors::check_run(contents, &files, options, report);
        let (Some(id), Some(plan)) = (report.run, files.read(PLAN, report)) else {
            return Ok(None);
        };
        let Some(structure) = structure::check(&manifest, &plan, registry, report) else {
            return Ok(None);
        };
        anchors::check_lock(&manifest, contents, &files, options, report);
        let artifacts = Artifacts::new(&manifest, &files);
        let revisions = registry.revisions().clone();
        let bundle = Self { contents, id, manifest, structure, files, artifacts, revisions };
        for node in (0..bundle.manifest.nodes.len()).map(|index| bundle.planned(index)) {
            if let Work::Unknown(kind) = &node.work {
                report.leave(
                    Reason::UnknownKind,
                    &node.name,
                    format!("this build has no kind `{kind}`"),
                );
            }
        }
        Ok(Some(bundle))
    }

    /// The run id.
    pub fn id(&self) -> Digest {
        self.id
    }

    /// The manifest.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The plan's description, or nothing.
    pub fn description(&self) -> &str {
        &self.structure.graph.description
    }

    /// What else the plan says.
    pub fn outline(&self) -> Outline {
        self.structure.graph.outline()
    }

    /// A file or folder that holds an input's or output's verified bytes, for reading only. It
    /// lasts as long as `self`. This fails if the artifact is withheld.
    pub fn path(&self, artifact: &Artifact) -> Result<PathBuf, StageError> {
        Ok(self.artifacts.path(artifact)?)
    }

    /// The bundle's files without litter, each of which [`arbiter_bundle::write`] will hash again.
    pub fn contents(&self) -> Contents {
        let recorded: BTreeMap<String, &Artifact> = self.manifest.files().collect();
        let mut contents = self.contents.clone();
        for (name, member) in self.contents.members() {
            if let Some(artifact) = recorded.get(name) {
                contents.insert(name, Member::clone(member).expecting(**artifact));
            } else if is_litter(name)
                || !(DOCUMENTS.contains(&name) || name.starts_with(SIGNATURES))
            {
                contents.remove(name);
            }
        }
        contents
    }

    /// Runs the node called `name` again with this build's code, on its verified inputs, and gives
    /// the file in `folder` of each output. A node that would run an outside program is refused.
    pub fn rerun(
        &self,
        name: &str,
        folder: &Path,
    ) -> Result<BTreeMap<String, PathBuf>, StageError> {
        let index = self.manifest.nodes.iter().position(|node| node.name == name);
        let index =
            index.ok_or_else(|| StageError::new(format!("the run has no node `{name}`")))?;
        let node = self.planned(index);
        if node.runs_a_program() {
            return Err(StageError::new(format!(
                "node `{name}` runs a program that the bundle names"
            )));
        }
        let local =
            Local::new(&node.work, self.inputs(index, &|_, _| None), folder, Arc::new(NoProgress));
        local.execute(&self.action(index)).map_err(|error| match error {
            ExecError::Input(error) => error.into(),
            ExecError::Kind(error) => error,
            ExecError::Command(error) => StageError::new(error.to_string()),
        })
    }

    /// The plan's node for the manifest's node `index`.
    pub(crate) fn planned(&self, index: usize) -> &Node {
        &self.structure.graph.nodes[self.structure.planned[index]]
    }

    /// What has been amended since the revision that the manifest's node `index` claims.
    pub(crate) fn amendments(&self, index: usize) -> Vec<Amendment> {
        let recipe = &self.manifest.nodes[index].recipe;
        self.revisions.since(&recipe.kind, recipe.code)
    }

    /// What was wrong with that revision, if anything is known to be.
    pub(crate) fn errata(&self, index: usize) -> Option<String> {
        let recipe = &self.manifest.nodes[index].recipe;
        self.revisions.errata(&recipe.kind, recipe.code)
    }

    /// The manifest's node `index` as an action on one core of the CPU.
    pub(crate) fn action(&self, index: usize) -> Action {
        let node = &self.manifest.nodes[index];
        let (node, recipe) = (node.name.clone(), node.recipe.clone());
        Action::new(node, recipe)
    }

    /// What that node reads.
    pub(crate) fn inputs<'b>(&'b self, index: usize, instead: Instead<'b>) -> RecordedInputs<'b> {
        RecordedInputs { bundle: self, node: self.planned(index), instead }
    }
}

/// May give another file for the output of a node on a port.
pub(crate) type Instead<'a> = &'a dyn Fn(usize, &str) -> Option<PathBuf>;

/// What a node reads, out of a bundle.
pub(crate) struct RecordedInputs<'a> {
    bundle: &'a Verified<'a>,
    node: &'a Node,
    instead: Instead<'a>,
}

impl Inputs for RecordedInputs<'_> {
    type Error = io::Error;

    fn path(&self, port: &str, index: usize, artifact: &Artifact) -> io::Result<PathBuf> {
        let edge = self.node.wires.get(port).and_then(|wire| wire.edges.get(index));
        let other = edge.and_then(|it| (self.instead)(self.bundle.structure.source(it)?, &it.port));
        other.map_or_else(|| self.bundle.artifacts.path(artifact), Ok)
    }

    fn copy(&self, artifact: &Artifact, to: &Path) -> io::Result<()> {
        self.bundle.artifacts.copy(artifact, to)
    }
}
