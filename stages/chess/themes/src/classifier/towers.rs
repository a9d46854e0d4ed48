//! Our own network: a tower for themes and one for openings, both on sparse features.

use arbiter_learn::layers::Linear;
use arbiter_learn::{Declared, Start, count_parameters};
use arbiter_stage::ParamProblem;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::diagram::Row;
use crate::{Input, Shape, Vocabulary};

/// The sizes of our own network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct TowerSizes {
    /// The units of the two hidden layers for themes.
    pub(super) themes: [usize; 2],
    /// The units of the two layers that each move passes through.
    pub(super) moves: usize,
    /// The units of the two hidden layers for openings.
    pub(super) openings: [usize; 2],
    /// The dropout after the first layer for themes.
    pub(super) theme_dropout: f64,
    /// The dropout after the first layer for openings.
    pub(super) opening_dropout: f64,
    /// The dropout of the openings' features.
    pub(super) feature_dropout: f64,
    /// The share of training rows that are shown without the opponent's move and the move number,
    /// so that the model can judge a bare FEN too.
    pub(super) bare: f64,
}

impl Default for TowerSizes {
    fn default() -> Self {
        Self {
            themes: [192, 192],
            moves: 64,
            openings: [384, 128],
            theme_dropout: 0.1,
            opening_dropout: 0.2,
            feature_dropout: 0.1,
            bare: 0.1,
        }
    }
}

impl TowerSizes {
    pub fn problems(&self) -> Vec<Option<ParamProblem>> {
        let units = [
            ("sizes.themes.0", self.themes[0]),
            ("sizes.themes.1", self.themes[1]),
            ("sizes.moves", self.moves),
            ("sizes.openings.0", self.openings[0]),
            ("sizes.openings.1", self.openings[1]),
        ];
        let shares = [
            ("sizes.theme_dropout", self.theme_dropout),
            ("sizes.opening_dropout", self.opening_dropout),
            ("sizes.feature_dropout", self.feature_dropout),
            ("sizes.bare", self.bare),
        ];
        let units = units.map(|(name, units)| ParamProblem::outside(name, units, 1..=2048));
        let shares = shares.map(|(name, share)| ParamProblem::outside(name, share, 0.0..=0.9));
        units.into_iter().chain(shares).collect()
    }
}

/// Two hidden layers and an output for each label.
pub(super) struct Tower {
    pub(super) first: Linear,
    pub(super) second: Linear,
    pub(super) output: Linear,
    pub(super) name: &'static str,
    pub(super) labels: usize,
    pub(super) units: [usize; 2],
}

/// What each described move passes through before all are pooled.
pub(super) struct Moves {
    pub(super) first: Linear,
    /// Tells the moves of the whole position.
    pub(super) context: Linear,
    pub(super) second: Linear,
    pub(super) pooled: Linear,
}

pub(super) struct Towers {
    pub(super) sizes: TowerSizes,
    pub(super) input: Input,
    pub(super) shape: Shape,
    pub(super) themes: Tower,
    pub(super) moves: Option<Moves>,
    pub(super) openings: Option<Tower>,
}

const SPARSE_START: Start = Start::Uniform(0.05);

impl Tower {
    fn new(name: &'static str, inputs: usize, units: [usize; 2], labels: usize) -> Self {
        let layer = |part, inputs, outputs| Linear::new(&format!("{name}.{part}"), inputs, outputs);
        Self {
            first: layer("first", inputs, units[0]).starting(SPARSE_START),
            second: layer("second", units[0], units[1]),
            output: layer("output", units[1], labels),
            name,
            labels,
            units,
        }
    }

    /// Each output starts as rare as most labels are: unlearning 1,500 even odds would swamp the
    /// first steps.
    fn tensors(&self) -> Vec<Declared> {
        let mut tensors = [&self.first, &self.second, &self.output].map(Linear::tensors).concat();
        if let Some(bias) = tensors.last_mut() {
            bias.start = Start::Constant(-libm::logf(self.labels as f32));
        }
        tensors
    }

    fn diagram(&self, features: String, between: Vec<Row>) -> impl Iterator<Item = Row> {
        let first = Row::new("sparse", features, self.units[0], count(&[&self.first]));
        let last = [
            Row::new("dense", "ReLU", self.units[1], count(&[&self.second])),
            Row::new(self.name, "a sigmoid for each", self.labels, count(&[&self.output])),
        ];
        let block = format!("tower for {}", self.name);
        [first].into_iter().chain(between).chain(last).map(move |row| row.in_block(&block, 1))
    }
}

fn count(layers: &[&Linear]) -> usize {
    layers.iter().map(|layer| count_parameters(&layer.tensors())).sum()
}

impl Towers {
    pub fn new(sizes: &TowerSizes, input: Input, labels: &Vocabulary) -> Self {
        let (shape, width) = (Shape::of(input), sizes.moves);
        let moves = || Moves {
            first: Linear::new("moves.first", shape.each_move, width).starting(SPARSE_START),
            context: Linear::new("moves.context", sizes.themes[0], width).without_bias(),
            second: Linear::new("moves.second", width, width),
            pooled: Linear::new("moves.pooled", 2 * width, sizes.themes[1]).without_bias(),
        };
        let openings = labels.openings.len();
        Self {
            sizes: sizes.clone(),
            input,
            shape,
            themes: Tower::new("themes", shape.overview, sizes.themes, labels.themes.len()),
            moves: (shape.moves > 0).then(moves),
            openings: (openings > 0)
                .then(|| Tower::new("openings", shape.opening, sizes.openings, openings)),
        }
    }

    pub fn tensors(&self) -> Vec<Declared> {
        let moves =
            self.moves.iter().flat_map(|it| [&it.first, &it.context, &it.second, &it.pooled]);
        let towers = [&self.themes].into_iter().chain(&self.openings).flat_map(Tower::tensors);
        towers.chain(moves.flat_map(Linear::tensors)).collect()
    }

    pub fn diagram(&self) -> Vec<Row> {
        let Shape { overview, each_move, moves, opening, .. } = self.shape;
        let each = format!("{moves} × {}", self.sizes.moves);
        let between = self.moves.iter().flat_map(|Moves { first, context, second, pooled }| {
            let features = format!("{each_move} features of each, plus the layer above; ReLU");
            let joined = "of the moves; added to the next layer's sum";
            [
                Row::new("sparse, for each move", features, &each, count(&[first, context])),
                Row::new("dense, for each move", "ReLU", &each, count(&[second])),
                Row::new("mean and maximum", joined, self.sizes.themes[1], count(&[pooled])),
            ]
        });
        let features = format!("{overview} features of the input `{}`; ReLU", self.input);
        let openings = self.openings.iter().flat_map(|tower| {
            tower.diagram(format!("{opening} features of the earliest board; ReLU"), Vec::new())
        });
        self.themes.diagram(features, between.collect()).chain(openings).collect()
    }
}
