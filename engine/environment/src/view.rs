//! Where a node's programs look for things.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use arbiter_artifacts::Digest;
use serde::{Deserialize, Serialize};

/// The variables beside `PATH` that decide where libraries are found.
pub const SEARCH_VARIABLES: [&str; 13] = [
    "CLASSPATH",
    "HOME",
    "JULIA_DEPOT_PATH",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "PERL5LIB",
    "PYTHONHOME",
    "PYTHONPATH",
    "PYTHONUSERBASE",
    "R_LIBS",
    "R_LIBS_SITE",
    "R_LIBS_USER",
    "VIRTUAL_ENV",
];

/// Where a node's programs look for things.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct View {
    /// Its `PATH`.
    pub path: String,
    /// Those of the [`SEARCH_VARIABLES`] that it has.
    pub variables: BTreeMap<String, String>,
    /// The paths of a kind's outside programs, by parameter.
    pub programs: BTreeMap<String, String>,
    /// For a job, what ran before it.
    pub setup: Option<Setup>,
}

/// The `setup` of a site profile.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Setup {
    /// The digest of its text.
    pub text: Digest,
    /// The digest of each other variable that it exports.
    pub exports: BTreeMap<String, Digest>,
    /// The same for those that the stage lists under `env`, whose values are not the ones in its key.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub listed: BTreeMap<String, Digest>,
}

impl View {
    /// Its setup's [`Setup::listed`].
    pub fn listed_exports(&self) -> BTreeMap<String, Digest> {
        self.setup.as_ref().map(|setup| setup.listed.clone()).unwrap_or_default()
    }

    /// Gives it a variable, if that is one which says where to look.
    pub fn set(&mut self, name: &str, value: &str) -> bool {
        if name == "PATH" {
            value.clone_into(&mut self.path);
        } else if SEARCH_VARIABLES.contains(&name) {
            self.variables.insert(name.to_owned(), value.to_owned());
        } else {
            return false;
        }
        true
    }

    /// The folders of `PATH`, spelt as a trace spells them.
    pub(crate) fn folders(&self) -> Vec<PathBuf> {
        folders(&self.path)
    }

    /// The file that a shell runs for `name`.
    pub(crate) fn find(&self, name: &str) -> Option<PathBuf> {
        find(&self.folders(), name)
    }
}

/// The first program of this name in the folders.
pub(crate) fn find(folders: &[PathBuf], name: &str) -> Option<PathBuf> {
    folders.iter().map(|folder| folder.join(name)).find(|path| is_program(path))
}

/// The absolute entries of a list of folders. A relative one lies in the node's own folder.
pub(crate) fn folders(list: &str) -> Vec<PathBuf> {
    let absolute = list.split(':').filter(|folder| folder.starts_with('/'));
    absolute.map(|folder| arbiter_trace::tidy(folder.as_ref())).collect()
}

pub(crate) fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
}
