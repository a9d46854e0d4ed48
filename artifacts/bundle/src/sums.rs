//! `B3SUMS`, in the form that `b3sum --check` reads.

use std::collections::BTreeMap;

use arbiter_artifacts::{Digest, is_safe_relative_path};

use crate::names::{SIGNATURES, SUMS};

/// Digests by file name.
pub type Sums = BTreeMap<String, Digest>;

/// Whether `B3SUMS` lists a file of this name.
pub fn covers(name: &str) -> bool {
    name != SUMS && !name.starts_with(SIGNATURES)
}

/// The text of `B3SUMS`. A bundle's names hold nothing that `b3sum` would escape.
pub fn to_bytes(sums: &Sums) -> Vec<u8> {
    lines(sums.iter().filter(|(name, _)| covers(name)))
}

pub(crate) fn lines<'a>(listed: impl Iterator<Item = (&'a String, &'a Digest)>) -> Vec<u8> {
    listed.flat_map(|(name, digest)| format!("{digest}  {name}\n").into_bytes()).collect()
}

/// Reads `B3SUMS`, or says what is wrong with it.
pub fn parse(bytes: &[u8]) -> Result<Sums, String> {
    let text = str::from_utf8(bytes).map_err(|_| "it is not UTF-8 text")?;
    let text = text.strip_suffix('\n').ok_or("its last line is cut short")?;
    let mut sums = Sums::new();
    for (number, line) in (1..).zip(text.split('\n')) {
        let entry = line.split_once("  ").and_then(|(digest, name)| {
            let name = name.strip_prefix("./").unwrap_or(name);
            is_safe_relative_path(name).then_some((name, digest.parse().ok()?))
        });
        let (name, digest) =
            entry.ok_or_else(|| format!("line {number} is not a digest and a file name"))?;
        if sums.insert(name.to_owned(), digest).is_some() {
            return Err(format!("line {number} lists `{name}` a second time"));
        }
    }
    Ok(sums)
}
