//! Bringing one file here, across broken connections and killed processes.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use arbiter_artifacts::Digest;
use arbiter_store::{KeyLock, Store};

use crate::body::Resume;
use crate::client::Client;
use crate::coding::Encoding;
use crate::fault::{Fault, at};
use crate::pin::Pin;
use crate::place::Place;

pub(crate) struct Transfer<'a> {
    pub client: &'a Client,
    pub from: &'a Place,
    /// The file to fill, which may hold the start already.
    pub to: &'a Path,
    /// The most bytes that it may have.
    pub most: u64,
    /// Where to keep which version the start is of. Without it, only a digest allows another
    /// process to go on.
    pub version_file: Option<&'a Path>,
    /// The digest that the caller will hold the whole to.
    pub pin: Option<Pin>,
    pub meter: &'a dyn Fn(u64, Option<u64>),
}

impl Transfer<'_> {
    /// Fills the file, and gives what `accept` makes of it and of its validator. Bytes that are
    /// found wrong are removed; if they were joined from pieces, they are first fetched in one.
    pub fn run<T>(&self, accept: impl Fn(Option<String>) -> Result<T, Fault>) -> Result<T, Fault> {
        let mut validator = self.version_file.and_then(|path| fs::read_to_string(path).ok());
        validator = validator.filter(|text| !text.is_empty() && !text.contains(char::is_control));
        let mut is_first = true;
        loop {
            let mut is_joined = false;
            let filled = self
                .client
                .persist(|reached| self.attempt(&mut validator, &mut is_joined, reached));
            let decoded = filled.and_then(|encoding| self.decode(encoding));
            let result = decoded.and_then(|()| accept(validator.take()));
            let is_wrong = matches!(result, Err(Fault::Wrong(_) | Fault::Substitute(_)));
            if is_wrong {
                let _ = fs::remove_file(self.to);
            }
            if is_wrong || result.is_ok() {
                let _ = self.version_file.map(fs::remove_file);
            }
            if !(is_wrong && is_joined && std::mem::take(&mut is_first)) {
                return result;
            }
        }
    }

    /// A pin that the encoded bytes have is a pin of a packed file.
    fn decode(&self, encoding: Option<Encoding>) -> Result<(), Fault> {
        let is_pinned_so = || self.pin.is_some_and(|pin| pin.check(self.to).is_ok());
        let Some(encoding) = encoding.filter(|_| !is_pinned_so()) else { return Ok(()) };
        // No later process may take the decoded file for the start of the encoded one.
        let _ = self.version_file.map(fs::remove_file);
        encoding.undo_at(self.to, self.most)
    }

    /// Brings what the file lacks, and tells how the whole is encoded.
    fn attempt(
        &self,
        validator: &mut Option<String>,
        is_joined: &mut bool,
        reached: &mut u64,
    ) -> Result<Option<Encoding>, Fault> {
        let offset = fs::metadata(self.to).map_or(0, |found| found.len());
        let may_resume =
            offset > 0 && offset < self.most && (self.pin.is_some() || validator.is_some());
        let resume = may_resume.then_some(Resume { offset, validator: validator.as_deref() });
        let body = self.from.open(self.client, resume)?;
        let mut file =
            File::options().append(true).create(true).open(self.to).map_err(at(self.to))?;
        *is_joined = body.start > 0;
        if body.start == 0 {
            // The old bytes go first, so that they are never taken for the new version's.
            file.set_len(0).map_err(at(self.to))?;
            validator.clone_from(&body.validator);
            if let Some(path) = self.version_file {
                fs::write(path, validator.as_deref().unwrap_or_default()).map_err(at(path))?;
            }
        }
        let (total, encoding) = (body.total, body.encoding);
        (self.meter)(body.start, total);
        body.drain(self.client, self.most, |piece, end| {
            file.write_all(piece).map_err(at(self.to))?;
            *reached = end;
            (self.meter)(end, total);
            Ok(())
        })?;
        Ok(encoding)
    }
}

/// Waits for the right to download `name` into the store, and gives its unfinished file.
pub(crate) fn claim(
    client: &Client,
    store: &Store,
    name: Digest,
    label: &str,
) -> Result<(PathBuf, KeyLock), Fault> {
    let mut is_first = true;
    loop {
        if let Some(partial) = store.try_partial(name)? {
            return Ok(partial);
        }
        if std::mem::take(&mut is_first) {
            client.watch.notice(&format!("{label} is already being fetched; waiting for it"));
        }
        client.pause(Duration::from_millis(100))?;
    }
}
