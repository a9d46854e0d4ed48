//! Reading a bundle that is an archive.
//!
//! Each file is unpacked under a number, so no name in the archive ever reaches the file system.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::sync::Arc;

use arbiter_artifacts::LFS_POINTER;
use tar::EntryType;
use tempfile::TempDir;

use crate::contents::{Census, LINK, SPECIAL, UNSAFE_NAME, safe_name};
use crate::error::at;
use crate::folder::WRAPPERS;
use crate::pack::Format;
use crate::{BundleError, Contents, Member, limits, names};

/// Unpacks the archive at `path`; gives nothing if neither its bytes nor its name say it is one.
pub(crate) fn read(path: &Path) -> Result<Option<Contents>, BundleError> {
    let file = File::open(path).map_err(at(path))?;
    let size = file.metadata().map_err(at(path))?.len();
    let mut file = BufReader::with_capacity(1 << 16, file);
    let substitute = |what| BundleError::Substitute { path: path.to_owned(), what };
    let format = match file.fill_buf().map_err(at(path))? {
        [b'P', b'K', 3, 4, ..] => Some(Format::Zip),
        [0x1f, 0x8b, ..] => Some(Format::TarGzip),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(Format::TarZstd),
        start if start.get(257..262) == Some(b"ustar") => Some(Format::Tar),
        _ if Format::of_name(path).is_none() => None,
        start if start.starts_with(LFS_POINTER) => return Err(substitute("a Git LFS pointer")),
        start if is_markup(start) => return Err(substitute("a web page")),
        _ => Format::of_name(path),
    };
    let Some(format) = format else { return Ok(None) };
    let scratch = TempDir::with_prefix("arbiter-").map_err(at(&std::env::temp_dir()))?;
    let mut unpacker = Unpacker {
        scratch,
        census: Census::default(),
        entries: BTreeMap::new(),
        room: limits::unpacked(size),
    };
    match format {
        Format::Zip => unpacker.zip(file),
        Format::Tar => unpacker.tar(file),
        Format::TarGzip => unpacker.tar(flate2::bufread::MultiGzDecoder::new(file)),
        Format::TarZstd => unpacker.tar(zstd::Decoder::with_buffer(file).map_err(broken)?),
    }?;
    Ok(Some(unpacker.finish()))
}

/// No archive is free of NUL bytes, so a damaged one is not taken for a page.
fn is_markup(start: &[u8]) -> bool {
    let text = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(start);
    text.trim_ascii_start().starts_with(b"<") && !text.contains(&0)
}

fn broken(cause: impl Display) -> BundleError {
    BundleError::Broken(format!("the archive is broken: {cause}"))
}

/// A regular file, or a clause that says what else it is.
type Entry = Result<Member, &'static str>;

struct Unpacker {
    scratch: TempDir,
    census: Census,
    entries: BTreeMap<String, Entry>,
    /// How many more bytes may be unpacked.
    room: u64,
}

impl Unpacker {
    fn zip(&mut self, file: BufReader<File>) -> Result<(), BundleError> {
        let mut archive = zip::ZipArchive::new(file).map_err(broken)?;
        // Otherwise another program could unpack other files than those that were audited.
        if archive.has_duplicate_names() {
            return Err(broken("it holds two files of one name"));
        }
        archive.validate_header_consistency().map_err(broken)?;
        for index in 0..archive.len() {
            let mut file = archive.by_index(index).map_err(broken)?;
            // Some programs on Windows write backslashes, against the specification.
            let slash = |byte: &u8| if *byte == b'\\' { b'/' } else { *byte };
            let name: Vec<u8> = file.name_raw().iter().map(slash).collect();
            self.census.count(&name)?;
            let size = file.size();
            let entry = match file.unix_mode().unwrap_or(0) & 0o170_000 {
                _ if name.ends_with(b"/") => continue,
                0 | 0o100_000 => Ok(self.unpack(&mut file, size)?),
                0o120_000 => Err(LINK),
                _ => Err(SPECIAL),
            };
            self.add(&name, entry)?;
        }
        Ok(())
    }

    fn tar(&mut self, stream: impl Read) -> Result<(), BundleError> {
        // The tar crate reads long names and extended headers whole, however long they claim to be.
        let allowance = Cell::new(limits::TAR_HEADERS);
        let mut archive = tar::Archive::new(Metered { stream, allowance: &allowance });
        for entry in archive.entries().map_err(broken)? {
            let mut entry = entry.map_err(broken)?;
            self.spend(limits::TAR_HEADERS - allowance.get())?;
            let (name, size) = (entry.path_bytes().into_owned(), entry.size());
            self.census.count(&name)?;
            let kind = entry.header().entry_type();
            let found = match kind {
                EntryType::Directory | EntryType::XGlobalHeader => None,
                EntryType::Regular | EntryType::Continuous => {
                    allowance.set(size);
                    Some(Ok(self.unpack(&mut entry, size)?))
                }
                // This is how tar stores the second of two files that share their bytes on disk.
                EntryType::Link => {
                    let target = entry.link_name_bytes().unwrap_or_default();
                    let earlier = safe_name(undotted(&target)).and_then(|it| self.entries.get(it));
                    Some(earlier.cloned().unwrap_or(Err(LINK)))
                }
                EntryType::Symlink => Some(Err(LINK)),
                _ => Some(Err(SPECIAL)),
            };
            allowance.set(limits::TAR_HEADERS);
            if let Some(found) = found {
                self.add(&name, found)?;
            }
        }
        // Reading on to the end checks the compressed stream's own checksum.
        let mut rest = Vec::new();
        archive.into_inner().read_to_end(&mut rest).map_err(broken)?;
        if rest.iter().any(|byte| *byte != 0) {
            return Err(broken("it holds data after its end"));
        }
        Ok(())
    }

    fn spend(&mut self, bytes: u64) -> Result<(), BundleError> {
        let past = "the archive unpacks to more than the limit of 1 GiB plus 200 times its size; \
                    if you expect that, unpack it yourself and give the folder";
        self.room = self.room.checked_sub(bytes).ok_or(BundleError::Broken(past.to_owned()))?;
        Ok(())
    }

    /// Copies exactly `size` bytes. A failure to read is the archive's fault; one to write is not.
    fn unpack(&mut self, from: &mut dyn Read, size: u64) -> Result<Member, BundleError> {
        self.spend(size)?;
        let path = self.scratch.path().join(self.entries.len().to_string());
        let mut to = File::create_new(&path).map_err(at(&path))?;
        let capacity = size.clamp(1, 1 << 18) as usize;
        let mut from = BufReader::with_capacity(capacity, from.take(size.saturating_add(1)));
        let mut copied = 0;
        while let part @ [_, ..] = from.fill_buf().map_err(broken)? {
            to.write_all(part).map_err(at(&path))?;
            let count = part.len();
            from.consume(count);
            copied += count as u64;
        }
        if copied != size {
            return Err(broken("a file in it is not as long as its header says"));
        }
        Ok(Member::on_disk(path))
    }

    fn add(&mut self, raw: &[u8], entry: Entry) -> Result<(), BundleError> {
        let (name, entry) = match safe_name(undotted(raw)) {
            Some(name) => (name.to_owned(), entry),
            None => (String::from_utf8_lossy(raw).into_owned(), Err(UNSAFE_NAME)),
        };
        match self.entries.insert(name, entry) {
            Some(_) => Err(broken("it holds two files of one name")),
            None => Ok(()),
        }
    }

    /// Takes off the folders that wrap the bundle, and sets folders of litter aside.
    fn finish(self) -> Contents {
        let mut contents =
            Contents { _scratch: Some(Arc::new(self.scratch)), ..Contents::default() };
        let mut entries = self.entries;
        for depth in 0.. {
            let is_unsafe = |entry: &Entry| entry.as_ref().is_err_and(|why| *why == UNSAFE_NAME);
            entries.retain(|name, entry| {
                let litter = names::litter_folder(name);
                if is_unsafe(entry) {
                    contents.irregular.insert(name.clone(), UNSAFE_NAME);
                } else if let Some(litter) = litter {
                    contents.litter_folders.insert(litter.to_owned());
                }
                litter.is_none() && !is_unsafe(entry)
            });
            let Some(wrapper) = wrapper(&entries).filter(|_| depth < WRAPPERS) else { break };
            let unwrap = |(name, entry): (String, Entry)| match name.strip_prefix(&wrapper) {
                Some(inner) => Some((inner.to_owned(), entry)),
                None => {
                    contents.litter_folders.insert(name);
                    None
                }
            };
            entries = entries.into_iter().filter_map(unwrap).collect();
        }
        for (name, entry) in entries {
            match entry {
                Ok(member) => contents.insert(name, member),
                Err(what) => drop(contents.irregular.insert(name, what)),
            }
        }
        contents
    }
}

/// The one folder, with its slash, that holds everything but litter.
fn wrapper(entries: &BTreeMap<String, Entry>) -> Option<String> {
    let mut kept = entries.keys().filter(|name| !names::is_litter(name));
    let wrapper = format!("{}/", kept.next()?.split_once('/')?.0);
    kept.all(|name| name.starts_with(&wrapper)).then_some(wrapper)
}

fn undotted(name: &[u8]) -> &[u8] {
    name.strip_prefix(b"./").unwrap_or(name)
}

/// A stream that fails once its allowance is used up.
struct Metered<'a, R> {
    stream: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stream.read(buffer)?;
        let left = self.allowance.get().checked_sub(count as u64);
        let past = || io::Error::other("its headers are longer than the limit of 1 MiB");
        self.allowance.set(left.ok_or_else(past)?);
        Ok(count)
    }
}
