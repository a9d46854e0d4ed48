//! Reports as JUnit XML, which CI systems show.

use std::collections::BTreeMap;

use arbiter_artifacts::summary::Gate;
use quick_junit::{NonSuccessKind, Property, TestCase, TestCaseStatus, TestSuite};

use crate::bases::gate_name;
use crate::report::{Report, Status, line};

const NAME: &str = "arbiter audit";

/// Whether these are the bytes of an earlier [`junit`].
pub fn is_junit(bytes: &[u8]) -> bool {
    let (text, root) = (String::from_utf8_lossy(bytes), format!("<testsuites name=\"{NAME}\""));
    text.starts_with("<?xml") && text.lines().nth(1).is_some_and(|line| line.starts_with(&root))
}

/// One suite for each named audit: a failure for each finding, a skipped case for each thing that
/// could not be checked or was only hashed, and a passed case for each node that was rerun. An audit
/// that could not be made, given as its error message, is one case in error.
///
/// With `gates`, each gate is a case too, and a verdict that was not recomputed is a failure.
pub fn junit<'a>(
    audits: impl IntoIterator<Item = (&'a str, Result<&'a Report, &'a str>)>,
    gates: bool,
) -> Vec<u8> {
    let mut document = quick_junit::Report::new(NAME);
    for (name, audit) in audits {
        let name = text(&line(name));
        document.add_test_suite(
            audit.map_or_else(|error| unmade(&name, error), |report| suite(&name, report, gates)),
        );
    }
    document.to_string().expect("writing to memory cannot fail").into_bytes()
}

fn unmade(name: &str, error: &str) -> TestSuite {
    let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
    status.set_message(text(&line(error)));
    let mut suite = TestSuite::new(name);
    suite.add_test_case(TestCase::new("bundle", status));
    suite
}

/// XML forbids these two characters, which no other filter takes out.
fn text(text: &str) -> String {
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn suite(name: &str, report: &Report, gates: bool) -> TestSuite {
    let mut suite = TestSuite::new(name);
    let run = report.run.map(|run| run.to_string()).unwrap_or_default();
    let anchored = if report.anchors.is_empty() { "false" } else { "true" };
    let (level, outcome) = (report.level.to_string(), report.outcome.to_string());
    suite.add_properties([
        ("run", &*run),
        ("level", &*level),
        ("outcome", &*outcome),
        ("anchored", anchored),
        ("reached", &*report.reached.to_string()),
    ]);
    let shortfall = report.scope.shortfall.as_deref().map(|why| ("shortfall", why));
    let scope = || report.scope.lines().chain(shortfall).map(|(label, told)| (label, text(told)));
    suite.add_properties(scope().map(|(label, told)| Property::new(label, told)));
    suite.set_system_out(String::from_iter(scope().map(|(label, it)| format!("{label}: {it}\n"))));
    let case = |subject: &str, status| {
        let mut case = TestCase::new(text(subject), status);
        case.set_classname(name);
        case
    };
    let mut add = |subject: &str, status| {
        suite.add_test_case(case(subject, status));
    };
    let explained = |mut status: TestCaseStatus, code: String, message: &str| {
        status.set_type(code).set_message(text(message));
        status
    };
    let failure = |code: &str, message: &str| {
        explained(TestCaseStatus::non_success(NonSuccessKind::Failure), code.to_owned(), message)
    };
    for finding in &report.findings {
        add(&finding.subject, failure(&finding.code.to_string(), &finding.message));
    }
    for gap in &report.unchecked {
        add(
            &gap.subject,
            explained(TestCaseStatus::skipped(), gap.reason.to_string(), &gap.message),
        );
    }
    if report.findings.is_empty() && report.files > 0 {
        add(&format!("digests of {} files", report.files), TestCaseStatus::success());
    }
    for node in &report.nodes {
        let skipped =
            |why: &str| explained(TestCaseStatus::skipped(), node.status.to_string(), why);
        let status = match node.status {
            Status::Identical | Status::SameValues => TestCaseStatus::success(),
            Status::InvariantsHold => skipped("only hashed, and breaks no invariant; not rerun"),
            Status::SpotChecked => {
                skipped(&node.segments.as_ref().map(ToString::to_string).unwrap_or_default())
            }
            Status::Hashed => skipped("only hashed; not rerun"),
            Status::Blocked => skipped("not checked, because of a finding elsewhere"),
            // These are among the findings and the gaps.
            Status::WithinTolerance | Status::Superseded | Status::Unchecked | Status::Failed => {
                continue;
            }
        };
        add(&node.name, status);
    }
    if gates {
        let mut unmet = BTreeMap::from_iter(report.unmet.iter().map(|it| (&*it.gate, &*it.cause)));
        for gate in &report.gates {
            let value = gate.value.map_or("undefined".to_owned(), |value| value.to_string());
            let (name, Gate { measure, bound, basis, .. }) = (gate_name(gate), &gate.item);
            let status =
                unmet.remove(&*name).map_or_else(TestCaseStatus::success, |it| failure("gate", it));
            let mut case = case(&name, status);
            case.set_system_out(text(&line(&format!(
                "{measure} is {value}, and must be {bound}; {basis}"
            ))));
            suite.add_test_case(case);
        }
        for (gate, cause) in unmet {
            suite.add_test_case(case(gate, failure("gate", cause)));
        }
    }
    suite
}
