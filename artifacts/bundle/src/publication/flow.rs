//! Which files of a run may hold the same data as others, going by what each node read.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::manifest::{Manifest, Node, Source};
use arbiter_artifacts::{Artifact, PortType, prefixes};

use crate::names::{REPORT, SUMMARY};

/// Files of a bundle, by name.
pub(super) type Names = BTreeSet<String>;

pub(super) struct Flow<'a> {
    manifest: &'a Manifest,
    nodes: BTreeMap<&'a str, &'a Node>,
    pub files: BTreeMap<String, &'a Artifact>,
}

impl<'a> Flow<'a> {
    pub fn of(manifest: &'a Manifest) -> Self {
        let nodes = manifest.nodes.iter().map(|node| (node.name.as_str(), node)).collect();
        Self { manifest, nodes, files: manifest.files().collect() }
    }

    /// The files at, or in, the place of an input or an output.
    pub fn files_at(&self, place: &str) -> impl Iterator<Item = &String> + use<'_> {
        // In the order of names, `0` follows `/`.
        let inside = self.files.range(format!("{place}/")..format!("{place}0"));
        self.files.get_key_value(place).into_iter().chain(inside).map(|(name, _)| name)
    }

    fn place_of(&self, source: &Source) -> Option<String> {
        match &source.node {
            None => Some(format!("inputs/{}", source.port)),
            Some(node) => Some(self.nodes.get(&**node)?.outputs.get(&source.port)?.file.clone()),
        }
    }

    /// The files with the same bytes as one of these, unless it is empty.
    fn copies(&self, files: &Names) -> Names {
        let originals = files.iter().filter_map(|name| self.files.get(name));
        let digests = BTreeSet::from_iter(originals.filter(|it| it.size > 0).map(|it| it.digest));
        let copies = self.files.iter().filter(|(_, file)| digests.contains(&file.digest));
        copies.map(|(name, _)| name.clone()).collect()
    }

    /// What these files were made from, through the outputs that `passes`, and up to those that are
    /// `public`. Second, all else that the same nodes made.
    fn sources(
        &self,
        files: &Names,
        public: &Names,
        passes: impl Fn(&Node, PortType) -> bool,
    ) -> (Names, Names) {
        let mut places: Names = files.iter().flat_map(|it| prefixes(it)).map(Into::into).collect();
        let (mut sources, mut siblings) = (Names::new(), Names::new());
        let private =
            |place: &str| self.files_at(place).filter(|it| !public.contains(*it)).cloned();
        for node in self.manifest.nodes.iter().rev() {
            let mut outputs = node.outputs.values();
            if outputs.any(|it| places.contains(&it.file) && passes(node, it.port_type)) {
                siblings.extend(node.outputs.values().flat_map(|output| private(&output.file)));
                for place in node.reads.values().flatten().filter_map(|it| self.place_of(it)) {
                    if private(&place).next().is_some() && places.insert(place.clone()) {
                        sources.extend(private(&place));
                    }
                }
            }
        }
        (sources, siblings)
    }

    /// Copies of these files, whatever was computed from either, and the summary and the page where
    /// they show any of that.
    pub fn descendants(&self, files: &Names) -> Names {
        let mut found = self.copies(files);
        let touched: BTreeSet<&str> = found.iter().flat_map(|name| prefixes(name)).collect();
        let read = self.manifest.artifacts().filter(|(place, _)| touched.contains(place.as_str()));
        let tainted: BTreeSet<_> = read.map(|(_, artifact)| artifact.digest).collect();
        let (mut downstream, mut is_shown) = (BTreeSet::new(), false);
        for node in &self.manifest.nodes {
            let mut sources = node.reads.values().flatten().filter_map(|it| it.node.as_ref());
            let mut read = node.recipe.inputs.values().flat_map(|read| read.artifacts());
            let follows = sources.any(|source| downstream.contains(source))
                || read.any(|artifact| tainted.contains(&artifact.digest));
            if follows {
                downstream.insert(&node.name);
                found.extend(node.outputs.values().flat_map(|it| self.files_at(&it.file)).cloned());
            }
            is_shown |= node.outputs.values().any(|output| {
                let is_data = matches!(output.port_type, PortType::Table | PortType::Checkpoint);
                !is_data && (follows || tainted.contains(&output.artifact.digest))
            });
        }
        found.extend([SUMMARY, REPORT].into_iter().filter(|_| is_shown).map(str::to_owned));
        found
    }

    /// All that may hold the data of these files: what they were made from, and all that was made
    /// from either or beside them.
    pub fn relatives(&self, files: &Names, public: &Names) -> Names {
        let (sources, siblings) = self.sources(files, public, |_, _| true);
        self.descendants(&files.iter().cloned().chain(sources).chain(siblings).collect())
    }

    /// All that is certain to: copies, what a `table.*` kind took their rows from, and the pages that
    /// repeat any of them.
    pub fn originals(&self, files: &Names, public: &Names) -> Names {
        let copies_rows = |node: &Node, port_type| {
            node.recipe.kind.starts_with("table.")
                && matches!(port_type, PortType::Table | PortType::File)
        };
        let (sources, _) = self.sources(files, public, copies_rows);
        let mut certain = self.copies(&files.iter().cloned().chain(sources).collect());
        let outputs = self.manifest.nodes.iter().flat_map(|node| node.outputs.values());
        let pages =
            outputs.filter(|it| certain.contains(&it.file)).flat_map(|it| match it.port_type {
                PortType::Metrics | PortType::Gates | PortType::Sheet => &[SUMMARY, REPORT][..],
                PortType::Figure => &[REPORT],
                _ => &[],
            });
        certain.extend(Vec::from_iter(pages.map(|page| (*page).to_owned())));
        certain
    }
}
