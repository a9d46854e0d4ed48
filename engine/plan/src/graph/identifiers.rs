//! Tells a node which columns the nodes before it took for ids or groups.
//!
//! The names become one of its parameters, so they are in its key and an audit derives them again.

use std::collections::BTreeSet;

use arbiter_stage::{Declaration, Registry};
use serde_json::Value;

use super::{Node, Work};
use crate::syntax::limits::weight;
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
    let Some(declaration) = node.declaration() else { return Some(()) };
    let mut inherited = Vec::new();
    if let Some(param) = declaration.identifiers {
        let stated = node.params.get(param).and_then(Value::as_array).into_iter().flatten();
        let mut names = upstream(node, earlier, |_| true, place, ledger)?;
        names.extend(stated.filter_map(Value::as_str));
        inherited.push((param.to_owned(), Value::from_iter(names)));
    }
    if let Some(param) = declaration.groups
        && !node.params.contains_key(param)
    {
        let names = upstream(node, earlier, |kind| kind.is_grouping, place, ledger)?;
        if !names.is_empty() {
            inherited.push((param.to_owned(), Value::from_iter(names)));
        }
    }
    if inherited.is_empty() {
        return Some(());
    }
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

/// The identifiers that the nodes above `node` name, through commands too.
fn upstream<'a>(
    node: &Node,
    earlier: &'a [Node],
    counts: fn(&Declaration) -> bool,
    place: &Place,
    ledger: &mut Ledger,
) -> Option<BTreeSet<&'a str>> {
    let (mut names, mut seen) = (BTreeSet::new(), BTreeSet::new());
    let mut waiting = Vec::from_iter(node.edges());
    while let Some(edge) = waiting.pop() {
        let source = edge.node.filter(|index| seen.insert(*index)).map(|index| &earlier[index]);
        let name =
            source.and_then(|it| it.params.get(it.declaration().filter(counts)?.identifier?));
        // Every step is paid for, so that a stranger's plan cannot make these walks quadratic.
        ledger.spend(weight(name.unwrap_or(&Value::Null)), place).then_some(())?;
        names.extend(name.and_then(Value::as_str));
        waiting.extend(source.into_iter().flat_map(Node::edges));
    }
    Some(names)
}
