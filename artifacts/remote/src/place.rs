//! A file or a folder that can be read, whichever protocol reaches it.

use arbiter_store::RemoteError;

use crate::address::{Address, Target};
use crate::aws::connection::Connection;
use crate::body::{Body, Resume};
use crate::bucket::Stored;
use crate::client::Client;
use crate::fault::Fault;
use crate::hub::repository::Repository;
use crate::web::Resource;

#[derive(Clone)]
pub(crate) enum Place {
    Web(Resource),
    Stored(Stored),
}

impl Client {
    /// Why the file at `address` would not be asked for, if so. This makes no request.
    pub fn permits(&self, address: &Address) -> Result<(), RemoteError> {
        match &address.target {
            Target::Web(url) => self.permits_url(url, address.pin.is_some()),
            Target::S3 { .. } => Ok(()),
            Target::Hub(address) => Repository::new(self, address).map(drop),
        }
    }
}

impl Place {
    /// The place of `address`. `is_pinned` says that changed bytes would be noticed.
    pub fn of(client: &Client, address: &Address, is_pinned: bool) -> Result<Self, Fault> {
        Ok(match &address.target {
            Target::Web(url) => {
                client.permits_url(url, is_pinned)?;
                Self::Web(Resource { url: url.clone(), is_pinned, token: None })
            }
            Target::S3 { bucket, key } => {
                Self::Stored(Stored::in_bucket(Connection::open(client, bucket)?, key)?)
            }
            Target::Hub(hub) => {
                Self::Web(Repository::new(client, hub)?.file(&hub.revision, &hub.path, is_pinned))
            }
        })
    }

    /// The file at the `/`-separated path `name` in this folder.
    pub fn join(&self, name: &str) -> Result<Self, Fault> {
        Ok(match self {
            Self::Web(resource) => Self::Web(resource.join(name.split('/'))),
            Self::Stored(stored) => Self::Stored(stored.join(name)?),
        })
    }

    /// Starts reading: at `resume` if the file is still the same and the server can, else at 0.
    pub fn open(&self, client: &Client, resume: Option<Resume>) -> Result<Body, Fault> {
        match self {
            Self::Web(resource) => resource.open(client, resume),
            Self::Stored(stored) => stored.open(client, resume),
        }
    }

    /// A whole file of at most `most` bytes.
    pub fn read(&self, client: &Client, most: u64) -> Result<Vec<u8>, Fault> {
        client.persist(|_| self.open(client, None)?.collect(client, most))
    }
}
