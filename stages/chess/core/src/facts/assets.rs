//! What one side has on one board: activity, an attack on the king, and pawns.

use shakmaty::{Bitboard, Color, Rank, Role, Square, attacks};

use super::survey::{Survey, Threat, beside, forward};

const PIECES: [Role; 4] = [Role::Knight, Role::Bishop, Role::Rook, Role::Queen];

fn number(squares: Bitboard) -> i32 {
    squares.count() as i32
}

/// Every square in front of `squares`, as `side` faces.
pub(super) fn ahead(side: Color, squares: Bitboard) -> Bitboard {
    let start = forward(side, squares);
    [8, 16, 32].into_iter().fold(start, |all, by| all | all.shift(side.fold_wb(by, -by)))
}

fn files(squares: Bitboard) -> Bitboard {
    squares | ahead(Color::White, squares) | ahead(Color::Black, squares)
}

/// One side's prospects, all read from the attack maps.
pub(super) struct Assets {
    pub threats: Vec<Threat>,
    /// For knights, bishops, rooks and queens: the squares they attack that no pawn guards.
    pub mobility: [i32; 4],
    /// For each role: how many of each of the other side's roles it attacks, and then how many of
    /// its own pawns and pieces it defends.
    pub contacts: [[i8; 8]; 6],
    pub attack: Attack,
    pub pawns: Pawns,
    /// Safe squares from which a knight would attack two things worth taking.
    pub forks: i32,
    /// The squares that its pawns would attack after a safe step.
    pub kicks: Bitboard,
    /// Counts that matter only by how a move changes them.
    pub sundries: [i32; 12],
}

impl Assets {
    pub fn of(survey: &Survey, side: Color) -> Self {
        let (board, reach) = (&survey.board, &survey.reach[side]);
        let (own, other) = (board.by_color(side), board.by_color(!side));
        let open = !own & !survey.reach[!side].by_role.pawn;
        let mobility = PIECES.map(|role| {
            let pieces = board.by_piece(role.of(side)).into_iter();
            pieces.map(|square| number(survey.attacks_from(square) & open)).sum()
        });
        let contacts = Role::ALL.map(|role| {
            let mut touched = [0; 8];
            for square in reach.by_role[role] & other {
                touched[board.role_at(square).map_or(0, |role| usize::from(role) - 1)] += 1;
            }
            touched[6] = (reach.by_role[role] & own & board.pawns()).count() as i8;
            let pieces = own & !board.pawns() & !board.kings();
            touched[7] = (reach.by_role[role] & pieces).count() as i8;
            touched
        });

        let prey = other & (board.kings() | board.rooks_and_queens())
            | survey.loose(!side) & board.bishops();
        let posts = reach.by_role.knight & survey.havens(side, Role::Knight);
        let forks =
            posts.into_iter().filter(|it| (attacks::knight_attacks(*it) & prey).more_than_one());

        let (pawns, empty) = (own & board.pawns(), !board.occupied());
        let step = forward(side, pawns) & empty;
        let steps = step | forward(side, step & side.relative_rank(Rank::Third)) & empty;
        let safe = !survey.reach[!side].by_role.pawn & (reach.once | !survey.reach[!side].once);
        let kicks = forward(side, beside(steps & safe));

        let (rooks, minors) = (own & board.rooks(), own & (board.knights() | board.bishops()));
        let far_half = side.fold_wb(Bitboard::NORTH, Bitboard::SOUTH);
        let unassailable = !ahead(!side, beside(other & board.pawns()));
        let (screens, defence) = (survey.screens[!side], &survey.reach[!side]);
        let sundries = [
            // Pinned pieces and pawns, and our own that could uncover a check.
            number(screens & other & !board.pawns()),
            number(screens & other & board.pawns()),
            number(screens & own),
            // Undefended pieces and pawns.
            number(survey.loose(side) & !board.pawns()),
            number(survey.loose(side) & board.pawns()),
            // Undeveloped pieces, outposts, open files, the bishop pair and the centre.
            number(minors & side.backrank()),
            number(minors & far_half & unassailable & reach.by_role.pawn),
            number(rooks & !files(pawns)) + number(rooks & !files(board.pawns())),
            i32::from((own & board.bishops()).more_than_one()),
            number(reach.once & Bitboard::CENTER) + number(reach.twice & Bitboard::CENTER),
            // Pieces that a pawn could chase, and thinly defended targets.
            number(kicks & other & !board.pawns()),
            number(reach.once & other & !defence.twice & !defence.by_role.pawn),
        ];
        Self {
            threats: survey.threats(side),
            mobility,
            contacts,
            attack: Attack::of(survey, side),
            pawns: Pawns::of(survey, side),
            forks: forks.count() as i32,
            kicks,
            sundries,
        }
    }

    /// The gain of its greatest threat, counting from 0, or nothing.
    pub fn threat(&self, rank: usize) -> i32 {
        self.threats.get(rank).map_or(0, |threat| threat.gain)
    }
}

/// One side's pressure on the other king.
pub(super) struct Attack {
    /// The squares next to that king that it could step on.
    pub flights: usize,
    /// The pieces that attack a square next to it.
    pub attackers: usize,
    /// The attacked squares next to it that only it defends.
    pub weak: usize,
    /// The attacks on squares next to it, two at most for each.
    pub hits: i32,
    /// For knights, bishops, rooks and queens: the squares they attack that bear on the king and
    /// that the other side does not hold.
    pub safe_checks: [i32; 4],
    /// Such squares that it does hold.
    pub unsafe_checks: i32,
}

impl Attack {
    fn of(survey: &Survey, side: Color) -> Self {
        let (board, king) = (&survey.board, survey.kings[!side]);
        let (reach, defence) = (&survey.reach[side], &survey.reach[!side]);
        let (ring, own) = (attacks::king_attacks(king), board.by_color(side));
        let flights = ring & !board.by_color(!side) & !reach.once;
        let weak = ring & reach.once & !defence.twice;
        let safe = !defence.once | weak & reach.twice;
        let attackers = (own & !board.kings()).into_iter();
        let attackers = attackers.filter(|square| survey.attacks_from(*square).intersects(ring));
        let mut unsafe_checks = 0;
        let safe_checks = PIECES.map(|role| {
            let checks = attacks::attacks(king, role.of(side), board.occupied());
            let checks = checks & reach.by_role[role] & !own;
            unsafe_checks += number(checks & !safe);
            number(checks & safe)
        });
        Self {
            flights: flights.count(),
            attackers: attackers.count(),
            weak: weak.count(),
            hits: number(ring & reach.once) + number(ring & reach.twice),
            safe_checks,
            unsafe_checks,
        }
    }

    pub fn all_safe_checks(&self) -> usize {
        self.safe_checks.iter().sum::<i32>() as usize
    }
}

/// One side's pawns.
pub(super) struct Pawns {
    pub passed: Bitboard,
    /// The rank of the foremost passed pawn, counting the one that pawns start on as 1; else 0.
    pub lead: usize,
    /// Whether a passed pawn has a free file, and the other king is outside its square.
    pub runaway: bool,
    /// The passed, doubled, isolated, defended and abreast pawns, and those that shelter the king.
    pub structure: [i32; 6],
}

impl Pawns {
    fn of(survey: &Survey, side: Color) -> Self {
        let board = &survey.board;
        let (own, other) = (board.by_piece(side.pawn()), board.by_piece((!side).pawn()));
        let passed = own & !ahead(!side, other | beside(other));
        let rank = |pawn: Square| side.relative_rank(pawn.rank()).to_usize();
        let runaway = passed.into_iter().any(|pawn| {
            let goal = Square::from_coords(pawn.file(), (!side).backrank());
            let is_free = !ahead(side, pawn.into()).intersects(board.occupied());
            is_free && survey.kings[!side].distance(goal) as usize > 8 - rank(pawn).max(2)
        });
        let king = Bitboard::from(survey.kings[side]);
        let front = forward(side, king | beside(king));
        let structure = [
            number(passed),
            number(own & ahead(side, own)),
            number(own & !beside(files(own))),
            number(own & survey.reach[side].by_role.pawn),
            number(own & beside(own)),
            number(own & front) + number(own & (front | forward(side, front))),
        ];
        let lead = passed.into_iter().map(rank).max().unwrap_or(0);
        Self { passed, lead, runaway, structure }
    }
}
