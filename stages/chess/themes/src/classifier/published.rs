//! The published network: residual units and attention over the 64 squares.

use arbiter_learn::layers::{Attention, Dropout, Embedding, Linear, Positions, ResidualUnit};
use arbiter_learn::{Declared, count_parameters};
use arbiter_stage::ParamProblem;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::diagram::Row;

const SYMBOLS: usize = 13;
pub(super) const SQUARES: usize = 64;

/// The sizes of the published network. The defaults are the published ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct PublishedSizes {
    /// The blocks, each a residual unit and self-attention. Block `i` has a dilation of 2^i.
    blocks: u32,
    /// The channels of a square, and the values that the board is reduced to.
    pub(super) width: usize,
    /// The channels inside a residual unit.
    hidden: usize,
    /// The heads of attention.
    heads: usize,
    /// The channels of each head of attention.
    head_width: usize,
    /// The units of the two dense layers.
    dense: [usize; 2],
    /// The share of values that dropout zeroes in a residual unit.
    block_dropout: f64,
    /// The share of values that dropout zeroes after each dense layer.
    dense_dropout: f64,
}

impl Default for PublishedSizes {
    fn default() -> Self {
        Self {
            blocks: 10,
            width: 64,
            hidden: 320,
            heads: 2,
            head_width: 64,
            dense: [512, 256],
            block_dropout: 0.1,
            dense_dropout: 0.5,
        }
    }
}

impl PublishedSizes {
    pub fn problems(&self) -> Vec<Option<ParamProblem>> {
        vec![
            ParamProblem::outside("sizes.blocks", self.blocks, 1..=20),
            ParamProblem::outside("sizes.width", self.width, 1..=256),
            ParamProblem::outside("sizes.hidden", self.hidden, 1..=1024),
            ParamProblem::outside("sizes.heads", self.heads, 1..=8),
            ParamProblem::outside("sizes.head_width", self.head_width, 1..=128),
            ParamProblem::outside("sizes.dense.0", self.dense[0], 1..=2048),
            ParamProblem::outside("sizes.dense.1", self.dense[1], 1..=2048),
            ParamProblem::outside("sizes.block_dropout", self.block_dropout, 0.0..=0.9),
            ParamProblem::outside("sizes.dense_dropout", self.dense_dropout, 0.0..=0.9),
        ]
    }
}

pub(super) struct Published {
    pub(super) sizes: PublishedSizes,
    pub(super) labels: usize,
    pub(super) embedding: Embedding,
    pub(super) blocks: Vec<(ResidualUnit, Attention)>,
    /// An 8 × 8 convolution of an 8 × 8 board has one position, so it is a linear map.
    pub(super) reduce: Linear,
    pub(super) dense: [(Linear, Dropout); 2],
    pub(super) output: Linear,
}

impl Published {
    pub fn new(sizes: &PublishedSizes, labels: usize) -> Self {
        let PublishedSizes { width, hidden, heads, head_width, dense: [first, second], .. } =
            *sizes;
        let block = |at: u32| {
            let [unit, attention] = ["unit", "attention"].map(|name| format!("blocks.{at}.{name}"));
            (
                ResidualUnit::new(&unit, width, hidden, 1 << at, sizes.block_dropout),
                Attention::new(&attention, width, heads, head_width, Positions::None),
            )
        };
        let dense = |path, inputs, outputs| {
            (Linear::new(path, inputs, outputs), Dropout::new(path, sizes.dense_dropout))
        };
        Self {
            sizes: sizes.clone(),
            labels,
            embedding: Embedding::new("embedding", SYMBOLS, width),
            blocks: (0..sizes.blocks).map(block).collect(),
            reduce: Linear::new("reduce", SQUARES * width, width),
            dense: [dense("dense.0", width, first), dense("dense.1", first, second)],
            output: Linear::new("output", second, labels),
        }
    }

    pub fn tensors(&self) -> Vec<Declared> {
        let blocks = self.blocks.iter().flat_map(|it| [it.0.tensors(), it.1.tensors()]).flatten();
        let rest = [&self.reduce, &self.dense[0].0, &self.dense[1].0, &self.output];
        let rest = rest.into_iter().flat_map(Linear::tensors);
        self.embedding.tensors().into_iter().chain(blocks).chain(rest).collect()
    }

    pub fn diagram(&self) -> Vec<Row> {
        let PublishedSizes { blocks, width, hidden, heads, head_width, dense, .. } = self.sizes;
        let (board, (unit, attention)) = (format!("8 × 8 × {width}"), &self.blocks[0]);
        let count = |tensors: Vec<Declared>| count_parameters(&tensors);
        let convolutions = format!("3 × 3 to {hidden} and back, dilation 2^i, 1 × 1 skip");
        let heads = format!("{heads} heads of width {head_width}");
        let dropped = format!("ReLU, dropout {}", self.sizes.dense_dropout);
        vec![
            Row::new("board", "13 symbols", "8 × 8", 0),
            Row::new("embedding", "", &board, count(self.embedding.tensors())),
            Row::new("residual unit", convolutions, &board, count(unit.tensors()))
                .in_block("block", blocks),
            Row::new("self-attention", heads, &board, count(attention.tensors()))
                .in_block("block", blocks),
            Row::new("8 × 8 convolution", "ReLU", width, count(self.reduce.tensors())),
            Row::new("dense", &dropped, dense[0], count(self.dense[0].0.tensors())),
            Row::new("dense", &dropped, dense[1], count(self.dense[1].0.tensors())),
            Row::new("labels", "a sigmoid for each", self.labels, count(self.output.tensors())),
        ]
    }
}
