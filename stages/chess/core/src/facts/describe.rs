//! The columns. A checkpoint's header lists their names and sizes, and its weights mean nothing
//! under other definitions: a released one never changes.

use std::iter::zip;

use shakmaty::{Bitboard, CastlingSide, Chess, Position as _, Role, Square, attacks};

use super::assets::{Assets, ahead};
use super::outcome::{Ending, Outcome, Scene, THEM, US};
use super::sheet::{Class, Sheet};
use super::survey::{beside, worth};

pub(super) fn role(role: Role) -> Class {
    Class(usize::from(role) - 1, 6)
}

pub(super) fn role_or_none(role: Option<Role>) -> Class {
    Class(role.map_or(0, usize::from), 7)
}

fn square(square: Square) -> Class {
    Class(square.to_usize(), 64)
}

/// Material that cannot be negative: nothing, a pawn, two, a piece, a rook or a queen, roughly.
pub(super) fn stake(pawns: i32) -> Class {
    Class::ladder(pawns, &[1, 2, 3, 4, 6])
}

pub(super) fn balance(pawns: i32) -> Class {
    Class::ladder(pawns, &[-6, -3, -2, -1, 0, 1, 2, 3, 4, 6, 9])
}

fn shortfall(pawns: i32) -> Class {
    Class::ladder(pawns, &[1, 2, 3, 4, 6, 9, 20])
}

fn change<const N: usize>(before: [i32; N], after: [i32; N]) -> impl Iterator<Item = i32> {
    zip(before, after).map(|(before, after)| after - before)
}

/// A position with all of its legal moves.
pub(super) struct Choice {
    pub before: Scene,
    pub outcomes: Vec<Outcome>,
    in_check: bool,
    halfmoves: u32,
    /// Of all the moves: the best exchange, net gain and promise.
    best: [i32; 3],
    /// Opening, middlegame or ending, by the pieces left.
    phase: Class,
}

fn measures(outcome: &Outcome) -> [i32; 3] {
    [outcome.exchange(), outcome.net(), outcome.promise]
}

impl Choice {
    pub fn new(chess: &Chess, moves: impl Iterator<Item = shakmaty::Move>) -> Self {
        let before = Scene::of(chess, chess.turn());
        let outcomes: Vec<_> = moves.map(|legal| Outcome::of(chess, legal)).collect();
        let best =
            [0, 1, 2].map(|at| outcomes.iter().map(|it| measures(it)[at]).max().unwrap_or(0));
        let pawns = before.survey.board.pawns().count() as i32;
        let phase = Class::ladder(before.material(US) + before.material(THEM) - pawns, &[23, 50]);
        let (in_check, halfmoves) = (chess.is_check(), chess.halfmoves());
        Self { before, outcomes, in_check, halfmoves, best, phase }
    }

    /// What all the moves have in common.
    pub fn describe_position(&self, sheet: &mut Sheet) {
        let Scene { survey, ours, theirs, castling } = &self.before;
        let (board, material) = (&survey.board, [US, THEM].map(|side| self.before.material(side)));
        let total = material[0] + material[1];
        sheet.class("material", [Class::ladder(total, &[8, 16, 26, 38, 50, 60, 68, 74, 78])]);
        sheet.class("balance", [balance(material[0] - material[1])]);
        sheet.class(
            "balance with the best promise",
            [balance(material[0] - material[1] + self.best[2])],
        );
        sheet.class("best exchange and promise", [stake(self.best[0]), stake(self.best[2])]);
        sheet.class("greatest threats", [stake(ours.threat(0)), stake(theirs.threat(0))]);
        sheet.class_if("in check", self.in_check, []);
        sheet.class("moves", [Class::ladder(self.outcomes.len() as i32, &[4, 10, 20, 30, 40])]);
        let checks = self.outcomes.iter().filter(|outcome| outcome.checkers.any());
        sheet.class("checks", [Class::count(checks.count(), 5)]);
        let quiet_plies = self.halfmoves.min(100) as i32;
        sheet.class("halfmove clock", [Class::ladder(quiet_plies, &[1, 2, 4, 8, 16, 32])]);
        for (at, (side, assets)) in [(US, ours), (THEM, theirs)].into_iter().enumerate() {
            let king = survey.kings[side];
            let rank = Class::count(side.relative_rank(king.rank()).to_usize(), 3);
            sheet.class("king", [Class(king.file().to_usize(), 8), rank]);
            sheet.halves("castling rights", [castling[at]]);
            let count = |role: Role| board.by_piece(role.of(side)).count() as i32;
            sheet.halves("pieces", [Role::Knight, Role::Bishop, Role::Rook].map(count));
            sheet.counts("queens", [count(Role::Queen)]);
            describe_prospects(assets, sheet);
        }
        sheet.end_row();
    }

    /// One of the moves.
    pub fn describe_move(&self, outcome: &Outcome, sheet: &mut Sheet) {
        self.describe_path(outcome, sheet);
        self.describe_material(outcome, sheet);
        self.describe_standing(outcome, sheet);
        self.describe_threats(outcome, sheet);
        self.describe_check(outcome, sheet);
        self.describe_ending(outcome, sheet);
        let (before, after) = (&self.before, &outcome.after);
        sheet.halves("castling rights lost", change(before.castling, after.castling));
        for (before, after) in [(&before.ours, &after.ours), (&before.theirs, &after.theirs)] {
            describe_prospects(after, sheet);
            describe_changes(before, after, sheet);
        }
        sheet.end_row();
    }

    fn describe_path(&self, outcome: &Outcome, sheet: &mut Sheet) {
        let Outcome { played, from, to, ref after, .. } = *outcome;
        let (piece, before) = (role(played.role()), &self.before.survey);
        sheet.class("piece and origin", [piece, square(from)]);
        sheet.class("piece and target", [piece, square(to)]);
        let advance = i32::from(to.rank()) - i32::from(from.rank());
        sheet.class("advance", [piece, Class::ladder(advance, &[0, 1, 2]), self.phase]);
        let king = before.kings[THEM];
        let offset = [king.file().distance(to.file()), king.rank().distance(to.rank())];
        let [files, ranks] = offset.map(|distance| Class::count(distance as usize, 5));
        sheet.class("offset from their king", [piece, files, ranks]);
        sheet.class_if("promotion", played.is_promotion(), [role_or_none(played.promotion())]);
        let is_short = played.castling_side() == Some(CastlingSide::KingSide);
        sheet.class_if("castling", played.is_castle(), [Class::flag(is_short)]);
        sheet.class_if("en passant", played.is_en_passant(), []);
        let room = |count: usize| Class::ladder(count as i32, &[1, 2, 3, 5, 8]);
        let is_piece = played.role() != Role::Pawn;
        sheet.class_if("retreats before", is_piece, [piece, room(before.retreats(from))]);
        sheet.class_if("retreats after", is_piece, [piece, room(after.survey.retreats(to))]);
        sheet.class_if("a pawn can chase it", after.theirs.kicks.contains(to), [piece]);
        let behind = Bitboard::from(to).shift(-8) & before.board.by_piece(US.pawn());
        sheet.class_if("blocks our pawn", behind.any(), [Class(to.file().to_usize(), 8)]);
    }

    fn describe_material(&self, outcome: &Outcome, sheet: &mut Sheet) {
        let Outcome { played, from, to, ref after, ref replies, .. } = *outcome;
        let (piece, before) = (role(played.role()), &self.before);
        let (victim, takes) = (role_or_none(played.capture()), played.is_capture());
        let taker = replies.taker.map(|taker| taker.0);
        sheet.class_if("capture", takes, [piece, victim, Class::flag(taker.is_some())]);
        let way_out = Class::count(before.survey.retreats(played.to()), 2);
        sheet.class_if("victim could leave", takes, [victim, way_out]);
        sheet.class("exchange", [balance(outcome.exchange()), Class::flag(takes)]);

        let attackers = |scene: &Scene, at, side| {
            scene.survey.attackers(at, side, scene.survey.board.occupied())
        };
        let defenders = attackers(after, to, US).count();
        sheet.class("target's guard", [piece, role_or_none(taker), Class::count(defenders, 2)]);
        let foes = attackers(after, to, THEM).count();
        sheet.class_if(
            "target's numbers",
            foes > 0,
            [Class::count(foes, 4), Class::count(defenders, 4)],
        );
        let chaser = before.survey.least(attackers(before, from, THEM)).map(|chaser| chaser.1);
        let was_defended = Class::flag(before.survey.reach[US].once.contains(from));
        sheet.class("origin's guard", [piece, role_or_none(chaser), was_defended]);
        let escaped = before.theirs.threats.iter().find(|threat| threat.to == from);
        sheet.class_if("escapes", escaped.is_some(), [stake(escaped.map_or(0, |it| it.gain))]);

        let hanging = after.theirs.threats.iter().filter(|threat| threat.to != to);
        let [first, second] = {
            let mut gains = hanging.map(|threat| threat.gain);
            [(); 2].map(|()| stake(gains.next().unwrap_or(0)))
        };
        let checks = Class::flag(outcome.checkers.any());
        sheet.class("hanging before and after", [stake(before.theirs.threat(0)), first, checks]);
        sheet.class_if("second hanging", second.0 > 0, [second]);

        // A piece that takes ours no longer guards what it did.
        let duties = replies.taker.map_or(Bitboard::EMPTY, |(_, taker)| {
            let (survey, reach) = (&after.survey, &after.survey.reach);
            let others = survey.board.by_color(US).without(to).into_iter();
            let pressed = others.fold(Bitboard::EMPTY, |all, it| all | survey.attacks_from(it));
            survey.attacks_from(taker) & pressed & !reach[THEM].twice.with(to)
        });
        let board = &after.survey.board;
        let guarded = duties & board.by_color(THEM) & !board.kings();
        let guarded = guarded.into_iter().map(|it| after.survey.worth_on(it)).max().unwrap_or(0);
        sheet.class_if(
            "taker guards a piece",
            guarded > 0,
            [stake(guarded), stake(-outcome.exchange())],
        );
        let king = after.survey.kings[THEM];
        let lines = attacks::queen_attacks(king, board.occupied()) & !board.by_color(US);
        let near = Class::flag((duties & attacks::king_attacks(king)).any());
        sheet.class_if(
            "taker guards the king",
            (duties & lines).any(),
            [role_or_none(taker), near, checks],
        );
    }

    fn describe_standing(&self, outcome: &Outcome, sheet: &mut Sheet) {
        let behind = || change(measures(outcome), self.best);
        for behind in behind() {
            sheet.class("behind the best", [shortfall(behind)]);
        }
        sheet.halves("pawns behind the best", behind());
        sheet.class("promise", [balance(outcome.promise)]);
        let better = self.outcomes.iter().filter(|other| other.promise > outcome.promise).count();
        let equal = self.outcomes.iter().filter(|other| other.promise == outcome.promise).count();
        let ranks = [Class::count(better, 3), Class::ladder(equal as i32, &[2, 3, 6])];
        sheet.class_if("better and equal moves", better < 3, ranks);
        let rivals = self.outcomes.iter().filter(|other| other.to == outcome.to);
        let lesser = |other: &&Outcome| worth(other.played.role()) < worth(outcome.played.role());
        let (rivals, lesser) = (rivals.clone().count(), rivals.filter(lesser).count());
        let takes = Class::flag(outcome.played.is_capture());
        sheet.class_if("others go there", rivals > 1, [takes, Class::count(lesser, 2)]);
    }

    fn describe_threats(&self, outcome: &Outcome, sheet: &mut Sheet) {
        let Outcome { played, to, ref after, .. } = *outcome;
        let (survey, safe) = (&after.survey, Class::flag(outcome.replies.loss_here == 0));
        let (first, second) = (stake(after.ours.threat(0)), stake(after.ours.threat(1)));
        sheet.class_if("two greatest threats", first.0 > 0, [first, second, safe]);
        let old = &self.before.ours.threats;
        let is_old = |to, gain| old.iter().any(|old| old.to == to && old.gain >= gain);
        let fresh = after.ours.threats.iter().filter(|threat| !is_old(threat.to, threat.gain));
        let (own, uncovered) =
            (fresh.clone().find(|it| it.from == to), fresh.clone().find(|it| it.from != to));
        let target = role_or_none(own.and_then(|threat| survey.board.role_at(threat.to)));
        sheet.class_if(
            "new threat by the piece",
            own.is_some(),
            [role(played.role()), target, safe],
        );
        let checks = Class::flag(outcome.checkers.any());
        let gain = stake(uncovered.map_or(0, |threat| threat.gain));
        sheet.class_if("new threat by another", uncovered.is_some(), [gain, safe, checks]);
        let (count, greatest) = (fresh.clone().count(), fresh.clone().next());
        sheet.class_if("new threats", count > 0, [Class::count(count, 4), safe, checks]);
        let prey = greatest.map_or(to, |threat| threat.to);
        let plight = [stake(survey.worth_on(prey)), Class::count(survey.retreats(prey), 4), safe];
        sheet.class_if("its prey's retreats", count > 0, plight);
        let cornered = after.theirs.threats.first().filter(|it| survey.worth_on(it.to) > 1);
        let retreats = cornered.map_or(0, |threat| survey.retreats(threat.to));
        sheet.class_if("our prey's retreats", cornered.is_some(), [Class::count(retreats, 3)]);

        // Pins, skewers and discoveries in waiting: two pieces on one of the moved piece's lines.
        let (board, mut lines) = (&survey.board, [0; 7 * 6]);
        let moved = played.promotion().unwrap_or(played.role()).of(US);
        let direct = attacks::attacks(to, moved, board.occupied());
        let through = attacks::attacks(to, moved, board.occupied() & !direct) & !direct;
        for back in through & board.by_color(THEM) {
            let front = (attacks::between(to, back) & board.occupied()).first();
            let front = front.and_then(|it| board.piece_at(it)).filter(|it| it.color == THEM);
            let back = board.role_at(back).map_or(0, |back| role(back).0);
            lines[role_or_none(front.map(|front| front.role)).0 * 6 + back] += safe.0 as i32;
        }
        sheet.counts("front and back of a line", lines);
    }

    fn describe_check(&self, outcome: &Outcome, sheet: &mut Sheet) {
        let Outcome { played, to, checkers, ref after, ref replies, .. } = *outcome;
        let (checks, piece) = (checkers.any(), role(played.role()));
        let safe = Class::flag(replies.loss_here == 0);
        let manner =
            usize::from(!checkers.contains(to)) + 2 * usize::from(checkers.more_than_one());
        sheet.class_if("check", checks, [piece, Class::count(manner, 3), safe]);
        sheet.class_if("replies to it", checks, [Class::count(replies.count, 6), safe]);
        let sorts = [replies.steps, replies.captures, replies.sound_blocks];
        let [steps, captures, blocks] = sorts.map(|count| Class::count(count, 3));
        sheet.class_if("sorts of reply", checks, [steps, captures, blocks, safe]);
        let taker = role_or_none(replies.taker.map(|taker| taker.0));
        let attack = &after.ours.attack;
        let more = Class::count(attack.all_safe_checks() + attack.unsafe_checks as usize, 4);
        sheet.class_if("checks to follow", checks, [taker, more]);
        let helpers = Class::count(attack.attackers, 4);
        sheet.class_if("check's helpers", checks, [helpers, Class::count(attack.flights, 3), safe]);
        let few = Class::ladder(replies.count as i32, &[2, 3, 5]);
        sheet.class_if("few replies", !checks && replies.count < 8, [few]);
        let takes = Class::flag(played.is_capture());
        sheet.class_if("answers a check", self.in_check, [piece, takes]);
    }

    fn describe_ending(&self, outcome: &Outcome, sheet: &mut Sheet) {
        let Outcome { played, from, to, ref after, ending, .. } = *outcome;
        let (before, board) = (&self.before, &after.survey.board);
        sheet.class_if("mate", ending == Ending::Mate, []);
        let lead = Class::ladder(before.material(US) - before.material(THEM), &[0, 1]);
        sheet.class_if("draw", ending == Ending::Draw, [lead]);
        let is_free = Class::flag(!ahead(US, to.into()).intersects(board.occupied()));
        let push = [Class(to.rank().to_usize(), 8), is_free, self.phase];
        sheet.class_if("passed pawn's step", after.ours.pawns.passed.contains(to), push);
        let stops = ahead(THEM, before.theirs.pawns.passed);
        let takes = before.theirs.pawns.passed.contains(to);
        sheet.class_if(
            "meets a passed pawn",
            takes || stops.contains(to),
            [Class::flag(takes), self.phase],
        );

        let is_ending = self.phase.0 == 0;
        let walks = is_ending && played.role() == Role::King;
        let nearest = |at: Square, goals: Bitboard| {
            goals.into_iter().map(|goal| at.distance(goal) as i32).min().unwrap_or(0)
        };
        let (king, pawns) = (after.survey.kings[THEM], board.by_piece(THEM.pawn()));
        let goals = [
            king.into(),
            Bitboard::CENTER,
            pawns,
            pawns & !after.survey.reach[THEM].by_role.pawn,
            board.by_piece(US.pawn()),
            after.ours.pawns.passed.shift(8),
            after.theirs.pawns.passed.shift(-8),
        ];
        let nearer = |goals| if walks { nearest(from, goals) - nearest(to, goals) } else { 0 };
        sheet.counts("king's approach", goals.map(nearer));
        let room = |scene: &Scene| if is_ending { their_king_room(scene) } else { 0 };
        let (old, new) = (room(before), room(after));
        sheet.class_if("their king's room", is_ending, [Class::ladder(new, &[2, 3, 5, 9, 15, 25])]);
        sheet.counts("its change", [(new - old).signum()]);
        let bare = before.material(THEM) <= 3;
        sheet.class_if("against a bare king", bare, [role(played.role())]);
    }
}

/// The squares that their king could walk to, if nothing else moved.
fn their_king_room(scene: &Scene) -> i32 {
    let survey = &scene.survey;
    let open = !survey.reach[US].once & !survey.board.by_piece(THEM.pawn());
    let mut room = Bitboard::from(survey.kings[THEM]);
    loop {
        let row = room | beside(room);
        let wider = room | (row | row.shift(8) | row.shift(-8)) & open;
        if wider == room {
            return room.count() as i32;
        }
        room = wider;
    }
}

fn describe_prospects(assets: &Assets, sheet: &mut Sheet) {
    let Assets { attack, pawns, .. } = assets;
    let checks = attack.all_safe_checks();
    let chase = [Class::count(checks, 4), Class::count(attack.flights, 4)];
    sheet.class_if("safe checks and flights", checks > 0, chase);
    let siege = [Class::count(attack.attackers, 5), Class::count(attack.weak, 4)];
    sheet.class_if("king's attackers and weak squares", attack.attackers > 0, siege);
    sheet.class_if("knight's fork", assets.forks > 0, []);
    let passer = [Class(pawns.lead, 7), Class::flag(pawns.runaway)];
    sheet.class_if("foremost passed pawn", pawns.lead > 0, passer);
}

fn describe_changes(before: &Assets, after: &Assets, sheet: &mut Sheet) {
    sheet.halves(
        "mobility",
        change(before.mobility, after.mobility).map(|it| (it + it.signum()) / 2),
    );
    let contacts = zip(before.contacts.as_flattened(), after.contacts.as_flattened());
    sheet.counts("contacts", contacts.map(|(before, after)| i32::from(after - before)));
    sheet.counts("sundries", change(before.sundries, after.sundries));
    sheet.counts("pawn structure", change(before.pawns.structure, after.pawns.structure));
    let pressure = |assets: &Assets| {
        let attack = &assets.attack;
        let [flights, attackers, weak] =
            [attack.flights, attack.attackers, attack.weak].map(|it| it as i32);
        [flights, attackers, weak, attack.hits, attack.unsafe_checks, assets.forks]
    };
    sheet.halves("pressure", change(pressure(before), pressure(after)));
    sheet.halves("safe checks", change(before.attack.safe_checks, after.attack.safe_checks));
}
