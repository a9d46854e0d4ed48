//! Which package each path of a trace belongs to.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::fact::{self, Fact};
use crate::machine::Machine;
use crate::packages::conda::{self, Prefix};
use crate::packages::python::{self, Site};
use crate::packages::r;
use crate::versions::{Packages, add_package};

/// What a path is to the installations that a node used.
pub(crate) enum Owner {
    /// A file of this package.
    Package(String),
    /// Some other part of an installation, for which the versions speak.
    Installation,
    Nobody,
}

/// The installations that a node used, and the packages of them that it is known to.
pub(crate) struct Owners {
    has_python: bool,
    pub sites: BTreeMap<String, Arc<Site>>,
    prefixes: BTreeMap<PathBuf, Arc<Prefix>>,
    /// The folder and version of each R package.
    r_packages: BTreeMap<PathBuf, String>,
    pub used: Packages,
    /// For each of those, what tells on this machine that its version is the same.
    pub marks: BTreeMap<PathBuf, (Fact, String)>,
}

impl Owners {
    /// Finds the installations among the paths that exist, and those of the programs that ran.
    pub fn new<'a>(machine: &Machine, paths: impl Iterator<Item = &'a str>, ran: &[&Path]) -> Self {
        let has_python = ran.iter().any(|program| python::is_interpreter(program));
        let (mut sites, mut r_packages) = (BTreeSet::new(), BTreeMap::new());
        for path in paths {
            sites.extend(python::split_site(path).map(|(site, _)| site));
            let package =
                ["/Meta/package.rds", "/R/base.rdb"].iter().find_map(|it| path.strip_suffix(it));
            if let Some(folder) = package.map(fact::path) {
                r_packages.extend(r::version(&folder).map(|version| (folder, version)));
            }
        }
        let sites = sites.into_iter().map(|it| (it.to_owned(), machine.site(&fact::path(it))));
        let mut prefixes = BTreeMap::new();
        for program in ran {
            let Some(real) = machine.prefix_of(program) else { continue };
            let packages = machine.prefix(&real);
            let is_same = |folder: &&Path| folder.canonicalize().is_ok_and(|it| it == real);
            let named = program.ancestors().find(is_same).map(Path::to_owned);
            prefixes
                .extend(named.into_iter().chain([real.clone()]).map(|it| (it, packages.clone())));
        }
        let (sites, (used, marks)) = (sites.collect(), Default::default());
        Self { has_python, sites, prefixes, r_packages, used, marks }
    }

    /// Whether a path says only what is installed. Tools read that of every package, used or not.
    pub fn is_bookkeeping(&self, path: &str) -> bool {
        path.split('/').any(|name| python::is_metadata(name) || name == conda::METADATA)
    }

    /// Says what a path is. If it `is_used`, so is its package.
    pub fn of(&mut self, text: &str, path: &Path, is_used: bool) -> Owner {
        let (manager, name, version, mark) = match self.find(text, path, is_used) {
            Ok(package) => package,
            Err(owner) => return owner,
        };
        add_package(&mut self.used, manager, &name, &version);
        let fact = if manager == r::MANAGER { Fact::Version(version) } else { Fact::Present };
        self.marks.insert(mark, (fact, name.clone()));
        Owner::Package(name)
    }

    /// Whether a file is written anew when its R package is installed again.
    pub fn is_r_metadata(&self, path: &Path) -> bool {
        let inside = self.r_package(path).and_then(|(it, _)| path.strip_prefix(it).ok()?.to_str());
        inside.is_some_and(r::is_metadata)
    }

    fn r_package(&self, path: &Path) -> Option<(&PathBuf, &String)> {
        self.r_packages.iter().find(|(folder, _)| path.starts_with(folder))
    }

    /// The manager, name and version of a file's package, and the path of its mark.
    fn find(
        &self,
        text: &str,
        path: &Path,
        is_used: bool,
    ) -> Result<(&'static str, String, String, PathBuf), Owner> {
        if let Some((site, file)) = python::split_site(text) {
            let site = self.sites.get(site).filter(|_| is_used).ok_or(Owner::Installation)?;
            let it = site.owner(file).ok_or(Owner::Nobody)?;
            return Ok((
                python::MANAGER,
                it.name.clone(),
                it.version().to_owned(),
                it.metadata.clone(),
            ));
        }
        if self.has_python && python::is_standard(text) {
            return Err(if is_used {
                Owner::Package(python::ITSELF.to_owned())
            } else {
                Owner::Installation
            });
        }
        let r_base = self.r_packages.iter().find(|(folder, _)| {
            folder.ends_with(r::ITSELF)
                && folder.ancestors().nth(2).is_some_and(|it| path.starts_with(it))
        });
        if let Some((folder, version)) = self.r_package(path).or(r_base) {
            let package =
                (r::MANAGER, fact::name(folder).to_owned(), version.clone(), folder.clone());
            return if is_used { Ok(package) } else { Err(Owner::Installation) };
        }
        if self.r_packages.keys().any(|folder| folder.parent() == Some(path)) {
            return Err(Owner::Installation);
        }
        let mut prefixes = self.prefixes.iter().rev();
        let inside = prefixes.find_map(|(folder, it)| Some((it, path.strip_prefix(folder).ok()?)));
        let (prefix, file) = inside.ok_or(Owner::Nobody)?;
        is_used.then_some(()).ok_or(Owner::Installation)?;
        let it = file.to_str().and_then(|file| prefix.owner(file)).ok_or(Owner::Nobody)?;
        Ok((conda::MANAGER, it.name.clone(), it.version.clone(), it.metadata.clone()))
    }
}
