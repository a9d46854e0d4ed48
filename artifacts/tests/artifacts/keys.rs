//! The bytes that a key hashes are specified, and recipes that differ never share them.

use std::collections::BTreeSet;

use arbiter_artifacts::{Artifact, Digest, Recipe};
use serde_json::{Value, json};

fn recipe(changes: Value) -> Recipe {
    let mut recipe = json!({ "kind": "k", "code": "00".repeat(32), "params": {} });
    recipe.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    serde_json::from_value(recipe).unwrap()
}

#[test]
fn a_digest_is_blake3_as_its_test_vectors_give_it() {
    let empty = "af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262";
    assert_eq!(Digest::of(b"").to_string(), empty);
    assert!(empty.to_uppercase().parse::<Digest>().is_err());
    let bytes: Vec<u8> = (0..700_001).map(|at| (at % 251) as u8).collect();
    let mut copy = Vec::new();
    assert_eq!(Digest::of_copy(&bytes[..], &mut copy).unwrap(), (Digest::of(&bytes), 700_001));
    assert_eq!(copy, bytes);
}

#[test]
fn a_key_hashes_the_specified_bytes() {
    let count = |tag: u8, count: u8| vec![tag, count, 0, 0, 0, 0, 0, 0, 0];
    let text = |text: &str| [count(b's', text.len() as u8), text.into()].concat();
    let bytes = [
        [text("arbiter key 1"), count(b'l', 3)].concat(),
        [text("kind"), text(""), text("k")].concat(),
        [text("code"), text(""), text(&"0".repeat(64))].concat(),
        [text("param"), text("p"), count(b'm', 2)].concat(),
        [text("a"), count(b'l', 3), b"ntf".into()].concat(),
        [
            text("b"),
            count(b'l', 2),
            b"i\xfe".into(),
            vec![0xff; 15],
            b"d\0\0\0\0\0\0\xe0\x3f".into(),
        ]
        .concat(),
    ];
    let key =
        recipe(json!({ "params": { "p": { "b": [-2, 0.5], "a": [null, true, false] } } })).key();
    assert_eq!(key.to_string(), Digest::of(&bytes.concat()).to_string());
    assert_eq!(key.to_string(), "3677d5c2e184598ea369b69e73d5d3af174f6d5399155d831208791feb671d4b");
}

#[test]
fn recipes_that_nearly_collide_have_distinct_keys_and_an_explanation() {
    let file = json!(Artifact::of(b"x"));
    let with_form = |form: &str| json!({ "digest": file["digest"], "size": 1, "form": form });
    let gathered = |name: &str, value: Value| json!([{ "axes": [{ "name": name, "value": value }], "artifact": file }]);
    let values = [
        json!(1),
        json!(1.0),
        json!("1"),
        json!([1]),
        json!(0.0),
        json!(-0.0),
        json!(null),
        json!(""),
        json!([]),
        json!({}),
        json!(["ab", "c"]),
        json!(["a", "bc"]),
        json!([["a"], "b"]),
        json!([["a", "b"]]),
        json!({ "a": "b" }),
        json!(["a", "b"]),
        json!(u64::MAX),
        json!(-1),
    ];
    let others = [
        json!({}),
        json!({ "kind": "k2" }),
        json!({ "axes": { "p": 1 } }),
        json!({ "backend": "" }),
        json!({ "outside": { "p": file["digest"] } }),
        json!({ "params": { "p": file } }),
        json!({ "inputs": { "p": file } }),
        json!({ "inputs": { "q": file } }),
        json!({ "inputs": { "p": with_form("folder") } }),
        json!({ "inputs": { "p": with_form("executable") } }),
        json!({ "inputs": { "p": gathered("seed", json!(1)) } }),
        json!({ "inputs": { "p": gathered("seed", json!(2)) } }),
        json!({ "inputs": { "p": gathered("fold", json!(1)) } }),
    ];
    let recipes: Vec<Recipe> =
        values.iter().map(|p| json!({ "params": { "p": p } })).chain(others).map(recipe).collect();
    assert_eq!(recipes.iter().map(Recipe::key).collect::<BTreeSet<_>>().len(), recipes.len());
    for one in &recipes {
        for other in &recipes {
            assert_eq!(one.changes_since(other).is_empty(), one.key() == other.key());
        }
    }
}

#[test]
fn a_lineage_follows_parameters_and_ignores_code_and_backend() {
    let plain = recipe(json!({})).lineage();
    assert_eq!(recipe(json!({ "code": "11".repeat(32), "backend": "wgpu" })).lineage(), plain);
    assert_ne!(recipe(json!({ "params": { "seed": 1 } })).lineage(), plain);
}
