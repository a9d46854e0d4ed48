//! The metric functions, against hand calculations.

use arbiter_scores::metrics::{Curve, Errors};
use proptest::prelude::*;

use crate::fixtures::near;

#[test]
fn a_curve_takes_ties_together() {
    let curve = Curve::new([(0.1, false), (0.5, true), (0.5, false), (0.9, true), (0.2, true)]);
    near(curve.roc_auc(), 4.5 / 6.0);
    near(curve.average_precision(), (1.0 + 2.0 / 3.0 + 3.0 / 4.0) / 3.0);
    let best = curve.best_f1_above(0.0).unwrap();
    assert_eq!((curve.points().len(), best.threshold, best.counts.f1()), (4, 0.2, 6.0 / 7.0));
    let negative = Curve::new([(0.3, false)]);
    assert!(negative.roc_auc().is_nan() && negative.average_precision().is_nan());
}

#[test]
fn a_constant_truth_has_no_r2_even_where_its_mean_would_round() {
    let errors = Errors::of(&[(0.1, 0.0), (0.1, 0.2), (0.1, 0.4)]);
    assert!(errors.r2.is_nan() && errors.pearson.is_nan() && errors.explained_variance.is_nan());
    near(errors.mape, 5.0 / 3.0);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_roc_area_is_the_share_of_pairs_in_the_right_order(
        positives in prop::collection::vec(0..5_u8, 1..12),
        negatives in prop::collection::vec(0..5_u8, 1..12),
    ) {
        let pairs = positives.iter().flat_map(|yes| negatives.iter().map(move |no| yes.cmp(no)));
        let halves: i32 = pairs.map(|order| order as i32 + 1).sum();
        let rows = positives.iter().map(|it| (it, true)).chain(negatives.iter().map(|it| (it, false)));
        let curve = Curve::new(rows.map(|(score, yes)| (f64::from(*score), yes)));
        near(curve.roc_auc(), f64::from(halves) / (2 * positives.len() * negatives.len()) as f64);
    }
}
