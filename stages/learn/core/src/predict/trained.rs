//! A run's model, with what the plan fitted for it.

use std::path::Path;

use arbiter_artifacts::manifest::{Manifest, Node, Output};
use arbiter_artifacts::{Digest, printable};
use arbiter_stage::{Stage, StageError};

use super::{Predict, trained_checkpoint};
use crate::{Families, Model};

/// One checkpoint of a run, loaded.
#[non_exhaustive]
pub struct Trained<'a> {
    /// The node that made it.
    pub node: &'a Node,
    /// Its entry in the manifest.
    pub checkpoint: &'a Output,
    /// The model.
    pub model: Model,
    manifest: &'a Manifest,
}

impl<'a> Trained<'a> {
    /// Loads the checkpoint that `name` means to [`trained_checkpoint`]. `file` gives the path of
    /// an output whose bytes it has found to be the manifest's.
    ///
    /// The checkpoint must carry its node's lineage, so weights from another experiment are
    /// refused even if the manifest was rewritten to name them.
    pub fn load(
        manifest: &'a Manifest,
        name: Option<&str>,
        file: &dyn Fn(&Output) -> Result<&'a Path, StageError>,
        families: &Families,
    ) -> Result<Self, StageError> {
        let (node, checkpoint) = trained_checkpoint(manifest, name)?;
        let model = Model::read(file(checkpoint)?, families)?;
        if model.checkpoint.header.lineage != node.recipe.lineage() {
            let name = printable(&node.name);
            let message = format!("the checkpoint of `{name}` comes from another node");
            return Err(StageError::new(message));
        }
        Ok(Self { node, checkpoint, model, manifest })
    }

    /// The first node of kind `kind` whose port `port` reads what `predict` made of this checkpoint.
    pub fn fitted(&self, kind: &str, port: &str) -> Option<&'a Node> {
        let of_kind = |kind| self.manifest.nodes.iter().filter(move |it| it.recipe.kind == kind);
        let predictions: std::collections::BTreeSet<Digest> = of_kind(Predict::DECLARATION.name)
            .filter(|node| read_on(node, "model") == Some(self.checkpoint.artifact.digest))
            .filter_map(|node| Some(node.outputs.get("predictions")?.artifact.digest))
            .collect();
        of_kind(kind).find(|node| read_on(node, port).is_some_and(|it| predictions.contains(&it)))
    }
}

fn read_on(node: &Node, port: &str) -> Option<Digest> {
    node.recipe.inputs.get(port)?.artifacts().first().map(|artifact| artifact.digest)
}
