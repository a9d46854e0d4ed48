//! Made-up populations of scored rows, to draw samples from.

use arbiter_artifacts::table::arrow::array::ArrayRef;
use arbiter_artifacts::table::{Table, column};
use arbiter_stage::{MetricRow, Stream};
use arbiter_testkit::Node;
use serde_json::json;

use crate::fixtures::lab;

/// How many independent observations a sample has, and their rows.
#[derive(Clone, Copy)]
pub enum Rows {
    Independent(usize),
    /// So many groups of 20 rows.
    Groups(usize),
    /// So many groups, of sizes with a long tail and a mean of about 13.
    UnevenGroups(usize),
}

#[derive(Clone, Copy)]
pub enum Classes {
    /// Two, with this share of positive rows.
    Binary(f64),
    /// The same, and a group's rows have one class.
    BinaryByGroup(f64),
    /// So many, equally likely.
    Random(usize),
    /// So many, each with as many rows.
    Balanced(usize),
}

#[derive(Clone, Copy)]
pub enum Noise {
    Normal,
    /// Signed exponential errors, whose tails are longer.
    Laplace,
    /// Errors of one sign.
    Exponential,
}

#[derive(Clone, Copy)]
pub enum Task {
    /// The true class's score leads by so many standard deviations, which varies between groups.
    Classify(Classes, f64),
    Regress(Noise),
    /// Ten labels, each with this chance in a row.
    Label(f64),
}

impl Rows {
    /// Each row's group.
    fn draw(self, times: usize, stream: &mut Stream) -> Vec<i64> {
        let (Self::Independent(count) | Self::Groups(count) | Self::UnevenGroups(count)) = self;
        let mut size = || match self {
            Self::Independent(_) => 1,
            Self::Groups(_) => 20,
            Self::UnevenGroups(_) => 1 + libm::exp(2.0 + stream.normal()).min(200.0) as usize,
        };
        (0..(count * times) as i64).flat_map(|group| vec![group; size()]).collect()
    }

    /// How many times as many make a sample of about `rows` rows.
    pub fn times_for(self, rows: usize) -> usize {
        match self {
            Self::Independent(count) => rows / count,
            Self::Groups(count) | Self::UnevenGroups(count) => rows / (10 * count),
        }
    }
}

type Columns = Vec<(String, ArrayRef)>;

/// `effects` has a standard normal number for each group, or 0 where rows are independent.
fn classify(
    classes: Classes,
    lead: f64,
    groups: &[i64],
    effects: &[f64],
    stream: &mut Stream,
) -> (ArrayRef, Columns) {
    let priors = match classes {
        Classes::Binary(share) | Classes::BinaryByGroup(share) => vec![1.0 - share, share],
        Classes::Random(count) | Classes::Balanced(count) => vec![1.0; count],
    };
    let (mut truths, mut columns) = (Vec::new(), vec![Vec::new(); priors.len()]);
    for (row, group) in groups.iter().enumerate() {
        let truth = match classes {
            Classes::BinaryByGroup(_) if row > 0 && groups[row - 1] == *group => truths[row - 1],
            Classes::Binary(share) | Classes::BinaryByGroup(share) => {
                usize::from(stream.uniform() < share)
            }
            Classes::Random(count) => stream.below(count),
            Classes::Balanced(count) => row % count,
        };
        let odds = Vec::from_iter(priors.iter().enumerate().map(|(class, prior)| {
            let signal = if class == truth { lead + effects[*group as usize] } else { 0.0 };
            prior * libm::exp(lead * (signal + stream.normal()))
        }));
        let total: f64 = odds.iter().sum();
        columns.iter_mut().zip(odds).for_each(|(column, odds)| column.push(odds / total));
        truths.push(truth);
    }
    let named = |(class, cells): (usize, Vec<f64>)| (format!("probability_{class}"), column(cells));
    (
        column(truths.into_iter().map(|it| it as i64)),
        columns.into_iter().enumerate().map(named).collect(),
    )
}

fn regress(
    noise: Noise,
    groups: &[i64],
    effects: &[f64],
    stream: &mut Stream,
) -> (ArrayRef, Columns) {
    let (truths, guesses): (Vec<f64>, Vec<f64>) = groups
        .iter()
        .map(|group| {
            let error = match noise {
                Noise::Normal => stream.normal(),
                Noise::Exponential => -libm::log(1.0 - stream.uniform()),
                Noise::Laplace => libm::log((1.0 - stream.uniform()) / (1.0 - stream.uniform())),
            };
            let signal = 20.0 + 2.0 * stream.normal();
            (signal + error + effects[*group as usize], signal + 0.3)
        })
        .unzip();
    (column(truths), vec![("prediction".to_owned(), column(guesses))])
}

const LABELS: [&str; 10] = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"];

fn label(chance: f64, groups: &[i64], effects: &[f64], stream: &mut Stream) -> (ArrayRef, Columns) {
    let (mut truths, mut guesses) = (Vec::new(), Vec::new());
    for group in groups {
        let has = LABELS.map(|_| stream.uniform() < chance);
        let lead = 3.0 + effects[*group as usize];
        guesses.push(Vec::from(
            has.map(|has| f64::from(f64::from(has) * lead + stream.normal() > 2.2)),
        ));
        truths.push(Vec::from_iter(LABELS.into_iter().zip(has).filter(|it| it.1).map(|it| it.0)));
    }
    let labels = column(groups.iter().map(|_| Vec::from(LABELS)));
    (
        column(truths),
        vec![("labels".to_owned(), labels), ("probabilities".to_owned(), column(guesses))],
    )
}

fn scorer(task: Task, truth: &Table, predictions: &Table) -> Node {
    let kind = match task {
        Task::Classify(..) => "score.classification",
        Task::Regress(_) => "score.regression",
        Task::Label(_) => {
            let params = json!({ "group": "group", "truth": "target", "thresholds": "fixed", "sets": { "all": LABELS } });
            let node = lab().node("score.multilabel", params);
            return node
                .given("vocabulary", format!("label\n{}\n", LABELS.join("\n")))
                .given("tune", "id,target\nt,a\n")
                .given("tune_predictions", "id,labels,probabilities\nt,a,1\n")
                .given_table("data", truth)
                .given_table("predictions", predictions);
        }
    };
    let node = lab().node(kind, json!({ "group": "group" }));
    node.given_table("truth", truth).given_table("predictions", predictions)
}

/// The metrics of a sample that has `times` as many observations as `rows` says.
pub fn score(task: Task, rows: Rows, times: usize, stream: &mut Stream) -> Vec<MetricRow> {
    let groups = rows.draw(times, stream);
    let spread = f64::from(!matches!(rows, Rows::Independent(_)));
    let effects = Vec::from_iter((0..=groups[groups.len() - 1]).map(|_| spread * stream.normal()));
    let (targets, mut predictions) = match task {
        Task::Classify(classes, lead) => classify(classes, lead, &groups, &effects, stream),
        Task::Regress(noise) => regress(noise, &groups, &effects, stream),
        Task::Label(chance) => label(chance, &groups, &effects, stream),
    };
    let ids = column(0..groups.len() as i64);
    predictions.push(("id".to_owned(), ids.clone()));
    let truth = Table::new([("id", ids), ("group", column(groups)), ("target", targets)]).unwrap();
    scorer(task, &truth, &Table::new(predictions).unwrap()).run().metrics()
}
