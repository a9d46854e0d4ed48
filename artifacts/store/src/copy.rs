//! Copying a file while hashing it.

use std::fs::File;
use std::io::{self, Write};
use std::sync::mpsc::{Receiver, SyncSender, channel, sync_channel};

use arbiter_artifacts::Digest;

/// From this size on, a second thread pays for itself.
pub(crate) const LARGE: u64 = 8 << 20;
/// The pieces that wait to be written, which bounds the memory.
const PIECES_AHEAD: usize = 8;

/// Copies `from` into `to`, and gives the digest and size of exactly the bytes copied. A large file
/// is written by a second thread while this one reads and hashes.
pub(crate) fn hashed(from: &File, mut to: impl Write + Send) -> io::Result<(Digest, u64)> {
    if from.metadata()?.len() < LARGE {
        return Digest::of_copy(from, to);
    }
    let (full, unwritten) = sync_channel::<Vec<u8>>(PIECES_AHEAD);
    let (written, empty) = channel();
    std::thread::scope(|scope| {
        let writer = scope.spawn(move || {
            unwritten
                .into_iter()
                .try_for_each(|piece| to.write_all(&piece).map(|()| drop(written.send(piece))))
        });
        let hashed = Digest::of_copy(from, Handover { full, empty });
        // If the writer failed, the reader knows only that nobody took its piece.
        writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(hashed)
    })
}

struct Handover {
    full: SyncSender<Vec<u8>>,
    empty: Receiver<Vec<u8>>,
}

impl Write for Handover {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut piece = self.empty.try_recv().unwrap_or_default();
        bytes.clone_into(&mut piece);
        self.full.send(piece).map(|()| bytes.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
