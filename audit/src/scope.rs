//! The closing account of an audit: what was checked, only hashed, and taken on trust.

use std::collections::BTreeSet;

use arbiter_artifacts::{Change, count};
use arbiter_bundle::names::{ENVIRONMENT, LOCK, RECEIPT, REPORT, SUMMARY};
use arbiter_bundle::{imported, pin};
use arbiter_stage::Level;

use crate::bases::{given_predictions, input_names};
use crate::report::{Anchor, Code, Report, Status, line, some_of};
use crate::{Verified, environment};

/// Notes the params and the inputs that are not the plan's own, and the commits that inputs came from.
pub(crate) fn note_changes(bundle: &Verified, report: &mut Report) {
    let (manifest, graph) = (bundle.manifest(), &bundle.structure.graph);
    let mut changed = Vec::new();
    for (name, default) in &graph.defaults {
        let change = Change::between("param", name, Some(default), graph.params.get(name));
        changed.extend(change.map(|it| format!("the run overrode the plan's default: {it}")));
    }
    let receipt = environment::receipt(&bundle.files, report);
    let commits = imported::commits(&receipt);
    for (name, input) in &manifest.inputs {
        let Some(Some(source)) = graph.inputs.get(name) else { continue };
        report.scope.trusted.extend(commits.get(name).map(|commit| {
            line(&format!("that input `{name}` is from commit {commit}, as the receipt says"))
        }));
        let file = format!("inputs/{name}");
        let is_pinned = pin::is_obeyed(source, input, bundle.files.intact.get(&file));
        let is_pinned =
            is_pinned.map_err(|it| report.find(Code::Unreadable, &file, it.to_string()));
        let is_given =
            receipt["given"].as_array().is_some_and(|all| all.iter().any(|it| it == name));
        changed.push(match is_pinned.unwrap_or_default() {
            Some(false) => {
                format!("input `{name}` was swapped: it is not the file that the plan pins")
            }
            _ if manifest.swapped.contains(name) => {
                format!("input `{name}` was swapped: it is not the plan's {source}")
            }
            None if is_given => {
                format!(
                    "the receipt says that input `{name}` was given in place of the plan's {source}"
                )
            }
            _ => continue,
        });
    }
    changed.iter().for_each(|text| report.note(text));
    report.scope.changed = changed.iter().map(|text| line(text)).collect();
}

/// Fills in the rest of the scope, once every check has been made.
pub(crate) fn describe(bundle: &Verified, report: &mut Report) {
    let has = |name: &&str| bundle.files.intact.contains_key(*name);
    let is_sound = |name: &&str| report.findings.iter().all(|it| it.subject != *name);
    let pages = [SUMMARY, REPORT].into_iter().filter(has).filter(is_sound);
    let (made, hashed): (Vec<_>, Vec<_>) = pages.partition(|name| report.remade.contains(name));
    let nodes = |is_meant: &dyn Fn(Status) -> bool| stages(bundle, report, is_meant);
    let listed = |names: &[&str]| (!names.is_empty()).then(|| names.join(" and "));
    let lock = if has(&LOCK) { " and the lock" } else { "" };
    let stamp = report.timestamp.as_ref();
    let checked = [
        Some(format!(
            "{} files by their digests; the manifest against the plan{lock}",
            report.files
        )),
        stamp.filter(|it| it.trusted).map(|it| format!("that the lock existed at {}", it.time)),
        nodes(&is_rerun).map(|(count, names)| format!("{count} rerun: {names}")),
        listed(&made).map(|names| format!("{names} regenerated")),
    ];
    let hashed = [
        nodes(&|it| it == Status::InvariantsHold)
            .map(|(count, names)| format!("{count} not rerun, and breaking no invariant: {names}")),
        nodes(&|it| it == Status::Hashed)
            .map(|(count, names)| format!("{count} not rerun: {names}")),
        listed(&hashed).map(|names| format!("{names} not regenerated")),
    ];

    let inputs = &bundle.manifest().inputs;
    let asserted = report.metrics.iter().filter(|metric| metric.asserted).count();
    let exposed = Vec::from_iter(report.exposures.iter().map(|it| &it.node));
    let scripts = BTreeSet::from_iter(report.metrics.iter().flat_map(|metric| &metric.scripts));
    let given = input_names(given_predictions(bundle).values().flatten());
    let account = Vec::from_iter([RECEIPT, ENVIRONMENT].into_iter().filter(has));
    let trusted_signers = || report.signers.iter().filter(|it| it.trusted_as.is_some());
    let is_signed = trusted_signers().any(|it| !it.unsigned.contains(&RECEIPT));
    let word = if is_signed { "the signer's word" } else { "under no signature that you trust" };
    let trusted = [
        (!inputs.is_empty())
            .then(|| format!("that the inputs are genuine: {}", some_of(inputs.keys()))),
        (asserted > 0)
            .then(|| format!("{} that a command or an input stated", count(asserted, "metric"))),
        (!exposed.is_empty()).then(|| {
            format!(
                "that labels which could reach the predictions went unused: {}",
                some_of(&exposed)
            )
        }),
        (!given.is_empty()).then(|| {
            format!("how the predictions were made that the plan was given: {}", some_of(&given))
        }),
        (!scripts.is_empty()).then(|| {
            format!("that these scripts measure what they claim to: {}", some_of(&scripts))
        }),
        listed(&account).map(|names| format!("how the run went, in {names}: {word}")),
        match stamp {
            Some(stamp) if stamp.trusted => None,
            Some(_) => Some("the lock's time stamp; --timestamp-root checks it".to_owned()),
            None => has(&LOCK).then(|| "when the lock was made".to_owned()),
        },
        match report.anchors[..] {
            [] => Some("that this is the run that was published".to_owned()),
            [Anchor::Lock] => Some("that these are the results that were published".to_owned()),
            _ => None,
        },
    ];
    let lines =
        |texts: &[Option<String>]| Vec::from_iter(texts.iter().flatten().map(|it| line(it)));
    report.scope.checked.splice(0..0, lines(&checked));
    for node in report.nodes.iter().filter(|node| node.status == Status::SpotChecked) {
        let Some(segments) = &node.segments else { continue };
        report.scope.checked.push(line(&format!("{}: {segments}", node.name)));
        let rest = count(segments.total - segments.replayed.len(), "other segment");
        report.scope.hashed.push(line(&format!("{}: {rest}", node.name)));
    }
    report.scope.hashed.splice(0..0, lines(&hashed));
    let unread = report.references.iter().map(|(input, address)| {
        line(&format!(
            "that {address} serves input `{input}`, which is bundled by reference and was not read; \
             --fetch checks it"
        ))
    });
    report.scope.trusted.splice(0..0, lines(&trusted).into_iter().chain(unread));
    settle_level(bundle, report);
}

/// Whether all of a node was computed again, and agreed.
fn is_rerun(status: Status) -> bool {
    match status {
        Status::Identical | Status::SameValues | Status::WithinTolerance => true,
        Status::SpotChecked
        | Status::InvariantsHold
        | Status::Hashed
        | Status::Superseded
        | Status::Unchecked
        | Status::Blocked
        | Status::Failed => false,
    }
}

/// A level is reached only if the run has nodes for it, and all of them were rerun.
fn settle_level(bundle: &Verified, report: &mut Report) {
    let level_of =
        |index| bundle.planned(index).declaration().map_or(Level::Results, |it| it.level);
    let nodes = report.nodes.iter().enumerate();
    let nodes = Vec::from_iter(nodes.map(|(index, it)| (level_of(index), it.status)));
    let is_reached = |level: &Level| {
        *level <= report.level
            && nodes.iter().all(|(of, status)| of > level || is_rerun(*status))
            && (*level == Level::Results || nodes.iter().any(|(of, _)| of == level))
    };
    let reached = [Level::Replay, Level::Models, Level::Results].into_iter().find(is_reached);
    let (asked, reached) = (report.level, reached.unwrap_or(Level::Bytes));
    let between = Vec::from_iter(nodes.iter().filter(|(of, _)| (*of > reached) && *of <= asked));
    let sampled = between.iter().filter(|(_, status)| *status == Status::SpotChecked).count();
    let left = between.iter().filter(|(_, status)| !is_rerun(*status)).count() - sampled;
    report.reached = reached;
    report.scope.shortfall = (reached < asked).then(|| match (between.len(), asked) {
        (0, Level::Models) => {
            "no model was run, as no node of the plan is for that level".to_owned()
        }
        (0, _) => "nothing was replayed, as no node of the plan is for that level".to_owned(),
        _ if left == 0 => {
            let passed = count(sampled, "node");
            format!("level `{asked}` was only sampled: {passed} passed a spot check")
        }
        (all, _) => {
            let spot = match sampled {
                0 => String::new(),
                _ => format!(" and spot-checked {sampled}"),
            };
            let all = count(all, "node");
            format!("level `{asked}` adds {all}, of which the audit skipped {left}{spot}")
        }
    });
}

/// The number of the nodes that are meant, and their stages: `4 nodes` and `fit (3), count`.
fn stages(
    bundle: &Verified,
    report: &Report,
    is_meant: &dyn Fn(Status) -> bool,
) -> Option<(String, String)> {
    const MOST: usize = 12;
    let nodes = bundle.manifest().nodes.iter().zip(&report.nodes);
    let nodes = Vec::from_iter(nodes.filter(|(_, it)| is_meant(it.status)).map(|(node, _)| node));
    let mut names = nodes.chunk_by(|one, other| one.stage == other.stage).map(|same| match same {
        [only] => only.name.clone(),
        _ => format!("{} ({})", same[0].stage, same.len()),
    });
    let first = Vec::from_iter(names.by_ref().take(MOST)).join(", ");
    let names = match names.count() {
        0 => first,
        rest => format!("{first} and {}", count(rest, "more stage")),
    };
    (!nodes.is_empty()).then(|| (count(nodes.len(), "node"), names))
}
