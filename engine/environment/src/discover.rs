//! From what a node's processes did to what its result depends on.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use arbiter_trace::{Access, Trace};

use crate::discovered::{Discovered, Place};
use crate::fact::{self, Fact, entries};
use crate::machine::Machine;
use crate::names::{INTERPRETER_OF, Roots};
use crate::owners::{Owner, Owners};
use crate::packages::{python, r};
use crate::versions::{self, add_package};
use crate::view::{self, View};
use crate::{ignored, imports};

/// A larger file whose bytes were not read is not read by us either: `ls -l` must not hash a disk.
const LARGEST_UNREAD: u64 = 16 << 20;

/// Whether a file is as it was. A new hard link to it, as package managers make, is no change.
pub fn is_untouched(before: &Metadata, after: &Metadata) -> bool {
    let stamp = |it: &Metadata| (it.dev(), it.ino(), it.len(), it.mtime(), it.mtime_nsec());
    let changed = |it: &Metadata| (it.ctime(), it.ctime_nsec());
    stamp(before) == stamp(after)
        && (changed(before) == changed(after) || before.nlink() != after.nlink())
}

/// One discovery under way.
struct Discovery<'a> {
    machine: &'a Machine,
    view: &'a View,
    /// What was done with each path that can be a dependency.
    paths: &'a BTreeMap<String, Access>,
    /// The folders of `PATH`, and where each name leads.
    search: Vec<PathBuf>,
    resolved: BTreeMap<String, Option<PathBuf>>,
    owners: Owners,
    roots: Roots,
    /// Where the Pythons that ran are installed.
    pythons: Vec<PathBuf>,
    /// The folders that were opened as `import` opens them, but for their data.
    data_folders: BTreeSet<&'a str>,
    found: Discovered,
}

impl Machine {
    /// What a node with this view depends on, which has left these traces. Where they are not
    /// whole, it is guessed from `text` as well. No path counts that `is_exempt`.
    pub fn discover(
        &self,
        view: &View,
        text: &str,
        traces: &[Trace],
        is_exempt: &dyn Fn(&Path) -> bool,
    ) -> Discovered {
        let paths = self.combine(traces, is_exempt);
        let mut discovery = Discovery::new(self, view, &paths);
        discovery.note_imports(text, traces);
        let mut found = discovery.finish();
        if let Some(gap) = traces.iter().find_map(|trace| trace.gap.clone()) {
            found.environment.merge(self.guess(view, text));
            (found.environment.untraced, found.observed.untraced) = (Some(gap.clone()), Some(gap));
        }
        let View { variables, programs, setup, .. } = view.clone();
        let project = fact::text(&self.project);
        found.observed.place = Some(Place { project, variables, programs, setup });
        found
    }

    fn combine(
        &self,
        traces: &[Trace],
        is_exempt: &dyn Fn(&Path) -> bool,
    ) -> BTreeMap<String, Access> {
        let mut paths = BTreeMap::<String, Access>::new();
        for (path, access) in traces.iter().flat_map(|trace| &trace.paths) {
            let text = fact::text(path);
            if ignored::is_ignored(&text)
                || ignored::is_probe(&text, access)
                || is_exempt(path)
                || self.store.iter().any(|it| path.starts_with(it))
            {
                continue;
            }
            paths.entry(text).and_modify(|it| it.add(access)).or_insert_with(|| access.clone());
        }
        paths
    }
}

impl<'a> Discovery<'a> {
    fn new(machine: &'a Machine, view: &'a View, paths: &'a BTreeMap<String, Access>) -> Self {
        let present = || paths.iter().filter(|(_, access)| access.before.is_some());
        let ran = present().filter(|(_, access)| access.executed).map(|(it, _)| fact::path(it));
        let ran = Vec::from_iter(ran);
        let programs = Vec::from_iter(ran.iter().map(PathBuf::as_path));
        let owners = Owners::new(machine, present().map(|(path, _)| path.as_str()), &programs);
        let sites = Vec::from_iter(owners.sites.keys().map(|site| fact::path(site)));
        let distributions = owners.sites.values().flat_map(|site| &site.distributions);
        let roots = Roots::new(machine, view)
            .with_python(sites.iter().map(PathBuf::as_path), distributions);
        let pythons = ran.iter().filter(|program| python::is_interpreter(program));
        let pythons = pythons.flat_map(|it| [Some(it.clone()), it.canonicalize().ok()]).flatten();
        let pythons = pythons.filter_map(|it| Some(it.parent()?.parent()?.to_owned())).collect();
        let (search, (resolved, found)) = (view.folders(), Default::default());
        let data_folders = BTreeSet::new();
        Self { machine, view, paths, search, resolved, owners, roots, pythons, data_folders, found }
    }

    /// Notes the modules that the node's own code asks for, so that installing one reruns it.
    fn note_imports(&mut self, command: &str, traces: &[Trace]) {
        if self.pythons.is_empty() {
            return;
        }
        let is_installed =
            |path: &str| python::split_site(path).is_some() || python::is_standard(path);
        let outside = self.paths.keys().filter(|it| it.ends_with(".py") && !is_installed(it));
        let inside = traces.iter().flat_map(|trace| trace.scripts.iter().cloned());
        let files = outside.map(|it| fact::path(it)).chain(inside);
        let named = files.flat_map(|file| imports::in_file(&file));
        self.found.observed.modules.extend(named.chain(imports::in_text(command)));
    }

    fn finish(mut self) -> Discovered {
        let searched = self.searched();
        for (text, access) in self.paths {
            if !self.is_own(text, access) {
                self.note(text, access, searched.contains(text.as_str()));
            }
        }
        for folder in &searched {
            self.note_glob(folder);
        }
        let Discovered { observed, environment, .. } = &mut self.found;
        for folder in searched {
            let fact = Fact::modules(&entries(&fact::path(folder)), &observed.modules);
            observed.facts.insert(folder.to_owned(), (fact, None));
        }
        for (path, (fact, owner)) in self.owners.marks {
            observed.facts.insert(fact::text(path), (fact, Some(owner)));
        }
        versions::add_all(&mut environment.packages, &self.owners.used);
        self.found
    }

    /// The folders on Python's path, whose listings `import` reads. This notes what it took of them.
    fn searched(&mut self) -> BTreeSet<&'a str> {
        let is_top = |(_, access): &(&String, &Access)| {
            let is_package = |names: &Vec<_>| names.contains(&"__init__.py".into());
            access.searched
                && !self.pythons.is_empty()
                && !access.listing.as_ref().is_some_and(is_package)
        };
        let mut folders =
            BTreeSet::from_iter(self.paths.iter().filter(is_top).map(|it| it.0.as_str()));
        folders.retain(|folder| python::split_site(folder).is_none_or(|(_, rest)| rest.is_empty()));
        let (folders, data_folders): (BTreeSet<&'a str>, BTreeSet<&'a str>) =
            folders.into_iter().partition(|folder| self.may_be_on_python_path(folder));
        self.data_folders = data_folders;
        let present = self.paths.iter().filter(|(_, access)| access.before.is_some());
        let taken = present.flat_map(|(path, _)| {
            let ends = path.match_indices('/').map(|(end, _)| path.split_at(end));
            ends.filter(|(folder, _)| folders.contains(folder))
        });
        let modules = taken.filter_map(|(_, rest)| fact::module(rest.split('/').nth(1)?));
        self.found.observed.modules.extend(modules.map(str::to_owned));
        folders
    }

    /// Notes the data that a script has listed in a folder on Python's path. `importlib.metadata`
    /// lists such folders too, so only an extension counts whose every file was used.
    fn note_glob(&mut self, folder: &str) {
        let access = &self.paths[folder];
        let is_installed = python::split_site(folder).is_some() || python::is_standard(folder);
        let Some(names) = access.listing.as_ref().filter(|_| access.browsed && !is_installed)
        else {
            return;
        };
        let mut all_used = BTreeMap::<String, bool>::new();
        for name in names.iter().map(fact::text).filter(|name| fact::module(name).is_none()) {
            let used = self.paths.get(&format!("{folder}/{name}"));
            let is_output = used.is_some_and(|it| it.written);
            if let Some(extension) = fact::extension(&name).filter(|_| !is_output) {
                *all_used.entry(extension.to_owned()).or_insert(true) &= used.is_some();
            }
        }
        all_used.retain(|extension, all| *all && !python::is_metadata(&format!(".{extension}")));
        if all_used.is_empty() {
            return;
        }
        // The folder's own path holds the fact about its modules.
        let (path, text) = (fact::path(folder), format!("{folder}/"));
        let (fact, is_same) = self.listing(folder, names, all_used.into_keys().collect());
        if !is_same {
            self.found.changed.insert(text.clone());
        }
        self.found.environment.files.insert(self.roots.name(&path), fact.clone());
        self.found.observed.facts.insert(text, (fact, None));
    }

    /// Whether anything but the manner of opening it says that `import` searched a folder. A script
    /// that asks `exists()` and `is_dir()` before `glob()` makes the same calls.
    fn may_be_on_python_path(&self, folder: &str) -> bool {
        let path = fact::path(folder);
        let is_same = |other: &Path| other.canonicalize().is_ok_and(|it| it == path);
        let is_code = |name: &str| name.ends_with(".py") || name.ends_with(".so");
        let is_importable = |name: &OsString| {
            is_code(&fact::text(name)) || path.join(name).join("__init__.py").exists()
        };
        let has_run_from_it = |(file, access): (&String, &Access)| {
            (access.executed || is_code(file))
                && access.before.is_some()
                && python::split_site(file).is_none()
                && fact::path(file).canonicalize().is_ok_and(|it| it.starts_with(&path))
        };
        let given = self.view.variables.get("PYTHONPATH").map(|list| view::folders(list));
        let mut distributions = self.owners.sites.values().flat_map(|site| &site.distributions);
        python::split_site(folder).is_some()
            || python::is_standard(folder)
            || self.search.iter().chain(given.iter().flatten()).any(|it| is_same(it))
            || entries(&path).iter().any(is_importable)
            || distributions.any(|it| {
                it.sources.as_ref().is_some_and(|it| is_same(it) || is_same(&it.join("src")))
            })
            || self.paths.iter().any(has_run_from_it)
    }

    /// Whether the node wrote this, or the folder that it lies in, before reading it.
    fn is_own(&self, path: &str, access: &Access) -> bool {
        let is_made = |it: &Access| it.written && it.before.is_none();
        let is_replaced = access.written && !access.read && access.listing.is_none();
        let mut above = path.match_indices('/').filter_map(|(end, _)| self.paths.get(&path[..end]));
        let is_as_before = |before: &Metadata| {
            before.is_file()
                && fs::metadata(fact::path(path)).is_ok_and(|it| is_untouched(before, &it))
        };
        let read_old_bytes = access.read_back && access.before.as_ref().is_some_and(is_as_before);
        is_made(access) || is_replaced && !read_old_bytes || above.any(is_made)
    }

    fn note(&mut self, text: &str, access: &Access, is_searched: bool) {
        let path = &fact::path(text);
        let is_file = access.before.as_ref().is_some_and(Metadata::is_file);
        if self.owners.is_bookkeeping(text) {
            // That is how `importlib.metadata.version` learns a version.
            if is_file && access.read && matches!(fact::name(path), "METADATA" | "PKG-INFO") {
                self.owners.of(text, path, true);
            }
            return;
        }
        let lookup = self.lookup(path, access);
        let owner = self.owners.of(text, path, is_file);
        if self.owners.is_r_metadata(path) || is_searched {
            return;
        }
        let Some(fact) = self.fact(text, path, access, &owner) else { return };
        let package = match &owner {
            Owner::Package(name) => Some(name.clone()),
            _ => None,
        };
        let is_interpreter = python::is_interpreter(path) || r::is_interpreter(path);
        let is_run = is_file && access.executed;
        if is_run && (lookup.is_some() || is_interpreter || package.is_none()) {
            self.program(lookup.unwrap_or_else(|| self.program_name(path)), path);
        } else if matches!(owner, Owner::Nobody) && self.is_portable(text, path, access, &fact) {
            let fact = if matches!(fact, Fact::Link(_)) { Fact::Present } else { fact.clone() };
            self.found.environment.files.insert(self.roots.name(path), fact);
        }
        let package =
            package.or_else(|| python::is_interpreter(path).then(|| python::ITSELF.to_owned()));
        self.found.observed.facts.insert(text.to_owned(), (fact, package));
    }

    /// If a path is one that `PATH` leads to, notes where that name leads. Gives the name if it is here.
    fn lookup(&mut self, path: &Path, access: &Access) -> Option<String> {
        let name = fact::name(path);
        let is_declared = self.view.programs.values().any(|it| path == Path::new(it));
        if !self.is_on_path(path) || name.is_empty() || name.contains(':') || is_declared {
            return None;
        }
        let found = self.resolved.entry(name.to_owned());
        let found = found.or_insert_with(|| view::find(&self.search, name)).clone();
        let is_tried = |folder: &PathBuf| self.paths.contains_key(&fact::text(folder.join(name)));
        match &found {
            Some(found) if found == path && access.before.is_some() => {}
            None if self.search.iter().all(is_tried) => {
                self.found.environment.programs.insert(name.to_owned(), None);
            }
            _ => return None,
        }
        self.found.observed.lookups.insert(name.to_owned(), found.as_ref().map(fact::text));
        found.map(|_| name.to_owned())
    }

    fn is_on_path(&self, path: &Path) -> bool {
        path.parent().is_some_and(|folder| self.search.iter().any(|it| it == folder))
    }

    /// The portable name of a program that `PATH` did not lead to.
    fn program_name(&self, program: &Path) -> String {
        let scripts = self.paths.iter().filter(|(_, it)| it.executed).map(|(it, _)| fact::path(it));
        let mut scripts = scripts.filter(|_| python::is_interpreter(program));
        let is_its = |it: &PathBuf| {
            self.is_on_path(it) && python::shebang(it).is_some_and(|it| it == program)
        };
        match scripts.find(is_its) {
            Some(script) => format!("{INTERPRETER_OF}{}", fact::name(&script)),
            None => self.roots.name(program),
        }
    }

    fn program(&mut self, name: String, path: &Path) {
        let (identity, environment) =
            (self.machine.identity(path, self.view), &mut self.found.environment);
        let version = identity.as_ref().and_then(|it| it.strip_prefix("python "));
        if let Some(version) = version.filter(|_| python::is_interpreter(path)) {
            add_package(&mut environment.packages, python::MANAGER, python::ITSELF, version);
        }
        environment.programs.insert(name, identity);
    }

    /// What the result depends on at a path, if anything. This notes if it has changed since.
    fn fact(&mut self, text: &str, path: &Path, access: &Access, owner: &Owner) -> Option<Fact> {
        let is_installed = matches!(owner, Owner::Installation);
        let is_in_python = python::split_site(text).is_some() || python::is_standard(text);
        if is_installed && (is_in_python || access.before.is_some()) {
            return None;
        }
        let after = fs::metadata(path).ok();
        let (fact, is_same) = match (&access.before, &after) {
            (None, _) if self.is_on_path(path) && after.is_none() => return None,
            (None, _) => (Fact::Absent, after.is_none()),
            (Some(before), _) if !before.is_file() && !before.is_dir() => return None,
            (Some(_), None) => (Fact::Present, false),
            (Some(before), Some(after)) if before.is_dir() => {
                self.folder(text, path, access, after)
            }
            (Some(before), Some(after))
                if !access.read && !access.read_back && after.len() > LARGEST_UNREAD =>
            {
                (Fact::Size(after.len()), is_untouched(before, after))
            }
            (Some(before), Some(after)) => {
                let fact = self.machine.file(path, after);
                (fact, fs::metadata(path).is_ok_and(|now| is_untouched(before, &now)))
            }
        };
        if !is_same {
            self.found.changed.insert(text.to_owned());
        }
        Some(fact)
    }

    /// The fact about a folder, and whether it still holds.
    fn folder(&self, text: &str, path: &Path, access: &Access, after: &Metadata) -> (Fact, bool) {
        let is_browsed =
            access.browsed || self.pythons.is_empty() || self.data_folders.contains(text);
        let is_listed = is_browsed && !self.search.iter().any(|it| it == path);
        if let Some(names) = access.listing.as_ref().filter(|_| is_listed) {
            return self.listing(text, names, BTreeSet::new());
        }
        let real = path.canonicalize().ok().filter(|real| real != path);
        (real.map_or(Fact::Present, |real| Fact::Link(fact::text(real))), after.is_dir())
    }

    /// The fact about the `names` in a folder, or those with some `extensions`, and whether it holds.
    fn listing(
        &self,
        text: &str,
        names: &[OsString],
        extensions: BTreeSet<String>,
    ) -> (Fact, bool) {
        let (path, start) = (&*fact::path(text), format!("{}/", text.trim_end_matches('/')));
        let inside = self
            .paths
            .range(start.clone()..)
            .map_while(|(path, access)| Some((path.strip_prefix(&start)?, access)));
        let written = inside.filter(|(name, access)| access.written && !name.contains('/'));
        let stores = self.machine.store.iter().filter(|it| it.parent() == Some(path));
        let except = written.map(|(name, _)| name).chain(stores.map(|it| fact::name(it)));
        let fact = Fact::listing(names, except.map(str::to_owned).collect(), extensions);
        let is_same = self.machine.observe(path, &fact, &BTreeSet::new()) == fact;
        (fact, is_same)
    }

    /// Whether a fact means the same on another machine. A search for a library, or upwards for a
    /// project, passes through other folders on each.
    fn is_portable(&self, text: &str, path: &Path, access: &Access, fact: &Fact) -> bool {
        let Machine { project, store, .. } = self.machine;
        let is_above = |folder: &Path| {
            folder != project && store.iter().chain([project]).any(|it| it.starts_with(folder))
        };
        let is_in_python =
            self.pythons.iter().any(|it| path.starts_with(it) && !project.starts_with(it));
        let is_search =
            ignored::is_system(text) || is_in_python || ignored::library(text).is_some();
        match fact {
            Fact::File(_) | Fact::Size(_) => {
                access.read || !self.is_on_path(path) && !python::is_interpreter(path)
            }
            Fact::Listing { .. } => true,
            Fact::Absent => {
                let mut above = path.ancestors().skip(1);
                !is_search && !above.find(|it| it.exists()).is_none_or(is_above)
            }
            _ => {
                let start = format!("{text}/");
                let next = self.paths.range(start.clone()..).next();
                let is_implied = next.is_some_and(|(path, _)| path.starts_with(&start));
                !is_search && !is_implied && !is_above(path) && path != project
            }
        }
    }
}
