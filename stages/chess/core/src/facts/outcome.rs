//! The position after one move, and the material that its attack maps promise.

use shakmaty::{Bitboard, Chess, Color, Move, Position as _, Role, Square};

use super::assets::Assets;
use super::survey::{Survey, worth};
use crate::material::takings;

/// Boards are turned so that the mover is White.
pub(super) const US: Color = Color::White;
pub(super) const THEM: Color = Color::Black;

/// The material that stands for a mate.
pub(super) const MATE: i32 = 40;

/// One board, as the mover sees it.
pub(super) struct Scene {
    pub survey: Survey,
    pub ours: Assets,
    pub theirs: Assets,
    /// How many castling rights we have, and they.
    pub castling: [i32; 2],
}

impl Scene {
    pub fn of(chess: &Chess, mover: Color) -> Self {
        let board = chess.board().clone();
        let survey = Survey::of(if mover == US { board } else { board.into_mirrored() });
        let rights = |side: Color| chess.castles().castling_rights() & side.backrank();
        let castling = [mover, !mover].map(|side| rights(side).count() as i32);
        Self { ours: Assets::of(&survey, US), theirs: Assets::of(&survey, THEM), survey, castling }
    }

    /// The worth of one side's pawns and pieces.
    pub fn material(&self, side: Color) -> i32 {
        let board = &self.survey.board;
        let of_role = |role: Role| worth(role) * board.by_piece(role.of(side)).count() as i32;
        Role::ALL[..5].iter().copied().map(of_role).sum()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    None,
    Mate,
    Draw,
}

/// The other side's legal moves, which are sorted and counted but never made.
#[derive(Default)]
pub(super) struct Replies {
    pub count: usize,
    /// In answer to a check: the king's steps, the captures, and the blocks that lose nothing.
    pub steps: usize,
    pub captures: usize,
    pub sound_blocks: usize,
    /// The most that a capture of the moved piece wins, and that any other capture or promotion does.
    pub loss_here: i32,
    pub loss_elsewhere: i32,
    /// The least valuable piece that may take the moved one.
    pub taker: Option<(Role, Square)>,
}

/// One legal move, and the position after it.
pub(super) struct Outcome {
    pub played: Move,
    pub from: Square,
    /// Where the piece stands afterwards; in castling, the king.
    pub to: Square,
    /// The position after it, not turned.
    pub next: Chess,
    pub after: Scene,
    pub checkers: Bitboard,
    pub ending: Ending,
    pub replies: Replies,
    /// The worth of what it takes and of what it promotes to.
    pub gain: i32,
    /// The gain, less the other side's best exchange, plus the threats that this leaves standing.
    pub promise: i32,
}

impl Outcome {
    pub fn of(chess: &Chess, legal: Move) -> Self {
        let mover = chess.turn();
        let turned = |legal: Move| if mover == US { legal } else { legal.to_mirrored() };
        let mut next = chess.clone();
        next.play_unchecked(legal);
        let (played, after) = (turned(legal), Scene::of(&next, mover));
        let from = played.from().expect("standard chess drops no pieces");
        let to = played.castling_side().map_or(played.to(), |side| side.king_to(US));
        let checkers = if mover == US { next.checkers() } else { next.checkers().flip_vertical() };

        let (survey, ours) = (&after.survey, &after.ours);
        // One move saves one piece, unless it is trapped or the move must answer a check.
        let is_trapped = |square| survey.worth_on(square) > 1 && survey.retreats(square) == 0;
        let stands = checkers.any() || ours.threats.first().is_some_and(|it| is_trapped(it.to));
        let after_quiet = ours.threat(usize::from(!stands));
        let (mut replies, mut worst) = (Replies::default(), MATE);
        for reply in next.legal_moves().into_iter().map(turned) {
            replies.count += 1;
            let (taken, target) = (takings(reply), reply.to());
            let Some(origin) = reply.from().filter(|_| taken > 0 || checkers.any()) else {
                worst = worst.min(after_quiet);
                continue;
            };
            let stake = worth(reply.promotion().unwrap_or(reply.role()));
            let is_king = reply.role() == Role::King;
            let risk = if is_king { 0 } else { survey.risk(THEM, origin, target, stake) };
            if taken == 0 {
                replies.steps += usize::from(is_king);
                replies.sound_blocks += usize::from(!is_king && risk == 0);
                let mut left = ours.threats.iter().filter(|threat| threat.to != origin);
                worst = worst.min(risk.max(left.next().map_or(0, |threat| threat.gain)));
                continue;
            }
            replies.captures += 1;
            let loss =
                if target == to { &mut replies.loss_here } else { &mut replies.loss_elsewhere };
            *loss = (*loss).max(taken - risk);
            if target == to {
                replies.taker = replies.taker.into_iter().chain([(reply.role(), origin)]).min();
            }
            let mut left = ours.threats.iter().filter(|it| it.to != origin && it.from != target);
            worst = worst.min(risk.max(left.next().map_or(0, |threat| threat.gain)) - taken);
        }

        let ending = match replies.count {
            0 if checkers.any() => Ending::Mate,
            0 => Ending::Draw,
            _ if next.is_insufficient_material() => Ending::Draw,
            _ => Ending::None,
        };
        let gain = takings(played);
        let promise = match ending {
            Ending::None => gain + worst,
            Ending::Mate => MATE,
            Ending::Draw => gain + after.material(THEM) - after.material(US),
        };
        Self { played, from, to, next, after, checkers, ending, replies, gain, promise }
    }

    /// The gain, less what the exchange on its own square loses.
    pub fn exchange(&self) -> i32 {
        self.gain - self.replies.loss_here
    }

    /// The gain, less the other side's best exchange anywhere.
    pub fn net(&self) -> i32 {
        self.gain - self.replies.loss_here.max(self.replies.loss_elsewhere)
    }
}
