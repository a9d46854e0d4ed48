//! A student that shortlists moves, and then weighs each against its replies and its rivals.

use std::path::Path;
use std::sync::LazyLock;

use arbiter_chess::{Details, Facts};
use arbiter_learn::layers::{Dropout, LayerNorm, Linear, SwiGlu};
use arbiter_learn::{Architecture, Declared, Start};
use arbiter_stage::{
    Comparison, Context, Declaration, Flow, Level, ParamProblem, Phase, PortType, Ports, Stage,
    StageError,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{answers, ranker};

/// The parts of the loss.
pub(crate) const PARTS: [&str; 4] = ["move_loss", "screen_loss", "reply_loss", "ending_loss"];
/// A line has one to four or more of the solver's moves left, and ends in mate or does not.
pub(crate) const ENDINGS: usize = 8;
/// The units of each of the screen's two hidden layers.
const SCREEN_WIDTH: usize = 32;

/// How many columns the facts of a move, of a position, of a move's details and of a reply have.
pub(crate) static COLUMNS: LazyLock<[usize; 4]> = LazyLock::new(|| {
    let ([moves, position], details) = (*ranker::COLUMNS, Details::columns());
    [moves, position, ranker::size(&details.position), ranker::size(&details.moves)]
});

/// `input + feed_forward(norm(input))`.
pub(crate) struct Block {
    pub(crate) norm: LayerNorm,
    pub(crate) feed_forward: SwiGlu,
}

/// A map from normalised rows.
pub(crate) struct Head {
    pub(crate) norm: LayerNorm,
    pub(crate) map: Linear,
}

pub(crate) struct Layers {
    pub(crate) screen: ranker::Layers,
    pub(crate) moves: Linear,
    pub(crate) replies: Linear,
    pub(crate) dropout: [Dropout; 2],
    /// For a move alone, for a reply, for a move with its replies, and for a move with its rivals.
    pub(crate) blocks: [Block; 4],
    pub(crate) to_replies: Head,
    pub(crate) from_replies: Head,
    pub(crate) from_rivals: Head,
    pub(crate) score: Head,
    /// Only training reads these.
    pub(crate) reply_score: Head,
    pub(crate) ending: Head,
}

/// A solver's structure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Sizes")]
pub struct Solver {
    pub(crate) width: usize,
    pub(crate) shortlist: usize,
    pub(crate) replies: usize,
    pub(crate) dropout: f64,
}

/// A header's fields, before they are known to be within bounds.
#[derive(Deserialize)]
struct Sizes {
    width: usize,
    shortlist: usize,
    replies: usize,
    dropout: f64,
}

impl TryFrom<Sizes> for Solver {
    type Error = String;

    fn try_from(Sizes { width, shortlist, replies, dropout }: Sizes) -> Result<Self, String> {
        let solver = Self { width, shortlist, replies, dropout };
        solver.problems().into_iter().next().map_or(Ok(solver), |problem| Err(problem.message))
    }
}

impl Solver {
    fn problems(&self) -> Vec<ParamProblem> {
        let problems = [
            ParamProblem::outside("width", self.width, 1..=512),
            ParamProblem::outside("shortlist", self.shortlist, 2..=32),
            ParamProblem::outside("replies", self.replies, 1..=32),
            ParamProblem::outside("dropout", self.dropout, 0.0..=0.9),
        ];
        problems.into_iter().flatten().collect()
    }

    pub(crate) fn layers(&self) -> Layers {
        let (width, [moves, position, details, reply]) = (self.width, *COLUMNS);
        let norm = |path: &str, width| LayerNorm::new(&format!("{path}.norm"), width);
        let head = |path, inputs, outputs| Head {
            norm: norm(path, inputs),
            map: Linear::new(path, inputs, outputs).without_bias(),
        };
        let table = |path, columns| {
            Linear::new(path, columns, width).without_bias().starting(Start::Uniform(0.05))
        };
        let block = |path| Block {
            norm: norm(path, width),
            feed_forward: SwiGlu::new(path, width, 2 * width),
        };
        Layers {
            screen: ranker::Layers::new("screen.", SCREEN_WIDTH, SCREEN_WIDTH),
            moves: table("moves", moves + position + details),
            replies: table("replies", reply),
            dropout: ["moves", "replies"].map(|path| Dropout::new(path, self.dropout)),
            blocks: ["alone", "reply", "with_replies", "with_rivals"].map(block),
            to_replies: head("to_replies", width, width),
            from_replies: head("from_replies", 2 * width, width),
            from_rivals: head("from_rivals", 2 * width, width),
            score: head("score", width, 1),
            reply_score: head("reply_score", width, 1),
            ending: head("ending", width, ENDINGS),
        }
    }
}

impl Architecture for Solver {
    const FAMILY: &'static str = "solver";
    const CODE: &'static str = env!("ARBITER_CODE");
    const EXACT: bool = true;

    fn declared(&self) -> Vec<Declared> {
        let all = self.layers();
        let mut tensors =
            [all.screen.tensors(), all.moves.tensors(), all.replies.tensors()].concat();
        for Block { norm, feed_forward } in all.blocks {
            tensors.extend([norm.tensors(), feed_forward.tensors()].concat());
        }
        let heads = [all.to_replies, all.from_replies, all.from_rivals];
        for Head { norm, map } in heads.into_iter().chain([all.score, all.reply_score, all.ending])
        {
            tensors.extend([norm.tensors(), map.tensors()].concat());
        }
        tensors
    }

    fn parts(&self) -> &'static [&'static str] {
        &PARTS
    }

    fn vocabulary(&self) -> Value {
        let (facts, details) = (Facts::columns(), Details::columns());
        json!({
            "moves": facts.moves,
            "position": facts.position,
            "details": details.position,
            "replies": details.moves,
        })
    }

    fn prediction_faults(&self, context: &Context) -> Result<Vec<String>, StageError> {
        answers::faults(context)
    }

    fn compare_predictions(
        recorded: &Path,
        rerun: &Path,
    ) -> Result<Option<Comparison>, StageError> {
        answers::compare(recorded, rerun)
    }
}

/// An untrained solver: a student that shortlists a few moves, and weighs each against its replies.
///
/// A small ranker scores every legal move. The best few then get a closer look, in which the legal
/// replies are listed and described from attack maps. Each move is made once and no reply is ever
/// made, and the input is the position alone. It learns from a table with the columns `id`, `fen`
/// and `move` and, if there is a `line` as `chess.lines` writes it, also from the rest of the
/// solution. It gives no value. Writes `checkpoint`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SolverModel {
    /// The size of the vector for a shortlisted move, and for a reply.
    width: usize,
    /// The most moves that get a closer look.
    shortlist: usize,
    /// The most replies that the network sees for each of them.
    replies: usize,
    /// The share of those vectors' first values that training drops.
    dropout: f64,
    /// Decides the first weights.
    seed: u64,
}

impl Default for SolverModel {
    fn default() -> Self {
        Self { width: 96, shortlist: 6, replies: 6, dropout: 0.0, seed: 0 }
    }
}

impl SolverModel {
    fn solver(&self) -> Solver {
        let Self { width, shortlist, replies, dropout, .. } = *self;
        Solver { width, shortlist, replies, dropout }
    }
}

impl Stage for SolverModel {
    const DECLARATION: Declaration =
        Declaration::new("model.solver", Phase::Model, Level::Results, Solver::CODE);

    fn ports(&self) -> Ports {
        Ports::new().output("checkpoint", PortType::Checkpoint)
    }

    fn flow(&self) -> Flow {
        Flow::mixing()
    }

    fn validate(&self) -> Vec<ParamProblem> {
        self.solver().problems()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        self.solver().write_untrained(self.seed, context)
    }

    fn check(&self, context: &Context) -> Result<Vec<String>, StageError> {
        self.solver().untrained_faults(context)
    }
}
