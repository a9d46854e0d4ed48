//! A model as a player.

use arbiter_chess::{MovePrediction, Position, read_temperature};
use arbiter_learn::Compute;
use arbiter_stage::{Context, StageError};
pub(crate) use arbiter_students::MovePredictor;
use arbiter_students::read_student;

use crate::clock::timed;
use crate::config::calibration;
use crate::game::{CANDIDATES, Ply};
use crate::live::{Answer, LiveGame};

pub(crate) fn load(port: &str, context: &Context) -> Result<MovePredictor, StageError> {
    let compute = Compute::new(&context.device, context.cores)?;
    let loaded = read_student(context.input(port)?).and_then(|it| MovePredictor::new(&it, compute));
    let mut predictor = loaded.map_err(|error| error.at(format!("`{port}`")))?;
    let port = calibration(port);
    if let Some(metrics) = context.optional(&port) {
        let temperature = read_temperature(metrics).map_err(|it| it.at(format!("`{port}`")))?;
        predictor = predictor.with_temperature(Some(temperature));
    }
    // A device's first answer is slow, which should not count on a clock.
    predictor.predict(&[("start", &Position::default())])?;
    Ok(predictor)
}

pub(crate) fn answer(
    predictor: &MovePredictor,
    games: &[&LiveGame],
) -> Result<Vec<Answer>, StageError> {
    let places: Vec<String> = games.iter().map(|live| live.game.place()).collect();
    let positions = games.iter().map(|live| live.referee.position());
    let positions: Vec<_> = places.iter().map(String::as_str).zip(positions).collect();
    let (predictions, spent) = timed(|| predictor.predict(&positions));
    let ply = |MovePrediction { choice, mut probabilities, .. }| {
        probabilities.sort_by(|a, b| {
            (b.0 == choice).cmp(&(a.0 == choice)).then(b.1.total_cmp(&a.1)).then(a.0.cmp(&b.0))
        });
        let candidates = probabilities.iter().take(CANDIDATES).copied().collect();
        Ok(Ply { played: choice, candidates, spent })
    };
    Ok(predictions?.into_iter().map(ply).collect())
}
