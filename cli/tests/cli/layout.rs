//! Each crate keeps to what the architecture lets it know.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::lab::{Said, repository};

type Dependencies = BTreeMap<String, BTreeSet<String>>;

/// The crates of the workspace, as Cargo describes them.
fn packages() -> Vec<Value> {
    let mut cargo = std::process::Command::new(env!("CARGO"));
    cargo
        .args(["metadata", "--no-deps", "--offline", "--format-version", "1"])
        .current_dir(repository());
    let metadata = Said::of(cargo.output().unwrap()).expect(0).json();
    metadata["packages"].as_array().unwrap().clone()
}

fn name(item: &Value) -> String {
    item["name"].as_str().unwrap().to_owned()
}

/// Each crate's folder in the repository.
pub fn folders() -> BTreeMap<String, PathBuf> {
    let folder = |package: &Value| {
        let folder = Path::new(package["manifest_path"].as_str().unwrap()).parent().unwrap();
        (name(package), folder.strip_prefix(repository()).unwrap().to_owned())
    };
    packages().iter().map(folder).collect()
}

/// For each crate of the workspace, what its manifest depends on.
fn direct() -> Dependencies {
    let direct = |package: &Value| {
        let all = package["dependencies"].as_array().unwrap().iter();
        (name(package), all.filter(|it| it["kind"].is_null()).map(name).collect())
    };
    packages().iter().map(direct).collect()
}

/// For each crate of the workspace, all that it depends on directly or through the others.
fn dependencies() -> Dependencies {
    let mut reach = direct();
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
    // Every crate of kinds is, or is built on, one of these.
    let families = ["arbiter-tables", "arbiter-kernels"].as_slice();
    let mut unruled: BTreeSet<&str> = reach.keys().map(String::as_str).collect();
    for (crates, forbidden) in [
        (
            "artifacts store bundle secrets identity plans trace environment",
            [plans, chess, burn, terminals, network, families].concat(),
        ),
        ("remote", [plans, chess, burn, terminals, families].concat()),
        (
            "plan",
            [kinds.as_slice(), chess, burn, families, &["arbiter-slurm", "arbiter-exec"]].concat(),
        ),
        ("exec audit", [kinds.as_slice(), chess, burn, families, &["arbiter-slurm"]].concat()),
        ("slurm", [kinds.as_slice(), chess, burn, families].concat()),
        ("engine", [chess, burn, terminals, network, families].concat()),
        (
            "stage stats basis tables scores report boards kernels testkit",
            [kinds.as_slice(), chess, burn].concat(),
        ),
        ("chess", [kinds.as_slice(), burn].concat()),
        ("learn mlp denoiser", [kinds.as_slice(), chess].concat()),
        ("students themes diffusion models arena", kinds.clone()),
        ("cli-core", chess.to_vec()),
    ] {
        for name in crates.split(' ').map(|name| format!("arbiter-{name}")) {
            let known: Vec<_> =
                forbidden.iter().filter(|other| reach[&name].contains(**other)).collect();
            assert!(known.is_empty(), "{name} depends on {known:?}");
            unruled.remove(name.as_str());
        }
    }
    // A new crate needs a row above.
    assert_eq!(
        unruled,
        [
            "arbiter-chess-commands",
            "arbiter-cli",
            "arbiter-custom-kind",
            "arbiter-custom-model",
            "arbiter-features"
        ]
        .into()
    );
    // The names above are real ones: the command, which may know everything, reaches them all.
    assert!(
        [chess, burn, terminals, plans, machinery, network, families]
            .concat()
            .iter()
            .all(|name| reach["arbiter-cli"].contains(*name))
    );
}

#[test]
fn the_denoisers_and_their_sampler_cannot_reach_the_rules_of_chess() {
    let (reach, folders) = (dependencies(), folders());
    let is_chess = |name: &&String| {
        *name == "shakmaty" || folders.get(*name).is_some_and(|it| it.starts_with("stages/chess"))
    };
    assert_eq!(reach["arbiter-denoiser"].iter().find(is_chess), None);
    assert!(reach["arbiter-diffusion"].contains("shakmaty"));
    let kinds = arbiter_denoiser::kinds();
    assert!(kinds.iter().any(|kind| kind.declaration().name == "sample"));
}

#[test]
fn nothing_but_the_arbiter_binary_needs_the_chess_folder_even_for_tests() {
    let folders = folders();
    let is_chess = |name: &str| {
        name == "shakmaty" || folders.get(name).is_some_and(|it| it.starts_with("stages/chess"))
    };
    let uses_chess = |package: &&Value| {
        package["dependencies"].as_array().unwrap().iter().any(|it| is_chess(&name(it)))
    };
    let packages = packages();
    let outside = packages.iter().filter(uses_chess).map(name).filter(|name| !is_chess(name));
    assert_eq!(Vec::from_iter(outside), ["arbiter-cli"]);
}

#[test]
fn shared_machinery_has_one_home() {
    let direct = direct();
    for (library, home) in [
        ("burn", "arbiter-learn"),
        ("plotters", "arbiter-report"),
        ("calamine", "arbiter-tables"),
        ("reqwest", "arbiter-remote"),
    ] {
        let users = direct.iter().filter(|(_, names)| names.contains(library));
        assert_eq!(users.map(|(name, _)| name).collect::<Vec<_>>(), [home], "{library}");
    }
}
