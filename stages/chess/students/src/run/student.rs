//! A student's forward pass and loss.

use arbiter_artifacts::table::Table;
use arbiter_chess::{LabelledPosition, Move, Position};
use arbiter_learn::burn::tensor::Tensor;
use arbiter_learn::layers::operations::Activation::{Softplus, Tanh};
use arbiter_learn::layers::operations::{
    Selection, SparseRows, activate, add, constant, cross_entropy, gru_step, linear, multiply,
    reshape, scale, selected_linear, sparse_linear, subtract,
};
use arbiter_learn::{Architecture, Declared, Loss, Network, Pass, download, upload};
use arbiter_stage::StageError;

use super::predictor::{Judge, Judgement};
use crate::student::{LAYERS, PARTS, Student};
use crate::wiring::{SENSORY, WIDTH, Wiring};

/// How many times the core is applied.
const STEPS: usize = 4;
/// The value's share of the loss.
const VALUE_WEIGHT: f32 = 0.5;

/// What a student sees of a position. Training holds a million, so none has spare capacity.
struct View {
    inputs: Box<[(u32, f32)]>,
    legal: Box<[Move]>,
}

impl View {
    fn of(position: &Position) -> Self {
        let inputs = position.sparse_inputs().into_iter().map(|(at, value)| (at as u32, value));
        Self { inputs: inputs.collect(), legal: position.legal_moves().into() }
    }
}

/// A labelled position, as a student learns from it.
pub struct StudentExample {
    view: View,
    /// The right move's place among the legal ones.
    target: u32,
    value: Option<f32>,
}

impl Network for Student {
    type Example = StudentExample;
    const EXACT: bool = true;

    fn tensors(&self) -> Vec<Declared> {
        self.declared()
    }

    fn parts(&self) -> &'static [&'static str] {
        PARTS
    }

    fn examples(&self, rows: &Table) -> Result<Vec<StudentExample>, StageError> {
        let example = |row: LabelledPosition| {
            let view = View::of(&row.position);
            let target = view.legal.partition_point(|legal| *legal < row.label) as u32;
            StudentExample { view, target, value: row.value }
        };
        Ok(LabelledPosition::from_table(rows)?.into_iter().map(example).collect())
    }

    fn loss(&self, pass: &Pass, examples: &[&StudentExample]) -> Loss {
        let views: Vec<&View> = examples.iter().map(|example| &example.view).collect();
        let (logits, values) = self.forward(pass, &views);
        let rows = examples.len();
        let targets: Vec<u32> = examples.iter().map(|example| example.target).collect();
        let policy = cross_entropy(logits, &targets, &vec![1.0 / rows as f32; rows]);
        // A row without a value adds nothing but still counts, so shards merge by rows alone.
        let column = |cell: &dyn Fn(Option<f32>) -> f32| {
            upload(examples.iter().map(|example| cell(example.value)).collect(), pass.device())
        };
        let errors = subtract(values, column(&|value| value.unwrap_or(0.0)));
        let shares = column(&|value| value.map_or(0.0, |_| 1.0 / rows as f32));
        let value = linear(multiply(errors.clone(), errors), reshape(shares, [rows, 1]), None);
        let total = add(policy.clone(), scale(value.clone(), VALUE_WEIGHT));
        Loss { total, parts: vec![policy, value], weight: rows as f64 }
    }
}

impl Judge for Student {
    fn judge(&self, pass: &Pass, positions: &[&Position]) -> Result<Judgement, StageError> {
        let views: Vec<View> = positions.iter().map(|position| View::of(position)).collect();
        let (logits, values) = self.forward(pass, &views.iter().collect::<Vec<_>>());
        Ok(Judgement { logits: download(logits)?, values: Some(download(values)?) })
    }
}

impl Student {
    /// The logits of each position's legal moves, padded with impossible ones, and its value.
    fn forward(&self, pass: &Pass, views: &[&View]) -> (Tensor<2>, Tensor<1>) {
        let (mut inputs, mut legal) = (SparseRows::default(), Selection::default());
        for view in views {
            inputs.push_row(view.inputs.iter().copied());
            legal.push_row(view.legal.iter().map(|legal| legal.index() as u32));
        }
        let encoding = activate(LAYERS.encoder.forward_sparse(pass, inputs), Tanh);
        let state = match self {
            Self::Gru => gru(pass, encoding),
            Self::Circuit(wiring) | Self::Rewired(wiring) => circuit(pass, wiring, encoding),
        };
        let values = activate(LAYERS.value.forward(pass, state.clone()), Tanh);
        let (weight, bias) = (pass.tensor("policy.weight"), pass.tensor("policy.bias"));
        (selected_linear(state, weight, bias, legal), reshape(values, [views.len()]))
    }
}

fn gru(pass: &Pass, encoding: Tensor<2>) -> Tensor<2> {
    let zero = constant(vec![0.0; encoding.shape().num_elements()], encoding.dims(), pass.device());
    // Every step is fed the same encoding, so its map is computed once.
    let from_input = LAYERS.gru_input.forward(pass, encoding);
    (0..STEPS).fold(zero, |state, _| {
        gru_step(from_input.clone(), LAYERS.gru_hidden.forward(pass, state.clone()), state)
    })
}

fn circuit(pass: &Pass, wiring: &Wiring, encoding: Tensor<2>) -> Tensor<2> {
    let sensory = (0..WIDTH).map(|unit| f32::from(SENSORY.contains(&unit))).collect();
    let drive =
        add(multiply(encoding, upload(sensory, pass.device())), pass.tensor::<1>("circuit.bias"));
    let weight = synapses(pass, wiring);
    // The state starts at zero, so the first step sees the drive alone.
    (1..STEPS).fold(activate(drive.clone(), Tanh), |state, _| {
        activate(add(linear(state, weight.clone(), None), drive.clone()), Tanh)
    })
}

/// The matrix of sources by targets: sign × softplus(magnitude) / √(the target's in-degree).
fn synapses(pass: &Pass, wiring: &Wiring) -> Tensor<2> {
    let mut degrees = [0.0_f32; WIDTH];
    for [_, target] in wiring.edges() {
        degrees[*target] += 1.0;
    }
    let mut entries = vec![None; WIDTH * WIDTH];
    for (edge, &[source, target]) in (0..).zip(wiring.edges()) {
        let sign = if Wiring::inhibits(source) { -1.0 } else { 1.0 };
        entries[source * WIDTH + target] = Some((edge, sign / degrees[target].sqrt()));
    }
    let mut places = SparseRows::default();
    entries.into_iter().for_each(|entry| places.push_row(entry));
    let magnitudes = activate(pass.tensor::<1>("circuit.magnitude"), Softplus);
    let magnitudes = reshape(magnitudes, [wiring.edges().len(), 1]);
    reshape(sparse_linear(places, magnitudes, None), [WIDTH, WIDTH])
}
