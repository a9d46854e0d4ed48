//! Sums along rows, down columns and over everything, in the CPU's order.

use arbiter_kernels::{loss, parts, wide};

use super::launch::{THREADS, Wgpu, float};
use crate::backend::buffer::Buffer;

/// The threads that share a row.
const LANES: usize = 8;

impl Wgpu {
    /// The workgroups for a kernel of `rows.wgsl`, none of which passes over a row more than thrice.
    pub(super) fn row_groups(&self, rows: usize, width: usize) -> usize {
        self.allow_iterations(3 * width.div_ceil(LANES));
        rows.div_ceil(THREADS / LANES)
    }

    /// Runs a kernel of `columns.wgsl` that makes `N` sums of each column, for each `run` of rows.
    /// Its first input has rows of `width`.
    pub(super) fn sum_runs<const N: usize>(
        &self,
        name: &'static str,
        inputs: &[&Buffer],
        [width, run]: [usize; 2],
        more: &[usize],
    ) -> [Buffer; N] {
        self.allow_iterations(run);
        let rows = inputs[0].size() / width;
        let count = rows.div_ceil(run.max(1)).max(1) * width;
        let sums = [(); N].map(|()| self.empty(count));
        let parameters = [&[rows, width, run], more].concat();
        self.launch(name, count, &[inputs, &sums.each_ref()].concat(), &parameters);
        sums
    }

    /// The same over all rows, which are cut into parts if they are many.
    pub(super) fn sum_columns<const N: usize>(
        &self,
        name: &'static str,
        inputs: &[&Buffer],
        width: usize,
        more: &[usize],
    ) -> [Buffer; N] {
        let run = parts::length(inputs[0].size() / width, parts::OF_COLUMN);
        self.sum_runs(name, inputs, [width, run], more).map(|parts| self.join(parts, width))
    }

    /// The sum of `parts`, of `size` values each, or the only one.
    pub(super) fn join(&self, parts: Buffer, size: usize) -> Buffer {
        if parts.size() == size { parts } else { self.sum_in_order(&parts, size) }
    }

    /// The sum of rows of `width`, from zero and never in parts.
    pub(super) fn sum_in_order(&self, rows: &Buffer, width: usize) -> Buffer {
        let [sums] = self.sum_runs("sum_columns", &[rows], [width, rows.size() / width], &[]);
        sums
    }

    /// The sum of wide numbers, as [`wide::total`] takes it.
    pub(super) fn total(&self, mut terms: Buffer) -> Buffer {
        loop {
            let size = terms.size() / 2;
            let count = size.div_ceil(wide::RUN).max(1);
            let sums = self.empty(2 * count);
            self.launch("total", count, &[&terms, &sums], &[size, wide::RUN]);
            if count == 1 {
                return sums;
            }
            terms = sums;
        }
    }

    /// `factor` times the total of wide numbers, rounded.
    pub(super) fn rounded_total(&self, terms: Buffer, factor: f32) -> Buffer {
        self.make("narrow", &[], 1, &[&self.total(terms)], &[float(factor)])
    }

    /// The wide terms of a sum of values times weights. With labels the values are logits, their
    /// cross-entropies are summed, and `slopes` gets the gradient.
    pub(super) fn weighted_terms(&self, [values, labels, weights, slopes]: [&Buffer; 4]) -> Buffer {
        let runs = values.size().div_ceil(loss::RUN);
        let terms = self.empty(2 * runs);
        self.launch_with(
            "sum_runs",
            &[("BINARY", usize::from(labels.size() > 0))],
            self.row_groups(runs, loss::RUN),
            &[values, labels, weights, slopes, &terms],
            &[runs, loss::RUN, values.size()],
        );
        terms
    }

    /// The softmax of `logits × scale + bias`, and each row's greatest logit and sum of exponentials.
    pub(super) fn probabilities(
        &self,
        [logits, bias]: [&Buffer; 2],
        width: usize,
        scale: f32,
    ) -> [Buffer; 2] {
        let rows = logits.size() / width;
        let [output, summaries] = [logits.size(), 2 * rows].map(|size| self.empty(size));
        self.launch(
            "softmax",
            self.row_groups(rows, width),
            &[logits, bias, &output, &summaries],
            &[rows, width, bias.size(), float(scale)],
        );
        [output, summaries]
    }

    /// The gradient of a softmax for its logits, times `scale`.
    pub(super) fn for_logits(
        &self,
        [gradient, probabilities]: [&Buffer; 2],
        width: usize,
        scale: f32,
    ) -> Buffer {
        let (rows, output) = (gradient.size() / width, self.empty(gradient.size()));
        self.launch(
            "softmax_backward",
            self.row_groups(rows, width),
            &[gradient, probabilities, &output],
            &[rows, width, float(scale)],
        );
        output
    }
}
