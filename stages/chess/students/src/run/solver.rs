//! A solver's forward pass and loss.

use std::ops::Range;

use arbiter_artifacts::table::Table;
use arbiter_chess::shakmaty::Position as _;
use arbiter_chess::{Analysis, Facts, LabelledPosition, Move, Position};
use arbiter_learn::burn::tensor::Tensor;
use arbiter_learn::layers::operations::{
    SparseRows, add, constant, cross_entropy, reshape, scale, sparse_linear, summarise,
};
use arbiter_learn::{Architecture, Declared, Loss, Network, Pass, download};
use arbiter_stage::StageError;

use super::predictor::{Judge, Judgement};
use super::ranker::{entries, logits, ranges, scores};
use crate::solver::{Block, COLUMNS, ENDINGS, Head, Layers, PARTS, Solver};

/// A move is shortlisted only if the screen's score is within this of the best: odds of 1 to 150.
const MARGIN: f32 = 5.0;
/// The weight of each part of the loss.
const WEIGHTS: [f32; PARTS.len()] = [1.0, 0.5, 0.3, 0.2];

/// A labelled position, as a solver learns from it. Its facts are many times larger, and those of
/// its replies depend on the shortlist, so each step works them out again.
pub struct SolverExample {
    position: Position,
    /// The right move's place among the legal ones.
    target: usize,
    /// The opponent's answer to it, and how the line ends, where the table tells.
    reply: Option<Move>,
    ending: Option<u32>,
}

impl SolverExample {
    fn new(row: LabelledPosition, line: &[&str]) -> Result<Self, StageError> {
        let target = row.position.legal_moves().partition_point(|legal| *legal < row.label);
        let mut end = row.position.clone();
        let moves: Vec<Move> = line.iter().map(|it| end.play_text(it)).collect::<Result<_, _>>()?;
        let ending = moves.first().filter(|first| **first == row.label).map(|_| {
            let turns = moves.len().div_ceil(2).min(ENDINGS / 2) as u32;
            2 * (turns - 1) + u32::from(end.rules().is_checkmate())
        });
        let reply = ending.and(moves.get(1).copied());
        Ok(Self { position: row.position, target, reply, ending })
    }
}

/// The moves that get a closer look, as the rows of one matrix, and their replies as another's.
#[derive(Default)]
struct Shortlists {
    /// Each one's row among the legal moves of all positions. They rise.
    rows: Vec<u32>,
    moves: SparseRows,
    /// The shortlisted moves of each position that has any.
    rivals: Vec<Range<u32>>,
    replies: SparseRows,
    /// Which reply each row is, and the rows of each move.
    reply_moves: Vec<Option<Move>>,
    answers: Vec<Range<u32>>,
}

/// What a pass makes of some positions.
struct Forward {
    /// The rows of each position's legal moves.
    legal: Vec<Range<u32>>,
    /// The screen's score of each of those rows, and the final one.
    screened: Tensor<2>,
    scores: Tensor<2>,
    /// The shortlisted moves and their replies, with their last vectors.
    closer: Option<(Shortlists, [Tensor<2>; 2])>,
}

impl Block {
    fn forward(&self, pass: &Pass, input: Tensor<2>) -> Tensor<2> {
        add(self.feed_forward.forward(pass, self.norm.forward(pass, input.clone())), input)
    }
}

impl Head {
    fn forward(&self, pass: &Pass, input: Tensor<2>) -> Tensor<2> {
        self.map.forward(pass, self.norm.forward(pass, input))
    }
}

/// Repeats each row of `vectors` for every member of its group.
fn broadcast(vectors: Tensor<2>, groups: &[Range<u32>]) -> Tensor<2> {
    let owners = (0..).zip(groups).flat_map(|(owner, group)| group.clone().map(move |_| owner));
    sparse_linear(SparseRows::one_hot(owners), vectors, None)
}

/// The mean and the maximum of each group of rows. A group is repeated to fill `size` places.
fn pool(vectors: Tensor<2>, groups: &[Range<u32>], size: usize) -> Tensor<2> {
    let places = groups.iter().flat_map(|group| group.clone().cycle().take(size));
    let shape = [groups.len(), size, vectors.dims()[1]];
    summarise(reshape(sparse_linear(SparseRows::one_hot(places), vectors, None), shape))
}

impl Solver {
    /// The places of the best moves, in rising order. There are none if one move has no rival.
    fn shortlist(&self, scores: &[f32]) -> Vec<usize> {
        let best = scores.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        let mut places: Vec<_> =
            (0..scores.len()).filter(|at| scores[*at] >= best - MARGIN).collect();
        places.sort_by(|a, b| scores[*b].total_cmp(&scores[*a]));
        places.truncate(if places.len() > 1 { self.shortlist } else { 0 });
        places.sort_unstable();
        places
    }

    fn list(
        &self,
        all: &mut Shortlists,
        analysis: &Analysis,
        facts: &Facts,
        rows: &Range<u32>,
        screened: &[f32],
    ) {
        let [moves, position, ..] = COLUMNS.map(|size| size as u32);
        let moved =
            |facts, by: u32| entries(facts).map(move |(column, value)| (column + by, value));
        let (first, own): (_, Vec<_>) = (all.rows.len() as u32, facts.moves().collect());
        for place in self.shortlist(&screened[rows.start as usize..rows.end as usize]) {
            let details = analysis.details(place, self.replies);
            let further = entries(details.facts().position());
            let further = further.map(|(column, value)| (column + moves + position, value));
            all.moves.push_row(
                moved(own[place], 0).chain(moved(facts.position(), moves)).chain(further),
            );
            all.rows.push(rows.start + place as u32);
            let start = all.reply_moves.len() as u32;
            details.facts().moves().for_each(|reply| all.replies.push_row(entries(reply)));
            all.reply_moves.extend(details.replies().iter().copied().map(Some));
            // After mate or stalemate, a row of zeros stands for the replies.
            if details.replies().is_empty() {
                all.replies.push_row([]);
                all.reply_moves.push(None);
            }
            all.answers.push(start..all.reply_moves.len() as u32);
        }
        if all.rows.len() as u32 > first {
            all.rivals.push(first..all.rows.len() as u32);
        }
    }

    /// The last vectors of the shortlisted moves, and of their replies.
    fn look_closer(&self, pass: &Pass, layers: &Layers, lists: &mut Shortlists) -> [Tensor<2>; 2] {
        let [alone, reply, with_replies, with_rivals] = &layers.blocks;
        let moves = layers.moves.forward_sparse(pass, std::mem::take(&mut lists.moves));
        let moves = alone.forward(pass, layers.dropout[0].forward(pass, moves));
        let replies = layers.replies.forward_sparse(pass, std::mem::take(&mut lists.replies));
        let asked = broadcast(layers.to_replies.forward(pass, moves.clone()), &lists.answers);
        let replies = reply.forward(pass, add(layers.dropout[1].forward(pass, replies), asked));
        let answered = pool(replies.clone(), &lists.answers, self.replies);
        let moves =
            with_replies.forward(pass, add(layers.from_replies.forward(pass, answered), moves));
        let field =
            layers.from_rivals.forward(pass, pool(moves.clone(), &lists.rivals, self.shortlist));
        [with_rivals.forward(pass, add(broadcast(field, &lists.rivals), moves)), replies]
    }

    fn forward(&self, pass: &Pass, layers: &Layers, positions: &[&Position]) -> Forward {
        let analyses: Vec<_> = positions.iter().map(|position| Analysis::of(position)).collect();
        let facts: Vec<_> = analyses.iter().map(Analysis::facts).collect();
        let (legal, screened) = (ranges(facts.iter()), scores(&layers.screen, pass, facts.iter()));
        let count = screened.dims()[0];
        // A device that has failed says so again when the loss or the logits are read.
        let values = download(screened.clone().without_autodiff()).unwrap_or(vec![f32::NAN; count]);
        let mut lists = Shortlists::default();
        for ((analysis, facts), rows) in analyses.iter().zip(&facts).zip(&legal) {
            self.list(&mut lists, analysis, facts, rows, &values);
        }
        // As a constant, the screen learns from its own loss alone, and stays a fair judge of all moves.
        let base = constant(values, [count, 1], pass.device());
        if lists.rows.is_empty() {
            return Forward { legal, screened, scores: base, closer: None };
        }
        let vectors = self.look_closer(pass, layers, &mut lists);
        let (mut places, mut listed) = (SparseRows::default(), (0..).zip(&lists.rows).peekable());
        for row in 0..count as u32 {
            places.push_row(listed.next_if(|(_, it)| **it == row).map(|(place, _)| (place, 1.0)));
        }
        let corrections =
            sparse_linear(places, layers.score.forward(pass, vectors[0].clone()), None);
        Forward { legal, screened, scores: add(corrections, base), closer: Some((lists, vectors)) }
    }
}

/// The losses of foreseeing the reply and the line's end, where the right move was shortlisted.
fn foresight(
    pass: &Pass,
    layers: &Layers,
    examples: &[&SolverExample],
    legal: &[Range<u32>],
    (lists, [moves, replies]): (Shortlists, [Tensor<2>; 2]),
) -> [Tensor<1>; 2] {
    let count = lists.rows.len();
    let [mut reply, mut ending] = [(); 2].map(|()| (vec![0; count], vec![0.0; count]));
    for (example, rows) in examples.iter().zip(legal) {
        let Ok(row) = lists.rows.binary_search(&(rows.start + example.target as u32)) else {
            continue;
        };
        let weight = 1.0 / examples.len() as f32;
        let is_played =
            |at: u32| example.reply.is_some() && lists.reply_moves[at as usize] == example.reply;
        if let Some(place) = lists.answers[row].clone().position(is_played) {
            (reply.0[row], reply.1[row]) = (place as u32, weight);
        }
        if let Some(class) = example.ending {
            (ending.0[row], ending.1[row]) = (class, weight);
        }
    }
    let replies = logits(pass, layers.reply_score.forward(pass, replies), &lists.answers);
    [
        cross_entropy(replies, &reply.0, &reply.1),
        cross_entropy(layers.ending.forward(pass, moves), &ending.0, &ending.1),
    ]
}

impl Network for Solver {
    type Example = SolverExample;
    const EXACT: bool = true;

    fn tensors(&self) -> Vec<Declared> {
        self.declared()
    }

    fn parts(&self) -> &'static [&'static str] {
        &PARTS
    }

    fn examples(&self, rows: &Table) -> Result<Vec<SolverExample>, StageError> {
        let lines = match rows.has("line") {
            true => rows.get::<Vec<&str>>("line")?,
            false => vec![Vec::new(); rows.rows()],
        };
        let example = |(row, line): (LabelledPosition, Vec<&str>)| {
            let place = format!("the line of position `{}`", arbiter_artifacts::printable(&row.id));
            SolverExample::new(row, &line).map_err(|error| error.at(place))
        };
        LabelledPosition::from_table(rows)?.into_iter().zip(lines).map(example).collect()
    }

    fn loss(&self, pass: &Pass, examples: &[&SolverExample]) -> Loss {
        let (layers, rows) = (self.layers(), examples.len());
        let positions: Vec<_> = examples.iter().map(|example| &example.position).collect();
        let Forward { legal, screened, scores, closer } = self.forward(pass, &layers, &positions);
        let targets: Vec<_> = examples.iter().map(|example| example.target as u32).collect();
        let weights = vec![1.0 / rows as f32; rows];
        let choice = |scores| cross_entropy(logits(pass, scores, &legal), &targets, &weights);
        let mut parts = vec![choice(scores), choice(screened)];
        parts.extend(match closer {
            Some(closer) => foresight(pass, &layers, examples, &legal, closer),
            None => [(); 2].map(|()| constant(vec![0.0], [1], pass.device())),
        });
        let terms = parts.iter().zip(WEIGHTS).map(|(part, weight)| scale(part.clone(), weight));
        let total = terms.reduce(add).expect("the loss has parts");
        Loss { total, parts, weight: rows as f64 }
    }
}

impl Judge for Solver {
    fn judge(&self, pass: &Pass, positions: &[&Position]) -> Result<Judgement, StageError> {
        let Forward { legal, scores, .. } = self.forward(pass, &self.layers(), positions);
        Ok(Judgement { logits: download(logits(pass, scores, &legal))?, values: None })
    }
}
