//! Finds the fastest forms of arithmetic in which an adapter gives the CPU's bits.

use arbiter_kernels::subnormal::{flush, flushing};
use arbiter_stage::{StageError, Stream};

use super::launch::Wgpu;
use super::shader::{BASICS, FMA, Form};
use crate::backend::buffer::Buffer;
use crate::backend::cpu::Cpu;
use crate::backend::operations::{Operations, Transposed};

const RANDOM_CASES: usize = 1 << 14;

/// Values at which arithmetic is most often wrong. Their negatives are tried too.
pub(super) const EDGES: [f32; 10] = [
    0.0,
    1e-40,
    f32::MIN_POSITIVE,
    1.5 * f32::MIN_POSITIVE,
    1e-20,
    0.999_999_94,
    1.0,
    3.0,
    f32::MAX,
    f32::INFINITY,
];

/// Arguments for the basic operations: all triples of edge values, and `count` random ones.
pub(super) fn cases(count: usize) -> Vec<[f32; 3]> {
    let edges = Vec::from_iter(EDGES.iter().flat_map(|edge| [*edge, -edge]).chain([f32::NAN]));
    let edge = |at: usize, place: u32| edges[at / edges.len().pow(place) % edges.len()];
    let triples = (0..edges.len().pow(3)).map(|at| [0, 1, 2].map(|place| edge(at, place)));
    let mut stream = Stream::new(0, "self-test", 0);
    let random = (0..count).map(|index| {
        // Any exponent or one near 0; and with few digits, results fall on ties.
        let [a, b, c] = [(); 3].map(|()| {
            let bits = stream.bits() as u32;
            let near = bits & 0x87ff_ffff | 0x3800_0000;
            f32::from_bits([bits, near, near & !0x7ff, near][index % 4])
        });
        // Only a fused multiply-add finds what rounding the product loses.
        [a, b, if index % 4 == 3 { -(a * b) } else { c }]
    });
    triples.chain(random).collect()
}

/// Whether two lists have the same bits. One NaN is as good as another, since no output holds one.
pub(super) fn same_bits(left: &[f32], right: &[f32]) -> bool {
    let same = |(a, b): (&f32, &f32)| a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan();
    left.len() == right.len() && left.iter().zip(right).all(same)
}

/// For each of the [`BASICS`], the `cases` in which the adapter differs from the CPU.
pub(super) fn failures(
    adapter: &Wgpu,
    cases: &[[f32; 3]],
) -> Result<[Vec<[f32; 3]>; BASICS.len()], StageError> {
    let [a, b, c] = [0, 1, 2].map(|at| adapter.upload(cases.iter().map(|it| it[at]).collect()));
    let output = adapter.empty(BASICS.len() * cases.len());
    adapter.launch("probe", cases.len(), &[&a, &b, &c, &output], &[]);
    let found = adapter.read(&output)?;
    let on_cpu = |&[a, b, c]: &[f32; 3]| [a + b, a * b, a.mul_add(b, c), a / b, a.sqrt()];
    let expected = flushing(|| Vec::from_iter(cases.iter().map(on_cpu)));
    Ok(std::array::from_fn(|basic| {
        let differs = |at: &usize| {
            let (found, expected) = (found[basic * cases.len() + at], expected[*at][basic]);
            // Processors disagree on whether a result that rounds up to the least normal number is
            // flushed, so neither answer counts against an adapter.
            let is_borderline = found.abs().min(expected.abs()) == 0.0
                && (found + expected).abs() == f32::MIN_POSITIVE
                && exact_size(basic, cases[*at]) < f64::from(f32::MIN_POSITIVE);
            !is_borderline && !same_bits(&[found], &[expected])
        };
        (0..cases.len()).filter(differs).map(|at| cases[at]).collect()
    }))
}

fn exact_size(basic: usize, case: [f32; 3]) -> f64 {
    let [a, b, c] = case.map(f64::from);
    [a + b, a * b, a * b + c, a / b, a][basic].abs()
}

/// Whether a product and a loss, which between them use most formulas, have the CPU's bits. A
/// compiler may treat a chain of instructions otherwise than one alone.
fn computes_alike(adapter: &Wgpu) -> Result<bool, StageError> {
    const SIZES: [usize; 3] = [33, 19, 35];
    let compute = |on: &dyn Operations| {
        let mut stream = Stream::new(0, "self-test", 1);
        let mut draw = |size| Vec::from_iter((0..size).map(|_| stream.normal() as f32));
        let [rows, depth, columns] = SIZES;
        // The first rows are so small that their sums underflow.
        let mut left = draw(rows * depth);
        left[..4 * depth].iter_mut().for_each(|value| *value = flush(*value * 4e-38));
        let (left, right) = (on.upload(left), on.upload(draw(depth * columns)));
        let logits = on.product([&left, &right, &Buffer::Absent], SIZES, Transposed::Neither);
        let size = logits.size();
        let (loss, slopes) = on.binary_cross_entropy(&logits, &draw(size), &draw(size));
        [logits, loss, slopes]
    };
    for (found, expected) in compute(adapter).iter().zip(flushing(|| compute(&Cpu))) {
        if !same_bits(&adapter.read(found)?, &expected) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The adapter with the fastest forms that pass. If none do, it cannot be used.
pub(super) fn choose(device: &cubecl::Device, is_software: bool) -> Result<Wgpu, StageError> {
    let (cases, mut chosen) = (cases(RANDOM_CASES), [None; BASICS.len()]);
    for form in Form::ALL {
        if chosen.contains(&None) {
            let failures = failures(&Wgpu::new(device, [form; _], is_software), &cases)?;
            for (chosen, failures) in chosen.iter_mut().zip(failures) {
                *chosen = chosen.or(failures.is_empty().then_some(form));
            }
        }
    }
    if !chosen.contains(&None) {
        let fastest = chosen.map(|form| form.unwrap_or(Form::Software));
        let mut careful = fastest;
        careful[FMA] = Form::Software;
        for forms in [fastest, careful, [Form::Software; _]] {
            let adapter = Wgpu::new(device, forms, is_software);
            if computes_alike(&adapter)? {
                return Ok(adapter);
            }
        }
    }
    Err(StageError::new("it does not give the CPU's bits, even in software"))
}
