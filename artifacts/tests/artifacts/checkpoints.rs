//! Checkpoints come back as they were written, and no damage to one panics.

use std::fs;

use arbiter_artifacts::Digest;
use arbiter_artifacts::checkpoint::{Checkpoint, Header, Tensor};
use serde_json::{Value, json};

fn checkpoint(architecture: Value) -> Checkpoint {
    let header = Header {
        untrained: Vec::new(),
        format: 1,
        architecture,
        vocabulary: json!(["a"]),
        lineage: Digest::of(b""),
        step: 3,
    };
    let tensor = Tensor { shape: vec![2, 1], values: vec![1.5, -2.0] };
    Checkpoint { header, tensors: [("layer.weight".to_owned(), tensor)].into() }
}

#[test]
fn equal_checkpoints_give_equal_bytes_and_read_back() {
    let folder = tempfile::tempdir().unwrap();
    let [one, other] = ["one", "other"].map(|name| folder.path().join(name));
    checkpoint(json!({ "width": 2, "depth": 1 })).write(&one).unwrap();
    checkpoint(json!({ "depth": 1, "width": 2 })).write(&other).unwrap();
    assert_eq!(fs::read(&one).unwrap(), fs::read(&other).unwrap());
    assert_eq!(Checkpoint::read(&one).unwrap(), checkpoint(json!({ "width": 2, "depth": 1 })));
}

#[test]
fn a_cut_short_checkpoint_or_a_huge_header_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("checkpoint");
    checkpoint(json!({})).write(&path).unwrap();
    let bytes = fs::read(&path).unwrap();
    for length in 0..bytes.len() {
        fs::write(&path, &bytes[..length]).unwrap();
        assert!(Checkpoint::read(&path).is_err(), "{length} bytes");
    }
    fs::write(&path, u64::MAX.to_le_bytes()).unwrap();
    assert!(Checkpoint::read(&path).unwrap_err().to_string().contains("limit of 8 MiB"));
}
