//! The parameters of `score.ranking`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::intervals::{GroupColumns, Intervals};

/// Scores ranked documents as `trec_eval -c` does. Port `truth` holds TREC qrels, or a table with a
/// row for each judged query and document; `predictions` a TREC run, or a table with a row for each
/// retrieved one.
///
/// Writes `metrics`, each a mean over the queries of `truth` with an interval: `mrr`, `map` and
/// `ndcg`, and for each `k` those and `recall`, `precision` and `success`, as in `ndcg@10`. A query
/// with no results or no relevant document scores 0. Equal scores rank by falling document id.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Ranking {
    /// The cut-off, or a list of up to 20.
    pub(super) k: CutOffs,
    /// The column, in both tables, of the query's id. By default the first of `query_id`, `query-id`,
    /// `qid`, `topic` and `query`.
    pub(super) query: Option<String>,
    /// The column, in both tables, of the document's id. By default the first of `document_id`,
    /// `doc_id`, `corpus-id`, `docno`, `docid`, `pid`, `document` and `doc`.
    pub(super) document: Option<String>,
    /// The column of `truth` with the grade, which is also nDCG's gain. By default the first of
    /// `relevance`, `rel`, `grade`, `label` and `score`.
    pub(super) relevance: Option<String>,
    /// Whether each row of `truth` has the grade 1. That needs no saying if it has only the ids.
    pub(super) all_relevant: bool,
    /// The lowest grade that counts as relevant, for all metrics but nDCG.
    pub(super) least_relevance: f64,
    /// The column of `predictions` in which higher is better. By default `score`.
    pub(super) score: Option<String>,
    /// In its place, a column in which lower is better, such as a distance. By default `rank`.
    pub(super) rank: Option<String>,
    /// The column of `truth`, or a list of them, whose equal values mark queries that are not
    /// independent. Intervals count a group as one observation. By default it is the `group` of each
    /// split upstream; `[]` treats queries as independent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) group: Option<GroupColumns>,
    /// The intervals' `confidence`; `{ resamples: 0 }` turns them off.
    pub(super) bootstrap: Intervals,
}

/// A whole number, or a list of them.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a whole number, or a list of them")]
#[schemars(inline)]
pub(super) enum CutOffs {
    One(usize),
    Several(Vec<usize>),
}

impl CutOffs {
    pub fn as_slice(&self) -> &[usize] {
        match self {
            Self::One(cut) => std::slice::from_ref(cut),
            Self::Several(cuts) => cuts,
        }
    }
}

impl Default for Ranking {
    fn default() -> Self {
        Self {
            k: CutOffs::Several(vec![1, 5, 10]),
            query: None,
            document: None,
            relevance: None,
            all_relevant: false,
            least_relevance: 1.0,
            score: None,
            rank: None,
            group: None,
            bootstrap: Intervals::default(),
        }
    }
}
