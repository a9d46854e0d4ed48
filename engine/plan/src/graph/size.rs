//! Refuses a plan whose bundle would be past the limits of an audit.

use std::io::{self, Write};

use arbiter_artifacts::manifest::{MOST_BYTES, MOST_ENTRIES, MOST_NAME_BYTES};
use arbiter_artifacts::{Artifact, Digest, Form, Key};

use super::Node;

/// The indentation of a node in a manifest.
const INDENT: usize = 4;

/// The least that the nodes so far take in a bundle.
#[derive(Default)]
pub(super) struct BundleSize {
    manifest: usize,
    entries: usize,
    names: usize,
    last_folder: String,
    /// All keys are equally long, so only one is computed.
    any_key: Option<Key>,
}

impl BundleSize {
    /// Adds `node`, which follows the `earlier` ones. Fails with the limit that is then passed.
    pub fn add(&mut self, node: &Node, earlier: &[Node]) -> Result<(), String> {
        let digest = Digest::of(&[]);
        let artifact = Artifact { digest, size: 0, form: Form::File };
        let outside = node.outside.keys().map(|name| (name.clone(), digest)).collect();
        let outputs = node.outputs.keys().map(|port| (port.clone(), artifact));
        let recipe = node.recipe(digest, |_| Some(artifact), outside, None);
        let record = recipe.and_then(|recipe| {
            node.record(earlier, *self.any_key.get_or_insert_with(|| recipe.key()), recipe, outputs)
        });
        serde_json::to_writer_pretty(&mut *self, &record).expect("counting cannot fail");

        let steps = node.folder.split('/');
        let shared = steps.clone().zip(self.last_folder.split('/')).take_while(|(a, b)| a == b);
        self.entries += steps.count() - shared.count() + node.outputs.len();
        self.names += node.outputs.values().map(|slot| node.place(slot).len()).sum::<usize>();
        self.last_folder.clone_from(&node.folder);
        if self.manifest > MOST_BYTES {
            Err(format!("its manifest would pass the limit of {} MiB", MOST_BYTES >> 20))
        } else if self.entries > MOST_ENTRIES {
            Err(format!("its bundle would pass the limit of {MOST_ENTRIES} files and folders"))
        } else if self.names > MOST_NAME_BYTES {
            Err(format!("its files' names would pass the limit of {} MiB", MOST_NAME_BYTES >> 20))
        } else {
            Ok(())
        }
    }
}

impl Write for BundleSize {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // serde_json writes each line end last in a call.
        self.manifest += bytes.len() + if bytes.ends_with(b"\n") { INDENT } else { 0 };
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
