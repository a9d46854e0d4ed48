//! A classifier's answers.

use std::collections::BTreeMap;

use arbiter_artifacts::printable;
use arbiter_audit::{OpenRun, RunError};
use arbiter_cli_core::{Failure, print};
use arbiter_learn::{Compute, Trained};
use arbiter_stage::StageError;
use arbiter_themes::classifier::{LabelPredictor, fitted_thresholds};
use arbiter_themes::{Input, LabelPrediction, Question};
use serde::Serialize;

use super::style::{Style, as_object};

/// The threshold of a model for which none was fitted or given.
const EVEN_ODDS: f64 = 0.5;

pub(super) struct Tagger {
    predictor: LabelPredictor,
    fitted: BTreeMap<String, f64>,
    /// The threshold of any other label.
    otherwise: f64,
}

impl Tagger {
    pub fn new(
        run: &OpenRun,
        trained: &Trained,
        threshold: Option<f64>,
        compute: Compute,
    ) -> Result<Self, Failure> {
        let mut fitted = BTreeMap::new();
        if threshold.is_none() {
            let found = fitted_thresholds(trained, &|output| Ok(run.file(output)?));
            match found.map_err(|error| RunError::Broken(error.to_string()))? {
                Some(found) => fitted = found,
                None => print::note(&format!(
                    "the plan fitted no thresholds for these weights, so each is {EVEN_ODDS}"
                )),
            }
        }
        let predictor = LabelPredictor::new(&trained.model, compute)?;
        Ok(Self { predictor, fitted, otherwise: threshold.unwrap_or(EVEN_ODDS) })
    }

    pub fn lines(
        &self,
        questions: &[(&str, Question)],
        style: Style,
    ) -> Result<Vec<String>, StageError> {
        let predictions = self.predictor.predict(questions)?.into_iter().zip(questions);
        let lines = predictions.map(|(LabelPrediction { id, probabilities }, (_, question))| {
            let reaches = |(label, probability): &&(&str, f32)| {
                f64::from(*probability) >= *self.fitted.get(*label).unwrap_or(&self.otherwise)
            };
            let (fen, given) = (question.position().fen(), probabilities.iter().filter(reaches));
            if style.brief {
                let share = |it: &(&str, f32)| format!("{} {:.0}%", printable(it.0), 100.0 * it.1);
                let given = given.map(share).reduce(|all, next| format!("{all}, {next}"));
                return format!("{fen}\n  {}", given.as_deref().unwrap_or("no label"));
            }
            let (labels, id) =
                (given.map(|it| it.0).collect(), style.with_id.then(|| printable(id)));
            let line = Line { fen, labels, probabilities, input: self.predictor.input(), id };
            serde_json::to_string(&line).expect("a line has text keys")
        });
        Ok(lines.collect())
    }
}

#[derive(Serialize)]
struct Line<'a> {
    fen: String,
    labels: Vec<&'a str>,
    #[serde(serialize_with = "as_object")]
    probabilities: Vec<(&'a str, f32)>,
    input: Input,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
}
