//! Our own network: a tower for themes and one for openings, both on sparse features.

use arbiter_learn::layers::Linear;
use arbiter_learn::{Declared, Start, count_parameters};
use arbiter_stage::ParamProblem;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::diagram::Row;
use crate::features::CANDIDATES;
use crate::{Input, Shape, View, Vocabulary};

/// How many openings, the first of the vocabulary, the further members of an ensemble judge. The
/// many rare ones would take most of their time.
const COMMON_OPENINGS: usize = 128;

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
    /// Whether the features include mating nets, the replies to a check, each move's relation to the
    /// opponent's, and the counts that tell the phase of the game.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) detailed: bool,
    /// The most legal moves that the input `position` describes.
    #[serde(skip_serializing_if = "is_count::<CANDIDATES>")]
    pub(super) candidates: usize,
    /// If above 0, a `position` model also learns which move is the solution, with this weight in the
    /// loss, and pools the moves by the probabilities that it predicts. Only training sees the solution.
    #[serde(skip_serializing_if = "is_zero")]
    pub(super) policy: f64,
    /// The number of towers for openings. Each is trained on its own loss, and their probabilities are
    /// averaged. Those after the first judge only the 128 commonest openings.
    #[serde(skip_serializing_if = "is_count::<1>")]
    pub(super) opening_towers: usize,
}

fn is_count<const N: usize>(count: &usize) -> bool {
    *count == N
}

fn is_zero(weight: &f64) -> bool {
    *weight == 0.0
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
            detailed: false,
            candidates: CANDIDATES,
            policy: 0.0,
            opening_towers: 1,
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
        let others = [
            ParamProblem::outside("sizes.candidates", self.candidates, 1..=32),
            ParamProblem::outside("sizes.policy", self.policy, 0.0..=100.0),
            ParamProblem::outside("sizes.opening_towers", self.opening_towers, 1..=8),
        ];
        units.into_iter().chain(shares).chain(others).collect()
    }

    pub fn view(&self, input: Input) -> View {
        View { input, candidates: self.candidates, detailed: self.detailed }
    }

    pub fn has_policy(&self, input: Input) -> bool {
        input == Input::Position && self.policy > 0.0
    }
}

/// Two hidden layers and an output for each label.
pub(super) struct Tower {
    pub(super) first: Linear,
    pub(super) second: Linear,
    pub(super) output: Linear,
    pub(super) name: String,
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

/// What tells the solution among the moves, and pools them by it.
pub(super) struct Policy {
    pub(super) score: Linear,
    pub(super) pooled: Linear,
}

pub(super) struct Towers {
    pub(super) sizes: TowerSizes,
    pub(super) input: Input,
    pub(super) shape: Shape,
    pub(super) themes: Tower,
    pub(super) moves: Option<Moves>,
    pub(super) policy: Option<Policy>,
    pub(super) openings: Vec<Tower>,
}

const SPARSE_START: Start = Start::Uniform(0.05);

impl Tower {
    fn new(name: &str, inputs: usize, units: [usize; 2], labels: usize) -> Self {
        let layer = |part, inputs, outputs| Linear::new(&format!("{name}.{part}"), inputs, outputs);
        Self {
            first: layer("first", inputs, units[0]).starting(SPARSE_START),
            second: layer("second", units[0], units[1]),
            output: layer("output", units[1], labels),
            name: name.to_owned(),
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

    fn diagram(
        &self,
        group: &'static str,
        features: String,
        between: Vec<Row>,
    ) -> impl Iterator<Item = Row> {
        let first = Row::new("sparse", features, self.units[0], count(&[&self.first]));
        let last = [
            Row::new("dense", "ReLU", self.units[1], count(&[&self.second])),
            Row::new(group, "a sigmoid for each", self.labels, count(&[&self.output])),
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
        let (shape, width) = (Shape::of(sizes.view(input)), sizes.moves);
        let moves = || Moves {
            first: Linear::new("moves.first", shape.each_move, width).starting(SPARSE_START),
            context: Linear::new("moves.context", sizes.themes[0], width).without_bias(),
            second: Linear::new("moves.second", width, width),
            pooled: Linear::new("moves.pooled", 2 * width, sizes.themes[1]).without_bias(),
        };
        let policy = || Policy {
            score: Linear::new("policy.score", width, 1).without_bias(),
            pooled: Linear::new("policy.pooled", width, sizes.themes[1]).without_bias(),
        };
        let all = labels.openings.len();
        let opening_tower = |number: usize| {
            let (name, labels) = match number {
                1 => ("openings".to_owned(), all),
                _ => (format!("openings_{number}"), all.min(COMMON_OPENINGS)),
            };
            Tower::new(&name, shape.opening, sizes.openings, labels)
        };
        Self {
            sizes: sizes.clone(),
            input,
            shape,
            themes: Tower::new("themes", shape.overview, sizes.themes, labels.themes.len()),
            moves: (shape.moves > 0).then(moves),
            policy: sizes.has_policy(input).then(policy),
            openings: (1..=sizes.opening_towers).filter(|_| all > 0).map(opening_tower).collect(),
        }
    }

    pub fn tensors(&self) -> Vec<Declared> {
        let moves =
            self.moves.iter().flat_map(|it| [&it.first, &it.context, &it.second, &it.pooled]);
        let towers = [&self.themes].into_iter().chain(&self.openings).flat_map(Tower::tensors);
        let policy = self.policy.iter().flat_map(|it| [&it.score, &it.pooled]);
        towers.chain(moves.chain(policy).flat_map(Linear::tensors)).collect()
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
        let policy = self.policy.iter().flat_map(|Policy { score, pooled }| {
            let (scored, joined) = ("a softmax over the moves", "added to the next layer's sum");
            [
                Row::new("policy", scored, moves + 1, count(&[score])),
                Row::new("mean under the policy", joined, self.sizes.themes[1], count(&[pooled])),
            ]
        });
        let features = format!("{overview} features of the input `{}`; ReLU", self.input);
        let openings = self.openings.iter().flat_map(|tower| {
            tower.diagram(
                "openings",
                format!("{opening} features of the earliest board; ReLU"),
                Vec::new(),
            )
        });
        self.themes
            .diagram("themes", features, between.chain(policy).collect())
            .chain(openings)
            .collect()
    }
}
