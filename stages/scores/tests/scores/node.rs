//! Runs one kind on text files.

use arbiter_artifacts::table::Table;
use arbiter_artifacts::{Coordinate, Digest};
use arbiter_stage::{Context, Kind, Stage};
use serde_json::Value;

/// A port, the axes as a JSON object, and the file's text.
pub type File<'a> = (&'a str, Value, String);

/// The kind's one output, or its problems or error with the hint.
pub fn run<S: Stage>(params: Value, files: &[File]) -> Result<Table, String> {
    let stage = Kind::of::<S>().configure(&serde_json::from_value(params).unwrap());
    let stage = stage.map_err(|problems| format!("{problems:?}"))?;
    let folder = tempfile::tempdir().unwrap();
    let mut context = Context::new(Digest::of(b"")).writing(&stage.ports(), folder.path());
    for (index, (port, axes, text)) in files.iter().enumerate() {
        let path = folder.path().join(index.to_string());
        std::fs::write(&path, text).unwrap();
        let axes = axes.as_object().cloned().unwrap_or_default().into_iter();
        context = context.reading(
            port,
            path,
            axes.map(|(name, value)| Coordinate { name, value }).collect(),
        );
    }
    stage
        .run(&context)
        .map_err(|error| format!("{error} / {}", error.hint().unwrap_or_default()))?;
    Ok(Table::read(context.outputs.values().next().unwrap()).unwrap())
}

#[track_caller]
pub fn says<T: std::fmt::Debug>(outcome: Result<T, String>, words: &str) {
    let message = outcome.unwrap_err();
    assert!(message.contains(words), "{message}");
}

#[track_caller]
pub fn near(value: impl Into<Option<f64>>, expected: f64) {
    let value = value.into().expect("it is undefined");
    assert!((value - expected).abs() < 1e-12, "{value} is not {expected}");
}
