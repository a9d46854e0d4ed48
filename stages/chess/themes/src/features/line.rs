//! What the moves of a puzzle show. Boards are turned so that the solver is White.

use arbiter_chess::Position;
use shakmaty::{Bitboard, Board, Color, Move, Position as _, Square, attacks};

use super::board::{self, LEADS, lead, worth};
use super::marks::{Marks, Pick, file, flag, number, rank, role, within};

/// The board as the side `solver` sees it.
pub(super) fn facing(position: &Position, solver: Color) -> Board {
    let board = position.rules().board().clone();
    if solver.is_white() { board } else { board.into_mirrored() }
}

/// One move, and the board after it.
pub(super) struct Ply {
    played: Move,
    from: Square,
    to: Square,
    board: Board,
    checks: bool,
}

impl Ply {
    /// Plays a legal move in `position`.
    pub fn play(position: &mut Position, chosen: arbiter_chess::Move, solver: Color) -> Self {
        let legal = "a question's moves are legal";
        let played = chosen.uci().to_move(position.rules()).expect(legal);
        position.play(chosen).expect(legal);
        let played = if solver.is_white() { played } else { played.to_mirrored() };
        let (from, to) = (played.from().unwrap_or(played.to()), played.to());
        let (board, checks) = (facing(position, solver), position.rules().is_check());
        Self { played, from, to, board, checks }
    }

    fn piece(&self) -> Pick {
        role(Some(self.played.role()))
    }

    fn passes(&self, square: Square) -> bool {
        attacks::between(self.from, self.to).contains(square)
    }

    /// The squares that the moved piece attacks.
    fn reach(&self) -> Bitboard {
        self.board.attacks_from(self.to)
    }
}

/// The opponent's move that sets the puzzle.
pub(super) fn last_move(ply: &Ply, marks: &mut Marks) {
    let (board, victim) = (&ply.board, ply.played.capture());
    let [foes, friends] = Color::ALL.map(|side| board.attacks_to(ply.to, side, board.occupied()));
    let cheapest = foes.into_iter().filter_map(|square| board.role_at(square)).min();
    marks.mark([ply.piece(), role(victim), flag(ply.checks)]);
    marks.mark([ply.piece(), role(cheapest), flag(friends.any())]);
    marks.mark([ply.piece(), rank(ply.from)]);
    marks.mark([file(ply.to), rank(ply.to)]);
    marks.mark([file(ply.from), rank(ply.from)]);
    marks.gauge(lead(board) + worth(victim), &LEADS);
    // What the piece guarded before it moved, and what stood behind it.
    let (king, piece) = (board::king(board, Color::Black), ply.played.role().of(Color::Black));
    let left = attacks::attacks(ply.from, piece, board.occupied()) & !ply.reach();
    let pressed = |square: &Square| board.attacks_to(*square, Color::White, board.occupied()).any();
    let left: Bitboard = left.into_iter().filter(pressed).collect();
    let greatest = |squares: Bitboard| {
        role((squares & !board.kings()).into_iter().filter_map(|it| board.role_at(it)).max())
    };
    marks.mark([greatest(left & board.black()), flag((left & attacks::king_attacks(king)).any())]);
    let sliders = board.attacks_to(ply.from, Color::White, board.occupied()) & board.sliders();
    marks.mark([greatest(sliders), greatest(ply.reach() & board.white())]);
}

/// The whole solution, which is not empty. `start` is the board before it.
pub(super) fn solution(start: &Board, plies: &[Ply], mate: bool, marks: &mut Marks) {
    let (first, end) = (&plies[0], &plies[plies.len() - 1]);
    let own = || plies.iter().step_by(2);
    let (length, won) = (within(own().count() as i32, 1, 6), lead(&end.board) - lead(start));
    marks.mark([length]);
    marks.mark([length, flag(mate)]);
    marks.mark([flag(mate), end.piece(), flag(end.checks)]);
    marks.gauge(if mate { 0 } else { won }, &LEADS);
    marks.gauge(if mate { 0 } else { lead(&end.board) }, &LEADS);
    let exposed = end.board.attacks_to(end.to, Color::Black, end.board.occupied()).any();
    let kept = lead(&end.board) - i32::from(exposed) * worth(end.board.role_at(end.to));
    marks.mark_if(!mate, [within(kept, -6, 12), within(board_phase(&end.board), 0, 2)]);
    let lowest = own().skip(1).map(|ply| lead(&ply.board)).min();
    marks.mark([within(lowest.map_or(0, |lowest| lowest - lead(start)), -6, 0)]);
    marks.mark(board::sorts(&first.board));
    marks.mark([flag(board::sorts(start) == board::sorts(&first.board))]);
    let checks = own().filter(|ply| ply.checks).count() as i32;
    marks.mark([length, within(checks, 0, 4)]);

    let king = board::king(start, Color::Black);
    let corner = if king.file().to_usize() < 4 { Square::A8 } else { Square::H8 };
    let near = |ply: &&Ply| ply.to.distance(corner) <= 3;
    let takes = own().filter(near).filter(|ply| ply.played.is_capture()).count() as i32;
    let far = own().filter(|ply| ply.to.distance(corner) >= 5).count() as i32;
    let crowded = within(start.occupied().count() as i32 / 2, 8, 10);
    let is_home = king.rank() == Color::Black.backrank();
    marks.mark_if(is_home && checks > 0, [file(king), crowded, within(checks + takes - far, 0, 2)]);
    board::for_mates(&end.board, mate, marks);
}

/// 0 in an endgame, and up to 2 with most pieces on the board.
fn board_phase(board: &Board) -> i32 {
    ((board.occupied() & !board.pawns()).count() as i32 - 3) / 5
}

/// How the solver's move `plies[at]` relates to the moves around it. `plies[0]` is the opponent's.
pub(super) fn step(plies: &[Ply], at: usize, marks: &mut Marks) {
    let (ply, before) = (&plies[at], &plies[at - 1]);
    let (victim, earlier) = (ply.played.capture(), at.checked_sub(2).map(|at| &plies[at]));
    let (takes, is_last) = (flag(victim.is_some()), flag(at + 2 >= plies.len()));
    marks.mark([within(at as i32 / 2, 0, 3), is_last, takes, flag(ply.checks)]);

    let retakes = before.to == ply.to;
    marks.mark_if(retakes, [role(victim), role(before.played.capture()), flag(at == 1)]);
    marks.mark_if(ply.passes(before.from), [before.piece(), role(victim)]);
    let guarded = attacks::attacks(
        before.from,
        before.played.role().of(Color::Black),
        before.board.occupied(),
    );
    let deserted = guarded.contains(ply.to) && !before.reach().contains(ply.to);
    let was_lured = earlier.is_some_and(|earlier| earlier.to == before.to);
    let was_checked = flag(earlier.is_some_and(|earlier| earlier.checks));
    marks.mark_if(deserted, [before.piece(), takes, flag(was_lured), was_checked]);
    let strikes = ply.reach().contains(before.to);
    marks.mark_if(was_lured, [before.piece(), flag(strikes), flag(retakes)]);
    let defenders = before.board.attacks_to(ply.to, Color::Black, before.board.occupied());
    marks.mark_if(victim.is_some(), [role(victim), number(defenders, 1), flag(at == 1)]);
    marks.mark_if(ply.passes(before.to), [takes]);

    let own = earlier.unwrap_or(ply);
    let follows = earlier.is_some();
    let hit = flag(own.reach().contains(ply.to));
    marks.mark_if(follows, [flag(own.to == ply.from), hit, role(victim), was_checked]);
    let cleared =
        [flag(ply.passes(own.from)), flag(ply.to == own.from), flag(own.played.is_capture())];
    marks.mark_if(follows, [cleared[0], cleared[1], cleared[2], takes]);
    let removed = own.played.capture().map_or(Bitboard::EMPTY, |role| {
        attacks::attacks(own.to, role.of(Color::Black), own.board.occupied())
    });
    marks.mark_if(follows && removed.contains(ply.to), [takes, number(defenders, 1)]);
    let setter = &plies[at.saturating_sub(3)];
    let delayed = follows && setter.to == ply.to && own.to != ply.to;
    marks.mark_if(delayed, [takes, flag(setter.played.is_capture()), was_checked]);

    let (board, reply) = (&ply.board, plies.get(at + 1));
    let prey = ply.reach() & board.black() & !board.pawns();
    let is_target = |square: &Square| {
        let is_loose = board.attacks_to(*square, Color::Black, board.occupied()).is_empty();
        let is_greater = worth(board.role_at(*square)) > worth(Some(ply.played.role()));
        is_loose || is_greater || board.kings().contains(*square)
    };
    marks.mark([ply.piece(), number(prey.into_iter().filter(is_target).collect(), 2), is_last]);
    let answer = reply.unwrap_or(ply);
    let taken = [flag(answer.to == ply.to), flag(answer.played.is_capture())];
    marks.mark_if(reply.is_some(), [answer.piece(), taken[0], taken[1], flag(answer.checks)]);
    marks.mark_if(reply.is_some(), [within(lead(&answer.board) - lead(&before.board), -6, 6)]);
}
