//! The students of OpenJev's chess-student-v1: an encoder, a recurrent core and two heads.

use std::path::Path;
use std::sync::LazyLock;

use arbiter_chess::{INPUT_COUNT, MOVE_COUNT, Move, VOCABULARY_SHA256};
use arbiter_learn::layers::Linear;
use arbiter_learn::{Architecture, Declared, Start};
use arbiter_stage::{
    Comparison, Context, Declaration, Flow, Level, Phase, PortType, Ports, Stage, StageError,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::answers;
use crate::wiring::{WIDTH, Wiring};

pub(crate) const VALUE_LOSS: &str = "value_loss";
pub(crate) const PARTS: &[&str] = &["policy_loss", VALUE_LOSS];

pub(crate) struct Layers {
    pub(crate) encoder: Linear,
    pub(crate) value: Linear,
    pub(crate) gru_input: Linear,
    pub(crate) gru_hidden: Linear,
}

pub(crate) static LAYERS: LazyLock<Layers> = LazyLock::new(|| Layers {
    encoder: Linear::new("encoder", INPUT_COUNT, WIDTH),
    value: Linear::new("value", WIDTH, 1),
    gru_input: Linear::new("gru.input", WIDTH, 3 * WIDTH),
    gru_hidden: Linear::new("gru.hidden", WIDTH, 3 * WIDTH),
});

/// An untrained student: a network that chooses a chess move and judges the position.
///
/// Its 841 inputs are encoded as 64 numbers, which feed four steps of a recurrent core; two linear
/// heads then score the legal moves and give a value. It learns from a table with the columns `id`,
/// `fen`, `move` and perhaps `value`, by cross-entropy over the legal moves plus half the value's
/// squared error. Until it has learned from a row with a `value`, it predicts none. Writes
/// `checkpoint`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct StudentModel {
    /// The recurrent core.
    core: Core,
    /// Decides the first weights. With one seed, every core starts from the same encoder and heads.
    #[serde(default)]
    seed: u64,
    /// Decides the edges of `circuit` and `rewired`.
    #[serde(default)]
    wiring_seed: u64,
}

/// A student's recurrent core.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Core {
    /// One GRU cell: 206,833 parameters in all.
    Gru,
    /// 352 signed edges from sensory through inter and command to motor units: 182,289 in all.
    Circuit,
    /// The circuit with its edges swapped at random, each unit keeping its signed degrees.
    Rewired,
}

/// A student's structure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "core", content = "edges", rename_all = "snake_case")]
pub enum Student {
    /// See [`Core::Gru`].
    Gru,
    /// See [`Core::Circuit`].
    Circuit(Wiring),
    /// See [`Core::Rewired`].
    Rewired(Wiring),
}

impl Student {
    /// The student with this core. A GRU has no use for `wiring_seed`.
    pub fn new(core: Core, wiring_seed: u64) -> Self {
        match core {
            Core::Gru => Self::Gru,
            Core::Circuit => Self::Circuit(Wiring::layered(wiring_seed)),
            Core::Rewired => Self::Rewired(Wiring::layered(wiring_seed).rewired(wiring_seed)),
        }
    }
}

impl Architecture for Student {
    const FAMILY: &'static str = "student";
    const CODE: &'static str = env!("ARBITER_CODE");
    const EXACT: bool = true;
    const OPTIONAL_PARTS: &'static [&'static str] = &[VALUE_LOSS];

    /// Matrices are inputs by outputs, except the policy's, which has a row for each move so that a
    /// position touches few, whole rows.
    fn declared(&self) -> Vec<Declared> {
        let policy = vec![
            Declared::parameter("policy.weight", [MOVE_COUNT, WIDTH], Start::fan_in(WIDTH)),
            Declared::parameter("policy.bias", [MOVE_COUNT], Start::fan_in(WIDTH)),
        ];
        let mut tensors = [LAYERS.encoder.tensors(), policy, LAYERS.value.tensors()].concat();
        match self {
            Self::Gru => {
                tensors.extend([LAYERS.gru_input.tensors(), LAYERS.gru_hidden.tensors()].concat());
            }
            Self::Circuit(wiring) | Self::Rewired(wiring) => {
                let weak = Start::Normal { mean: -1.0, deviation: 0.1 };
                tensors.extend([
                    Declared::parameter("circuit.magnitude", [wiring.edges().len()], weak),
                    Declared::parameter("circuit.bias", [WIDTH], Start::Constant(0.0)),
                ]);
            }
        }
        tensors
    }

    fn parts(&self) -> &'static [&'static str] {
        PARTS
    }

    fn vocabulary(&self) -> Value {
        let moves: Vec<&str> = Move::all().map(Move::as_str).collect();
        json!({ "moves": moves, "sha256": VOCABULARY_SHA256 })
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

impl Stage for StudentModel {
    const DECLARATION: Declaration =
        Declaration::new("model.student", Phase::Model, Level::Results, Student::CODE);

    fn ports(&self) -> Ports {
        Ports::new().output("checkpoint", PortType::Checkpoint)
    }

    fn flow(&self) -> Flow {
        Flow::mixing()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        Student::new(self.core, self.wiring_seed).write_untrained(self.seed, context)
    }

    fn check(&self, context: &Context) -> Result<Vec<String>, StageError> {
        Student::new(self.core, self.wiring_seed).untrained_faults(context)
    }
}
