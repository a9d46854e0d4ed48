//! Each operation as launches of the kernels in `shaders/`.

use std::sync::Arc;

use arbiter_kernels::activation::Activation;
use arbiter_kernels::attention::{Heads, Rotation};
use arbiter_kernels::convolution::Convolution;
use arbiter_kernels::sparse::{Selection, SparseRows};
use arbiter_kernels::spread::{GATES, RAYS, TAPS};
use arbiter_stage::Stream;

use super::launch::{Wgpu, float};
use super::optimiser::Flat;
use super::product::{Matrices, Pattern, Products};
use crate::backend::buffer::Buffer;
use crate::backend::operations::{
    Columns, Differentiable, EPSILON, Operations, Operator, Optimiser, Slope, Transposed,
    differentiable,
};

impl Operations for Wgpu {
    fn upload(&self, values: Vec<f32>) -> Buffer {
        self.words(values.into_iter().map(f32::to_bits).collect())
    }

    fn combine(&self, operator: Operator, left: Buffer, right: &Buffer) -> Buffer {
        let constants = [("OPERATOR", operator as usize)];
        self.make("combine", &constants, left.size(), &[&left, right], &[right.size()])
    }

    fn copy_columns(&self, source: &Buffer, from: Columns, to: Columns, count: usize) -> Buffer {
        let parameters = [from.width, from.first, to.width, to.first, count];
        self.make(
            "copy_columns",
            &[],
            source.size() / from.width * to.width,
            &[source],
            &parameters,
        )
    }

    fn sum_rows(&self, values: &Buffer, width: usize) -> Buffer {
        let [sums] = self.sum_columns("sum_columns", &[values], width, &[]);
        sums
    }

    fn log(&self, values: &Buffer) -> Buffer {
        self.make("logarithm", &[], values.size(), &[values], &[])
    }

    fn dropout_mask(&self, stream: Stream, size: usize, rate: f64, kept: f32) -> Buffer {
        // A uniform number is the top 53 bits of a draw.
        let threshold = ((rate * (1_u64 << 53) as f64).ceil() as u64).saturating_mul(1 << 11);
        let (low, high) = (threshold as u32 as usize, (threshold >> 32) as usize);
        let key = stream.key().as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
        let (key, output) = (self.words(key), self.empty(size));
        let parameters = [size, low, high, float(kept)];
        self.launch("dropout_mask", size.div_ceil(8), &[&key, &output], &parameters);
        output
    }

    fn product(&self, operands: [&Buffer; 3], sizes: [usize; 3], stored: Transposed) -> Buffer {
        let ([left, right, bias], [_, depth, columns]) = (operands, sizes);
        let right = match stored {
            Transposed::Left => return self.outer_sum([left, right], sizes),
            Transposed::Neither => Matrices::of(right, columns),
            Transposed::Right => Matrices::of(right, depth).transposed(),
        };
        self.multiply(Products::of(Matrices::of(left, depth), right, sizes).plus(bias))
    }

    fn sparse_linear(
        &'static self,
        input: SparseRows,
        [weight, bias]: [Buffer; 2],
        width: usize,
    ) -> Differentiable<1> {
        let mut factors = Vec::new();
        let rows = input.rows().map(|row| {
            let first = factors.len();
            factors.extend(row.iter().map(|(_, factor)| *factor));
            row.iter().map(|(column, _)| *column).zip(first..)
        });
        let pattern = Pattern::new(rows, weight.size() / width);
        let factors = self.upload(factors);
        let output = self.multiply_sparse(&pattern, [&factors, &weight, &bias], width);
        differentiable(output, move |gradient| {
            let operands = [&factors, &gradient, &Buffer::Absent];
            [self.multiply_sparse(&pattern.transposed(), operands, width)]
        })
    }

    fn selected_linear(
        &'static self,
        [input, weight, bias]: [Buffer; 3],
        selection: Selection,
        width: usize,
    ) -> Differentiable<3> {
        let (rows, most) = (selection.rows().len(), selection.most());
        let places =
            selection.rows().enumerate().map(|(at, row)| row.iter().copied().zip(at * most..));
        let pattern = Pattern::new(places, bias.size());
        let mut chosen = vec![u32::MAX; rows * most];
        for (row, chosen) in selection.rows().zip(chosen.chunks_mut(most)) {
            chosen[..row.len()].copy_from_slice(row);
        }
        let (chosen, output) = (self.words(chosen), self.empty(rows * most));
        self.launch(
            "selected",
            self.row_groups(rows * most, width),
            &[&input, &weight, &bias, &chosen, &output],
            &[rows * most, width, most, float(Selection::PADDING)],
        );
        differentiable(output, move |gradient| {
            let (transposed, ones) = (pattern.transposed(), self.upload(vec![1.0; rows]));
            [(&pattern, &weight, width), (&transposed, &input, width), (&transposed, &ones, 1)].map(
                |(pattern, dense, width)| {
                    self.multiply_sparse(pattern, [&gradient, dense, &Buffer::Absent], width)
                },
            )
        })
    }

    fn activate(&'static self, input: Buffer, function: Activation) -> Differentiable<1> {
        let (constants, size) = ([("FUNCTION", function as usize)], input.size());
        differentiable(self.make("activate", &constants, size, &[&input], &[]), move |gradient| {
            [self.make("activate_backward", &constants, size, &[&gradient, &input], &[])]
        })
    }

    fn gated_silu(&'static self, [gate, value]: [Buffer; 2]) -> Differentiable<2> {
        let size = gate.size();
        differentiable(self.make("gated", &[], size, &[&gate, &value], &[]), move |gradient| {
            let [for_gate, for_value] = [size; 2].map(|size| self.empty(size));
            let buffers = [&gradient, &gate, &value, &for_gate, &for_value];
            self.launch("gated_backward", size, &buffers, &[]);
            [for_gate, for_value]
        })
    }

    fn gru_step(&'static self, inputs: [Buffer; 3], width: usize) -> Differentiable<3> {
        let size = inputs[2].size();
        differentiable(self.make("gru", &[], size, &inputs.each_ref(), &[width]), move |gradient| {
            let found = inputs.each_ref().map(|input| self.empty(input.size()));
            let buffers = [&[&gradient][..], &inputs.each_ref(), &found.each_ref()].concat();
            self.launch("gru_backward", size, &buffers, &[width]);
            found
        })
    }

    fn gated_sum(&'static self, inputs: [Buffer; 3], width: usize) -> Differentiable<3> {
        let size = inputs[0].size();
        let sizes = [width, size / inputs[2].size().max(1)];
        let output = self.make("gated_sum", &[], size, &inputs.each_ref(), &sizes);
        let [_, branch, gate] = inputs;
        differentiable(output, move |gradient| {
            let for_branch = self.make("gated_sum_branch", &[], size, &[&gradient, &gate], &sizes);
            let [for_gate] = self.sum_runs("sum_products", &[&gradient, &branch], sizes, &[]);
            [gradient, for_branch, for_gate]
        })
    }

    fn layer_norm(&'static self, inputs: [Buffer; 3], width: usize) -> Differentiable<3> {
        let [input, scale, shift] = inputs;
        let (rows, run) = (input.size() / width, input.size() / scale.size().max(1));
        let [output, moments] = [input.size(), 2 * rows].map(|size| self.empty(size));
        let groups = self.row_groups(rows, width);
        let buffers = [&input, &scale, &shift, &output, &moments];
        self.launch("layer_norm", groups, &buffers, &[rows, width, run, float(EPSILON)]);
        differentiable(output, move |gradient| {
            let for_input = self.empty(input.size());
            let buffers = [&gradient, &input, &scale, &moments, &for_input];
            self.launch("layer_norm_backward", groups, &buffers, &[rows, width, run]);
            let inputs = [&gradient, &input, &moments];
            let [for_scale, for_shift] = match scale.size() > width {
                true => self.sum_runs("layer_norm_sums", &inputs, [width, run], &[]),
                false => self.sum_columns("layer_norm_sums", &inputs, width, &[]),
            };
            [for_input, for_scale, for_shift]
        })
    }

    fn statistics(&self, input: &Buffer, width: usize) -> [Buffer; 2] {
        let count = self.upload(vec![(input.size() / width) as f32]);
        let mean = self.combine(Operator::Divide, self.sum_rows(input, width), &count);
        let [squares] = self.sum_columns("sum_deviations", &[input, &mean], width, &[]);
        [mean, self.combine(Operator::Divide, squares, &count)]
    }

    fn batch_norm(
        &'static self,
        [input, scale, shift]: [Buffer; 3],
        [mean, variance]: [&Buffer; 2],
        own: bool,
        rectify: bool,
    ) -> Differentiable<3> {
        let (size, width, rectify) = (input.size(), mean.size(), usize::from(rectify));
        let map = self.empty(4 * width);
        let buffers = [mean, variance, &scale, &shift, &map];
        self.launch("batch_norm_map", width, &buffers, &[float(EPSILON)]);
        let output = self.make("batch_norm", &[], size, &[&input, &map], &[width, rectify]);
        differentiable(output, move |gradient| {
            let inputs = [&gradient, &input, &map];
            let [along, for_shift] =
                self.sum_columns("batch_norm_sums", &inputs, width, &[rectify]);
            let [for_input, for_scale] = [size, width].map(|size| self.empty(size));
            let share = if own { width as f32 / size as f32 } else { 0.0 };
            let buffers = [&gradient, &input, &map, &along, &for_shift, &for_input, &for_scale];
            self.launch("batch_norm_backward", size, &buffers, &[width, rectify, float(share)]);
            [for_input, for_scale, for_shift]
        })
    }

    fn convolve(&'static self, inputs: [Buffer; 3], sizes: Convolution) -> Differentiable<2> {
        match sizes.suits_winograd() {
            true => self.convolve_by_winograd(inputs, sizes),
            false => self.convolve_by_taps(inputs, sizes),
        }
    }

    fn spread(&'static self, [values, gates, weights]: [Buffer; 3]) -> Differentiable<3> {
        let width = weights.size() / (TAPS + RAYS.len());
        let (gates, _) = self.activate(gates, Activation::Sigmoid);
        let inputs = [&Buffer::Absent, &values, &gates, &weights];
        let output = self.make("spread", &[], values.size(), &inputs, &[width]);
        differentiable(output, move |gradient| {
            // For each of a gate's channels, a thread walks both ways along each ray.
            self.allow_iterations(width.div_ceil(GATES) * RAYS.len() * 12);
            let inputs = [&gradient, &values, &gates, &weights];
            let make = |name, size| self.make(name, &[], size, &inputs, &[width]);
            let by_board = make("spread_weights", values.size() / (64 * width) * weights.size());
            [
                make("spread_values", values.size()),
                make("spread_gates", gates.size()),
                self.sum_in_order(&by_board, weights.size()),
            ]
        })
    }

    fn summarise(&'static self, input: Buffer, tokens: usize, width: usize) -> Differentiable<1> {
        self.allow_iterations(tokens);
        let (count, parameters) = (input.size() / tokens, [input.size() / width, width, tokens]);
        let summary = self.empty(2 * count);
        self.launch("summarise", count, &[&input, &summary], &parameters);
        differentiable(summary.clone(), move |gradient| {
            let for_input = self.empty(input.size());
            let buffers = [&gradient, &input, &summary, &for_input];
            self.launch("summarise_backward", count, &buffers, &parameters);
            [for_input]
        })
    }

    fn rotate(&'static self, input: Buffer, rotation: Arc<Rotation>) -> Differentiable<1> {
        let [cosines, sines] = rotation.factors().map(|factors| self.floats(factors));
        let turn = move |values: Buffer, direction| {
            let parameters = [sines.size(), float(direction)];
            self.make("rotate", &[], values.size(), &[&values, &cosines, &sines], &parameters)
        };
        differentiable(turn(input, 1.0), move |gradient| [turn(gradient, -1.0)])
    }

    fn attend(&'static self, inputs: [Buffer; 4], heads: Heads, _: bool) -> Differentiable<4> {
        let [queries, keys, values, bias] = inputs;
        let scores = self.pair_tokens(&queries, &keys, heads);
        let [probabilities, _] = self.probabilities([&scores, &bias], heads.tokens, heads.scale());
        differentiable(self.mix_tokens(&probabilities, false, &values, heads), move |gradient| {
            let for_probabilities = self.pair_tokens(&gradient, &values, heads);
            let for_logits =
                |scale| self.for_logits([&for_probabilities, &probabilities], heads.tokens, scale);
            let for_bias = match bias.size() {
                0 => Buffer::Absent,
                size => self.sum_in_order(&for_logits(1.0), size),
            };
            let for_scores = for_logits(heads.scale());
            [
                self.mix_tokens(&for_scores, false, &keys, heads),
                self.mix_tokens(&for_scores, true, &queries, heads),
                self.mix_tokens(&probabilities, true, &gradient, heads),
                for_bias,
            ]
        })
    }

    fn softmax(&'static self, logits: Buffer, width: usize) -> Differentiable<1> {
        let [probabilities, _] = self.probabilities([&logits, &Buffer::Absent], width, 1.0);
        differentiable(probabilities.clone(), move |gradient| {
            [self.for_logits([&gradient, &probabilities], width, 1.0)]
        })
    }

    fn cross_entropy(
        &self,
        logits: &Buffer,
        width: usize,
        targets: &[u32],
        weights: &[f32],
    ) -> Slope {
        let [slopes, summaries] = self.probabilities([logits, &Buffer::Absent], width, 1.0);
        // Only a row without a weight may name no class.
        let targets = self.words(targets.iter().map(|it| (width as u32 - 1).min(*it)).collect());
        let (weights, terms) = (self.floats(weights), self.empty(2 * targets.size()));
        let buffers = [logits, &summaries, &targets, &weights, &slopes, &terms];
        self.launch("cross_entropy", logits.size(), &buffers, &[width]);
        (self.rounded_total(terms, 1.0), slopes)
    }

    fn binary_cross_entropy(&self, logits: &Buffer, targets: &[f32], weights: &[f32]) -> Slope {
        let slopes = self.empty(logits.size());
        let buffers = [logits, &self.floats(targets), &self.floats(weights), &slopes];
        (self.rounded_total(self.weighted_terms(buffers), 1.0), slopes)
    }

    fn dot(&self, left: &Buffer, right: &Buffer, factor: f32) -> Buffer {
        let terms = self.weighted_terms([left, &Buffer::Absent, right, &Buffer::Absent]);
        self.rounded_total(terms, factor)
    }

    fn optimiser(&'static self, sizes: Vec<usize>) -> Box<dyn Optimiser> {
        Box::new(Flat::new(self, &sizes))
    }
}
