//! The packages of a conda environment, each of which has a file in its `conda-meta`.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use foldhash::HashMap;
use serde::Deserialize;

use crate::fact::entries;

pub const MANAGER: &str = "conda";
pub const METADATA: &str = "conda-meta";

/// The environment that a program is installed in.
pub fn prefix_of(program: &Path) -> Option<PathBuf> {
    let real = program.canonicalize().ok()?;
    let mut above = real.ancestors().skip(2).take(4);
    above.find(|folder| folder.join(METADATA).is_dir()).map(Path::to_owned)
}

pub struct Package {
    pub name: String,
    /// With its build, which tells MKL from OpenBLAS, or CUDA from none.
    pub version: String,
    pub metadata: PathBuf,
}

/// A conda environment.
pub struct Prefix {
    pub packages: Vec<Package>,
    /// The place of each file's package.
    owners: OnceLock<HashMap<String, usize>>,
}

impl Prefix {
    pub fn read(prefix: &Path) -> Self {
        let folder = prefix.join(METADATA);
        let mut names = entries(&folder);
        names.sort();
        let packages = names.iter().filter_map(|file| {
            let (rest, build) = file.to_str()?.strip_suffix(".json")?.rsplit_once('-')?;
            let (name, version) = rest.rsplit_once('-')?;
            let (version, metadata) = (format!("{version} {build}"), folder.join(file));
            Some(Package { name: name.to_owned(), version, metadata })
        });
        Self { packages: packages.collect(), owners: OnceLock::new() }
    }

    /// The package that has installed a file, which is named from the prefix.
    pub fn owner(&self, file: &str) -> Option<&Package> {
        Some(&self.packages[*self.owners.get_or_init(|| self.read_owners()).get(file)?])
    }

    fn read_owners(&self) -> HashMap<String, usize> {
        #[derive(Deserialize)]
        struct Metadata<'a> {
            #[serde(borrow)]
            files: Vec<Cow<'a, str>>,
        }
        let mut owners = HashMap::default();
        for (place, package) in self.packages.iter().enumerate() {
            let bytes = std::fs::read(&package.metadata).unwrap_or_default();
            let files = serde_json::from_slice(&bytes).map_or(Vec::new(), |it: Metadata| it.files);
            let files = files.into_iter().filter(|file| !file.ends_with(".pyc"));
            owners.extend(files.map(|file| (file.into_owned(), place)));
        }
        owners
    }
}
