//! A legal position of standard chess.

use arbiter_artifacts::Digest;
use arbiter_stage::StageError;
use shakmaty::fen::Fen;
use shakmaty::uci::UciMove;
use shakmaty::{
    Bitboard, Castles, CastlingMode, Chess, Color, EnPassantMode, File, Position as _,
    PositionError, PositionErrorKinds, Rank, Square,
};

use crate::Move;
use crate::upright::Upright;

/// A legal position of standard chess, with its clocks. The default is the start position.
///
/// An en passant square counts only where the capture is legal, as in python-chess and at Lichess.
#[derive(Clone, Debug, Default)]
pub struct Position(Chess);

/// What makes two positions the same: placement, side to move, castling rights and en passant
/// square, without the clocks. It is exact, not a hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct State([u64; 5]);

/// Text that is not a position, or not a legal move.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ChessError {
    message: String,
    /// Whether an earlier release took the text.
    is_by_newer_rule: bool,
}

impl ChessError {
    fn new(message: String) -> Self {
        Self { message, is_by_newer_rule: false }
    }
}

impl From<ChessError> for StageError {
    fn from(error: ChessError) -> Self {
        let refusal = Self::new(error.message);
        if error.is_by_newer_rule { refusal.by_newer_rule() } else { refusal }
    }
}

impl Position {
    /// Reads a FEN. The side to move is required; the fields after it may be left out. Castling
    /// rights and an en passant square that the board rules out are dropped: real files have them.
    /// Rights that may be those of Chess960 are an error.
    pub fn from_fen(fen: &str) -> Result<Self, ChessError> {
        let fen = fen.trim();
        let bad = |cause: &dyn std::fmt::Display| {
            ChessError::new(format!("{} is not a usable FEN: {cause}", quoted(fen)))
        };
        let parsed = Fen::from_ascii(fen.as_bytes()).map_err(|error| bad(&error))?;
        if !fen.contains([' ', '_']) {
            return Err(bad(&"it does not say whose move it is"));
        }
        let chess = parsed.into_position(CastlingMode::Standard);
        let kinds = chess.as_ref().err().map(PositionError::kinds);
        if kinds.is_some_and(|it| it.contains(PositionErrorKinds::INVALID_CASTLING_RIGHTS))
            && may_be_chess960(fen)
        {
            let cause = "its castling rights are those of Chess960; in standard chess, leave out \
                         each right whose king or rook has moved";
            return Err(ChessError { is_by_newer_rule: true, ..bad(&cause) });
        }
        let chess = chess
            .or_else(PositionError::ignore_invalid_castling_rights)
            .or_else(PositionError::ignore_invalid_ep_square);
        // Composed positions may hold checks that no game leads to; their moves are well defined.
        chess.or_else(PositionError::ignore_impossible_check).map(Self).map_err(|error| bad(&error))
    }

    /// The position's FEN, with all six fields.
    pub fn fen(&self) -> String {
        let mut text = String::with_capacity(80);
        Fen::from_position(&self.0, EnPassantMode::Legal).append_to_string(&mut text);
        text
    }

    /// The position without its clocks.
    pub fn state(&self) -> State {
        let board = self.0.board();
        let en_passant = self.0.legal_ep_square().map_or(0, u64::from);
        // Castling rights are corner squares, which leaves the bits between them free.
        let flags = self.0.castles().castling_rights().0
            | en_passant << 8
            | u64::from(self.0.turn().is_white()) << 16;
        State([
            board.white().0,
            (board.pawns() | board.bishops() | board.queens()).0,
            (board.knights() | board.bishops() | board.kings()).0,
            (board.rooks() | board.queens() | board.kings()).0,
            flags,
        ])
    }

    /// A state that the position shares with its mirror image, and with both in swapped colours.
    /// A position with a castling right has no mirror image.
    pub fn upright_state(&self) -> State {
        Self(Upright::of(&self.0).chess).state()
    }

    /// The legal moves, in the vocabulary's order. There are none after mate or stalemate.
    pub fn legal_moves(&self) -> Vec<Move> {
        let mut moves: Vec<Move> = self.0.legal_moves().into_iter().map(Move::of_legal).collect();
        moves.sort_unstable();
        moves
    }

    /// The legal move with this UCI text. Castling may be `e1g1` or `e1h1`, and gives `e1g1`.
    pub fn parse_move(&self, text: &str) -> Result<Move, ChessError> {
        self.resolve(text).map(Move::of_legal)
    }

    /// Plays a move, or leaves the position as it is if the move is not legal.
    pub fn play(&mut self, chosen: Move) -> Result<(), ChessError> {
        self.play_text(chosen.as_str()).map(drop)
    }

    /// Plays the move with this UCI text, and returns it as [`Position::parse_move`] does.
    pub fn play_text(&mut self, text: &str) -> Result<Move, ChessError> {
        let legal = self.resolve(text)?;
        self.0.play_unchecked(legal);
        Ok(Move::of_legal(legal))
    }

    /// Whether the game has ended by mate, stalemate or insufficient material.
    pub fn is_over(&self) -> bool {
        self.0.is_game_over()
    }

    /// The board and its rules, for whoever needs attacks, checks or the clocks.
    pub fn rules(&self) -> &Chess {
        &self.0
    }

    fn resolve(&self, text: &str) -> Result<shakmaty::Move, ChessError> {
        let uci: UciMove = text.parse().map_err(|_| {
            ChessError::new(format!("{} is not a move in UCI notation, such as e2e4", quoted(text)))
        })?;
        uci.to_move(&self.0).map_err(|_| {
            ChessError::new(format!("`{uci}` is not a legal move in `{}`", self.fen()))
        })
    }
}

impl State {
    /// 64 bits that are spread evenly and depend only on the state and the seed.
    pub fn hash(&self, seed: u64) -> u64 {
        let words = [seed, self.0[0], self.0[1], self.0[2], self.0[3], self.0[4]];
        Digest::of(words.map(u64::to_le_bytes).as_flattened()).to_u64()
    }
}

/// Whether a FEN names an inner file in its castling rights, or they all fit one start of Chess960,
/// in which both sides' kings and rooks stand on the same files. One side's rights with its king on the
/// e-file are no sign of that: real files keep them after a rook has moved.
fn may_be_chess960(fen: &str) -> bool {
    let rights = fen.split([' ', '_']).filter(|field| !field.is_empty()).nth(2).unwrap_or_default();
    let Ok(setup) = Fen::from_ascii(fen.as_bytes()).map(Fen::into_setup) else { return false };
    let white = setup.castling_rights & Bitboard::from_rank(Rank::First);
    let black = setup.castling_rights.flip_vertical() & Bitboard::from_rank(Rank::First);
    let [one, other] = Color::ALL.map(|side| setup.board.king_of(side).map(Square::file));
    let is_mirrored = match (white.is_empty(), black.is_empty()) {
        (false, false) => one == other && (white | black).count() <= 2,
        (is_blacks, _) => {
            setup.board.king_of(Color::from_black(is_blacks)).map(Square::file) != Some(File::E)
        }
    };
    rights.contains(|letter: char| matches!(letter.to_ascii_lowercase(), 'b'..='g'))
        || is_mirrored && Castles::from_setup(&setup, CastlingMode::Chess960).is_ok()
}

/// Users' text for a message, like [`arbiter_tables::quoted`] but long enough for any FEN.
pub(crate) fn quoted(text: &str) -> String {
    format!("`{}`", arbiter_artifacts::printable(&arbiter_artifacts::shortened(text, 120)))
}
