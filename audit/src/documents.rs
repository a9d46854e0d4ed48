//! Makes `summary.json` and `report.html` again, and takes the verdict from what was recomputed.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use arbiter_artifacts::lock;
use arbiter_artifacts::manifest::{Manifest, Output};
use arbiter_artifacts::summary::{FORMAT, Summary};
use arbiter_bundle::names::{REPORT, SUMMARY};
use arbiter_stage::{REPORTER, Reporter, RunView, StageError};
use serde_json::{Value, json};

use crate::artifacts::Absent;
use crate::bases::{has_same_numbers, judge, without_bases};
use crate::report::{Code, Reason, Report};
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
    /// A file without which the summary's bases may have come out otherwise.
    lacked: Option<Absent>,
    /// The withheld inputs among all such files, as `inputs.NAME`.
    wanted: BTreeSet<String>,
}

pub(crate) fn check(
    bundle: &Verified,
    reporter: &dyn Reporter,
    checked: &[Checked],
    report: &mut Report,
) {
    let recorded = make(bundle, bundle.manifest(), reporter, &[]);
    let is_corrected = checked.iter().any(|node| !node.corrected.is_empty());
    let corrected = is_corrected.then(|| make(bundle, bundle.manifest(), reporter, checked));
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
            fault(code, name, format!("it cannot be regenerated: {cause}"), report)
        }
        Unmade::Needs(Absent::Faulty) | Unmade::Failed(_) => {}
    };
    let [summary, page] = [SUMMARY, REPORT].map(|name| bundle.files.read(name, report));
    let lacks_a_kind = report.unchecked.iter().any(|gap| gap.reason == Reason::UnknownKind);

    let mut excused = None;
    match (summary, &recorded.summary) {
        (None, _) => {}
        (Some(_), Err(why)) => unmade(Code::Summary, SUMMARY, why, report),
        (Some(bytes), Ok(made)) => match parse(&bytes) {
            Err(cause) => report.find(Code::Summary, SUMMARY, format!("it is malformed: {cause}")),
            Ok(stated) if versions.iter().any(|it| it.summary.as_ref().ok() == Some(&stated)) => {
                report.remade.push(SUMMARY);
            }
            Ok(stated) => {
                let mut all = versions.iter().filter_map(|it| it.summary.as_ref().ok());
                let alike = all.find(|made| has_same_numbers(bundle, &stated, made));
                excused = alike.and(excuse(bundle, reporter, &stated, &recorded));
                let is_earlier = stated.format == 1;
                if let (Some((reason, why)), Some(made)) = (&excused, alike) {
                    if is_earlier && made.exposures.is_empty() {
                        // An earlier release gave no bases, and here it had nothing to warn of.
                        report.remade.push(SUMMARY);
                    } else {
                        report.leave(
                            *reason,
                            SUMMARY,
                            format!("its bases are not this audit's: {why}"),
                        );
                    }
                } else {
                    let bare = (is_earlier && alike.is_none()).then(|| without_bases(made, 1));
                    let how = difference("", &json!(stated), &json!(bare.as_ref().unwrap_or(made)));
                    fault(Code::Summary, SUMMARY, how, report);
                }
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
        (Some(_), Ok(_))
            if let Some((reason, why)) = excused.clone().filter(|it| it.0 != Reason::OtherCode) =>
        {
            report.leave(reason, REPORT, format!("it is unverified: {why}"));
        }
        (Some(bytes), Ok(made))
            if bundle.manifest().reporter == reporter.code() && excused.is_none() =>
        {
            let alike = made.bytes().zip(&bytes).take_while(|(one, other)| one == *other);
            let number = 1 + alike.filter(|(byte, _)| *byte == b'\n').count();
            report.find(
                Code::Page,
                REPORT,
                format!("from line {number} on, it is not the report that these results give"),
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
        (_, Err(Unmade::Needs(_))) => {
            // A withheld table must not hide what the rest still shows, such as a failed gate.
            let mut manifest = bundle.manifest().clone();
            for node in &mut manifest.nodes {
                node.outputs.retain(|_, it| {
                    !it.port_type.is_in_summary() || bundle.artifacts.require(&it.artifact).is_ok()
                });
            }
            if let Ok(summary) = make(bundle, &manifest, reporter, checked).summary {
                judge(bundle, checked, summary, None, report);
            }
        }
        _ => {}
    }
    for gate in &mut report.gates {
        gate.unsearched = gate.unread.iter().find(|name| recorded.wanted.contains(*name)).cloned();
    }
}

/// Why an honest summary may have other bases than this audit finds, if there is a reason.
fn excuse(
    bundle: &Verified,
    reporter: &dyn Reporter,
    stated: &Summary,
    made: &Made,
) -> Option<(Reason, String)> {
    let manifest = bundle.manifest();
    let other_code = (Reason::OtherCode, "other code made it".to_owned());
    if manifest.reporter != reporter.code() {
        return Some(other_code);
    }
    if stated.format != FORMAT {
        return None;
    }
    let nodes = || manifest.nodes.iter().enumerate().map(|(at, it)| (bundle.planned(at), it));
    if let Some((node, _)) = nodes().find(|(node, _)| node.declaration().is_none()) {
        return Some((Reason::UnknownKind, format!("this build has no kind `{}`", node.kind())));
    }
    match &made.lacked {
        Some(Absent::Withheld(file)) => {
            Some((Reason::Withheld, format!("it needs the withheld {file}")))
        }
        Some(Absent::Faulty) => {
            Some((Reason::Withheld, "it needs a file that has a finding".to_owned()))
        }
        None => {
            let mut kinds = nodes().filter(|(node, _)| node.command().is_none());
            kinds.any(|(node, it)| node.code != Some(it.recipe.code)).then_some(other_code)
        }
    }
}

fn parse(bytes: &[u8]) -> Result<Summary, String> {
    json::screen(bytes)?;
    serde_json::from_slice(bytes).map_err(|error| error.to_string())
}

/// Makes both documents, with the corrected outputs of `checked` in place of the recorded ones.
fn make(
    bundle: &Verified,
    manifest: &Manifest,
    reporter: &dyn Reporter,
    checked: &[Checked],
) -> Made {
    let mut instead = BTreeMap::new();
    for (node, checked) in bundle.manifest().nodes.iter().zip(checked) {
        instead
            .extend(checked.corrected.iter().map(|(port, path)| (&node.outputs[port].file, path)));
    }
    // The page may pass over a file that cannot be opened, so its success proves nothing.
    let (absent, wanted) = (Mutex::new(None), RefCell::new(BTreeSet::new()));
    let lacked = || lock(&absent);
    let open = |output: &Output| match (
        instead.get(&output.file),
        bundle.artifacts.require(&output.artifact),
    ) {
        (Some(path), _) => Ok((*path).clone()),
        (None, Ok(())) => bundle.path(&output.artifact),
        (None, Err(why)) => {
            *lacked() = Some(why);
            let input = output.file.strip_prefix("inputs/").and_then(|it| it.split('/').next());
            wanted.borrow_mut().extend(input.map(|name| format!("inputs.{name}")));
            Err(StageError::new("it is not at hand"))
        }
    };
    let view = RunView {
        id: bundle.id(),
        manifest,
        description: bundle.description(),
        outline: &bundle.outline(),
        open: &open,
    };
    let summary = contain(|| reporter.summary(&view));
    // It fails without a file whose numbers it lists. Any other serves only to find their bases.
    let evidence = lacked().take();
    let summary = summary.map_err(|failed| evidence.clone().map_or(failed, Unmade::Needs));
    let page = summary
        .as_ref()
        .map_err(Unmade::clone)
        .and_then(|summary| contain(|| reporter.page(&view, summary)));
    let page = lacked().take().map_or(page, |why| Err(Unmade::Needs(why)));
    Made { summary, page, lacked: evidence, wanted: wanted.take() }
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
