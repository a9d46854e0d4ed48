//! `arbiter read`, which the Python package calls. Both come in one wheel, so its JSON may change.

use std::fs;
use std::path::{Path, PathBuf};

use arbiter_artifacts::manifest::{Manifest, Node};
use arbiter_artifacts::{Artifact, Form};
use arbiter_bundle::{Contents, Extract, Version};
use arbiter_engine::{Wanted, find_nodes, find_output};
use arbiter_stage::StageError;
use arbiter_tables::Format;
use serde_json::{Value, json};

use super::anchors::Anchors;
use super::tensorboard::each_log;
use crate::app::{App, OpenRun};
use crate::failure::{Failure, Outcome, exit};
use crate::print;

/// Describe a part of a run as JSON, for the Python package
#[derive(clap::Args)]
pub(crate) struct Read {
    #[arg(value_enum)]
    part: Part,
    /// A run or a bundle
    run: PathBuf,
    /// For `tables`: NODES.OUTPUT or inputs.NAME
    #[arg(required_if_eq("part", "tables"))]
    what: Option<String>,
    /// An empty folder for the files that the answer names
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    anchors: Anchors,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Part {
    /// The id, the params and the nodes. An archive is unpacked, so that later calls are quick
    Manifest,
    /// The metrics, the gates and the sheets
    Summary,
    /// One output of each node that is named, as Parquet
    Tables,
    /// Each training log's steps and numbers, as Parquet
    Curves,
}

impl Read {
    pub fn run(self, app: &App) -> Outcome {
        let run = self.anchors.open(app, &self.run)?;
        print::json(&match self.part {
            Part::Manifest => manifest(&run, &self.out)?,
            Part::Summary => json!(run.results(app)?),
            Part::Tables => tables(&run, self.what.as_deref().unwrap_or_default(), &self.out)?,
            Part::Curves => curves(&run, &self.out)?,
        })?;
        Ok(exit::SUCCESS)
    }
}

fn manifest(run: &OpenRun, out: &Path) -> Result<Value, Failure> {
    run.note_imports();
    let is_archive = run.store.is_none() && run.contents.folder().is_none();
    if is_archive {
        let failed = |error| format!("cannot unpack the archive into {}: {error}", out.display());
        unpack(&run.contents, out).map_err(|error| Failure::new(exit::FAILED, failed(error)))?;
    }
    let node = |Node { name, stage, axes, recipe, outputs, .. }: &Node| {
        let outputs = Vec::from_iter(outputs.keys());
        json!({ "name": name, "stage": stage, "axes": axes, "kind": recipe.kind,
                "params": recipe.params, "outputs": outputs })
    };
    let Manifest { name, params, nodes, .. } = &run.manifest;
    Ok(json!({
        "run": run.id, "name": name, "params": params, "unpacked": is_archive,
        "store": run.store.as_ref().map(|store| store.folder().to_string_lossy()),
        "nodes": Vec::from_iter(nodes.iter().map(node)),
    }))
}

/// Gives an opened archive's files their names under `out`. Nothing is checked until it is read.
fn unpack(contents: &Contents, out: &Path) -> std::io::Result<()> {
    for (name, member) in contents.members() {
        let path = out.join(name);
        fs::create_dir_all(path.parent().unwrap_or(out))?;
        if member.path().is_none_or(|unpacked| fs::hard_link(unpacked, &path).is_err()) {
            std::io::copy(&mut member.reader()?, &mut fs::File::create_new(&path)?)?;
        }
    }
    Ok(())
}

fn tables(run: &OpenRun, what: &str, out: &Path) -> Result<Value, Failure> {
    if what.starts_with("inputs.") {
        let Wanted { place, version, .. } = Wanted::find(&run.manifest, what)?;
        let path = as_parquet(run, &place, version.artifact, &out.join("input"))?;
        return Ok(json!([{ "node": null, "path": path }]));
    }
    let (nodes, port) = find_nodes(&run.manifest, what)?;
    let mut tables = Vec::new();
    for (index, node) in nodes.into_iter().enumerate() {
        let name = port.map_or_else(|| node.name.clone(), |port| format!("{}.{port}", node.name));
        // The search is slow in a large sweep, and is there for its defaults and its messages.
        let output = match port.and_then(|port| node.outputs.get(port)) {
            Some(output) => output,
            None => find_output(&run.manifest, &name)?.2,
        };
        let path = as_parquet(run, &output.file, output.artifact, &out.join(index.to_string()))?;
        tables.push(json!({ "node": node.name, "path": path }));
    }
    Ok(tables.into())
}

/// The path of a checked copy of a table. Any format but Parquet is read as every kind reads it.
fn as_parquet(
    run: &OpenRun,
    place: &str,
    artifact: Artifact,
    to: &Path,
) -> Result<String, Failure> {
    let version = Version::of(&run.manifest, artifact)?;
    let files = version.listing.files().map(|(_, file)| *file);
    let itself = Some(artifact).filter(|it| it.form != Form::Folder);
    run.fetch(&Vec::from_iter(files.chain(itself)))?;
    Extract { contents: &run.contents, place, version }.copy(to, &|| false)?;
    let convert = || {
        if Format::of(to)? == Format::Parquet {
            return Ok(to.to_owned());
        }
        let converted = to.with_extension("parquet");
        arbiter_tables::load(to)?.write(&converted)?;
        Ok::<_, StageError>(converted)
    };
    let path = convert().map_err(|error| error.at(place))?;
    Ok(path.to_string_lossy().into_owned())
}

fn curves(run: &OpenRun, out: &Path) -> Result<Value, Failure> {
    let mut tables = Vec::new();
    each_log(run, &mut |node, _, curves| {
        let path = out.join(tables.len().to_string());
        curves.write(&path)?;
        tables.push(json!({ "node": node.name, "path": path.to_string_lossy() }));
        Ok(())
    })?;
    Ok(tables.into())
}
