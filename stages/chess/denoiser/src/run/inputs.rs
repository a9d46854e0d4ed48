//! What our denoiser is shown: tokens, where they stand and how many there are of each.

use arbiter_learn::layers::operations::SparseRows;

use super::layers::Corrupted;
use crate::board::{KNOTS, OCCUPANTS, TIMESTEPS};
use crate::process::MASK;
use crate::tokens::{COUNTS, SYMBOLS};
use crate::{GamePhase, Tokens};

pub(super) fn symbol(position: &Corrupted, place: usize) -> usize {
    match position.tokens[place] {
        MASK => Tokens::values_at(place),
        token => token.into(),
    }
}

/// A row for each square. A feature that more squares share is larger, and so is learned sooner.
pub(super) fn squares(positions: &[Corrupted]) -> SparseRows {
    let mut rows = SparseRows::default();
    for position in positions {
        for square in 0..Tokens::SQUARES {
            let symbol = symbol(position, square);
            let both = SYMBOLS + Tokens::SQUARES + symbol * Tokens::SQUARES + square;
            let features = [(symbol, 5.0), (SYMBOLS + square, 2.0), (both, 1.0)];
            rows.push_row(features.map(|(feature, size)| (feature as u32, size)));
        }
    }
    rows
}

/// How many of [`COUNTS`] a count reaches.
pub(super) fn reached(count: usize) -> usize {
    COUNTS.partition_point(|&least| least <= count)
}

/// A row for each square, for a map that leads straight to its logits.
pub(super) fn shortcut(positions: &[Corrupted]) -> SparseRows {
    const SIZE: f32 = 2.0;
    let shade = |square: usize| (square / 8 + square) % 2;
    let mut rows = SparseRows::default();
    for position in positions {
        let mut counts = [[0; SYMBOLS]; 2];
        (0..Tokens::SQUARES).for_each(|at| counts[shade(at)][symbol(position, at)] += 1);
        let features = counts.map(|own| {
            let all = (0..SYMBOLS).map(|symbol| counts[0][symbol] + counts[1][symbol]);
            let present = all.chain(own).enumerate().filter(|(_, count)| *count > 0);
            let feature = |(at, count)| Tokens::SQUARES + at * COUNTS.len() + reached(count) - 1;
            Vec::from_iter(present.map(|entry| (feature(entry) as u32, SIZE)))
        });
        for square in 0..Tokens::SQUARES {
            rows.push_row(features[shade(square)].iter().copied().chain([(square as u32, SIZE)]));
        }
    }
    rows
}

/// For each square in turn, its occupant as one of [`OCCUPANTS`] values. Masks can be many, so
/// each counts less.
pub(super) fn occupants(positions: &[Corrupted]) -> Vec<f32> {
    let mut values = vec![0.0; positions.len() * Tokens::SQUARES * OCCUPANTS];
    let tokens = positions.iter().flat_map(|position| &position.tokens[..Tokens::SQUARES]);
    for (row, &token) in values.as_chunks_mut::<OCCUPANTS>().0.iter_mut().zip(tokens) {
        match token {
            0 => {}
            MASK => row[OCCUPANTS - 1] = 1.0,
            piece => row[usize::from(piece) - 1] = 5.0,
        }
    }
    values
}

/// A row for each position.
pub(super) fn overview(positions: &[Corrupted]) -> SparseRows {
    let mut rows = SparseRows::default();
    for position in positions {
        let (mut features, mut first) = (Vec::new(), 0);
        let mut group = |size: usize, present: &mut dyn Iterator<Item = (usize, f32)>| {
            features.extend(present.map(|(at, value)| ((first + at) as u32, value)));
            first += size;
        };
        let mut counts = [0; SYMBOLS];
        (0..Tokens::SQUARES).for_each(|square| counts[symbol(position, square)] += 1);
        for count in counts {
            group(COUNTS.len(), &mut (0..reached(count)).map(|at| (at, 1.0)));
            group(1, &mut [(0, count.min(8) as f32 / 2.0)].into_iter());
        }
        group(GamePhase::ALL.len(), &mut [(position.phase as usize, 3.0)].into_iter());
        let time = (position.time * (KNOTS - 1)) as f32 / TIMESTEPS as f32;
        let knot = (time as usize).min(KNOTS - 2);
        let past = time - knot as f32;
        group(KNOTS, &mut [(knot, 1.0 - past), (knot + 1, past)].into_iter());
        for place in Tokens::SQUARES..Tokens::LENGTH {
            let size = if place == Tokens::SIDE { 5.0 } else { 1.0 };
            group(Tokens::values_at(place) + 1, &mut [(symbol(position, place), size)].into_iter());
        }
        rows.push_row(features);
    }
    rows
}
