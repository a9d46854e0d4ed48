//! A forger who has Arbiter's own code, and rewrites every hash to match.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use arbiter_artifacts::manifest::{Manifest, Node, Output};
use arbiter_artifacts::table::Table;
use arbiter_artifacts::table::arrow::array::ArrayRef;
use arbiter_artifacts::{Artifact, Digest, Form, Read, to_json};
use arbiter_bundle::sums;
use arbiter_engine::{CompileOptions, compile};
use arbiter_report::Pages;
use arbiter_stage::{Context, Reporter, RunView};

use crate::lab::Lab;

/// What the forger does about the nodes that read something changed.
#[derive(Clone, Copy, PartialEq)]
pub enum Downstream {
    /// Their outputs stay as they are.
    Left,
    /// They are run again, honestly, on the forgery. Commands, and kinds that refuse it, are left.
    Rerun,
}

impl Lab {
    pub fn manifest(&self) -> Manifest {
        Manifest::parse(&self.read("manifest.json")).unwrap()
    }

    pub fn edit_manifest(&self, edit: impl FnOnce(&mut Manifest)) {
        let mut manifest = self.manifest();
        edit(&mut manifest);
        self.write("manifest.json", to_json(&manifest));
    }

    pub fn edit_node(&self, name: &str, edit: impl FnOnce(&mut Node)) {
        self.edit_manifest(|manifest| {
            edit(manifest.nodes.iter_mut().find(|node| node.name == name).unwrap())
        });
    }

    pub fn table(&self, file: &str) -> Table {
        Table::read(&self.file(file)).unwrap()
    }

    pub fn edit_table(&self, file: &str, edit: impl FnOnce(&Table) -> Table) {
        edit(&self.table(file)).write(&self.file(file)).unwrap();
    }

    pub fn edit_column(&self, file: &str, name: &str, edit: impl Fn(&Table) -> ArrayRef) {
        self.edit_table(file, |table| {
            let columns = table
                .columns()
                .map(|(it, array)| (it, if it == name { edit(table) } else { array }));
            Table::new(columns).unwrap()
        });
    }

    pub fn rewrite_sums(&self) {
        let contents = self.contents();
        let digests =
            contents.members().map(|(name, member)| (name.to_owned(), member.digest().unwrap().0));
        self.write("B3SUMS", sums::to_bytes(&digests.collect()));
    }

    /// Makes the summary, the page and `B3SUMS` again, from the manifest and the outputs as they are.
    pub fn rewrite_documents(&self) {
        let manifest = self.manifest();
        let plan = String::from_utf8(self.read("plan.yaml")).unwrap();
        let description =
            plan.lines().find_map(|line| line.strip_prefix("description: ")).unwrap_or_default();
        let open = |output: &Output| Ok(self.file(&output.file));
        let mut options = CompileOptions::default();
        (options.params, options.has_run) = (manifest.params.clone(), true);
        let graph = compile("plan.yaml", plan.as_bytes(), &arbiter_cli::registry(), &options);
        let view = RunView {
            outline: &graph.map(|graph| graph.outline()).unwrap_or_default(),
            id: self.id().parse().unwrap(),
            manifest: &manifest,
            description,
            open: &open,
        };
        let registry = arbiter_cli::registry();
        if let Ok(summary) = Pages(&registry).summary(&view) {
            self.write("summary.json", to_json(&summary));
            self.write("report.html", Pages(&registry).page(&view, &summary).unwrap());
        }
        self.rewrite_sums();
    }

    /// Makes every digest, recipe, key and document agree with the files as they are.
    pub fn rewrite_hashes(&self, downstream: Downstream) {
        let mut manifest = self.manifest();
        manifest.plan = Digest::of(&self.read("plan.yaml"));
        manifest.lock = manifest.lock.map(|_| Digest::of(&self.read("plan.lock")));
        let mut made = BTreeMap::new();
        for (name, input) in &mut manifest.inputs {
            made.insert((None, name.clone()), self.rehash(&format!("inputs/{name}"), input));
        }
        for node in &mut manifest.nodes {
            let (before, mut context) = (node.recipe.clone(), Context::new(node.recipe.lineage()));
            for (port, read) in &mut node.recipe.inputs {
                let slots = match read {
                    Read::One(artifact) => vec![(artifact, Vec::new())],
                    Read::Gathered(items) => items
                        .iter_mut()
                        .map(|item| (&mut item.artifact, item.axes.clone()))
                        .collect(),
                };
                for ((artifact, axes), source) in slots.into_iter().zip(&node.reads[port]) {
                    let (path, carried) = &made[&(source.node.clone(), source.port.clone())];
                    *artifact = *carried;
                    context = context.reading(port, path, axes);
                }
            }
            node.key = node.recipe.key();
            if downstream == Downstream::Rerun && node.recipe != before {
                self.run_kind(node, context);
            }
            for (port, output) in &mut node.outputs {
                made.insert(
                    (Some(node.name.clone()), port.clone()),
                    self.rehash(&output.file, &mut output.artifact),
                );
            }
        }
        self.write("manifest.json", to_json(&manifest));
        self.rewrite_documents();
    }

    fn rehash(&self, file: &str, artifact: &mut Artifact) -> (PathBuf, Artifact) {
        if artifact.form != Form::Folder {
            *artifact = Artifact::of(&self.read(file));
        }
        (self.file(file), *artifact)
    }

    /// Overwrites a node's outputs with what its kind makes of `context`, under the node's lineage.
    pub fn run_kind(&self, node: &Node, mut context: Context) -> bool {
        let registry = arbiter_cli::registry();
        let Some(kind) = registry.get(&node.recipe.kind) else { return false };
        context.lineage = node.recipe.lineage();
        context.outputs =
            node.outputs.iter().map(|(port, it)| (port.clone(), self.file(&it.file))).collect();
        kind.configure(&node.recipe.params).ok().unwrap().run(&context).is_ok()
    }

    pub fn swap(&self, one: &str, other: &str) {
        let (first, second) = (self.read(one), self.read(other));
        self.write(one, second);
        self.write(other, first);
    }

    pub fn copy_from(&self, path: &Path, name: &str) {
        self.write(name, std::fs::read(path).unwrap());
    }
}
