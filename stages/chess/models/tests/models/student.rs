//! Students against the study's description, written out in scalar double precision.

use std::collections::BTreeMap;

use arbiter_chess::LabelledPosition;
use arbiter_models::{Compute, Core, Network, Student, Train, Trainer, Wiring, draw_tensors};
use arbiter_stage::Stream;
use arbiter_testkit::assert_close;

use crate::fixtures::positions;

type Values = BTreeMap<String, Vec<f64>>;

fn linear(values: &Values, layer: &str, input: &[f64]) -> Vec<f64> {
    let (weight, bias) = (&values[&format!("{layer}.weight")], &values[&format!("{layer}.bias")]);
    let product = |to: usize| -> f64 {
        input.iter().enumerate().map(|(from, x)| x * weight[from * bias.len() + to]).sum()
    };
    (0..bias.len()).map(|to| bias[to] + product(to)).collect()
}

fn next_state(student: &Student, values: &Values, encoding: &[f64], state: &[f64]) -> Vec<f64> {
    let (Student::Circuit(wiring) | Student::Rewired(wiring)) = student else {
        let sigmoid = |x: f64| 1.0 / (1.0 + libm::exp(-x));
        let (x, h) = (linear(values, "gru.input", encoding), linear(values, "gru.hidden", state));
        let unit = |at: usize| {
            let (reset, update) = (sigmoid(x[at] + h[at]), sigmoid(x[64 + at] + h[64 + at]));
            (1.0 - update) * libm::tanh(x[128 + at] + reset * h[128 + at]) + update * state[at]
        };
        return (0..64).map(unit).collect();
    };
    let mut sums = values["circuit.bias"].clone();
    for unit in 0..16 {
        sums[unit] += encoding[unit];
    }
    for ([source, target], magnitude) in wiring.edges().iter().zip(&values["circuit.magnitude"]) {
        let degree = wiring.edges().iter().filter(|edge| edge[1] == *target).count() as f64;
        let sign = if Wiring::inhibits(*source) { -1.0 } else { 1.0 };
        sums[*target] += sign * libm::log1p(libm::exp(*magnitude)) / degree.sqrt() * state[*source];
    }
    sums.into_iter().map(libm::tanh).collect()
}

/// The total loss, the policy's and the value's.
fn losses(student: &Student, values: &Values, rows: &[LabelledPosition]) -> [f64; 3] {
    let (mut policy, mut value) = (0.0, 0.0);
    for row in rows {
        let mut inputs = [0.0; arbiter_chess::INPUT_COUNT];
        for (index, value) in row.position.sparse_inputs() {
            inputs[index] = f64::from(value);
        }
        let encoding =
            Vec::from_iter(linear(values, "encoder", &inputs).into_iter().map(libm::tanh));
        let state = (0..4).fold(vec![0.0; 64], |h, _| next_state(student, values, &encoding, &h));
        let logit = |index: usize| {
            let weights = values["policy.weight"][index * 64..].iter().zip(&state);
            values["policy.bias"][index] + weights.map(|(weight, h)| weight * h).sum::<f64>()
        };
        let odds = row.position.legal_moves().into_iter().map(|m| libm::exp(logit(m.index())));
        policy += libm::log(odds.sum()) - logit(row.label.index());
        let predicted = libm::tanh(linear(values, "value", &state)[0]);
        value += row.value.map_or(0.0, |truth| (predicted - f64::from(truth)).powi(2));
    }
    [policy + 0.5 * value, policy, value].map(|sum| sum / rows.len() as f64)
}

#[test]
fn losses_and_gradients_follow_the_description() {
    let rows = positions(11, 3);
    let (options, compute) = (Train::default(), Compute::new("cpu", 1).unwrap());
    for core in [Core::Gru, Core::Circuit, Core::Rewired] {
        let student = Student::new(core, 0);
        let mut tensors = draw_tensors(&student.tensors(), 5);
        let mut stream = Stream::new(0, "test", 0);
        // Larger weights take the activations out of their linear range.
        for value in tensors.values_mut().flat_map(|tensor| &mut tensor.values) {
            *value += (0.2 * stream.normal()) as f32;
        }
        let widen = |values: &[f32]| values.iter().copied().map(f64::from).collect();
        let values: Values = tensors.iter().map(|(p, t)| (p.clone(), widen(&t.values))).collect();
        let examples = student.examples(&LabelledPosition::to_table(&rows).unwrap()).unwrap();
        let mut trainer = Trainer::new(&student, &tensors, &options, 1, &compute).unwrap();

        // Each tensor's gradient must give the loss's slope along a random direction.
        for (path, gradient) in trainer.gradients(&Vec::from_iter(&examples)).unwrap() {
            let direction: Vec<f64> = gradient.values.iter().map(|_| stream.normal()).collect();
            let moved = |by: f64| {
                let mut values = values.clone();
                let cells = values.get_mut(&path).unwrap().iter_mut().zip(&direction);
                cells.for_each(|(value, direction)| *value += by * direction);
                losses(&student, &values, &rows)[0]
            };
            let slope = (moved(1e-6) - moved(-1e-6)) / 2e-6;
            let found: f64 =
                gradient.values.iter().zip(&direction).map(|(g, d)| f64::from(*g) * d).sum();
            assert!(slope.abs() > 1e-3 && (found - slope).abs() < 2e-5, "{path}: {found} {slope}");
        }

        trainer.step(&Vec::from_iter(&examples)).unwrap();
        let record = &trainer.records().unwrap()[0];
        let found = [record.loss, record.parts[0], record.parts[1]];
        assert_close(&found, &losses(&student, &values, &rows), 1e-5);
    }
}
