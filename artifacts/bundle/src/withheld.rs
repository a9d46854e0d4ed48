//! Leaving files out of a bundle without changing its manifest.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::manifest::Manifest;
use arbiter_artifacts::{PortType, from_json, printable, to_json};
use serde::{Deserialize, Serialize};

use crate::names::{REPORT, SUMMARY, WITHHELD};
use crate::{Contents, Member};

/// The format of `withheld.json`.
const FORMAT: u32 = 1;

/// `withheld.json`.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    format: u32,
    files: BTreeSet<String>,
}

/// The names in a bundle's `withheld.json`, or what is wrong with it.
pub fn names(contents: &Contents) -> Result<BTreeSet<String>, String> {
    let Some(member) = contents.get(WITHHELD) else { return Ok(BTreeSet::new()) };
    let bytes = member.read().map_err(|error| error.to_string())?;
    from_json(&bytes, FORMAT).map(|it: Document| it.files).map_err(|error| error.to_string())
}

/// What becomes of files that were derived from withheld ones, and may hold the same data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Derived {
    /// They are published.
    Keep,
    /// They are withheld too.
    Withhold,
}

/// What to leave out. A name is that of an input, a stage, a node, or an output (`stage.port`), or a
/// file or folder of the bundle.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// What to leave out.
    pub withhold: Vec<String>,
    /// Derived files to publish.
    pub keep: Vec<String>,
    /// What becomes of the derived files that neither list names.
    pub derived: Option<Derived>,
}

/// A request that cannot be carried out as it stands.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WithholdError {
    /// A name matches nothing.
    #[error("the run has no input, stage or output called `{}`", printable(.0))]
    Unknown(String),
    /// A file is on both lists.
    #[error("`{}` is both withheld and kept", printable(.0))]
    Conflict(String),
    /// Nobody has said what becomes of these derived files.
    #[error("{} files were derived from what is withheld, and may hold the same data", .0.len())]
    Undecided(Vec<String>),
}

/// Takes the requested files out of `contents`, and lists them in `withheld.json`. Returns every
/// file that is now withheld. `contents` has been verified.
pub fn apply(
    contents: &mut Contents,
    manifest: &Manifest,
    request: &Request,
) -> Result<BTreeSet<String>, WithholdError> {
    let files_of = |names: &[String]| {
        let files = names.iter().map(|name| resolve(manifest, name));
        Ok::<BTreeSet<_>, _>(files.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
    };
    let (mut withheld, kept) = (files_of(&request.withhold)?, files_of(&request.keep)?);
    if let Some(both) = withheld.intersection(&kept).next() {
        return Err(WithholdError::Conflict(both.clone()));
    }
    let mut open = derived(manifest, &withheld);
    open.retain(|name| {
        contents.get(name).is_some() && !withheld.contains(name) && !kept.contains(name)
    });
    match request.derived {
        Some(Derived::Withhold) => withheld.extend(open),
        None if !open.is_empty() => {
            return Err(WithholdError::Undecided(open.into_iter().collect()));
        }
        Some(Derived::Keep) | None => {}
    }
    // An auditor may have put their copy of such a file in its place, and must not publish it.
    withheld.extend(names(contents).unwrap_or_default());
    contents.remove(WITHHELD);
    for name in &withheld {
        contents.remove(name);
    }
    if !withheld.is_empty() {
        let document = Document { format: FORMAT, files: withheld.clone() };
        contents.insert(WITHHELD, Member::in_memory(to_json(&document)));
    }
    Ok(withheld)
}

/// The files of the bundle that `name` stands for.
pub fn resolve(manifest: &Manifest, name: &str) -> Result<Vec<String>, WithholdError> {
    let bare = name.trim_start_matches("./").trim_end_matches('/');
    if [SUMMARY, REPORT].contains(&bare) {
        return Ok(vec![bare.to_owned()]);
    }
    let input = bare.strip_prefix("inputs.").unwrap_or(bare);
    let mut places = BTreeSet::from([bare.to_owned(), format!("inputs/{input}")]);
    for node in &manifest.nodes {
        for (port, output) in &node.outputs {
            let rests = [&node.stage, &node.name].map(|owner| bare.strip_prefix(owner.as_str()));
            let is_meant = |rest: &str| rest.is_empty() || rest.strip_prefix('.') == Some(port);
            if rests.into_iter().flatten().any(is_meant) {
                places.insert(output.file.clone());
            }
        }
    }
    let files = manifest.files().map(|(file, _)| file);
    let files: Vec<String> =
        files.filter(|file| places_of(file).any(|it| places.contains(it))).collect();
    if files.is_empty() { Err(WithholdError::Unknown(name.to_owned())) } else { Ok(files) }
}

/// A file's name, and those of the folders that it lies in.
fn places_of(file: &str) -> impl Iterator<Item = &str> {
    file.match_indices('/').map(|(end, _)| &file[..end]).chain([file])
}

/// The files that may hold what `withheld` does: copies of them, whatever was computed from either,
/// and the summary and the page where they show any of that.
fn derived(manifest: &Manifest, withheld: &BTreeSet<String>) -> BTreeSet<String> {
    let files: BTreeMap<String, _> = manifest.files().collect();
    let hidden = withheld.iter().filter_map(|name| files.get(name)).filter(|file| file.size > 0);
    let hidden: BTreeSet<_> = hidden.map(|file| file.digest).collect();
    let copies = files.iter().filter(|(_, file)| hidden.contains(&file.digest));
    let mut derived: BTreeSet<String> = copies.map(|(name, _)| name.clone()).collect();
    let touched: BTreeSet<&str> = derived.iter().flat_map(|name| places_of(name)).collect();
    let artifacts = manifest.artifacts().filter(|(place, _)| touched.contains(place.as_str()));
    let tainted: BTreeSet<_> = artifacts.map(|(_, artifact)| artifact.digest).collect();

    let (mut downstream, mut places, mut is_shown) = (BTreeSet::new(), BTreeSet::new(), false);
    for node in &manifest.nodes {
        let mut sources = node.reads.values().flatten().filter_map(|source| source.node.as_ref());
        let mut read = node.recipe.inputs.values().flat_map(|read| read.artifacts());
        let follows = sources.any(|source| downstream.contains(source))
            || read.any(|artifact| tainted.contains(&artifact.digest));
        if follows {
            downstream.insert(&node.name);
            places.extend(node.outputs.values().map(|output| output.file.as_str()));
        }
        is_shown |= node.outputs.values().any(|output| {
            let is_data = matches!(output.port_type, PortType::Table | PortType::Checkpoint);
            !is_data && (follows || tainted.contains(&output.artifact.digest))
        });
    }
    derived.extend(files.into_keys().filter(|file| places_of(file).any(|it| places.contains(it))));
    derived.extend([SUMMARY, REPORT].into_iter().filter(|_| is_shown).map(str::to_owned));
    derived
}
