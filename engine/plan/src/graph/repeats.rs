//! Refuses an axis that changes nothing, and a `gather` of nodes that have one recipe. Either would
//! pass one result off as several.

use std::collections::BTreeMap;

use arbiter_artifacts::Digest;
use arbiter_stage::Registry;

use super::matrix::Matrix;
use super::{Node, Work};
use crate::syntax::place::Place;
use crate::syntax::scope::Ledger;
use crate::syntax::{Stage, Task};

#[derive(Default)]
pub(super) struct Repeats<'a> {
    /// For each node, the first of its stage that has its recipe.
    first: Vec<usize>,
    /// The recipes in the present stage.
    seen: BTreeMap<Digest, usize>,
    /// The axes that change nothing in the stage that declares them.
    idle: Vec<(&'a Stage, &'a str)>,
    /// The first two nodes with one recipe that some port gathers.
    gathered: Option<(Place, String)>,
}

impl<'a> Repeats<'a> {
    /// Takes note of `node`, which follows the `earlier` ones.
    pub fn add(&mut self, node: &Node, stage: &Stage, earlier: &[Node]) {
        self.first.truncate(earlier.len());
        for link in stage.links.iter().filter(|link| link.gather.is_some()) {
            let mut met = BTreeMap::new();
            let edges = node.wires.get(&link.port).into_iter().flat_map(|wire| &wire.edges);
            for index in edges.filter_map(|edge| edge.node) {
                if let Some(other) = met.insert(self.first[index], index) {
                    let (one, other) = (&earlier[other].name, &earlier[index].name);
                    self.gathered.get_or_insert_with(|| {
                        let message = format!(
                            "stage `{}` gathers `{one}` and `{other}`, which have one recipe and so are no repeats",
                            stage.name
                        );
                        (link.place.clone(), message)
                    });
                }
            }
        }
        let first = match node.work {
            // A command sees its axes.
            Work::Command(_) => earlier.len(),
            _ => *self.seen.entry(self.identity(node)).or_insert(earlier.len()),
        };
        self.first.push(first);
    }

    /// Stands for the node's key, which is known only once its inputs are.
    fn identity(&self, node: &Node) -> Digest {
        let sources = node.edges().map(|edge| (edge.node.map(|it| self.first[it]), &edge.port));
        let programs = format!("{:?}", node.outside);
        // Scorers have this seed in their recipes, as older bundles do, but it changes no result.
        let mut params = node.params.clone();
        params.get_mut("bootstrap").and_then(|it| it.as_object_mut()?.remove("seed"));
        let parts = (params, Vec::from_iter(sources), programs);
        Digest::of(&serde_json::to_vec(&parts).expect("params have text keys"))
    }

    /// Looks at the stage whose nodes were the last to be added.
    pub fn end_stage(&mut self, stage: &'a Stage, matrix: &Matrix) {
        self.seen.clear();
        let cells = &self.first[self.first.len() - matrix.size()..];
        for name in stage.matrix.keys() {
            let Some((index, axis)) = matrix.axis(name) else { continue };
            let stride = Matrix(matrix.0[index + 1..].to_vec()).size();
            let is_idle = |block: &[usize]| block.chunks(stride).all(|it| it == &block[..stride]);
            if axis.values.len() > 1 && cells.chunks(stride * axis.values.len()).all(is_idle) {
                self.idle.push((stage, name));
            }
        }
    }

    /// An axis may be declared before the stage that uses it, unless the kind that declares it has
    /// a parameter of that name and is not given it.
    pub fn report(self, registry: &Registry, ledger: &mut Ledger) {
        let before = ledger.findings.count();
        for (stage, axis) in self.idle {
            let Some(Task::Uses(kind)) = &stage.action else { continue };
            let is_param =
                registry.get(kind).is_some_and(|it| it.schema()["properties"].get(axis).is_some());
            let is_given = stage.settings.get("with").is_some_and(|with| with.get(axis).is_some());
            let hint = if is_param && !is_given {
                format!(
                    "a kind sees an axis only through `with`; add `{axis}: \"${{{axis}}}\"` there"
                )
            } else if !ledger.axes_read.contains(axis) {
                format!("use `${{{axis}}}` in `with`, or move the axis to the stage that it is for")
            } else {
                continue;
            };
            let message = format!(
                "axis `{axis}` never reaches `{kind}`, so stage `{}` does the same for each of its values",
                stage.name
            );
            ledger.findings.add(&stage.place.join("matrix").join(axis).key(), message, hint);
        }
        if let Some((place, message)) = self.gathered.filter(|_| ledger.findings.count() == before)
        {
            let hint =
                "use the axis in `with`, or keep one of the values with the source's `matrix`";
            ledger.findings.add(&place, message, hint.to_owned());
        }
    }
}
