//! A file or a folder that can be read, whichever protocol reaches it.

use url::Url;

use crate::address::{Address, Target};
use crate::aws::Settings;
use crate::body::{Body, Resume};
use crate::bucket::Stored;
use crate::client::Client;
use crate::fault::Fault;
use crate::web;

#[derive(Clone)]
pub(crate) enum Place {
    Web { url: Url, is_pinned: bool },
    Stored(Stored),
}

impl Place {
    /// The place of `address`. `is_pinned` says that changed bytes would be noticed.
    pub fn of(client: &Client, address: &Address, is_pinned: bool) -> Result<Self, Fault> {
        Ok(match &address.target {
            Target::Web(url) => Self::Web { url: url.clone(), is_pinned },
            Target::S3 { bucket, key } => {
                Self::Stored(Stored::new(Settings::read(client)?.connect(client, bucket)?, key)?)
            }
        })
    }

    /// The file at the `/`-separated path `name` in this folder.
    pub fn join(&self, name: &str) -> Result<Self, Fault> {
        let mut place = self.clone();
        match &mut place {
            Self::Web { url, .. } => {
                if let Ok(mut segments) = url.path_segments_mut() {
                    segments.pop_if_empty().extend(name.split('/'));
                }
            }
            Self::Stored(stored) => *stored = stored.join(name)?,
        }
        Ok(place)
    }

    /// Starts reading: at `resume` if the file is still the same and the server can, else at 0.
    pub fn open(&self, client: &Client, resume: Option<Resume>) -> Result<Body, Fault> {
        match self {
            Self::Web { url, is_pinned } => web::open(client, url, *is_pinned, resume),
            Self::Stored(stored) => stored.open(client, resume),
        }
    }

    /// A whole file of at most `most` bytes.
    pub fn read(&self, client: &Client, most: u64) -> Result<Vec<u8>, Fault> {
        client.persist(|_| {
            let mut bytes = Vec::new();
            self.open(client, None)?.drain(client, most, |piece, _| {
                bytes.extend_from_slice(piece);
                Ok(())
            })?;
            Ok(bytes)
        })
    }
}
