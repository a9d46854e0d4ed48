//! The runs of a store side by side: what differs between them, and chosen metrics.

mod entry;
mod filter;

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::plain_text;
use arbiter_stage::closest;
use arbiter_store::Store;
pub use entry::{Listed, Measured};
use filter::{Field, Filter};
use rayon::prelude::*;

use crate::EngineError;

const OWN_KEYS: [&str; 5] = ["run", "name", "finished", "verdict", "plan"];

/// Which runs to list, and how. A key is one of `run`, `name`, `finished`, `verdict` and `plan`, or
/// else a param, or else a metric. `params.NAME` is always a param.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// The metrics to show, each `METRIC` or `NODES.METRIC`, beside any that the keys below name.
    pub metrics: Vec<String>,
    /// Conditions such as `lr>0.1`, all of which a run must meet.
    pub filters: Vec<String>,
    /// The keys to sort by, the smallest first. Runs that lack one come last.
    pub sort: Vec<String>,
    /// Whether the largest come first or, without keys, the earliest.
    pub reverse: bool,
    /// The most runs to list.
    pub limit: Option<usize>,
}

/// The answer to a [`Query`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Listing {
    /// The runs, by default the latest first.
    pub runs: Vec<Listed>,
    /// The params in which the runs that meet the conditions differ.
    pub params: Vec<String>,
    /// The inputs in which they do.
    pub inputs: Vec<String>,
    /// Whether some plan file was edited between them.
    pub has_edits: bool,
    /// The columns of metrics.
    pub metrics: Vec<String>,
    /// How many runs the store holds.
    pub total: usize,
}

/// Lists the runs of a store.
pub fn list_runs(store: &Store, query: &Query) -> Result<Listing, EngineError> {
    let filters = query.filters.iter().map(|text| Filter::parse(text));
    let filters = filters.collect::<Result<Vec<_>, _>>()?;
    let sort = query.sort.iter().map(String::as_str);
    let compared = Vec::from_iter(sort.chain(filters.iter().map(|filter| filter.key)));
    let mut keys = Vec::from_iter(query.metrics.iter().map(String::as_str));
    keys.extend(&compared);
    let names = store.names()?;
    let read = store.visits()?.into_par_iter().map(|visit| {
        let names = names.get(&visit.run).cloned().unwrap_or_default();
        Listed::read(store, visit, names, &keys)
    });
    let mut all: Vec<Listed> = read.collect();
    let total = all.len();

    let is_param = |key: &str| all.iter().any(|run| run.params.contains_key(param(key)));
    let params = BTreeSet::from_iter(compared.iter().copied().filter(|key| is_param(key)));
    let (mut metrics, shown) = (Vec::new(), query.metrics.len());
    for (place, key) in keys.iter().enumerate().filter(|_| total > 0) {
        if place < shown || !(OWN_KEYS.contains(key) || params.contains(key)) {
            let columns = add_columns(&mut all, key).ok_or_else(|| unknown(store, &all, key))?;
            if place >= shown && columns.len() > 1 {
                let message = format!("several stages have the metric `{key}`");
                return Err(EngineError::call(message, format!("write {}", columns.join(" or "))));
            }
            metrics.extend(columns);
        }
    }
    let mut seen = BTreeSet::new();
    metrics.retain(|column| seen.insert(column.clone()));

    let fields = |run: &Listed, key: &str| fields(run, key, params.contains(key));
    let mut runs = Vec::new();
    for run in all {
        let verdicts = filters.iter().map(|filter| filter.accepts(&fields(&run, filter.key)));
        if !verdicts.collect::<Result<Vec<_>, _>>()?.contains(&false) {
            runs.push(run);
        }
    }
    for key in query.sort.iter().rev() {
        runs.sort_by(|one, other| match (fields(one, key).first(), fields(other, key).first()) {
            (Some(one), Some(other)) if query.reverse => other.order(one),
            (Some(one), Some(other)) => one.order(other),
            (Some(_), None) => Ordering::Less,
            (None, Some(_)) => Ordering::Greater,
            (None, None) => Ordering::Equal,
        });
    }
    if query.reverse && query.sort.is_empty() {
        runs.reverse();
    }
    let sound = Vec::from_iter(runs.iter().filter(|run| run.name.is_some()));
    let (params, inputs) = (differing(&sound, |it| &it.params), differing(&sound, |it| &it.inputs));
    let mut versions = BTreeMap::new();
    let has_edits = sound
        .iter()
        .any(|it| *versions.entry(&it.plan).or_insert(it.plan_digest) != it.plan_digest);
    runs.truncate(query.limit.unwrap_or(usize::MAX));
    Ok(Listing { runs, params, inputs, has_edits, metrics, total })
}

fn param(key: &str) -> &str {
    key.strip_prefix("params.").unwrap_or(key)
}

/// Gives each run its value of the metric `key`, and returns the columns; none if no run has it.
/// Two stages' values are never pooled, so where a run has several, each stage gets a column.
fn add_columns(runs: &mut [Listed], key: &str) -> Option<Vec<String>> {
    let most = runs.iter().filter_map(|run| run.found.get(key)).map(BTreeMap::len).max()?;
    let mut columns = BTreeSet::new();
    for run in runs {
        for (stage, measured) in run.found.get(key).into_iter().flatten() {
            let column =
                if most > 1 { format!("{stage}.{}", measured.name) } else { key.to_owned() };
            columns.insert(column.clone());
            run.metrics.insert(column, measured.clone());
        }
    }
    Some(columns.into_iter().collect())
}

fn fields(run: &Listed, key: &str, is_param: bool) -> Vec<Field> {
    let text = |text: &str| vec![Field::Text(text.to_owned())];
    match key {
        "run" => text(&run.run.short()),
        "name" => run.names.iter().cloned().map(Field::Text).collect(),
        "finished" => vec![Field::Time(run.finished.clone())],
        "verdict" => text(run.verdict),
        "plan" => text(&run.plan),
        _ if is_param => Vec::from_iter(run.params.get(param(key)).map(|value| {
            value.as_f64().map_or_else(|| Field::Text(plain_text(value)), Field::Number)
        })),
        _ => Vec::from_iter(run.metrics.get(key).and_then(|it| it.value).map(Field::Number)),
    }
}

/// The names under which some run has another value than the first, or none.
fn differing<T: PartialEq>(
    runs: &[&Listed],
    values: impl Fn(&Listed) -> &BTreeMap<String, T>,
) -> Vec<String> {
    let names = BTreeSet::from_iter(runs.iter().flat_map(|run| values(run).keys()));
    let differs = |name: &&String| {
        runs.windows(2).any(|pair| values(pair[0]).get(*name) != values(pair[1]).get(*name))
    };
    names.into_iter().filter(differs).cloned().collect()
}

fn unknown(store: &Store, runs: &[Listed], key: &str) -> EngineError {
    let latest = runs.iter().find_map(|it| store.run(it.run).and_then(|run| run.summary()).ok());
    let metrics = latest.iter().flat_map(|it| &it.metrics).map(|metric| metric.name.as_str());
    let metrics = BTreeSet::from_iter(metrics);
    let params = runs.iter().flat_map(|run| run.params.keys()).map(String::as_str);
    let known = BTreeSet::from_iter(params.chain(OWN_KEYS).chain(metrics.iter().copied()));
    let hint = match closest(key, known).filter(|near| *near != key) {
        Some(near) => format!("did you mean `{near}`?"),
        None => "`arbiter show` lists a run's params and metrics".to_owned(),
    };
    EngineError::call(format!("no run has a metric `{key}`"), hint)
}
