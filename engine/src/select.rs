//! How users name the parts of a finished run: nodes, outputs and metrics.

use arbiter_artifacts::manifest::{Manifest, Node, Output};

use crate::EngineError;

/// Whether `text` names the node: as it is called, by its stage, or by its stage and some of its
/// axes, as in `fit[arm=gru]`.
fn names_node(text: &str, node: &str) -> bool {
    let (stage, axes) = node.split_once('[').unwrap_or((node, ""));
    let Some(rest) = text.strip_prefix(stage) else { return false };
    let has = |axis: &str| axes.trim_end_matches(']').split(',').any(|it| it == axis.trim());
    let wanted = rest.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    rest.is_empty() || text == node || wanted.is_some_and(|wanted| wanted.split(',').all(has))
}

/// Whether `text`, which is `METRIC` or `NODES.METRIC`, names this metric of this node.
pub fn names_metric(text: &str, node: &str, metric: &str) -> bool {
    text.strip_suffix(metric).is_some_and(|owner| {
        owner.is_empty() || owner.strip_suffix('.').is_some_and(|owner| names_node(owner, node))
    })
}

/// The nodes that `what` names, and what follows a dot after them.
pub fn find_nodes<'a>(
    manifest: &'a Manifest,
    what: &'a str,
) -> Result<(Vec<&'a Node>, Option<&'a str>), EngineError> {
    // An axis's value and a port may both hold dots.
    let splits = what.match_indices('.').map(|(at, _)| (&what[..at], Some(&what[at + 1..])));
    for (owner, rest) in splits.chain([(what, None)]) {
        let nodes = Vec::from_iter(manifest.nodes.iter().filter(|it| names_node(owner, &it.name)));
        if !nodes.is_empty() {
            return Ok((nodes, rest));
        }
    }
    let mut stages = Vec::from_iter(manifest.nodes.iter().map(|node| node.stage.as_str()));
    stages.dedup();
    stages.truncate(30);
    let message = format!("`{what}` is no run, and no stage or node of this run");
    Err(EngineError::call(message, format!("its stages are {}", stages.join(", "))))
}

/// The one output that `what` names: `NODE.OUTPUT`, or a node that has only one.
pub fn find_output<'a>(
    manifest: &'a Manifest,
    what: &'a str,
) -> Result<(&'a Node, &'a str, &'a Output), EngineError> {
    let (nodes, port) = find_nodes(manifest, what)?;
    let [node] = nodes[..] else {
        let port = port.map(|port| format!(".{port}")).unwrap_or_default();
        let message = format!("stage `{}` has {} nodes", nodes[0].stage, nodes.len());
        return Err(EngineError::call(
            message,
            format!("name one, such as '{}{port}'", nodes[0].name),
        ));
    };
    let (found, message) = match port {
        Some(port) => (
            node.outputs.get_key_value(port.trim_end_matches('/')),
            format!("`{}` has no output `{port}`", node.name),
        ),
        None => (
            node.outputs.first_key_value().filter(|_| node.outputs.len() == 1),
            format!("`{}` has {} outputs; write NODE.OUTPUT", node.name, node.outputs.len()),
        ),
    };
    let (port, output) = found.ok_or_else(|| {
        let ports = Vec::from_iter(node.outputs.keys().map(String::as_str));
        EngineError::call(message, format!("its outputs are {}", ports.join(", ")))
    })?;
    Ok((node, port, output))
}
