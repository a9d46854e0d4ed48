//! Each vector form that this processor has gives the bits of the portable form, in every kernel.

use arbiter_kernels::activation::{self, Activation};
use arbiter_kernels::attention::{Heads, Rotation};
use arbiter_kernels::batch_norm::{self, Normalisation};
use arbiter_kernels::convolution::Convolution;
use arbiter_kernels::matrix::{Matrix, product};
use arbiter_kernels::sparse::{Selection, SparseRows};
use arbiter_kernels::{Instructions, gru, layer_norm, loss, rows, spread, summary};

use crate::{bits, values};

const ROWS: usize = 128;

fn everything(width: usize) -> Vec<Vec<f32>> {
    let [x, y, z] = [1, 2, 3].map(|seed| values(ROWS * width, seed));
    let [scale, shift] = [4, 5].map(|seed| values(width, seed));
    let large: Vec<f32> = x.iter().map(|value| 100.0 * value).collect();
    let mut results = vec![
        product(Matrix::new(&x, width), Matrix::new(&y, width).transposed(), &[]),
        product(Matrix::new(&x, width).transposed(), Matrix::new(&y, width), &shift),
        activation::gated_silu(&x, &y),
        rows::gated_sum(&x, &y, &scale, width),
        loss::softmax_backward(&y, &loss::softmax(&large, width), width),
    ];
    for function in [
        Activation::Relu,
        Activation::Sigmoid,
        Activation::Silu,
        Activation::Softplus,
        Activation::Tanh,
    ] {
        results.extend([function.forward(&x), function.forward(&large), function.backward(&y, &x)]);
    }
    results.extend(activation::gated_silu_backward(&z, &x, &y));
    results.extend(rows::gated_sum_backward(&z, &y, &scale, width));

    let (normal, moments) = layer_norm::forward(&x, &scale, &shift, width, 1e-5);
    results.extend(layer_norm::backward(&normal, &x, &scale, &moments, width));
    let [mean, variance] = batch_norm::statistics(&x, width);
    let normalisation = Normalisation::new([&mean, &variance], [&scale, &shift], 1e-5, true);
    results.extend(normalisation.backward(&normalisation.forward(&x), &x, true));

    for dilation in [1, 2, 3] {
        let (sizes, weight) =
            (Convolution { inputs: width, outputs: width, dilation }, values(9 * width * width, 6));
        results.extend(sizes.backward(&sizes.forward(&x, &weight, &shift), &x, &weight));
    }

    let (gates, reach) = (values(ROWS * spread::GATES, 8), values(33 * width, 9));
    results.extend(spread::backward(&spread::forward(&x, &gates, &reach), &x, &gates, &reach));
    results.push(summary::backward(&summary::forward(&x, 32, width), &x, 32, width));

    let (heads, bias) = (Heads { tokens: 32, count: 2, width: width / 2 }, values(2 * 32 * 32, 7));
    let (mixed, probabilities) =
        heads.attend([&Rotation::new(heads).turn(&x, false), &y, &z], &bias, true);
    results.extend(heads.attend_backward(&mixed, [&x, &y, &z], &probabilities, true));

    let cell = [&x[..6 * width], &y[..6 * width], &z[..2 * width]];
    results.extend(gru::step_backward(&gru::step(cell, width), cell, width));

    let (mut sparse, mut selection) = (SparseRows::default(), Selection::default());
    sparse.push_row([(3, 0.3), (90, -1.7)]);
    results.push(sparse.product_backward(&sparse.product(&x, &shift, width), ROWS, width));
    selection.push_row([5, 77, 2]);
    let selected = selection.product(&scale, &x, &y[..ROWS], width);
    results.extend(selection.product_backward(&selected, &scale, &x, width));

    let losses = [
        loss::cross_entropy(&x, width, &[3; ROWS], &y[..ROWS]),
        loss::binary_cross_entropy(&x, &y, &z),
        (loss::dot(&x, &y, 0.3), Vec::new()),
    ];
    results.extend(losses.into_iter().flat_map(|(loss, gradient)| [vec![loss], gradient]));
    results
}

#[test]
fn vector_instructions_change_no_bit() {
    for width in [4, 20, 32, 76] {
        let portable = Instructions::Portable.run(|| everything(width));
        for form in Instructions::available().skip(1) {
            let found = form.run(|| {
                assert_eq!(Instructions::chosen(), form);
                everything(width)
            });
            for (index, (portable, found)) in portable.iter().zip(found).enumerate() {
                assert!(bits(portable) == bits(&found), "{form:?}: result {index}, width {width}");
            }
        }
    }
}

/// Otherwise a form could be lost, and the tests of it with it, and nothing would fail.
#[test]
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn every_form_that_the_system_lists_is_available_and_the_widest_is_chosen() {
    let info = std::fs::read_to_string("/proc/cpuinfo").unwrap();
    let has =
        |flags: [&str; 2]| flags.iter().all(|it| info.split_whitespace().any(|word| word == *it));
    let mut expected = vec![Instructions::Portable];
    expected.extend(has(["avx2", "fma"]).then_some(Instructions::Avx2));
    expected.extend(has(["avx512f", "avx512dq"]).then_some(Instructions::Avx512));
    assert_eq!(Vec::from_iter(Instructions::available()), expected);
    assert_eq!(Some(&Instructions::chosen()), expected.last());
}
