//! Every operation gives the CPU's bits on the first adapter. A software adapter will do.

use std::sync::Arc;

use arbiter_kernels::activation::Activation;
use arbiter_kernels::attention::{Heads, Rotation};
use arbiter_kernels::convolution::Convolution;
use arbiter_kernels::optimiser::Rule;
use arbiter_kernels::sparse::{Selection, SparseRows};
use arbiter_kernels::subnormal::{flush, flushing};
use arbiter_stage::Stream;
use burn::backend::DispatchDevice;

use super::adapters;
use super::launch::Wgpu;
use super::self_test::{EDGES, cases, failures};
use super::shader::{BASICS, Form, Forms};
use crate::backend::buffer::Buffer;
use crate::backend::cpu::Cpu;
use crate::backend::failure::catching;
use crate::backend::operations::{Columns, Differentiable, Operations, Operator, Transposed};

fn adapter() -> &'static Wgpu {
    let device = adapters::open(0).unwrap();
    let DispatchDevice::Cube(device) = device.as_dispatch() else { panic!("it is no adapter") };
    adapters::in_use(device)
}

fn with_forms(forms: Forms) -> &'static Wgpu {
    Box::leak(Box::new(Wgpu::new(&adapter().device, forms, adapter().is_software)))
}

/// The sorts of value that each operation is tried on.
#[derive(Clone, Copy, Debug)]
enum Sort {
    Normal,
    /// Zeros of both signs, ties, and sizes whose products underflow or saturate a sigmoid.
    Awkward,
    /// Normal, but now and then the largest, the least, infinite or NaN.
    Extreme,
}

/// Draws the same inputs for either device.
struct Inputs {
    on: &'static dyn Operations,
    sort: Sort,
    stream: Stream,
}

impl Inputs {
    fn values(&mut self, size: usize) -> Vec<f32> {
        const SIZES: [f32; 8] = [0.0, 0.0, 1e-36, 1e-20, 1e-3, 0.625, 30.0, 87.0];
        let draw = |_| {
            let normal = self.stream.normal() as f32;
            let edge = EDGES.get(self.stream.below(EDGES.len() + 1)).unwrap_or(&f32::NAN);
            flush(match (self.sort, self.stream.below(64)) {
                (Sort::Awkward, choice @ ..32) => SIZES[choice % 8].copysign(normal),
                (Sort::Awkward, choice) => SIZES[choice % 8] * normal,
                (Sort::Extreme, 0) => edge.copysign(normal),
                _ => normal,
            })
        };
        (0..size).map(draw).collect()
    }

    fn one(&mut self, size: usize) -> Buffer {
        if size == 0 { Buffer::Absent } else { self.on.upload(self.values(size)) }
    }

    fn each<const N: usize>(&mut self, sizes: [usize; N]) -> [Buffer; N] {
        sizes.map(|size| self.one(size))
    }

    /// The output, and the gradients for a random one of the output.
    fn both_ways<const N: usize>(&mut self, (output, backward): Differentiable<N>) -> Vec<Buffer> {
        let gradients = backward(self.one(output.size()));
        [output].into_iter().chain(gradients).collect()
    }
}

#[track_caller]
fn compare_on(
    adapter: &'static Wgpu,
    sorts: &[Sort],
    work: impl Fn(&'static dyn Operations, &mut Inputs) -> Vec<Buffer>,
) {
    for &sort in sorts {
        let run = |on: &'static dyn Operations| {
            work(on, &mut Inputs { on, sort, stream: Stream::new(1, "inputs", 0) })
        };
        let (found, expected) = (run(adapter), flushing(|| run(&Cpu)));
        assert!(found.len() == expected.len() && expected[0].size() > 0);
        for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
            assert_eq!(found.size(), expected.size(), "the size of result {index}");
            // Reading fails for anything that is not on the adapter.
            let found = adapter.read(found).unwrap();
            for (at, (found, expected)) in found.iter().zip(&*expected).enumerate() {
                assert!(
                    found.to_bits() == expected.to_bits() || found.is_nan() && expected.is_nan(),
                    "{sort:?} values: result {index} has {found:e} at {at}, and the CPU {expected:e}"
                );
            }
        }
    }
}

#[track_caller]
fn compare(work: impl Fn(&'static dyn Operations, &mut Inputs) -> Vec<Buffer>) {
    compare_on(adapter(), &[Sort::Normal, Sort::Awkward, Sort::Extreme], work);
}

/// Compares a differentiable operation on inputs of these sizes, forward and backward.
#[track_caller]
fn compare_both_ways<const N: usize, const M: usize>(
    sizes: [usize; N],
    operation: impl Fn(&'static dyn Operations, [Buffer; N]) -> Differentiable<M>,
) {
    compare(|on, x| {
        let output = operation(on, x.each(sizes));
        x.both_ways(output)
    });
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn every_software_form_is_exact_on_a_million_cases() {
    let failed = failures(with_forms([Form::Software; _]), &cases(1 << 20)).unwrap();
    for ((name, ..), cases) in BASICS.iter().zip(failed) {
        assert!(cases.is_empty(), "{name} fails {} cases, such as {:?}", cases.len(), cases[0]);
    }
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn the_chosen_forms_hold_on_more_cases_and_the_faster_ones_do_not() {
    let cases = cases(1 << 18);
    let failed = Form::ALL.map(|form| failures(with_forms([form; _]), &cases).unwrap());
    for (basic, chosen) in adapter().forms.into_iter().enumerate() {
        let first_exact = failed.iter().position(|failed| failed[basic].is_empty());
        assert_eq!(first_exact, Some(chosen as usize), "{}", BASICS[basic].0);
    }
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn the_flushed_and_the_software_forms_give_the_same_results() {
    let flushed =
        adapter().forms.map(|form| if form == Form::Native { Form::Flushed } else { form });
    for forms in [flushed, [Form::Software; _]] {
        compare_on(with_forms(forms), &[Sort::Awkward], |on, x| {
            let output = on.layer_norm(x.each([7 * 19, 19, 19]), 19);
            x.both_ways(output)
        });
    }
}

/// Real GPUs take this path, but Mesa's adapter does not fuse. With small whole numbers nothing is
/// rounded, so it must still agree.
#[test]
#[ignore = "needs a wgpu adapter"]
fn products_by_the_adapters_own_instruction_are_in_place() {
    for sizes @ [rows, depth, columns] in [[33, 19, 35], [500, 21, 1010], [1500, 9, 1400]] {
        for form in [Form::Native, Form::Flushed] {
            compare_on(with_forms([form; _]), &[Sort::Normal], |on, x| {
                let whole =
                    |size| on.upload(x.values(size).iter().map(|it| (9.0 * it).round()).collect());
                let operands = [rows * depth, depth * columns, columns].map(whole);
                vec![on.product(operands.each_ref(), sizes, Transposed::Neither)]
            });
        }
    }
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn a_flushed_product_drops_a_subnormal_sum_on_its_way() {
    let on = with_forms([Form::Flushed; _]);
    let left = on.upload(vec![f32::MIN_POSITIVE; 3]);
    let operands = [&left, &on.upload(vec![2.5, -2.0, 1.0]), &Buffer::Absent];
    let sum = on.read(&on.product(operands, [1, 3, 1], Transposed::Neither)).unwrap();
    assert_eq!(sum, [f32::MIN_POSITIVE]);
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn products_in_every_tile_and_layout() {
    let small = [[1, 1, 1], [33, 17, 5], [7, 130, 65], [3, 4100, 2], [1, 70_001, 2]];
    for sizes @ [rows, depth, columns] in
        small.into_iter().chain([[510, 17, 1021], [1531, 9, 1403]])
    {
        compare(|on, x| {
            let [left, right, bias] = x.each([rows * depth, depth * columns, columns]);
            vec![
                on.product([&left, &right, &bias], sizes, Transposed::Neither),
                on.product([&left, &right, &Buffer::Absent], sizes, Transposed::Right),
                on.product([&left, &right, &Buffer::Absent], sizes, Transposed::Left),
            ]
        });
    }
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn sparse_and_selected_products() {
    let (mut rows, mut selection) = (SparseRows::default(), Selection::default());
    for row in 0..37_u32 {
        rows.push_row((0..row % 5).map(|at| ((row + at * at) % 9, at as f32 - 1.5)));
        selection.push_row((0..row % 6).map(|at| (row * 3 + at * at) % 9));
    }
    for bias in [0, 13] {
        compare_both_ways([11 * 13, bias], |on, x| on.sparse_linear(rows.clone(), x, 13));
    }
    let long = SparseRows::one_hot((0..70_001).map(|row| u32::from(row == 5)));
    compare_both_ways([2 * 3, 0], |on, x| on.sparse_linear(long.clone(), x, 3));
    compare_both_ways([37 * 13, 11 * 13, 11], |on, x| on.selected_linear(x, selection.clone(), 13));
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn arithmetic_and_copies() {
    for operator in [Operator::Add, Operator::Subtract, Operator::Multiply, Operator::Divide] {
        for period in [1, 13, 13 * 77] {
            compare(|on, x| vec![on.combine(operator, x.one(13 * 77), &x.one(period))]);
        }
    }
    let (from, to) = (Columns { width: 13, first: 3 }, Columns { width: 9, first: 2 });
    compare(|on, x| vec![on.copy_columns(&x.one(13 * 77), from, to, 5), on.log(&x.one(5001))]);
    for rows in [1, 4096, 4097] {
        compare(|on, x| vec![on.sum_rows(&x.one(rows * 3), 3)]);
    }
    // More workgroups than fit one dimension of a dispatch.
    compare_on(adapter(), &[Sort::Normal], |on, _| {
        vec![on.scale(on.upload((0..4_200_001).map(|it| it as f32).collect()), 0.3)]
    });
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn dropout_draws_the_streams_numbers() {
    for rate in [0.0, 0.1, 0.5, 0.999] {
        compare(|on, _| vec![on.dropout_mask(Stream::new(3, "dropout", 7), 10_003, rate, 1.25)]);
    }
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn activations_and_gates() {
    for function in Activation::ALL {
        compare_both_ways([5001], |on, [x]| on.activate(x, function));
    }
    compare_both_ways([1001; 2], |on, x| on.gated_silu(x));
    compare_both_ways([3 * 143, 3 * 143, 143], |on, x| on.gru_step(x, 11));
    compare_both_ways([1001, 1001, 7 * 11], |on, x| on.gated_sum(x, 11));
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn norms() {
    for [rows, groups, width] in [[1, 1, 1], [21, 1, 19], [21, 3, 64], [4099, 1, 3]] {
        let (size, own) = (rows * width, groups * width);
        compare_both_ways([size, own, own], |on, x| on.layer_norm(x, width));
        compare(|on, x| on.statistics(&x.one(size), width).into());
        for (own, rectify) in [(true, true), (true, false), (false, true)] {
            compare_both_ways([size, width, width], |on, x| {
                let statistics = on.statistics(&x[0], width);
                on.batch_norm(x, statistics.each_ref(), own, rectify)
            });
        }
    }
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn convolutions() {
    let few = [1, 2, 3, 4, 9].map(|dilation| [3, 5, 9, dilation, 9]);
    for [boards, inputs, outputs, dilation, bias] in
        few.into_iter().chain([[35, 2, 3, 1, 0], [67, 2, 3, 4, 0]])
    {
        compare_both_ways([boards * 64 * inputs, 9 * inputs * outputs, bias], |on, x| {
            on.convolve(x, Convolution { inputs, outputs, dilation })
        });
    }
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn spreads_and_summaries() {
    for channels in [1, 19] {
        compare_both_ways([3 * 64 * channels, 3 * 64 * 8, 33 * channels], |on, x| on.spread(x));
    }
    compare_both_ways([5 * 9 * 13], |on, [x]| on.summarise(x, 9, 13));
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn attention() {
    for (tokens, count, width, is_biased) in [(72, 2, 32, false), (13, 3, 6, true), (1, 1, 2, true)]
    {
        let (heads, size) = (Heads { tokens, count, width }, 3 * tokens * count * width);
        let bias = if is_biased { count * tokens * tokens } else { 0 };
        compare_both_ways([size, size, size, bias], |on, x| on.attend(x, heads, true));
        compare_both_ways([size], |on, [x]| on.rotate(x, Arc::new(Rotation::new(heads))));
    }
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn losses() {
    for [rows, width] in [[1, 1], [9, 21], [3, 1968], [4200, 9]] {
        let (size, targets) =
            (rows * width, Vec::from_iter((0..rows).map(|it| (it % width) as u32)));
        compare_both_ways([size], |on, [x]| on.softmax(x, width));
        compare(|on, x| {
            let [logits, other] = x.each([size; 2]);
            let softmax = on.cross_entropy(&logits, width, &targets, &x.values(rows));
            let binary = on.binary_cross_entropy(&logits, &x.values(size), &x.values(size));
            vec![softmax.0, softmax.1, binary.0, binary.1, on.dot(&logits, &other, 0.3)]
        });
    }
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn optimisers() {
    // Several spans, less than the lanes, no gradient, and state.
    const SIZES: [usize; 4] = [40_011, 3, 2, 5];
    let adam = Rule {
        lr: 0.1,
        betas: [0.9, 0.999],
        complements: [0.1, 0.001],
        mean_correction: 10.0,
        root_correction: 31.6,
        epsilon: 1e-8,
        coupled_decay: 0.01,
        decay: 0.0,
        clip: f32::INFINITY,
        trusts: false,
    };
    let adamw = Rule { coupled_decay: 0.0, decay: 0.01, clip: 0.5, ..adam };
    for rule in [adam, adamw, Rule { trusts: true, ..adamw }] {
        compare(|on, x| {
            let mut optimiser = on.optimiser(vec![SIZES[0], SIZES[1], SIZES[2], 0]);
            let zeros = || Vec::from(SIZES.map(|size| on.upload(vec![0.0; size])));
            let (mut tensors, mut results) = ([x.each(SIZES).into(), zeros(), zeros()], Vec::new());
            for step in 0..3 {
                for _ in 0..2 {
                    let mut shards = |size| vec![(x.one(size), 3.0), (x.one(size), 0.7)];
                    optimiser.add(vec![shards(SIZES[0]), shards(SIZES[1]), vec![], vec![]], &[]);
                }
                match step {
                    0 => results.extend(optimiser.take_sums()),
                    _ => results.push(optimiser.apply(&mut tensors, 7.4, &rule, &[])),
                }
            }
            results.into_iter().chain(tensors.into_iter().flatten()).collect()
        });
    }
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn a_sum_that_a_software_adapter_would_cut_short_is_refused() {
    let on: &'static Wgpu =
        Box::leak(Box::new(Wgpu::new(&adapter().device, adapter().forms, true)));
    let softmax = |width| catching(|| Ok(on.softmax(on.upload(vec![1.0; width]), width).0));
    let refusal = softmax(200_000).err().unwrap().to_string();
    assert!(refusal.contains("too long for a software adapter"), "{refusal}");
    let longest = on.read(&softmax(160_000).unwrap()).unwrap();
    assert!(longest.iter().all(|probability| *probability == 1.0 / 160_000.0));
}
