//! A file or a folder that can be read, whichever protocol reaches it.

use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use url::Url;

use crate::address::{Address, Target};
use crate::aws::Settings;
use crate::bucket::Stored;
use crate::client::Client;
use crate::fault::Fault;
use crate::web;

#[derive(Clone)]
pub(crate) enum Place {
    Web { url: Url, is_pinned: bool },
    Stored(Stored),
}

/// Where to go on with a file.
#[derive(Clone, Copy)]
pub(crate) struct Resume<'a> {
    pub offset: u64,
    /// The version that the earlier bytes are of. None if a digest will tell.
    pub validator: Option<&'a str>,
}

/// A file on its way here.
pub(crate) struct Body {
    /// The offset of its first byte: the one asked for, or 0.
    pub start: u64,
    /// The size of the whole file.
    pub total: Option<u64>,
    /// What tells this version of the file from any other.
    pub validator: Option<String>,
    pub pieces: BoxStream<'static, Result<Bytes, Fault>>,
    /// How long one piece may take.
    pub patience: Duration,
}

impl Body {
    /// Hands each piece to `take`, with the offset at which it ends. The file may have `most` bytes.
    pub fn drain(
        mut self,
        client: &Client,
        most: u64,
        mut take: impl FnMut(&[u8], u64) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let too_long = || Fault::Wrong(format!("it has more than {most} bytes"));
        if self.total.is_some_and(|total| total > most) {
            return Err(too_long());
        }
        let mut end = self.start;
        while let Some(piece) =
            client.wait(self.patience, async { self.pieces.next().await.transpose() })?
        {
            end += piece.len() as u64;
            if end > self.total.unwrap_or(most) {
                return Err(too_long());
            }
            take(&piece, end)?;
        }
        match self.total {
            Some(total) if end < total => {
                Err(Fault::passing(format!("it ended after {end} of {total} bytes")))
            }
            _ => Ok(()),
        }
    }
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
