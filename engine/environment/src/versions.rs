//! Versions by name, and how two sets of them differ.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::Change;

/// Versions by name. Something that is there in several has them all, between commas.
pub(crate) type Versions = BTreeMap<String, String>;

/// The versions of the packages of `python`, `conda` and `r`.
pub type Packages = BTreeMap<String, Versions>;

const BETWEEN: &str = ", ";

pub(crate) fn add(versions: &mut Versions, name: &str, version: &str) {
    let known = versions.entry(name.to_owned()).or_insert_with(|| version.to_owned());
    if known != version {
        let all = BTreeSet::from_iter(known.split(BETWEEN).chain(version.split(BETWEEN)));
        *known = Vec::from_iter(all).join(BETWEEN);
    }
}

pub(crate) fn add_package(packages: &mut Packages, manager: &str, name: &str, version: &str) {
    add(packages.entry(manager.to_owned()).or_default(), name, version);
}

/// Each package with its manager and its version.
pub(crate) fn each(packages: &Packages) -> impl Iterator<Item = (&str, &str, &str)> {
    packages.iter().flat_map(|(manager, versions)| {
        versions.iter().map(|(name, version)| (manager.as_str(), name.as_str(), version.as_str()))
    })
}

pub(crate) fn add_all(packages: &mut Packages, others: &Packages) {
    each(others).for_each(|(manager, name, version)| add_package(packages, manager, name, version));
}

pub(crate) fn get<'a>(packages: &'a Packages, manager: &str, name: &str) -> Option<&'a str> {
    packages.get(manager)?.get(name).map(String::as_str)
}

/// Whether each of the versions in `wanted` is among those in `present`.
pub(crate) fn includes(present: &str, wanted: &str) -> bool {
    wanted.split(BETWEEN).all(|wanted| present.split(BETWEEN).any(|it| it == wanted))
}

/// A change that reads `numpy changed: 2.3.1 -> 2.4.0`.
pub(crate) fn change(name: &str, old: Option<&str>, new: Option<&str>) -> Change {
    let (old, new) = (old.map(Into::into), new.map(Into::into));
    Change { part: "environment".to_owned(), name: name.to_owned(), old, new }
}

/// The packages of `wanted` that are not in `present` with that version.
pub(crate) fn unmet(wanted: &Packages, present: &Packages) -> Vec<Change> {
    let unmet = |(manager, name, old)| match get(present, manager, name) {
        Some(new) if includes(new, old) => None,
        new => Some(change(name, Some(old), new)),
    };
    each(wanted).filter_map(unmet).collect()
}

/// The packages of `pinned` that `installed` lacks, or has in other versions. New ones do not count.
pub fn departures(pinned: &Packages, installed: &Packages) -> Vec<Change> {
    let departure = |(manager, name, old)| match get(installed, manager, name) {
        Some(new) if includes(new, old) && includes(old, new) => None,
        new => Some(change(name, Some(old), new)),
    };
    each(pinned).filter_map(departure).collect()
}

/// The packages of `now` that `pinned` has in another version. Those that only one has do not count.
pub fn upgrades(pinned: &Packages, now: &Packages) -> Vec<Change> {
    let upgrade = |(manager, name, new)| {
        let old = get(pinned, manager, name).filter(|old| !includes(old, new))?;
        Some(change(name, Some(old), Some(new)))
    };
    each(now).filter_map(upgrade).collect()
}
