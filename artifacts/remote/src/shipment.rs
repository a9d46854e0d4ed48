//! What a push sends, as the one decision on publishing has it.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::manifest::{Manifest, Node};
use arbiter_artifacts::{Artifact, Digest, Form, Key, shortened};
use arbiter_bundle::publication::{Memory, Publication, Refusal, Request, decide};
use arbiter_bundle::withheld::resolve;
use arbiter_bundle::{Contents, names};
use arbiter_environment::Environment;
use arbiter_store::{Offer, Outputs, Store, StoreError, StoredRun};

/// A run's documents by name.
pub(crate) type Documents = Vec<(&'static str, Vec<u8>)>;

/// A stored run, read for a push.
pub(crate) struct Outgoing {
    id: Digest,
    manifest: Manifest,
    contents: Contents,
}

/// All that goes of some runs.
#[derive(Default)]
pub(crate) struct Shipment {
    pub objects: BTreeMap<Digest, Artifact>,
    pub records: BTreeMap<Key, Vec<Offer>>,
    /// The documents of each run that can be pulled: one of which nothing but inputs is withheld.
    pub runs: Vec<(Digest, Documents)>,
    pub left_out: BTreeSet<String>,
    pub announcement: Vec<String>,
}

impl Outgoing {
    pub fn read(store: &Store, run: &StoredRun) -> Result<Self, StoreError> {
        let manifest = run.manifest()?;
        let contents = Contents::of_run(&manifest, run.documents()?, &|it| store.object_path(it));
        Ok(Self { id: run.id(), manifest, contents })
    }

    fn has(&self, name: &str) -> bool {
        resolve(&self.manifest, name).is_ok()
    }
}

impl Shipment {
    /// Decides about each run, and adds to the cache's `memory` what is withheld. A name in the
    /// request applies to the runs that have it.
    pub fn of(
        store: &Store,
        runs: &[Outgoing],
        request: &Request,
        without_inputs: bool,
        memory: &mut Memory,
    ) -> Result<Self, Refusal> {
        let decide = |run: &Outgoing, memory: &Memory| {
            let applies = |name: &String| run.has(name) || !runs.iter().any(|it| it.has(name));
            let mut request = request.clone();
            request.withhold.retain(applies);
            request.keep.retain(applies);
            if without_inputs && run.has("inputs/") {
                request.withhold.push("inputs/".to_owned());
            }
            decide(&run.contents, &run.manifest, &request, memory, &|it| store.secret_in(it))
        };
        // A cache knows files by their bytes, so what one run withholds no other may send.
        for run in runs.iter().filter(|_| runs.len() > 1) {
            memory.note(&run.manifest, &decide(run, memory)?.withheld, &BTreeSet::new());
        }
        let (mut shipment, earlier) = (Self::default(), memory.clone());
        for run in runs {
            let publication = decide(run, &earlier)?;
            memory.note(&run.manifest, &publication.withheld, &publication.kept);
            shipment.add(store, run, publication);
        }
        Ok(shipment)
    }

    fn add(
        &mut self,
        store: &Store,
        Outgoing { id, manifest, .. }: &Outgoing,
        publication: Publication,
    ) {
        let Publication { contents, mut withheld, mut announcement, .. } = publication;
        let is_whole = |place: &str| {
            let inside = format!("{place}/")..format!("{place}0");
            !withheld.contains(place) && withheld.range(inside).next().is_none()
        };
        let plan = contents.get(names::PLAN).and_then(|plan| plan.read().ok()).unwrap_or_default();
        let (plan, mut private) = (String::from_utf8_lossy(&plan), Vec::new());
        let can_be_pulled = withheld.iter().all(|name| name.starts_with("inputs/"));
        let files = manifest.files().filter(|(name, _)| !withheld.contains(name));
        let folders = manifest.artifacts().filter(|(place, artifact)| {
            artifact.form == Form::Folder && (can_be_pulled || is_whole(place))
        });
        self.objects.extend(files.chain(folders).map(|(_, object)| (object.digest, *object)));
        for node in
            manifest.nodes.iter().filter(|it| it.outputs.values().all(|it| is_whole(&it.file)))
        {
            let outputs = outputs_of(node);
            let offers = self.records.entry(node.key).or_default();
            if node.runs_a_program() {
                let records =
                    store.records(node.key).into_iter().filter(|it| it.outputs == outputs);
                for offer in records.filter_map(|record| Offer::of(record, store)) {
                    let environment = offer.environment.as_deref().map(serde_json::from_str);
                    let environment: Environment =
                        environment.and_then(Result::ok).unwrap_or_default();
                    match environment.local_paths().iter().find(|path| !plan.contains(*path)) {
                        Some(path) => private.push(format!("{} read {path}", node.name)),
                        None => offers.push(offer),
                    }
                }
            } else {
                *offers = vec![Offer { outputs, environment: None, is_carried: false }];
            }
        }
        if !private.is_empty() {
            announcement.push(format!(
                "the cache will not serve nodes that read a path which the plan does not name: {}",
                shortened(&private.join("; "), 300)
            ));
        }
        if can_be_pulled {
            let stored = names::DOCUMENTS.into_iter();
            let stored = stored.filter(|name| ![names::SUMS, names::WITHHELD].contains(name));
            let documents =
                stored.filter_map(|name| Some((name, contents.get(name)?.read().ok()?)));
            self.runs.push((*id, documents.collect()));
        } else {
            announcement.push(format!(
                "more than inputs is withheld, so run {} cannot be pulled: only its other nodes go, \
                 without its plan or manifest",
                id.short()
            ));
        }
        self.left_out.append(&mut withheld);
        self.announcement.append(&mut announcement);
    }
}

/// What a node made.
pub(crate) fn outputs_of(node: &Node) -> Outputs {
    node.outputs.iter().map(|(port, output)| (port.clone(), output.artifact)).collect()
}
