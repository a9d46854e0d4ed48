//! Writing a run as a bundle, under both rules: what may leave, and what may be replaced.

use std::collections::BTreeSet;
use std::path::Path;

use arbiter_artifacts::Digest;
use arbiter_artifacts::manifest::Manifest;
use arbiter_bundle::publication::{Memory, Request, decide};
use arbiter_bundle::{Admitted, Contents, Destination, Replace, imported, names};
use arbiter_store::Store;

use crate::EngineError;

/// What the user has said about a bundle.
#[derive(Clone, Debug, Default)]
pub struct ExportOptions {
    /// What to withhold.
    pub request: Request,
    /// Whether to replace an earlier bundle that cannot be made again.
    pub overwrite: bool,
}

/// A run whose contents have been verified, and the store at hand, which need not hold it.
pub struct Export<'a> {
    /// The store.
    pub store: &'a Store,
    /// The run id.
    pub id: Digest,
    /// The manifest.
    pub manifest: &'a Manifest,
    /// All of the run's files.
    pub contents: &'a Contents,
}

impl Export<'_> {
    /// Tells `announce` what goes, writes the bundle unless `stop` says otherwise, and gives the
    /// names of the files that it withholds.
    pub fn write(
        &self,
        path: &Path,
        options: &ExportOptions,
        announce: &dyn Fn(&str),
        stop: &dyn Fn() -> bool,
    ) -> Result<BTreeSet<String>, EngineError> {
        let Self { store, manifest, contents, .. } = self;
        let destination = Destination::survey(path)?;
        let memory = Memory::of_bundle(destination.earlier());
        let request = Request { leaves_references: true, ..options.request.clone() };
        let publication = decide(contents, manifest, &request, &memory, &|it| store.secret_in(it))?;
        publication.check_elsewhere(manifest, store.withheld()?, destination.earlier())?;
        let marks = publication.marks(manifest);
        let earlier = destination.earlier_run().and_then(|id| self.stored_copy(id));
        let copies = Vec::from_iter([*contents].into_iter().chain(&earlier));
        let replace = Replace { copies: &copies, overwrite: options.overwrite };
        let admitted = Admitted::new(destination, publication.contents, replace)?;
        publication.announcement.iter().for_each(|line| announce(line));
        // A store that can only be read must not keep its runs from being published.
        if let Err(error) = store.note_withheld(&marks) {
            announce(&format!("an export to another path will not know what is withheld: {error}"));
        }
        admitted.write(stop)?;
        Ok(publication.withheld)
    }

    /// The store's copy of an earlier run of the same plan file. A bundle of another plan is more
    /// likely in the way by a slip than meant to be replaced.
    fn stored_copy(&self, id: Digest) -> Option<Contents> {
        let store = self.store;
        let run =
            store.run(id).ok().filter(|_| id == self.id || store.share_a_plan(id, self.id))?;
        let (manifest, receipt) = (run.manifest().ok()?, run.document(names::RECEIPT));
        // A checkout lacks the author's receipt, so it cannot make the author's bundle again.
        let imported = imported::nodes(&receipt.unwrap_or_default());
        if id != self.id && imported.len() == manifest.nodes.len() {
            return None;
        }
        let documents = run.documents().ok()?;
        Some(Contents::of_run(&manifest, documents, &|it| store.object_path(it)))
    }
}
