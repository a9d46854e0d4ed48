//! Making a project of a bundle. Nothing of the bundle's is run, and nothing is written but the folder.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use arbiter_artifacts::manifest::Manifest;
use arbiter_artifacts::summary::{self, Summary};
use arbiter_artifacts::{Artifact, Change, Digest, Entry, Form, is_address, to_json};
use arbiter_bundle::names::{
    ENVIRONMENT, LOCK, MANIFEST, PLAN, RECEIPT, REPORT, SUMMARY, TIMESTAMP, WITHHELD,
};
use arbiter_bundle::{BundleError, Contents, Extract, Staging, Version, imported, withheld};
use arbiter_exec::machine::variable;
use arbiter_plan::{CompileOptions, Graph, Outside, compile, default_params};
use arbiter_stage::Registry;
use arbiter_store::{Access, Memo, Store};
use serde::Serialize;
use serde_json::Value;

use super::file::{CHECKOUT_FILE, Checkout, FORMAT, Input, Override};
use super::places;
use crate::import::import_files;
use crate::{EngineError, Project};

const STORE: &str = ".arbiter";
const NO_PAGE: &str = "<!doctype html><title>Withheld</title><p>The bundle withholds its report.\n";

/// What a checkout holds.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct CheckedOut {
    /// The run id.
    pub run: Digest,
    /// The number of nodes whose results were imported.
    pub nodes: usize,
    /// The author's overrides, as they would be typed.
    pub params: BTreeMap<String, String>,
    /// The author's targets, if the run was partial.
    pub targets: Vec<String>,
    /// Where each input lies, or belongs if it was withheld. None for one that keeps its address.
    pub inputs: BTreeMap<String, Option<String>>,
    /// The commit that the author's receipt gives for each input from a branch or a tag.
    pub commits: BTreeMap<String, String>,
    /// The inputs that the bundle lacks, whole or in part.
    pub lacking: Vec<String>,
    /// Whether the run was frozen.
    pub frozen: bool,
    /// What keeps this build from running the plan.
    pub problems: Vec<String>,
}

struct Source<'a> {
    id: Digest,
    manifest: &'a Manifest,
    contents: &'a Contents,
    stop: &'a dyn Fn() -> bool,
}

/// Checks the run `id` out into `folder`, which must be new or empty. Its `contents` must have
/// passed an audit at level `bytes`; they are hashed again as they are copied.
pub fn checkout(
    (id, manifest, contents): (Digest, &Manifest, &Contents),
    folder: &Path,
    registry: &Registry,
    stop: &dyn Fn() -> bool,
) -> Result<CheckedOut, EngineError> {
    let source = Source { id, manifest, contents, stop };
    let (plan, documents) = (source.document(PLAN)?, source.documents()?);
    let mut file = Checkout {
        format: FORMAT,
        run: id,
        params: overrides(manifest, &plan),
        targets: manifest.targets.clone(),
        inputs: BTreeMap::new(),
        variables: BTreeMap::new(),
    };
    let mut options = CompileOptions::default();
    (options.has_run, options.unknown_kinds) = (true, true);
    options.assignments = file.assignments();
    let graph = compile(PLAN, &plan, registry, &options)?;
    for outside in graph.nodes.iter().flat_map(|node| node.outside.values()) {
        if let Outside::Variable(name) = outside {
            file.variables.entry(name.clone()).or_insert_with(|| variable(name));
        }
    }

    let staging = Staging::for_empty(folder)?;
    let root = staging.path();
    fs::create_dir(&root).map_err(unwritten(&root))?;
    let write = |name: &str, bytes: &[u8]| fs::write(root.join(name), bytes);
    for (name, bytes) in documents.iter().filter(|(name, _)| [PLAN, LOCK, TIMESTAMP].contains(name))
    {
        write(name, bytes).map_err(unwritten(&root))?;
    }
    source.fill_store(&root, &documents)?;
    file.inputs = source.write_inputs(&graph, &root)?;
    write(CHECKOUT_FILE, &to_json(&file)).map_err(unwritten(&root))?;
    let problems = match Project::load(&root, registry, BTreeMap::new(), BTreeMap::new()) {
        Err(EngineError::Plan(all)) => all.problems.into_iter().map(|it| it.message).collect(),
        other => other.map(|_| Vec::new())?,
    };
    if stop() {
        return Err(EngineError::Interrupted);
    }
    staging.fill(folder)?;

    let absent = manifest.files().filter(|(name, _)| contents.get(name).is_none());
    let lacking = absent
        .filter_map(|(name, _)| Some(name.strip_prefix("inputs/")?.split('/').next()?.to_owned()));
    let receipt = source.document(RECEIPT).unwrap_or_default();
    Ok(CheckedOut {
        run: id,
        nodes: manifest.nodes.len(),
        params: file.assignments(),
        targets: file.targets,
        inputs: file.inputs.into_iter().map(|(name, input)| (name, input.path)).collect(),
        commits: imported::commits(&serde_json::from_slice(&receipt).unwrap_or_default()),
        lacking: BTreeSet::from_iter(lacking).into_iter().collect(),
        frozen: manifest.lock.is_some(),
        problems,
    })
}

fn unwritten(path: &Path) -> impl Fn(std::io::Error) -> BundleError {
    move |source| BundleError::Io { path: path.to_owned(), source }
}

/// The `--set` that gives the plan the manifest's params.
fn overrides(manifest: &Manifest, plan: &[u8]) -> BTreeMap<String, Override> {
    let of_param = |(name, default): (String, Value)| {
        let value = manifest.params.get(&name)?;
        let typed = manifest.written.as_ref().and_then(|written| written.get(&name));
        let set = match (typed, value) {
            (Some(typed), _) => typed.clone(),
            _ if Change::between("param", &name, Some(&default), Some(value)).is_none() => {
                return None;
            }
            (_, Value::String(text)) if default.is_string() && !text.starts_with(['"', '\'']) => {
                text.clone()
            }
            _ => value.to_string(),
        };
        Some((name, Override { set, instead_of: default }))
    };
    default_params(plan).into_iter().filter_map(of_param).collect()
}

impl Source<'_> {
    fn document(&self, name: &str) -> Result<Vec<u8>, BundleError> {
        let broken =
            |cause: &dyn std::fmt::Display| BundleError::Broken(format!("{name}: {cause}"));
        let bytes = self.contents.get(name).ok_or_else(|| broken(&"it is missing"))?.read();
        let bytes = bytes.map_err(|error| broken(&error))?;
        let expected = match name {
            MANIFEST => Some(self.id),
            PLAN => Some(self.manifest.plan),
            LOCK => self.manifest.lock,
            _ => None,
        };
        match expected {
            Some(digest) if digest != Digest::of(&bytes) => {
                Err(broken(&"it changed as it was read"))
            }
            _ => Ok(bytes),
        }
    }

    /// The documents of the stored run. Every run has a summary and a page, so blank ones stand in
    /// for those that are withheld.
    fn documents(&self) -> Result<Vec<(&'static str, Vec<u8>)>, BundleError> {
        let Self { id, manifest, contents, .. } = *self;
        let mut documents = Vec::new();
        for name in [MANIFEST, PLAN, LOCK, TIMESTAMP, ENVIRONMENT, SUMMARY, REPORT] {
            let bytes = match (contents.get(name), name) {
                (None, LOCK | TIMESTAMP | ENVIRONMENT) => continue,
                (None, SUMMARY) => to_json(&Summary {
                    format: summary::FORMAT,
                    run: id,
                    name: manifest.name.clone(),
                    passed: None,
                    metrics: Vec::new(),
                    gates: Vec::new(),
                    tables: Vec::new(),
                    exposures: Vec::new(),
                }),
                (None, REPORT) => NO_PAGE.into(),
                _ => self.document(name)?,
            };
            if name == SUMMARY
                && !serde_json::from_slice::<Summary>(&bytes).is_ok_and(|it| it.run == id)
            {
                return Err(BundleError::Broken(format!("{SUMMARY} is no summary of this run")));
            }
            documents.push((name, bytes));
        }
        let authors = self.document(RECEIPT).unwrap_or_default();
        documents.push((RECEIPT, imported::receipt(id, manifest, &authors)));
        let mut lacking = withheld::names(contents).map_err(BundleError::Broken)?;
        lacking.retain(|name| contents.get(name).is_none());
        if !lacking.is_empty() {
            documents.push((WITHHELD, withheld::document(lacking)));
        }
        Ok(documents)
    }

    fn fill_store(&self, root: &Path, documents: &[(&str, Vec<u8>)]) -> Result<(), EngineError> {
        let store = Store::open(&root.join(STORE), Access::Write, &|| {})?;
        import_files(&store, self.manifest, self.contents, self.stop)?;
        store.save_run(self.id, documents)?;
        store.offer(self.id, &self.manifest.nodes.iter().map(|it| it.name.clone()).collect())?;
        Ok(store.save_visit(self.id, &root.join(PLAN))?)
    }

    /// What the bundle holds of an input; none if it holds no file of it.
    fn present(&self, place: &str, artifact: Artifact) -> Result<Option<Version>, BundleError> {
        let mut version = Version::of(self.manifest, artifact)?;
        if artifact.form != Form::Folder {
            return Ok(self.contents.get(place).map(|_| version));
        }
        let had_files = version.listing.files().next().is_some();
        version.listing.0.retain(|name, entry| {
            // No input is read with one, and git would obey what a stranger wrote in it.
            !name.split('/').any(|part| part.eq_ignore_ascii_case(".git"))
                && (!matches!(entry, Entry::File(_))
                    || self.contents.get(&format!("{place}/{name}")).is_some())
        });
        let has_files = version.listing.files().next().is_some();
        Ok((has_files || !had_files).then_some(version))
    }

    fn write_inputs(
        &self,
        graph: &Graph,
        root: &Path,
    ) -> Result<BTreeMap<String, Input>, EngineError> {
        let (mut inputs, mut local, mut present) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
        for (name, artifact) in &self.manifest.inputs {
            let source = graph.inputs.get(name).and_then(Option::as_deref);
            let version = self.present(&format!("inputs/{name}"), *artifact)?;
            if version.is_some() || !source.is_some_and(is_address) {
                local.insert(name.as_str(), source);
            }
            present.extend(version.map(|version| (name.as_str(), version)));
            let (source, swapped) =
                (source.map(str::to_owned), self.manifest.swapped.contains(name));
            inputs.insert(name.clone(), Input { source, path: None, read_as: None, swapped });
        }
        let places = places::assign(self.manifest, &local);
        for (name, version) in present.into_iter().filter(|(name, _)| !places[name].is_shared) {
            let (place, path) = (&format!("inputs/{name}"), root.join(&places[name].path));
            fs::create_dir_all(path.parent().unwrap_or(root)).map_err(unwritten(&path))?;
            Extract { contents: self.contents, place, version }.copy(&path, self.stop)?;
        }
        let store = Store::open(&root.join(STORE), Access::Read, &|| {})?;
        for (name, input) in &mut inputs {
            let Some(place) = places.get(name.as_str()) else { continue };
            let path = root.join(&place.path);
            if path.exists() {
                input.read_as = Some(store.measure(&path, &[], &mut Memo::default())?);
            }
            input.path = Some(place.path.clone());
        }
        Ok(inputs)
    }
}
