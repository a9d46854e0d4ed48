//! The optimisers on wgpu. The norm and the clipping stay on the device.

use arbiter_kernels::optimiser::{LANES, Rule, SPAN};
use arbiter_kernels::wide::Wide;
use rayon::ThreadPool;

use super::launch::{Wgpu, float};
use crate::backend::buffer::Buffer;
use crate::backend::operations::Optimiser;

pub(super) struct Flat {
    on: &'static Wgpu,
    /// Where each tensor starts in `sums`, and where the last ends.
    starts: Vec<usize>,
    /// The same for the spans, and for each tensor among the spans.
    edges: Buffer,
    first_spans: Buffer,
    /// This step's gradients, end to end, once it has any.
    sums: Option<Buffer>,
}

impl Flat {
    pub(super) fn new(on: &'static Wgpu, sizes: &[usize]) -> Self {
        let (mut starts, mut edges, mut first_spans) = (vec![0], vec![0], vec![0]);
        for size in sizes {
            let start = starts[starts.len() - 1];
            let ends = (0..*size).step_by(SPAN).map(|at| start + (at + SPAN).min(*size));
            edges.extend(ends.map(|end| end as u32));
            first_spans.push(edges.len() as u32 - 1);
            starts.push(start + size);
        }
        Self { on, starts, edges: on.words(edges), first_spans: on.words(first_spans), sums: None }
    }

    /// The start and the size of each tensor.
    fn places(&self) -> impl Iterator<Item = (usize, usize)> {
        self.starts.windows(2).map(|ends| (ends[0], ends[1] - ends[0]))
    }

    fn take(&mut self) -> Buffer {
        self.sums.take().unwrap_or_else(|| self.on.zeros(self.starts[self.starts.len() - 1]))
    }

    /// For each span, the wide sum of its squares.
    fn squares(&self, values: &Buffer) -> Buffer {
        let spans = self.edges.size() - 1;
        let output = self.on.empty(2 * spans);
        let buffers = [values, &self.edges, &output];
        self.on.launch_with("span_squares", &[("THREADS", LANES)], spans, &buffers, &[]);
        output
    }
}

impl Optimiser for Flat {
    fn add(&mut self, gradients: Vec<Vec<(Buffer, f32)>>, _: &[ThreadPool]) {
        let sums = self.take();
        for ((first, size), gradients) in self.places().zip(gradients) {
            for (gradient, weight) in gradients {
                self.on.launch("accumulate", size, &[&gradient, &sums], &[first, float(weight)]);
            }
        }
        self.sums = Some(sums);
    }

    fn take_sums(&mut self) -> Vec<Buffer> {
        let sums = self.take();
        let copy = |(first, size)| {
            self.on.make("copy_columns", &[], size, &[&sums], &[0, first, size, 0, size])
        };
        self.places().map(copy).collect()
    }

    fn apply(
        &mut self,
        [values, means, squares]: &mut [Vec<Buffer>; 3],
        weight: f64,
        rule: &Rule,
        _: &[ThreadPool],
    ) -> Buffer {
        let (on, sums, weight) = (self.on, self.take(), Wide::nearest(weight));
        let (total, norm) = (on.total(self.squares(&sums)), on.empty(1));
        let parameters = [weight.high, weight.low, rule.clip].map(float);
        let scale = on.make("clip", &[], 1, &[&total, &norm], &parameters);
        let copies = if rule.trusts { on.empty(sums.size()) } else { Buffer::Absent };
        for (at, (first, size)) in self.places().enumerate() {
            let own = [first, usize::from(rule.trusts), float(rule.lr)];
            let buffers = [&values[at], &means[at], &squares[at], &sums, &scale, &copies];
            on.launch(
                "advance",
                size,
                &buffers,
                &[&own[..], &rule.constants().map(float)].concat(),
            );
        }
        if rule.trusts {
            let inputs = [&self.squares(&copies), &self.squares(&sums), &self.first_spans];
            let rates = on.make("rates", &[], values.len(), &inputs, &[float(rule.lr)]);
            for (at, (first, size)) in self.places().enumerate() {
                on.launch("descend", size, &[&values[at], &sums, &rates], &[first, at]);
            }
        }
        norm
    }
}
