//! The optimisers on the CPU, fused into two passes over flat slices (three for LAMB).
//!
//! The work is cut into spans of a fixed length and sums run in a fixed number of lanes, so the
//! bits depend neither on the number of cores nor on the width of the vector instructions.

use arbiter_kernels::optimiser::{LANES, Rule, SPAN};
use arbiter_kernels::subnormal::flushing;
use arbiter_kernels::wide::{self, Wide};
use rayon::ThreadPool;

use crate::backend::buffer::Buffer;
use crate::backend::operations::Optimiser;
use crate::backend::threads::share;

pub(super) struct Fused {
    /// By position; empty for state. LAMB also keeps its directions here between its passes.
    sums: Vec<Vec<f32>>,
    /// Whether `sums` holds this step's gradients, rather than leftovers of the last.
    started: bool,
    /// For each span of `sums`, the sum of its squares.
    squares: Vec<Wide>,
}

/// The same stretch of a tensor, its moments and its summed gradient.
struct Span<'a> {
    position: usize,
    values: &'a mut [f32],
    means: &'a mut [f32],
    squares: &'a mut [f32],
    sums: &'a mut [f32],
}

impl Fused {
    pub(super) fn new(sizes: Vec<usize>) -> Self {
        let sums = sizes.into_iter().map(|size| vec![0.0; size]).collect();
        Self { sums, started: false, squares: Vec::new() }
    }

    /// One thread, if all the tensors have so few values that waking another takes longer.
    fn worthwhile<'a>(&self, threads: &'a [ThreadPool]) -> &'a [ThreadPool] {
        if self.sums.iter().map(Vec::len).sum::<usize>() <= 2 * SPAN { &[] } else { threads }
    }
}

impl Optimiser for Fused {
    fn add(&mut self, gradients: Vec<Vec<(Buffer, f32)>>, threads: &[ThreadPool]) {
        let threads = self.worthwhile(threads);
        let jobs = self.sums.iter_mut().zip(&gradients).flat_map(|(sums, gradients)| {
            sums.chunks_mut(SPAN).enumerate().map(move |(at, sums)| (sums, at * SPAN, gradients))
        });
        let started = std::mem::replace(&mut self.started, true);
        self.squares = map(threads, jobs.collect(), |(sums, start, gradients)| {
            if !started {
                sums.fill(0.0);
            }
            for (gradient, weight) in gradients {
                add_scaled(sums, &gradient[start..], *weight);
            }
            sum_of_squares(sums)
        });
    }

    fn take_sums(&mut self) -> Vec<Buffer> {
        self.started = false;
        self.sums.iter().cloned().map(Buffer::from).collect()
    }

    fn apply(
        &mut self,
        tensors: &mut [Vec<Buffer>; 3],
        weight: f64,
        rule: &Rule,
        threads: &[ThreadPool],
    ) -> Buffer {
        self.started = false;
        let (threads, squares) = (self.worthwhile(threads), std::mem::take(&mut self.squares));
        let [norm, scale] = flushing(|| rule.norm_and_scale(wide::total(squares), weight));
        let mut spans = spans(tensors, &mut self.sums);
        if rule.trusts {
            lamb(&mut spans, scale, rule, threads);
        } else {
            map(threads, spans, |mut span| span.advance::<true>(scale, rule));
        }
        vec![norm].into()
    }
}

/// With no `threads`, the jobs run on this one.
fn map<J: Send, R: Send>(
    threads: &[ThreadPool],
    jobs: Vec<J>,
    work: impl Fn(J) -> R + Sync,
) -> Vec<R> {
    match threads {
        [] => flushing(|| jobs.into_iter().map(work).collect()),
        _ => share(threads, jobs, |job| flushing(|| work(job))),
    }
}

fn spans<'a>(tensors: &'a mut [Vec<Buffer>; 3], sums: &'a mut [Vec<f32>]) -> Vec<Span<'a>> {
    let cut = |buffer: &'a mut Buffer| buffer.values_mut().chunks_mut(SPAN);
    let [values, means, squares] = tensors;
    let tensors = values.iter_mut().zip(means).zip(squares).zip(sums).enumerate();
    let mut spans = Vec::new();
    for (position, (((values, means), squares), sums)) in tensors {
        let pieces = cut(values).zip(cut(means)).zip(cut(squares)).zip(sums.chunks_mut(SPAN));
        for (((values, means), squares), sums) in pieces {
            spans.push(Span { position, values, means, squares, sums });
        }
    }
    spans
}

fn lamb(spans: &mut [Span], scale: f32, rule: &Rule, threads: &[ThreadPool]) {
    let mut norms = vec![[Wide::ZERO; 2]; spans.last().map_or(0, |span| span.position + 1)];
    let squares = map(threads, spans.iter_mut().collect(), |span| {
        span.advance::<false>(scale, rule);
        (span.position, sum_of_squares(span.values), sum_of_squares(span.sums))
    });
    flushing(|| {
        for (position, values, direction) in squares {
            norms[position] = [norms[position][0] + values, norms[position][1] + direction];
        }
    });
    map(threads, spans.iter_mut().collect(), |span| {
        add_scaled(span.values, span.sums, -rule.trusted_rate(norms[span.position]));
    });
}

impl Span<'_> {
    /// Updates the moments, then either steps along the direction or leaves it in `sums`.
    fn advance<const STEP: bool>(&mut self, scale: f32, rule: &Rule) {
        let rule = *rule;
        let moments = self.means.iter_mut().zip(self.squares.iter_mut());
        let cells = self.values.iter_mut().zip(self.sums.iter_mut()).zip(moments);
        pulp::Arch::new().dispatch(
            #[inline(always)]
            move || {
                for ((value, sum), (mean, square)) in cells {
                    let direction;
                    [*mean, *square, direction] =
                        rule.advance([*value, *sum, *mean, *square], scale);
                    if STEP {
                        *value -= direction * rule.lr;
                    } else {
                        *sum = direction;
                    }
                }
            },
        );
    }
}

fn add_scaled(sums: &mut [f32], values: &[f32], factor: f32) {
    pulp::Arch::new().dispatch(
        #[inline(always)]
        move || {
            for (sum, value) in sums.iter_mut().zip(values) {
                *sum += value * factor;
            }
        },
    );
}

fn sum_of_squares(values: &[f32]) -> Wide {
    let (rows, rest) = values.as_chunks::<LANES>();
    let joined = pulp::Arch::new().dispatch(
        #[inline(always)]
        move || {
            let mut lanes = [0.0_f32; LANES];
            for row in rows {
                for (lane, value) in lanes.iter_mut().zip(row) {
                    *lane += value * value;
                }
            }
            let mut sums = lanes.map(Wide::of);
            for apart in [16, 8, 4, 2, 1] {
                (0..apart).for_each(|lane| sums[lane] = sums[lane] + sums[lane + apart]);
            }
            sums[0]
        },
    );
    rest.iter().fold(joined, |sum, value| sum + Wide::of(value * value))
}
