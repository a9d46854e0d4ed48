//! The four quantities by which positions are compared, and the divergence of their histograms.

use std::ops::RangeInclusive;

use crate::Tokens;

/// What the published estimator puts in an empty bin, and adds to a total before dividing by it.
const TINY: f64 = 1e-10;
/// What the smoothed estimator adds to every count: Jeffreys' prior.
const PRIOR: f64 = 0.5;

/// Something that is counted in a position.
pub(super) struct Quantity {
    /// Its name in metrics.
    pub name: &'static str,
    /// Its name in figures.
    pub label: &'static str,
    /// The values that have a bin. A position with any other is left out of the histogram.
    pub bins: RangeInclusive<i16>,
}

pub(super) const QUANTITIES: [Quantity; 4] = [
    Quantity { name: "white_pawns", label: "white pawns", bins: 0..=8 },
    Quantity { name: "balance", label: "material balance", bins: -20..=20 },
    Quantity { name: "passed_pawns", label: "passed pawns", bins: 0..=9 },
    Quantity { name: "total_material", label: "total material", bins: 0..=79 },
];

/// One position's value of each of [`QUANTITIES`].
pub(super) type Values = [i16; 4];

/// A pawn counts as passed if no enemy pawn is on its file or the next, even behind it.
pub(super) fn measure(tokens: &Tokens) -> Values {
    let pawns_by_file = |letter: char| {
        let on =
            |file| (file..64).step_by(8).filter(|at| tokens.piece(*at) == Some(letter)).count();
        std::array::from_fn::<i16, 8, _>(|file| on(file) as i16)
    };
    let passed = |own: [i16; 8], enemy: [i16; 8]| {
        let near = |file: usize| &enemy[file.saturating_sub(1)..(file + 2).min(8)];
        let free = (0..8).filter(|file| near(*file).iter().all(|pawns| *pawns == 0));
        free.map(|file| own[file]).sum::<i16>()
    };
    let (white_pawns, black_pawns) = (pawns_by_file('P'), pawns_by_file('p'));
    let [white, black] = tokens.material().map(|material| material as i16);
    [
        white_pawns.iter().sum(),
        white - black,
        passed(white_pawns, black_pawns) + passed(black_pawns, white_pawns),
        white + black,
    ]
}

/// For each of [`QUANTITIES`], how many of some positions are in each bin.
pub(super) struct Histograms {
    pub counts: [Vec<u64>; 4],
    positions: usize,
}

/// A way to estimate a divergence from counts.
#[derive(Clone, Copy)]
pub(super) enum Estimator {
    /// Plain shares, with 1e-10 for an empty bin.
    Published,
    /// Shares after half a count is added to every bin.
    Smoothed,
}

impl Estimator {
    fn shares(self, counts: &[u64]) -> impl Iterator<Item = f64> {
        let total = counts.iter().sum::<u64>() as f64;
        counts.iter().map(move |count| match self {
            Self::Published if *count == 0 => TINY,
            Self::Published => *count as f64 / (total + TINY),
            Self::Smoothed => (*count as f64 + PRIOR) / (total + PRIOR * counts.len() as f64),
        })
    }
}

impl Histograms {
    pub fn of(positions: impl IntoIterator<Item = Values>) -> Self {
        let counts = QUANTITIES.map(|quantity| vec![0; quantity.bins.len()]);
        let mut histograms = Self { counts, positions: 0 };
        for values in positions {
            histograms.positions += 1;
            for (index, quantity) in QUANTITIES.iter().enumerate() {
                if quantity.bins.contains(&values[index]) {
                    histograms.counts[index][(values[index] - quantity.bins.start()) as usize] += 1;
                }
            }
        }
        histograms
    }

    /// KL(self ‖ other) of one quantity, in nats; undefined if `other` is of no positions.
    pub fn divergence(&self, other: &Self, quantity: usize, estimator: Estimator) -> f64 {
        if other.positions == 0 {
            return f64::NAN;
        }
        let [ours, theirs] = [self, other].map(|side| estimator.shares(&side.counts[quantity]));
        ours.zip(theirs).map(|(ours, theirs)| ours * libm::log(ours / theirs)).sum()
    }
}
