//! Elementary functions and losses against `libm` in double precision.

use arbiter_kernels::activation::Activation;
use arbiter_kernels::loss::{binary_cross_entropy, cross_entropy, softmax};

const ALL: [Activation; 5] = [
    Activation::Relu,
    Activation::Sigmoid,
    Activation::Silu,
    Activation::Softplus,
    Activation::Tanh,
];

fn exact(function: Activation, x: f64) -> f64 {
    match function {
        Activation::Relu => x.max(0.0),
        Activation::Sigmoid => 1.0 / (1.0 + libm::exp(-x)),
        Activation::Silu => x / (1.0 + libm::exp(-x)),
        Activation::Softplus => libm::log1p(libm::exp(x)),
        Activation::Tanh => libm::tanh(x),
    }
}

#[test]
fn activations_are_right_to_a_few_units_in_the_last_place() {
    let wide = (-80_000..=80_000).map(|step| step as f32 / 1000.0);
    let input: Vec<f32> = wide.chain([1e-20, -1e-7, 3e-5]).collect();
    for function in ALL {
        for (&x, y) in input.iter().zip(function.forward(&input)) {
            let exact = exact(function, x.into());
            assert!(
                (f64::from(y) - exact).abs() <= 4e-7 * exact.abs(),
                "{function:?}({x}) = {y}, not {exact}"
            );
        }
    }
}

#[test]
fn huge_inputs_saturate() {
    let input = [-1e30, -200.0, 200.0, 1e30];
    assert_eq!(Activation::Tanh.forward(&input), [-1.0, -1.0, 1.0, 1.0]);
    assert_eq!(Activation::Softplus.forward(&input), [0.0, 0.0, 200.0, 1e30]);
    assert_eq!(Activation::Sigmoid.forward(&input), [0.0, 0.0, 1.0, 1.0]);
    assert_eq!(Activation::Silu.forward(&input), [0.0, 0.0, 200.0, 1e30]);
}

#[test]
fn a_nan_is_never_hidden() {
    for function in ALL {
        assert!(function.forward(&[f32::NAN])[0].is_nan(), "{function:?}");
    }
    for place in 0..11 {
        let mut logits = [0.0; 11];
        logits[place] = f32::NAN;
        assert!(cross_entropy(&logits, 11, &[3], &[1.0]).0.is_nan());
    }
}

#[test]
fn softmax_ignores_a_shift_and_gives_masked_classes_nothing() {
    assert_eq!(
        softmax(&[1e4, -1e30, 1e4, -5e3, f32::NEG_INFINITY, -5e3], 3),
        [0.5, 0.0, 0.5, 0.5, 0.0, 0.5]
    );
}

#[test]
fn even_odds_cost_the_logarithm_of_the_classes() {
    let (loss, gradient) = cross_entropy(&[7.0; 8], 4, &[2, 0], &[2.0, 0.0]);
    assert!((loss - 4.0 * std::f32::consts::LN_2).abs() < 1e-6);
    assert_eq!(gradient, [0.5, 0.5, -1.5, 0.5, 0.0, 0.0, 0.0, 0.0]);

    let (loss, gradient) = binary_cross_entropy(&[0.0; 3], &[1.0, 0.0, 1.0], &[1.0, 2.0, 0.0]);
    assert!((loss - 3.0 * std::f32::consts::LN_2).abs() < 1e-6);
    assert_eq!(gradient, [-0.5, 1.0, 0.0]);
}
