//! The `score.compare` kind.

use std::collections::BTreeMap;

use arbiter_stage::{
    Columns, Context, Declaration, Flow, Level, MetricRow, ParamProblem, Phase, PortType, Ports,
    Stage, StageError, closest,
};
use arbiter_tables::quoted;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::custom::Custom;
use crate::intervals::{Design, GroupColumns, Intervals, Measurement};
use crate::multilabel::{Multilabel, THRESHOLD_PORTS};
use crate::names::{Scorer, built_in, comparable, scorer_of};
use crate::ranking::Ranking;
use crate::text::{Normalize, Text};
use crate::{Classification, Regression};

/// Tests the difference between two systems' scores on the same rows. Ports `a` and `b` each hold
/// predictions for `truth`, as the scorer that has the `metric` reads them. For a metric of your own,
/// wire its `script`. For predictions of many labels, give `sets`, and wire each side's `thresholds`
/// from its `score.multilabel` to `a_thresholds` and `b_thresholds`.
///
/// Writes `metrics`: `difference` (a minus b) with its paired interval, its two-sided `p_value`, and
/// the scores `a` and `b`. Rows of one group count as one observation.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Compare {
    /// A metric of `score.classification`, `score.regression`, `score.ranking`, `score.text` or the
    /// script, such as `accuracy`, `rmse`, `ndcg@10` or `token_f1`. With `sets`, it is `f1_macro.SET`.
    metric: String,
    /// The column, in all tables, that tells rows apart. By default `id`.
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    /// The column of `truth` that holds the answer. By default `target`.
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<String>,
    /// The column of `a` and `b` that holds the prediction. By default `prediction`.
    #[serde(skip_serializing_if = "Option::is_none")]
    prediction: Option<String>,
    /// As for `score.classification`.
    #[serde(skip_serializing_if = "Option::is_none")]
    probability: Option<String>,
    /// As for `score.classification`.
    #[serde(skip_serializing_if = "Option::is_none")]
    positive: Option<Value>,
    /// As for `score.classification`.
    #[serde(skip_serializing_if = "Option::is_none")]
    classes: Option<Vec<Value>>,
    /// As for `score.ranking`.
    #[serde(skip_serializing_if = "Option::is_none")]
    query: Option<String>,
    /// As for `score.ranking`.
    #[serde(skip_serializing_if = "Option::is_none")]
    document: Option<String>,
    /// As for `score.ranking`.
    #[serde(skip_serializing_if = "Option::is_none")]
    relevance: Option<String>,
    /// As for `score.ranking`.
    #[serde(skip_serializing_if = "Option::is_none")]
    all_relevant: Option<bool>,
    /// As for `score.ranking`.
    #[serde(skip_serializing_if = "Option::is_none")]
    least_relevance: Option<f64>,
    /// As for `score.ranking`.
    #[serde(skip_serializing_if = "Option::is_none")]
    score: Option<String>,
    /// As for `score.ranking`.
    #[serde(skip_serializing_if = "Option::is_none")]
    rank: Option<String>,
    /// As for `score.text`.
    #[serde(skip_serializing_if = "Option::is_none")]
    normalize: Option<Normalize>,
    /// As for `score.text`.
    #[serde(skip_serializing_if = "Option::is_none")]
    separator: Option<String>,
    /// As for `score.custom`.
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<Vec<String>>,
    /// As for `score.multilabel`, which it chooses as the scorer.
    #[serde(skip_serializing_if = "Option::is_none")]
    sets: Option<BTreeMap<String, Vec<String>>>,
    /// As for `score.multilabel`.
    #[serde(skip_serializing_if = "Option::is_none")]
    truth: Option<String>,
    /// The column of `truth`, or a list of them, whose equal values mark rows that are not
    /// independent. The test counts a group as one observation. By default it is the `group` of each
    /// split upstream; `[]` treats rows as independent.
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<GroupColumns>,
    /// The interval's `confidence`.
    #[serde(default)]
    bootstrap: Intervals,
}

type Measured = Result<(Measurement, Design), StageError>;
type Measure<S> = fn(&S, &Context, &'static str, &str) -> Measured;
type Measurer = Box<dyn Fn(&Context, &'static str, &str) -> Measured>;

impl Compare {
    /// The scorer `S` with this node's parameters, which thereby keep its defaults and its rules.
    fn configured<S: Stage>(
        &self,
        measure: Measure<S>,
    ) -> Result<(Measurer, Flow), Vec<ParamProblem>> {
        let Ok(Value::Object(mut params)) = serde_json::to_value(self) else {
            unreachable!("parameters are a struct")
        };
        params.remove("metric");
        let (kind, metric) = (S::DECLARATION.name, quoted(&self.metric));
        let scorer = serde_json::from_value::<S>(params.clone().into()).map_err(|_| {
            let schema = schemars::schema_for!(S).to_value();
            let strangers = params.keys().filter(|name| schema["properties"].get(name).is_none());
            let problem = |name: &String| {
                ParamProblem::new(name, format!("`{name}` does not apply to the metric {metric}"))
                    .with_hint(format!("that metric takes the parameters of `{kind}`"))
            };
            Vec::from_iter(strangers.map(problem))
        })?;
        let (problems, flow) = (scorer.validate(), scorer.flow());
        if !problems.is_empty() {
            return Err(problems);
        }
        Ok((Box::new(move |context, port, metric| measure(&scorer, context, port, metric)), flow))
    }

    fn scorer(&self) -> Result<(Measurer, Flow), Vec<ParamProblem>> {
        let problem = |message: String, hint: &str| {
            Err(vec![ParamProblem::new("metric", message).with_hint(hint)])
        };
        let metric = quoted(&self.metric);
        if let Some(sets) = &self.sets {
            if !self.metric.strip_prefix("f1_macro.").is_some_and(|set| sets.contains_key(set)) {
                let hint = "with `sets`, the metric is `f1_macro.` and a set's name";
                return problem(format!("{metric} is not the mean F1 of one of `sets`"), hint);
            }
            return self.configured(Multilabel::measure);
        }
        match (scorer_of(&self.metric), built_in(&self.metric)) {
            (_, Some("max_error")) => problem(
                "`max_error` cannot be compared, since more rows can only raise it".to_owned(),
                "compare `rmse`, which weighs large errors most",
            ),
            (Some(Scorer::Classification), _) => self.configured(Classification::measure),
            (Some(Scorer::Regression), _) => self.configured(Regression::measure),
            (Some(Scorer::Ranking), _) => self.configured(Ranking::measure),
            (Some(Scorer::Text), _) => self.configured(Text::measure),
            (None, Some(_)) => problem(
                format!("`score.compare` has no metric {metric}"),
                "spell it as its scorer does, such as `f1_macro` or `ndcg@10`",
            ),
            (None, None) => self.configured(Custom::measure).or_else(|problems| {
                let Some(hint) = self.misspelling() else { return Err(problems) };
                problem(format!("there is no built-in metric {metric}"), &hint)
            }),
        }
    }

    fn misspelling(&self) -> Option<String> {
        Some(format!("did you mean `{}`?", closest(&self.metric, comparable())?))
    }
}

impl Stage for Compare {
    const DECLARATION: Declaration =
        Declaration::new("score.compare", Phase::Report, Level::Results, env!("ARBITER_CODE"))
            .inherits_groups("group");

    fn ports(&self) -> Ports {
        let tables = ["truth", "a", "b"].into_iter();
        let ports = tables.fold(Ports::new(), |ports, name| ports.gathered(name, PortType::Table));
        let ports = THRESHOLD_PORTS.iter().fold(ports, |all, it| all.optional(it, PortType::Table));
        ports.optional("script", PortType::File).output("metrics", PortType::Metrics)
    }

    fn flow(&self) -> Flow {
        // It is that of the metric's own scorer, with two sets of predictions.
        let own = self.scorer().ok().and_then(|(_, flow)| flow.scoring);
        let Some(mut scoring) = own else { return Flow::default() };
        scoring.truth = "truth".to_owned();
        let read = scoring.predictions.remove("predictions").unwrap_or_else(Columns::all);
        Flow::mixing().scores(scoring.of("a", read.clone()).of("b", read))
    }

    fn validate(&self) -> Vec<ParamProblem> {
        let mut problems = self.scorer().err().unwrap_or_default();
        if self.bootstrap.are_off() {
            let message = "a comparison always has an interval, so `resamples` may not be 0";
            problems.push(ParamProblem::new("bootstrap.resamples", message));
        }
        problems
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let metric = quoted(&self.metric);
        match (scorer_of(&self.metric), context.optional("script")) {
            (Some(_), Some(_)) => {
                return Err(StageError::new(format!("{metric} is built in, and not the script's"))
                    .with_hint("name one of the script's metrics, or unwire `script`"));
            }
            (None, None) => {
                let guess = self.misspelling().map(|it| it + " ").unwrap_or_default();
                let hint = guess + "for a metric of your own, wire `script`";
                let message = format!("there is no built-in metric {metric}");
                return Err(StageError::new(message).with_hint(hint));
            }
            _ => {}
        }
        for port in THRESHOLD_PORTS {
            if context.optional(port).is_some() != self.sets.is_some() {
                return Err(StageError::new(format!("`sets` and the port `{port}` go together"))
                    .with_hint("to compare predictions of many labels, give `sets` and wire each side's `thresholds` from `score.multilabel`"));
            }
        }
        let (scorer, _) =
            self.scorer().map_err(|_| StageError::new("its parameters are not valid"))?;
        let measure = |port: &'static str| {
            scorer(context, port, &self.metric).map_err(|it| it.at(format!("scoring `{port}`")))
        };
        let ((a, _), (b, design)) = (measure("a")?, measure("b")?);
        let paired = a.against(&b, design.sample.as_ref(), context)?;
        let excuse = design.excuse.as_deref().unwrap_or_default();
        let mut metrics = paired.metrics(&self.metric, self.bootstrap.confidence, excuse);
        metrics.extend(design.group_count());
        Ok(MetricRow::write(&metrics, context.output("metrics")?)?)
    }
}
