//! Results beside their judgements, query by query.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use arbiter_stage::StageError;
use arbiter_tables::quoted;
// Only ever looked up, so their order reaches no result.
use hashbrown::{HashMap, HashSet};

use super::pairs::Pairs;
use super::query::{Hit, Query};
use crate::spelling::likeness;

/// Rows, sorted by their query's number.
struct ByQuery {
    rows: Vec<u32>,
    /// Where each query's rows start, and where the last one's end.
    starts: Vec<usize>,
}

impl ByQuery {
    /// A query that is not yet in `numbers` gets the next one.
    fn new<'a>(queries: &[&'a str], numbers: &mut HashMap<&'a str, u32>) -> Self {
        let mut pairs = Vec::with_capacity(queries.len());
        for run in queries.chunk_by(|one, other| one == other) {
            let next = numbers.len() as u32;
            let (number, start) = (*numbers.entry(run[0]).or_insert(next), pairs.len() as u32);
            pairs.extend((start..).take(run.len()).map(|row| (number, row)));
        }
        pairs.sort_unstable();
        let starts = (0..=numbers.len() as u32).map(|it| pairs.partition_point(|pair| pair.0 < it));
        Self { starts: starts.collect(), rows: pairs.iter().map(|pair| pair.1).collect() }
    }

    fn of(&self, query: usize) -> impl ExactSizeIterator<Item = usize> + Clone {
        self.rows[self.starts[query]..self.starts[query + 1]].iter().map(|row| *row as usize)
    }
}

/// One port's rows.
struct Listed<'a> {
    pairs: &'a Pairs,
    queries: Vec<&'a str>,
    documents: Vec<&'a str>,
    by_query: ByQuery,
}

impl<'a> Listed<'a> {
    fn new(pairs: &'a Pairs, numbers: &mut HashMap<&'a str, u32>) -> Result<Self, StageError> {
        let (queries, documents) = (pairs.ids(0)?, pairs.ids(1)?);
        Ok(Self { pairs, by_query: ByQuery::new(&queries, numbers), queries, documents })
    }

    /// The id of a query that has rows here.
    fn name(&self, query: usize) -> Option<&'a str> {
        self.by_query.of(query).next().map(|row| self.queries[row])
    }

    fn twice(&self, row: usize, how: &str) -> StageError {
        let (query, document) = (quoted(self.queries[row]), quoted(self.documents[row]));
        let port = self.pairs.port;
        StageError::new(format!("`{port}`: the query {query} has the document {document} {how}"))
            .with_hint("list each document once for a query")
    }
}

/// The queries of the truth, in its order.
pub(super) struct Judged<'a> {
    truth: Listed<'a>,
    run: Listed<'a>,
}

/// The first of `theirs` that is none of `ours` but looks like one, and that one.
fn twins<'a>(ours: &[&'a str], theirs: &[&'a str]) -> Option<(&'a str, &'a str)> {
    let known = HashSet::<_>::from_iter(ours);
    let alike = BTreeMap::from_iter(ours.iter().map(|id| (likeness(id), *id)));
    let mut strangers = theirs.iter().filter(|id| !known.contains(id));
    strangers.find_map(|id| Some((*id, *alike.get(&likeness(id))?)))
}

/// Whether an id would change if it were read as a number, as `007` would.
fn is_padded(id: &&str) -> bool {
    id.len() > 1 && id.starts_with('0') && id.bytes().all(|byte| byte.is_ascii_digit())
}

impl<'a> Judged<'a> {
    pub fn new(truth: &'a Pairs, run: &'a Pairs) -> Result<Self, StageError> {
        let mut numbers = HashMap::new();
        let truth = Listed::new(truth, &mut numbers)?;
        let judged = Self { truth, run: Listed::new(run, &mut numbers)? };
        let Some(first) = judged.truth.queries.first() else {
            return Err(StageError::new("`truth` has no rows to score"));
        };
        if let Some(other) = judged.run.queries.first()
            && judged.unanswered() == judged.count()
        {
            let (port, first, other) = (run.port, quoted(first), quoted(other));
            return Err(StageError::new(format!(
                "no query of `{port}`, such as {other}, is one of `truth`, such as {first}"
            ))
            .with_hint("use the same ids for queries in both"));
        }
        Ok(judged)
    }

    pub fn count(&self) -> usize {
        self.truth.by_query.starts.len() - 1
    }

    /// How many queries have no results.
    pub fn unanswered(&self) -> usize {
        (0..self.count()).filter(|query| self.run.by_query.of(*query).len() == 0).count()
    }

    /// How many queries have only results, and so are not scored.
    pub fn unjudged(&self) -> usize {
        self.run.by_query.starts.len() - 1 - self.count()
    }

    /// A query's rows of the truth.
    pub fn rows(&self, query: usize) -> impl Iterator<Item = usize> {
        self.truth.by_query.of(query)
    }

    pub fn query(&self, query: usize, least: f64) -> Result<Query, StageError> {
        let (judged, given) = (self.truth.by_query.of(query), self.run.by_query.of(query));
        // Each document's grade, and whether it has been retrieved.
        let mut documents = HashMap::with_capacity(judged.len() + given.len());
        let mut grades = Vec::new();
        for row in judged {
            let grade = self.truth.pairs.values[row];
            match documents.insert(self.truth.documents[row], (grade, false)) {
                None if grade > 0.0 => grades.push(grade),
                Some((other, _)) if other != grade => {
                    return Err(self.truth.twice(row, "with two grades"));
                }
                _ => {}
            }
        }
        grades.sort_unstable_by(|one, other| other.total_cmp(one));
        let mut results = Vec::with_capacity(given.len());
        for row in given {
            let document = self.run.documents[row];
            let (grade, is_retrieved) = documents.entry(document).or_default();
            if std::mem::replace(is_retrieved, true) {
                return Err(self.run.twice(row, "twice"));
            }
            results.push((self.run.pairs.values[row], document, *grade));
        }
        results.sort_unstable_by(|one, other| {
            (other.0, other.1).partial_cmp(&(one.0, one.1)).unwrap_or(Ordering::Equal)
        });
        let hits = (1..).zip(results).map(|(rank, (.., grade))| Hit { rank, grade });
        Ok(Query { hits: hits.filter(|hit| hit.grade > 0.0).collect(), grades, least })
    }

    /// Refuses results that may score less only because ids are spelt otherwise. A collection may
    /// have documents that merely look alike, so those are suspect only if nothing relevant was
    /// found, or if one side alone has leading zeros.
    pub fn demand_same_ids(&self, has_hit: bool) -> Result<(), StageError> {
        let (truth, run) = (&self.truth, &self.run);
        let unanswered = (0..self.count()).filter(|query| run.by_query.of(*query).len() == 0);
        let unjudged = self.count()..self.count() + self.unjudged();
        let ours = Vec::from_iter(unanswered.filter_map(|query| truth.name(query)));
        let theirs = Vec::from_iter(unjudged.filter_map(|query| run.name(query)));
        let mut found = twins(&ours, &theirs).map(|pair| ("query", pair));
        let padded = [truth, run].map(|side| side.documents.iter().any(is_padded));
        if found.is_none() && (!has_hit || padded[0] != padded[1]) {
            found = twins(&truth.documents, &run.documents).map(|pair| ("document", pair));
        }
        let Some((what, (theirs, ours))) = found else { return Ok(()) };
        let (port, theirs, ours) = (run.pairs.port, quoted(theirs), quoted(ours));
        Err(StageError::new(format!("`{port}`: the {what} {theirs} looks like {ours} of `truth`"))
            .with_hint("spell the ids alike in both; if they are two, list both in `truth`"))
    }
}
