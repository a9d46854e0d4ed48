//! The `score.ranking` kind.

mod judged;
mod options;
mod pairs;
mod query;

use std::collections::BTreeSet;

use arbiter_stage::{
    Answers, Context, Declaration, Flow, Level, MetricRow, ParamProblem, Phase, Ports, Scoring,
    Stage, StageError,
};
use arbiter_tables::{Trec, column_name, quoted};
use judged::Judged;
pub(crate) use options::Ranking;
use pairs::{NAMES, Pairs};

use crate::intervals::{Design, Measurement, group_columns};
use crate::joined::{self, Side};
use crate::names::{OF_RANKINGS, UNCUT, ranking_metric};
use crate::stacked::room_for;

const CUT_OFF_LIMIT: usize = 20;

/// A cut-off, and the places in [`OF_RANKINGS`] of the metrics wanted there.
type Wanted = (Option<usize>, std::ops::Range<usize>);

struct Scores {
    /// For each wanted metric, each query's value.
    columns: Vec<Vec<f64>>,
    design: Design,
    counts: [MetricRow; 3],
}

impl Ranking {
    /// Queries are the observations, so all rows of one must be in one group.
    fn design(&self, truth: &Pairs, judged: &Judged) -> Result<Design, StageError> {
        let (port, groups) = (truth.port, group_columns(self.group.as_ref()));
        let rows = Side::new(port, truth.table.clone(), NAMES[0])?;
        let firsts = Vec::from_iter((0..judged.count()).filter_map(|it| judged.rows(it).next()));
        let present = groups.iter().filter_map(|name| column_name(&rows.table, name).ok());
        for name in BTreeSet::from_iter(present) {
            let labels = rows.labels(name, "group")?.of_rows;
            for (query, first) in firsts.iter().enumerate() {
                if let Some(row) = judged.rows(query).find(|row| labels[*row] != labels[*first]) {
                    let fault = format!("has several values in column {}", quoted(name));
                    let hint = "a `group` holds whole queries; set another, or `group: []`";
                    return Err(rows.fault(row, &fault).with_hint(hint));
                }
            }
        }
        Design::new(&self.bootstrap, &Side::new(port, rows.table.take(&firsts)?, NAMES[0])?, groups)
    }

    fn read(
        &self,
        context: &Context,
        port: &'static str,
        wanted: &[Wanted],
    ) -> Result<Scores, StageError> {
        let truth = self.pairs(context, joined::PORTS[0], Trec::Qrels)?;
        let run = self.pairs(context, port, Trec::Run)?;
        let judged = Judged::new(&truth, &run)?;
        let mut columns = room_for(wanted.iter().map(|it| it.1.len()).sum(), judged.count())?;
        let mut has_hit = false;
        for number in 0..judged.count() {
            let query = judged.query(number, self.least_relevance)?;
            has_hit |= !query.hits.is_empty();
            let values = wanted.iter().flat_map(|(cut, places)| {
                let metrics = query.metrics(cut.unwrap_or(usize::MAX));
                places.clone().map(move |place| metrics[place])
            });
            columns.iter_mut().zip(values).for_each(|(column, value)| column.push(value));
        }
        judged.demand_same_ids(has_hit)?;
        let counts = [
            ("queries", judged.count()),
            ("unanswered_queries", judged.unanswered()),
            ("unjudged_queries", judged.unjudged()),
        ];
        let counts = counts.map(|(name, count)| MetricRow::new(name, count as f64));
        Ok(Scores { columns, design: self.design(&truth, &judged)?, counts })
    }

    /// One metric of the results on `port`, for a comparison.
    pub fn measure(
        &self,
        context: &Context,
        port: &'static str,
        metric: &str,
    ) -> Result<(Measurement, Design), StageError> {
        let (place, cut) = ranking_metric(metric).expect("its name chose this scorer");
        let Scores { columns, design, .. } =
            self.read(context, port, &[(cut, place..place + 1)])?;
        Ok((Measurement::of_mean(&design, columns.concat(), Some(1.0)), design))
    }
}

impl Stage for Ranking {
    const DECLARATION: Declaration =
        Declaration::new("score.ranking", Phase::Report, Level::Results, env!("ARBITER_CODE"))
            .inherits_groups("group");

    fn ports(&self) -> Ports {
        joined::ports()
    }

    fn flow(&self) -> Flow {
        let query = self.query.as_deref().unwrap_or(pairs::QUERIES[0]);
        let mut scoring =
            Scoring::new(joined::PORTS[0], Answers::Unknown, query).of_queries(pairs::QUERIES);
        for (own, usual) in [(&self.document, pairs::DOCUMENTS), (&self.relevance, pairs::GRADES)] {
            scoring = match own {
                Some(name) => scoring.likely_in(&[name.as_str()]),
                None => scoring.likely_in(usual),
            };
        }
        Flow::mixing().scores(scoring.of(joined::PORTS[1], arbiter_stage::Columns::all()))
    }

    fn validate(&self) -> Vec<ParamProblem> {
        let mut problems = self.bootstrap.problems();
        let mut report = |param, message: &str| problems.push(ParamProblem::new(param, message));
        if self.k.as_slice().len() > CUT_OFF_LIMIT || self.k.as_slice().contains(&0) {
            report("k", "`k` holds up to 20 cut-offs, each 1 or more");
        }
        if self.least_relevance <= 0.0 {
            report("least_relevance", "`least_relevance` must be above 0");
        }
        if self.score.is_some() && self.rank.is_some() {
            report("rank", "set `score` or `rank`, not both");
        }
        if self.relevance.is_some() && self.all_relevant {
            report("all_relevant", "set `relevance` or `all_relevant`, not both");
        }
        problems
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let cuts = BTreeSet::from_iter(self.k.as_slice());
        let mut wanted = vec![(None, 0..UNCUT)];
        wanted.extend(cuts.into_iter().map(|cut| (Some(*cut), 0..OF_RANKINGS.len())));
        let Scores { columns, design, counts } = self.read(context, joined::PORTS[1], &wanted)?;
        let names = wanted.into_iter().flat_map(|(cut, places)| {
            let cut = cut.map(|cut| format!("@{cut}")).unwrap_or_default();
            OF_RANKINGS[places].iter().map(move |name| format!("{name}{cut}"))
        });
        let means = names.zip(&columns).map(|(name, values)| design.mean_share(&name, values));
        let metrics = Vec::from_iter(means.chain(counts).chain(design.group_count()));
        Ok(MetricRow::write(&metrics, context.output("metrics")?)?)
    }
}
