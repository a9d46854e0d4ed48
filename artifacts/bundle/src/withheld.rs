//! Leaving files out of a bundle without changing its manifest.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::manifest::Manifest;
use arbiter_artifacts::{Digest, from_json, prefixes, printable, stage_of, to_json};
use serde::{Deserialize, Serialize};

use crate::names::{REPORT, SUMMARY, WITHHELD};
use crate::{Contents, Member};

/// The format of `withheld.json`.
const FORMAT: u32 = 1;

/// `withheld.json`.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    format: u32,
    files: BTreeSet<String>,
    /// What was withheld from the bundle's place before, and is no part of this run.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    earlier: BTreeSet<Digest>,
}

/// The names in a bundle's `withheld.json`, or what is wrong with it.
pub fn names(contents: &Contents) -> Result<BTreeSet<String>, String> {
    read(contents).map(|document| document.files)
}

/// The `withheld.json` that lists these files.
pub fn document(files: BTreeSet<String>) -> Vec<u8> {
    to_json(&Document { format: FORMAT, files, earlier: BTreeSet::new() })
}

/// The marks of what was withheld from the bundle's place before.
pub(crate) fn earlier(contents: &Contents) -> BTreeSet<Digest> {
    read(contents).unwrap_or_default().earlier
}

fn read(contents: &Contents) -> Result<Document, String> {
    let Some(member) = contents.get(WITHHELD) else { return Ok(Document::default()) };
    let bytes = member.read().map_err(|error| error.to_string())?;
    from_json(&bytes, FORMAT).map_err(|error| error.to_string())
}

/// Takes these files out of `contents`, and lists them in `withheld.json` and no longer in `B3SUMS`.
pub fn take_out(contents: &mut Contents, files: &BTreeSet<String>) {
    take_out_after(contents, files, BTreeSet::new());
    contents.renew_sums();
}

pub(crate) fn take_out_after(
    contents: &mut Contents,
    files: &BTreeSet<String>,
    earlier: BTreeSet<Digest>,
) {
    for name in files.iter().map(String::as_str).chain([WITHHELD]) {
        contents.remove(name);
    }
    if !files.is_empty() || !earlier.is_empty() {
        let document = Document { format: FORMAT, files: files.clone(), earlier };
        contents.insert(WITHHELD, Member::in_memory(to_json(&document)));
    }
}

/// A name that matches nothing in a run.
#[derive(Debug, thiserror::Error)]
#[error("the run has no input, stage or output called `{}`", printable(.0))]
pub struct UnknownName(String);

/// The files that `name` stands for: an input, a stage, a node, an output (`stage.port`), or a file
/// or folder of the bundle.
pub fn resolve(manifest: &Manifest, name: &str) -> Result<Vec<String>, UnknownName> {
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
        files.filter(|file| prefixes(file).any(|it| places.contains(it))).collect();
    if files.is_empty() { Err(UnknownName(name.to_owned())) } else { Ok(files) }
}

/// Names of files and nodes, for people to read. If there are many, each input and each stage is
/// given once, with a count: `outputs/fit (9)`.
pub fn grouped<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    const FEW: usize = 12;
    let names = Vec::from_iter(names);
    if names.len() <= FEW {
        return names.into_iter().map(str::to_owned).collect();
    }
    let mut groups = BTreeMap::<&str, Vec<&str>>::new();
    for name in names {
        let place = prefixes(name).nth(1).unwrap_or(name);
        groups.entry(stage_of(place)).or_default().push(name);
    }
    let line = |(group, names): (&str, Vec<&str>)| match names[..] {
        [only] => only.to_owned(),
        _ => format!("{group} ({})", names.len()),
    };
    groups.into_iter().map(line).collect()
}
