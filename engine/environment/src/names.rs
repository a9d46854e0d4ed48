//! Portable names: a path as another machine can find it.
//!
//! A name is an absolute path, a program on `PATH`, `interpreter of NAME` for what a script's first
//! line names, or `ROOT:PATH` below one of the [`Roots`].

use std::path::{Path, PathBuf};

use crate::fact;
use crate::machine::Machine;
use crate::packages::python::{self, Distribution};
use crate::view::{self, View};

pub(crate) const INTERPRETER_OF: &str = "interpreter of ";
const PROJECT: &str = "project";

/// The folders that lie in another place on each machine, by name, in order of precedence.
pub(crate) struct Roots(Vec<(String, PathBuf)>);

impl Roots {
    /// Those that are known before any program is.
    pub fn new(machine: &Machine, view: &View) -> Self {
        let mut roots = Vec::new();
        for (param, program) in &view.programs {
            let folder = Path::new(program).parent();
            roots.extend(folder.map(|it| (format!("beside {param}"), arbiter_trace::tidy(it))));
        }
        for (name, list) in view.variables.iter().filter(|(name, _)| *name != "HOME") {
            roots.extend(view::folders(list).into_iter().map(|it| (format!("${name}"), it)));
        }
        roots.push((PROJECT.to_owned(), machine.project.clone()));
        roots.extend(machine.home.clone().map(|home| ("home".to_owned(), home)));
        roots.retain(|(_, folder)| folder.parent().is_some());
        Self(roots)
    }

    /// Puts first Python's folders of packages, and then the sources of its editable installs.
    pub fn with_python<'a>(
        &self,
        sites: impl Iterator<Item = &'a Path>,
        distributions: impl Iterator<Item = &'a Distribution>,
    ) -> Self {
        let sites = sites.map(|site| ("site-packages".to_owned(), site.to_owned()));
        let editables = distributions
            .filter_map(|it| Some((format!("editable {}", it.name), it.sources.clone()?)));
        Self(sites.chain(editables).chain(self.0.iter().cloned()).collect())
    }

    pub fn name(&self, path: &Path) -> String {
        let below = |(root, folder): &(String, PathBuf)| {
            Some(format!("{root}:{}", fact::text(path.strip_prefix(folder).ok()?)))
        };
        self.0.iter().find_map(below).unwrap_or_else(|| fact::text(path))
    }

    /// Where a name leads here. Of several folders with one name, the first that has the file counts.
    pub fn locate(&self, name: &str, view: &View) -> Option<PathBuf> {
        if name.starts_with('/') {
            return Some(fact::path(name));
        }
        if let Some(script) = name.strip_prefix(INTERPRETER_OF) {
            let script = (!script.starts_with(INTERPRETER_OF)).then_some(script)?;
            return python::shebang(&self.locate(script, view)?);
        }
        let Some((root, rest)) = name.split_once(':') else { return view.find(name) };
        let folders = self.0.iter().filter(|(name, _)| name == root);
        let mut paths = folders.map(|(_, folder)| folder.join(fact::path(rest)));
        paths.clone().find(|path| path.exists()).or_else(|| paths.next())
    }
}

/// A program's name without any path.
pub(crate) fn bare(name: &str) -> String {
    let last = name.rsplit(['/', ':']).next().unwrap_or(name);
    if last.len() < name.len() && name.starts_with(INTERPRETER_OF) {
        return format!("{INTERPRETER_OF}{last}");
    }
    last.to_owned()
}
