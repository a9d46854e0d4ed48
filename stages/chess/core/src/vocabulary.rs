//! The 1,968 moves that a chess position can allow, in the order of their UCI text.

use std::fmt;
use std::sync::LazyLock;

use shakmaty::uci::UciMove;
use shakmaty::{Bitboard, Color, Rank, Role, Square, attacks};

/// The number of moves in the vocabulary.
pub const MOVE_COUNT: usize = 1968;

/// The SHA-256 of the vocabulary's UCI text, one move a line, with a final newline.
pub const VOCABULARY_SHA256: &str =
    "0f3d8ae00e01f531b6bf366fdada38feff7bbc6ce3b6a1e19c31e5016c963833";

/// A move of the vocabulary: a queen's or a knight's move between two squares, or a promotion.
/// Castling is the king's move of two squares. Moves are ordered as their UCI text is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Move(u16);

struct Vocabulary {
    moves: Vec<(String, UciMove)>,
    by_slot: Vec<Option<Move>>,
}

/// A dense number for every pair of squares and promotion.
fn slot(uci: UciMove) -> Option<usize> {
    let promotion = uci.promotion().map_or(0, usize::from);
    Some((promotion * 64 + usize::from(uci.from()?)) * 64 + usize::from(uci.to()?))
}

static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(|| {
    let mut moves = Vec::with_capacity(MOVE_COUNT);
    for from in Square::ALL {
        for to in attacks::queen_attacks(from, Bitboard::EMPTY) | attacks::knight_attacks(from) {
            moves.push(UciMove::Normal { from, to, promotion: None });
            let promotes = |side: Color| {
                from.rank() == side.relative_rank(Rank::Seventh)
                    && to.rank() == side.relative_rank(Rank::Eighth)
            };
            if from.distance(to) == 1 && Color::ALL.into_iter().any(promotes) {
                let roles = [Role::Knight, Role::Bishop, Role::Rook, Role::Queen];
                moves.extend(roles.map(|role| UciMove::Normal { from, to, promotion: Some(role) }));
            }
        }
    }
    let mut moves: Vec<_> = moves.into_iter().map(|uci| (uci.to_string(), uci)).collect();
    moves.sort_by(|a, b| a.0.cmp(&b.0));
    let mut by_slot = vec![None; 7 * 64 * 64];
    for (index, (_, uci)) in moves.iter().enumerate() {
        by_slot[slot(*uci).expect("it is a move between squares")] = Some(Move(index as u16));
    }
    Vocabulary { moves, by_slot }
});

impl Move {
    /// The whole vocabulary, in order.
    pub fn all() -> impl ExactSizeIterator<Item = Self> {
        (0..MOVE_COUNT as u16).map(Self)
    }

    /// The move with this UCI text, whatever the position. For a move that is to be played, use
    /// [`Position::parse_move`](crate::Position::parse_move), which knows both castling spellings.
    pub fn from_text(text: &str) -> Option<Self> {
        Self::from_uci(text.parse().ok()?)
    }

    /// The move's place in the vocabulary, below [`MOVE_COUNT`].
    pub fn index(self) -> usize {
        usize::from(self.0)
    }

    /// The move's UCI text.
    pub fn as_str(self) -> &'static str {
        &VOCABULARY.moves[self.index()].0
    }

    /// The move's squares and promotion, as shakmaty spells them.
    pub fn uci(self) -> UciMove {
        VOCABULARY.moves[self.index()].1
    }

    fn from_uci(uci: UciMove) -> Option<Self> {
        VOCABULARY.by_slot[slot(uci)?]
    }

    pub(crate) fn of_legal(legal: shakmaty::Move) -> Self {
        Self::from_uci(UciMove::from_standard(legal)).expect("the vocabulary has every legal move")
    }
}

impl fmt::Display for Move {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Move {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
