//! A file on its way here, whichever protocol brings it.

use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;

use crate::client::Client;
use crate::coding::Encoding;
use crate::fault::Fault;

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
    /// How the pieces are encoded. The offsets and the size count encoded bytes.
    pub encoding: Option<Encoding>,
    pub pieces: BoxStream<'static, Result<Bytes, Fault>>,
    /// How long one piece may take.
    pub patience: Duration,
}

impl Body {
    /// The whole file, which may have `most` bytes.
    pub fn collect(self, client: &Client, most: u64) -> Result<Vec<u8>, Fault> {
        let (mut bytes, encoding) = (Vec::new(), self.encoding);
        self.drain(client, most, |piece, _| {
            bytes.extend_from_slice(piece);
            Ok(())
        })?;
        match encoding {
            Some(encoding) => encoding.undo(bytes, most),
            None => Ok(bytes),
        }
    }

    /// Hands each piece to `take`, with the offset at which it ends. The file may have `most` bytes.
    pub fn drain(
        mut self,
        client: &Client,
        most: u64,
        mut take: impl FnMut(&[u8], u64) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let too_long = || Fault::too_long(most);
        // Encoding makes a small or a random file longer.
        let most = most.saturating_add(self.encoding.map_or(0, |_| most / 8 + 1024));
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
                Err(Fault::Passing(format!("it ended after {end} of {total} bytes")))
            }
            _ => Ok(()),
        }
    }
}
