//! What can be told of a student's stored predictions without running it.

use std::path::Path;

use arbiter_artifacts::manifest::Output;
use arbiter_artifacts::printable;
use arbiter_artifacts::table::TableReader;
use arbiter_chess::{CALIBRATE, LabelledPosition, MovePrediction, read_temperature};
use arbiter_learn::{TOLERANCE, Trained, probability_distance as between};
use arbiter_stage::{Comparison, Context, StageError};

pub(crate) fn not_a_student() -> StageError {
    StageError::new("the model does not choose moves")
}

/// What the plan's first `chess.calibrate` of these very weights fitted, if it has one. `file` is
/// as for [`Trained::load`].
pub fn fitted_temperature<'a>(
    trained: &Trained,
    file: &dyn Fn(&Output) -> Result<&'a Path, StageError>,
) -> Result<Option<f64>, StageError> {
    let calibration = trained.fitted(CALIBRATE, "tune_predictions");
    let Some(metrics) = calibration.and_then(|node| node.outputs.get("metrics")) else {
        return Ok(None);
    };
    read_temperature(file(metrics)?).map(Some).map_err(|error| error.at(printable(&metrics.file)))
}

pub(crate) fn faults(context: &Context) -> Result<Vec<String>, StageError> {
    Ok(MovePrediction::violations(
        &MovePrediction::read(context.output("predictions")?)?,
        &LabelledPosition::read(context.input("data")?).map_err(|error| error.at("`data`"))?,
    ))
}

/// `None` if these are not a student's predictions.
pub(crate) fn compare(recorded: &Path, rerun: &Path) -> Result<Option<Comparison>, StageError> {
    if TableReader::open(rerun)?.empty().names() != MovePrediction::to_table(&[])?.names() {
        return Ok(None);
    }
    Ok(Some(moves(&MovePrediction::read(recorded)?, &MovePrediction::read(rerun)?)))
}

fn moves(recorded: &[MovePrediction], rerun: &[MovePrediction]) -> Comparison {
    if recorded == rerun {
        return Comparison::SameValues;
    }
    if !recorded.iter().map(|row| &row.id).eq(rerun.iter().map(|row| &row.id)) {
        return Comparison::Differs(
            "the model predicts other rows, or in another order".to_owned(),
        );
    }
    let (mut widest, mut id, mut past, mut flips) = (0.0, "", 0, 0);
    for (recorded, rerun) in recorded.iter().zip(rerun) {
        let gap = gap(recorded, rerun);
        past += usize::from(gap > TOLERANCE);
        flips += usize::from(recorded.choice != rerun.choice);
        if gap > widest || id.is_empty() {
            (widest, id) = (gap, &recorded.id);
        }
    }
    let (id, rows) = (printable(id), rerun.len());
    let size = if widest.is_finite() { format!("by {widest:.1e}") } else { "in kind".to_owned() };
    let most = format!("`{id}` differs most, {size}");
    match (past, flips) {
        (0, 0) => Comparison::WithinTolerance(format!("every move is the same; {most}")),
        (0, _) => Comparison::WithinTolerance(format!(
            "in {flips} of {rows} rows a near tie falls the other way; {most}"
        )),
        _ => Comparison::Differs(format!(
            "{past} of {rows} rows are not what the model predicts, and {flips} have another \
             move; {most}"
        )),
    }
}

/// The widest difference in one row. Another choice of move counts as much as the model's lead
/// over it, halved, since each of the two probabilities may be off by the tolerance.
fn gap(recorded: &MovePrediction, rerun: &MovePrediction) -> f64 {
    let value = match (recorded.value, rerun.value) {
        (Some(recorded), Some(rerun)) => f64::from(recorded - rerun).abs(),
        (None, None) => 0.0,
        _ => f64::INFINITY,
    };
    if recorded.probabilities.len() != rerun.probabilities.len() {
        return f64::INFINITY;
    }
    let lead = between(rerun.probability(rerun.choice), rerun.probability(recorded.choice));
    let pairs = recorded.probabilities.iter().zip(&rerun.probabilities);
    let gaps = pairs.map(|(a, b)| if a.0 == b.0 { between(a.1, b.1) } else { f64::INFINITY });
    let gaps = gaps.chain([value, lead / 2.0]);
    gaps.map(|gap| if gap.is_nan() { f64::INFINITY } else { gap }).fold(0.0, f64::max)
}
