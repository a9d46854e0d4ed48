//! Makes `summary.json` and `report.html` again, and takes the verdict from what was recomputed.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use arbiter_artifacts::manifest::Output;
use arbiter_artifacts::summary::{Gate, Metric, Summary};
use arbiter_bundle::names::{REPORT, SUMMARY};
use arbiter_stage::{REPORTER, Reporter, RunView, StageError};
use serde_json::{Value, json};

use crate::artifacts::Absent;
use crate::report::{Basis, Code, Judged, Reason, Report, line};
use crate::rerun::Checked;
use crate::rerun::Verdict;
use crate::{Verified, json};

/// Why a document could not be made.
#[derive(Clone)]
enum Unmade {
    Needs(Absent),
    Failed(String),
}

/// The two documents, as one set of outputs gives them.
struct Made {
    summary: Result<Summary, Unmade>,
    page: Result<String, Unmade>,
}

pub(crate) fn check(
    bundle: &Verified,
    reporter: &dyn Reporter,
    checked: &[Checked],
    report: &mut Report,
) {
    let recorded = make(bundle, reporter, &[]);
    let is_corrected = checked.iter().any(|node| !node.corrected.is_empty());
    let corrected = is_corrected.then(|| make(bundle, reporter, checked));
    // A document that shows the true values is not at fault, and nor is one true to a forged output.
    let versions: Vec<&Made> = [&recorded].into_iter().chain(&corrected).collect();
    let any_fault = checked.iter().any(|node| matches!(node.verdict, Verdict::Fails(..)));
    let errata = bundle.revisions.errata(REPORTER, bundle.manifest().reporter);
    let fault = |code, name: &str, how: String, report: &mut Report| match &errata {
        Some(errata) => report.leave(Reason::Superseded, name, format!("{errata} Here {how}")),
        None => report.find(code, name, how),
    };
    let unmade = |code, name: &str, why: &Unmade, report: &mut Report| match why {
        Unmade::Needs(Absent::Withheld(file)) => {
            report.leave(Reason::Withheld, name, format!("it needs the withheld {file}"));
        }
        Unmade::Failed(cause) if !any_fault => {
            fault(code, name, format!("it cannot be made again: {cause}"), report)
        }
        Unmade::Needs(Absent::Faulty) | Unmade::Failed(_) => {}
    };
    let [summary, page] = [SUMMARY, REPORT].map(|name| bundle.files.read(name, report));
    let lacks_a_kind = report.unchecked.iter().any(|gap| gap.reason == Reason::UnknownKind);

    match (summary, &recorded.summary) {
        (None, _) => {}
        (Some(_), Err(why)) => unmade(Code::Summary, SUMMARY, why, report),
        (Some(bytes), Ok(made)) => match parse(&bytes) {
            Err(cause) => report.find(Code::Summary, SUMMARY, format!("it is malformed: {cause}")),
            Ok(stated) if versions.iter().any(|it| it.summary.as_ref().ok() == Some(&stated)) => {
                report.remade.push(SUMMARY);
            }
            Ok(stated) => {
                fault(Code::Summary, SUMMARY, difference("", &json!(stated), &json!(made)), report)
            }
        },
    }
    match (page, &recorded.page) {
        (None, _) => {}
        (Some(_), Err(why)) => unmade(Code::Page, REPORT, why, report),
        (Some(bytes), Ok(_))
            if versions
                .iter()
                .any(|it| it.page.as_ref().is_ok_and(|page| page.as_bytes() == bytes)) =>
        {
            report.remade.push(REPORT)
        }
        (Some(_), Ok(_)) if lacks_a_kind => {
            report.leave(Reason::UnknownKind, REPORT, "it describes a kind that this build lacks");
        }
        (Some(bytes), Ok(made)) if bundle.manifest().reporter == reporter.code() => {
            let alike = made.bytes().zip(&bytes).take_while(|(one, other)| one == *other);
            let number = 1 + alike.filter(|(byte, _)| *byte == b'\n').count();
            report.find(
                Code::Page,
                REPORT,
                format!("from line {number} on, it is not the page that these results give"),
            );
        }
        (Some(_), Ok(_)) => {
            let message =
                "it is unverified: other code drew it; `arbiter report` draws one from the tables";
            report.leave(Reason::OtherCode, REPORT, message);
        }
    }
    match (corrected.map(|it| it.summary), recorded.summary) {
        (Some(Ok(today)), recorded) => judge(bundle, checked, today, recorded.ok(), report),
        (None, Ok(summary)) => judge(bundle, checked, summary, None, report),
        _ => {}
    }
}

fn parse(bytes: &[u8]) -> Result<Summary, String> {
    json::screen(bytes)?;
    serde_json::from_slice(bytes).map_err(|error| error.to_string())
}

/// Makes both documents, with the corrected outputs of `checked` in place of the recorded ones.
fn make(bundle: &Verified, reporter: &dyn Reporter, checked: &[Checked]) -> Made {
    let mut instead = BTreeMap::new();
    for (node, checked) in bundle.manifest().nodes.iter().zip(checked) {
        instead
            .extend(checked.corrected.iter().map(|(port, path)| (&node.outputs[port].file, path)));
    }
    // The reporter may pass over a file that it cannot open, so its success proves nothing.
    let absent = Mutex::new(None);
    let lacked = || absent.lock().unwrap_or_else(PoisonError::into_inner);
    let open = |output: &Output| match (
        instead.get(&output.file),
        bundle.artifacts.require(&output.artifact),
    ) {
        (Some(path), _) => Ok((*path).clone()),
        (None, Ok(())) => bundle.path(&output.artifact),
        (None, Err(why)) => {
            *lacked() = Some(why);
            Err(StageError::new("it is not at hand"))
        }
    };
    let view = RunView {
        id: bundle.id(),
        manifest: bundle.manifest(),
        description: bundle.description(),
        outline: &bundle.outline(),
        open: &open,
    };
    let summary = contain(|| reporter.summary(&view));
    let summary = lacked().take().map_or(summary, |why| Err(Unmade::Needs(why)));
    let page = summary
        .as_ref()
        .map_err(Unmade::clone)
        .and_then(|summary| contain(|| reporter.page(&view, summary)));
    let page = lacked().take().map_or(page, |why| Err(Unmade::Needs(why)));
    Made { summary, page }
}

fn contain<T>(work: impl FnOnce() -> Result<T, StageError>) -> Result<T, Unmade> {
    StageError::contain(work).map_err(|error| Unmade::Failed(error.to_string()))
}

/// Says where two unequal documents first part.
fn difference(place: &str, stated: &Value, made: &Value) -> String {
    match (stated, made) {
        (Value::Object(stated), Value::Object(made)) => {
            let label =
                |key: &str| made.get(key).and_then(Value::as_str).filter(|_| !place.is_empty());
            let owner: Vec<&str> = ["node", "name"].into_iter().filter_map(label).collect();
            let place = if owner.is_empty() {
                place.to_owned()
            } else {
                format!("{place} {}:", owner.join(" "))
            };
            if let Some(key) =
                made.keys().chain(stated.keys()).find(|key| stated.get(*key) != made.get(*key))
            {
                let [stated, made] = [stated, made].map(|map| map.get(key).unwrap_or(&Value::Null));
                return difference(format!("{place} {key}").trim(), stated, made);
            }
        }
        (Value::Array(stated), Value::Array(made)) => {
            if stated.len() != made.len() {
                return format!(
                    "{place} has {} entries, and the outputs give {}",
                    stated.len(),
                    made.len()
                );
            }
            if let Some((stated, made)) =
                stated.iter().zip(made).find(|(stated, made)| stated != made)
            {
                return difference(place, stated, made);
            }
        }
        _ => {}
    }
    format!("{place} is {stated}, and the outputs give {made}")
}

/// Marks what each number rests on, and gives the verdict if every gate was recomputed.
/// `recorded` is the summary of the bundle's own outputs, where reruns gave others.
fn judge(
    bundle: &Verified,
    checked: &[Checked],
    summary: Summary,
    recorded: Option<Summary>,
    report: &mut Report,
) {
    report.recorded_passed = recorded.as_ref().and_then(|it| it.passed);
    let (metrics, gates) = recorded.map(|it| (it.metrics, it.gates)).unwrap_or_default();
    let metrics = metrics.into_iter().map(printable_metric);
    let metrics: BTreeMap<_, _> =
        metrics.map(|it| ((it.node.clone(), it.name.clone()), it)).collect();
    let gates = gates.into_iter().map(printable_gate);
    let gates: BTreeMap<_, _> = gates.map(|it| ((it.node.clone(), it.name.clone()), it)).collect();
    let nodes = bundle.manifest().nodes.iter().zip(checked);
    let recomputed: BTreeMap<&str, bool> =
        nodes.map(|(node, it)| (node.name.as_str(), it.is_recomputed)).collect();
    let is_recomputed = |node: &str| recomputed.get(node) == Some(&true);
    for metric in summary.metrics {
        let basis = match (metric.asserted, is_recomputed(&metric.node)) {
            (true, _) => Basis::Asserted,
            (false, true) => Basis::Recomputed,
            (false, false) => Basis::Recorded,
        };
        let item = printable_metric(metric);
        let recorded =
            metrics.get(&(item.node.clone(), item.name.clone())).filter(|it| **it != item);
        report.metrics.push(Judged { recorded: recorded.cloned(), item, basis });
    }
    for gate in summary.gates {
        let basis = match (is_recomputed(&gate.node), gate.asserted) {
            (false, _) => Basis::Recorded,
            (true, true) => Basis::Asserted,
            (true, false) => Basis::Recomputed,
        };
        let item = printable_gate(gate);
        let recorded = gates.get(&(item.node.clone(), item.name.clone())).filter(|it| **it != item);
        report.gates.push(Judged { recorded: recorded.cloned(), item, basis });
    }
    report.passed =
        summary.passed.filter(|_| report.gates.iter().all(|gate| gate.basis != Basis::Recorded));
}

fn printable_metric(metric: Metric) -> Metric {
    let note = metric.note.as_deref().map(line);
    Metric { node: line(&metric.node), name: line(&metric.name), note, ..metric }
}

fn printable_gate(gate: Gate) -> Gate {
    let [node, name, measure, bound] =
        [&gate.node, &gate.name, &gate.measure, &gate.bound].map(|text| line(text));
    Gate { node, name, measure, bound, ..gate }
}
