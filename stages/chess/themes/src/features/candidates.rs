//! The legal moves that `position` describes, and the details of each.

use std::ops::Range;
use std::sync::LazyLock;

use arbiter_chess::{Fact, Facts};
use shakmaty::uci::UciMove;
use shakmaty::{Bitboard, Chess, Color, Move, Position as _, Role, Square, attacks};

use super::board::{king, lead, sorts};
use super::marks::{Marks, flag, number, role, within};
use super::net::{Danger, Maps};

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
        let net = maps.net(side, None);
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
    let replies = if checks { next.legal_moves() } else { Default::default() };
    let mut nets =
        Vec::from_iter(replies.iter().map(|it| (maps.net(solver, Some(*it)), Some(*it))));
    if nets.is_empty() {
        nets.push((maps.net(solver, None), None));
    }
    nets.sort_by_key(|(net, _)| *net);
    let (tightest, (loosest, defence)) = (nets[0].0, nets[nets.len() - 1]);
    let escapes = nets.iter().filter(|(net, _)| net.danger != Danger::Closed).count() as i32;
    let (danger, is_answered) = (loosest.danger.pick(), !replies.is_empty());
    let takes_back = flag(defence.is_some_and(Move::is_capture));
    marks.mark_if(is_answered, [danger, within(escapes, 0, 3)]);
    marks.mark_if(is_answered, [danger, tightest.danger.pick()]);
    marks.mark_if(is_answered, [danger, role(defence.map(Move::role)), takes_back]);
    marks.mark_if(!checks, [danger, piece, flag(played.is_capture())]);
    marks.mark_if(tightest.is_back_rank, [danger, flag(checks), flag(loosest.is_back_rank)]);
    marks.mark_if(!checks, [maps.net(!solver, None).danger.pick()]);

    let (king, home) = (king(board, !solver), Bitboard::from((!solver).backrank()));
    let front = attacks::king_attacks(king) & !home;
    let pressed = (front & maps.covered(board.by_color(solver))).any();
    let gaps = number(front & !board.by_color(!solver), 1);
    let along_back_rank = home.contains(king) && (checkers & home).any();
    marks.mark_if(along_back_rank, [gaps, flag(pressed), flag(is_answered), flag(escapes == 0)]);
    marks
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
