//! Rows that are not independent of each other.

use arbiter_stage::Stream;

use crate::averages::sum;

/// A partition of rows into groups, which intervals treat as the independent observations.
#[derive(Clone, Debug)]
pub struct Groups {
    /// The rows, group by group.
    rows: Vec<u32>,
    /// Where each group starts in `rows`, and where the last one ends.
    bounds: Vec<u32>,
}

impl Groups {
    /// Joins any two of `rows` rows that have the same number in one of `columns`, and so on
    /// through other rows. With no columns, each row is a group. The numbers must be below `rows`.
    pub fn sharing(rows: usize, columns: &[Vec<u32>]) -> Self {
        let mut parents = Vec::from_iter(0..rows as u32);
        let root = |parents: &mut [u32], mut row: u32| {
            while parents[row as usize] != row {
                parents[row as usize] = parents[parents[row as usize] as usize];
                row = parents[row as usize];
            }
            row
        };
        for column in columns {
            let mut firsts = vec![None; rows];
            for (row, number) in (0..).zip(column) {
                let first = *firsts[*number as usize].get_or_insert(row);
                let (one, other) = (root(&mut parents, first), root(&mut parents, row));
                parents[one.max(other) as usize] = one.min(other);
            }
        }
        let mut pairs = Vec::from_iter((0..rows as u32).map(|row| (root(&mut parents, row), row)));
        pairs.sort_unstable();
        let mut bounds = vec![0];
        for group in pairs.chunk_by(|one, other| one.0 == other.0) {
            bounds.push(bounds[bounds.len() - 1] + group.len() as u32);
        }
        Self { rows: pairs.into_iter().map(|(_, row)| row).collect(), bounds }
    }

    /// How many groups there are.
    pub fn count(&self) -> usize {
        self.bounds.len() - 1
    }

    /// How many groups of equal size would say as much, by Kish's formula.
    pub fn effective_count(&self) -> f64 {
        let squares: u64 = self.iter().map(|rows| (rows.len() as u64).pow(2)).sum();
        (self.rows.len() as u64).pow(2) as f64 / squares as f64
    }

    /// These groups, or if there are more than `most`, that many random unions of them. A jackknife
    /// over those estimates the same variance with less work. The draw is always the same.
    pub fn at_most(&self, most: usize) -> Self {
        if self.count() <= most {
            return self.clone();
        }
        let mut unions = Vec::from_iter((0..self.count()).map(|group| (group % most) as u32));
        Stream::new(0, "unions of groups", 0).shuffle(&mut unions);
        let mut of_rows = vec![0; self.rows.len()];
        for (rows, union) in self.iter().zip(unions) {
            rows.for_each(|row| of_rows[row] = union);
        }
        Self::sharing(self.rows.len(), &[of_rows])
    }

    /// For each group, the mean of each of `columns` over the rows of all other groups.
    pub fn means_without_each(&self, columns: &[Vec<f64>]) -> impl Iterator<Item = Vec<f64>> {
        let sums = Vec::from_iter(columns.iter().map(|column| sum(column.iter().copied())));
        self.iter().map(move |rows| {
            let count = (self.rows.len() - rows.len()) as f64;
            let mean = |(column, total): (&Vec<f64>, &f64)| {
                (total - sum(rows.clone().map(|row| column[row]))) / count
            };
            columns.iter().zip(&sums).map(mean).collect()
        })
    }

    /// Each group's rows, in the order of their first rows.
    pub fn iter(&self) -> impl Iterator<Item = impl ExactSizeIterator<Item = usize> + Clone> {
        let rows = |ends: &[u32]| &self.rows[ends[0] as usize..ends[1] as usize];
        self.bounds.windows(2).map(move |ends| rows(ends).iter().map(|row| *row as usize))
    }
}
