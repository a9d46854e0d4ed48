//! What a publication says of itself before anything is written.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::manifest::Manifest;
use arbiter_artifacts::{Digest, count, plain_text};

use super::flow::{Flow, Names};
use crate::names::{MANIFEST, PLAN, RECEIPT};
use crate::{Contents, imported};

/// A line on what goes and, if the manifest shows things that are easily forgotten, one on those.
pub(super) fn lines(
    contents: &Contents,
    manifest: &Manifest,
    flow: &Flow,
    withheld: &Names,
    named_folders: &[String],
) -> Vec<String> {
    let read = |name| contents.get(name).and_then(|member| member.read().ok()).unwrap_or_default();
    let absent = manifest.referenced_files().filter(|(file, _)| contents.get(file).is_none());
    let absent: BTreeMap<String, &str> = absent.filter(|it| !withheld.contains(&it.0)).collect();
    let stays = |name: &String| withheld.contains(name) || absent.contains_key(name);
    let goes = |place: &str| flow.files_at(place).any(|name| !stays(name));
    let inputs = manifest.inputs.keys().filter(|name| goes(&format!("inputs/{name}")));
    let outputs = manifest.nodes.iter().flat_map(|node| node.outputs.values());
    let published = flow.files.iter().filter(|(name, _)| !stays(name));
    let megabytes = published.map(|(_, file)| file.size).sum::<u64>() as f64 / 1e6;
    let mut lines = vec![format!(
        "publishing run {}: its plan and params, {} and {} ({megabytes:.1} MB); {} withheld",
        Digest::of(&read(MANIFEST)).short(),
        some("input", inputs).unwrap_or_else(|| "no input".to_owned()),
        count(outputs.filter(|output| goes(&output.file)).count(), "output"),
        if withheld.is_empty() { "nothing".to_owned() } else { count(withheld.len(), "file") },
    )];
    if let Some(inputs) = some("input", BTreeSet::from_iter(absent.values())) {
        lines[0] += &format!("; {inputs} by reference");
    }

    if let Some(nodes) = some("node", imported::nodes(&read(RECEIPT))) {
        lines.push(format!("{nodes} came from someone else's bundle, as the receipt will say"));
    }

    let outside = manifest.nodes.iter().flat_map(|node| node.recipe.outside.keys());
    let variables: BTreeSet<&str> = outside.filter_map(|name| name.strip_prefix("env ")).collect();
    let plan = String::from_utf8_lossy(&read(PLAN)).into_owned();
    let paths = manifest.params.iter().filter_map(|(name, value)| {
        let text = plain_text(value);
        (text.starts_with(['/', '~']) && !plan.contains(&text)).then_some(name)
    });
    let shown = [
        some("variable", variables)
            .map(|it| format!("a digest of {it}, which a guess can confirm")),
        some("folder", named_folders).map(|it| format!("the names of the withheld files in {it}")),
        some("param", paths).map(|it| format!("the path given for {it}")),
    ];
    let shown: Vec<String> = shown.into_iter().flatten().collect();
    if !shown.is_empty() {
        lines.push(format!("its manifest also shows {}", shown.join("; ")));
    }
    lines
}

/// A line for each of these names that stands for both an input and a stage.
pub(super) fn ambiguities(manifest: &Manifest, withheld: &[String]) -> Vec<String> {
    let is_both = |name: &&String| {
        manifest.inputs.contains_key(*name) && manifest.nodes.iter().any(|it| it.stage == **name)
    };
    let line = |name| {
        format!(
            "`{name}` withholds both the input and the stage; `inputs.{name}` is the input alone"
        )
    };
    withheld.iter().filter(is_both).map(line).collect()
}

/// ``the inputs `a`, `b` ``; none if there are no names.
fn some(noun: &str, names: impl IntoIterator<Item = impl AsRef<str>>) -> Option<String> {
    const LISTED: usize = 12;
    let names = Vec::from_iter(names.into_iter().map(|name| format!("`{}`", name.as_ref())));
    match names.len() {
        0 => None,
        1 => Some(format!("the {noun} {}", names[0])),
        2..=LISTED => Some(format!("the {noun}s {}", names.join(", "))),
        all => {
            Some(format!("the {noun}s {} and {} more", names[..LISTED].join(", "), all - LISTED))
        }
    }
}
