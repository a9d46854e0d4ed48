//! An audit's report as text.

use std::collections::BTreeMap;

use arbiter_audit::{Anchor, Basis, Outcome, Reason, Report, Status};
use arbiter_bundle::signatures::Cover;
use arbiter_bundle::withheld;
use arbiter_stage::Level;

use super::exposure;
use super::results::{caveats, gate_name, has_several_nodes};
use crate::print;

/// What was audited and checked, the verdict, what is wrong, and last how the audit came out.
pub(super) fn text(bundle: &str, report: &Report, anchor_given: bool) -> String {
    let mut facts = vec![("bundle", bundle.to_owned())];
    facts.extend(report.name.clone().map(|name| ("plan", name)));
    facts.extend(report.run.map(|run| ("run", run.to_string())));
    if !report.targets.is_empty() {
        facts.push((
            "partial",
            format!("only {} and what that reads was run", report.targets.join(", ")),
        ));
    }
    facts.push(("anchor", anchors(report, anchor_given)));
    facts.extend(report.signers.iter().map(|signer| {
        let trust = signer
            .trusted_as
            .as_ref()
            .map_or("not a key that you trust".to_owned(), |name| format!("trusted as {name}"));
        let covered = match signer.covers {
            Cover::Bundle => "every file",
            Cover::Statement => "the manifest, the files that it lists, the summary, the report",
            Cover::Manifest => "the manifest and the files that it lists",
        };
        let rest = match signer.unsigned.join(", ") {
            none if none.is_empty() => none,
            rest => format!(", but not {rest}"),
        };
        ("signed", format!("{}, {trust}; it covers {covered}{rest}", signer.fingerprint))
    }));
    facts.extend(report.timestamp.as_ref().map(|stamp| {
        let (time, authority) = (&stamp.time, &stamp.authority);
        let text = match stamp.trusted {
            true => format!("the lock existed at {time}, by the word of {authority}"),
            false => format!("it claims {time} and {authority}, which no root confirms"),
        };
        ("stamp", text)
    }));
    facts.push(("files", format!("{} intact", report.files)));
    facts.extend(
        tally(report.nodes.iter().map(|node| node.status), status).map(|text| ("nodes", text)),
    );
    // The closing lines have the spot checks.
    let others = report.nodes.iter().filter(|node| node.status != Status::SpotChecked);
    facts.extend(others.filter_map(|node| {
        Some(("segments", format!("{}: {}", node.name, node.segments.as_ref()?)))
    }));
    let bases = report.metrics.iter().map(|metric| basis(metric.basis));
    facts.extend(tally(bases, |words| words).map(|text| ("metrics", text)));
    let notes = report.notes.iter().filter(|note| !report.scope.changed.contains(note));
    facts.extend(notes.map(|note| ("note", note.clone())));

    let mut sections = vec![lines(facts.iter().map(|(label, text)| format!("{label:9}{text}")))];
    sections.extend([changed_metrics(report), exposure::text(&report.exposures), verdict(report)]);
    sections.push(unchecked(report));
    sections.push(lines(
        report
            .findings
            .iter()
            .map(|it| format!("finding[{}]: {}: {}", it.code, it.subject, it.message)),
    ));
    let scope = report.scope.lines().map(|(label, text)| format!("{label:16}{text}"));
    sections.push(lines(scope.chain([outcome(report)])));
    sections.retain(|section| !section.is_empty());
    sections.join("\n\n")
}

/// A line for each thing that was not checked, or one line for all of the many that are withheld.
fn unchecked(report: &Report) -> String {
    let hidden = report.unchecked.iter().filter(|gap| gap.reason == Reason::Withheld);
    let subjects = Vec::from_iter(hidden.map(|gap| gap.subject.as_str()));
    let grouped = withheld::grouped(subjects.iter().copied());
    let is_grouped = grouped.len() < subjects.len();
    let listed = report.unchecked.iter().filter(|it| !is_grouped || it.reason != Reason::Withheld);
    let listed = listed.map(|gap| {
        let label = match gap.reason {
            Reason::Superseded => "superseded",
            Reason::WithinTolerance => "within tolerance",
            _ => "not checked",
        };
        format!("{label}: {}: {}", gap.subject, gap.message)
    });
    let rest = is_grouped.then(|| {
        format!("not checked: these are withheld, or need a withheld file: {}", grouped.join(", "))
    });
    lines(rest.into_iter().chain(listed))
}

fn lines(lines: impl Iterator<Item = String>) -> String {
    lines.collect::<Vec<_>>().join("\n")
}

/// `9 this, 2 that`; nothing if there are no items.
fn tally<T: Ord>(
    items: impl Iterator<Item = T>,
    words: impl Fn(T) -> &'static str,
) -> Option<String> {
    let mut counts = BTreeMap::<T, usize>::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    let parts: Vec<String> =
        counts.into_iter().map(|(item, count)| format!("{count} {}", words(item))).collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

fn anchors(report: &Report, given: bool) -> String {
    let words = |anchor: &Anchor| match anchor {
        Anchor::Run => "the expected run id",
        Anchor::Lock => "the expected lock",
        _ => "a trusted signature",
    };
    match report.anchors.iter().map(words).collect::<Vec<_>>() {
        none if none.is_empty() && given => "none that you gave is confirmed".to_owned(),
        none if none.is_empty() => {
            "unanchored; --expect, --expect-lock or --trust ties it to what was published"
                .to_owned()
        }
        anchors => anchors.join(", "),
    }
}

fn status(status: Status) -> &'static str {
    match status {
        Status::Identical => "rerun to the same bytes",
        Status::SameValues => "rerun to the same values",
        Status::SpotChecked => "spot-checked",
        Status::WithinTolerance => "rerun within tolerance",
        Status::InvariantsHold => "not rerun, with their invariants holding",
        Status::Hashed => "only hashed",
        Status::Superseded => "superseded",
        Status::Blocked => "behind a finding",
        Status::Failed => "with a finding",
        _ => "not checked",
    }
}

fn basis(basis: Basis) -> &'static str {
    match basis {
        Basis::Recomputed => "recomputed",
        Basis::Exposed => "exposed",
        Basis::Asserted => "asserted by a command or an input",
        Basis::Recorded => "as recorded, not recomputed",
    }
}

/// The metrics whose recomputed values are not the recorded ones.
fn changed_metrics(report: &Report) -> String {
    const MOST: usize = 20;
    let changed = report.metrics.iter().filter_map(|metric| {
        let (now, recorded) = (&metric.item, metric.recorded.as_ref()?);
        let values = [now.value, recorded.value].map(print::number);
        let row = [[now.node.clone(), now.name.clone()], values].concat();
        (now.value != recorded.value).then_some(row)
    });
    let mut rows = vec![["node", "metric", "recomputed", "recorded"].map(str::to_owned).to_vec()];
    rows.extend(changed);
    let count = rows.len() - 1;
    rows.truncate(MOST + 1);
    match count {
        0 => String::new(),
        1..=MOST => format!("Metrics that differ:\n{}", print::rows(&rows)),
        _ => format!(
            "{MOST} of {count} metrics that differ (--json has all):\n{}",
            print::rows(&rows)
        ),
    }
}

fn verdict(report: &Report) -> String {
    let word = |passed| if passed { "passed" } else { "failed" };
    let (all, met) =
        (report.gates.len(), report.gates.iter().filter(|gate| gate.item.passed).count());
    let mut title = match report.passed {
        _ if all == 0 => return String::new(),
        Some(passed) => format!("Verdict: {} ({met} of {all} criteria met)", word(passed)),
        None => "Verdict: it could not be recomputed".to_owned(),
    };
    title += &super::results::doubts(report.gates.iter().map(|gate| &gate.item));
    if let Some(recorded) = report.recorded_passed {
        title += &format!("; as recorded, it {}", word(recorded));
    }
    let several = has_several_nodes(report.gates.iter().map(|gate| &gate.item));
    let rows = report.gates.iter().map(|gate| {
        let (item, mut basis) = (&gate.item, basis(gate.basis).to_owned());
        if let Some(recorded) = &gate.recorded {
            let (value, outcome) = (print::number(recorded.value), word(recorded.passed));
            basis += &format!("; recorded {value}, {outcome}");
        }
        let mut measure = item.measure.clone() + caveats(item).as_str();
        if !gate.given.is_empty() {
            measure +=
                &format!("; predictions given, not made by the plan: {}", gate.given.join(", "));
        }
        if !gate.unread.is_empty() {
            measure += &format!("; not read: {}", gate.unread.join(", "));
        }
        vec![
            word(item.passed).to_owned(),
            gate_name(item, several),
            print::number(item.value),
            item.bound.clone(),
            basis,
            measure,
        ]
    });
    format!("{title}\n{}", print::rows(&rows.collect::<Vec<_>>()))
}

fn outcome(report: &Report) -> String {
    let level = report.level;
    match report.outcome {
        Outcome::Failed => format!(
            "Audit failed at level {level}: {}",
            print::count(report.findings.len(), "finding")
        ),
        Outcome::Incomplete => {
            let only_drawings = report.unchecked.iter().all(|gap| gap.reason == Reason::OtherCode);
            let cure = if report.unchecked.iter().any(|gap| gap.reason == Reason::Machine) {
                "; this machine failed, so check TMPDIR, `ulimit -n` and permissions, and audit again"
            } else if only_drawings {
                "; `--accept other_code` allows that"
            } else {
                ""
            };
            format!(
                "Audit incomplete at level {level}: no finding, but {} could not be checked{cure}",
                print::count(report.unchecked.len(), "thing"),
            )
        }
        Outcome::Verified => {
            let mut statuses = report.nodes.iter().map(|node| node.status);
            let only_hashed =
                statuses.all(|it| matches!(it, Status::Hashed | Status::InvariantsHold));
            let caveats = [
                (report.anchors.is_empty(), ", unanchored"),
                (!report.targets.is_empty(), ", as a partial run"),
                (report.passed == Some(false), "; the study's verdict is \"failed\""),
                (!report.unchecked.is_empty(), "; what other code drew is unverified"),
                (report.exposures.iter().any(|it| !it.undecided), "; some scores are exposed"),
                (
                    level == Level::Bytes,
                    "; no number was recomputed, nor the summary or the report",
                ),
                (level > Level::Bytes && only_hashed, "; no node was rerun"),
            ];
            let caveats: String =
                caveats.iter().filter(|(holds, _)| *holds).map(|(_, text)| *text).collect();
            let shortfall = report.scope.shortfall.as_ref().map(|why| format!("; {why}"));
            format!(
                "Audit verified at level {}{caveats}{}",
                report.reached,
                shortfall.unwrap_or_default()
            )
        }
    }
}
