//! The columns of a move that gets a closer look, and of its replies. As with the others, a
//! released one never changes.

use shakmaty::{Bitboard, Color, Role, Square, attacks};

use super::assets::{Assets, ahead};
use super::describe::{balance, role, role_or_none, stake};
use super::field::Field;
use super::outcome::{MATE, Outcome, THEM, US};
use super::reply::{Chances, Reply};
use super::sheet::{Class, Sheet};
use super::strike::Strike;
use super::survey::Survey;

/// Material from a lost game to a won one, with a class at each end for mate.
fn verdict(pawns: i32) -> Class {
    Class::ladder(pawns, &[-MATE / 2, -7, -4, -2, -1, 0, 1, 2, 3, 4, 6, 9, MATE / 2])
}

/// Where `square` lies from `centre`: files either way, and ranks, each up to `most`.
fn offset(centre: Square, square: Square, most: usize) -> Class {
    let files = (centre.file().distance(square.file()) as usize).min(most);
    let ranks = (square.rank().to_usize() + most).saturating_sub(centre.rank().to_usize());
    Class(files * (2 * most + 1) + ranks.min(2 * most), (most + 1) * (2 * most + 1))
}

/// The same with left and right apart, as one of `(2 * most + 1)²` places.
fn bearing(centre: Square, square: Square, most: i32) -> usize {
    let steps = [square.file() - centre.file(), square.rank() - centre.rank()];
    let [files, ranks] = steps.map(|steps| steps.clamp(-most, most) + most);
    (files * (2 * most + 1) + ranks) as usize
}

/// Whether `square` is on an open rank or file with `king`, on an open diagonal, or a knight's
/// jump away.
fn alignment(king: Square, square: Square, occupied: Bitboard) -> Class {
    let sees = |role: &Role| attacks::attacks(king, role.of(US), occupied).contains(square);
    Class([Role::Rook, Role::Bishop, Role::Knight].iter().position(sees).unwrap_or(3), 4)
}

fn distance(from: Square, to: Square, classes: usize) -> Class {
    Class::count((from.distance(to) as usize).saturating_sub(1), classes)
}

/// A move of an upright position, beyond what every move is told by. `threatened` are our strikes.
pub(super) fn describe_move(
    outcome: &Outcome,
    threatened: &[Strike],
    replies: &[Reply],
    lead: i32,
    sheet: &mut Sheet,
) {
    let survey = &outcome.after.survey;
    // A side that is in check has nothing but its replies.
    let theirs = outcome.checkers.is_empty().then(|| Field::new(survey, THEM).strikes());
    for (side, strikes) in [(US, threatened), (THEM, &theirs.unwrap_or_default()[..])] {
        let chances = Chances::of(strikes);
        describe_strike(chances.strikes[0], survey.kings[!side], outcome.to, sheet);
        describe_counts(&chances, sheet);
        describe_king(survey, side, Some(survey.kings[!side]), sheet);
    }
    let worst = replies.iter().map(|reply| reply.promise).min().unwrap_or(0);
    sheet.class("promise after the best reply", [verdict(outcome.gain + worst)]);
    sheet.class("balance after it", [verdict(lead + outcome.gain + worst)]);
    for bound in [worst + 1, 1 - outcome.gain, 3 - outcome.gain, MATE / 2] {
        let count = replies.iter().filter(|reply| reply.promise < bound).count();
        sheet.class("replies that hold", [Class::ladder(count as i32, &[1, 2, 3, 5, 9])]);
    }
    let after = &outcome.after;
    describe_race(survey, US, &after.ours, survey.kings[THEM], sheet);
    describe_race(survey, THEM, &after.theirs, survey.kings[US], sheet);
    let (board, kings) = (&survey.board, survey.kings);
    let pieces = (board.occupied() & !board.pawns() & !board.kings()).count();
    let apart = offset(kings[THEM], kings[US], 3);
    sheet.class_if("kings in an ending", pieces <= 2, [apart, Class::flag(pieces == 0)]);
    let sorts = [US, THEM].map(|side| {
        let strongest = (board.by_color(side) & !board.kings()).into_iter();
        Class(strongest.filter_map(|it| board.role_at(it)).max().map_or(0, usize::from), 6)
    });
    sheet.class("strongest pieces", sorts);
    sheet.end_row();
}

/// One reply to that move. `field` is ours after the move, and `lead` our material lead before it.
pub(super) fn describe_reply(
    outcome: &Outcome,
    field: &Field,
    reply: &Reply,
    lead: i32,
    sheet: &mut Sheet,
) {
    let (survey, Reply { strike, chances, .. }) = (&outcome.after.survey, reply);
    let (steps, piece) = (strike.role == Role::King, role(strike.role));
    let king = if steps { strike.to } else { survey.kings[THEM] };
    describe_strike(Some(*strike), survey.kings[US], outcome.to, sheet);
    let reach = attacks::attacks(strike.to, strike.role.of(THEM), survey.board.occupied());
    for answer in chances.strikes {
        describe_strike(answer, king, strike.to, sheet);
        let follows = answer.is_some_and(|it| it.from == outcome.to);
        sheet.class_if("by the piece that moved", follows, []);
        let left = survey.attacks_from(strike.from);
        sheet.class_if("where it guarded", answer.is_some_and(|it| left.contains(it.to)), []);
        sheet.class_if("where it would guard", answer.is_some_and(|it| reach.contains(it.to)), []);
    }
    describe_counts(chances, sheet);
    describe_origin(field, strike, sheet);
    describe_target(field, strike, sheet);
    describe_king(survey, US, steps.then_some(king), sheet);
    let total = outcome.gain + reply.promise;
    sheet.class("promise", [verdict(total)]);
    sheet.class("balance with the promise", [verdict(lead + total)]);
    sheet.class("material so far", [balance(outcome.gain - reply.taken)]);
    sheet.class("their counter", [stake(reply.counter), Class::flag(strike.check.is_some())]);
    let manner = Class::flag(outcome.checkers.any());
    sheet.class("reply", [piece, manner, Class::flag(reply.taken > 0)]);
    let was_threatened = outcome.after.ours.threats.iter().any(|it| it.to == strike.from);
    sheet.class_if("flees", was_threatened, [piece]);
    let edge = king.file().to_usize().min(7 - king.file().to_usize());
    sheet.class("their king", [Class::count(edge, 3), Class::count(7 - king.rank().to_usize(), 5)]);
    let ring = attacks::king_attacks(king) & !survey.board.by_color(THEM).without(strike.from);
    let open = (ring & !field.attack.once).without(strike.to);
    let weak = attacks::king_attacks(king) & field.attack.once & !field.guard.once;
    sheet.class(
        "open and weak squares beside it",
        [open, weak].map(|it| Class::count(it.count(), 4)),
    );
    let nearer =
        |centre: Square| centre.distance(strike.from) as i32 - centre.distance(strike.to) as i32;
    sheet.halves("nearer to the kings", [US, THEM].map(|side| nearer(survey.kings[side])));
    sheet.class_if("king's step from our piece", steps, [offset(outcome.to, king, 3)]);
    let is_bare = (survey.board.by_color(THEM) & !survey.board.pawns()).count() <= 2;
    sheet.class_if("kings in an ending", steps && is_bare, [offset(king, survey.kings[US], 3)]);
    let pushes = outcome.after.theirs.pawns.passed.contains(strike.from);
    sheet.class_if("passed pawn's step", pushes, [Class(strike.to.rank().to_usize(), 8)]);
    let path = ahead(US, outcome.after.ours.pawns.passed);
    let stops = [survey.attacks_from(strike.from), reach.with(strike.to)];
    sheet.class_if(
        "stops a passed pawn",
        path.any(),
        stops.map(|it| Class::flag(it.intersects(path))),
    );
    describe_race(survey, US, &outcome.after.ours, king, sheet);
    sheet.end_row();
}

/// What the replying piece does where it stands: what it alone guards, and what it screens.
fn describe_origin(field: &Field, reply: &Strike, sheet: &mut Sheet) {
    let (survey, board) = (field.survey, &field.survey.board);
    let others = field.guard.without(field.guarded_from(reply.from));
    let duties = survey.attacks_from(reply.from).without(reply.to) & field.attack.once & !others;
    let duty = |square| {
        let held = board.role_at(square).filter(|_| field.other.contains(square));
        let is_near = usize::from(field.king.distance(square) == 1);
        (role_or_none(held).0 * 4 + alignment(field.king, square, board.occupied()).0) * 2 + is_near
    };
    sheet.each("attacked squares that it alone guards", 7 * 4 * 2, duties.into_iter().map(duty));
    let sliders = board.attacks_to(reply.from, US, board.occupied()) & board.sliders();
    let screened = sliders.into_iter().filter_map(|slider| {
        let piece = field.role_on(slider);
        let through = attacks::attacks(slider, piece.of(US), board.occupied().without(reply.from));
        let line = attacks::ray(slider, reply.from);
        let behind = (through & line & field.other & !board.attacks_from(slider)).first()?;
        let is_guarded = usize::from(others.contains(behind));
        Some(((role(piece).0 - 2) * 6 + role(field.role_on(behind)).0) * 2 + is_guarded)
    });
    sheet.each("pieces that it screens", 3 * 6 * 2, screened);
}

/// The square that the reply goes to: who attacks it, and how it lies to their king and pieces.
fn describe_target(field: &Field, reply: &Strike, sheet: &mut Sheet) {
    let (board, to) = (&field.survey.board, reply.to);
    let line = alignment(field.king, to, board.occupied()).0;
    let attackers = board.attacks_to(to, US, board.occupied()).into_iter();
    sheet.each("its attackers", 6 * 4, attackers.map(|it| role(field.role_on(it)).0 * 4 + line));
    sheet.class("from their king", [offset(field.king, to, 2), Class::flag(reply.is_supported)]);
    let others = field.other.without(reply.from) & !board.pawns();
    let place =
        |square| role(field.role_on(square)).0 * 4 + alignment(to, square, board.occupied()).0;
    sheet.each("their pieces from there", 6 * 4, others.into_iter().map(place));
}

/// A strike against the king on `king`, if there is one. The other side last went to `last`.
fn describe_strike(strike: Option<Strike>, king: Square, last: Square, sheet: &mut Sheet) {
    let (is, it) = (strike.is_some(), strike.unwrap_or(Strike::NONE));
    let (piece, safe) = (role(it.role), Class::flag(it.is_safe));
    sheet.class_if("piece and victim", is, [piece, role_or_none(it.victim)]);
    sheet.class_if("exchange", is, [balance(it.exchange)]);
    sheet.class_if("guard", is, [role_or_none(it.taker), Class::flag(it.is_supported)]);
    sheet.class_if("prey", it.prey[0] > 0, [stake(it.prey[0]), safe]);
    sheet.class_if("second prey", it.prey[1] > 0, [stake(it.prey[1])]);
    sheet.class_if("distance", is, [piece, distance(king, it.to, 3)]);
    let (checks, check) = (it.check.is_some(), it.check.unwrap_or_default());
    sheet.class_if("check", checks, [Class(check.manner, 3), safe]);
    let (flights, block) = (Class::count(check.flights, 4), Class(check.block as usize, 3));
    sheet.class_if("ways out", checks, [flights, block, Class::flag(it.taker.is_some())]);
    let flags = strike.map(|it| [it.mates(), it.promotes, it.to == last]).unwrap_or_default();
    sheet.counts("mates, promotes, takes the last mover", flags.map(i32::from));
}

fn describe_counts(chances: &Chances, sheet: &mut Sheet) {
    sheet.class("safe and unsafe checks", chances.checks.map(|count| Class::count(count, 4)));
    sheet.class("winning strikes", [Class::count(chances.winning, 4)]);
    sheet.class("best strike", [Class::ladder(chances.promise(), &[1, 2, 3, 4, 6, 9, MATE])]);
}

/// The surroundings of a square, if one is given, for the king that `side` attacks.
fn describe_king(survey: &Survey, side: Color, centre: Option<Square>, sheet: &mut Sheet) {
    let (board, king) = (&survey.board, centre.unwrap_or(Square::A1));
    let wanted = if centre.is_some() { Bitboard::FULL } else { Bitboard::EMPTY };
    let (attack, defence) = (&survey.reach[side], &survey.reach[!side]);
    let officers = board.by_color(side) & !board.pawns();
    let all = (board.occupied() & !board.kings() & wanted).into_iter();
    let near = all.filter(|it| king.distance(*it) <= 3 || officers.contains(*it));
    let pieces = near.filter_map(|square| Some((square, board.piece_at(square)?)));
    sheet.each(
        "pieces around the king",
        2 * 5 * 49,
        pieces.map(|(square, piece)| {
            let sort = usize::from(piece.color == side) * 5 + role(piece.role).0;
            sort * 49 + bearing(king, square, 3)
        }),
    );
    sheet.each(
        "squares beside the king",
        9 * 12,
        (attacks::king_attacks(king) & wanted).into_iter().map(|it| {
            let attackers =
                usize::from(attack.once.contains(it)) + usize::from(attack.twice.contains(it));
            let state = 2 * usize::from(defence.twice.contains(it))
                + usize::from(board.by_color(!side).contains(it));
            bearing(king, it, 1) * 12 + attackers * 4 + state
        }),
    );
}

/// How `side`'s foremost passed pawn stands against the other king, if that were on `king`.
fn describe_race(survey: &Survey, side: Color, assets: &Assets, king: Square, sheet: &mut Sheet) {
    let passed = assets.pawns.passed;
    let race = side.fold_wb(passed.last(), passed.first()).map(|pawn| {
        let goal = Square::from_coords(pawn.file(), (!side).backrank());
        let (steps, path) = (pawn.distance(goal).min(5) as i32, ahead(side, pawn.into()));
        let margin = Class::ladder(king.distance(goal) as i32 - steps, &[0, 1, 2]);
        let guards = &survey.reach[!side];
        let watched = guards.twice | guards.once & !guards.by_role.king | survey.board.occupied();
        [Class(steps as usize - 1, 5), margin, Class::flag(path.intersects(watched))]
    });
    sheet.class_if(
        "pawn race",
        race.is_some(),
        race.unwrap_or([Class(0, 5), Class(0, 4), Class(0, 2)]),
    );
}
