//! One run, as a row of the list.

use std::collections::BTreeMap;

use arbiter_artifacts::summary::{Basis, Metric, Summary};
use arbiter_artifacts::{Artifact, Digest, Params, stage_of};
use arbiter_bundle::imported;
use arbiter_bundle::names::{MANIFEST, RECEIPT, SUMMARY};
use arbiter_stats::Summation;
use arbiter_store::{Store, StoredRun, Visit};
use serde::{Deserialize, Serialize};

use crate::select::names_metric;

/// One run.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Listed {
    /// Its id.
    pub run: Digest,
    /// The names that it was given.
    pub names: Vec<String>,
    /// When it ended.
    pub finished: String,
    /// The plan file.
    pub plan: String,
    /// The plan's name; none if the run is damaged.
    pub name: Option<String>,
    /// The digest of the plan file.
    pub plan_digest: Option<Digest>,
    /// Whether every gate passed; none if it has no gate.
    pub passed: Option<bool>,
    /// `passed`, `failed`, `no gate`, `withheld` or `damaged`.
    pub verdict: &'static str,
    /// The stages that it asked for, if it is partial.
    pub targets: Vec<String>,
    /// How many of its nodes came from someone else's bundle.
    pub imported: usize,
    /// All of its params.
    pub params: Params,
    /// The digest of each input.
    pub inputs: BTreeMap<String, Digest>,
    /// Its value in each of the list's columns of metrics in which it has one.
    pub metrics: BTreeMap<String, Measured>,
    /// For each key that names metrics of it, their values by stage.
    #[serde(skip)]
    pub(super) found: BTreeMap<String, BTreeMap<String, Measured>>,
}

/// One metric of one stage.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Measured {
    /// The metric's name.
    pub name: String,
    /// The mean over the nodes; none if any has no value.
    pub value: Option<f64>,
    /// The number of nodes.
    pub nodes: usize,
    /// The weakest basis among them.
    pub basis: Basis,
}

/// The part of a manifest that the list shows. Passing over the nodes saves most of the time.
#[derive(Deserialize)]
struct Head {
    plan: Digest,
    params: Params,
    #[serde(default)]
    targets: Vec<String>,
    inputs: BTreeMap<String, Artifact>,
}

impl Listed {
    /// Reads a run, with the metrics that any of the `keys` names.
    pub(super) fn read(store: &Store, visit: Visit, names: Vec<String>, keys: &[&str]) -> Self {
        let finished = jiff::Timestamp::try_from(visit.finished).unwrap_or_default();
        let mut listed = Self {
            run: visit.run,
            names,
            finished: format!("{finished:.0}"),
            plan: visit.plan,
            name: None,
            plan_digest: None,
            passed: None,
            verdict: "damaged",
            targets: Vec::new(),
            imported: 0,
            params: Params::new(),
            inputs: BTreeMap::new(),
            metrics: BTreeMap::new(),
            found: BTreeMap::new(),
        };
        store.run(visit.run).ok().and_then(|run| listed.fill(&run, keys));
        listed
    }

    fn fill(&mut self, run: &StoredRun, keys: &[&str]) -> Option<()> {
        let head: Head = serde_json::from_slice(&run.document(MANIFEST).ok()?).ok()?;
        let Summary { name, passed, metrics, .. } = run.summary().ok()?;
        (self.name, self.plan_digest, self.passed) = (Some(name), Some(head.plan), passed);
        (self.params, self.targets) = (head.params, head.targets);
        self.inputs = head.inputs.into_iter().map(|(name, it)| (name, it.digest)).collect();
        self.imported = imported::nodes(&run.document(RECEIPT).unwrap_or_default()).len();
        self.verdict = match passed {
            Some(true) => "passed",
            Some(false) => "failed",
            None if run.withheld().contains(SUMMARY) => "withheld",
            None => "no gate",
        };
        for key in keys {
            let mut by_stage = BTreeMap::<&str, Vec<&Metric>>::new();
            for metric in metrics.iter().filter(|it| names_metric(key, &it.node, &it.name)) {
                by_stage.entry(stage_of(&metric.node)).or_default().push(metric);
            }
            for (stage, metrics) in by_stage {
                let stages = self.found.entry((*key).to_owned()).or_default();
                stages.insert(stage.to_owned(), Measured::of(&metrics)?);
            }
        }
        Some(())
    }
}

impl Measured {
    /// A mean that left out the seed that diverged would flatter its run.
    fn of(metrics: &[&Metric]) -> Option<Self> {
        let values: Option<Vec<f64>> = metrics.iter().map(|metric| metric.value).collect();
        Some(Self {
            name: metrics.first()?.name.clone(),
            value: values.map(|values| Summation::Scaled.mean(values.into_iter())),
            nodes: metrics.len(),
            basis: metrics.iter().map(|metric| metric.basis).max()?,
        })
    }
}
