//! Pieces on a board that need not be a position, and each rule that they may break.
//!
//! Only boards and attacks come from shakmaty. Its own validation names other reasons than
//! python-chess where a side has several kings.

use shakmaty::{Bitboard, Board, Color, File, Piece, Rank, Role, Square, attacks};

use super::Reason;
use crate::Tokens;

/// The rook of each castling token.
pub(super) const ROOKS: [Square; 4] = [Square::H1, Square::A1, Square::H8, Square::A8];

/// What tokens claim.
pub(super) struct Setting {
    board: Board,
    mover: Color,
    /// The rooks' squares of the castling rights.
    rights: Bitboard,
    en_passant: Option<File>,
    unreadable: bool,
}

/// The squares that a pawn's double step leaves, passes over and reaches.
struct DoubleStep {
    from: Square,
    over: Square,
    to: Square,
}

fn nonempty(squares: Bitboard) -> Option<Bitboard> {
    squares.any().then_some(squares)
}

impl Setting {
    pub fn of(tokens: &Tokens) -> Self {
        let piece =
            |square: Square| Some((square, Piece::from_char(tokens.piece(square.to_usize())?)?));
        let rights = ROOKS.into_iter().zip(&tokens.0[Tokens::CASTLING..]);
        let file = usize::from(tokens.0[Tokens::EN_PASSANT]).checked_sub(1);
        let mut places = tokens.0[..Tokens::HALFMOVES].iter().enumerate();
        Self {
            board: Square::ALL.into_iter().filter_map(piece).collect(),
            mover: Color::from_white(tokens.0[Tokens::SIDE] == 0),
            rights: rights.filter(|(_, token)| **token != 0).map(|(rook, _)| rook).collect(),
            en_passant: file.and_then(|file| File::ALL.get(file)).copied(),
            unreadable: places.any(|(at, token)| usize::from(*token) >= Tokens::values_at(at)),
        }
    }

    /// If `reason` applies, the squares that show it. There may be none.
    pub fn fault(&self, reason: Reason) -> Option<Bitboard> {
        let plain = |applies: bool| applies.then_some(Bitboard::EMPTY);
        let kings = Color::ALL.map(|side| self.kings(side));
        match reason {
            Reason::UnreadableToken => plain(self.unreadable),
            Reason::EmptyBoard => plain(self.board.is_empty()),
            Reason::MissingKing => plain(kings.contains(&Bitboard::EMPTY)),
            Reason::TooManyKings => {
                nonempty(kings.into_iter().filter(|own| own.more_than_one()).flatten().collect())
            }
            Reason::PawnsOnBackRank => nonempty(self.board.pawns() & Bitboard::BACKRANKS),
            Reason::CastlingRights => nonempty(self.rights & !self.possible_rights()),
            Reason::EnPassantSquare => {
                let step = self.double_step().filter(|step| !self.is_possible(step));
                step.map(|step| step.over.into())
            }
            Reason::OppositeCheck => {
                let checkers = nonempty(self.checkers(!self.mover, self.board.occupied()));
                checkers.map(|checkers| checkers | self.kings(!self.mover))
            }
            Reason::ImpossibleCheck => {
                let checkers = nonempty(self.checkers(self.mover, self.board.occupied()));
                let impossible = checkers.filter(|checkers| !self.one_move_gives(*checkers));
                impossible.map(|checkers| checkers | self.kings(self.mover))
            }
            Reason::TooMuchMaterial => {
                plain(Color::ALL.into_iter().any(|side| self.pawns_needed(side) > 8))
            }
        }
    }

    /// The claimed castling rights whose rook and only king are at home.
    pub fn possible_rights(&self) -> Bitboard {
        let possible = |rook: &Square| {
            let side = Color::from_white(rook.rank() == Rank::First);
            self.board.piece_at(*rook) == Some(side.rook())
                && self.kings(side) == Bitboard::from(Square::from_coords(File::E, rook.rank()))
        };
        self.rights.into_iter().filter(possible).collect()
    }

    fn kings(&self, side: Color) -> Bitboard {
        self.board.by_piece(side.king())
    }

    /// The pieces that attack any king of `side`, if just the squares `occupied` block lines.
    fn checkers(&self, side: Color, occupied: Bitboard) -> Bitboard {
        let attackers = |king| self.board.attacks_to(king, !side, occupied);
        self.kings(side).into_iter().flat_map(attackers).collect()
    }

    /// The last move, according to the en passant token.
    fn double_step(&self) -> Option<DoubleStep> {
        let file = self.en_passant?;
        let on = |rank| Square::from_coords(file, (!self.mover).relative_rank(rank));
        Some(DoubleStep { from: on(Rank::Second), over: on(Rank::Third), to: on(Rank::Fourth) })
    }

    fn is_possible(&self, step: &DoubleStep) -> bool {
        [step.from, step.over, step.to].map(|square| self.board.piece_at(square))
            == [None, None, Some((!self.mover).pawn())]
    }

    /// Whether the last move can have given these checks to the side to move.
    fn one_move_gives(&self, checkers: Bitboard) -> bool {
        if let Some(step) = self.double_step().filter(|step| self.is_possible(step)) {
            // Either the pawn checks, or it stood in the way of the one piece that does.
            let before = self.board.occupied().without(step.to).with(step.from);
            return checkers.single_square().is_some_and(|checker| {
                checker == step.to || self.checkers(self.mover, before).is_empty()
            });
        }
        // Of two checks one was discovered: by a piece that slides, on a line of its own.
        match (checkers.count(), checkers.first().zip(checkers.last())) {
            (2, Some((one, other))) => {
                (checkers & self.board.sliders()).any()
                    && (attacks::ray(one, other) & self.kings(self.mover)).is_empty()
            }
            (count, _) => count < 2,
        }
    }

    /// The pawns of a side, and those that it must have promoted to have its other pieces.
    fn pawns_needed(&self, side: Color) -> usize {
        let own = |role: Role| self.board.by_piece(role.of(side));
        let at_the_start = [
            (own(Role::Pawn), 0),
            (own(Role::King), 1),
            (own(Role::Queen), 1),
            (own(Role::Rook), 2),
            (own(Role::Knight), 2),
            (own(Role::Bishop) & Bitboard::LIGHT_SQUARES, 1),
            (own(Role::Bishop) & Bitboard::DARK_SQUARES, 1),
        ];
        at_the_start.into_iter().map(|(pieces, given)| pieces.count().saturating_sub(given)).sum()
    }
}
