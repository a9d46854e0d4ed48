//! Recognises what git does to a file in an honest checkout, so that the message can name it.

use std::io::{self, BufRead, BufReader, Read};

use arbiter_artifacts::{Digest, LFS_POINTER};
use arbiter_bundle::Member;

/// Whether the file would have the digest `wanted` with all its line ends LF, or all CRLF.
pub(crate) fn differs_in_line_ends(member: &Member, wanted: Digest) -> io::Result<bool> {
    let mut reader = BufReader::with_capacity(1 << 16, member.reader()?);
    let (mut unix, mut windows) = (blake3::Hasher::new(), blake3::Hasher::new());
    let (mut as_unix, mut as_windows) = (Vec::new(), Vec::new());
    // A carriage return waits for the next byte, which may be in the next part.
    let mut waiting = false;
    while let part @ [_, ..] = reader.fill_buf()? {
        for &byte in part {
            if byte == b'\n' || waiting {
                as_windows.push(b'\r');
            }
            if byte != b'\n' && waiting {
                as_unix.push(b'\r');
            }
            waiting = byte == b'\r';
            if !waiting {
                as_unix.push(byte);
                as_windows.push(byte);
            }
        }
        let count = part.len();
        reader.consume(count);
        unix.update(&as_unix);
        windows.update(&as_windows);
        as_unix.clear();
        as_windows.clear();
    }
    let last: &[u8] = if waiting { b"\r" } else { b"" };
    Ok([unix, windows]
        .iter_mut()
        .any(|hasher| Digest::from(hasher.update(last).finalize()) == wanted))
}

/// Whether the file is what a checkout without Git LFS leaves in place of a large file.
pub(crate) fn is_lfs_pointer(member: &Member) -> bool {
    let mut start = [0; LFS_POINTER.len()];
    member.reader().and_then(|mut reader| reader.read_exact(&mut start)).is_ok()
        && start == LFS_POINTER
}
