//! A student's answers.

use arbiter_artifacts::printable;
use arbiter_chess::{MovePrediction, Position};
use arbiter_stage::StageError;
use arbiter_students::MovePredictor;
use arbiter_themes::Question;
use serde::Serialize;

use super::style::{Style, as_object};

pub(super) fn lines(
    predictor: &MovePredictor,
    questions: &[(&str, Question)],
    style: Style,
) -> Result<Vec<String>, StageError> {
    let positions = Vec::from_iter(questions.iter().map(|(id, it)| (*id, it.position())));
    let predictions = predictor.predict(&positions)?.into_iter().zip(positions);
    let lines = predictions.map(|(prediction, (id, position))| {
        let line = Line::new(position, prediction, style.with_id.then_some(id));
        if style.brief { line.brief() } else { line.json() }
    });
    Ok(lines.collect())
}

#[derive(Serialize)]
struct Line {
    fen: String,
    #[serde(rename = "move")]
    choice: &'static str,
    #[serde(serialize_with = "as_object")]
    probabilities: Vec<(&'static str, f32)>,
    value: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
}

impl Line {
    fn new(position: &Position, prediction: MovePrediction, id: Option<&str>) -> Self {
        let MovePrediction { choice, value, mut probabilities, .. } = prediction;
        probabilities.sort_by(|a, b| b.1.total_cmp(&a.1));
        let probabilities = probabilities.into_iter().map(|(m, p)| (m.as_str(), p)).collect();
        let id = id.map(printable);
        Self { fen: position.fen(), choice: choice.as_str(), probabilities, value, id }
    }

    fn json(&self) -> String {
        serde_json::to_string(self).expect("a line has text keys")
    }

    fn brief(&self) -> String {
        let share = |(name, share): &(&str, f32)| format!("{name:<5} {:>5.1}%", 100.0 * share);
        let best: Vec<String> = self.probabilities.iter().take(3).map(share).collect();
        format!("{:<42}  {}", best.join("   "), self.fen)
    }
}
