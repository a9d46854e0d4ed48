//! Assertions that tests of kinds share.

use arbiter_stage::StageError;

/// Demands that `message` holds `words`.
#[track_caller]
pub fn assert_says(message: &str, words: &str) {
    assert!(message.contains(words), "expected {words:?} in {message:?}");
}

/// Demands an error whose message and hint hold all of `words`.
#[track_caller]
pub fn refused<T>(outcome: Result<T, impl Into<StageError>>, words: &[&str]) {
    let error: StageError = outcome.err().expect("it was accepted").into();
    let text = format!("{error} / {}", error.hint().unwrap_or_default());
    for words in words {
        assert_says(&text, words);
    }
}

/// Demands a defined value that is less than `tolerance` from `expected`.
#[track_caller]
pub fn assert_near(value: impl Into<Option<f64>>, expected: f64, tolerance: f64) {
    let value = value.into().expect("it is undefined");
    assert!((value - expected).abs() < tolerance, "{value} is not {expected}");
}

/// Demands as many values as are expected, each within `tolerance`.
#[track_caller]
pub fn assert_close(found: &[f32], expected: &[f64], tolerance: f64) {
    let close = |(found, expected): (&f32, &f64)| (f64::from(*found) - expected).abs() <= tolerance;
    let all_close = found.len() == expected.len() && found.iter().zip(expected).all(close);
    assert!(all_close, "{found:?} is not {expected:?}");
}
