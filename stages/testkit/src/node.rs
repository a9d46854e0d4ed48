//! One node: wiring it, running it, reading its outputs, and forging them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use arbiter_artifacts::checkpoint::Checkpoint;
use arbiter_artifacts::table::{Cells, Table, column};
use arbiter_artifacts::{Coordinate, Digest};
use arbiter_stage::{Comparison, Configured, Context, MetricRow, StageError};
use serde_json::Value;

use crate::folder::Folder;

/// A kind with its parameters and its files.
pub struct Node {
    /// The kind.
    pub stage: Arc<dyn Configured>,
    /// What it sees. All nodes of a kind have one lineage, so that their files compare.
    pub context: Context,
    /// A folder of its own, which holds its outputs.
    pub folder: PathBuf,
    files: Arc<Folder>,
}

impl Node {
    pub(crate) fn new(kind: &str, stage: Arc<dyn Configured>, files: Arc<Folder>) -> Self {
        let folder = files.fresh();
        fs::create_dir(&folder).unwrap();
        let context = Context::new(Digest::of(kind.as_bytes())).writing(&stage.ports(), &folder);
        Self { stage, context, folder, files }
    }

    /// Wires a file to `port`.
    pub fn reading(self, port: &str, path: &Path) -> Self {
        Self { context: self.context.reading(port, path, Vec::new()), ..self }
    }

    /// Wires these bytes to `port`.
    pub fn given(self, port: &str, bytes: impl AsRef<[u8]>) -> Self {
        self.gathering(port, &Value::Null, bytes)
    }

    /// Wires this table to `port`.
    pub fn given_table(self, port: &str, table: &Table) -> Self {
        let path = self.files.table(table);
        self.reading(port, &path)
    }

    /// Adds these bytes to `port`, at the axes in a JSON object.
    pub fn gathering(self, port: &str, axes: &Value, bytes: impl AsRef<[u8]>) -> Self {
        let axes = axes.as_object().cloned().unwrap_or_default().into_iter();
        let axes = axes.map(|(name, value)| Coordinate { name, value }).collect();
        Self { context: self.context.reading(port, self.files.file(bytes.as_ref()), axes), ..self }
    }

    /// Makes a shell script, `mock` in its folder, the outside program of each of `params`.
    pub fn with_program(mut self, params: &[&str], script: &str) -> Self {
        // A child writes the script: a file that this process has open for writing cannot be run
        // while another test is starting a program.
        let (path, mut shell) = (self.folder.join("mock"), Command::new("sh"));
        shell.args(["-c", r#"printf '#!/bin/sh\n%s\n' "$1" > "$0" && chmod +x "$0""#]);
        assert!(shell.arg(&path).arg(script).status().unwrap().success());
        self.context.programs.extend(params.iter().map(|it| ((*it).to_owned(), path.clone())));
        self
    }

    /// Gives it so many cores.
    pub fn on_cores(self, cores: usize) -> Self {
        self.with(|context| context.cores = cores)
    }

    /// Changes what it sees.
    pub fn with(mut self, change: impl FnOnce(&mut Context)) -> Self {
        change(&mut self.context);
        self
    }

    /// Runs it. If it succeeds, its invariants must hold.
    #[track_caller]
    pub fn try_run(self) -> Result<Self, StageError> {
        self.stage.run(&self.context)?;
        assert_eq!(self.violations(), [""; 0]);
        Ok(self)
    }

    /// Runs it, which must succeed.
    #[track_caller]
    pub fn run(self) -> Self {
        self.try_run().unwrap()
    }

    /// Runs it, which must fail, and gives the message.
    #[track_caller]
    pub fn failure(&self) -> String {
        self.stage.run(&self.context).unwrap_err().to_string()
    }

    /// The invariants that its outputs break.
    #[track_caller]
    pub fn violations(&self) -> Vec<String> {
        self.stage.check(&self.context).unwrap()
    }

    /// What an audit makes of an output, if a rerun gives that of `rerun`.
    pub fn compare(&self, port: &str, rerun: &Self) -> Comparison {
        self.stage.compare(port, self.path(port), rerun.path(port)).unwrap().unwrap()
    }

    /// An output's file.
    pub fn path(&self, port: &str) -> &Path {
        self.context.output(port).unwrap()
    }

    /// An output's bytes.
    pub fn bytes(&self, port: &str) -> Vec<u8> {
        fs::read(self.path(port)).unwrap()
    }

    /// An output's text.
    pub fn text(&self, port: &str) -> String {
        String::from_utf8(self.bytes(port)).unwrap()
    }

    /// The digest of every output.
    pub fn digests(&self) -> Vec<Digest> {
        self.context.outputs.keys().map(|port| Digest::of(&self.bytes(port))).collect()
    }

    /// An output that is a table.
    pub fn table(&self, port: &str) -> Table {
        Table::read(self.path(port)).unwrap()
    }

    /// One column of such a table.
    pub fn cells<T: for<'a> Cells<'a>>(&self, port: &str, name: &str) -> Vec<T> {
        self.table(port).get(name).unwrap()
    }

    /// The rows of the output `metrics`.
    pub fn metrics(&self) -> Vec<MetricRow> {
        MetricRow::from_table(&self.table("metrics")).unwrap()
    }

    /// One of those rows, if there is one of that name.
    pub fn metric(&self, name: &str) -> Option<MetricRow> {
        self.metrics().into_iter().find(|row| row.name == name)
    }

    /// A metric's value; none where it is undefined.
    #[track_caller]
    pub fn value(&self, name: &str) -> Option<f64> {
        self.metric(name).unwrap_or_else(|| panic!("there is no metric {name}")).value
    }

    /// An output that is a checkpoint.
    pub fn checkpoint(&self, port: &str) -> Checkpoint {
        Checkpoint::read(self.path(port)).unwrap()
    }

    /// Replaces a finished table, as a forger would.
    pub fn replace(&self, port: &str, table: &Table) {
        table.write(self.path(port)).unwrap();
    }

    /// Changes one column of a finished table.
    pub fn edit_column<T: for<'a> Cells<'a>>(
        &self,
        port: &str,
        name: &str,
        change: impl FnOnce(&mut Vec<T>),
    ) {
        let (table, mut cells) = (self.table(port), self.cells(port, name));
        change(&mut cells);
        let forged = column(cells);
        let columns =
            table.columns().map(|(it, old)| (it, if it == name { forged.clone() } else { old }));
        self.replace(port, &Table::new(columns).unwrap());
    }

    /// Changes a finished checkpoint.
    pub fn edit_checkpoint(&self, port: &str, change: impl FnOnce(&mut Checkpoint)) {
        let mut checkpoint = self.checkpoint(port);
        change(&mut checkpoint);
        checkpoint.write(self.path(port)).unwrap();
    }
}
