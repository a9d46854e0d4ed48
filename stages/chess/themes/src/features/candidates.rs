//! The legal moves that `position` describes, and the details of each.

use std::ops::Range;
use std::sync::LazyLock;

use arbiter_chess::{Fact, Facts};
use shakmaty::uci::UciMove;
use shakmaty::{Bitboard, Chess, Color, Move, Position as _, Role, Square, attacks};

use super::board::{king, lead, sorts};
use super::marks::{Marks, flag, number, role, within};
use super::net::Maps;

/// The columns that tell of the opponent's move. They are the first of a move's details.
pub(super) const HISTORY: u16 = 7 * 2 * 2 * 2 * 2;

/// The columns of a move's facts that give its origin, its target and its promotion.
static PATH: LazyLock<[Range<u32>; 3]> = LazyLock::new(|| {
    let groups = Facts::columns().moves;
    ["piece and origin", "piece and target", "promotion"].map(|name| {
        let at = groups.iter().position(|group| group.0 == name).expect("facts never change");
        let first = groups[..at].iter().map(|group| group.1 as u32).sum();
        first..first + groups[at].1 as u32
    })
});

/// The move that a row of facts describes, in a position where `mover` is to play.
pub(super) fn described(facts: &[Fact], mover: Color) -> UciMove {
    let [from, to, promotion] = PATH.each_ref().map(|group| {
        let early = facts.iter().map(|fact| fact.column()).take_while(|it| *it < group.end);
        early.last().and_then(|column| column.checked_sub(group.start))
    });
    let [from, to] = [from, to].map(|place| {
        let square = Square::new(place.unwrap_or(0) % 64);
        mover.fold_wb(square, square.flip_vertical())
    });
    UciMove::Normal { from, to, promotion: promotion.and_then(|it| Role::try_from(it).ok()) }
}

/// The mating nets of both sides, the solver's first.
pub(super) fn nets(chess: &Chess, marks: &mut Marks) {
    let maps = Maps::of(chess.board());
    for side in [chess.turn(), !chess.turn()] {
        let net = maps.net(side);
        marks.mark([net.danger.pick(), flag(net.is_back_rank)]);
    }
}

/// The details of the legal move `played`. `setter` is the opponent's move, if it is known.
pub(super) fn details(chess: &Chess, played: Move, setter: Option<UciMove>) -> Marks {
    let (mut marks, mut next, solver) = (Marks::default(), chess.clone(), chess.turn());
    answer_to_setter(chess, played, setter, &mut marks);
    next.play_unchecked(played);
    let board = next.board();
    marks.mark([within(solver.fold_wb(1, -1) * lead(board), -10, 10)]);
    marks.mark_if(sorts(board) != sorts(chess.board()), sorts(board));

    let (maps, checkers) = (Maps::of(board), next.checkers());
    let (checks, piece) = (checkers.any(), role(Some(played.role())));
    let mut replies = if checks { next.legal_moves() } else { Default::default() };
    replies.sort_by_key(|it| {
        let seen = solver.fold_wb(*it, it.to_mirrored());
        (seen.role(), seen.to(), seen.from())
    });
    let (net, is_answered) = (maps.net(solver), !replies.is_empty());
    let danger = net.danger.pick();
    marks.mark_if(is_answered, [danger, within(replies.len() as i32, 1, 4)]);
    marks.mark_if(!checks, [danger, piece, flag(played.is_capture())]);
    marks.mark_if(net.is_back_rank, [danger, flag(checks)]);
    marks.mark_if(!checks, [maps.net(!solver).danger.pick()]);
    for place in 0..2 {
        answer_to_check(&next, &maps, replies.get(place).copied(), &mut marks);
    }

    let (king, home) = (king(board, !solver), Bitboard::from((!solver).backrank()));
    let front = attacks::king_attacks(king) & !home;
    let pressed = (front & maps.covered(board.by_color(solver))).any();
    let gaps = number(front & !board.by_color(!solver), 1);
    let along_back_rank = home.contains(king) && (checkers & home).any();
    marks.mark_if(
        along_back_rank,
        [gaps, flag(pressed), flag(is_answered), flag(replies.len() == 1)],
    );
    marks
}

/// A reply to a check, if there is one, told by the squares around its king on the present board.
fn answer_to_check(chess: &Chess, maps: &Maps, reply: Option<Move>, marks: &mut Marks) {
    let (board, side, is) = (chess.board(), chess.turn(), reply.is_some());
    let stands = king(board, side);
    let (piece, to) = (reply.map(Move::role), reply.map_or(stands, Move::to));
    let centre = if piece == Some(Role::King) { to } else { stands };
    let (attackers, takes) =
        (board.by_color(!side).without(to), reply.is_some_and(Move::is_capture));
    let guards =
        board.by_color(side).without(stands) & !Bitboard::from_iter(reply.and_then(Move::from));
    let (ring, attacked) = (attacks::king_attacks(centre), maps.covered(attackers));
    let (open, weak) = (ring & !guards & !attacked, ring & attacked & !maps.covered(guards));
    let retaker = (board.attacks_to(to, !side, board.occupied()) & attackers).into_iter();
    let retaker = role(retaker.filter_map(|square| board.role_at(square)).min());
    let has_queen = flag(attackers.intersects(board.queens()));
    marks.mark_if(is, [number(open, 3), number(weak, 2), has_queen, flag(centre == to)]);
    marks.mark_if(
        is,
        [retaker, flag(takes), flag(maps.covered(guards).contains(to)), number(open, 2)],
    );
    marks.mark_if(is, [role(piece), flag(takes), flag(ring.contains(to))]);
}

/// Whether the move takes the piece that has just moved, or uses what that piece has left.
fn answer_to_setter(chess: &Chess, played: Move, setter: Option<UciMove>, marks: &mut Marks) {
    let (board, to) = (chess.board(), played.to());
    let [left, reached] = [UciMove::from, UciMove::to].map(|end| setter.and_then(end));
    let piece = reached.and_then(|square| board.piece_at(square));
    let guarded =
        left.zip(piece).map(|(left, piece)| attacks::attacks(left, piece, board.occupied()));
    let deserted = guarded.zip(reached).map(|(guarded, at)| guarded & !board.attacks_from(at));
    let path = attacks::between(played.from().unwrap_or(to), to).with(to);
    marks.mark_if(
        setter.is_some(),
        [
            role(piece.map(|piece| piece.role)),
            flag(reached == Some(to)),
            flag(deserted.is_some_and(|squares| squares.contains(to))),
            flag(left.is_some_and(|square| path.contains(square))),
            flag(played.is_capture()),
        ],
    );
    debug_assert_eq!(marks.columns, usize::from(HISTORY));
}
