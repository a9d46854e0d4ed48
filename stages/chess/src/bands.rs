//! Agreement by the rating of the puzzles.

use std::path::Path;

use arbiter_artifacts::table::{Table, TableReader, column};
use arbiter_stage::StageError;

/// The normal quantile of a 95% interval.
const Z: f64 = 1.959_963_984_540_054;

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
    rows: impl Iterator<Item = (Option<f64>, bool)>,
) -> Result<Table, StageError> {
    let mut names: Vec<String> = edges.iter().take(1).map(|edge| format!("below {edge}")).collect();
    names.extend(edges.windows(2).map(|ends| format!("{} to {}", ends[0], ends[1] - 1)));
    names.extend(edges.last().map(|edge| format!("{edge} and above")));
    names.push("unrated".to_owned());
    let mut tallies = vec![(0_i64, 0_i64); names.len()];
    for (rating, is_right) in rows {
        let band = |rating| edges.partition_point(|edge| f64::from(*edge) <= rating);
        let (right, count) = &mut tallies[rating.map_or(names.len() - 1, band)];
        *right += i64::from(is_right);
        *count += 1;
    }
    let bands: Vec<_> = names.iter().zip(tallies).filter(|(_, (_, count))| *count > 0).collect();
    let shares = || bands.iter().map(|(_, (right, count))| (*right as f64 / *count as f64, *count));
    Ok(Table::new([
        ("band", column(bands.iter().map(|(name, _)| name.as_str()))),
        ("count", column(shares().map(|(_, count)| count))),
        ("agreement", column(shares().map(|(share, _)| share))),
        ("low", column(shares().map(|(share, count)| wilson(share, count, -Z)))),
        ("high", column(shares().map(|(share, count)| wilson(share, count, Z)))),
    ])?)
}

/// One end of Wilson's interval, which has a width even where a small band is all right or wrong.
fn wilson(share: f64, count: i64, z: f64) -> f64 {
    let (count, pull) = (count as f64, z * z / count as f64);
    let reach = z * libm::sqrt((share * (1.0 - share) + pull / 4.0) / count);
    ((share + pull / 2.0 + reach) / (1.0 + pull)).clamp(0.0, 1.0)
}
