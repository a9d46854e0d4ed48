//! The edges of a sparse signed circuit.

use std::ops::Range;

use arbiter_stage::Stream;
use serde::{Deserialize, Serialize};

/// The number of units in the encoding and in the core.
pub(crate) const WIDTH: usize = 64;
/// The units that the encoding reaches.
pub(crate) const SENSORY: Range<usize> = 0..16;
const INTER: Range<usize> = 16..40;
const COMMAND: Range<usize> = 40..56;
const MOTOR: Range<usize> = 56..WIDTH;

/// Each unit of the first range feeds this many others of the second.
const LAYERS: [(Range<usize>, Range<usize>, usize); 4] =
    [(SENSORY, INTER, 8), (INTER, COMMAND, 4), (COMMAND, COMMAND, 4), (COMMAND, MOTOR, 4)];

const PROPOSED_SWAPS: usize = 20_000;

/// Distinct edges between a circuit's 64 units, each as source and target, in the order of the
/// tensor `circuit.magnitude`. A checkpoint's header lists them, so they are not parameters.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Vec<[usize; 2]>")]
pub struct Wiring(Vec<[usize; 2]>);

impl Wiring {
    /// The edges.
    pub fn edges(&self) -> &[[usize; 2]] {
        &self.0
    }

    /// Whether the edges from `source` are negative, as those of every fourth unit are.
    pub fn inhibits(source: usize) -> bool {
        source % 4 == 3
    }

    pub(crate) fn layered(seed: u64) -> Self {
        let mut stream = Stream::new(seed, "circuit edges", 0);
        let mut edges = Vec::new();
        for (sources, targets, count) in LAYERS {
            for source in sources {
                let mut others: Vec<usize> = targets.clone().filter(|to| *to != source).collect();
                stream.shuffle(&mut others);
                edges.extend(others[..count].iter().map(|target| [source, *target]));
            }
        }
        Self(edges)
    }

    /// Swaps the targets of two edges of one sign, again and again, refusing a swap that would make
    /// a self-edge or a duplicate.
    pub(crate) fn rewired(self, seed: u64) -> Self {
        let mut stream = Stream::new(seed, "circuit swaps", 0);
        let mut edges = self.0;
        let by_sign = [false, true].map(|inhibits| -> Vec<usize> {
            (0..edges.len()).filter(|edge| Self::inhibits(edges[*edge][0]) == inhibits).collect()
        });
        let mut present = [[false; WIDTH]; WIDTH];
        for [source, target] in &edges {
            present[*source][*target] = true;
        }
        for _ in 0..PROPOSED_SWAPS {
            let first = stream.below(edges.len());
            let peers = &by_sign[usize::from(Self::inhibits(edges[first][0]))];
            let second = peers[stream.below(peers.len())];
            let ([a, b], [c, d]) = (edges[first], edges[second]);
            if a != d && c != b && !present[a][d] && !present[c][b] {
                (present[a][b], present[c][d]) = (false, false);
                (present[a][d], present[c][b]) = (true, true);
                (edges[first], edges[second]) = ([a, d], [c, b]);
            }
        }
        Self(edges)
    }
}

impl TryFrom<Vec<[usize; 2]>> for Wiring {
    type Error = &'static str;

    fn try_from(edges: Vec<[usize; 2]>) -> Result<Self, Self::Error> {
        let mut seen = std::collections::BTreeSet::new();
        let sound = |edge: &[usize; 2]| edge.iter().all(|unit| *unit < WIDTH) && seen.insert(*edge);
        if edges.is_empty() || !edges.iter().all(sound) {
            return Err("a circuit needs distinct edges between the units 0 to 63");
        }
        Ok(Self(edges))
    }
}
