//! Whether what a node depended on is still so.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use arbiter_artifacts::{Change, Digest};

use crate::discovered::{Discovered, Environment, Observed};
use crate::fact::{self, Fact};
use crate::machine::Machine;
use crate::names::Roots;
use crate::versions::{self, change};
use crate::view::{Setup, View};

/// How the machine differs from what was observed.
#[derive(Default)]
pub struct Comparison {
    /// Whether the node would now look for things in other places.
    is_moved: bool,
    /// Why the observations are not the whole truth.
    untraced: Option<String>,
    mismatches: Vec<Mismatch>,
}

struct Mismatch {
    change: Change,
    /// The package that it belongs to.
    owner: Option<String>,
    /// Whether it counts even if things have moved. The command may name the old place outright,
    /// so a file that is still there must be the same.
    is_certain: bool,
}

fn between(name: &str, old: &Fact, new: &Fact) -> Change {
    change(name, old.describe().as_deref(), new.describe().as_deref())
}

/// A change for each variable that a setup exports differently.
fn other_exports(old: &BTreeMap<String, Digest>, new: &BTreeMap<String, Digest>) -> Vec<Change> {
    let names = BTreeSet::from_iter(old.keys().chain(new.keys()));
    let changed = names.into_iter().filter(|name| old.get(*name) != new.get(*name));
    changed.map(|name| change(&format!("the setup's {name}"), None, None)).collect()
}

/// An export may differ from job to job. So that counts only once the text has been edited, or if the
/// stage lists it under `env`.
fn other_setup(old: Option<&Setup>, view: &View) -> Vec<Mismatch> {
    let listed = old.map(|setup| setup.listed.clone()).unwrap_or_default();
    let mut changes = other_exports(&listed, &view.listed_exports());
    if let Some((old, new)) = old.zip(view.setup.as_ref())
        && old.text != new.text
        && changes.is_empty()
    {
        changes = other_exports(&old.exports, &new.exports);
    }
    changes.into_iter().map(|change| Mismatch { change, owner: None, is_certain: true }).collect()
}

impl Machine {
    /// Looks again at all that was observed, as a node with this view would.
    pub fn compare(&self, observed: &Observed, view: &View) -> Comparison {
        let Some(place) = &observed.place else { return Comparison::default() };
        let is_moved = place.project != fact::text(&self.project)
            || (&place.variables, &place.programs) != (&view.variables, &view.programs)
            || observed.lookups.iter().any(|(name, path)| view.find(name).map(fact::text) != *path);
        let mut mismatches = other_setup(place.setup.as_ref(), view);
        for (path, (old, owner)) in &observed.facts {
            let new = self.observe(&fact::path(path), old, &observed.modules);
            if new != *old {
                let is_certain = *old != Fact::Absent && new != Fact::Absent;
                let (change, owner) = (between(path, old, &new), owner.clone());
                mismatches.push(Mismatch { change, owner, is_certain });
            }
        }
        Comparison { is_moved, untraced: observed.untraced.clone(), mismatches }
    }

    /// All that has changed for a node, packages first. With no `comparisons`, it ran on another
    /// machine. `environment` is called only if paths do not settle the matter.
    pub fn explain(
        &self,
        comparisons: &[&Comparison],
        view: &View,
        environment: impl FnOnce() -> Option<Environment>,
    ) -> Vec<Change> {
        let is_moved = comparisons.is_empty() || comparisons.iter().any(|it| it.is_moved);
        let is_settled = !is_moved && comparisons.iter().all(|it| it.untraced.is_none());
        let mismatches = comparisons.iter().flat_map(|it| &it.mismatches);
        let mismatches = Vec::from_iter(mismatches.filter(|it| it.is_certain || !is_moved));
        if is_settled && mismatches.is_empty() {
            return Vec::new();
        }
        let Some(environment) = environment() else {
            return vec![change("the record of its environment", None, None)];
        };
        let mut changes = self.unmet(&environment, view);
        if is_settled {
            let owners = BTreeSet::from_iter(mismatches.iter().filter_map(|it| it.owner.as_ref()));
            changes.retain(|change| owners.contains(&change.name));
        } else if !changes.is_empty() {
            return changes;
        }
        // A package's new version says all that its files would. An edit is told by its file.
        let is_edit =
            |change: &Change| change.new.iter().any(|it| it.to_string().contains("+edited"));
        changes.retain(|change| !is_edit(change));
        let told = BTreeSet::from_iter(changes.iter().map(|change| change.name.clone()));
        let is_told = |it: &Mismatch| it.owner.as_ref().is_some_and(|owner| told.contains(owner));
        changes.extend(mismatches.iter().filter(|it| !is_told(it)).map(|it| it.change.clone()));
        changes
    }

    /// The same for one whole discovery.
    pub fn changes(&self, discovered: &Discovered, view: &View) -> Vec<Change> {
        let comparison = self.compare(&discovered.observed, view);
        let mut changes =
            self.explain(&[&comparison], view, || Some(discovered.environment.clone()));
        changes.extend(discovered.changed.iter().map(|path| change(path, None, None)));
        changes
    }

    /// What this machine lacks of an environment, wherever things are installed here.
    fn unmet(&self, wanted: &Environment, view: &View) -> Vec<Change> {
        let roots = Roots::new(self, view);
        let locate = |name| Some((name, roots.locate(name, view)?));
        let programs: BTreeMap<&str, PathBuf> =
            wanted.programs.keys().map(String::as_str).filter_map(locate).collect();
        let installed = self.installed(programs.values(), view);
        let present = installed.versions(Some(&wanted.packages));
        let mut changes = versions::unmet(&wanted.packages, &present);
        changes.extend(other_exports(&wanted.exports, &view.listed_exports()));
        for (name, old) in &wanted.programs {
            let new = programs.get(name.as_str()).and_then(|path| self.identity(path, view));
            let package = old.as_ref().zip(new.as_ref()).and_then(|(old, _)| old.split_once(' '));
            let is_told = package.is_some_and(|(it, _)| changes.iter().any(|told| told.name == it));
            if new != *old && !is_told {
                changes.push(change(name, old.as_deref(), new.as_deref()));
            }
        }
        let sites = installed.sites.iter().flatten().map(|(folder, _)| folder.as_path());
        let roots = roots.with_python(sites, installed.distributions());
        for (name, old) in &wanted.files {
            let path = roots.locate(name, view);
            let new =
                path.as_ref().map_or(Fact::Absent, |it| self.observe(it, old, &BTreeSet::new()));
            if new != *old {
                changes.push(between(&path.map_or_else(|| name.clone(), fact::text), old, &new));
            }
        }
        changes
    }

    /// Takes this machine's system programs for those that a job has just found and, if that ran on
    /// another host, its system files too. Only this machine can be looked at later, and its operating
    /// system may be another.
    pub fn adopt_system(&self, discovered: &mut Discovered, view: &View, is_other_host: bool) {
        let Observed { lookups, facts, modules, .. } = &mut discovered.observed;
        let is_system =
            |path: &Option<String>| path.as_deref().is_none_or(crate::ignored::is_system);
        for (name, path) in lookups {
            let here = view.find(name).map(fact::text);
            if is_system(path) && is_system(&here) {
                *path = here;
            }
        }
        for (path, (fact, _)) in
            facts.iter_mut().filter(|(it, _)| is_other_host && crate::ignored::is_system(it))
        {
            *fact = self.observe(&fact::path(path), fact, modules);
        }
    }
}
