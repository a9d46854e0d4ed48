//! Which part of a split each row, or each group of rows, goes to.

use arbiter_stage::Stream;

/// Rows that go to one part: a group, or else one row.
#[derive(Clone, Copy, Default)]
pub(super) struct Unit {
    pub rows: u32,
    pub stratum: u32,
}

/// The part of each unit. Every unit has the same chance of a part, whatever its size.
///
/// Units stand in a random order within their strata, and the parts take turns along that line.
/// Units of one size so meet every share to within one unit.
pub(super) fn deal(units: &[Unit], shares: &[f64], seed: u64) -> Vec<u8> {
    let mut stream = Stream::new(seed, "split", 0);
    let mut order: Vec<u32> = (0..units.len() as u32).collect();
    let mut ranks: Vec<u32> = (0..=units.iter().map(|it| it.stratum).max().unwrap_or(0)).collect();
    stream.shuffle(&mut order);
    stream.shuffle(&mut ranks);
    let unit = |index: &u32| units[*index as usize];
    let rank = |index: &u32| ranks[unit(index).stratum as usize];
    let size = units.first().map_or(1, |first| first.rows);
    let mut turns = turns(units.len(), f64::from(size), shares);
    if units.iter().all(|it| it.rows == size) {
        order.sort_by_key(rank);
    } else {
        // Lining groups up by size keeps the parts' rows near their shares. Shuffling neighbours,
        // two rounds of turns at a time, leaves the seed a choice among them.
        order.sort_by_key(|index| (rank(index), unit(index).rows));
        let neighbours = (2.0 / shares.iter().copied().fold(1.0, f64::min)).ceil() as usize;
        for stratum in order.chunk_by_mut(|one, other| rank(one) == rank(other)) {
            stratum.rchunks_mut(neighbours).for_each(|groups| stream.shuffle(groups));
        }
        // With a random start, each place in the line is equally likely to get any turn.
        turns.rotate_left(stream.below(units.len()));
    }
    let mut parts = vec![0; units.len()];
    for (index, part) in order.into_iter().zip(turns) {
        parts[index as usize] = part;
    }
    parts
}

/// `count` turns of `size` rows. Each goes to the part that is then furthest behind its share.
fn turns(count: usize, size: f64, shares: &[f64]) -> Vec<u8> {
    let (mut taken, mut total) = (vec![0.0; shares.len()], 0.0);
    let turn = |_| {
        total += size;
        let behind = |part: &usize| shares[*part] * total - taken[*part];
        let part = (0..shares.len()).max_by(|a, b| behind(a).total_cmp(&behind(b))).unwrap_or(0);
        taken[part] += size;
        part as u8
    };
    (0..count).map(turn).collect()
}
