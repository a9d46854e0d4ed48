//! The digest of a large file, on every core and in constant memory.
//!
//! BLAKE3 is a tree, so threads can read and hash separate ranges. Mapping the file into memory
//! would save a copy, but would kill the process if the file were cut short meanwhile.

use std::cell::RefCell;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use arbiter_artifacts::Digest;
use blake3::hazmat::{
    ChainingValue, HasherExt, Mode, left_subtree_len, merge_subtrees_non_root, merge_subtrees_root,
};

/// The range that one thread hashes alone.
const LEAF: u64 = 4 << 20;
/// Small enough to be hashed from the core's own cache after the kernel has filled it.
const BUFFER: usize = 128 << 10;

/// The digest and size of an open file.
pub(crate) fn digest(file: &File) -> io::Result<(Digest, u64)> {
    let size = file.metadata()?.len();
    if size <= LEAF {
        return Digest::of_copy(file, io::sink());
    }
    let (left, right) = halves(file, 0, size)?;
    Ok((merge_subtrees_root(&left, &right, Mode::Hash).into(), size))
}

fn halves(file: &File, start: u64, length: u64) -> io::Result<(ChainingValue, ChainingValue)> {
    let first = left_subtree_len(length);
    let (left, right) = rayon::join(
        || subtree(file, start, first),
        || subtree(file, start + first, length - first),
    );
    Ok((left?, right?))
}

fn subtree(file: &File, start: u64, length: u64) -> io::Result<ChainingValue> {
    thread_local!(static SPACE: RefCell<Vec<u8>> = RefCell::new(vec![0; BUFFER]));
    if length > LEAF {
        let (left, right) = halves(file, start, length)?;
        return Ok(merge_subtrees_non_root(&left, &right, Mode::Hash));
    }
    let mut hasher = blake3::Hasher::new();
    hasher.set_input_offset(start);
    SPACE.with_borrow_mut(|buffer| {
        for done in (0..length).step_by(BUFFER) {
            let part = &mut buffer[..BUFFER.min((length - done) as usize)];
            file.read_exact_at(part, start + done)?;
            hasher.update(part);
        }
        Ok(hasher.finalize_non_root())
    })
}
