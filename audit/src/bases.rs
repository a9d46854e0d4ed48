//! What each number rests on as far as this audit went, and whether the plan's gates are met.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::PortType;
use arbiter_artifacts::summary::{Basis, Exposure, Gate, Metric, Summary};
use arbiter_plan::{Node, Work};
use arbiter_stage::{Flow, Route};

use crate::report::{Judged, Report, Unmet, line};
use crate::rerun::Checked;
use crate::{Options, Verified};

/// The most inputs that are named beside one criterion.
const MOST_NAMED: usize = 16;

/// The same numbers, as a summary of `format` that says nothing of their bases has them.
pub(crate) fn without_bases(summary: &Summary, format: u32) -> Summary {
    let mut bare = Summary { format, exposures: Vec::new(), ..summary.clone() };
    for it in &mut bare.metrics {
        (it.basis, it.exposed, it.undecided, it.scripts) = Default::default();
    }
    for it in &mut bare.gates {
        (it.basis, it.exposed, it.undecided, it.scripts, it.from) = Default::default();
    }
    bare.tables.iter_mut().for_each(|sheet| sheet.bases.clear());
    bare
}

/// Whether two summaries differ at most in their bases.
pub(crate) fn has_same_numbers(bundle: &Verified, stated: &Summary, made: &Summary) -> bool {
    let [mut bare, mut made] = [stated, made].map(|it| without_bases(it, stated.format));
    if stated.format == 1 && bare != *stated {
        return false;
    }
    // Format 1 called all of a gate's criteria asserted if one was. It called too few so only
    // where a kind of the author's own had read a command's metrics.
    let is_plain = |node: &Node| match &node.work {
        Work::Kind { configured, .. } => configured.flow().is_declared,
        other => matches!(other, Work::Command(_)),
    };
    let is_strict = stated.format == 1 && bundle.structure.graph.nodes.iter().all(is_plain);
    let gates =
        bare.gates.iter_mut().zip(&mut made.gates).map(|(a, b)| (&mut a.asserted, &mut b.asserted));
    let metrics = bare.metrics.iter_mut().zip(&mut made.metrics);
    for (stated, made) in metrics.map(|(a, b)| (&mut a.asserted, &mut b.asserted)).chain(gates) {
        *made &= is_strict;
        *stated &= *made;
    }
    bare == made
}

/// Gives each number its basis, and the verdict if every gate was recomputed. `recorded` is the
/// summary of the bundle's own outputs, where reruns gave others.
pub(crate) fn judge(
    bundle: &Verified,
    checked: &[Checked],
    summary: Summary,
    recorded: Option<Summary>,
    report: &mut Report,
) {
    let nodes = bundle.manifest().nodes.iter().zip(checked);
    let recomputed =
        BTreeSet::from_iter(nodes.filter(|it| it.1.is_recomputed).map(|it| &*it.0.name));
    let basis = |node: &str, [exposed, undecided]: [&Option<String>; 2]| match exposed {
        _ if !recomputed.contains(node) => Basis::Recorded,
        Some(_) => Basis::Exposed,
        None if undecided.is_some() => Basis::Recorded,
        None => Basis::Recomputed,
    };
    let metric = |it: Metric| Metric {
        basis: if it.asserted {
            Basis::Asserted
        } else {
            basis(&it.node, [&it.exposed, &it.undecided])
        },
        node: line(&it.node),
        name: line(&it.name),
        note: it.note.as_deref().map(line),
        exposed: it.exposed.as_deref().map(line),
        undecided: it.undecided.as_deref().map(line),
        scripts: lines(&it.scripts),
        ..it
    };
    let gate = |it: Gate| Gate {
        basis: match basis(&it.node, [&it.exposed, &it.undecided]) {
            Basis::Recomputed | Basis::Exposed if it.asserted => Basis::Asserted,
            basis => basis,
        },
        node: line(&it.node),
        name: line(&it.name),
        measure: line(&it.measure),
        bound: line(&it.bound),
        exposed: it.exposed.as_deref().map(line),
        undecided: it.undecided.as_deref().map(line),
        scripts: lines(&it.scripts),
        from: lines(&it.from),
        ..it
    };
    report.recorded_passed = recorded.as_ref().and_then(|it| it.passed);
    let (metrics, gates) = recorded.map(|it| (it.metrics, it.gates)).unwrap_or_default();
    let metrics =
        metrics.into_iter().map(metric).map(|it| ((it.node.clone(), it.name.clone()), it));
    let gates = gates.into_iter().map(gate).map(|it| (gate_name(&it), it));
    let (metrics, gates) = (BTreeMap::from_iter(metrics), BTreeMap::from_iter(gates));
    for item in summary.metrics.into_iter().map(metric) {
        let recorded =
            metrics.get(&(item.node.clone(), item.name.clone())).filter(|it| **it != item);
        report.metrics.push(Judged {
            recorded: recorded.cloned(),
            item,
            unread: Vec::new(),
            given: Vec::new(),
            unsearched: None,
        });
    }
    let (unread, given) = (unread_inputs(bundle), given_predictions(bundle));
    for item in summary.gates.into_iter().map(gate) {
        let recorded = gates.get(&gate_name(&item)).filter(|it| **it != item).cloned();
        let [unread, given] = [&unread, &given].map(|by_stage| {
            input_names(item.from.iter().filter_map(|it| by_stage.get(it)).flatten())
        });
        report.gates.push(Judged { recorded, item, unread, given, unsearched: None });
    }
    for mut sheet in summary.tables {
        if !recomputed.contains(&*sheet.node) {
            let bases = sheet.bases.iter_mut().flatten().flatten();
            bases.filter(|it| **it != Basis::Asserted).for_each(|it| *it = Basis::Recorded);
        }
        (sheet.node, sheet.title) = (line(&sheet.node), line(&sheet.title));
        sheet.rows.iter_mut().chain([&mut sheet.columns]).for_each(|row| *row = lines(row));
        report.tables.push(sheet);
    }
    report.exposures.extend(summary.exposures.iter().map(|it| {
        let [node, path, cure] = [&it.node, &it.path, &it.cure].map(|text| line(text));
        Exposure { node, path, cure, undecided: it.undecided }
    }));
    report.passed =
        summary.passed.filter(|_| report.gates.iter().all(|gate| gate.basis != Basis::Recorded));
}

fn lines(texts: &[String]) -> Vec<String> {
    texts.iter().map(|text| line(text)).collect()
}

/// For each stage, and each input as `inputs.NAME`, the inputs behind it that are not at hand.
fn unread_inputs<'a>(bundle: &'a Verified) -> BTreeMap<String, BTreeSet<&'a str>> {
    let mut unread = BTreeMap::<String, BTreeSet<&str>>::new();
    for (name, artifact) in &bundle.manifest().inputs {
        if bundle.artifacts.require(artifact).is_err() {
            unread.insert(format!("inputs.{name}"), [name.as_str()].into());
        }
    }
    let nodes = &bundle.structure.graph.nodes;
    for node in nodes {
        let mut own = unread.remove(&node.stage).unwrap_or_default();
        for edge in node.edges() {
            let source = match edge.node {
                Some(source) => unread.get(&nodes[source].stage),
                None => unread.get(&format!("inputs.{}", edge.port)),
            };
            own.extend(source.into_iter().flatten().take(MOST_NAMED - own.len()));
        }
        unread.insert(node.stage.clone(), own);
    }
    unread
}

/// For each stage, the inputs that the scores in it or behind it take for predictions, as they are
/// or through stages that only copy rows.
pub(crate) fn given_predictions<'a>(bundle: &'a Verified) -> BTreeMap<String, BTreeSet<&'a str>> {
    let nodes = &bundle.structure.graph.nodes;
    let mut given = BTreeMap::<String, BTreeSet<&str>>::new();
    // By node and port, the inputs that an output copies.
    let mut copied = BTreeMap::<(usize, String), BTreeSet<&str>>::new();
    for (index, node) in nodes.iter().enumerate() {
        let flow = match &node.work {
            Work::Kind { configured, .. } => configured.flow(),
            _ => Flow::default(),
        };
        let on = |port: &str, copied: &BTreeMap<(usize, String), BTreeSet<&'a str>>| {
            let edges = node.wires.get(port).into_iter().flat_map(|wire| &wire.edges);
            let inputs = edges.flat_map(|edge| match edge.node {
                None => BTreeSet::from([edge.port.as_str()]),
                Some(at) => copied.get(&(at, edge.port.clone())).cloned().unwrap_or_default(),
            });
            BTreeSet::from_iter(inputs.take(MOST_NAMED))
        };
        for (port, route) in &flow.routes {
            if let Route::Copy { input, .. } | Route::OneOf(input) = route {
                let inputs = on(input, &copied);
                copied.insert((index, port.clone()), inputs);
            }
        }
        let mut own = given.remove(&node.stage).unwrap_or_default();
        match &flow.scoring {
            Some(it) => own.extend(it.predictions.keys().flat_map(|port| on(port, &copied))),
            None => {
                let sources = node.edges().filter_map(|edge| given.get(&nodes[edge.node?].stage));
                own.extend(sources.flatten());
            }
        }
        given.insert(node.stage.clone(), own.into_iter().take(MOST_NAMED).collect());
    }
    given
}

/// Each of these inputs once, as `inputs.NAME`.
pub(crate) fn input_names<'a>(names: impl Iterator<Item = &'a &'a str>) -> Vec<String> {
    BTreeSet::from_iter(names).iter().map(|name| line(&format!("inputs.{name}"))).collect()
}

pub(crate) fn gate_name(gate: &Gate) -> String {
    format!("{}: {}", gate.node, gate.name)
}

/// Lists every gate of the whole plan that is not known to pass on a basis that the auditor accepts.
pub(crate) fn require_gates(bundle: &Verified, options: &Options, report: &mut Report) {
    let mut unmet = Vec::new();
    for gate in &report.gates {
        let value = gate.value.map_or("undefined".to_owned(), |value| value.to_string());
        let cause = match (&gate.exposed, &gate.undecided) {
            _ if !gate.passed => {
                format!("it failed: {} is {value}, and must be {}", gate.measure, gate.bound)
            }
            (Some(path), _) if !options.accept_exposed => format!("it is exposed: {path}"),
            (None, Some(path)) => {
                format!("a file is lacking to tell whether it is exposed: {path}")
            }
            _ if gate.basis == Basis::Recorded => "it could not be recomputed".to_owned(),
            _ if gate.asserted && !options.accept_asserted => {
                "it is asserted by a command or an input".to_owned()
            }
            _ if let Some(input) = gate.unsearched.as_ref().filter(|_| !options.accept_exposed) => {
                let name = input.trim_start_matches("inputs.");
                let (what, cure) = match report.references.contains_key(name) {
                    true => ("unread", "read it with --fetch"),
                    false => ("withheld", "give it with --supply"),
                };
                format!("the {what} {input} may repeat the scored rows; {cure}")
            }
            _ => continue,
        };
        unmet.push(Unmet { gate: gate_name(gate), cause: line(&cause) });
    }
    let (structure, known) = (&bundle.structure, unmet.len());
    let judged = BTreeSet::from_iter(report.gates.iter().map(|gate| &gate.node));
    for (index, node) in structure.graph.nodes.iter().enumerate() {
        let has_run = structure.planned.binary_search(&index).is_ok();
        let is_gate = node.outputs.values().any(|slot| slot.port_type == PortType::Gates);
        let cause = match (is_gate, has_run) {
            _ if judged.contains(&line(&node.name)) => continue,
            (true, true) => "it was not recomputed",
            (true, false) => "this partial run left it out",
            // Only the bundle's word says that it is no gate.
            (false, _) if node.declaration().is_none() => {
                "its kind is unknown here, and may be a gate"
            }
            (false, _) => continue,
        };
        unmet.push(Unmet { gate: line(&node.name), cause: cause.to_owned() });
        if is_gate {
            report.passed = report.passed.filter(|passed| !passed);
        }
    }
    if known == unmet.len() && report.gates.is_empty() {
        unmet.push(Unmet { gate: "gates".to_owned(), cause: "the plan has none".to_owned() });
    }
    report.unmet = unmet;
}
