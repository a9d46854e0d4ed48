//! Which objects hold a secret. That is noted when they enter the store, because the secret's value
//! may no longer be known when they are about to be published.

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
        let mut holders = Vec::new();
        for object in &batch.contents {
            let digest = object.to.file_name().and_then(|name| name.to_str()?.parse().ok());
            holders.extend(digest.zip(secrets.find_in_file(&object.from).at(&object.from)?));
        }
        for (digest, name) in &holders {
            self.note_secret(*digest, &format!("the secret `{name}`"), batch)?;
        }
        Ok(!holders.is_empty())
    }

    /// The same for inputs that the store holds already.
    pub fn note_secrets_in<'a>(
        &self,
        secrets: &Secrets,
        files: impl IntoIterator<Item = &'a Artifact>,
    ) -> Result<(), StoreError> {
        let mut batch = Batch::default();
        for file in files {
            let path = self.object_path(file.digest);
            if let Some(name) = secrets.find_in_file(&path).at(&path)? {
                self.note_secret(file.digest, &format!("the secret `{name}`"), &mut batch)?;
            }
        }
        self.commit(batch)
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
