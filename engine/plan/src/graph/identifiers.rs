//! Tells a node which columns the nodes before it took for ids or groups.
//!
//! The names become one of its parameters, so they are in its key and an audit derives them again.

use std::collections::BTreeSet;
use std::sync::Arc;

use arbiter_stage::Registry;
use serde_json::Value;

use super::{Identifiers, Node, Work};
use crate::syntax::limits::{VALUE_WEIGHT, weight};
use crate::syntax::place::Place;
use crate::syntax::scope::Ledger;

/// Completes the parameters of `node`, if its kind asks for that. It reads only `earlier` nodes.
pub(super) fn inherit(
    node: &mut Node,
    earlier: &[Node],
    registry: &Registry,
    place: &Place,
    ledger: &mut Ledger,
) -> Option<()> {
    let above = upstream(node, earlier, place, ledger)?;
    node.identifiers = above.clone();
    let Some(declaration) = node.declaration() else { return Some(()) };
    if let Some(name) = declaration.identifier.and_then(|it| node.params.get(it)?.as_str()) {
        add(&mut node.identifiers, &(name.to_owned(), declaration.is_grouping), place, ledger)?;
    }
    let mut inherited = Vec::new();
    if let Some(param) = declaration.identifiers {
        let stated = node.params.get(param).and_then(Value::as_array).into_iter().flatten();
        let mut names = BTreeSet::from_iter(above.iter().map(|(name, _)| name.as_str()));
        names.extend(stated.filter_map(Value::as_str));
        inherited.push((param.to_owned(), Value::from_iter(names)));
    }
    if let Some(param) = declaration.groups
        && !node.params.contains_key(param)
    {
        let names = Vec::from_iter(above.iter().filter(|it| it.1).map(|(name, _)| name.as_str()));
        if !names.is_empty() {
            inherited.push((param.to_owned(), Value::from_iter(names)));
        }
    }
    if inherited.is_empty() {
        return Some(());
    }
    ledger.spend(inherited.iter().map(|(_, names)| weight(names)).sum(), place).then_some(())?;
    node.params.extend(inherited);
    let outcome = registry.get(node.kind())?.configure(&node.params);
    match (outcome, &mut node.work) {
        (Ok(told), Work::Kind { configured, .. }) => *configured = told,
        (outcome, _) => {
            let problem = outcome.err()?.pop()?;
            ledger.findings.add(place, problem.message, problem.hint);
            return None;
        }
    }
    Some(())
}

/// What a node's sources pass on. Most pass on the same names, which are then shared.
fn upstream(
    node: &Node,
    earlier: &[Node],
    place: &Place,
    ledger: &mut Ledger,
) -> Option<Identifiers> {
    let mut all = Identifiers::default();
    for theirs in node.edges().filter_map(|edge| Some(&earlier[edge.node?].identifiers)) {
        if all.is_empty() {
            all = theirs.clone();
        } else if !Arc::ptr_eq(&all, theirs) {
            theirs.iter().try_for_each(|name| add(&mut all, name, place, ledger))?;
        }
    }
    Some(all)
}

/// Every comparison and copy is paid for, so that a stranger's plan cannot make them quadratic.
fn add(
    all: &mut Identifiers,
    name: &(String, bool),
    place: &Place,
    ledger: &mut Ledger,
) -> Option<()> {
    let weight = |name: &(String, bool)| VALUE_WEIGHT + name.0.len();
    ledger.spend(weight(name), place).then_some(())?;
    if !all.contains(name) {
        if Arc::strong_count(all) > 1 {
            ledger.spend(all.iter().map(weight).sum(), place).then_some(())?;
        }
        Arc::make_mut(all).insert(name.clone());
    }
    Some(())
}
