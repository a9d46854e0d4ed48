//! Undoing a `Content-Encoding` (RFC 9110, section 8.4), which some servers apply though they are
//! asked not to.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::Path;

use crate::fault::{Fault, at};

#[derive(Clone, Copy, PartialEq)]
enum Coding {
    Gzip,
    Deflate,
    Zstd,
    Brotli,
}

/// How a body is encoded.
#[derive(Clone, Copy)]
pub(crate) struct Encoding {
    coding: Coding,
    /// Whether the file's name or type says that it is packed so itself. Apache, and buckets that
    /// were filled by some tools, send `data.csv.gz` as it is and call it encoded.
    is_own: bool,
}

impl Encoding {
    /// None for `identity`, and for the character sets and other words that people put there.
    /// `labels` are the file's names and its media type.
    pub fn of(header: &str, labels: &[&str]) -> Option<Self> {
        let known = |word: &str| -> Option<(Coding, &[&str])> {
            Some(match word.trim() {
                "gzip" | "x-gzip" => (Coding::Gzip, &[".gz", ".tgz", ".svgz", ".bgz", "gzip"]),
                "deflate" => (Coding::Deflate, &[".zz", "zlib"]),
                "zstd" => (Coding::Zstd, &[".zst", ".tzst", "zstd"]),
                "br" => (Coding::Brotli, &[".br", "brotli"]),
                _ => return None,
            })
        };
        let (coding, endings) = header.to_ascii_lowercase().rsplit(',').find_map(known)?;
        let says_so =
            |label: &&str| endings.iter().any(|end| label.to_ascii_lowercase().ends_with(end));
        Some(Self { coding, is_own: labels.iter().any(says_so) })
    }

    /// What the coding's streams start with, where they all start alike.
    fn magic(self) -> Option<&'static [u8]> {
        match self.coding {
            Coding::Gzip => Some(&[0x1f, 0x8b]),
            Coding::Zstd => Some(&[0x28, 0xb5, 0x2f, 0xfd]),
            Coding::Deflate | Coding::Brotli => None,
        }
    }

    fn decoder<'a>(self, from: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self.coding {
            Coding::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(from)),
            Coding::Deflate => Box::new(flate2::bufread::ZlibDecoder::new(from)),
            Coding::Zstd => Box::new(zstd::Decoder::with_buffer(from)?),
            Coding::Brotli => Box::new(brotli::Decompressor::new(from, 1 << 16)),
        })
    }

    /// Whether the body is the file as it stands: it is not encoded at all, or it is a packed file
    /// that was not packed a second time.
    fn is_the_file(self, body: &mut (impl BufRead + Seek)) -> io::Result<bool> {
        let Some(magic) = self.magic() else { return Ok(self.is_own) };
        let starts_so = |reader: &mut dyn Read| {
            let mut start = vec![0; magic.len()];
            reader.read_exact(&mut start).is_ok() && start == magic
        };
        let is_encoded = starts_so(body);
        body.rewind()?;
        let is_packed_twice = is_encoded && starts_so(&mut self.decoder(&mut *body)?);
        body.rewind()?;
        Ok(!is_encoded || self.is_own && !is_packed_twice)
    }

    /// Hands `take` the pieces of the decoded body, which may have `most` bytes.
    fn decode(
        self,
        body: impl BufRead,
        most: u64,
        mut take: impl FnMut(&[u8]) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let damaged = |error| Fault::Wrong(format!("its Content-Encoding is damaged: {error}"));
        let (mut decoder, mut piece) = (self.decoder(body).map_err(damaged)?, vec![0; 1 << 18]);
        let mut size = 0;
        loop {
            let count = decoder.read(&mut piece).map_err(damaged)?;
            size += count as u64;
            match count {
                0 => return Ok(()),
                _ if size > most => return Err(Fault::too_long(most)),
                _ => take(&piece[..count])?,
            }
        }
    }

    /// The file that a body stands for.
    pub fn undo(self, body: Vec<u8>, most: u64) -> Result<Vec<u8>, Fault> {
        if self.is_the_file(&mut io::Cursor::new(&body)).unwrap_or_default() {
            return Ok(body);
        }
        let mut file = Vec::new();
        self.decode(&body[..], most, |piece| {
            file.extend_from_slice(piece);
            Ok(())
        })?;
        Ok(file)
    }

    /// Replaces the body at `path` with the file that it stands for.
    pub fn undo_at(self, path: &Path, most: u64) -> Result<(), Fault> {
        let mut body = BufReader::new(File::open(path).map_err(at(path))?);
        if self.is_the_file(&mut body).map_err(at(path))? {
            return Ok(());
        }
        let aside = path.with_added_extension("decoding");
        let mut file = File::create(&aside).map_err(at(&aside))?;
        let decoded =
            self.decode(body, most, |piece| Ok(file.write_all(piece).map_err(at(path))?));
        decoded.inspect_err(|_| drop(fs::remove_file(&aside)))?;
        Ok(fs::rename(&aside, path).map_err(at(path))?)
    }
}
