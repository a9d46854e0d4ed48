//! Our denoiser: a small network with a vector for each square and one for the whole position.

use std::ops::Range;

use arbiter_learn::layers::{Linear, Spread, SwiGlu};
use arbiter_learn::{Declared, Start};
use arbiter_stage::ParamProblem;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::potentials::Potentials;
use crate::process::{Masked, Process, Uniform};
use crate::tokens::{COUNTS, SYMBOLS};
use crate::{GamePhase, Tokens};

/// The steps in which uniform noise replaces a position.
pub(crate) const TIMESTEPS: usize = 1000;
/// The runs of places after the squares that share an alphabet.
pub(crate) const TAIL: [(&str, Range<usize>); 5] = [
    ("side", Tokens::SIDE..Tokens::CASTLING),
    ("castling", Tokens::CASTLING..Tokens::EN_PASSANT),
    ("en_passant", Tokens::EN_PASSANT..Tokens::HALFMOVES),
    ("halfmoves", Tokens::HALFMOVES..Tokens::MOVE_NUMBER),
    ("move_number", Tokens::MOVE_NUMBER..Tokens::LENGTH),
];

/// Time is interpolated between this many learned vectors.
pub(crate) const KNOTS: usize = 21;

/// Every symbol but the empty square.
pub(crate) const OCCUPANTS: usize = SYMBOLS - 1;

/// The symbol, the square, and the two together.
const SQUARE_FEATURES: usize = SYMBOLS + Tokens::SQUARES + SYMBOLS * Tokens::SQUARES;

/// The square; and each symbol's count, on the whole board and on the squares of its shade.
const SHORTCUT_FEATURES: usize = Tokens::SQUARES + 2 * SYMBOLS * COUNTS.len();

/// The symbols' counts, the phase, the time, and each token after the squares.
const OVERVIEW_FEATURES: usize = {
    let mut features = SYMBOLS * (COUNTS.len() + 1) + GamePhase::ALL.len() + KNOTS;
    let mut place = Tokens::SQUARES;
    while place < Tokens::LENGTH {
        features += Tokens::values_at(place) + 1;
        place += 1;
    }
    features
};

/// An untrained denoiser of chess positions, small enough to train on a CPU in minutes.
///
/// Each block spreads learned values to nearby squares and along ranks, files and diagonals, and
/// pools the board into one vector that steers the next block. Learned tallies of pairs of pieces
/// vote on the side to move. The network is told the phase of the game, and learns how common each
/// phase is. It holds no rule of chess. It learns from a table with the column `tokens`. Writes
/// `checkpoint`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct DenoiserModel {
    /// How positions are corrupted. The network's tensors are the same either way.
    pub noise: Noise,
    /// The channels of a square.
    width: usize,
    /// The number of blocks.
    blocks: usize,
    /// The channels that a block spreads over the board, and the sorts of pairs that are tallied.
    spread: usize,
    /// The hidden units of a block, on each square.
    hidden: usize,
    /// The channels of the whole position.
    overview: usize,
    /// Under masking, shows the board from the side to move, and adds learned terms that lead
    /// straight to a hidden square's logits: for each piece at each offset, for each piece along a
    /// line, and for the counts of pieces. It builds on the draft of the side to move, so sample from
    /// it with at least 73 `steps`, a `doubt` and `greedy_end: false`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub potentials: bool,
    /// Decides the first weights.
    pub seed: u64,
}

/// How a denoiser's positions are corrupted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Noise {
    /// Tokens are hidden: first the side to move, then the castling rights, en passant file and
    /// counters, then the squares in a random order. The loss is cross-entropy on the hidden ones.
    Masked,
    /// Over 1,000 steps, tokens are replaced by any that their place can hold. The loss is
    /// cross-entropy plus 0.01 times the variational bound.
    Uniform,
}

impl Default for DenoiserModel {
    fn default() -> Self {
        Self {
            noise: Noise::Masked,
            width: 48,
            blocks: 3,
            spread: 32,
            hidden: 64,
            overview: 96,
            potentials: false,
            seed: 0,
        }
    }
}

impl DenoiserModel {
    pub(crate) fn problems(&self) -> Vec<ParamProblem> {
        let unmasked = || {
            ParamProblem::new("potentials", "`potentials` needs masked noise")
                .with_hint("set `noise: masked`, or leave `potentials` out")
        };
        let problems = [
            (self.potentials && self.noise != Noise::Masked).then(unmasked),
            ParamProblem::outside("width", self.width, 2..=512),
            ParamProblem::outside("blocks", self.blocks, 1..=24),
            ParamProblem::outside("spread", self.spread, 1..=512),
            ParamProblem::outside("hidden", self.hidden, 1..=1024),
            ParamProblem::outside("overview", self.overview, 2..=1024),
        ];
        problems.into_iter().flatten().collect()
    }

    pub(crate) fn process(&self) -> Process {
        let alphabets = (0..Tokens::LENGTH).map(Tokens::values_at);
        match self.noise {
            Noise::Masked => {
                Process::Masked(Masked::new(Tokens::SQUARES, Tokens::LENGTH - Tokens::SQUARES))
            }
            Noise::Uniform => Process::Uniform(Uniform::new(TIMESTEPS, alphabets.collect())),
        }
    }

    pub(crate) fn layers(&self) -> BoardNetwork {
        let Self { width, spread, hidden, overview, .. } = *self;
        let table = |path, rows, columns| {
            let small = Start::Normal { mean: 0.0, deviation: 0.1 };
            Linear::new(path, rows, columns).without_bias().starting(small)
        };
        let steering = |path: &str| Steering {
            thought: SwiGlu::new(&format!("{path}.thought"), overview, overview),
            maps: ["scale", "shift"]
                .map(|name| Linear::new(&format!("{path}.{name}"), overview, width))
                .map(|map| map.starting(Start::Constant(0.0))),
        };
        let block = |index| {
            let path = |name| format!("blocks.{index}.{name}");
            let map = |name, inputs, outputs| Linear::new(&path(name), inputs, outputs);
            Block {
                steering: steering(&path("steering")),
                spread: Spread::new(&path("spread"), width, spread),
                arrived: map("arrived", spread, hidden).without_bias(),
                gate: map("gate", width, hidden),
                up: map("up", width, hidden),
                down: map("down", hidden, width).without_bias(),
                pooled: map("pooled", 2 * hidden, overview).without_bias(),
            }
        };
        let head = |name, inputs, outputs| Linear::new(&format!("heads.{name}"), inputs, outputs);
        BoardNetwork {
            squares: table("squares", SQUARE_FEATURES, width),
            overview: table("overview", OVERVIEW_FEATURES, overview),
            pairs: Pairs {
                spread: Spread::new("pairs.spread", OCCUPANTS, spread),
                own: Linear::new("pairs.own", OCCUPANTS, spread).without_bias(),
                vote: Linear::new("pairs.vote", spread, 2)
                    .without_bias()
                    .starting(Start::Uniform(0.05)),
                to_squares: Linear::new("pairs.to_squares", spread, width)
                    .without_bias()
                    .starting(Start::Constant(0.0)),
                to_overview: Linear::new("pairs.to_overview", spread, overview)
                    .without_bias()
                    .starting(Start::Constant(0.0)),
            },
            blocks: (0..self.blocks).map(block).collect(),
            steering: steering("steering"),
            square_head: head("squares", width, Tokens::values_at(0)),
            shortcut: head("shortcut", SHORTCUT_FEATURES, Tokens::values_at(0))
                .without_bias()
                .starting(Start::Constant(0.0)),
            potentials: self.potentials.then(Potentials::new),
            tail_heads: TAIL.map(|(name, places)| {
                head(name, overview, places.len() * Tokens::values_at(places.start))
            }),
            phases: table("phases", 1, GamePhase::ALL.len()),
            process: self.process(),
        }
    }
}

pub(crate) struct BoardNetwork {
    pub(crate) squares: Linear,
    pub(crate) overview: Linear,
    pub(crate) pairs: Pairs,
    pub(crate) blocks: Vec<Block>,
    pub(crate) steering: Steering,
    pub(crate) square_head: Linear,
    /// From counts straight to the squares' logits, where what never happens is learned soonest.
    pub(crate) shortcut: Linear,
    pub(crate) potentials: Option<Potentials>,
    pub(crate) tail_heads: [Linear; TAIL.len()],
    pub(crate) phases: Linear,
    pub(crate) process: Process,
}

/// Tallies pairs of occupants. In each channel a pair counts a value of the one, times a value of
/// the other, times what is spread from the one's square to the other's. All three start at random.
///
/// Only the vote on the side to move trains them. That one bit a row would drown in the squares'
/// gradients if it had to share weights with them.
pub(crate) struct Pairs {
    pub(crate) spread: Spread,
    pub(crate) own: Linear,
    pub(crate) vote: Linear,
    pub(crate) to_squares: Linear,
    pub(crate) to_overview: Linear,
}

/// Updates the overview, and lets it scale and shift the squares' channels.
pub(crate) struct Steering {
    pub(crate) thought: SwiGlu,
    pub(crate) maps: [Linear; 2],
}

/// A SwiGLU on each square, whose gate also hears what has been spread to that square.
pub(crate) struct Block {
    pub(crate) steering: Steering,
    pub(crate) spread: Spread,
    pub(crate) arrived: Linear,
    pub(crate) gate: Linear,
    pub(crate) up: Linear,
    pub(crate) down: Linear,
    pub(crate) pooled: Linear,
}

impl Pairs {
    fn tensors(&self) -> Vec<Declared> {
        let maps = [&self.own, &self.vote, &self.to_squares, &self.to_overview];
        [self.spread.tensors(), maps.map(Linear::tensors).concat()].concat()
    }
}

impl Steering {
    fn tensors(&self) -> Vec<Declared> {
        [self.thought.tensors(), self.maps[0].tensors(), self.maps[1].tensors()].concat()
    }
}

impl Block {
    fn tensors(&self) -> Vec<Declared> {
        let maps = [&self.arrived, &self.gate, &self.up, &self.down, &self.pooled];
        [self.steering.tensors(), self.spread.tensors(), maps.map(Linear::tensors).concat()]
            .concat()
    }
}

impl BoardNetwork {
    pub(crate) fn tensors(&self) -> Vec<Declared> {
        let maps = [&self.squares, &self.overview, &self.square_head, &self.shortcut, &self.phases];
        let maps = maps.into_iter().chain(&self.tail_heads).flat_map(Linear::tensors);
        let blocks = self.blocks.iter().flat_map(Block::tensors);
        let potentials = self.potentials.iter().flat_map(Potentials::tensors);
        let layers = maps.chain(self.pairs.tensors()).chain(blocks).chain(self.steering.tensors());
        layers.chain(potentials).collect()
    }
}
