//! Scores by the rating of the puzzles.

use std::path::Path;

use arbiter_artifacts::table::{Table, TableReader, column};
use arbiter_stage::{ParamProblem, PortType, Ports, StageError};

const MOST_EDGES: usize = 100;

/// The ports of a scorer whose parameter `rating_bands` is `edges`.
pub(crate) fn ports(edges: &[u32]) -> Ports {
    let inputs = Ports::new().input("data", PortType::Table).input("predictions", PortType::Table);
    let ports = inputs.output("metrics", PortType::Metrics);
    if edges.is_empty() { ports } else { ports.output("bands", PortType::Table) }
}

/// What is wrong with that parameter.
pub(crate) fn problems(edges: &[u32]) -> Vec<ParamProblem> {
    let is_sound = edges.len() <= MOST_EDGES && edges.is_sorted_by(|a, b| a < b);
    let message = format!("`rating_bands` must be at most {MOST_EDGES} rising ratings");
    (!is_sound).then(|| ParamProblem::new("rating_bands", message)).into_iter().collect()
}

/// The column `rating` of a table, or empty cells if it has none.
pub(crate) fn ratings(path: &Path) -> Result<Vec<Option<f64>>, StageError> {
    let mut ratings = Vec::new();
    for part in TableReader::open(path)?.parts()? {
        let part = part?;
        ratings.extend(match part.has("rating") {
            true => arbiter_tables::numbers(&part, "rating")?,
            false => vec![None; part.rows()],
        });
    }
    Ok(ratings)
}

/// A row for each band that holds a position. `edges` rise, and each is the first rating of a band.
pub(crate) fn by_band(
    edges: &[u32],
    metric: &str,
    rows: impl Iterator<Item = (Option<f64>, bool)>,
) -> Result<Table, StageError> {
    let mut names: Vec<String> = edges.iter().take(1).map(|edge| format!("below {edge}")).collect();
    names.extend(edges.windows(2).map(|ends| format!("{} to {}", ends[0], ends[1] - 1)));
    names.extend(edges.last().map(|edge| format!("{edge} and above")));
    names.push("unrated".to_owned());
    let mut tallies = vec![(0, 0); names.len()];
    for (rating, is_right) in rows {
        let band = |rating| edges.partition_point(|edge| f64::from(*edge) <= rating);
        let (right, count) = &mut tallies[rating.map_or(names.len() - 1, band)];
        *right += usize::from(is_right);
        *count += 1;
    }
    let held = names.into_iter().zip(tallies).filter(|(_, (_, count))| *count > 0);
    let (bands, counts): (Vec<_>, Vec<_>) = held
        .map(|(name, (right, count))| (arbiter_stats::proportion(name, right, count), count as i64))
        .unzip();
    Ok(Table::new([
        ("band", column(bands.iter().map(|band| band.name.as_str()))),
        ("count", column(counts)),
        (metric, column(bands.iter().map(|band| band.value))),
        ("low", column(bands.iter().map(|band| band.interval.map(|ends| ends.0)))),
        ("high", column(bands.iter().map(|band| band.interval.map(|ends| ends.1)))),
    ])?)
}
