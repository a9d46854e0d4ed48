//! The optimisers on the CPU, fused into two passes over flat slices (three for LAMB).
//!
//! The work is cut into spans of a fixed length and sums run in a fixed number of lanes, so the
//! bits depend neither on the number of cores nor on the width of the vector instructions.

use burn::backend::Flex;
use burn::backend::flex::FlexTensor;
use burn::tensor::Tensor;

use super::network::upload;
use super::update::{CLIP_EPSILON, Moments, Rule, ShardResult, Updater};
use crate::{Compute, Weights};

/// The values in one job: its four slices fit a core's second-level cache.
const SPAN: usize = 1 << 14;
const LANES: usize = 32;

pub(super) struct Fused {
    /// By position; empty for state. LAMB also keeps its directions here between its passes.
    sums: Vec<Vec<f32>>,
    /// Whether `sums` holds this step's gradients, rather than leftovers of the last.
    started: bool,
    /// The sum of the squares of `sums`.
    squares: f64,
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
    pub(super) fn new(weights: &Weights) -> Self {
        let sizes = weights.declared.iter().map(|d| if d.trained { d.size() } else { 0 });
        Self { sums: sizes.map(|size| vec![0.0; size]).collect(), started: false, squares: 0.0 }
    }
}

impl Updater for Fused {
    fn add(&mut self, shares: &mut [ShardResult], weights: &Weights, compute: &Compute) {
        let mut gradients: Vec<Vec<(FlexTensor, f32)>> = vec![Vec::new(); self.sums.len()];
        for (position, _) in weights.declared.iter().enumerate().filter(|(_, d)| d.trained) {
            for share in shares.iter_mut() {
                let gradient = share.tensors[position].take().map(|g| unwrap(g).to_contiguous());
                gradients[position].extend(gradient.map(|g| (g, share.weight as f32)));
            }
        }
        let size = self.sums.iter().map(Vec::len).sum();
        let jobs = self.sums.iter_mut().zip(&gradients).flat_map(|(sums, gradients)| {
            sums.chunks_mut(SPAN).enumerate().map(move |(at, sums)| (sums, at * SPAN, gradients))
        });
        let started = std::mem::replace(&mut self.started, true);
        let squares = map(compute, size, jobs.collect(), |(sums, start, gradients)| {
            if !started {
                sums.fill(0.0);
            }
            for (gradient, weight) in gradients {
                let gradient = gradient.as_slice().expect("it was made contiguous");
                add_scaled(sums, &gradient[start..], *weight);
            }
            sum_of_squares(sums)
        });
        self.squares = squares.iter().sum();
    }

    fn take_sums(&mut self, weights: &Weights) -> Vec<Tensor<1>> {
        self.started = false;
        let padded = self.sums.iter().zip(&weights.declared).map(|(sums, declared)| {
            if declared.trained { sums.clone() } else { vec![0.0; declared.size()] }
        });
        padded.map(|sums| upload(sums, &weights.device)).collect()
    }

    fn apply(
        &mut self,
        weights: &mut Weights,
        moments: &mut Moments,
        weight: f64,
        rule: &Rule,
        compute: &Compute,
    ) -> Tensor<1> {
        self.started = false;
        let norm = (libm::sqrt(self.squares) / weight) as f32;
        let kept = rule.clip.map_or(1.0, |clip| (clip / (norm + CLIP_EPSILON)).min(1.0));
        let scale = (f64::from(kept) / weight) as f32;
        let lists = [&mut weights.values, &mut moments.means, &mut moments.squares];
        // Taking the tensors out leaves each buffer with one owner, so it is changed in place.
        let mut buffers = lists.map(|list| list.drain(..).map(unwrap).collect::<Vec<_>>());
        let size = self.sums.iter().map(Vec::len).sum();
        let mut spans = spans(&mut buffers, &mut self.sums);
        if rule.trusts {
            lamb(&mut spans, scale, rule, compute);
        } else {
            map(compute, size, spans, |mut span| span.advance::<true>(scale, rule));
        }
        [weights.values, moments.means, moments.squares] =
            buffers.map(|list| list.into_iter().map(Tensor::from_primitive::<Flex>).collect());
        upload(vec![norm], &weights.device)
    }
}

/// [`Compute::map`], unless all jobs together have so few values that waking a thread takes longer.
fn map<J: Send, R: Send>(
    compute: &Compute,
    values: usize,
    jobs: Vec<J>,
    work: impl Fn(J) -> R + Sync,
) -> Vec<R> {
    if values <= 2 * SPAN { jobs.into_iter().map(work).collect() } else { compute.map(jobs, work) }
}

fn unwrap(tensor: Tensor<1>) -> FlexTensor {
    tensor.try_into_primitive::<Flex>().expect("the fused optimiser is used on the CPU only")
}

/// Trained tensors and their moments always fill their buffers, since they come from vectors.
fn spans<'a>(buffers: &'a mut [Vec<FlexTensor>; 3], sums: &'a mut [Vec<f32>]) -> Vec<Span<'a>> {
    let cut = |buffer: &'a mut FlexTensor| buffer.storage_mut::<f32>().chunks_mut(SPAN);
    let [values, means, squares] = buffers;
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

fn lamb(spans: &mut [Span], scale: f32, rule: &Rule, compute: &Compute) {
    let mut norms = vec![[0.0; 2]; spans.last().map_or(0, |span| span.position + 1)];
    let squares = compute.map(spans.iter_mut().collect(), |span| {
        span.advance::<false>(scale, rule);
        (span.position, sum_of_squares(span.values), sum_of_squares(span.sums))
    });
    for (position, values, direction) in squares {
        norms[position][0] += values;
        norms[position][1] += direction;
    }
    compute.map(spans.iter_mut().collect(), |span| {
        let [values, direction] = norms[span.position];
        let defined = values > 0.0 && direction > 0.0;
        let trust = if defined { libm::sqrt(values / direction) as f32 } else { 1.0 };
        add_scaled(span.values, span.sums, -rule.lr * trust);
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
                    let gradient = *sum * scale + *value * rule.coupled_decay;
                    *mean = flush(*mean * rule.betas[0] + gradient * rule.complements[0]);
                    *square =
                        flush(*square * rule.betas[1] + gradient * gradient * rule.complements[1]);
                    let root = square.sqrt() * rule.root_correction + rule.epsilon;
                    let direction = *mean * rule.mean_correction / root + *value * rule.decay;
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

/// The moments of a weight that rarely has a gradient decay towards subnormal numbers, on which
/// many processors are a hundred times slower.
#[inline(always)]
fn flush(moment: f32) -> f32 {
    if moment.abs() < 1e-30 { 0.0 } else { moment }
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

fn sum_of_squares(values: &[f32]) -> f64 {
    let (rows, rest) = values.as_chunks::<LANES>();
    let lanes = pulp::Arch::new().dispatch(
        #[inline(always)]
        move || {
            let mut lanes = [0.0_f32; LANES];
            for row in rows {
                for (lane, value) in lanes.iter_mut().zip(row) {
                    *lane += value * value;
                }
            }
            lanes
        },
    );
    lanes.into_iter().chain(rest.iter().map(|value| value * value)).map(f64::from).sum()
}
