//! The digest that a file must have.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use arbiter_artifacts::Digest;
use arbiter_store::RemoteError;

use crate::fault::{Fault, at, wrong_call};
use crate::substitute::Substitute;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pin {
    Blake3(Digest),
    Sha256([u8; 32]),
    /// The id that git gives a file's content: SHA-1 of `blob SIZE\0` and the bytes.
    GitBlob([u8; 20]),
}

impl Pin {
    /// Reads `blake3=HEX` or `sha256=HEX`.
    pub fn parse(text: &str) -> Result<Self, RemoteError> {
        let text = text.to_ascii_lowercase();
        let pin = match text.split_once('=').unwrap_or_default() {
            ("blake3", hex) => hex.parse().ok().map(Self::Blake3),
            ("sha256", hex) => from_hex(hex).map(Self::Sha256),
            _ => None,
        };
        let hint = "end it in #blake3= or #sha256= and 64 hexadecimal digits";
        pin.ok_or_else(|| wrong_call("the URL's pin is malformed", Some(hint)))
    }

    /// The pin of the same algorithm that the file at `path` has.
    pub fn measure(self, path: &Path) -> io::Result<Self> {
        match self {
            Self::Blake3(_) => Ok(Self::Blake3(Digest::of_file(path)?.0)),
            Self::Sha256(_) => {
                use sha2::Digest as _;
                let mut hasher = sha2::Sha256::new();
                feed(path, |piece| hasher.update(piece))?;
                Ok(Self::Sha256(hasher.finalize().into()))
            }
            Self::GitBlob(_) => {
                use sha1::Digest as _;
                let header = format!("blob {}\0", path.metadata()?.len());
                let mut hasher = sha1::Sha1::new_with_prefix(header);
                feed(path, |piece| hasher.update(piece))?;
                Ok(Self::GitBlob(hasher.finalize().into()))
            }
        }
    }

    /// Checks that the file at `path` has this pin.
    pub fn check(self, path: &Path) -> Result<(), Fault> {
        let found = self.measure(path).map_err(at(path))?;
        if found == self {
            return Ok(());
        }
        Err(match Substitute::at(path).map_err(at(path))? {
            // The pin may be a page's.
            Some(Substitute::Page) => Fault::Wrong(format!(
                "it is pinned to {self}, and what came is a web page, with {found}"
            )),
            Some(substitute) => Fault::Substitute(substitute),
            None => self.mismatch(found),
        })
    }

    pub fn mismatch(self, found: Self) -> Fault {
        Fault::Wrong(format!("it is pinned to {self}, and what came has {found}"))
    }

    pub fn hex(&self) -> String {
        let bytes: &[u8] = match self {
            Self::Blake3(digest) => digest.as_bytes(),
            Self::Sha256(bytes) => bytes,
            Self::GitBlob(bytes) => bytes,
        };
        bytes.iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let algorithm = match self {
            Self::Blake3(_) => "blake3",
            Self::Sha256(_) => "sha256",
            Self::GitBlob(_) => "the git id",
        };
        write!(f, "{algorithm} {}", self.hex())
    }
}

pub(crate) fn from_hex<const N: usize>(hex: &str) -> Option<[u8; N]> {
    let digits = hex.chars().map(|c| c.to_digit(16)).collect::<Option<Vec<u32>>>()?;
    let byte = |index: usize| (digits[2 * index] * 16 + digits[2 * index + 1]) as u8;
    (digits.len() == 2 * N).then(|| std::array::from_fn(byte))
}

fn feed(path: &Path, mut take: impl FnMut(&[u8])) -> io::Result<()> {
    let (mut file, mut buffer) = (File::open(path)?, vec![0; 1 << 18]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(()),
            count => take(&buffer[..count]),
        }
    }
}
