//! Python's interpreters, and the distributions in a `site-packages` folder, as the packaging
//! specification "Recording installed projects" describes them.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use arbiter_artifacts::Digest;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use foldhash::HashMap;
use serde_json::Value;
use sha2::{Digest as _, Sha256};

use super::{field, read};
use crate::fact::{entries, name};

pub const MANAGER: &str = "python";
/// The interpreter and its standard library count as a package of this name.
pub const ITSELF: &str = "python";
/// Prints the version, and then each folder in which modules are looked for.
pub const QUESTION: [&str; 2] =
    ["-c", "import sys; print('\\n'.join([sys.version.split()[0]] + sys.path))"];

/// Whether a program has a name such as `python`, `python3.13t` or `pypy3`.
pub fn is_interpreter(program: &Path) -> bool {
    let version = ["python", "pypy"].iter().find_map(|it| name(program).strip_prefix(it));
    version.is_some_and(|it| it.chars().all(|c| c.is_ascii_digit() || ".dt".contains(c)))
}

/// The program that a script's `#!` line names; none for anything else.
pub fn shebang(program: &Path) -> Option<PathBuf> {
    let mut start = Vec::new();
    fs::File::open(program).ok()?.take(256).read_to_end(&mut start).ok()?;
    let line = String::from_utf8_lossy(start.strip_prefix(b"#!")?);
    line.split_whitespace().next().map(PathBuf::from)
}

/// The folder of installed packages that a path is or lies in, and the rest of the path.
pub fn split_site(path: &str) -> Option<(&str, &str)> {
    let ends = ["/site-packages", "/dist-packages"].map(|it| Some(path.find(it)? + it.len()));
    let (site, rest) = path.split_at(ends.into_iter().flatten().min()?);
    Some((site, if rest.is_empty() { rest } else { rest.strip_prefix('/')? }))
}

/// Whether a path outside `site-packages` is part of an interpreter's installation.
pub fn is_standard(path: &str) -> bool {
    let parts = ["/lib/python2.", "/lib/python3", "/lib64/python3", "/lib/pypy", "/libpython"];
    parts.iter().any(|part| path.contains(part)) || path.ends_with("/pyvenv.cfg")
}

pub fn is_metadata(name: &str) -> bool {
    name.ends_with(".dist-info") || name.ends_with(".egg-info")
}

/// One installed distribution.
pub struct Distribution {
    pub name: String,
    /// Its `.dist-info` or `.egg-info`.
    pub metadata: PathBuf,
    /// Where its sources lie, if it is an editable install.
    pub sources: Option<PathBuf>,
    stated: String,
    /// Whether it came from a folder or a repository, where one version stands for any code.
    is_direct: bool,
    version: OnceLock<String>,
}

impl Distribution {
    fn read(metadata: PathBuf) -> Option<Self> {
        let (stem, ending) = name(&metadata).rsplit_once('.')?;
        let mut parts = stem.split('-');
        let name = parts.next()?.to_lowercase().replace(['_', '.'], "-");
        let stated = match parts.next() {
            Some(version) => version.to_owned(),
            None if ending == "egg-info" => {
                field(&read(&metadata.join("PKG-INFO")), "Version")?.to_owned()
            }
            None => return None,
        };
        let origin: Value =
            serde_json::from_str(&read(&metadata.join("direct_url.json"))).unwrap_or_default();
        let is_editable = origin["dir_info"]["editable"] == true;
        let url = origin["url"].as_str().filter(|_| is_editable);
        let sources = url.and_then(|url| url::Url::parse(url).ok()?.to_file_path().ok());
        let is_direct = !origin.is_null() && !is_editable;
        Some(Self { name, metadata, sources, stated, is_direct, version: OnceLock::new() })
    }

    /// The version that it states, and a mark of any code that this does not tell.
    pub fn version(&self) -> &str {
        self.version.get_or_init(|| match self.unusual_code() {
            code if code.is_empty() => self.stated.clone(),
            code => {
                let how = if self.is_direct { "local" } else { "edited" };
                format!("{}+{how}.{:.8}", self.stated, Digest::of(code.concat().as_bytes()).short())
            }
        })
    }

    /// The name and digest of each source file that was edited or, for a direct install, of all.
    fn unusual_code(&self) -> Vec<String> {
        // conda rewrites paths in the files that it installs, and records where it built them.
        if read(&self.metadata.join("INSTALLER")).trim() == "conda" || self.sources.is_some() {
            return Vec::new();
        }
        let record = self.metadata.join("RECORD");
        let installed = record.metadata().and_then(|it| it.modified()).ok();
        let unusual = |(file, hash, size): (&str, &str, &str)| {
            let recorded = hash.strip_prefix("sha256=").filter(|_| !file.starts_with("../"))?;
            let edited = || {
                let path = self.metadata.with_file_name("").join(file);
                let found = path.metadata().ok()?;
                let is_untouched =
                    size.parse() == Ok(found.len()) && found.modified().ok() <= installed;
                let bytes = (!is_untouched).then(|| fs::read(path).ok())??;
                Some(URL_SAFE_NO_PAD.encode(Sha256::digest(bytes))).filter(|it| it != recorded)
            };
            let is_code = file.ends_with(".py") || file.ends_with(".so");
            let as_installed = || (self.is_direct && is_code).then(|| recorded.to_owned());
            let hash = file.ends_with(".py").then(edited).flatten().or_else(as_installed)?;
            Some(format!("{file} {hash}\n"))
        };
        let mut code = Vec::from_iter(rows(&read(&record)).filter_map(unusual));
        code.sort();
        code
    }
}

/// The file, hash and size in each row of a `RECORD`.
fn rows(record: &str) -> impl Iterator<Item = (&str, &str, &str)> {
    record.lines().filter_map(|line| {
        let (rest, size) = line.rsplit_once(',')?;
        let (file, hash) = rest.rsplit_once(',')?;
        Some((file.trim_matches('"'), hash, size))
    })
}

/// A folder of installed packages.
pub struct Site {
    pub distributions: Vec<Distribution>,
    /// The place of the distribution of each file or, where there is no `RECORD`, each module.
    owners: OnceLock<HashMap<String, usize>>,
}

impl Site {
    pub fn read(folder: &Path) -> Self {
        let mut names = entries(folder);
        names.retain(|name| name.to_str().is_some_and(is_metadata));
        names.sort();
        let distributions = names.iter().filter_map(|it| Distribution::read(folder.join(it)));
        Self { distributions: distributions.collect(), owners: OnceLock::new() }
    }

    /// The distribution that has installed a file, which is named from this folder.
    pub fn owner(&self, file: &str) -> Option<&Distribution> {
        let top = file.split('/').next()?;
        if is_metadata(top) {
            return self.distributions.iter().find(|it| name(&it.metadata) == top);
        }
        let owners = self.owners.get_or_init(|| self.read_owners());
        let place = owners.get(file).or_else(|| owners.get(top.split('.').next()?))?;
        Some(&self.distributions[*place])
    }

    fn read_owners(&self) -> HashMap<String, usize> {
        let mut owners = HashMap::default();
        for (place, distribution) in self.distributions.iter().enumerate() {
            let record = read(&distribution.metadata.join("RECORD"));
            let files = rows(&record).map(|(file, ..)| file).filter(|it| !it.ends_with(".pyc"));
            owners.extend(files.map(|file| (file.to_owned(), place)));
            if record.is_empty() {
                let modules = read(&distribution.metadata.join("top_level.txt"));
                let own = distribution.name.replace('-', "_");
                owners.extend(modules.lines().chain([&*own]).map(|it| (it.to_owned(), place)));
            }
        }
        owners
    }
}
