//! Runs one node without the engine.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use arbiter_artifacts::Digest;
use arbiter_artifacts::table::{Cells, Table, column};
use arbiter_stage::{Comparison, Configured, Context, ParamProblem};
use serde_json::{Value, json};
use tempfile::TempDir;

pub fn configure(kind: &str, params: Value) -> Result<Arc<dyn Configured>, Vec<ParamProblem>> {
    let mut kinds = arbiter_arena::kinds().into_iter().chain(arbiter_models::kinds());
    let kind = kinds.find(|found| found.declaration().name == kind).unwrap();
    kind.configure(&serde_json::from_value(params).unwrap())
}

/// The entries of both, those of `more` winning.
pub fn merged(mut params: Value, more: Value) -> Value {
    params.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    params
}

pub struct Node {
    stage: Arc<dyn Configured>,
    context: Context,
    pub folder: TempDir,
}

impl Node {
    pub fn new(kind: &str, params: Value) -> Self {
        let (stage, folder) = (configure(kind, params).unwrap(), TempDir::new().unwrap());
        let context = Context::new(Digest::of(b"")).writing(&stage.ports(), folder.path());
        Self { stage, context, folder }
    }

    /// A match in which an engine says the words of `line`, one for each ply. It ends at the word
    /// `crash`, and never answers at `hang`. By default it is one game, and both sides are that engine.
    pub fn scripted(line: &str, params: Value) -> Self {
        let usual = json!({ "player": "mock", "opponent": "mock", "games": 1, "opening_plies": 0 });
        let mut node = Self::new("arena.engines", merged(usual, params));
        let script = format!(
            r#"while read -r heard; do
                echo "$heard" >> "$0.log"
                case $heard in
                    uci) echo uciok ;;
                    isready) echo readyok ;;
                    *moves*) set -- ${{heard#*moves}}; plies=$# ;;
                    position*) plies=0 ;;
                    go*) set -- {line}; shift $plies
                        case $1 in crash) exit 3 ;; hang) ;; *) echo "bestmove $1" ;; esac ;;
                    quit) exit ;;
                esac
            done"#
        );
        // A child writes the script: a file that this process has open for writing cannot be run
        // while another test is starting a program.
        let (path, mut shell) = (node.folder.path().join("mock"), Command::new("sh"));
        shell.args(["-c", r#"printf '#!/bin/sh\n%s\n' "$1" > "$0" && chmod +x "$0""#]);
        assert!(shell.arg(&path).arg(script).status().unwrap().success());
        node.context
            .programs
            .extend(["player", "opponent"].map(|it| (it.to_owned(), path.clone())));
        node
    }

    pub fn reading(self, port: &str, path: &Path) -> Self {
        Self { context: self.context.reading(port, path, Vec::new()), ..self }
    }

    pub fn on_cores(mut self, cores: usize) -> Self {
        self.context.cores = cores;
        self
    }

    /// Runs the node, which must succeed and keep its invariants.
    #[track_caller]
    pub fn run(self) -> Self {
        self.stage.run(&self.context).unwrap();
        assert_eq!(self.violations(), "");
        self
    }

    pub fn failure(&self) -> String {
        self.stage.run(&self.context).unwrap_err().to_string()
    }

    pub fn violations(&self) -> String {
        self.stage.check(&self.context).unwrap().join("\n")
    }

    /// What an audit makes of this node's games if a rerun gives those of `rerun`.
    pub fn compared_with(&self, rerun: &Self) -> Comparison {
        self.stage.compare("games", self.path("games"), rerun.path("games")).unwrap().unwrap()
    }

    pub fn path(&self, output: &str) -> &Path {
        self.context.output(output).unwrap()
    }

    pub fn text(&self, output: &str) -> String {
        std::fs::read_to_string(self.path(output)).unwrap()
    }

    /// A column of the node's only table.
    pub fn cells<T: for<'a> Cells<'a>>(&self, name: &str) -> Vec<T> {
        self.table().get(name).unwrap()
    }

    pub fn table(&self) -> Table {
        Table::read(self.table_path()).unwrap()
    }

    pub fn table_path(&self) -> &Path {
        let is_table = |path: &&std::path::PathBuf| path.extension().unwrap() == "parquet";
        self.context.outputs.values().find(is_table).unwrap()
    }

    /// Changes a column of the finished table, as a forger would.
    pub fn edit<T: for<'a> Cells<'a>>(&self, name: &str, change: impl FnOnce(&mut Vec<T>)) {
        let (table, mut cells) = (self.table(), self.cells(name));
        change(&mut cells);
        let forged = column(cells);
        let columns =
            table.columns().map(|(it, old)| (it, if it == name { forged.clone() } else { old }));
        Table::new(columns).unwrap().write(self.table_path()).unwrap();
    }

    /// The first game's result and ending, and its number of plies.
    pub fn outcome(&self) -> String {
        let [result, ending] =
            ["result", "ending"].map(|name| self.cells::<String>(name).remove(0));
        format!("{result} {ending} {}", self.cells::<Vec<String>>("moves")[0].len())
    }
}

#[track_caller]
pub fn assert_says(message: &str, words: &str) {
    assert!(message.contains(words), "expected {words:?} in {message:?}");
}
