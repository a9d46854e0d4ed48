//! What attacks what on one board, and what an exchange on one square is worth.

use shakmaty::{Bitboard, Board, ByColor, ByRole, Color, File, Rank, Role, Square, attacks};

/// In pawns. A king is never taken, so its worth only puts it last among attackers.
pub(super) fn worth(role: Role) -> i32 {
    if role == Role::King { 20 } else { crate::material::worth(role) }
}

/// What a pawn gains by becoming a queen.
pub(super) const PROMOTION: i32 = 8;

/// The squares one rank nearer to `side`'s goal.
pub(super) fn forward(side: Color, squares: Bitboard) -> Bitboard {
    squares.shift(side.fold_wb(8, -8))
}

/// The squares on either hand.
pub(super) fn beside(squares: Bitboard) -> Bitboard {
    (squares & !Bitboard::from_file(File::A)).shift(-1)
        | (squares & !Bitboard::from_file(File::H)).shift(1)
}

/// The pieces among `occupied` that alone stand between `king` and a slider among `foes`.
fn screens(board: &Board, king: Square, foes: Bitboard, occupied: Bitboard) -> Bitboard {
    let sliders = attacks::rook_attacks(king, Bitboard::EMPTY) & board.rooks_and_queens()
        | attacks::bishop_attacks(king, Bitboard::EMPTY) & board.bishops_and_queens();
    let between = |slider| attacks::between(king, slider) & occupied;
    (sliders & foes).into_iter().map(between).filter_map(Bitboard::single_square).collect()
}

/// The squares that one side attacks. Its sliders see through the other king.
#[derive(Clone, Copy, Default)]
pub(super) struct Reach {
    pub by_role: ByRole<Bitboard>,
    pub once: Bitboard,
    pub twice: Bitboard,
}

/// Material that one side would win if it were to move.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Threat {
    pub gain: i32,
    pub to: Square,
    pub from: Square,
}

/// One board's attacks.
pub(super) struct Survey {
    pub board: Board,
    pub kings: ByColor<Square>,
    pub reach: ByColor<Reach>,
    /// The squares that the piece on each square attacks.
    attacks: [Bitboard; 64],
    /// The pieces, of either side, that alone stand between this side's king and a slider.
    pub screens: ByColor<Bitboard>,
}

impl Survey {
    pub fn of(board: Board) -> Self {
        let kings = ByColor::new_with(|side| board.king_of(side).expect("each side has a king"));
        let mut from_square = [Bitboard::EMPTY; 64];
        let reach = ByColor::new_with(|side| {
            let (mut reach, solid) = (Reach::default(), board.occupied().without(kings[!side]));
            for role in Role::ALL {
                for square in board.by_piece(role.of(side)) {
                    let attacked = attacks::attacks(square, role.of(side), solid);
                    from_square[square.to_usize()] = attacked;
                    reach.by_role[role] |= attacked;
                    reach.twice |= reach.once & attacked;
                    reach.once |= attacked;
                }
            }
            reach
        });
        let screens = ByColor::new_with(|side| {
            screens(&board, kings[side], board.by_color(!side), board.occupied())
        });
        Self { board, kings, reach, attacks: from_square, screens }
    }

    pub fn attacks_from(&self, square: Square) -> Bitboard {
        self.attacks[square.to_usize()]
    }

    /// The worth of what stands on `square`, or 0.
    pub fn worth_on(&self, square: Square) -> i32 {
        self.board.role_at(square).map_or(0, worth)
    }

    /// `side`'s pieces among `occupied` that attack `square` and are not pinned away from it.
    pub fn attackers(&self, square: Square, side: Color, occupied: Bitboard) -> Bitboard {
        let held = self.screens[side] & !attacks::ray(self.kings[side], square);
        self.board.attacks_to(square, side, occupied) & occupied & !held
    }

    /// The least valuable of `pieces`.
    pub fn least(&self, pieces: Bitboard) -> Option<(Square, Role)> {
        let of_role = |role| Some(((pieces & self.board.by_role(role)).first()?, role));
        if pieces.is_empty() { None } else { Role::ALL.into_iter().find_map(of_role) }
    }

    /// What `side` wins by taking `prize` on `square`, if both sides count their attackers off in
    /// rising worth and either may stop. This is the usual static exchange: it makes no move.
    pub fn exchange(&self, square: Square, side: Color, occupied: Bitboard, prize: i32) -> i32 {
        let Some((from, role)) = self.least(self.attackers(square, side, occupied)) else {
            return 0;
        };
        let rest = occupied.without(from);
        if role == Role::King && (self.board.attacks_to(square, !side, rest) & rest).any() {
            return 0;
        }
        let crowns = role == Role::Pawn && Bitboard::BACKRANKS.contains(square);
        let bonus = if crowns { PROMOTION } else { 0 };
        (prize + bonus - self.exchange(square, !side, rest, worth(role) + bonus)).max(0)
    }

    /// What `side` would lose on `to` if the piece on `from`, worth `stake`, stood there.
    pub fn risk(&self, side: Color, from: Square, to: Square, stake: i32) -> i32 {
        self.exchange(to, !side, self.board.occupied().without(from).with(to), stake)
    }

    /// The exchanges and promotions that `side` would win, the greatest first.
    pub fn threats(&self, side: Color) -> Vec<Threat> {
        let (board, occupied) = (&self.board, self.board.occupied());
        let targets = self.reach[side].once & board.by_color(!side) & !board.kings();
        let captures = targets.into_iter().filter_map(|to| {
            let (from, _) = self.least(self.attackers(to, side, occupied))?;
            Some(Threat { gain: self.exchange(to, side, occupied, self.worth_on(to)), to, from })
        });
        let seventh = board.by_piece(side.pawn()) & side.relative_rank(Rank::Seventh);
        let promotions = seventh.into_iter().filter_map(|from| {
            let to = (forward(side, from.into()) & !occupied).first()?;
            let gain = PROMOTION - self.risk(side, from, to, worth(Role::Queen));
            Some(Threat { gain, to, from })
        });
        let mut threats: Vec<_> = captures.chain(promotions).filter(|it| it.gain > 0).collect();
        threats.sort_unstable_by(|a, b| b.cmp(a));
        threats
    }

    /// The squares where a piece of `side` with this role meets no lesser attacker, and is either
    /// defended or not attacked. It must attack them itself, which is not counted as a defence.
    pub fn havens(&self, side: Color, role: Role) -> Bitboard {
        let (own, other) = (&self.reach[side], &self.reach[!side]);
        let lesser = Role::ALL.into_iter().filter(|lesser| worth(*lesser) < worth(role));
        let barred = lesser.fold(Bitboard::EMPTY, |all, lesser| all | other.by_role[lesser]);
        let held = if role == Role::King { Bitboard::EMPTY } else { own.twice & !other.twice };
        !self.board.by_color(side) & !barred & (!other.once | held)
    }

    /// How many of those the piece on `square` attacks.
    pub fn retreats(&self, square: Square) -> usize {
        let Some(piece) = self.board.piece_at(square) else { return 0 };
        let mut squares = self.attacks_from(square) & self.havens(piece.color, piece.role);
        if self.screens[piece.color].contains(square) {
            squares &= attacks::ray(self.kings[piece.color], square);
        }
        squares.count()
    }

    /// `side`'s pieces, other than its king, that nothing defends.
    pub fn loose(&self, side: Color) -> Bitboard {
        self.board.by_color(side) & !self.board.kings() & !self.reach[side].once
    }
}
