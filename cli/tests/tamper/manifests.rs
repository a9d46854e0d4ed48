//! Manifests that are not their plan's, with the documents and `B3SUMS` rewritten to match.

use std::fs;

use arbiter_artifacts::{Artifact, Digest, PortType, Read};
use serde_json::json;

use crate::forger::Downstream;
use crate::lab::{Lab, assert_says};

#[test]
fn a_key_that_is_not_its_recipes() {
    let lab = Lab::houses();
    lab.edit_node("split", |node| node.recipe.code = Digest::of(b"reviewed code"));
    lab.rewrite_documents();
    lab.assert_caught("bytes", &["key split"]);
}

#[test]
fn an_output_replaced_without_its_readers_knowing() {
    let (lab, file) = (Lab::houses(), "outputs/questions/file");
    lab.write(file, "id,size\n");
    lab.edit_node("questions", |node| {
        node.outputs.get_mut("file").unwrap().artifact = Artifact::of(&lab.read(file))
    });
    lab.rewrite_documents();
    lab.assert_caught("bytes", &[&format!("edge {file}")]);
}

#[test]
fn a_gate_loosened_in_the_manifest_and_not_in_the_plan() {
    let lab = Lab::houses();
    lab.edit_node("verdict", |node| {
        node.recipe.params.get_mut("criteria").unwrap()[0]["at_most"] = json!(9.0)
    });
    lab.rewrite_hashes(Downstream::Rerun);
    assert_says(&lab.assert_caught("bytes", &["plan verdict"]), "criteria changed");
}

#[test]
fn a_plan_that_shows_a_stricter_gate_than_was_run() {
    let lab = Lab::houses();
    lab.replace("plan.yaml", "\"${limit}\"", "0.1");
    lab.rewrite_hashes(Downstream::Left);
    lab.assert_caught("bytes", &["plan verdict"]);
}

#[test]
fn a_plan_that_shows_another_command_than_was_run() {
    let lab = Lab::houses();
    lab.replace("plan.yaml", "10 * size", "11 * size");
    lab.rewrite_hashes(Downstream::Left);
    lab.assert_caught("bytes", &["plan fit[seed=1]"]);
}

#[test]
fn a_param_left_out_of_the_manifest() {
    let lab = Lab::houses();
    lab.edit_manifest(|manifest| manifest.params.clear());
    lab.rewrite_documents();
    assert_says(&lab.assert_caught("bytes", &["plan manifest.json"]), "limit");
}

/// Takes the third seed out of every gather.
fn stop_gathering_the_worst_seed(lab: &Lab) {
    for name in ["verdict", "results", "seeds"] {
        lab.edit_node(name, |node| {
            node.reads.get_mut("scores").unwrap().pop();
            let Some(Read::Gathered(items)) = node.recipe.inputs.get_mut("scores") else {
                panic!()
            };
            items.pop();
        });
    }
}

#[test]
fn the_worst_seed_dropped_from_the_manifest() {
    let lab = Lab::houses();
    stop_gathering_the_worst_seed(&lab);
    lab.edit_manifest(|manifest| manifest.nodes.retain(|node| !node.name.ends_with("[seed=3]")));
    for stage in ["fit", "score"] {
        fs::remove_dir_all(lab.file(&format!("outputs/{stage}/seed=3"))).unwrap();
    }
    lab.rewrite_hashes(Downstream::Rerun);
    assert_says(&lab.assert_caught("bytes", &["plan manifest.json"]), "fit[seed=3]");
}

#[test]
fn the_best_seed_gathered_in_place_of_the_worst() {
    let lab = Lab::houses();
    lab.edit_node("verdict", |node| {
        node.reads.get_mut("scores").unwrap()[2].node = Some("score[seed=1]".to_owned())
    });
    lab.rewrite_hashes(Downstream::Rerun);
    assert_says(&lab.assert_caught("bytes", &["plan verdict"]), "what it reads");
}

#[test]
fn gathered_scores_given_other_seeds() {
    let lab = Lab::houses();
    lab.edit_node("verdict", |node| {
        let Some(Read::Gathered(items)) = node.recipe.inputs.get_mut("scores") else { panic!() };
        items[2].axes[0].value = json!(4);
    });
    lab.rewrite_hashes(Downstream::Left);
    lab.assert_caught("bytes", &["plan verdict"]);
}

#[test]
fn a_failed_gate_hidden_by_calling_it_a_plain_table() {
    let lab = Lab::houses();
    lab.edit_node("verdict", |node| {
        node.outputs.values_mut().for_each(|it| it.port_type = PortType::Table)
    });
    lab.rewrite_hashes(Downstream::Left);
    assert_says(&lab.assert_caught("bytes", &["plan verdict"]), "its outputs");
}

#[test]
fn a_scorer_passed_off_as_a_kind_that_is_not_rerun() {
    let lab = Lab::houses();
    lab.edit_node("score[seed=3]", |node| node.recipe.kind = "command".to_owned());
    lab.rewrite_hashes(Downstream::Left);
    assert_says(&lab.assert_caught("bytes", &["plan score[seed=3]"]), "its kind");
}

#[test]
fn a_scorer_that_claims_to_need_an_outside_program() {
    let lab = Lab::houses();
    lab.edit_node("score[seed=3]", |node| {
        node.recipe.outside.insert("program judge".to_owned(), Digest::of(b""));
    });
    lab.rewrite_hashes(Downstream::Left);
    lab.assert_caught("bytes", &["plan score[seed=3]"]);
}

#[test]
fn a_manifest_that_gives_a_param_twice() {
    let lab = Lab::houses();
    lab.replace("manifest.json", "\"limit\": 1.5", "\"limit\": 0.1, \"limit\": 1.5");
    lab.rewrite_documents();
    assert_says(&lab.assert_caught("bytes", &["manifest manifest.json"]), "given twice");
}

#[test]
fn a_listing_that_is_not_its_folders() {
    let lab = Lab::houses();
    lab.edit_manifest(|manifest| {
        manifest.folders.values_mut().for_each(|listing| listing.0.clear())
    });
    lab.rewrite_documents();
    lab.assert_caught("bytes", &["manifest manifest.json"]);
}

#[test]
fn a_later_format_cannot_be_checked_and_cannot_escape_an_anchor() {
    let lab = Lab::houses();
    let published = lab.id();
    lab.replace("manifest.json", "\"format\": 1", "\"format\": 99");
    lab.rewrite_sums();
    assert_eq!(lab.audit(&[], 3)["unchecked"][0]["reason"], "newer_format");
    lab.assert_found(&["--expect", &published], &["anchor manifest.json"]);
}
