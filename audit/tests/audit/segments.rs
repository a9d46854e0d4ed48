//! Replaying by segments, with a kind that only counts.

use std::collections::BTreeSet;
use std::fs;
use std::num::NonZeroUsize;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use arbiter_audit::{Code, Options, Outcome, Report, Status};
use arbiter_stage::{
    Context, Declaration, Kind, Level, Phase, PortType, Ports, Registry, Stage, StageError,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::toys::Bundle;

const SEGMENTS: usize = 16;

/// What a segment adds to the count, or nothing if it writes no output.
type Step = Arc<dyn Fn(usize) -> Option<u8> + Send + Sync>;

/// Counts, and writes the count after each segment.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Count {
    #[serde(skip)]
    step: Option<Step>,
}

fn port(number: usize) -> String {
    format!("after_{number}")
}

impl Stage for Count {
    const DECLARATION: Declaration =
        Declaration::new("count", Phase::Training, Level::Replay, "toy");

    fn ports(&self) -> Ports {
        (1..=SEGMENTS).fold(Ports::new(), |ports, it| ports.output(&port(it), PortType::File))
    }

    fn segments(&self, _: &Context) -> Result<usize, StageError> {
        Ok(SEGMENTS)
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let (mut count, numbers) = match &context.segment {
            None => (0, 1..=SEGMENTS),
            Some(it) if it.number == 1 => (0, 1..=1),
            Some(it) => (fs::read(it.recorded(&port(it.number - 1))?)?[0], it.number..=it.number),
        };
        for number in numbers {
            let Some(step) = self.step.as_ref().unwrap()(number) else { continue };
            count += step;
            fs::write(context.output(&port(number))?, [count])?;
        }
        Ok(())
    }
}

fn build(step: impl Fn(usize) -> Option<u8> + Send + Sync + 'static) -> Registry {
    let step: Step = Arc::new(step);
    let attach = move |count: &mut Count| count.step = Some(step.clone());
    Registry::default().with([Kind::extended([], attach)])
}

/// A run that counts one too many in each `forged` segment, and goes on honestly from there.
fn run(forged: &'static [usize]) -> Bundle {
    let forger = build(|number| Some(1 + u8::from(forged.contains(&number))));
    Bundle::of("stages: { fit: { uses: count } }", &forger)
}

fn options(spot: usize, seed: Option<u64>) -> Options {
    let mut options = Options::default();
    (options.level, options.cores) = (Level::Replay, 2);
    (options.spot, options.spot_seed) = (NonZeroUsize::new(spot), seed);
    options
}

fn audit(bundle: &Bundle, spot: usize, seed: Option<u64>) -> Report {
    bundle.audit(&build(|_| Some(1)), &options(spot, seed)).unwrap()
}

#[test]
fn a_forged_segment_is_caught_exactly_when_it_is_drawn_and_as_often_as_the_report_says() {
    const AUDITS: u64 = 400;
    for (forged, spot, chance) in [(&[1], 1, 0.0625), (&[7], 4, 0.25), (&[16], 12, 0.75)] {
        let (bundle, mut caught) = (run(forged), 0.0);
        for seed in 0..AUDITS {
            let report = audit(&bundle, spot, Some(seed));
            let segments = report.nodes[0].segments.as_ref().unwrap();
            assert_eq!(
                (BTreeSet::from_iter(&segments.replayed).len(), segments.chance),
                (spot, chance)
            );
            let expected = match segments.replayed.contains(&forged[0]) {
                true => (Outcome::Failed, Status::Failed),
                false => (Outcome::Verified, Status::SpotChecked),
            };
            assert_eq!((report.outcome, report.nodes[0].status), expected);
            caught += f64::from(report.outcome == Outcome::Failed);
        }
        // Within three standard errors of a binomial share.
        let error = (chance * (1.0 - chance) / AUDITS as f64).sqrt();
        assert!((caught / AUDITS as f64 - chance).abs() < 3.0 * error, "{caught} at {chance}");
    }
}

#[test]
fn the_bundle_does_not_decide_the_draw() {
    let bundle = run(&[]);
    let draw = |_| audit(&bundle, 8, None).nodes[0].segments.take().unwrap().replayed;
    // Six equal draws have a probability below 1e-20.
    assert!(BTreeSet::from_iter((0..6).map(draw)).len() > 1);
}

#[test]
fn a_whole_replay_names_every_forged_segment() {
    for spot in [0, 16, 99] {
        assert_eq!(audit(&run(&[]), spot, None).nodes[0].status, Status::Identical);
        let report = audit(&run(&[3, 9, 16]), spot, None);
        let [finding] = &report.findings[..] else { panic!("{:?}", report.findings) };
        assert!(
            finding.message.starts_with("in segment 3 of 16 (and in 9, 16), `after_3` differs")
        );
    }
}

#[test]
fn a_whole_replay_runs_segments_side_by_side() {
    let (started, changed) = (Mutex::new(0), Condvar::new());
    let waits_for_another = build(move |_| {
        let mut started = started.lock().unwrap();
        *started += 1;
        changed.notify_all();
        let alone = changed.wait_timeout_while(started, Duration::from_secs(60), |it| *it < 2);
        (!alone.unwrap().1.timed_out()).then_some(1)
    });
    let report = run(&[]).audit(&waits_for_another, &options(0, None)).unwrap();
    assert_eq!(report.outcome, Outcome::Verified);
}

#[test]
fn an_output_that_no_segment_writes_is_not_verified() {
    let forgetful = build(|number| (number != 16).then_some(1));
    let report = run(&[16]).audit(&forgetful, &options(0, None)).unwrap();
    assert_eq!(report.findings[0].code, Code::RerunFailed);
}

#[test]
fn a_spot_check_needs_level_replay() {
    let mut options = options(1, None);
    options.level = Level::Models;
    let error = run(&[]).audit(&build(|_| Some(1)), &options).unwrap_err();
    assert_eq!(error.hint().unwrap(), "add `--level replay`");
}
