//! Tables to draw, and finished runs to make pages of.

use std::path::{Path, PathBuf};

use arbiter_artifacts::manifest::{Manifest, Node, Output, Phase, Source};
use arbiter_artifacts::summary::Summary;
use arbiter_artifacts::{Artifact, Digest, PortType, Recipe};
use arbiter_report::Pages;
use arbiter_stage::{GateRow, MetricRow, Registry, Reporter, RunView, StageError};
use arbiter_testkit::Lab;
use serde_json::{Value, json};
use tempfile::TempDir;

pub fn registry() -> Registry {
    Registry::default().with(arbiter_report::kinds())
}

pub fn lab() -> Lab {
    Lab::new(arbiter_report::kinds())
}

/// Inputs that several kinds can draw: each a port, its axes and its text.
#[derive(Default)]
pub struct Wiring(Vec<(String, Value, String)>);

impl Wiring {
    /// Adds a file to `port`, at the axes in the JSON object `axes`.
    pub fn add(mut self, port: &str, axes: Value, content: &str) -> Self {
        self.0.push((port.to_owned(), axes, content.to_owned()));
        self
    }

    fn node(&self, name: &str, params: Value) -> arbiter_testkit::Node {
        let node = lab().node(name, params);
        self.0.iter().fold(node, |node, (port, axes, text)| node.gathering(port, axes, text))
    }

    /// Runs a kind, and gives the bytes of its last output.
    pub fn run(self, name: &str, params: Value) -> Result<Vec<u8>, StageError> {
        let node = self.node(name, params).try_run()?;
        Ok(node.bytes(node.context.outputs.keys().next_back().unwrap()))
    }

    pub fn svg(self, name: &str, params: Value) -> String {
        String::from_utf8(self.run(name, params).unwrap()).unwrap()
    }

    /// The headings and the rows of `report.table`, each joined with ` | `.
    pub fn sheet(self, params: Value) -> Vec<String> {
        self.sheet_of("report.table", params)
    }

    /// The same for any kind that writes a sheet.
    pub fn sheet_of(self, name: &str, params: Value) -> Vec<String> {
        let table = self.node(name, params).run().table("table");
        let columns: Vec<_> =
            table.names().iter().map(|name| table.get::<&str>(name).unwrap()).collect();
        let row =
            |row: usize| columns.iter().map(|cells| cells[row]).collect::<Vec<_>>().join(" | ");
        std::iter::once(table.names().join(" | ")).chain((0..table.rows()).map(row)).collect()
    }
}

/// One table, on one port.
pub fn table(content: &str) -> Wiring {
    Wiring::default().add("rows", json!({}), content)
}

/// Two arms by three seeds, and two baselines.
pub fn study() -> Wiring {
    let mut wiring = Wiring::default();
    for (arm, agreements) in [("gru", [0.14, 0.15, 0.16]), ("circuit", [0.10, 0.10, 0.13])] {
        for (seed, agreement) in [17, 29, 43].into_iter().zip(agreements) {
            let metrics = json!({ "agreement": agreement, "nll": 3.0 + agreement }).to_string();
            wiring = wiring.add("scores", json!({ "arm": arm, "seed": seed }), &metrics);
        }
    }
    wiring
        .add("baselines", json!({ "rule": "uniform" }), r#"{"agreement": 0.045, "nll": 3.25}"#)
        .add("baselines", json!({ "rule": "frequent" }), r#"{"agreement": 0.0713}"#)
}

fn written(write: impl FnOnce(&Path)) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    write(file.path());
    std::fs::read(file.path()).unwrap()
}

pub fn metrics_file(rows: &[MetricRow]) -> Vec<u8> {
    written(|path| MetricRow::write(rows, path).unwrap())
}

/// A gates table whose criteria all demand at least 0.03.
pub fn gates_file(criteria: &[(&str, f64)]) -> Vec<u8> {
    let row = |(name, value): &(&str, f64)| GateRow {
        name: (*name).to_owned(),
        passed: *value >= 0.03,
        value: Some(*value),
        measure: format!("the measure of {name}"),
        bound: ">= 0.03".to_owned(),
    };
    written(|path| GateRow::write(&criteria.iter().map(row).collect::<Vec<_>>(), path).unwrap())
}

/// A finished run.
pub struct Run {
    folder: TempDir,
    pub manifest: Manifest,
    pub description: String,
}

impl Run {
    pub fn new(name: &str) -> Self {
        let digest = Digest::of(b"plan");
        let manifest = json!({
            "format": 1, "name": name, "plan": digest, "reporter": digest,
            "params": {}, "inputs": {}, "nodes": [],
        });
        let manifest = serde_json::from_value(manifest).unwrap();
        Self { folder: TempDir::new().unwrap(), manifest, description: String::new() }
    }

    /// Adds a node with one output, which reads other nodes or `inputs.NAME`.
    pub fn node(
        &mut self,
        name: &str,
        kind: &str,
        reads: &[&str],
        port_type: PortType,
        bytes: &[u8],
    ) -> &mut Node {
        let artifact = Artifact::of(bytes);
        if !self.place(&artifact).exists() {
            std::fs::write(self.place(&artifact), bytes).unwrap();
        }
        let recipe = json!({ "kind": kind, "code": Digest::of(kind.as_bytes()), "params": {} });
        let recipe: Recipe = serde_json::from_value(recipe).unwrap();
        let source = |name: &&str| match name.strip_prefix("inputs.") {
            Some(input) => Source { node: None, port: input.to_owned() },
            None => Source { node: Some((*name).to_owned()), port: "out".to_owned() },
        };
        let output = Output { file: format!("outputs/{name}/out"), port_type, artifact };
        self.manifest.nodes.push(Node {
            name: name.to_owned(),
            stage: name.split('[').next().unwrap().to_owned(),
            axes: Vec::new(),
            phase: Phase::Report,
            key: recipe.key(),
            recipe,
            reads: [("in".to_owned(), reads.iter().map(source).collect())].into(),
            outputs: [("out".to_owned(), output)].into(),
        });
        self.manifest.nodes.last_mut().unwrap()
    }

    fn place(&self, artifact: &Artifact) -> PathBuf {
        self.folder.path().join(artifact.digest.short())
    }

    pub fn viewed<T>(&self, look: impl FnOnce(&RunView) -> T) -> T {
        let open = |output: &Output| Ok(self.place(&output.artifact));
        let (manifest, description) = (&self.manifest, self.description.as_str());
        look(&RunView {
            id: Digest::of(b"run"),
            manifest,
            description,
            outline: &Default::default(),
            open: &open,
        })
    }

    pub fn summary(&self) -> Result<Summary, StageError> {
        self.viewed(|run| Pages(&registry()).summary(run))
    }

    pub fn page(&self) -> String {
        self.viewed(|run| Pages(&registry()).page(run, &self.summary().unwrap()).unwrap())
    }
}
