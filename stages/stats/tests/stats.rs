//! The shared statistics, against hand calculations and published figures.

use arbiter_stats::{Summation, mean, median, proportion, quantile, sum};

#[test]
fn sums_lose_nothing_to_a_large_term() {
    assert_eq!(sum([1.0, 1e100, 1.0, -1e100]), 2.0);
    assert_eq!(mean(&[1.0, 1e100, 1.0, -1e100]), 0.5);
    assert!(mean(&[]).is_nan());
}

#[test]
fn each_summation_keeps_its_own_rounding() {
    let tenths = |summation: Summation, count| summation.mean(std::iter::repeat_n(0.1, count));
    assert_eq!(tenths(Summation::Compensated, 10), 0.1);
    assert_eq!(tenths(Summation::Plain, 10), 0.099_999_999_999_999_99);
    assert_eq!(tenths(Summation::Compensated, 3), 0.100_000_000_000_000_02);
    assert_eq!(tenths(Summation::Scaled, 3), 0.1);
    assert_eq!(Summation::Scaled.mean([f64::MAX, f64::MAX / 2.0].into_iter()), 0.75 * f64::MAX);
}

#[test]
fn quantiles_interpolate_between_neighbours() {
    assert_eq!(quantile(&mut [40.0, 10.0, 30.0, 20.0], 0.25), 17.5);
    assert_eq!(median(&mut [40.0, 10.0, 30.0, 20.0]), 25.0);
    assert_eq!(median(&mut [3.0, 9.0, 1.0]), 3.0);
    assert!(median(&mut []).is_nan() && quantile(&mut [], 0.5).is_nan());
}

#[test]
fn a_proportion_of_none_still_has_an_interval() {
    // With no successes, Wilson's upper end is z² / (n + z²), and z² is 3.8415.
    let (low, high) = proportion("none", 0, 20).interval.unwrap();
    assert!(low == 0.0 && (high - 3.8415 / 23.8415).abs() < 1e-5);
    assert_eq!(proportion("nothing", 0, 0).value, None);
}
