//! The cases' plans, which train and apply every family, have one run id on all devices.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::{Arc, Mutex};

use arbiter_artifacts::manifest::Manifest;
use arbiter_cli::{Pages, registry};
use arbiter_engine::{Device, NodeReport, RunOptions, RunProgress};
use arbiter_models::kernels_launched;
use arbiter_store::{Access, Store};

use crate::cases::Case;

/// The nodes during which an adapter got work, as they run one at a time.
#[derive(Default)]
struct Launches {
    before: Mutex<Vec<(String, u64)>>,
    nodes: Mutex<BTreeSet<String>>,
}

impl RunProgress for Launches {
    fn started(&self, node: &str) {
        self.before.lock().unwrap().push((node.to_owned(), kernels_launched()));
    }

    fn finished(&self, report: &NodeReport) {
        let before = self.before.lock().unwrap();
        if before.iter().any(|(node, count)| *node == report.name && *count < kernels_launched()) {
            self.nodes.lock().unwrap().insert(report.name.clone());
        }
    }
}

/// Runs a case in a store of its own. Gives the manifest, whose digest is the run id, and the nodes
/// that used an adapter.
fn run_on(case: &Case, device: &str) -> (Vec<u8>, BTreeSet<String>) {
    let (folder, registry) = (tempfile::tempdir().unwrap(), registry());
    let store = Store::open(&folder.path().join("store"), Access::Write, &|| {}).unwrap();
    // This takes the self-test, whose launches are then no node's.
    let description = arbiter_models::resolve_device(device).unwrap().description;
    let backend = arbiter_models::device_backend(device).unwrap();
    let mut options = RunOptions::new(1, Device { name: device.to_owned(), backend, description });
    options.bundle = Some(folder.path().join("bundle"));
    let launches = Arc::new(Launches::default());
    let progress: Arc<dyn RunProgress> = launches.clone();
    let (project, pages) = (case.project(&registry), Pages::of(&registry));
    let outcome = arbiter_engine::run(&project, &store, &pages, &options, &progress).unwrap();
    assert!(outcome.run.is_some(), "`{}` fails on {device}: {:#?}", case.name, outcome.nodes);
    let manifest = std::fs::read(folder.path().join("bundle/manifest.json")).unwrap();
    (manifest, launches.nodes.lock().unwrap().clone())
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn every_family_has_one_run_id_on_the_cpu_and_on_one_or_two_adapters() {
    let registry = registry();
    let kinds = registry.kinds().map(|kind| kind.declaration().name);
    let mut families = BTreeSet::from_iter(kinds.filter(|name| name.starts_with("model.")));
    for case in Case::all() {
        let (expected, on_adapter) = run_on(&case, "cpu");
        assert_eq!(on_adapter, BTreeSet::new());
        let nodes = Manifest::parse(&expected).unwrap().nodes;
        let kinds = ["train", "predict", "sample"];
        let working = Vec::from_iter(nodes.iter().filter(|it| kinds.contains(&&*it.recipe.kind)));
        for device in ["wgpu:0", "wgpu:0,wgpu:0"].into_iter().filter(|_| !working.is_empty()) {
            let (found, on_adapter) = run_on(&case, device);
            assert!(found == expected, "`{}` has another run id on {device}", case.name);
            for node in &working {
                assert!(on_adapter.contains(&node.name), "`{}` left {device} idle", node.name);
            }
        }
        families.retain(|family| nodes.iter().all(|node| node.recipe.kind != *family));
    }
    assert!(families.is_empty(), "no case has {families:?}");
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn an_adapters_result_is_a_cache_hit_on_the_cpu_and_replays_there() {
    let folder = tempfile::tempdir().unwrap();
    let arbiter = |arguments: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_arbiter"));
        command.current_dir(folder.path()).env("ARBITER_STORE", folder.path().join("store"));
        let output = command.args(arguments).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success(), "{said}");
        said
    };
    let plan = Case::named("tabular").bundle().with_file_name("plan.yaml");
    let plan = plan.to_str().unwrap();
    // Asking this process's adapters would launch kernels while the other test counts them.
    let listed = arbiter(&["devices"]);
    let adapter = listed.lines().find(|line| line.contains("wgpu:0")).unwrap();
    assert!(adapter.contains("flex") && adapter.contains("fma"), "{listed}");

    let said = arbiter(&["run", plan, "--device", "wgpu", "--out", "bundle"]);
    let is_software = adapter.contains("a software adapter");
    assert_eq!(said.contains("`wgpu:0` is a software adapter and no GPU"), is_software, "{said}");
    let said = arbiter(&["run", plan, "--json"]);
    let mut printed = serde_json::Deserializer::from_str(&said).into_iter::<serde_json::Value>();
    let again = printed.next().unwrap().unwrap();
    let nodes = again["nodes"].as_array().unwrap();
    assert!(nodes.iter().all(|node| node["status"] == "cached"), "{again}");
    arbiter(&["audit", "bundle", "--level", "replay"]);
}
