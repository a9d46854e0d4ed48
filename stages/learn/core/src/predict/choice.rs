//! Which of a run's models answers.

use arbiter_artifacts::manifest::{Manifest, Node, Output};
use arbiter_artifacts::printable;
use arbiter_stage::{Phase, PortType, StageError, closest};

/// The checkpoint that `name` means in a run, and its node.
///
/// `name` is a node, or a stage for its first node, perhaps followed by a dot and a port:
/// `fit[arm=gru,seed=17].step_64`. Without one it is the first trained model.
pub fn trained_checkpoint<'a>(
    manifest: &'a Manifest,
    name: Option<&str>,
) -> Result<(&'a Node, &'a Output), StageError> {
    let models = || manifest.nodes.iter().filter(|node| checkpoint(node, "checkpoint").is_some());
    let trained = || models().filter(|node| node.phase == Phase::Training);
    let Some(name) = name else {
        return trained().next().and_then(|node| checkpoint(node, "checkpoint")).ok_or_else(|| {
            StageError::new("the run holds no trained model")
                .with_hint("give a run whose plan has a stage that uses `train`")
        });
    };
    let find = |name: &str, port| {
        let wanted = without_spaces(name);
        let is_named = |node: &&Node| without_spaces(&node.name) == wanted || node.stage == wanted;
        let exact = manifest.node(name).into_iter();
        checkpoint(exact.chain(manifest.nodes.iter().filter(is_named)).next()?, port)
    };
    let with_port = || name.rsplit_once('.').and_then(|(node, port)| find(node, port));
    find(name, "checkpoint").or_else(with_port).ok_or_else(|| {
        let error = StageError::new(format!("the run has no model `{}`", printable(name)));
        match (closest(name, trained().map(|node| node.name.as_str())), trained().next()) {
            (Some(near), _) => error.with_hint(format!("did you mean `{near}`?")),
            (_, Some(first)) => error.with_hint(format!("its first is `{}`", first.name)),
            _ => error,
        }
    })
}

fn checkpoint<'a>(node: &'a Node, port: &str) -> Option<(&'a Node, &'a Output)> {
    let output = node.outputs.get(port).filter(|output| output.port_type == PortType::Checkpoint);
    output.map(|output| (node, output))
}

fn without_spaces(name: &str) -> String {
    name.split_whitespace().collect()
}
