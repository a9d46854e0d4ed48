//! Computes a crate's code identity at build time, so nobody has to remember to bump a version.
//!
//! A crate that defines kinds calls [`emit`] from its build script and reads the result with
//! `env!("ARBITER_CODE")`. The identity covers the files under `src/`, the locked versions of the
//! crate's outside dependencies, and the identities of the dependencies that call [`emit`] too
//! (Cargo hands those over when the dependency has a `links` name). Paths, Cargo features, line
//! ends, tests and development dependencies stay out of it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use toml::{Table, Value};

/// Sets `ARBITER_CODE` for the crate being built, and passes it on to that crate's dependents.
///
/// # Panics
/// If the crate's sources or its `Cargo.lock` cannot be read: a build must not go on with an
/// identity that covers less than it claims.
#[expect(clippy::print_stdout, reason = "build scripts speak to Cargo on stdout")]
pub fn emit() {
    let root = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").expect("run as a build script"));
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("run as a build script"));
    let lock = root
        .ancestors()
        .chain(out.ancestors())
        .map(|folder| folder.join("Cargo.lock"))
        .find(|lock| lock.is_file())
        .expect("no Cargo.lock above the crate or the target folder");
    let inherited = env::vars_os()
        .filter(|(name, _)| {
            name.to_str()
                .is_some_and(|name| name.starts_with("DEP_") && name.ends_with("_ARBITER_CODE"))
        })
        .map(|(_, code)| code.to_string_lossy().into_owned())
        .collect();
    let code = identity(&root, &lock, &inherited).expect("the crate's sources are readable");
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rerun-if-changed=Cargo.toml");
    println!("cargo::rerun-if-changed={}", lock.display());
    println!("cargo::rustc-env=ARBITER_CODE={code}");
    println!("cargo::metadata=arbiter_code={code}");
}

/// The identity of the crate in `root`, as 64 hexadecimal digits.
pub fn identity(root: &Path, lock: &Path, inherited: &BTreeSet<String>) -> io::Result<String> {
    let mut hasher = blake3::Hasher::new();
    let mut add = |bytes: &[u8]| {
        hasher.update(&(bytes.len() as u64).to_le_bytes());
        hasher.update(bytes);
    };
    let mut files = BTreeSet::new();
    list(root, "src", &mut files)?;
    for file in files {
        add(file.as_bytes());
        let bytes = fs::read(root.join(&file))?;
        match std::str::from_utf8(&bytes) {
            Ok(text) => add(text.replace("\r\n", "\n").as_bytes()),
            Err(_) => add(&bytes),
        }
    }
    let versions = locked_versions(&read_toml(&root.join("Cargo.toml"))?, &read_toml(lock)?);
    for line in versions.iter().chain(inherited) {
        add(line.as_bytes());
    }
    Ok(hasher.finalize().to_hex().to_string())
}

fn list(root: &Path, folder: &str, files: &mut BTreeSet<String>) -> io::Result<()> {
    for entry in fs::read_dir(root.join(folder))? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with('.') || name.ends_with('~') {
            continue; // An editor's or a desktop's litter.
        }
        let path = format!("{folder}/{name}");
        if entry.path().is_dir() {
            list(root, &path, files)?;
        } else {
            files.insert(path);
        }
    }
    Ok(())
}

fn read_toml(path: &Path) -> io::Result<Table> {
    fs::read_to_string(path)?.parse().map_err(io::Error::other)
}

fn text<'a>(table: &'a Value, key: &str) -> &'a str {
    table.get(key).and_then(Value::as_str).unwrap_or_default()
}

/// `name version` of every outside package that the crate reaches. A lock file lists optional
/// dependencies whether or not a feature turns them on, which keeps features out of the result.
fn locked_versions(manifest: &Table, lock: &Table) -> BTreeSet<String> {
    let packages = lock.get("package").and_then(Value::as_array);
    let packages = packages.map_or(&[][..], Vec::as_slice);
    // A lock file writes an edge as `name`, or as `name version` where the name is ambiguous.
    let edges = |package: &Value| -> Vec<&Value> {
        let listed = package.get("dependencies").and_then(Value::as_array);
        let find = |edge: &Value| {
            let mut words = edge.as_str()?.split(' ');
            let (name, version) = (words.next()?, words.next());
            packages.iter().find(|other| {
                text(other, "name") == name && version.is_none_or(|v| text(other, "version") == v)
            })
        };
        listed.into_iter().flatten().filter_map(find).collect()
    };
    let declared = |section: &str, name: &str| {
        let entries = manifest.get(section).and_then(Value::as_table);
        entries.is_some_and(|entries| entries.contains_key(name))
    };
    let own_name = manifest.get("package").map(|package| text(package, "name"));
    let mut pending: Vec<&Value> = packages
        .iter()
        .filter(|package| Some(text(package, "name")) == own_name)
        .flat_map(edges)
        .filter(|package| {
            let name = text(package, "name");
            declared("dependencies", name)
                || !(declared("dev-dependencies", name) || declared("build-dependencies", name))
        })
        .collect();
    let mut versions = BTreeSet::new();
    while let Some(package) = pending.pop() {
        let (name, source) = (text(package, "name"), text(package, "source"));
        // Arbiter's own crates and path dependencies speak for themselves through `inherited`.
        if source.is_empty() || name.starts_with("arbiter-") {
            continue;
        }
        let commit = source.split_once('#').map_or("", |(_, commit)| commit);
        if versions.insert(format!("{name} {} {commit}", text(package, "version"))) {
            pending.extend(edges(package));
        }
    }
    versions
}
