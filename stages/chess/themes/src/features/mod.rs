//! What our own classifier is shown of a question: sparse rows, made with whole numbers alone.
//!
//! A checkpoint's weights mean nothing under other definitions, so a released one never changes.

mod board;
mod candidates;
mod line;
mod marks;
mod net;

use arbiter_chess::{Fact, Facts};
use arbiter_stage::StageError;
use line::Ply;
use marks::{Marks, flag, within};
use serde::Serialize;
use shakmaty::uci::UciMove;
use shakmaty::{CastlingSide, Color, Position as _};

use crate::{Input, Question};

/// The most legal moves that `position` describes by default, and how many of so many may be there
/// just for checking.
pub(crate) const CANDIDATES: usize = 8;
const CHECKS: usize = 5;
/// The most moves of the solver that `line` describes: the first ones, and the last.
const STEPS: usize = 4;

/// An input, and how closely it is described.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct View {
    /// What may be seen.
    pub input: Input,
    /// The most legal moves that `position` describes.
    pub candidates: usize,
    /// Whether to add mating nets, each move's relation to the opponent's, and the counts that tell
    /// the phase of the game.
    pub detailed: bool,
}

impl From<Input> for View {
    fn from(input: Input) -> Self {
        Self { input, candidates: CANDIDATES, detailed: false }
    }
}

/// How large an input's rows are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Shape {
    /// The columns of [`Features::overview`].
    pub overview: usize,
    /// The columns of [`Features::moves`].
    pub each_move: usize,
    /// The most rows of [`Features::moves`].
    pub moves: usize,
    /// The columns of [`Features::opening`].
    pub opening: usize,
    /// The columns of the two rows that come before the facts.
    marks: [usize; 2],
}

impl Shape {
    /// The shape of every question's features under `view`.
    pub fn of(view: impl Into<View>) -> Self {
        let view = view.into();
        let start = arbiter_chess::Position::default().fen();
        let question = Question::new(&start, &["e2e4", "e7e5"]).expect("the moves are legal");
        let rows = Rows::of(&question, view, true);
        let facts = Facts::columns();
        let [position, each_move] = [facts.position, facts.moves]
            .map(|groups| groups.iter().map(|(_, size)| size).sum::<usize>());
        let marks = [rows.overview.columns, rows.steps.first().map_or(0, |step| step.columns)];
        let (overview, each_move, moves) = match view.input {
            Input::Board => (marks[0], 0, 0),
            Input::Position => (marks[0] + position, marks[1] + each_move, view.candidates),
            Input::Line => (marks[0] + position, marks[1] + each_move, STEPS),
        };
        Self { overview, each_move, moves, opening: rows.opening.columns, marks }
    }
}

#[derive(Default)]
struct Rows {
    overview: Marks,
    /// How many of the overview's marks a FEN without history or clocks would give too.
    bare: usize,
    facts: Vec<Facts>,
    candidates: Vec<UciMove>,
    steps: Vec<Marks>,
    opening: Marks,
}

impl Rows {
    fn of(question: &Question, view: View, with_opening: bool) -> Self {
        let (mut rows, input) = (Self::default(), view.input);
        if view.detailed {
            let known = if input == Input::Board { question.given() } else { &question.position };
            board::for_phases(known.rules().board(), &mut rows.overview);
        }
        if with_opening {
            rows.describe_opening(question, input);
        }
        if input == Input::Board {
            board::for_themes(question.board(), &mut rows.overview);
            rows.bare = rows.overview.set.len();
            return rows;
        }
        let solver = question.position.rules().turn();
        let start = line::facing(&question.position, solver);
        board::for_themes(&start, &mut rows.overview);
        let setter = question.earlier.as_ref();
        let setter =
            setter.map(|(earlier, played)| Ply::play(&mut earlier.clone(), *played, solver));
        let mut plies = Vec::from_iter(setter);
        if input == Input::Line {
            let mate = rows.play_solution(question, &mut plies);
            line::solution(&start, &plies[1..], mate, &mut rows.overview);
        } else {
            rows.describe_candidates(question, view);
        }
        rows.bare = rows.overview.set.len();
        let number = move_number(question.position.rules());
        rows.overview.mark_if(number > 0, [within(number / 3, 0, 20), flag(solver.is_white())]);
        // These columns come last, so nothing is displaced if they are left out.
        if let Some(ply) = plies.first() {
            line::last_move(ply, &mut rows.overview);
        }
        rows
    }

    fn describe_candidates(&mut self, question: &Question, view: View) {
        let (chess, checks) = (question.position.rules(), view.candidates * CHECKS / CANDIDATES);
        let facts = Facts::of_sharpest(&question.position, checks, view.candidates);
        self.candidates.extend(facts.moves().map(|it| candidates::described(it, chess.turn())));
        self.facts.push(facts);
        if !view.detailed {
            return;
        }
        candidates::nets(chess, &mut self.overview);
        let setter = question.earlier.as_ref().map(|(_, played)| played.uci());
        for candidate in &self.candidates {
            let played = candidate.to_move(chess).expect("facts describe legal moves");
            self.steps.push(candidates::details(chess, played, setter));
        }
    }

    /// Adds the solution to `plies`, describes the solver's moves, and tells if it ends in mate.
    fn play_solution(&mut self, question: &Question, plies: &mut Vec<Ply>) -> bool {
        let (mut position, mut described) = (question.position.clone(), Vec::new());
        let (solver, last) = (position.rules().turn(), (question.solution.len() - 1) / 2);
        for (at, played) in question.solution.iter().enumerate() {
            if at % 2 == 0 && (at / 2 < STEPS - 1 || at / 2 == last) {
                self.facts.push(Facts::of_one(&position, *played));
                described.push(plies.len());
            }
            plies.push(Ply::play(&mut position, *played, solver));
        }
        for at in described {
            let mut marks = Marks::default();
            line::step(plies, at, &mut marks);
            self.steps.push(marks);
        }
        position.rules().turn() != solver && position.rules().is_checkmate()
    }

    /// The earliest board that is known, as White sees it.
    fn describe_opening(&mut self, question: &Question, input: Input) {
        board::for_openings(question.board(), &mut self.opening);
        if input == Input::Board {
            return;
        }
        let rules = question.given().rules();
        let number = move_number(rules);
        self.opening.mark_if(number > 0, [within(number, 2, 22)]);
        self.opening.mark([flag(rules.turn().is_white())]);
        for side in Color::ALL {
            self.opening.mark(CastlingSide::ALL.map(|wing| flag(rules.castles().has(side, wing))));
        }
    }
}

/// 0 in place of 1, which is what editors write when they do not know.
fn move_number(rules: &shakmaty::Chess) -> i32 {
    Some(rules.fullmoves().get().min(1000) as i32).filter(|number| *number > 1).unwrap_or(0)
}

/// One question's rows, in about a kilobyte.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Features {
    overview: Box<[u16]>,
    bare: usize,
    facts: Box<[Facts]>,
    candidates: Box<[UciMove]>,
    steps: Box<[Box<[u16]>]>,
    opening: Box<[u16]>,
}

/// A column and its value.
type Entry = (u32, f32);

fn entries<'a>(marks: &'a [u16], facts: &'a [Fact], first: usize) -> impl Iterator<Item = Entry> {
    let facts = facts.iter().map(move |fact| (first as u32 + fact.column(), fact.value()));
    marks.iter().map(|column| (u32::from(*column), 1.0)).chain(facts)
}

impl Features {
    /// What `view` shows of `question`. The input `line` needs a solution.
    pub fn of(
        question: &Question,
        view: impl Into<View>,
        with_opening: bool,
    ) -> Result<Self, StageError> {
        let view = view.into();
        if view.input == Input::Line && question.solution.is_empty() {
            return Err(StageError::new("there is no solution line, which the input `line` needs")
                .with_hint(
                    "give the opponent's move and the solution, or ask a `position` model",
                ));
        }
        let Rows { overview, bare, facts, candidates, steps, opening } =
            Rows::of(question, view, with_opening);
        Ok(Self {
            overview: overview.set[..].into(),
            bare,
            facts: facts.into(),
            candidates: candidates.into(),
            steps: steps.iter().map(|step| step.set[..].into()).collect(),
            opening: opening.set[..].into(),
        })
    }

    /// The row for the whole puzzle. If `bare`, it lacks the last move and the move number.
    pub fn overview(&self, shape: &Shape, bare: bool) -> impl Iterator<Item = Entry> {
        let marks = if bare { &self.overview[..self.bare] } else { &self.overview };
        entries(marks, self.facts.first().map_or(&[], Facts::position), shape.marks[0])
    }

    /// A row for each of the sharpest legal moves or, in a line, for each move of the solver. If
    /// `bare`, the legal moves lack their relation to the opponent's move.
    pub fn moves(
        &self,
        shape: &Shape,
        bare: bool,
    ) -> impl Iterator<Item = impl Iterator<Item = Entry>> {
        let hidden = if bare && !self.candidates.is_empty() { candidates::HISTORY } else { 0 };
        self.facts.iter().flat_map(Facts::moves).enumerate().map(move |(at, facts)| {
            let marks: &[u16] = self.steps.get(at).map_or(&[], |step| step);
            entries(&marks[marks.partition_point(|it| *it < hidden)..], facts, shape.marks[1])
        })
    }

    /// The legal moves that [`Self::moves`] describes, in its order. Only `position` has any.
    pub fn candidates(&self) -> &[UciMove] {
        &self.candidates
    }

    /// The row from which the opening is told, if it was asked for.
    pub fn opening(&self) -> Option<impl Iterator<Item = Entry>> {
        (!self.opening.is_empty()).then(|| entries(&self.opening, &[], 0))
    }
}
