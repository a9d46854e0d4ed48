//! A student that scores each legal move by what it does.

use std::path::Path;
use std::sync::LazyLock;

use arbiter_chess::Facts;
use arbiter_learn::layers::Linear;
use arbiter_learn::{Architecture, Declared, Start};
use arbiter_stage::{
    Comparison, Context, Declaration, Flow, Level, Phase, PortType, Ports, Stage, StageError,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::answers;

/// The units of the first and of the second hidden layer.
const WIDTH: usize = 64;
const HIDDEN: usize = 32;

pub(crate) struct Layers {
    pub(crate) moves: Linear,
    pub(crate) position: Linear,
    pub(crate) hidden: Linear,
    /// The two terms of a move's score, one from each hidden layer.
    pub(crate) from_first: Linear,
    pub(crate) from_second: Linear,
}

/// How many columns some groups of facts have.
pub(crate) fn size(groups: &[(&str, usize)]) -> usize {
    groups.iter().map(|(_, size)| size).sum()
}

/// How many columns the facts of a move have, and those of a position.
pub(crate) static COLUMNS: LazyLock<[usize; 2]> = LazyLock::new(|| {
    let columns = Facts::columns();
    [size(&columns.moves), size(&columns.position)]
});

pub(crate) static LAYERS: LazyLock<Layers> = LazyLock::new(|| Layers::new("", WIDTH, HIDDEN));

impl Layers {
    /// Layers whose paths start with `prefix`.
    pub(crate) fn new(prefix: &str, width: usize, hidden: usize) -> Self {
        let linear =
            |path, inputs, outputs| Linear::new(&format!("{prefix}{path}"), inputs, outputs);
        // A softmax ignores what is added to every move, so no term of the score has a bias.
        let term = |path, inputs| linear(path, inputs, 1).without_bias();
        let (small, [moves, position]) = (Start::Uniform(0.05), *COLUMNS);
        Self {
            moves: linear("moves", moves, width).without_bias().starting(small),
            position: linear("position", position, width).starting(small),
            hidden: linear("hidden", width, hidden),
            from_first: term("score.first", width),
            from_second: term("score.second", hidden),
        }
    }

    pub(crate) fn tensors(&self) -> Vec<Declared> {
        let Self { moves, position, hidden, from_first, from_second } = self;
        let layers = [moves, position, hidden, from_first, from_second];
        layers.into_iter().flat_map(Linear::tensors).collect()
    }
}

/// A ranker's structure, which has no options.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ranker {}

impl Architecture for Ranker {
    const FAMILY: &'static str = "ranker";
    const CODE: &'static str = env!("ARBITER_CODE");
    const EXACT: bool = true;

    fn declared(&self) -> Vec<Declared> {
        LAYERS.tensors()
    }

    fn vocabulary(&self) -> Value {
        let columns = Facts::columns();
        json!({ "moves": columns.moves, "position": columns.position })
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

/// An untrained ranker: a student that gives each legal move a score, and chooses the highest.
///
/// It sees static facts of the position and of the position after that one move, such as what is
/// taken, attacked, pinned and left hanging. It makes no reply and sees no history. It learns from
/// a table with the columns `id`, `fen` and `move`, by cross-entropy over the legal moves, and
/// gives no value. Training keeps about 2 kB for each of its `shuffle_rows`. Writes `checkpoint`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RankerModel {
    /// Decides the first weights.
    #[serde(default)]
    seed: u64,
}

impl Stage for RankerModel {
    const DECLARATION: Declaration =
        Declaration::new("model.ranker", Phase::Model, Level::Results, Ranker::CODE);

    fn ports(&self) -> Ports {
        Ports::new().output("checkpoint", PortType::Checkpoint)
    }

    fn flow(&self) -> Flow {
        Flow::mixing()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        Ranker {}.write_untrained(self.seed, context)
    }

    fn check(&self, context: &Context) -> Result<Vec<String>, StageError> {
        Ranker {}.untrained_faults(context)
    }
}
