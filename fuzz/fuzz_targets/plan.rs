//! Any bytes compile to a graph whose outputs lie inside a bundle, or give printable problems.
#![no_main]

use arbiter_artifacts::is_safe_relative_path;
use arbiter_fuzz::{REGISTRY, assert_printable};
use arbiter_plan::{CompileOptions, compile};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut options = CompileOptions::default();
    options.unknown_kinds = true;
    match compile("plan.yaml", bytes, &REGISTRY, &options) {
        Ok(graph) => {
            for node in &graph.nodes {
                assert_printable(&node.name);
                assert!(node.outputs.values().all(|slot| is_safe_relative_path(&node.place(slot))));
            }
        }
        Err(problems) => assert_printable(&problems.to_string()),
    }
});
