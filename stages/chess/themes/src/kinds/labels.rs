//! `themes.labels`: the vocabulary, its counts, its positive weights and its co-occurrence.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use arbiter_artifacts::table::{Table, column};
use arbiter_stage::{
    Context, Declaration, Flow, Level, MetricRow, ParamProblem, Phase, PortType, Ports, Stage,
    StageError,
};
use arbiter_tables::quoted;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Tagged, visit_rows};
use crate::Question;
use crate::vocabulary::{GROUPS, LONGEST_LABEL, MOST_LABELS, progress};

/// Lists and counts the labels of the training rows, and of no others.
///
/// Reads `train`, from `themes.split`. The output `vocabulary` has the themes and then the openings,
/// the commonest first: `label`, `group` (`theme` or `opening`), `count`, `share` of the rows,
/// `weight` (the square root of the inverse share, scaled to a mean of 1) and, for an opening, the
/// `latest_move` and the `fewest_pieces` of its rows. The output `pairs` has each two labels that
/// occur together, in both orders: `label`, `other`, their `group` and `other_group`, `count`,
/// `share` of `label`'s rows, and `jaccard`. The output `metrics` has the totals.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Labels {
    /// The fewest rows that a label must have to be in the vocabulary.
    least_count: u64,
    /// How many labels of each group, the commonest, are in `pairs`: up to 400.
    paired: usize,
}

impl Default for Labels {
    fn default() -> Self {
        Self { least_count: 1, paired: 100 }
    }
}

struct Tally {
    /// Its place in [`GROUPS`].
    group: usize,
    count: u64,
    /// For an opening: the latest move and the fewest pieces.
    reach: Option<(u32, u32)>,
}

fn count(tallies: &mut BTreeMap<String, Tally>, row: &Tagged) -> Result<(), StageError> {
    let reach = match row.openings[..] {
        [] => None,
        _ => Some(progress(&Question::new(row.fen, &[])?)),
    };
    for (at, label) in row.labels().enumerate() {
        let group = usize::from(at >= row.themes.len());
        let reach = reach.filter(|_| group == 1);
        let fault = |fault: &str| Err(StageError::new(format!("{} {fault}", quoted(label))));
        let known = tallies.len();
        match tallies.get_mut(label) {
            Some(tally) if tally.group != group => return fault("is a theme and an opening"),
            Some(tally) => {
                tally.count += 1;
                tally.reach = tally.reach.zip(reach).map(|(a, b)| (a.0.max(b.0), a.1.min(b.1)));
            }
            None if label.len() > LONGEST_LABEL => {
                return fault(&format!("has over {LONGEST_LABEL} bytes"));
            }
            None if known == MOST_LABELS => {
                return fault(&format!("is past the limit of {MOST_LABELS} labels"));
            }
            None => drop(tallies.insert(label.to_owned(), Tally { group, count: 1, reach })),
        }
    }
    Ok(())
}

fn vocabulary(labels: &[(String, Tally)], rows: usize) -> Result<Table, StageError> {
    let tallies = || labels.iter().map(|(_, tally)| tally);
    let shares = || tallies().map(|tally| tally.count as f64 / rows as f64);
    let roots = || shares().map(|share| libm::sqrt(1.0 / share));
    let mean = roots().sum::<f64>() / labels.len() as f64;
    Ok(Table::new([
        ("label", column(labels.iter().map(|(label, _)| label.as_str()))),
        ("group", column(tallies().map(|tally| GROUPS[tally.group]))),
        ("count", column(tallies().map(|tally| tally.count as i64))),
        ("share", column(shares())),
        ("weight", column(roots().map(|root| root / mean))),
        ("latest_move", column(tallies().map(|tally| tally.reach.map(|it| i64::from(it.0))))),
        ("fewest_pieces", column(tallies().map(|tally| tally.reach.map(|it| i64::from(it.1))))),
    ])?)
}

fn pairs(labels: &[&(String, Tally)], context: &Context) -> Result<Table, StageError> {
    let places: BTreeMap<&str, usize> = labels.iter().map(|it| it.0.as_str()).zip(0..).collect();
    let mut counts = vec![vec![0_u64; labels.len()]; labels.len()];
    visit_rows(context, "train", |rows| {
        for row in rows {
            let own: Vec<usize> = row.labels().filter_map(|it| places.get(it).copied()).collect();
            own.iter().for_each(|one| own.iter().for_each(|other| counts[*one][*other] += 1));
        }
        Ok(())
    })?;
    let all = (0..labels.len()).flat_map(|one| (0..labels.len()).map(move |other| (one, other)));
    let all: Vec<_> = all.filter(|(one, other)| one != other && counts[*one][*other] > 0).collect();
    let each = || all.iter().map(|&(one, other)| (labels[one], labels[other], counts[one][other]));
    let jaccard = each().map(|(a, b, both)| both as f64 / (a.1.count + b.1.count - both) as f64);
    Ok(Table::new([
        ("label", column(each().map(|(one, _, _)| one.0.as_str()))),
        ("other", column(each().map(|(_, other, _)| other.0.as_str()))),
        ("group", column(each().map(|(one, _, _)| GROUPS[one.1.group]))),
        ("other_group", column(each().map(|(_, other, _)| GROUPS[other.1.group]))),
        ("count", column(each().map(|(_, _, both)| both as i64))),
        ("share", column(each().map(|(one, _, both)| both as f64 / one.1.count as f64))),
        ("jaccard", column(jaccard)),
    ])?)
}

impl Stage for Labels {
    const DECLARATION: Declaration =
        Declaration::new("themes.labels", Phase::Data, Level::Results, env!("ARBITER_CODE"));

    fn ports(&self) -> Ports {
        Ports::new()
            .input("train", PortType::Table)
            .output("vocabulary", PortType::Table)
            .output("pairs", PortType::Table)
            .output("metrics", PortType::Metrics)
    }

    fn flow(&self) -> Flow {
        Flow::mixing()
    }

    fn validate(&self) -> Vec<ParamProblem> {
        ParamProblem::outside("paired", self.paired, 0..=400).into_iter().collect()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let (mut tallies, mut with_opening) = (BTreeMap::new(), 0);
        let rows = visit_rows(context, "train", |rows| {
            with_opening += rows.iter().filter(|row| !row.openings.is_empty()).count();
            rows.iter().try_for_each(|row| {
                let place = |error: StageError| error.at(format_args!("puzzle {}", quoted(row.id)));
                count(&mut tallies, row).map_err(place)
            })
        })?;
        let mut labels = Vec::from_iter(tallies);
        labels.retain(|(_, tally)| tally.count >= self.least_count);
        labels.sort_by_key(|(_, tally)| (tally.group, Reverse(tally.count)));
        let (themes, openings) = labels.split_at(labels.partition_point(|it| it.1.group == 0));
        if themes.is_empty() {
            return Err(StageError::new("the training rows have no themes")
                .with_hint("use a file whose column `Themes` is filled, or lower `least_count`"));
        }
        vocabulary(&labels, rows)?.write(context.output("vocabulary")?)?;
        let paired = themes.iter().take(self.paired).chain(openings.iter().take(self.paired));
        pairs(&Vec::from_iter(paired), context)?.write(context.output("pairs")?)?;
        let totals = [
            ("rows", rows),
            ("rows_with_opening", with_opening),
            ("themes", themes.len()),
            ("openings", openings.len()),
        ];
        let metrics = totals.map(|(name, total)| MetricRow::new(name, total as f64));
        Ok(MetricRow::write(&metrics, context.output("metrics")?)?)
    }
}
