//! A file read by position, so that threads can share it.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use super::{TableError, malformed};

/// A file may decode to this many bytes, plus [`RATIO_LIMIT`] times its own size.
const DECODED_LIMIT: u64 = 4 << 30;
const RATIO_LIMIT: u64 = 1000;

#[derive(Clone)]
pub(super) struct Source {
    file: Arc<File>,
    pub size: u64,
}

impl Source {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        Ok(Self { size: file.metadata()?.len(), file: Arc::new(file) })
    }

    pub fn tail(&self, offset: u64) -> Tail {
        Tail { file: self.file.clone(), offset }
    }

    /// `length` bytes from `start`, or as many as there are.
    pub fn read(&self, start: u64, length: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length.min(self.size.saturating_sub(start)) as usize];
        self.file.read_exact_at(&mut bytes, start)?;
        Ok(bytes)
    }

    /// Refuses a file that decodes to more than its size can excuse. This bounds the time to read it.
    pub fn allow(&self, decoded: u64) -> Result<(), TableError> {
        if decoded > self.size.saturating_mul(RATIO_LIMIT).saturating_add(DECODED_LIMIT) {
            return Err(malformed("it decodes past the limit of 4 GiB plus 1,000 times its size"));
        }
        Ok(())
    }
}

/// The bytes of a file from an offset on.
pub(super) struct Tail {
    file: Arc<File>,
    offset: u64,
}

impl Read for Tail {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.offset).inspect(|count| self.offset += *count as u64)
    }
}

impl Length for Source {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for Source {
    type T = BufReader<Tail>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::with_capacity(1 << 10, self.tail(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        Ok(self.read(start, length as u64)?.into())
    }
}
