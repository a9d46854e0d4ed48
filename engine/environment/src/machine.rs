//! This machine as one run sees it: its files, and what is installed on it.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use arbiter_artifacts::Digest;

use crate::fact::{self, Fact, entries};
use crate::packages::conda::{self, Prefix};
use crate::packages::python::{self, Distribution, Site};
use crate::packages::{Cache, r};
use crate::versions::{Packages, add_package, get};
use crate::view::View;

/// Gives the digest of the regular file at a path, which has that status.
pub type Hasher = Box<dyn Fn(&Path, &Metadata) -> io::Result<Digest> + Send + Sync>;

/// This machine as one run sees it. Whatever it reads about packages, it reads once.
pub struct Machine {
    /// The plan's folder.
    pub(crate) project: PathBuf,
    /// The folder below which nodes run, by each of its names. Nothing in it is a dependency.
    pub(crate) store: [PathBuf; 2],
    pub(crate) home: Option<PathBuf>,
    hasher: Hasher,
    sites: Cache<PathBuf, Site>,
    prefixes: Cache<PathBuf, Prefix>,
    /// For each program, its conda environment and its identity.
    homes: Cache<PathBuf, Option<PathBuf>>,
    identities: Cache<PathBuf, Option<String>>,
    answers: Cache<(PathBuf, View), Option<Interpreter>>,
}

/// What Python or R says of itself.
pub(crate) struct Interpreter {
    pub version: String,
    /// Where it looks for packages, in order.
    pub folders: Vec<PathBuf>,
}

/// What some programs can load.
#[derive(Default)]
pub(crate) struct Installed {
    /// Python's folders of packages, in order. Each list is one interpreter's.
    pub sites: Vec<Vec<(PathBuf, Arc<Site>)>>,
    /// The packages whose versions cost nothing more to know.
    others: Packages,
    libraries: Vec<Vec<PathBuf>>,
}

impl Machine {
    /// The machine for the plan in `project`, whose nodes run below `store`.
    pub fn new(project: &Path, store: &Path, hasher: Hasher) -> Self {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let home = std::env::var_os("HOME").map(PathBuf::from).filter(|it| it.parent().is_some());
        let (sites, prefixes, homes, identities, answers) = Default::default();
        let (project, store) = (real(project), [arbiter_trace::tidy(store), real(store)]);
        Self { project, store, home, hasher, sites, prefixes, homes, identities, answers }
    }

    /// What is at `path` now, in the respect in which `like` speaks of it.
    pub(crate) fn observe(&self, path: &Path, like: &Fact, modules: &BTreeSet<String>) -> Fact {
        let Ok(found) = fs::metadata(path) else { return Fact::Absent };
        match like {
            Fact::File(_) if found.is_file() => self.file(path, &found),
            Fact::Size(_) if found.is_file() => Fact::Size(found.len()),
            Fact::Link(_) => Fact::Link(fact::text(path.canonicalize().unwrap_or_default())),
            Fact::Listing { except, extensions, .. } => {
                Fact::listing(&entries(path), except.clone(), extensions.clone())
            }
            Fact::Modules(_) => Fact::modules(&entries(path), modules),
            Fact::Version(_) => r::version(path).map_or(Fact::Present, Fact::Version),
            _ => Fact::Present,
        }
    }

    pub(crate) fn file(&self, path: &Path, found: &Metadata) -> Fact {
        (self.hasher)(path, found).map_or(Fact::Size(found.len()), Fact::File)
    }

    pub(crate) fn site(&self, folder: &Path) -> Arc<Site> {
        self.sites.get(folder.to_owned(), folder, || Site::read(folder))
    }

    pub(crate) fn prefix(&self, prefix: &Path) -> Arc<Prefix> {
        self.prefixes.get(prefix.to_owned(), &prefix.join(conda::METADATA), || Prefix::read(prefix))
    }

    /// The conda environment that a program is installed in.
    pub(crate) fn prefix_of(&self, program: &Path) -> Option<PathBuf> {
        Option::clone(&self.homes.get(program.to_owned(), program, || conda::prefix_of(program)))
    }

    /// Asks a program, if it is Python or R.
    pub(crate) fn ask(&self, program: &Path, view: &View) -> Arc<Option<Interpreter>> {
        let (program, question): (_, &[&str]) = match program {
            _ if python::is_interpreter(program) => (program.to_owned(), &python::QUESTION),
            _ if r::is_interpreter(program) => (program.with_file_name("Rscript"), &r::QUESTION),
            _ => return Arc::new(None),
        };
        self.answers.get((program.clone(), view.clone()), &program, || {
            let mut command = Command::new(&program);
            command.args(question).current_dir(&self.project).stdin(Stdio::null()).env_clear();
            command.env("HOME", "/nonexistent").env("PYTHONDONTWRITEBYTECODE", "1");
            command.env("LC_ALL", "C.UTF-8").env("PATH", &view.path).envs(&view.variables);
            let answer = command.output().ok().filter(|output| output.status.success())?.stdout;
            let answer = String::from_utf8_lossy(&answer);
            let is_version = |line: &&str| line.starts_with(|c: char| c.is_ascii_digit());
            let version = answer.lines().find(is_version)?.to_owned();
            let folders = answer.lines().filter(|line| line.starts_with('/'));
            Some(Interpreter { version, folders: folders.map(PathBuf::from).collect() })
        })
    }

    /// What makes a program the same one on another machine; none if it is not there.
    pub(crate) fn identity(&self, program: &Path, view: &View) -> Option<String> {
        let identify = || self.identify(program, view);
        Option::clone(&self.identities.get(program.to_owned(), program, identify))
    }

    fn identify(&self, program: &Path, view: &View) -> Option<String> {
        let found = fs::metadata(program).ok().filter(Metadata::is_file)?;
        let shebang = python::shebang(program);
        if python::is_interpreter(program)
            && shebang.is_none()
            && let Some(interpreter) = &*self.ask(program, view)
        {
            return Some(format!("{} {}", python::ITSELF, interpreter.version));
        }
        let of_conda = || {
            let (prefix, real) = (self.prefix_of(program)?, program.canonicalize().ok()?);
            let packages = self.prefix(&prefix);
            let package = packages.owner(real.strip_prefix(&prefix).ok()?.to_str()?)?;
            Some(format!("{} {}", package.name, package.version))
        };
        // An installer writes the path of the environment's Python into a script's first line.
        let of_script = || {
            shebang.filter(|it| python::is_interpreter(it))?;
            let bytes = fs::read(program).ok()?;
            Some(Digest::of(bytes.splitn(2, |byte| *byte == b'\n').last()?).to_string())
        };
        let of_bytes = || match self.file(program, &found) {
            Fact::File(digest) => Some(digest.to_string()),
            other => other.describe(),
        };
        of_conda().or_else(of_script).or_else(of_bytes)
    }

    /// What these programs can load.
    pub(crate) fn installed<'a>(
        &self,
        programs: impl Iterator<Item = &'a PathBuf>,
        view: &View,
    ) -> Installed {
        let (mut installed, mut prefixes) = (Installed::default(), BTreeSet::new());
        for program in programs {
            prefixes.extend(self.prefix_of(program));
            let Some(Interpreter { version, folders }) = &*self.ask(program, view) else {
                continue;
            };
            if python::is_interpreter(program) {
                add_package(&mut installed.others, python::MANAGER, python::ITSELF, version);
                let is_site = |it: &&PathBuf| python::split_site(&it.to_string_lossy()).is_some();
                let sites = folders.iter().filter(is_site).map(|it| (it.clone(), self.site(it)));
                installed.sites.push(sites.collect());
            } else {
                installed.libraries.push(folders.clone());
            }
        }
        for prefix in prefixes {
            for it in &self.prefix(&prefix).packages {
                add_package(&mut installed.others, conda::MANAGER, &it.name, &it.version);
            }
        }
        installed
    }
}

impl Installed {
    /// The versions of all packages, or of those that `wanted` names. Of each interpreter's, the one
    /// that it finds first counts.
    pub fn versions(&self, wanted: Option<&Packages>) -> Packages {
        let mut packages = self.others.clone();
        let is_wanted =
            |manager, name: &str| wanted.is_none_or(|it| get(it, manager, name).is_some());
        for sites in &self.sites {
            let mut seen = BTreeSet::new();
            for it in sites.iter().flat_map(|(_, site)| &site.distributions) {
                if is_wanted(python::MANAGER, &it.name) && seen.insert(&it.name) {
                    add_package(&mut packages, python::MANAGER, &it.name, it.version());
                }
            }
        }
        for libraries in &self.libraries {
            let mut seen = BTreeSet::new();
            for library in libraries {
                let names = entries(library).into_iter().map(fact::text);
                for name in names.filter(|name| is_wanted(r::MANAGER, name)) {
                    let version = r::version(&library.join(&name));
                    if let Some(version) = version.filter(|_| seen.insert(name.clone())) {
                        add_package(&mut packages, r::MANAGER, &name, &version);
                    }
                }
            }
        }
        packages
    }

    pub fn distributions(&self) -> impl Iterator<Item = &Distribution> {
        self.sites.iter().flatten().flat_map(|(_, site)| &site.distributions)
    }
}
