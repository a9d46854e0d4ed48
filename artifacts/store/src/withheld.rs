//! What has been withheld from bundles, so that an export to a new path does not forget it. `gc`
//! leaves these notes alone, since a later run can make the same files again.

use std::collections::BTreeSet;

use arbiter_artifacts::Digest;

use crate::error::StoreError;
use crate::{Access, Batch, Store, files};

const FOLDER: &str = "withheld";

impl Store {
    /// The marks of all files that were ever noted.
    pub fn withheld(&self) -> Result<BTreeSet<Digest>, StoreError> {
        let mut marks = BTreeSet::new();
        for (_, path) in files::entries(&self.root.join(FOLDER))? {
            marks.extend(files::try_unseal::<Vec<Digest>>(&path)?.unwrap_or_default());
        }
        Ok(marks)
    }

    /// Notes the marks of withheld files, even in a store that was opened for reading. Each call has
    /// a file of its own, so two at once lose nothing. Where there is no store, none is made.
    pub fn note_withheld(&self, marks: &BTreeSet<Digest>) -> Result<(), StoreError> {
        let bytes = files::seal(marks);
        let path = self.path(FOLDER, Digest::of(&bytes));
        if marks.is_empty() || !self.exists() || path.exists() {
            return Ok(());
        }
        if !self.is_writable() {
            return Self::open(self.folder(), Access::Write, &|| {})?.note_withheld(marks);
        }
        let mut batch = Batch::default();
        self.sharing.create_folder(&self.root.join(FOLDER))?;
        batch.contents.push(self.write_aside(&bytes, path)?);
        self.commit(batch)
    }
}
