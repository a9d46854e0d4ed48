//! The cache gives what a run from nothing would give, and runs nothing that it need not.

use std::collections::BTreeSet;
use std::fmt::Write;

use arbiter_engine::{NoRunProgress, Prospect, status};
use arbiter_store::{Access, Store};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::lab::{Lab, device};

const CHAIN_OF_THREE: &str = r#"params: { factor: 2, program: null }
stages:
  first: { uses: number, with: { value: 5, program: "${program}" } }
  middle: { in: { n: first.rows }, with: { factor: "${factor}" }, run: echo $(($(cat in/n) * factor)) > out/n, out: n }
  last: { uses: sum, in: { terms: middle.n } }"#;

#[test]
fn changing_a_parameter_reruns_only_what_follows_it() {
    let mut lab = Lab::with_plan(CHAIN_OF_THREE);
    lab.run();
    lab.set("factor", 3);
    let ran = lab.run();
    assert_eq!(ran.executed(), ["middle", "last"]);
    assert_eq!(ran.text("last", "rows"), "15");
    assert_eq!(ran.node("middle").reason.text, "factor changed: 2 -> 3");
}

#[test]
fn status_says_what_would_run_and_why() {
    let mut lab = Lab::with_plan(CHAIN_OF_THREE);
    lab.run();
    lab.set("factor", 3);
    let (project, store) = (lab.project(), lab.store(Access::Read));
    let forecasts = status(&project, &store, &[], &device("flex"), &NoRunProgress).unwrap();
    let said: Vec<_> = forecasts.iter().map(|it| (it.status, it.reason.text.as_str())).collect();
    let expected = [
        (Prospect::Cached, ""),
        (Prospect::WouldRun, "factor changed: 2 -> 3"),
        (Prospect::MayRun, "waits for middle"),
    ];
    assert_eq!(said, expected);
}

#[test]
fn writing_out_a_default_changes_no_key() {
    let lab = Lab::with_plan(CHAIN_OF_THREE);
    lab.run();
    lab.write("plan.yaml", &CHAIN_OF_THREE.replace("value: 5", "value: 5, factor: 1"));
    assert!(lab.run().executed().is_empty());
}

#[test]
fn the_backend_is_in_the_keys_of_device_kinds_alone() {
    let mut lab = Lab::with_plan(CHAIN_OF_THREE);
    lab.run();
    lab.options.device = device("wgpu");
    assert_eq!(lab.run().executed(), ["last"]);
}

#[test]
fn a_programs_bytes_are_in_the_run_id_and_its_path_is_not() {
    let run_with = |bytes: &str| {
        let mut lab = Lab::with_plan(CHAIN_OF_THREE);
        lab.write("bin/engine", bytes);
        lab.set("program", lab.path("bin/engine").to_str().unwrap());
        lab.run().id()
    };
    assert_eq!(run_with("version 1"), run_with("version 1"));
    assert_ne!(run_with("version 1"), run_with("version 2"));
}

/// A stage of a random graph. It sums what it reads, its own number and its axis, modulo three, so
/// that different recipes often give the same bytes.
#[derive(Clone, Debug)]
struct Step {
    /// Bit `n` says whether it reads stage `n`, and the next whether it reads the plan's input.
    reads: u8,
    gathers: bool,
    number: u8,
    /// The number of values of its own axis; 0 for no axis.
    cells: u8,
}

#[derive(Clone, Debug)]
enum Edit {
    Replace(usize, Step),
    Number(usize, u8),
    Input(u8),
    Rename,
    Comment,
}

const STAGES: usize = 5;

fn step() -> impl Strategy<Value = Step> {
    let cells = prop_oneof![3 => Just(0), 1 => 1..3u8];
    (any::<u8>(), any::<bool>(), 0..4u8, cells).prop_map(|(reads, gathers, number, cells)| Step {
        reads,
        gathers,
        number,
        cells,
    })
}

fn edit() -> impl Strategy<Value = Edit> {
    prop_oneof![
        (0..STAGES, step()).prop_map(|(at, step)| Edit::Replace(at, step)),
        (0..STAGES, 0..4u8).prop_map(|(at, number)| Edit::Number(at, number)),
        (0..4u8).prop_map(Edit::Input),
        Just(Edit::Rename),
        Just(Edit::Comment),
    ]
}

/// Every execution writes down all that it can see. That record, and not any key, says whether the
/// same work was done twice.
fn plan(steps: &[Step], prefix: &str, comments: usize) -> String {
    let mut plan =
        format!("{}inputs: {{ data: data }}\nstages:\n", "# a remark\n".repeat(comments));
    for (at, step) in steps.iter().enumerate() {
        let mut reads: Vec<String> = (0..at)
            .filter(|from| step.reads >> from & 1 == 1)
            .map(|from| format!("p{from}: {prefix}{from}.o"))
            .collect();
        reads.extend((step.reads >> at & 1 == 1).then(|| "data: inputs.data".to_owned()));
        let section = if step.gathers { "gather" } else { "in" };
        let matrix = if step.cells == 0 {
            String::new()
        } else {
            format!("a{at}: {:?}", Vec::from_iter(0..step.cells))
        };
        let _ = write!(
            plan,
            "  {prefix}{at}:
    {section}: {{ {} }}
    matrix: {{ {matrix} }}
    with: {{ number: {} }}
    out: o
    run: |
      seen=$(grep -r . in params.json | sort)
      echo {at} $seen >> ../../../../executions
      sum=$((number + ${{a{at}:-0}}))
      for line in $seen; do case $line in in/*) sum=$((sum + ${{line##*:}}));; esac; done
      echo $((sum % 3)) > out/o\n",
            reads.join(", "),
            step.number,
        );
    }
    plan
}

proptest! {
    #![proptest_config(Config { cases: 16, rng_seed: RngSeed::Fixed(17), failure_persistence: None, max_shrink_iters: 50, ..Config::default() })]

    #[test]
    fn after_any_edits_the_cache_agrees_with_an_empty_store_and_repeats_nothing(
        mut steps in prop::collection::vec(step(), STAGES),
        edits in prop::collection::vec(edit(), 6),
    ) {
        let lab = Lab::with_plan("");
        let executions = |store: &str| std::fs::read_to_string(lab.path(store).join("executions")).unwrap();
        let (mut prefix, mut comments) = ("s".to_owned(), 0);
        let mut necessary = BTreeSet::new();
        lab.write("data", "0\n");
        for (round, edit) in [Edit::Comment].into_iter().chain(edits).enumerate() {
            match edit {
                Edit::Replace(at, step) => steps[at] = step,
                Edit::Number(at, number) => steps[at].number = number,
                Edit::Input(number) => lab.write("data", &format!("{number}\n")),
                Edit::Rename => prefix.push('x'),
                Edit::Comment => comments += 1,
            }
            lab.write("plan.yaml", &plan(&steps, &prefix, comments));
            let empty = format!("empty-{round}");
            let fresh = lab.run_in(Store::open(&lab.path(&empty), Access::Write, &|| {}).unwrap()).unwrap();
            prop_assert_eq!(lab.run().id(), fresh.id());
            necessary.extend(executions(&empty).lines().map(str::to_owned));
            let mut done: Vec<String> = executions("store").lines().map(str::to_owned).collect();
            done.sort();
            prop_assert_eq!(done, Vec::from_iter(necessary.clone()));
        }
    }
}
