//! Which objects hold a secret. That is noted when they enter the store, because the secret's value
//! may no longer be known when they are about to be published.

use std::path::PathBuf;

use arbiter_artifacts::{Artifact, Digest};
use arbiter_secrets::Secrets;

use crate::error::{At, StoreError};
use crate::{Batch, Store, files};

impl Store {
    /// What the object holds that must not be published, such as ``the secret `TOKEN` ``.
    pub fn secret_in(&self, object: Digest) -> Option<String> {
        let path = self.path("secrets", object);
        path.exists().then(|| files::unseal(&path).unwrap_or_else(|| "a secret".to_owned()))
    }

    /// Searches the batch's objects for the secrets, and notes each that holds one. Says whether
    /// any does.
    pub fn note_secrets(&self, secrets: &Secrets, batch: &mut Batch) -> Result<bool, StoreError> {
        let objects = batch.contents.iter().filter_map(|object| {
            Some((object.to.file_name()?.to_str()?.parse().ok()?, object.from.clone()))
        });
        self.search(secrets, objects.collect(), batch)
    }

    /// The same for inputs that the store holds already.
    pub fn note_secrets_in<'a>(
        &self,
        secrets: &Secrets,
        files: impl IntoIterator<Item = &'a Artifact>,
    ) -> Result<(), StoreError> {
        let objects = files.into_iter().map(|file| (file.digest, self.object_path(file.digest)));
        let mut batch = Batch::default();
        self.search(secrets, objects.collect(), &mut batch)?;
        self.commit(batch)
    }

    fn search(
        &self,
        secrets: &Secrets,
        objects: Vec<(Digest, PathBuf)>,
        batch: &mut Batch,
    ) -> Result<bool, StoreError> {
        let mut found = false;
        for (digest, path) in objects {
            if let Some(name) = secrets.find_in_object(digest, &path).at(&path)? {
                self.note_secret(digest, &format!("the secret `{name}`"), batch)?;
                found = true;
            }
        }
        Ok(found)
    }

    /// The note goes among the contents, so that it is there before any record names the object.
    pub(crate) fn note_secret(
        &self,
        object: Digest,
        what: &str,
        batch: &mut Batch,
    ) -> Result<(), StoreError> {
        self.sharing.create_folder(&self.root.join("secrets"))?;
        batch.contents.push(self.write_aside(&files::seal(&what), self.path("secrets", object))?);
        Ok(())
    }
}
