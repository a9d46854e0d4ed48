//! Convolutions against their definition, in double precision.

use arbiter_kernels::convolution::Convolution;

use crate::{bits, values};

/// The output, and the gradients for the input and the weight.
fn by_definition(
    sizes: Convolution,
    input: &[f32],
    weight: &[f32],
    gradient: &[f32],
) -> [Vec<f64>; 3] {
    let Convolution { inputs, outputs, dilation } = sizes;
    let [mut output, mut for_input, mut for_weight] =
        [gradient, input, weight].map(|like| vec![0.0; like.len()]);
    for (square, tap) in
        (0..input.len() / inputs).flat_map(|square| (0..9).map(move |tap| (square, tap)))
    {
        let rank = (square / 8 % 8 + tap / 3 * dilation).wrapping_sub(dilation);
        let file = (square % 8 + tap % 3 * dilation).wrapping_sub(dilation);
        if rank >= 8 || file >= 8 {
            continue;
        }
        for (from, to) in (0..inputs * outputs).map(|pair| (pair / outputs, pair % outputs)) {
            let read = (square / 64 * 64 + rank * 8 + file) * inputs + from;
            let (by, written) = ((tap * inputs + from) * outputs + to, square * outputs + to);
            output[written] += f64::from(input[read]) * f64::from(weight[by]);
            for_input[read] += f64::from(gradient[written]) * f64::from(weight[by]);
            for_weight[by] += f64::from(gradient[written]) * f64::from(input[read]);
        }
    }
    [output, for_input, for_weight]
}

#[test]
fn every_dilation_is_right_to_five_digits() {
    for (boards, inputs, outputs) in [(1, 1, 1), (3, 24, 9), (35, 5, 16)] {
        for dilation in [1, 2, 3, 4, 7, 8, 512] {
            let sizes = Convolution { inputs, outputs, dilation };
            let (input, weight) =
                (values(boards * 64 * inputs, 1), values(9 * inputs * outputs, 2));
            let gradient = values(boards * 64 * outputs, 3);
            let [for_input, for_weight] = sizes.backward(&gradient, &input, &weight);
            let ours = [sizes.forward(&input, &weight, &[]), for_input, for_weight];
            for (ours, exact) in ours.iter().zip(by_definition(sizes, &input, &weight, &gradient)) {
                assert_eq!(ours.len(), exact.len());
                let largest = exact.iter().fold(0.0, |largest, value| value.abs().max(largest));
                let close =
                    |(&ours, exact): (&f32, &f64)| (f64::from(ours) - exact).abs() < 1e-5 * largest;
                assert!(ours.iter().zip(&exact).all(close), "{sizes:?}");
            }
        }
    }
}

#[test]
fn a_board_does_not_depend_on_its_company() {
    for dilation in [1, 2, 4] {
        let sizes = Convolution { inputs: 6, outputs: 10, dilation };
        let (input, weight, bias) = (values(40 * 64 * 6, 1), values(9 * 60, 2), values(10, 3));
        let alone: Vec<f32> =
            input.chunks(64 * 6).flat_map(|board| sizes.forward(board, &weight, &bias)).collect();
        assert!(bits(&alone) == bits(&sizes.forward(&input, &weight, &bias)));
    }
}
