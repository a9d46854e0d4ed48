//! The diffusion transformer of ChessDiffusion, which follows the one in cloneofsimo's d3pm.

use arbiter_learn::layers::{Attention, Embedding, LayerNorm, Linear, Positions, SwiGlu};
use arbiter_learn::{Declared, Start, count_parameters};
use arbiter_stage::ParamProblem;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Tokens;
use crate::process::{MOST_STEPS, Process, Uniform};

/// The cosines and sines that stand for a timestep.
pub(crate) const SINUSOIDS: usize = 256;
/// The checkpoint is then at most a gigabyte.
const MOST_PARAMETERS: usize = 250_000_000;

/// An untrained diffusion transformer, by default the published one of 31,001,751 parameters.
///
/// It reads 72 tokens from one vocabulary of 151, corrupted by uniform noise, and predicts the clean
/// ones. It learns from a table with the column `tokens`, by cross-entropy plus 0.01 times the
/// variational bound. Writes `checkpoint`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct TransformerModel {
    /// The channels of a token.
    width: usize,
    /// The number of layers.
    layers: usize,
    /// The attention heads of a layer. Each gets an equal, even share of `width`.
    heads: usize,
    /// The width of a layer's SwiGLU. By default, three times `width`.
    hidden: Option<usize>,
    /// The steps in which a position turns into noise.
    timesteps: usize,
    /// Decides the first weights.
    pub seed: u64,
}

impl Default for TransformerModel {
    fn default() -> Self {
        Self { width: 512, layers: 6, heads: 16, hidden: None, timesteps: 1000, seed: 0 }
    }
}

impl TransformerModel {
    pub(crate) fn problems(&self) -> Vec<ParamProblem> {
        let ranges = [
            ParamProblem::outside("width", self.width, 2..=2048),
            ParamProblem::outside("layers", self.layers, 1..=64),
            ParamProblem::outside("heads", self.heads, 1..=64),
            self.hidden.and_then(|hidden| ParamProblem::outside("hidden", hidden, 1..=8192)),
            ParamProblem::outside("timesteps", self.timesteps, 1..=MOST_STEPS),
        ];
        let mut problems: Vec<_> = ranges.into_iter().flatten().collect();
        if !problems.is_empty() {
            return problems;
        }
        if !self.width.is_multiple_of(2 * self.heads) {
            let (width, heads) = (self.width, self.heads);
            let message = format!("a `width` of {width} does not give {heads} heads an even share");
            let hint = format!("make `width` a multiple of {}", 2 * heads);
            problems.push(ParamProblem::new("heads", message).with_hint(hint));
        }
        let count = count_parameters(&self.layers().tensors());
        if count > MOST_PARAMETERS {
            let message =
                format!("the model has {count} parameters; the most is {MOST_PARAMETERS}");
            problems.push(ParamProblem::new("", message).with_hint("lower `width` or `layers`"));
        }
        problems
    }

    pub(crate) fn process(&self) -> Process {
        Process::Uniform(Uniform::new(self.timesteps, vec![Tokens::VOCABULARY; Tokens::LENGTH]))
    }

    pub(crate) fn layers(&self) -> Transformer {
        let (width, heads) = (self.width, self.heads);
        let layer = |index| {
            let path = |name| format!("layers.{index}.{name}");
            let attention =
                Attention::new(&path("attention"), width, heads, width / heads, Positions::Rotary);
            let hidden = self.hidden.unwrap_or(3 * width);
            Layer {
                modulation: Linear::new(&path("modulation"), width, 6 * width),
                attention_norm: LayerNorm::new(&path("attention_norm"), width),
                attention: attention.without_biases().with_norms(),
                feed_forward_norm: LayerNorm::new(&path("feed_forward_norm"), width),
                feed_forward: SwiGlu::new(&path("feed_forward"), width, hidden),
            }
        };
        Transformer {
            embedding: Embedding::new("embedding", Tokens::VOCABULARY, width),
            time: [Linear::new("time.0", SINUSOIDS, width), Linear::new("time.1", width, width)],
            layers: (0..self.layers).map(layer).collect(),
            modulation: Linear::new("modulation", width, 2 * width),
            output: Linear::new("output", width, Tokens::VOCABULARY).starting(Start::Constant(0.0)),
        }
    }
}

pub(crate) struct Transformer {
    pub(crate) embedding: Embedding,
    pub(crate) time: [Linear; 2],
    pub(crate) layers: Vec<Layer>,
    pub(crate) modulation: Linear,
    pub(crate) output: Linear,
}

pub(crate) struct Layer {
    pub(crate) modulation: Linear,
    pub(crate) attention_norm: LayerNorm,
    pub(crate) attention: Attention,
    pub(crate) feed_forward_norm: LayerNorm,
    pub(crate) feed_forward: SwiGlu,
}

impl Transformer {
    pub(crate) fn tensors(&self) -> Vec<Declared> {
        let layers = self.layers.iter().flat_map(|layer| {
            [
                layer.modulation.tensors(),
                layer.attention_norm.tensors(),
                layer.attention.tensors(),
                layer.feed_forward_norm.tensors(),
                layer.feed_forward.tensors(),
            ]
        });
        let maps = self.time.iter().chain([&self.modulation, &self.output]).map(Linear::tensors);
        [self.embedding.tensors()].into_iter().chain(layers).chain(maps).flatten().collect()
    }
}
