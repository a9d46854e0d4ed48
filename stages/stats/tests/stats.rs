//! The shared statistics, against hand calculations and published figures.

use arbiter_stats::{Groups, Summation, mean, median, proportion, quantile, student_quantile, sum};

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
fn a_proportion_has_the_interval_of_clopper_and_pearson() {
    // From SciPy's `binomtest(part, whole).proportion_ci()`.
    for (part, whole, low, high) in [
        (0, 20, 0.000000000, 0.168433471),
        (12, 12, 0.735351531, 1.000000000),
        (1, 1, 0.025000000, 1.000000000),
        (3, 10, 0.066739511, 0.652452850),
        (962, 1_000, 0.948212896, 0.972971184),
        (2, 1_000_000, 0.000000242, 0.000007225),
        (400_000, 1_000_000, 0.399039608, 0.400960971),
    ] {
        let ends = proportion("it", part, whole).interval.unwrap();
        assert!((ends.0 - low).abs() < 1e-8 && (ends.1 - high).abs() < 1e-8, "{part}: {ends:?}");
    }
    assert_eq!(proportion("nothing", 0, 0).interval, None);
}

#[test]
fn students_quantiles_are_those_of_the_tables() {
    for (degrees, t) in [(1.0, 12.706), (9.0, 2.262), (120.0, 1.980), (2e7, 1.960)] {
        assert!((student_quantile(0.95, degrees) - t).abs() < 5e-4, "{degrees}");
    }
}

#[test]
fn rows_that_share_a_value_in_any_column_are_one_group() {
    let groups = Groups::sharing(6, &[vec![0, 1, 0, 2, 3, 3], vec![0, 1, 2, 3, 4, 2]]);
    let rows: Vec<Vec<usize>> = groups.iter().map(Iterator::collect).collect();
    assert_eq!(rows, [vec![0, 2, 4, 5], vec![1], vec![3]]);
    assert_eq!(groups.effective_count(), 2.0);
}
