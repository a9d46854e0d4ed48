//! What a destination remembers of the files that were withheld from it.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::Digest;
use arbiter_artifacts::manifest::Manifest;
use serde::{Deserialize, Serialize};

use super::flow::{Flow, Names};
use crate::names::{REPORT, SUMMARY};
use crate::{Contents, withheld};

/// The files that were withheld from a destination. A later run's file counts as one of them if it
/// has the same name or bytes, or is part of an input or output that was withheld whole.
///
/// It holds digests alone, so that storing it gives no name away.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    pub(super) withheld: BTreeSet<Digest>,
    /// Whether a name counts in any plan. A cache serves many plans, and a bundle's place one.
    #[serde(skip)]
    for_any_plan: bool,
    /// The marks that a bundle hands on to the one that replaces it: those of names.
    #[serde(skip)]
    handed_on: BTreeSet<Digest>,
}

impl Memory {
    /// What the bundle with these files withholds.
    pub fn of_bundle(contents: &Contents) -> Self {
        let mut memory = Self { for_any_plan: true, ..Self::default() };
        let names = withheld::names(contents).unwrap_or_default();
        memory.withheld.extend(names.iter().map(|name| mark("", name)));
        memory.withheld.extend(withheld::earlier(contents));
        let manifest = contents.manifest().filter(|_| !names.is_empty());
        manifest.iter().for_each(|manifest| memory.note(manifest, &names, &Names::new()));
        let marks = manifest.iter().flat_map(|manifest| memory.marks(manifest).into_values());
        memory.handed_on = &memory.withheld - &marks.filter_map(|marks| marks.bytes).collect();
        memory
    }

    pub(super) fn of_marks(withheld: BTreeSet<Digest>) -> Self {
        Self { withheld, ..Self::default() }
    }

    /// What a bundle of this run must remember although it has no such file, as after a run of one target.
    pub(super) fn beyond(&self, manifest: &Manifest) -> BTreeSet<Digest> {
        if self.handed_on.is_empty() {
            return BTreeSet::new();
        }
        &self.handed_on - &self.marks(manifest).values().flat_map(Marks::all).collect()
    }

    /// Remembers the `withheld` files of a run, and forgets those that were `kept` by name.
    pub fn note(&mut self, manifest: &Manifest, withheld: &Names, kept: &Names) {
        let marks = self.marks(manifest);
        let of = |names: &Names| Vec::from_iter(names.iter().filter_map(|name| marks.get(name)));
        for mark in of(kept).into_iter().flat_map(Marks::all) {
            self.withheld.remove(&mark);
        }
        let published = marks.iter().filter(|(name, _)| !withheld.contains(*name));
        let in_part: BTreeSet<Digest> = published.map(|(_, marks)| marks.whole).collect();
        let remembered = of(withheld).into_iter().flat_map(Marks::all);
        self.withheld.extend(remembered.filter(|mark| !in_part.contains(mark)));
    }

    /// The files of a run that were withheld before.
    pub(super) fn recalls(&self, manifest: &Manifest) -> Names {
        if self.withheld.is_empty() {
            return Names::new();
        }
        let is_known = |marks: &Marks| marks.all().any(|mark| self.withheld.contains(&mark));
        let known = self.marks(manifest).into_iter().filter(|(_, marks)| is_known(marks));
        known.map(|(name, _)| name).collect()
    }

    fn marks(&self, manifest: &Manifest) -> BTreeMap<String, Marks> {
        let (plan, flow) =
            (if self.for_any_plan { "" } else { &manifest.name }, Flow::of(manifest));
        let inputs =
            manifest.inputs.keys().map(|it| (format!("inputs/{it}"), format!("inputs.{it}")));
        let outputs = manifest.nodes.iter().flat_map(|node| {
            node.outputs
                .iter()
                .map(|(port, it)| (it.file.clone(), format!("{}.{port}", node.stage)))
        });
        let mut marks = BTreeMap::new();
        for (place, whole) in inputs.chain(outputs) {
            for name in flow.files_at(&place) {
                let file = flow.files[name];
                let bytes = (file.size > 0).then(|| Digest::of(file.digest.as_bytes()));
                marks.insert(
                    name.clone(),
                    Marks { name: mark(plan, name), whole: mark(plan, &whole), bytes },
                );
            }
        }
        for page in [SUMMARY, REPORT] {
            let name = mark(plan, page);
            marks.insert(page.to_owned(), Marks { name, whole: name, bytes: None });
        }
        marks
    }
}

/// The ways in which a file is known again.
struct Marks {
    name: Digest,
    /// Its input, or its output over all of the stage's nodes.
    whole: Digest,
    bytes: Option<Digest>,
}

impl Marks {
    fn all(&self) -> impl Iterator<Item = Digest> {
        [self.name, self.whole].into_iter().chain(self.bytes)
    }
}

fn mark(plan: &str, name: &str) -> Digest {
    Digest::of(format!("{plan}\0{name}").as_bytes())
}
