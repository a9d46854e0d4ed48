//! The built-in teacher: alpha-beta with iterative deepening, stopped by a count of nodes. It uses
//! whole numbers only, so it answers alike on every machine.

use std::cmp::Reverse;

use shakmaty::{Chess, Color, MoveList, Position as _, Role, Square};

use super::advice::{Advice, MATE};
use crate::{Move, Position};

/// Being mated `n` plies from the root scores `n - WIN`, so that nearer mates are preferred.
const WIN: i32 = 1_000_000;
const DEEPEST: i32 = 64;

/// The best move found within `nodes` nodes, unless there is no legal move.
pub(super) fn advise(position: &Position, nodes: u32) -> Option<Advice> {
    let root = position.rules();
    let mut moves = root.legal_moves();
    // The answer if the nodes run out before any move has been searched to its end.
    moves.sort_by_cached_key(|option| (evaluate(&after(root, *option)), Move::of_legal(*option)));
    let mut score = -evaluate(&after(root, *moves.first()?));
    let mut search = Search { nodes_left: nodes };
    'deepening: for depth in 0..DEEPEST {
        let mut alpha = -WIN;
        // The best move so far is tried first, so an unfinished round can only improve on it.
        for index in 0..moves.len() {
            let child = after(root, moves[index]);
            let Some(reply) = search.score(&child, depth, 1, -WIN, -alpha) else {
                break 'deepening;
            };
            if -reply > alpha {
                (alpha, score) = (-reply, -reply);
                moves[..=index].rotate_right(1);
            }
        }
        if score.abs() > MATE {
            break;
        }
    }
    Some(Advice { best: Move::of_legal(moves[0]), centipawns: score.clamp(-MATE, MATE) })
}

struct Search {
    nodes_left: u32,
}

impl Search {
    /// The score for the side to move, or none once the nodes have run out. Past `depth`, only
    /// captures, promotions and answers to a check are tried.
    fn score(&mut self, chess: &Chess, depth: i32, ply: i32, floor: i32, beta: i32) -> Option<i32> {
        self.nodes_left = self.nodes_left.checked_sub(1)?;
        if chess.is_insufficient_material() {
            return Some(0);
        }
        let in_check = chess.is_check();
        let settling = (depth <= 0 && !in_check) || ply >= DEEPEST;
        let mut best = if settling { evaluate(chess) } else { -WIN };
        if best >= beta || ply >= DEEPEST {
            return Some(best);
        }
        let mut moves: MoveList = chess.legal_moves();
        if moves.is_empty() {
            return Some(if in_check { ply - WIN } else { 0 });
        }
        if settling {
            moves.retain(|option| gain(*option) > 0);
        }
        moves.sort_by_key(|option| (Reverse(gain(*option)), option.role()));
        for option in moves {
            let alpha = floor.max(best);
            best =
                best.max(-self.score(&after(chess, option), depth - 1, ply + 1, -beta, -alpha)?);
            if best >= beta {
                break;
            }
        }
        Some(best)
    }
}

fn after(chess: &Chess, legal: shakmaty::Move) -> Chess {
    let mut next = chess.clone();
    next.play_unchecked(legal);
    next
}

fn gain(option: shakmaty::Move) -> i32 {
    option.capture().map_or(0, material) + option.promotion().map_or(0, material)
}

fn material(role: Role) -> i32 {
    match role {
        Role::Pawn => 100,
        Role::Knight => 310,
        Role::Bishop => 330,
        Role::Rook => 500,
        Role::Queen => 900,
        Role::King => 0,
    }
}

/// Material and placement, for the side to move.
fn evaluate(chess: &Chess) -> i32 {
    let board = chess.board();
    let endgame = board.queens().is_empty();
    let total = |side: Color| -> i32 {
        let of_role = |role: Role| -> i32 {
            let squares = board.by_piece(role.of(side)).into_iter();
            squares.map(|square| material(role) + placement(role, side, square, endgame)).sum()
        };
        Role::ALL.into_iter().map(of_role).sum()
    };
    total(chess.turn()) - total(!chess.turn())
}

/// Pawns want to advance in the middle, pieces to reach the centre, and the king to stay home
/// while there are queens.
fn placement(role: Role, side: Color, square: Square, endgame: bool) -> i32 {
    let (file, rank) = (i32::from(square.file()), i32::from(side.relative_rank(square.rank())));
    let inward = file.min(7 - file);
    let central = inward + rank.min(7 - rank);
    match role {
        Role::Pawn => 4 * inward * (rank - 1).min(2) + 2 * (rank - 1) * (rank - 1),
        Role::Knight => 8 * central,
        Role::Bishop => 4 * central + 10 * i32::from(rank > 0),
        Role::Rook => 3 * inward + 15 * i32::from(rank == 6),
        Role::Queen => central,
        Role::King if endgame => 6 * central,
        Role::King => 25 * i32::from(inward < 3) - 25 * rank,
    }
}
