//! Whether an input is the file to which the plan pins its address.

use std::io::{self, Read};

use arbiter_artifacts::{Artifact, Digest, Form, is_address};
use sha2::{Digest as _, Sha256};

use crate::Member;

/// Compares `input` with the pin at the end of the plan's `source` for it. Gives nothing if there
/// is no pin, or if it is a SHA-256 and the input's `bytes` are not at hand.
pub fn is_obeyed(
    source: &str,
    input: &Artifact,
    bytes: Option<&Member>,
) -> io::Result<Option<bool>> {
    let pin = source.trim().rsplit_once('#').filter(|_| is_address(source));
    let pin = pin.map(|(_, pin)| pin.to_ascii_lowercase()).unwrap_or_default();
    let (algorithm, hex) = pin.split_once('=').unwrap_or_default();
    Ok(match (algorithm, hex.parse::<Digest>(), bytes) {
        ("blake3", Ok(pinned), _) => Some(pinned == input.digest),
        ("sha256", Ok(_), _) if input.form == Form::Folder => Some(false),
        ("sha256", Ok(pinned), Some(bytes)) => {
            let (mut reader, mut buffer) = (bytes.reader()?, vec![0; 1 << 18]);
            let mut hasher = Sha256::new();
            while let count @ 1.. = reader.read(&mut buffer)? {
                hasher.update(&buffer[..count]);
            }
            Some(hasher.finalize()[..] == pinned.as_bytes()[..])
        }
        _ => None,
    })
}
