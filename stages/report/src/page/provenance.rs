//! What went into a run, as the manifest records it.

use std::collections::BTreeSet;

use arbiter_artifacts::manifest::{Manifest, Node};
use arbiter_artifacts::{Artifact, Digest, Form, Key, plain_text};
use serde::Serialize;

use super::capped::{Capped, NAME, NOTE};
use crate::text::{count, shorten};

const MOST_ENTRIES: usize = 100;
const MOST_NODES: usize = 200;
const MOST_OUTPUTS: usize = 8;

/// The page's last section.
#[derive(Serialize)]
pub struct Provenance {
    plan: Digest,
    lock: Option<Digest>,
    reporter: Digest,
    params: Capped<(String, String)>,
    inputs: Capped<Hashed>,
    code: Capped<Hashed>,
    outside: Capped<Hashed>,
    nodes: Capped<Made>,
}

/// Something that is known by its digest.
#[derive(Serialize)]
struct Hashed {
    name: String,
    detail: String,
    digest: Digest,
}

#[derive(Serialize)]
struct Made {
    name: String,
    key: Key,
    outputs: Capped<Hashed>,
}

fn file((name, artifact): (&String, &Artifact)) -> Hashed {
    let is_folder = artifact.form == Form::Folder;
    let detail = if is_folder {
        "folder".to_owned()
    } else {
        count(artifact.size as usize, "byte", "bytes")
    };
    Hashed { name: shorten(name, NAME), detail, digest: artifact.digest }
}

fn made(node: &Node) -> Made {
    let outputs = node.outputs.iter().map(|(port, output)| (port, &output.artifact));
    Made {
        name: shorten(&node.name, NAME),
        key: node.key,
        outputs: Capped::of(outputs, MOST_OUTPUTS, file),
    }
}

impl Provenance {
    /// The provenance of the run that `manifest` records.
    pub fn of(manifest: &Manifest) -> Self {
        let recipes = || manifest.nodes.iter().map(|node| &node.recipe);
        let code: BTreeSet<_> =
            recipes().map(|recipe| (&recipe.kind, &recipe.backend, recipe.code)).collect();
        let outside: BTreeSet<_> = recipes().flat_map(|recipe| &recipe.outside).collect();
        Self {
            plan: manifest.plan,
            lock: manifest.lock,
            reporter: manifest.reporter,
            params: Capped::of(&manifest.params, MOST_ENTRIES, |(name, value)| {
                (shorten(name, NAME), shorten(&plain_text(value), NOTE))
            }),
            inputs: Capped::of(&manifest.inputs, MOST_ENTRIES, file),
            code: Capped::of(code, MOST_ENTRIES, |(kind, backend, digest)| Hashed {
                name: shorten(kind, NAME),
                detail: backend
                    .as_ref()
                    .map(|name| format!("on {}", shorten(name, NAME)))
                    .unwrap_or_default(),
                digest,
            }),
            outside: Capped::of(outside, MOST_ENTRIES, |(name, digest)| Hashed {
                name: shorten(name, NAME),
                detail: String::new(),
                digest: *digest,
            }),
            nodes: Capped::of(&manifest.nodes, MOST_NODES, made),
        }
    }
}
