//! What a command that has not been watched is likely to depend on: the programs that its text
//! names, and every package that those can load.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::discovered::Environment;
use crate::fact;
use crate::machine::Machine;
use crate::names::{INTERPRETER_OF, Roots};
use crate::packages::python::{is_interpreter, shebang};
use crate::view::{View, is_program};

/// A wrapper script of up to this size is searched for the programs that it names.
const WRAPPER_BYTES: u64 = 16 << 10;

fn words(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"/._+-".contains(c));
    words.filter(|word| !word.is_empty()).collect()
}

/// The interpreters that a command's own scripts may start.
fn implied(text: &str) -> Vec<&'static str> {
    let words = words(text);
    let has_ending =
        |endings: &[&str]| endings.iter().any(|it| words.iter().any(|w| w.ends_with(it)));
    let mut commands =
        text.split(['\n', ';', '|', '&']).map(|it| it.trim().trim_start_matches("./"));
    let runs_a_script = has_ending(&[".sh", ".py", ".ipynb"])
        || ["sh", "bash", "make"].iter().any(|it| words.contains(it))
        || commands.any(|command| command.starts_with("in/"));
    let names_python = words.iter().any(|word| is_interpreter(word.as_ref()));
    let implied = [
        ("python3", runs_a_script && !names_python),
        ("project:.venv/bin/python", words.contains("uv")),
        ("Rscript", has_ending(&[".R", ".Rmd"])),
    ];
    implied.into_iter().filter(|(_, is_implied)| *is_implied).map(|(name, _)| name).collect()
}

impl Machine {
    /// The likely environment of a node with this view and, if it is a command, this text.
    pub fn guess(&self, view: &View, text: &str) -> Environment {
        let roots = Roots::new(self, view);
        let named = |text: &str| {
            let name = |word: &str| match word.starts_with('/') {
                true => Some(roots.name(word.as_ref())),
                false => (!word.contains('/')).then(|| word.to_owned()),
            };
            Vec::from_iter(words(text).into_iter().filter_map(name))
        };
        let locate =
            |name: String| Some((roots.locate(&name, view).filter(|it| is_program(it))?, name));
        let mut names = named(text);
        names.extend(implied(text).into_iter().map(str::to_owned));
        names.extend(view.programs.values().map(|path| roots.name(path.as_ref())));
        let mut found: BTreeMap<PathBuf, String> = names.into_iter().filter_map(locate).collect();
        for (path, name) in found.clone().into_iter().filter(|(path, _)| !is_interpreter(path)) {
            let inside = match shebang(&path) {
                Some(it) if is_interpreter(&it) => vec![format!("{INTERPRETER_OF}{name}")],
                Some(_) if is_small(&path) => {
                    named(&std::fs::read_to_string(path).unwrap_or_default())
                }
                _ => Vec::new(),
            };
            for (path, name) in inside.into_iter().filter_map(locate) {
                found.entry(path).or_insert(name);
            }
        }
        found.retain(|path, _| !crate::ignored::is_ignored(&fact::text(path)));
        let programs = found.iter().map(|(path, name)| (name.clone(), self.identity(path, view)));
        let packages = self.installed(found.keys(), view).versions(None);
        Environment { programs: programs.collect(), packages, ..Environment::default() }
    }
}

fn is_small(script: &Path) -> bool {
    script.metadata().is_ok_and(|found| found.len() <= WRAPPER_BYTES)
}
