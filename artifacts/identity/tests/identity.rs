//! What changes a crate's code identity, and what does not.

use std::collections::BTreeSet;
use std::fs;

const MANIFEST: &str =
    "[package]\nname = 'kinds'\n[dependencies]\nused = '1'\n[dev-dependencies]\ntester = '1'\n";
const LOCK: &str = "
[[package]]
name = 'kinds'
version = '0.1.0'
dependencies = ['used', 'tester']
[[package]]
name = 'used'
version = '1.0.0'
source = 'registry+one'
dependencies = ['deep 2.0.0']
[[package]]
name = 'deep'
version = '2.0.0'
source = 'registry+one'
[[package]]
name = 'deep'
version = '3.0.0'
source = 'registry+one'
[[package]]
name = 'tester'
version = '4.0.0'
source = 'registry+one'
";

/// The identity of a small crate, in a fresh folder, after `file` is written with `text`.
fn identity(file: &str, text: &str, inherited: &[&str]) -> String {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in
        [("Cargo.toml", MANIFEST), ("Cargo.lock", LOCK), ("src/lib.rs", "a\nb\n"), (file, text)]
    {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let inherited: BTreeSet<String> = inherited.iter().map(|code| (*code).to_owned()).collect();
    arbiter_identity::identity(folder.path(), &folder.path().join("Cargo.lock"), &inherited)
        .unwrap()
}

#[test]
fn sources_and_dependencies_count_and_nothing_else_does() {
    let plain = identity("README.md", "", &[]);
    for (file, text, counts) in [
        ("src/lib.rs", "a\nc\n".to_owned(), true),
        ("src/deep/page.html", String::new(), true),
        ("Cargo.lock", LOCK.replace("1.0.0", "1.0.1"), true),
        ("Cargo.lock", LOCK.replace("2.0.0", "2.0.1"), true),
        ("Cargo.lock", LOCK.replace("3.0.0", "3.0.1"), false),
        ("Cargo.lock", LOCK.replace("4.0.0", "4.0.1"), false),
        ("Cargo.lock", LOCK.replace("registry+one", "registry+mirror"), false),
        ("src/lib.rs", "a\r\nb\r\n".to_owned(), false),
        ("src/.lib.rs.swp", "litter".to_owned(), false),
        ("tests/more.rs", "a test".to_owned(), false),
    ] {
        assert_eq!(identity(file, &text, &[]) != plain, counts, "{file}: {text}");
    }
    assert_ne!(identity("README.md", "", &["a workspace crate"]), plain);
}
