//! Temporary files with numbers for names.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use arbiter_artifacts::table::Table;
use tempfile::TempDir;

pub(crate) struct Folder {
    root: TempDir,
    count: AtomicUsize,
}

impl Default for Folder {
    fn default() -> Self {
        Self { root: TempDir::new().unwrap(), count: AtomicUsize::new(0) }
    }
}

impl Folder {
    pub fn fresh(&self) -> PathBuf {
        self.root.path().join(self.count.fetch_add(1, Ordering::Relaxed).to_string())
    }

    pub fn file(&self, bytes: &[u8]) -> PathBuf {
        let path = self.fresh();
        std::fs::write(&path, bytes).unwrap();
        path
    }

    pub fn table(&self, table: &Table) -> PathBuf {
        let path = self.fresh();
        table.write(&path).unwrap();
        path
    }
}
