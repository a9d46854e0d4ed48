//! What every build can do, with or without burn: draw students, judge parameters, name devices.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::checkpoint::Checkpoint;
use arbiter_models::{Model, Student, Wiring, count_parameters, resolve_device};
use arbiter_testkit::Lab;
use serde_json::json;

use crate::fixtures::{Models, lab, positions};

#[test]
fn students_have_the_published_numbers_of_parameters() {
    let lab = lab();
    for (core, count) in [("gru", 206_833), ("circuit", 182_289), ("rewired", 182_289)] {
        let model =
            Model::read(lab.student(core, 17).path("checkpoint"), &arbiter_models::families())
                .unwrap();
        assert_eq!(count_parameters(&model.tensors()), count);
        assert_eq!(model.checkpoint.tensors.values().map(|t| t.values.len()).sum::<usize>(), count);
        let vocabulary = &model.checkpoint.header.vocabulary;
        assert_eq!(vocabulary["moves"].as_array().unwrap().len(), 1968);
        let published = "0f3d8ae00e01f531b6bf366fdada38feff7bbc6ce3b6a1e19c31e5016c963833";
        assert_eq!(vocabulary["sha256"], published);
    }
}

#[test]
fn within_a_seed_the_arms_start_from_the_same_encoder_and_heads() {
    let lab = lab();
    let tensors = |core, seed| lab.student(core, seed).checkpoint("checkpoint").tensors;
    let (gru, circuit, other) = (tensors("gru", 17), tensors("circuit", 17), tensors("gru", 29));
    for path in ["encoder.weight", "encoder.bias", "policy.weight", "value.weight", "value.bias"] {
        assert!(gru[path] == circuit[path] && gru[path] != other[path], "{path}");
    }
    let magnitudes = &circuit["circuit.magnitude"].values;
    let mean = magnitudes.iter().sum::<f32>() / 352.0;
    let deviation =
        (magnitudes.iter().map(|m| (m - mean) * (m - mean)).sum::<f32>() / 352.0).sqrt();
    assert!((mean + 1.0).abs() < 0.02 && (deviation - 0.1).abs() < 0.02, "{mean} {deviation}");
}

fn edges(lab: &Lab, core: &str, seed: u64) -> Vec<[usize; 2]> {
    match Model::read(lab.student(core, seed).path("checkpoint"), &arbiter_models::families())
        .unwrap()
        .architecture()
    {
        Some(Student::Circuit(wiring) | Student::Rewired(wiring)) => wiring.edges().to_vec(),
        other => panic!("{other:?} has no edges"),
    }
}

#[test]
fn the_circuit_is_layered_whatever_the_seed_of_its_weights() {
    let lab = lab();
    let circuit = edges(&lab, "circuit", 17);
    assert_eq!(circuit, edges(&lab, "circuit", 29));
    let layer = |unit| [16, 40, 56].iter().filter(|first| unit >= **first).count();
    let mut counts = BTreeMap::new();
    for [source, target] in circuit {
        assert_ne!(source, target);
        *counts.entry((layer(source), layer(target))).or_insert(0) += 1;
    }
    assert_eq!(counts, [((0, 1), 128), ((1, 2), 96), ((2, 2), 64), ((2, 3), 64)].into());
}

#[test]
fn rewiring_moves_most_edges_and_keeps_signed_degrees() {
    let lab = lab();
    let (circuit, rewired) = (edges(&lab, "circuit", 17), edges(&lab, "rewired", 17));
    let degrees = |edges: &[[usize; 2]]| {
        let mut degrees = [[[0; 64]; 2]; 2];
        for [source, target] in edges {
            let by_end = &mut degrees[usize::from(Wiring::inhibits(*source))];
            by_end[0][*source] += 1;
            by_end[1][*target] += 1;
        }
        degrees
    };
    assert_eq!(degrees(&circuit), degrees(&rewired));
    assert_eq!(BTreeSet::from_iter(&rewired).len(), 352);
    assert!(rewired.iter().all(|[source, target]| source != target));
    assert!(rewired.iter().filter(|edge| circuit.contains(edge)).count() < 352 / 4);
}

#[test]
fn each_fault_of_a_checkpoint_is_named() {
    type Edit = fn(&mut Checkpoint);
    let edits: [(Edit, &str); 8] = [
        (|c| drop(c.tensors.remove("value.bias")), "lacks the tensor `value.bias`"),
        (|c| c.tensors.get_mut("value.weight").unwrap().shape = vec![64], "in the shape [64], not"),
        (|c| drop(c.tensors.insert("x".into(), c.tensors["value.bias"].clone())), "undeclared"),
        (|c| c.tensors.get_mut("policy.bias").unwrap().values[9] = f32::NAN, "not finite"),
        (|c| c.header.step = 1, "is from step 1, not 0"),
        (|c| c.header.lineage = arbiter_artifacts::Digest::of(b"other"), "comes from another node"),
        (|c| c.header.vocabulary["moves"][0] = "e2e4".into(), "another vocabulary"),
        (|c| c.header.architecture["edges"][0][1] = 63.into(), "another architecture"),
    ];
    let lab = lab();
    for (edit, expected) in edits {
        let node = lab.student("circuit", 1);
        node.edit_checkpoint("checkpoint", edit);
        let broken = node.violations();
        assert!(broken.len() == 1 && broken[0].contains(expected), "{broken:?}");
    }
}

#[test]
fn a_header_with_an_impossible_circuit_is_refused() {
    let lab = lab();
    for edges in [json!([[0, 64]]), json!([[0, 1], [0, 1]]), json!([])] {
        let node = lab.student("circuit", 1);
        node.edit_checkpoint("checkpoint", |c| c.header.architecture["edges"] = edges);
        let error = Model::read(node.path("checkpoint"), &arbiter_models::families())
            .unwrap_err()
            .to_string();
        assert!(error.contains("distinct edges between the units 0 to 63"), "{error}");
    }
}

#[test]
fn wrong_training_parameters_are_found_before_anything_runs() {
    for (params, expected) in [
        (json!({}), "needs a budget"),
        (json!({ "epochs": 1, "steps": 1 }), "are both given"),
        (json!({ "steps": 0 }), "`steps` must be from 1"),
        (json!({ "steps": 1, "batch": 0 }), "`batch` must be from 1"),
        (json!({ "steps": 1, "shards": 0 }), "`shards` must be from 1"),
        (json!({ "steps": 1, "lr": 0 }), "`lr` must be a positive"),
        (json!({ "steps": 1, "lr": 1e39 }), "`lr` must be a positive"),
        (json!({ "steps": 1, "clip": -1 }), "`clip` must be a positive"),
        (json!({ "steps": 1, "betas": [0.9, 1] }), "`betas.1` must be from 0"),
        (json!({ "steps": 1, "validate_every": 0 }), "`validate_every` must be from 1"),
        (json!({ "steps": 1, "shuffle_rows": 32 }), "more rows than `shuffle_rows`"),
        (json!({ "steps": 9, "keep": [2, 2] }), "in rising order"),
        (json!({ "steps": 9, "keep": [0] }), "from 1 up"),
        (json!({ "steps": 9, "keep": [10] }), "training ends at step 9"),
        (json!({ "steps": 1, "optimizer": "sgd" }), "`adam`, `adamw`, `lamb`"),
    ] {
        let problems = lab().configure("train", params).err().unwrap();
        assert!(problems.len() == 1 && problems[0].message.contains(expected), "{problems:?}");
    }
}

#[test]
fn an_absent_device_is_an_error_and_never_a_fall_back() {
    assert_eq!(resolve_device("cpu").unwrap().backend, "flex");
    for name in ["cuda", "wgpu:", "wgpu:-1", "CPU", ""] {
        let error = resolve_device(name).unwrap_err();
        assert_eq!(error.to_string(), format!("there is no device `{name}`"));
    }
    let expected = if cfg!(feature = "gpu") { "is absent" } else { "needs the `gpu` feature" };
    assert!(resolve_device("wgpu:999").unwrap_err().to_string().contains(expected));

    let lab = lab();
    let (model, data) = (lab.student("gru", 1), lab.labelled(&positions(4, 1)));
    for node in [lab.training(&model, &data, json!({ "steps": 1 })), lab.prediction(&model, &data)]
    {
        let failure = node.with(|context| context.device = "wgpu:999".to_owned()).failure();
        let expected =
            if cfg!(feature = "models") { expected } else { "lacks the `models` feature" };
        assert!(failure.contains(expected), "{failure}");
    }
}
