//! No files of a crate import each other, directly or in a longer cycle.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::lab::repository;

/// A module or an item, from the crate's root or as it was written.
type Name = Vec<String>;

/// The paths that one file names.
#[derive(Default)]
struct Source {
    /// In `use` declarations, public or not.
    imports: Vec<Name>,
    /// The private imports, and every path in the code. A re-export alone is no dependency.
    needs: Vec<Name>,
}

impl Source {
    fn parse(text: &str) -> Self {
        let code = text.lines().map(|line| line.split("//").next().unwrap());
        let code = Vec::from_iter(code).join(" ");
        let mut source = Self::default();
        for statement in code.split(';') {
            let (before, tree) = statement.split_once(" use ").unwrap_or((statement, ""));
            let words = before.split(|it: char| !it.is_alphanumeric() && !"_:".contains(it));
            source.needs.extend(words.filter(|word| word.contains("::")).flat_map(paths));
            source.imports.extend(paths(tree));
            if !before.ends_with("pub") && !before.ends_with("pub(crate)") {
                source.needs.extend(paths(tree));
            }
        }
        source
    }
}

/// The paths in a tree such as `a::{b, c::{d, e}}`.
fn paths(tree: &str) -> Vec<Name> {
    let (mut open, mut all) = (Vec::new(), Vec::new());
    for piece in tree.split_inclusive(['{', ',', '}']) {
        let text = piece.trim_end_matches(['{', ',', '}']).trim();
        if piece.ends_with('{') {
            open.push(text);
        } else if !text.is_empty() {
            all.push((open.concat() + text).split("::").map(str::to_owned).collect());
        }
        if piece.ends_with('}') {
            open.pop();
        }
    }
    all
}

/// A crate's files, by module.
struct Crate(BTreeMap<Name, Source>);

impl Crate {
    fn read(&mut self, folder: &Path, parent: &[String]) {
        for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            let stem = path.file_stem().unwrap().to_str().unwrap().to_owned();
            let is_parent = ["lib", "mod"].contains(&&*stem);
            let module = if is_parent { parent.to_vec() } else { [parent, &[stem]].concat() };
            if path.is_dir() {
                self.read(&path, &module);
            } else if path.extension().is_some_and(|it| it == "rs") {
                self.0.insert(module, Source::parse(&std::fs::read_to_string(path).unwrap()));
            }
        }
    }

    /// The file that defines what `module` calls `path`, unless it is another crate's.
    fn resolve(&self, module: &Name, path: &[String]) -> Option<Name> {
        let mut module = module.clone();
        for (place, step) in path.iter().enumerate() {
            let child = [&module[..], std::slice::from_ref(step)].concat();
            match &**step {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                "self" => {}
                _ if self.0.contains_key(&child) => module = child,
                _ => {
                    let imports = &self.0.get(&module)?.imports;
                    let is_it =
                        |it: &&Name| it.len() > 1 && it[0] != *step && it.last() == Some(step);
                    let globs = imports.iter().filter(|it| it.last().is_some_and(|it| it == "*"));
                    let mut globbed = globs.filter_map(|glob| {
                        let from = self.resolve(&module, &glob[..glob.len() - 1])?;
                        let found = self.0[&from].imports.iter().find(is_it)?;
                        self.resolve(&from, found)
                    });
                    return match imports.iter().find(is_it) {
                        Some(import) => self.resolve(&module, import),
                        None if place == 0 => None,
                        None => globbed.next().or(Some(module.clone())),
                    };
                }
            }
        }
        Some(module)
    }

    /// The files that need themselves by way of others.
    fn tangled(&self) -> Vec<String> {
        let needs = |module: &Name| -> BTreeSet<Name> {
            let needed = self.0[module].needs.iter().filter_map(|it| self.resolve(module, it));
            needed.filter(|other| other != module).collect()
        };
        let needs = BTreeMap::from_iter(self.0.keys().map(|module| (module, needs(module))));
        let is_tangled = |module: &&Name| {
            let (mut seen, mut pending) = (BTreeSet::new(), Vec::from_iter(&needs[*module]));
            while let Some(next) = pending.pop() {
                if seen.insert(next) {
                    pending.extend(&needs[next]);
                }
            }
            seen.contains(*module)
        };
        self.0.keys().filter(is_tangled).map(|module| module.join("::")).collect()
    }
}

#[test]
fn a_cycle_is_found_through_re_exports_and_paths_in_code() {
    let files = [
        ("", " pub use a::A; pub use c::C;"),
        ("a", " use crate::{C, b::{self, B}};"),
        ("b", " fn make() { super::A::new(); }"),
        ("c", " use std::fmt; // use crate::A;"),
    ];
    let module = |name: &str| name.split_whitespace().map(str::to_owned).collect();
    let files = files.map(|(name, text)| (module(name), Source::parse(text)));
    assert_eq!(Crate(files.into()).tangled(), ["a", "b"]);
}

#[test]
fn no_files_import_each_other() {
    let mut tangled = BTreeMap::new();
    for folder in crate::layout::folders().into_values() {
        let mut files = Crate(BTreeMap::new());
        let source = repository().join(&folder).join("src");
        files.read(&if source.is_dir() { source } else { repository().join(&folder) }, &[]);
        tangled.insert(folder, files.tangled());
    }
    tangled.retain(|_, files| !files.is_empty());
    assert_eq!(tangled, BTreeMap::new());
}
