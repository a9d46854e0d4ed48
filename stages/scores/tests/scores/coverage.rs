//! How often the 95% intervals hold the truth, which is the score of a very large sample.

use std::collections::BTreeMap;

use arbiter_stage::Stream;
use arbiter_stats::{median, quantile};

use crate::populations::Classes::{Balanced, Binary, BinaryByGroup, Random};
use crate::populations::Noise::{Exponential, Laplace, Normal};
use crate::populations::Rows::{Groups, Independent, UnevenGroups};
use crate::populations::Task::{Classify, Label, Regress};
use crate::populations::{Rows, Task, score};

/// A sample's description, its population and its size. The first [`QUICK`] are always tested.
const DESIGNS: [(&str, Task, Rows); 22] = [
    ("2 classes, 10 rows", Classify(Binary(0.5), 1.8), Independent(10)),
    ("2% positives, 500 rows", Classify(Binary(0.02), 3.0), Independent(500)),
    ("2 classes, 30 groups of 20", Classify(Binary(0.5), 1.2), Groups(30)),
    ("200 classes of 5 rows", Classify(Balanced(200), 3.0), Independent(1000)),
    ("numbers, 10 rows", Regress(Normal), Independent(10)),
    ("numbers, 30 uneven groups", Regress(Normal), UnevenGroups(30)),
    ("10 labels of 2%, 200 rows", Label(0.02), Independent(200)),
    ("2 classes, 10 rows, 1% mistakes", Classify(Binary(0.5), 3.3), Independent(10)),
    ("3 classes, 10 rows", Classify(Random(3), 1.8), Independent(10)),
    ("2 classes, 1,000 rows", Classify(Binary(0.3), 1.5), Independent(1000)),
    ("2% positives, 100 rows", Classify(Binary(0.02), 3.0), Independent(100)),
    ("200 classes, 1,000 random rows", Classify(Random(200), 3.0), Independent(1000)),
    ("200 classes of 1 row", Classify(Balanced(200), 3.0), Independent(200)),
    ("2 classes, 8 groups of 20", Classify(Binary(0.5), 1.2), Groups(8)),
    ("40 uneven groups, each of one class", Classify(BinaryByGroup(0.25), 1.5), UnevenGroups(40)),
    ("20 classes, 30 uneven groups", Classify(Random(20), 2.0), UnevenGroups(30)),
    ("numbers, 10 rows, Laplace errors", Regress(Laplace), Independent(10)),
    ("numbers, 10 rows, exponential errors", Regress(Exponential), Independent(10)),
    ("numbers, 100 rows, Laplace errors", Regress(Laplace), Independent(100)),
    ("numbers, 1,000 rows", Regress(Normal), Independent(1000)),
    ("numbers, 8 groups of 20", Regress(Normal), Groups(8)),
    ("10 labels of 20%, 30 groups of 20", Label(0.2), Groups(30)),
];
const QUICK: usize = 7;

/// What the trials gave for one metric, where they gave an interval.
#[derive(Default)]
struct Trials {
    held: usize,
    errors: Vec<f64>,
    widths: Vec<f64>,
}

impl Trials {
    fn coverage(&self) -> f64 {
        self.held as f64 / self.widths.len() as f64
    }

    /// The median width, over that of the range that holds 95% of the values.
    fn excess(&self) -> f64 {
        let [low, high] = [0.025, 0.975].map(|share| quantile(&mut self.errors.clone(), share));
        quantile(&mut self.widths.clone(), 0.5) / (high - low)
    }
}

/// By metric. With more than two classes, their own metrics are taken together.
fn simulate(design: usize, trials: u64, large: usize) -> BTreeMap<String, Trials> {
    let (name, task, rows) = DESIGNS[design];
    let many = matches!(task, Classify(Balanced(200) | Random(200), _));
    let times = rows.times_for(if many { large / 4 } else { large });
    let truths = score(task, rows, times, &mut Stream::new(0, name, 0));
    let truths = BTreeMap::from_iter(truths.into_iter().map(|row| (row.name, row.value)));
    let mut found = BTreeMap::<String, Trials>::new();
    for trial in 1..=trials {
        for row in score(task, rows, 1, &mut Stream::new(0, name, trial)) {
            let Some((low, high)) = row.interval else { continue };
            let (value, truth) = (row.value.unwrap(), truths[&row.name].unwrap());
            assert!(low <= value && value <= high && low < high, "{name}: {row:?}");
            let metric = match (task, row.name.split_once('.')) {
                (Classify(Balanced(_) | Random(_), _), Some((metric, _))) => format!("{metric}.*"),
                _ => row.name,
            };
            let trials = found.entry(metric).or_default();
            trials.held += usize::from((low..=high).contains(&truth));
            trials.errors.push(value - truth);
            trials.widths.push(high - low);
        }
    }
    found
}

#[test]
fn intervals_hold_the_truth_at_the_edges_and_are_not_needlessly_wide() {
    for (design, (name, ..)) in DESIGNS.iter().enumerate().take(QUICK) {
        let found = simulate(design, 100, 100_000);
        for (metric, trials) in &found {
            assert!(trials.widths.len() >= 60, "{name}: {metric} seldom has an interval");
            assert!(trials.coverage() >= 0.92, "{name}: {metric} {}", trials.coverage());
        }
        let excess = median(&mut Vec::from_iter(found.values().map(Trials::excess)));
        assert!(excess < 2.5, "{name}: {excess} times too wide");
    }
}

#[test]
#[ignore = "prints the table in docs/intervals.md, in 4 minutes"]
#[allow(clippy::print_stdout)]
fn table() {
    let mut lowest = 1.0_f64;
    for (design, (name, ..)) in DESIGNS.iter().enumerate() {
        let found = simulate(design, 1000, 400_000);
        let (metric, worst) =
            found.iter().min_by(|a, b| a.1.coverage().total_cmp(&b.1.coverage())).unwrap();
        let typical =
            |of: fn(&Trials) -> f64| quantile(&mut Vec::from_iter(found.values().map(of)), 0.5);
        let fewest = found.values().map(|trials| trials.widths.len()).min().unwrap_or(0).min(1000);
        println!(
            "| {name} | {:.1}% (`{metric}`) | {:.1}% | {:.1} | {:.0}% |",
            100.0 * worst.coverage(),
            100.0 * typical(Trials::coverage),
            typical(Trials::excess),
            fewest as f64 / 10.0,
        );
        lowest = lowest.min(worst.coverage());
    }
    assert!(lowest >= 0.92);
}
