use arbiter_audit::{Code, Outcome, Reason, Report, Status};
use arbiter_stage::{Level, Registry};

use crate::toys::{ORIGINAL, OTHER_WRITER, PANICKING, ROUNDING, UNAVAILABLE, audit, build};

fn result(report: &Report) -> (Outcome, Status) {
    (report.outcome, report.nodes[0].status)
}

#[test]
fn equal_values_in_other_bytes_pass_and_are_not_called_identical() {
    assert_eq!(
        result(&audit(&build::<ORIGINAL, false>(), Level::Results)),
        (Outcome::Verified, Status::Identical)
    );
    assert_eq!(
        result(&audit(&build::<OTHER_WRITER, false>(), Level::Results)),
        (Outcome::Verified, Status::SameValues)
    );
}

#[test]
fn a_model_may_be_within_tolerance_and_a_result_may_not() {
    let model = audit(&build::<ROUNDING, true>(), Level::Models);
    assert_eq!(result(&model), (Outcome::Incomplete, Status::WithinTolerance));
    assert!(model.nodes[0].detail.is_some());
    for level in [Level::Results, Level::Models] {
        assert_eq!(audit(&build::<ROUNDING, false>(), level).findings[0].code, Code::Differs);
    }
}

#[test]
fn a_kind_that_this_build_cannot_run_matters_only_at_its_own_level() {
    let registry = build::<UNAVAILABLE, true>();
    assert_eq!(
        result(&audit(&registry, Level::Results)),
        (Outcome::Verified, Status::InvariantsHold)
    );
    let report = audit(&registry, Level::Models);
    assert_eq!(
        (report.outcome, report.unchecked[0].reason),
        (Outcome::Incomplete, Reason::Unavailable)
    );
}

#[test]
fn an_unknown_kind_leaves_every_level_incomplete_with_no_finding() {
    for level in [Level::Bytes, Level::Results] {
        let report = audit(&Registry::default(), level);
        assert_eq!(
            result(&report),
            (Outcome::Incomplete, Status::Unchecked),
            "{:?}",
            report.findings
        );
        assert_eq!(
            report.unchecked.iter().map(|gap| gap.reason).collect::<Vec<_>>(),
            [Reason::UnknownKind]
        );
    }
}

#[test]
fn a_kind_that_panics_is_a_finding_and_the_audit_goes_on() {
    let report = audit(&build::<PANICKING, false>(), Level::Results);
    assert_eq!(report.findings.iter().map(|it| it.code).collect::<Vec<_>>(), [Code::RerunFailed]);
    assert_eq!(report.nodes[1].status, Status::Hashed);
}
