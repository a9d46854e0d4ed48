//! What the pieces alone show. White is the side at the bottom, whoever that is.

use arbiter_chess::material;
use shakmaty::{Bitboard, Board, Color, File, Rank, Role, Square, attacks};

use super::marks::{Marks, Pick, file, flag, number, rank, within};

/// Differences of material, in pawns.
pub(super) const LEADS: [i32; 16] = [-12, -9, -7, -5, -4, -3, -2, -1, 1, 2, 3, 4, 5, 7, 9, 12];

pub(super) fn worth(role: Option<Role>) -> i32 {
    role.map_or(0, material::worth)
}

/// White's material less Black's.
pub(super) fn lead(board: &Board) -> i32 {
    board.iter().map(|(_, piece)| piece.color.fold_wb(1, -1) * worth(Some(piece.role))).sum()
}

pub(super) fn king(board: &Board, side: Color) -> Square {
    board.king_of(side).expect("each side has a king")
}

/// Knights, bishops, rooks and queens.
fn officers(board: &Board) -> Bitboard {
    board.occupied() & !board.pawns() & !board.kings()
}

/// The sorts of piece that are left, which name an endgame.
pub(super) fn sorts(board: &Board) -> [Pick; 4] {
    let some = |pieces: Bitboard| flag(pieces.any());
    [some(board.knights()), some(board.bishops()), some(board.rooks()), number(board.queens(), 2)]
}

fn pieces(board: &Board, marks: &mut Marks) {
    for piece in Color::ALL.into_iter().flat_map(|side| Role::ALL.map(|role| role.of(side))) {
        marks.squares(board.by_piece(piece));
    }
    for role in &Role::ALL[..5] {
        let most = if *role == Role::Pawn { 8 } else { 2 };
        marks.mark(Color::ALL.map(|side| number(board.by_piece(role.of(side)), most)));
    }
}

/// Pieces, material, the phase of the game and the kings' shelter.
pub(super) fn for_themes(board: &Board, marks: &mut Marks) {
    pieces(board, marks);
    marks.gauge(lead(board), &LEADS);
    marks.mark(sorts(board));
    marks.mark([number(officers(board), 14)]);
    let at_home = Color::ALL.map(|side| number(board.by_color(side) & side.backrank(), 5));
    marks.mark([flag(officers(board).count() > 10), at_home[0], at_home[1]]);
    let halves = [(Color::White, Bitboard::NORTH), (Color::Black, Bitboard::SOUTH)];
    marks.mark(halves.map(|(side, far)| number(board.by_color(side) & far, 5)));
    for side in Color::ALL {
        let (own, king) = (board.by_color(side), king(board, side));
        let (ring, home) = (attacks::king_attacks(king), Bitboard::from(side.backrank()));
        let invaders = board.by_color(!side) & board.rooks_and_queens();
        let reaches = |it: &Square| (board.attacks_from(*it) & home).any();
        let invaders: Bitboard = invaders.into_iter().filter(reaches).collect();
        marks.mark_if(
            home.contains(king),
            [
                number(ring & !home & !own, 2),
                number(own & home & board.sliders(), 2),
                number(invaders, 2),
            ],
        );
    }
}

/// While few pieces are traded or developed, how far the two armies have mingled: the blocks of
/// 2 × 2 squares, counted by their rank and by each side's pieces in them. Lichess ends the opening by
/// such counts, on the board as White sees it.
pub(super) fn for_phases(board: &Board, marks: &mut Marks) {
    let at_home = |side: Color| (board.by_color(side) & side.backrank()).count() >= 4;
    let is_early = officers(board).count() > 10 && Color::ALL.into_iter().all(at_home);
    let block = |at: u32| {
        let squares = Bitboard(0x0303 << (at / 7 * 8 + at % 7));
        let [white, black] = Color::ALL.map(|side| number(board.by_color(side) & squares, 4));
        [within(at as i32 / 7, 0, 6), white, black]
    };
    marks.mark_if(is_early, []);
    marks.tally(block(0), (0..if is_early { 49 } else { 0 }).map(block));
}

/// Pieces and pawn structure.
pub(super) fn for_openings(board: &Board, marks: &mut Marks) {
    pieces(board, marks);
    let pawns = |side: Color| board.by_piece(side.pawn());
    // No pawn on the file, or how far the foremost has come: 0, 1, 2 or more steps.
    let progress = |side: Color, file: File| {
        let ranks = (pawns(side) & file).into_iter().map(|it| side.relative_rank(it.rank()));
        within(ranks.max().map_or(0, i32::from), 0, 4)
    };
    for file in File::ALL {
        marks.mark(Color::ALL.map(|side| progress(side, file)));
    }
    let centre = [File::C, File::D, File::E];
    for side in Color::ALL {
        marks.mark(centre.map(|file| progress(side, file)));
        for file in File::ALL {
            marks.mark_if((pawns(side) & file).more_than_one(), []);
        }
        let bishops = board.by_piece(side.bishop());
        marks.mark(
            [Bitboard::LIGHT_SQUARES, Bitboard::DARK_SQUARES].map(|it| flag((bishops & it).any())),
        );
    }
    let [white, black] = Color::ALL.map(|side| centre.map(|file| flag((pawns(side) & file).any())));
    marks.mark([white[0], white[1], white[2], black[0], black[1], black[2]]);
}

/// How Black's king stands to the pieces that check it, which names a mate.
pub(super) fn for_mates(board: &Board, mate: bool, marks: &mut Marks) {
    let (king, own) = (king(board, Color::Black), board.black());
    let (ring, home) = (attacks::king_attacks(king), Bitboard::from(Rank::Eighth));
    let checkers = board.attacks_to(king, Color::White, board.occupied());
    let checker = checkers.first().unwrap_or(king);
    let piece = super::marks::role(board.role_at(checker));
    let attacked = |squares: Bitboard| -> Bitboard {
        let is_attacked = |it: &Square| board.attacks_to(*it, Color::White, board.occupied()).any();
        squares.into_iter().filter(is_attacked).collect()
    };
    let front = ring & !home;
    marks.mark_if(
        mate && home.contains(king),
        [flag((checkers & home).any()), number(front & !own, 2), flag(attacked(front).any())],
    );
    marks.mark_if(mate, [file(king), rank(king)]);
    let offset = [king.file().distance(checker.file()), king.rank().distance(checker.rank())];
    let [files, ranks] = offset.map(|distance| within(distance as i32, 0, 3));
    marks.mark_if(mate, [piece, files, ranks]);
    marks.mark_if(mate, [piece, number(ring & !own, 6), flag(ring.count() < 8)]);
    let guards = board.attacks_to(checker, Color::White, board.occupied());
    for helper in Role::ALL {
        let helpers = board.by_piece(helper.of(Color::White)).without(checker);
        let covered =
            helpers.into_iter().fold(Bitboard::EMPTY, |all, it| all | board.attacks_from(it));
        let helps = mate && (covered & ring).any();
        marks.mark_if(
            helps,
            [piece, number(covered & ring & !own, 2), flag((guards & helpers).any())],
        );
    }
}
