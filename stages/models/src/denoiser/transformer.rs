//! The diffusion transformer of ChessDiffusion, which follows the one in cloneofsimo's d3pm.

use arbiter_diffusion::Tokens;
use arbiter_diffusion::process::{Process, Uniform};
use arbiter_stage::{
    Context, Declaration, Level, ParamProblem, Phase, PortType, Ports, Stage, StageError,
};
#[cfg(feature = "models")]
use burn::tensor::{Tensor, TensorData};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[cfg(feature = "models")]
use super::{Corrupted, Logits};
use super::{Design, Layers, MOST_STEPS};
#[cfg(feature = "models")]
use crate::Pass;
#[cfg(feature = "models")]
use crate::layers::operations::{Activation::Silu, activate, gated_sum};
use crate::layers::{Attention, Embedding, LayerNorm, Linear, Positions, SwiGlu};
use crate::{Declared, Start, count_parameters};

/// The cosines and sines that stand for a timestep.
const SINUSOIDS: usize = 256;
/// The checkpoint is then at most a gigabyte.
const MOST_PARAMETERS: usize = 250_000_000;

/// An untrained diffusion transformer, by default the published one of 31,001,751 parameters.
///
/// It reads 72 tokens from one vocabulary of 151, corrupted by uniform noise, and predicts the clean
/// ones. It learns from a table with the column `tokens`, by cross-entropy plus 0.01 times the
/// variational bound. Writes `checkpoint`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct TransformerModel {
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
    seed: u64,
}

impl Default for TransformerModel {
    fn default() -> Self {
        Self { width: 512, layers: 6, heads: 16, hidden: None, timesteps: 1000, seed: 0 }
    }
}

impl TransformerModel {
    pub(super) fn problems(&self) -> Vec<ParamProblem> {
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

    pub(super) fn process(&self) -> Process {
        Process::Uniform(Uniform::new(self.timesteps, vec![Tokens::VOCABULARY; Tokens::LENGTH]))
    }

    pub(super) fn layers(&self) -> Transformer {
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

impl Stage for TransformerModel {
    const DECLARATION: Declaration =
        Declaration::new("model.diffusion_transformer", Phase::Model, Level::Results, crate::CODE);

    fn ports(&self) -> Ports {
        Ports::new().output("checkpoint", PortType::Checkpoint)
    }

    fn validate(&self) -> Vec<ParamProblem> {
        self.problems()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        Design::Transformer(self.clone()).architecture().write_untrained(self.seed, context)
    }

    fn check(&self, context: &Context) -> Result<Vec<String>, StageError> {
        Design::Transformer(self.clone()).architecture().untrained_faults(context)
    }
}

pub(super) struct Transformer {
    embedding: Embedding,
    time: [Linear; 2],
    layers: Vec<Layer>,
    modulation: Linear,
    output: Linear,
}

struct Layer {
    modulation: Linear,
    attention_norm: LayerNorm,
    attention: Attention,
    feed_forward_norm: LayerNorm,
    feed_forward: SwiGlu,
}

impl Layers for Transformer {
    fn tensors(&self) -> Vec<Declared> {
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

    #[cfg(feature = "models")]
    fn logits(&self, pass: &Pass, positions: &[Corrupted]) -> Vec<Logits> {
        let upload = |values: Vec<f32>, width: usize| {
            let shape = [values.len() / width, width];
            Tensor::<2>::from_data(TensorData::new(values, shape), pass.device())
        };
        let waves = positions.iter().flat_map(|position| sinusoids(position.time)).collect();
        let time = self.time.iter().fold(upload(waves, SINUSOIDS), |time, layer| {
            activate(layer.forward(pass, time), Silu)
        });
        let symbols = || positions.iter().flat_map(|position| &position.tokens).copied();
        let mut tokens = self.embedding.forward(pass, symbols().map(u32::from), Tokens::LENGTH);
        for layer in &self.layers {
            tokens = layer.forward(pass, tokens, time.clone());
        }
        let [shift, scale] = split(self.modulation.forward(pass, time));
        let tokens = LayerNorm::without_weights().modulated(pass, tokens, scale, shift);

        let mut one_hot = vec![0.0; positions.len() * Tokens::LENGTH * Tokens::VOCABULARY];
        for (row, symbol) in one_hot.chunks_exact_mut(Tokens::VOCABULARY).zip(symbols()) {
            row[usize::from(symbol)] = 1.0;
        }
        let one_hot = upload(one_hot, Tokens::VOCABULARY);
        let values = self.output.forward(pass, tokens).reshape(one_hot.dims()) + one_hot;
        vec![Logits { places: 0..Tokens::LENGTH, values }]
    }
}

#[cfg(feature = "models")]
impl Layer {
    fn forward(&self, pass: &Pass, tokens: Tensor<3>, time: Tensor<2>) -> Tensor<3> {
        let [shift, scale, gate, later_shift, later_scale, later_gate] =
            split(self.modulation.forward(pass, time));
        let normal = self.attention_norm.modulated(pass, tokens.clone(), scale, shift);
        let tokens = gated_sum(tokens, self.attention.forward(pass, normal), gate);
        let normal =
            self.feed_forward_norm.modulated(pass, tokens.clone(), later_scale, later_shift);
        gated_sum(tokens, self.feed_forward.forward(pass, normal), later_gate)
    }
}

/// The columns, in `N` equal parts.
#[cfg(feature = "models")]
fn split<const N: usize>(rows: Tensor<2>) -> [Tensor<2>; N] {
    let width = rows.dims()[1] / N;
    std::array::from_fn(|part| rows.clone().narrow(1, part * width, width))
}

/// Cosines and then sines, at frequencies that fall from 1 towards 1 / 10,000.
#[cfg(feature = "models")]
fn sinusoids(time: usize) -> impl Iterator<Item = f32> {
    const HALF: usize = SINUSOIDS / 2;
    (0..SINUSOIDS).map(move |at| {
        let angle = time as f64 * libm::pow(10_000.0, -((at % HALF) as f64) / HALF as f64);
        (if at < HALF { libm::cos(angle) } else { libm::sin(angle) }) as f32
    })
}
