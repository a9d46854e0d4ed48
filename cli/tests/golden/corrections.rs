//! A later build with one kind changed, and what it makes of today's stores and bundles.

use std::collections::BTreeSet;
use std::fs;
use std::sync::{Arc, LazyLock};

use arbiter_artifacts::Params;
use arbiter_artifacts::checkpoint::Checkpoint;
use arbiter_artifacts::table::Table;
use arbiter_audit::{Code, Reason, Report, Status, junit};
use arbiter_stage::{
    Amendment, Comparison, Configured, Context, Declaration, History, Kind, Level, MetricRow,
    Phase, PortType, Ports, REPORTER, Registry, Revisions, Stage, StageError,
};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tempfile::TempDir;

use crate::cases::{Case, audit};
use crate::due;

const COMMENT: u8 = 0;
const LARGER_ERRORS: u8 = 1;
const NO_ERRORS: u8 = 2;
const ONE_MORE_OUTPUT: u8 = 3;
const OTHER_PARTS: u8 = 4;
const LEAKING_PARTS: u8 = 5;
const ONE_MORE_FIELD: u8 = 6;
const LAST_BIT: u8 = 7;

const SENTENCE: &str = "It understated every error.";
const ERRATUM: &[(&str, usize, Amendment)] =
    &[("score.regression", 1, Amendment::Erratum(SENTENCE))];

/// A built-in kind after one edit to its sources.
struct Edited<const EDIT: u8>(Arc<dyn Configured>);

impl<const EDIT: u8> Edited<EDIT> {
    fn original() -> &'static Kind {
        static BUILT_IN: LazyLock<Registry> = LazyLock::new(arbiter_cli::registry);
        BUILT_IN.get(Self::DECLARATION.name).unwrap()
    }
}

impl<const EDIT: u8> Stage for Edited<EDIT> {
    const DECLARATION: Declaration = match EDIT {
        OTHER_PARTS | LEAKING_PARTS => {
            Declaration::new("table.split", Phase::Data, Level::Results, "edited")
                .names_group("group")
        }
        ONE_MORE_FIELD => {
            Declaration::new("model.denoiser", Phase::Model, Level::Results, "edited")
        }
        LAST_BIT => Declaration::new("train", Phase::Training, Level::Replay, "edited").on_device(),
        _ => Declaration::new("score.regression", Phase::Report, Level::Results, "edited"),
    };

    fn ports(&self) -> Ports {
        match EDIT {
            ONE_MORE_OUTPUT => self.0.ports().output("residuals", PortType::File),
            _ => self.0.ports(),
        }
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        self.0.run(context)?;
        let file = |port| context.output(port).unwrap();
        match EDIT {
            LARGER_ERRORS | NO_ERRORS => {
                let mut rows = MetricRow::from_table(&Table::read(file("metrics"))?)?;
                let error = if EDIT == NO_ERRORS { 0.0 } else { 20.0 };
                *rows.iter_mut().find(|row| row.name == "mae").unwrap() =
                    MetricRow::new("mae", error);
                MetricRow::write(&rows, file("metrics"))?;
            }
            ONE_MORE_OUTPUT => fs::write(file("residuals"), "")?,
            OTHER_PARTS | LEAKING_PARTS => {
                let [train, test] = ["train", "test"].map(|port| fs::read(file(port)).unwrap());
                fs::write(file("test"), &train)?;
                fs::write(file("train"), if EDIT == OTHER_PARTS { test } else { train })?;
            }
            ONE_MORE_FIELD | LAST_BIT => {
                let mut checkpoint = Checkpoint::read(file("checkpoint"))?;
                if EDIT == ONE_MORE_FIELD {
                    checkpoint.header.architecture["norm"] = "layer".into();
                } else {
                    let weight = &mut checkpoint.tensors.values_mut().next().unwrap().values[0];
                    *weight = weight.next_up();
                }
                checkpoint.write(file("checkpoint"))?;
            }
            _ => {}
        }
        Ok(())
    }

    fn check(&self, context: &Context) -> Result<Vec<String>, StageError> {
        if EDIT == LEAKING_PARTS { Ok(Vec::new()) } else { self.0.check(context) }
    }

    fn compare(
        &self,
        port: &str,
        recorded: &std::path::Path,
        rerun: &std::path::Path,
    ) -> Result<Option<Comparison>, StageError> {
        self.0.compare(port, recorded, rerun)
    }
}

impl<const EDIT: u8> Serialize for Edited<EDIT> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.params().serialize(serializer)
    }
}

impl<'de, const EDIT: u8> Deserialize<'de> for Edited<EDIT> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Self::original().configure(&Params::deserialize(deserializer)?).unwrap()))
    }
}

impl<const EDIT: u8> JsonSchema for Edited<EDIT> {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Edited".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        Self::original().schema().clone().try_into().unwrap()
    }
}

/// A build with the edit, to which the revisions in `case` are the first. Nothing is regenerated.
fn edited<const EDIT: u8>(
    case: &Case,
    amendments: &'static [(&str, usize, Amendment)],
) -> Registry {
    let edited = Kind::of::<Edited<EDIT>>();
    let mut kinds: Vec<Kind> =
        [arbiter_tables::kinds(), arbiter_scores::kinds(), arbiter_report::kinds()]
            .into_iter()
            .flatten()
            .filter(|kind| kind.declaration().name != edited.declaration().name)
            .collect();
    kinds.push(edited);
    let manifest = case.manifest().unwrap();
    let codes = manifest.nodes.iter().map(|node| (node.recipe.kind.as_str(), node.recipe.code));
    let first = |code| History { revisions: vec![code], sources: BTreeSet::new() };
    let codes = codes.chain([(REPORTER, manifest.reporter)]);
    let histories = codes.map(|(kind, code)| (kind.to_owned(), first(code))).collect();
    Registry::default().with(kinds).with_revisions(Revisions { kinds: histories, amendments })
}

fn regenerated(registry: Registry) -> Registry {
    let revisions = due(&registry);
    registry.with_revisions(revisions)
}

fn tables() -> Case {
    Case::named("tables")
}

/// What `auditor` makes of the bundle that `author` gives.
fn audit_of(author: &Registry, auditor: &Registry) -> Report {
    let folder = TempDir::new().unwrap();
    tables().run(author, &folder.path().join("store"), Some(folder.path().join("bundle")));
    audit(&folder.path().join("bundle"), auditor, Level::Results)
}

fn nodes_with(report: &Report, status: Status) -> Vec<&str> {
    report.nodes.iter().filter(|node| node.status == status).map(|node| &*node.name).collect()
}

const HEIGHTS: [&str; 2] = ["heights[seed=1]", "heights[seed=2]"];

#[test]
fn an_edit_reruns_its_kind_until_it_is_regenerated_and_a_new_revision_always_does() {
    let (case, store) = (tables(), TempDir::new().unwrap());
    let executed = |registry: &Registry| case.run(registry, store.path(), None);
    let released = regenerated(arbiter_cli::registry());
    let after_the_edit =
        || edited::<COMMENT>(&case, &[]).with_revisions(released.revisions().clone());
    executed(&released);
    assert!(executed(&regenerated(after_the_edit())).is_empty());
    assert_eq!(executed(&after_the_edit()), HEIGHTS);
    assert_eq!(executed(&regenerated(edited::<COMMENT>(&case, ERRATUM))), HEIGHTS);
}

#[test]
fn a_kind_keeps_its_revision_only_while_all_the_sources_that_it_runs_are_listed() {
    let [own, family, stranger, code] = ["own", "family", "stranger", "code"]
        .map(|it| arbiter_artifacts::Digest::of(it.as_bytes()));
    let history = History { revisions: vec![code], sources: [own, family].into() };
    let revisions = Revisions { kinds: [("train".to_owned(), history)].into(), amendments: &[] };
    assert_eq!(revisions.code("train", &[own, family].into()), code);
    assert_eq!(revisions.code("train", &[own].into()), code);
    assert_eq!(revisions.code("custom", &[own].into()), own);
    let unlisted =
        [[own, stranger], [family, stranger]].map(|it| revisions.code("train", &it.into()));
    assert_eq!(BTreeSet::from([code, own, stranger, unlisted[0], unlisted[1]]).len(), 5);
}

#[test]
fn a_changed_result_is_refused_until_it_has_an_erratum() {
    let case = tables();
    assert_eq!(case.changes(&edited::<COMMENT>(&case, &[])), [""; 0]);
    for excuse in [&[][..], &[("score.regression", 1, Amendment::Appearance)]] {
        let changes = case.changes(&edited::<LARGER_ERRORS>(&case, excuse));
        assert_eq!(changes.len(), 2, "{changes:?}");
        assert!(changes.iter().all(|change| change.contains("(`score.regression`)")));
    }
    assert_eq!(case.changes(&edited::<LARGER_ERRORS>(&case, ERRATUM)), [""; 0]);
}

#[test]
fn the_last_bit_of_one_trained_weight_is_a_changed_result() {
    let case = Case::named("diffusion");
    let changes = case.changes(&edited::<LAST_BIT>(&case, &[]));
    assert!(changes.iter().any(|it| it.contains("(`train`): a rerun is close")), "{changes:?}");
}

#[test]
fn an_honest_bundle_of_a_corrected_kind_is_superseded_with_both_verdicts() {
    let corrected = regenerated(edited::<LARGER_ERRORS>(&tables(), ERRATUM));
    let report = audit(&tables().bundle(), &corrected, Level::Results);
    assert_eq!(report.outcome.exit_code(), 3, "{:?}", report.findings);
    assert_eq!(nodes_with(&report, Status::Superseded), HEIGHTS);
    assert_eq!(report.unchecked.len(), 2);
    for gap in &report.unchecked {
        assert!(gap.reason == Reason::Superseded && gap.message.contains(SENTENCE), "{gap:?}");
    }
    assert_eq!((report.passed, report.recorded_passed), (Some(false), Some(true)));
    let (today, recorded) = (&report.gates[0].item, report.gates[0].recorded.as_ref().unwrap());
    assert!(today.value == Some(20.0) && !today.passed && recorded.passed);
    let changed = report.metrics.iter().filter(|metric| metric.recorded.is_some());
    assert_eq!(changed.map(|metric| metric.item.value).collect::<Vec<_>>(), [Some(20.0); 2]);
    let xml = String::from_utf8(junit([("tables", Ok(&report))], false)).unwrap();
    assert_eq!(xml.matches("type=\"superseded\"").count(), 2);
    assert!(xml.contains("failures=\"0\"") && xml.matches("\"heights[seed=1]\"").count() == 1);
}

#[test]
fn a_forged_number_never_passes_whatever_revision_it_claims() {
    let case = tables();
    let claims_the_first = regenerated(edited::<NO_ERRORS>(&case, &[]));
    let claims_the_second = regenerated(edited::<NO_ERRORS>(&case, ERRATUM));
    let claims_no_revision = edited::<NO_ERRORS>(&case, &[]);
    let first = regenerated(edited::<COMMENT>(&case, &[]));
    let second = regenerated(edited::<LARGER_ERRORS>(&case, ERRATUM));
    for (forger, auditor, code) in [
        (&claims_the_first, &first, 1),
        (&claims_the_first, &second, 3),
        (&claims_the_second, &first, 1),
        (&claims_the_second, &second, 1),
        (&claims_no_revision, &second, 1),
    ] {
        assert_eq!(audit_of(forger, auditor).outcome.exit_code(), code);
    }
}

#[test]
fn below_a_superseded_split_the_recorded_tables_count_and_must_not_leak() {
    let erratum = &[("table.split", 1, Amendment::Erratum("It swapped two parts."))];
    let corrected = regenerated(edited::<OTHER_PARTS>(&tables(), erratum));
    let report = audit(&tables().bundle(), &corrected, Level::Results);
    assert_eq!(report.outcome.exit_code(), 3, "{:?}", report.findings);
    assert_eq!(
        nodes_with(&report, Status::Superseded),
        ["split[seed=1]", "split[seed=2]", "by_site", "by_guess"]
    );
    assert!(nodes_with(&report, Status::Identical).contains(&HEIGHTS[0]));
    assert_eq!(report.passed, Some(true));

    let report = audit_of(&regenerated(edited::<LEAKING_PARTS>(&tables(), &[])), &corrected);
    assert!(report.findings.iter().any(|it| it.code == Code::Invariant && it.subject == "by_site"));
}

#[test]
fn a_new_output_does_not_fail_an_older_bundle_and_a_newer_one_may_not_lack_it() {
    let (case, added) = (tables(), &[("score.regression", 1, Amendment::NewOutput("residuals"))]);
    let later = regenerated(edited::<ONE_MORE_OUTPUT>(&case, added));
    assert_eq!(audit(&case.bundle(), &later, Level::Results).outcome.exit_code(), 0);
    assert_eq!(audit_of(&later, &later).outcome.exit_code(), 0);
    let without_it = regenerated(edited::<COMMENT>(&case, added));
    assert_eq!(audit_of(&without_it, &later).findings[0].code, Code::Plan);
}

#[test]
fn a_new_header_field_does_not_fail_an_older_bundle() {
    let case = Case::named("diffusion");
    let added = &[("model.denoiser", 1, Amendment::NewHeaderField("/architecture/norm"))];
    for (amendments, status) in [(&added[..], Status::Identical), (&[], Status::Failed)] {
        let later = edited::<ONE_MORE_FIELD>(&case, amendments);
        assert_eq!(nodes_with(&audit(&case.bundle(), &later, Level::Results), status), ["net"]);
    }
}
