//! What can be told of a classifier's stored predictions without running it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use arbiter_artifacts::manifest::Output;
use arbiter_artifacts::printable;
use arbiter_artifacts::table::{Table, TableReader};
use arbiter_learn::{TOLERANCE, Trained};
use arbiter_stage::{Comparison, Context, StageError};
use arbiter_tables::quoted;

use crate::{Input, LabelPrediction, Vocabulary};

pub(super) fn faults(
    labels: &Vocabulary,
    input: Input,
    context: &Context,
) -> Result<Vec<String>, StageError> {
    let mut asked = Vec::new();
    for part in TableReader::open(context.input("data")?)?.parts()? {
        asked.extend(part?.get::<String>("id")?);
    }
    let reader = TableReader::open(context.output("predictions")?)?;
    if reader.rows() != asked.len() {
        return Ok(vec![format!(
            "there are {} predictions for {} rows",
            reader.rows(),
            asked.len()
        )]);
    }
    let known = BTreeSet::from_iter(labels.labels());
    let (input, mut asked) = (input.to_string(), asked.into_iter());
    for part in reader.parts()? {
        let part = part?;
        if part.get::<&str>("input")?.iter().any(|named| *named != input) {
            return Ok(vec![format!("the predictions name another input than `{input}`")]);
        }
        for (row, id) in LabelPrediction::from_table(&part)?.iter().zip(&mut asked) {
            let misplaced =
                (row.id != id).then(|| format!("{} has no prediction in its place", quoted(&id)));
            if let Some(fault) = misplaced.or_else(|| row.fault(&known)) {
                return Ok(vec![fault]);
            }
        }
    }
    Ok(Vec::new())
}

/// `None` if these are not a classifier's predictions.
pub(super) fn compare(recorded: &Path, rerun: &Path) -> Result<Option<Comparison>, StageError> {
    let like = LabelPrediction::to_table(&[], Input::Board)?;
    if TableReader::open(rerun)?.empty().names() != like.names() {
        return Ok(None);
    }
    let (recorded, rerun) = (Table::read(recorded)?, Table::read(rerun)?);
    let recorded = LabelPrediction::from_table(&recorded)?;
    let rerun = LabelPrediction::from_table(&rerun)?;
    if recorded == rerun {
        return Ok(Some(Comparison::SameValues));
    }
    if !recorded.iter().map(|row| row.id).eq(rerun.iter().map(|row| row.id)) {
        let message = "the model predicts other rows, or in another order";
        return Ok(Some(Comparison::Differs(message.to_owned())));
    }
    let gaps = Vec::from_iter(recorded.iter().zip(&rerun).map(|(a, b)| (a.distance(b), a.id)));
    let (widest, id) = gaps.iter().copied().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
    let most = format!("{} differs most, by {widest:.1e}", quoted(id));
    Ok(Some(match gaps.iter().filter(|gap| gap.0 > TOLERANCE).count() {
        0 => Comparison::WithinTolerance(most),
        past => Comparison::Differs(format!(
            "{past} of {} rows are not what the model predicts; {most}",
            gaps.len()
        )),
    }))
}

/// Each label's threshold, as the plan's first `score.multilabel` of these very weights fitted it;
/// `None` if the plan has none. `file` is as for [`Trained::load`].
pub fn fitted_thresholds<'a>(
    trained: &Trained,
    file: &dyn Fn(&Output) -> Result<&'a Path, StageError>,
) -> Result<Option<BTreeMap<String, f64>>, StageError> {
    let scorer = trained.fitted("score.multilabel", "tune_predictions");
    let Some(output) = scorer.and_then(|node| node.outputs.get("thresholds")) else {
        return Ok(None);
    };
    let path = file(output)?;
    let read = || -> Result<_, StageError> {
        let table = Table::read(path)?;
        Ok(table.get::<String>("label")?.into_iter().zip(table.get::<f64>("threshold")?).collect())
    };
    read().map(Some).map_err(|error| error.at(printable(&output.file)))
}
