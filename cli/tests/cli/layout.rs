//! Each crate keeps to what the architecture lets it know.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::lab::{Said, repository};

/// For each crate of the workspace, all that it depends on directly or through the others.
fn dependencies() -> BTreeMap<String, BTreeSet<String>> {
    let mut cargo = std::process::Command::new(env!("CARGO"));
    cargo
        .args(["metadata", "--no-deps", "--offline", "--format-version", "1"])
        .current_dir(repository());
    let metadata = Said::of(cargo.output().unwrap()).expect(0).json();
    let name = |item: &Value| item["name"].as_str().unwrap().to_owned();
    let direct = |package: &Value| {
        let all = package["dependencies"].as_array().unwrap().iter();
        (name(package), all.filter(|it| it["kind"].is_null()).map(name).collect())
    };
    let mut reach: BTreeMap<String, BTreeSet<String>> =
        metadata["packages"].as_array().unwrap().iter().map(direct).collect();
    for _ in 0..reach.len() {
        let known = reach.clone();
        for names in reach.values_mut() {
            names
                .extend(names.clone().iter().filter_map(|name| known.get(name)).flatten().cloned());
        }
    }
    reach
}

#[test]
fn no_crate_depends_on_what_it_must_not_know() {
    let reach = dependencies();
    let (chess, burn, terminals) =
        (["shakmaty"].as_slice(), ["burn"].as_slice(), ["clap", "indicatif"].as_slice());
    let (plans, machinery) =
        (["yaml_serde"].as_slice(), ["arbiter-engine", "arbiter-store"].as_slice());
    let network = ["reqwest", "tokio"].as_slice();
    let kinds = [machinery, terminals, network].concat();
    for (crates, forbidden) in [
        ("artifacts store slurm bundle", [plans, chess, burn, terminals, network].concat()),
        ("remote", [plans, chess, burn, terminals].concat()),
        ("engine audit", [chess, burn, terminals, network].concat()),
        ("stage tables scores report kernels", [kinds.as_slice(), chess, burn].concat()),
        ("chess themes diffusion", [kinds.as_slice(), burn].concat()),
        ("models arena", kinds.clone()),
    ] {
        for name in crates.split(' ').map(|name| format!("arbiter-{name}")) {
            let known: Vec<_> =
                forbidden.iter().filter(|other| reach[&name].contains(**other)).collect();
            assert!(known.is_empty(), "{name} depends on {known:?}");
        }
    }
    // The names above are real ones: the command, which may know everything, reaches them all.
    assert!(
        [chess, burn, terminals, plans, machinery, network]
            .concat()
            .iter()
            .all(|name| reach["arbiter-cli"].contains(*name))
    );
}
