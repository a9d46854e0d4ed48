//! The networks of the benchmark, other than the student. `bench/training/networks.py` has their twins.
//!
//! Each reads a sequence of symbols and classifies every token.

use arbiter_artifacts::table::{Table, column};
use arbiter_models::burn::tensor::Tensor;
use arbiter_models::layers::operations::{
    Activation, activate, add, binary_cross_entropy, columns, cross_entropy, gated_sum, reshape,
    summarise,
};
use arbiter_models::layers::{
    Attention, Embedding, LayerNorm, Linear, Positions, ResidualUnit, SwiGlu,
};
use arbiter_models::{Declared, Loss, Network, Pass};
use arbiter_stage::{StageError, Stream};

/// What lies between the embedding and the output layer.
enum Block {
    Residual(ResidualUnit),
    Attention(LayerNorm, Attention),
    FeedForward(LayerNorm, SwiGlu),
    /// Attention whose norm and gate are modulated by the mean of the tokens.
    Modulated(LayerNorm, Attention, Linear),
    Norm(LayerNorm),
}

impl Block {
    fn tensors(&self) -> Vec<Declared> {
        match self {
            Self::Residual(unit) => unit.tensors(),
            Self::Attention(norm, layer) => [norm.tensors(), layer.tensors()].concat(),
            Self::FeedForward(norm, layer) => [norm.tensors(), layer.tensors()].concat(),
            Self::Modulated(norm, layer, map) => {
                [norm.tensors(), layer.tensors(), map.tensors()].concat()
            }
            Self::Norm(norm) => norm.tensors(),
        }
    }

    fn forward(&self, pass: &Pass, input: Tensor<3>) -> Tensor<3> {
        match self {
            Self::Residual(unit) => unit.forward(pass, input),
            Self::Attention(norm, layer) => {
                add(layer.forward(pass, norm.forward(pass, input.clone())), input)
            }
            Self::FeedForward(norm, layer) => {
                add(layer.forward(pass, norm.forward(pass, input.clone())), input)
            }
            Self::Modulated(norm, layer, map) => {
                let width = input.dims()[2];
                let condition =
                    activate(columns(summarise(input.clone()), 0..width), Activation::Silu);
                let modulation = map.forward(pass, condition);
                let [scale, shift, gate] = [0, 1, 2]
                    .map(|part| columns(modulation.clone(), part * width..(part + 1) * width));
                let branch = layer.forward(pass, norm.modulated(pass, input.clone(), scale, shift));
                gated_sum(input, branch, gate)
            }
            Self::Norm(norm) => norm.forward(pass, input),
        }
    }
}

pub struct Tagger {
    tokens: usize,
    symbols: usize,
    embedding: Embedding,
    blocks: Vec<Block>,
    output: Linear,
    /// Whether each class is a label of its own, rather than one of a softmax.
    binary: bool,
}

impl Tagger {
    fn new(tokens: usize, symbols: usize, width: usize, blocks: Vec<Block>) -> Self {
        let (embedding, output) =
            (Embedding::new("embedding", symbols, width), Linear::new("output", width, symbols));
        Self { tokens, symbols, embedding, blocks, output, binary: false }
    }

    /// Two residual units, from 64 channels to 320 and back.
    pub fn residual() -> Self {
        let unit =
            |index| Block::Residual(ResidualUnit::new(&format!("blocks.{index}"), 64, 320, 1, 0.0));
        Self::new(64, 13, 64, vec![unit(0), unit(1)])
    }

    /// Four transformer layers of width 128, with 4 heads and a SwiGLU of 384, on 72 tokens.
    pub fn transformer() -> Self {
        let norm = |index| LayerNorm::new(&format!("blocks.{index}.norm"), 128);
        let layer = |index| format!("blocks.{index}.layer");
        let block = |index| match index {
            8 => Block::Norm(LayerNorm::new("blocks.8", 128)),
            0 | 2 | 4 | 6 => Block::Attention(
                norm(index),
                Attention::new(&layer(index), 128, 4, 32, Positions::None).without_biases(),
            ),
            _ => Block::FeedForward(norm(index), SwiGlu::new(&layer(index), 128, 384)),
        };
        Self::new(72, 151, 128, (0..9).map(block).collect())
    }

    /// Whatever the timed networks leave out, at awkward sizes and with `dropout`.
    pub fn assorted(dropout: f64) -> Self {
        let unit = |index, dilation| {
            Block::Residual(ResidualUnit::new(
                &format!("blocks.{index}"),
                20,
                11,
                dilation,
                dropout,
            ))
        };
        let norm = |index| LayerNorm::new(&format!("blocks.{index}.norm"), 20);
        let offsets = Attention::new("blocks.3.layer", 20, 2, 7, Positions::Offsets);
        let rotary = Attention::new("blocks.4.layer", 20, 3, 6, Positions::Rotary)
            .without_biases()
            .with_norms();
        let blocks = vec![
            unit(0, 2),
            unit(1, 4),
            unit(2, 8),
            Block::Attention(norm(3), offsets),
            Block::Modulated(norm(4), rotary, Linear::new("blocks.4.modulation", 20, 60)),
            Block::Norm(LayerNorm::without_weights()),
        ];
        Self { binary: true, ..Self::new(64, 13, 20, blocks) }
    }

    /// Random sequences, each with a random class for every token.
    pub fn sequences(&self, rows: usize) -> Vec<Sequence> {
        let mut stream = Stream::new(0, "sequences", 0);
        let mut draw = || (0..self.tokens).map(|_| stream.below(self.symbols) as i64).collect();
        (0..rows).map(|_| Sequence { symbols: draw(), targets: draw() }).collect()
    }
}

#[derive(serde::Serialize)]
pub struct Sequence {
    symbols: Vec<i64>,
    targets: Vec<i64>,
}

impl Sequence {
    pub fn to_table(rows: &[Self]) -> Result<Table, StageError> {
        let symbols = column(rows.iter().map(|row| row.symbols.clone()));
        let targets = column(rows.iter().map(|row| row.targets.clone()));
        Ok(Table::new([("symbols", symbols), ("targets", targets)])?)
    }
}

impl Network for Tagger {
    type Example = Sequence;
    const EXACT: bool = true;

    fn tensors(&self) -> Vec<Declared> {
        let blocks = self.blocks.iter().flat_map(Block::tensors).collect();
        [self.embedding.tensors(), blocks, self.output.tensors()].concat()
    }

    fn examples(&self, rows: &Table) -> Result<Vec<Sequence>, StageError> {
        let rows = rows.get("symbols")?.into_iter().zip(rows.get("targets")?);
        Ok(rows.map(|(symbols, targets)| Sequence { symbols, targets }).collect())
    }

    fn loss(&self, pass: &Pass, examples: &[&Sequence]) -> Loss {
        let symbols =
            examples.iter().flat_map(|example| &example.symbols).map(|&symbol| symbol as u32);
        let targets: Vec<u32> = examples
            .iter()
            .flat_map(|example| &example.targets)
            .map(|&class| class as u32)
            .collect();
        let embedded = self.embedding.forward(pass, symbols, self.tokens);
        let hidden = self.blocks.iter().fold(embedded, |hidden, block| block.forward(pass, hidden));
        let logits = reshape(self.output.forward(pass, hidden), [targets.len(), self.symbols]);
        let mean_of = |count: usize| vec![1.0 / count as f32; count];
        let total = if self.binary {
            let one_hot = |&target: &u32| {
                (0..self.symbols as u32).map(move |class| f32::from(class == target))
            };
            let labels: Vec<f32> = targets.iter().flat_map(one_hot).collect();
            binary_cross_entropy(logits, &labels, &mean_of(labels.len()))
        } else {
            cross_entropy(logits, &targets, &mean_of(targets.len()))
        };
        Loss::mean(total, examples.len())
    }
}
