//! The table that `predict` writes, and what can be told of one without running the model.

use std::path::Path;

use arbiter_artifacts::table::arrow::array::ArrayRef;
use arbiter_artifacts::table::{Table, TableReader, column};
use arbiter_learn::{TOLERANCE, probabilities_agree};
use arbiter_stage::{Comparison, Context, StageError};
use arbiter_tables::{Keep, ReadOptions, Rows, column_name, keys, quoted};

use crate::encoding::{Category, Encoding, Target};

const PREDICTION: &str = "prediction";
/// Begins the name of each class's column.
const PROBABILITY: &str = "probability_";

/// The rows to predict. Only the columns that the model reads can then be ambiguous, and text
/// stays text even in a file where all of it looks like numbers.
pub(crate) fn open(
    encoding: &Encoding,
    path: &Path,
    options: &ReadOptions,
) -> Result<Rows, StageError> {
    let numbers = encoding.numbers.iter().map(|it| (&it.column, Keep::Typed));
    let categories = encoding.categories.iter();
    let categories =
        categories.map(|it| (&it.column, if it.text { Keep::Text } else { Keep::Typed }));
    let wanted = numbers.chain(categories).chain(encoding.id.iter().map(|id| (id, Keep::Text)));
    let wanted: std::collections::BTreeMap<String, Keep> =
        wanted.map(|(name, keep)| (name.to_lowercase(), keep)).collect();
    // The others are kept too, so that the message about a missing column can list them.
    Rows::choosing(path, options, &|name| *wanted.get(&name.to_lowercase()).unwrap_or(&Keep::Label))
}

/// The id column of `rows`, if the model has one and they do.
fn id_of<'a>(encoding: &Encoding, rows: &'a Table) -> Option<&'a str> {
    column_name(rows, encoding.id.as_ref()?).ok()
}

/// The predictions for `rows`, from each row's probabilities or number, laid end to end.
pub(crate) fn table(
    encoding: &Encoding,
    rows: &Table,
    values: &[f64],
) -> Result<Table, StageError> {
    let mut columns = Vec::new();
    if let Some(id) = id_of(encoding, rows) {
        columns.push((id.to_owned(), rows.array(id)?.clone()));
    }
    match &encoding.target {
        Target::Number(_) => columns.push((PREDICTION.to_owned(), column(values.iter().copied()))),
        Target::Class(classes) => {
            let rows = || values.chunks_exact(classes.values.len());
            columns.push((PREDICTION.to_owned(), labels(classes, rows().map(likeliest))));
            for (place, (class, _)) in classes.values.iter().enumerate() {
                columns.push((format!("{PROBABILITY}{class}"), column(rows().map(|it| it[place]))));
            }
        }
    }
    Ok(Table::new(columns)?)
}

/// The first among equals.
fn likeliest(probabilities: &[f64]) -> usize {
    let better = |best: usize, next: usize| probabilities[next] > probabilities[best];
    (0..probabilities.len()).fold(0, |best, next| if better(best, next) { next } else { best })
}

/// The `chosen` classes, as whole numbers or truth values if all classes are written as such.
fn labels(classes: &Category, chosen: impl Iterator<Item = usize>) -> ArrayRef {
    fn all<T: std::str::FromStr + ToString>(classes: &Category) -> Option<Vec<T>> {
        let parse = |class: &String| class.parse().ok().filter(|it: &T| it.to_string() == *class);
        classes.values.iter().map(|(class, _)| parse(class)).collect()
    }
    match (all::<i64>(classes), all::<bool>(classes)) {
        (Some(numbers), _) => column(chosen.map(|class| numbers[class])),
        (_, Some(truths)) => column(chosen.map(|class| truths[class])),
        _ => column(chosen.map(|class| classes.values[class].0.as_str())),
    }
}

/// The probabilities or the number of each row of predictions, laid end to end.
fn values(predictions: &Table) -> Result<Vec<f64>, StageError> {
    let names = predictions.names();
    let answers = &names[names.iter().rposition(|name| *name == PREDICTION).unwrap_or(0)..];
    let answers = if answers.len() > 1 { &answers[1..] } else { answers };
    let columns = answers.iter().map(|name| predictions.get::<f64>(name));
    let columns = &columns.collect::<Result<Vec<_>, _>>()?;
    Ok((0..predictions.rows()).flat_map(|row| columns.iter().map(move |it| it[row])).collect())
}

/// How the port `predictions` fails to hold one sound answer for each row of the port `data`.
pub(crate) fn fault(encoding: &Encoding, context: &Context) -> Result<Option<String>, StageError> {
    let data = open(encoding, context.input("data")?, &ReadOptions::default())?;
    let reader = TableReader::open(context.output("predictions")?)?;
    if reader.empty().names() != table(encoding, data.empty(), &[])?.names() {
        return Ok(Some("the predictions do not have this model's columns".to_owned()));
    }
    let ids = |rows: &Table| match id_of(encoding, rows) {
        Some(id) => keys(rows, id),
        None => Ok(vec![None; rows.rows()]),
    };
    let (mut asked, mut answered) = (Vec::new(), Vec::new());
    for part in data {
        asked.extend(ids(&part?)?);
    }
    for part in reader.parts()? {
        let part = part?;
        answered.extend(ids(&part)?);
        let values = values(&part)?;
        let is_sound = |row: &[f64]| match encoding.target {
            Target::Number(_) => row[0].is_finite(),
            Target::Class(_) => {
                let total = arbiter_stats::sum(row.iter().copied());
                row.iter().all(|it| *it >= 0.0) && (total - 1.0).abs() < 1e-9
            }
        };
        if !values.chunks_exact(encoding.outputs()).all(is_sound) {
            let fault = "a prediction is not finite, or its probabilities do not add up to 1";
            return Ok(Some(fault.to_owned()));
        }
        if table(encoding, &part, &values)?.array(PREDICTION)? != part.array(PREDICTION)? {
            return Ok(Some("a predicted class is not its row's most probable".to_owned()));
        }
    }
    let fault = "the predictions are not one for each row of `data`, in its order";
    Ok((asked != answered).then(|| fault.to_owned()))
}

/// `None` if these are not a tabular model's predictions.
pub(crate) fn compare(recorded: &Path, rerun: &Path) -> Result<Option<Comparison>, StageError> {
    if !TableReader::open(rerun)?.empty().has(PREDICTION) {
        return Ok(None);
    }
    let (recorded, rerun) = (Table::read(recorded)?, Table::read(rerun)?);
    if recorded == rerun {
        return Ok(Some(Comparison::SameValues));
    }
    let names = rerun.names();
    let id = Some(names[0]).filter(|name| *name != PREDICTION);
    let ids = |table: &Table| id.map(|id| table.display(id)).transpose();
    if recorded.names() != names
        || recorded.rows() != rerun.rows()
        || ids(&recorded)? != ids(&rerun)?
    {
        let message = "the model predicts other rows or columns, or in another order";
        return Ok(Some(Comparison::Differs(message.to_owned())));
    }
    // `fault` ties each class to its probabilities, so only the numbers are compared here.
    let (found, wanted) = (values(&recorded)?, values(&rerun)?);
    let width = (wanted.len() / rerun.rows().max(1)).max(1);
    let extreme = |pick: fn(f64, f64) -> f64| wanted.iter().copied().fold(f64::NAN, pick);
    let range = extreme(f64::max) - extreme(f64::min);
    let agree = |(found, wanted): (&f64, &f64)| match width {
        1 => (found - wanted).abs() <= TOLERANCE * if range > 0.0 { range } else { wanted.abs() },
        _ => probabilities_agree(*found as f32, *wanted as f32),
    };
    let rows = found.chunks(width).zip(wanted.chunks(width)).enumerate();
    let mut past = rows.filter(|(_, (found, wanted))| !found.iter().zip(*wanted).all(agree));
    Ok(Some(match past.next() {
        None => Comparison::WithinTolerance("the predictions differ only by rounding".to_owned()),
        Some((row, _)) => {
            let id = ids(&rerun)?.and_then(|mut ids| ids.swap_remove(row));
            Comparison::Differs(format!(
                "{} of {} rows are not what the model predicts; the first is {}",
                past.count() + 1,
                rerun.rows(),
                id.map_or_else(|| format!("row {}", row + 1), |id| quoted(&id)),
            ))
        }
    }))
}
