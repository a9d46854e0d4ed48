//! Who can play, and the two players whose every move follows from a rule.

use arbiter_chess::material::takings;
use arbiter_chess::{Move, Position};
use arbiter_stage::Stream;
use shakmaty::Position as _;

/// What sort of player a parameter names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sort {
    Model,
    Rule(Rule),
    /// The built-in search.
    Builtin,
    /// A UCI engine.
    Engine,
}

impl Sort {
    /// Any other word is an engine's name or path.
    pub fn of(word: &str) -> Self {
        match word {
            "model" => Self::Model,
            "material" => Self::Rule(Rule::Material),
            "random" => Self::Rule(Rule::Random),
            "builtin" => Self::Builtin,
            _ => Self::Engine,
        }
    }
}

/// A player that is cheap enough for every audit to confirm its moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rule {
    /// Mates if it can, and otherwise gains as much material as one move can.
    Material,
    /// Likes every move equally.
    Random,
}

impl Rule {
    /// One of the moves that it likes best, drawn from the seed, the game and the ply.
    pub fn choose(self, position: &Position, seed: u64, game: usize, ply: usize) -> Option<Move> {
        let mut moves = position.legal_moves();
        if self == Self::Material {
            let gains: Vec<i32> = moves.iter().map(|option| gain(position, *option)).collect();
            let (most, mut gains) = (gains.iter().max(), gains.iter());
            moves.retain(|_| gains.next() == most);
        }
        let mut stream = Stream::new(seed, &format!("arena game {game}"), ply as u64);
        moves.get(stream.below(moves.len())).copied()
    }
}

/// What a legal move wins, in pawns.
fn gain(position: &Position, option: Move) -> i32 {
    let Ok(legal) = option.uci().to_move(position.rules()) else { return 0 };
    let mut after = position.rules().clone();
    after.play_unchecked(legal);
    if after.is_checkmate() { i32::MAX } else { takings(legal) }
}
