//! The names that users give to runs. A name leads to one run, and a run may have several.

use std::collections::BTreeMap;
use std::path::PathBuf;

use arbiter_artifacts::{Digest, printable, shortened};
use serde::{Deserialize, Serialize};

use crate::error::{At, StoreError};
use crate::{Batch, Store, files};

const LONGEST: usize = 100;
/// Ids are printed with this many digits.
const SHORT_ID: usize = 12;

#[derive(Serialize, Deserialize)]
struct Named {
    name: String,
    run: Digest,
}

/// Refuses a name that could be taken for something else where a run is expected.
pub fn check_run_name(name: &str) -> Result<(), StoreError> {
    let cause = if name.is_empty() || name.chars().count() > LONGEST {
        format!("it must have 1 to {LONGEST} characters")
    } else if name.contains('/') || name.starts_with(['.', '-']) {
        "it would be taken for a path or an option".to_owned()
    } else if printable(name) != name || name.trim() != name {
        "it has a control character, or a space at an end".to_owned()
    } else if name == "latest" || name.starts_with("latest~") {
        "that already means a recent run".to_owned()
    } else if name.len() >= SHORT_ID && name.chars().all(|c| c.is_ascii_hexdigit()) {
        "it would be taken for a run id".to_owned()
    } else {
        return Ok(());
    };
    let name = shortened(name, LONGEST);
    Err(StoreError::Refused(format!("a run cannot be called `{name}`: {cause}")))
}

impl Store {
    /// By digest, since file systems disagree on which names are the same.
    fn name_path(&self, name: &str) -> PathBuf {
        self.path("names", Digest::of(name.as_bytes()))
    }

    /// The run that has this name.
    pub fn named(&self, name: &str) -> Option<Digest> {
        files::unseal::<Named>(&self.name_path(name)).map(|named| named.run)
    }

    /// Gives a run a name, and returns the other run that has thereby lost it.
    pub fn name_run(&self, name: &str, run: Digest) -> Result<Option<Digest>, StoreError> {
        check_run_name(name)?;
        let earlier = self.named(name);
        if earlier != Some(run) {
            let (bytes, mut batch) =
                (files::seal(&Named { name: name.to_owned(), run }), Batch::default());
            self.sharing.create_folder(&self.root.join("names"))?;
            batch.contents.push(self.write_aside(&bytes, self.name_path(name))?);
            self.commit(batch)?;
        }
        Ok(earlier.filter(|earlier| *earlier != run))
    }

    /// Takes a name away, and returns the run that had it.
    pub fn remove_name(&self, name: &str) -> Result<Digest, StoreError> {
        self.workspace()?;
        let unknown = || StoreError::NoSuchRun(format!("no run is called `{name}`"));
        let (run, path) = (self.named(name).ok_or_else(unknown)?, self.name_path(name));
        files::remove(&path).at(&path).map(|()| run)
    }

    /// The names of each run that has any, in order.
    pub fn names(&self) -> Result<BTreeMap<Digest, Vec<String>>, StoreError> {
        let mut names = BTreeMap::<_, Vec<_>>::new();
        for (_, path) in files::entries(&self.root.join("names"))? {
            if path.is_file()
                && let Some(Named { name, run }) = files::try_unseal(&path)?
            {
                names.entry(run).or_default().push(name);
            }
        }
        names.values_mut().for_each(|names| names.sort());
        Ok(names)
    }
}
