//! Pinning for a project that may be a checkout. An imported node needs no program, no fingerprint
//! and no input's bytes, so only the others' are looked for.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use arbiter_artifacts::{Artifact, Recipe, shortened};
use arbiter_plan::Lock;
use arbiter_store::{Batch, Store};

use super::file::{CHECKOUT_FILE, Checkout};
use super::imports::{Demand, Imports};
use super::places::harmless;
use crate::pins::{Pins, inputs_read};
use crate::{EngineError, Project, shell_word};

/// As [`Pins::take`], with the imports of a checkout.
pub(crate) fn pin(
    project: &Project,
    demand: Demand,
    store: &Store,
    bundle: Option<&Path>,
    frozen: Option<&Lock>,
    stop: &dyn Fn() -> bool,
) -> Result<(Pins, Batch), EngineError> {
    let take = |nodes: &[bool], inputs| {
        Pins::take_some(project, nodes, inputs, store, bundle, frozen, stop)
    };
    let read = inputs_read(project, demand.needed);
    let Some(checkout) = &project.checkout else { return take(demand.needed, read) };
    let Some(mut imports) = Imports::load(project, store)? else {
        let (mut pins, batch) = take(demand.needed, read)?;
        note_swaps(checkout, &BTreeMap::new(), &mut pins);
        pins.remarks.extend(remarks(project, checkout));
        pins.remarks.push(format!(
            "the store {} does not hold the results that were checked out into {}, so none is imported",
            store.folder().display(),
            project.folder().display(),
        ));
        return Ok((pins, batch));
    };

    let recorded = |name: &str| checkout.inputs.get(name).zip(imports.manifest.inputs.get(name));
    let (mut stand_ins, present): (BTreeSet<&str>, BTreeSet<&str>) =
        read.into_iter().partition(|name| {
            recorded(name).is_some_and(|(input, _)| {
                let is_there = |path: &String| project.folder().join(path).exists();
                !project.is_given(name)
                    && input.read_as.is_none()
                    && !input.path.as_ref().is_some_and(is_there)
            })
        });
    let (mut pins, mut batch) = take(&[], present.clone())?;
    stand_ins.extend(present.into_iter().filter(|name| {
        recorded(name).is_some_and(|(input, authors)| {
            input.read_as.as_ref() == pins.inputs.get(*name) && input.read_as != Some(*authors)
        })
    }));
    for name in &stand_ins {
        pins.inputs.insert((*name).to_owned(), imports.manifest.inputs[*name]);
    }
    refuse_incomplete(project, checkout, &imports, &pins)?;
    stand_ins.retain(|name| !matches!(store.holds(&pins.inputs[*name]), Ok(true)));

    // A download may not be what the author had, and then fewer nodes are imported.
    loop {
        imports.settle(project, demand, &pins.inputs);
        let nodes = project.graph.nodes.iter().zip(demand.needed);
        let own =
            Vec::from_iter(nodes.map(|(node, needed)| *needed && imports.certain(node).is_none()));
        let wanted = &inputs_read(project, &own) & &stand_ins;
        if let Some(name) = wanted.iter().find(|name| project.input_address(name).is_none()) {
            return Err(withheld(project, name, &own));
        }
        let is_settled = wanted.is_empty();
        stand_ins = &stand_ins - &wanted;
        let (more, copies) = take(if is_settled { &own } else { &[] }, wanted)?;
        pins.remarks.extend(more.inputs.iter().filter_map(|(name, it)| moved(&imports, name, it)));
        pins.absorb(more);
        batch.absorb(copies);
        if is_settled {
            break;
        }
    }
    pins.remarks.extend(remarks(project, checkout));
    note_swaps(checkout, &imports.manifest.inputs, &mut pins);
    let recipes = imports.manifest.nodes.iter().map(|node| &node.recipe);
    let is_superseded = |it: &&Recipe| project.revisions.errata(&it.kind, it.code).is_some();
    let kinds = BTreeSet::from_iter(recipes.filter(is_superseded).map(|it| it.kind.as_str()));
    if imports.is_same_run && !kinds.is_empty() {
        pins.remarks.push(format!(
            "the author's release of {} has since been corrected; `arbiter audit` shows what \
             differs, and after any change those nodes run again",
            Vec::from_iter(kinds).join(", ")
        ));
    }
    pins.imports = Some(imports);
    Ok((pins, batch))
}

/// An edited folder no longer stands for the author's. Without the files that the bundle withheld
/// of it, a node would compute on part of the data, and nothing would show that.
fn refuse_incomplete(
    project: &Project,
    checkout: &Checkout,
    imports: &Imports,
    pins: &Pins,
) -> Result<(), EngineError> {
    for place in imports.run.withheld() {
        let inside = place.strip_prefix("inputs/").and_then(|it| it.split_once('/'));
        let Some((name, file)) = inside else { continue };
        let written = checkout.inputs.get(name).filter(|input| input.read_as.is_some());
        let Some(folder) = written.and_then(|input| input.path.as_ref()) else { continue };
        let authors = imports.manifest.inputs.get(name);
        let is_edited = pins.inputs.get(name).is_some_and(|now| Some(now) != authors);
        let folder = project.folder().join(folder);
        if is_edited && !project.is_given(name) && !folder.join(file).exists() {
            return Err(EngineError::call(
                format!(
                    "input `{name}` was edited, and lacks `{file}`, which the bundle withholds"
                ),
                format!("put it there or, to do without, give --input {name}={}", folder.display()),
            ));
        }
    }
    Ok(())
}

/// Says so if a download is not what the author had.
fn moved(imports: &Imports, name: &str, now: &Artifact) -> Option<String> {
    let authors = imports.manifest.inputs.get(name).filter(|authors| *authors != now)?;
    let commit = imports.commits.get(name).map(|commit| format!(", from commit {commit}"));
    Some(format!(
        "input `{name}` is not the author's: its URL gives {}, and the author had {}{}",
        now.digest.short(),
        authors.digest.short(),
        commit.unwrap_or_default(),
    ))
}

/// The plan's own files are not here to compare with, but the author's are, and it is known which
/// of those were the plan's.
fn note_swaps(checkout: &Checkout, authors: &BTreeMap<String, Artifact>, pins: &mut Pins) {
    for (name, now) in &pins.inputs {
        let Some(input) = checkout.inputs.get(name) else { continue };
        let Some(authors) = authors.get(name).or(input.read_as.as_ref()) else { continue };
        let is_moved = input.path.is_some()
            && input.source.as_deref().is_some_and(|source| harmless(source) != input.path);
        let is_swapped = if now == authors { input.swapped } else { is_moved && !input.swapped };
        if is_swapped {
            pins.swapped.insert(name.clone());
        }
    }
}

/// What the call gets that the user did not type.
fn remarks(project: &Project, checkout: &Checkout) -> Option<String> {
    let mut authors = checkout.assignments();
    authors.retain(|name, text| project.assignments.get(name) == Some(text));
    let words = authors.iter().map(|(name, text)| shell_word(&format!("{name}={text}")));
    let mut given = Vec::new();
    if !authors.is_empty() {
        given.push(Vec::from_iter(words.map(|word| format!("--set {word}"))).join(" "));
    }
    if !checkout.targets.is_empty() {
        given.push(format!("the default targets {}", checkout.targets.join(" ")));
    }
    let given = shortened(&given.join(", "), 400);
    (!given.is_empty()).then(|| format!("{CHECKOUT_FILE} adds the author's {given}"))
}

fn withheld(project: &Project, name: &str, own: &[bool]) -> EngineError {
    let nodes = project.graph.nodes.iter().zip(own).filter(|(_, is_own)| **is_own);
    let mut readers =
        nodes.filter(|(node, _)| node.edges().any(|it| it.node.is_none() && it.port == name));
    let reader = readers.next().map_or("", |(node, _)| &node.name);
    EngineError::call(
        format!("`{reader}` must run here, and reads input `{name}`, which the bundle withholds"),
        format!("if you have it, give it with --input {name}=PATH"),
    )
}
