//! A bundle's files as a new folder, or as one archive whose bytes depend on its files alone.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use arbiter_artifacts::{Digest, Form, is_safe_relative_path};
use zip::write::SimpleFileOptions;

use crate::error::at;
use crate::staging::sync;
use crate::sums::{self, Sums};
use crate::{BundleError, Contents, Member, names};

/// What is to be packed.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub contents: &'a Contents,
    /// Whether the user has asked to stop.
    pub stop: &'a dyn Fn() -> bool,
}

/// Writes a bundle at `path`, where nothing is yet. Errors name `destination`.
pub(crate) fn pack(
    source: Source,
    format: Option<Format>,
    path: &Path,
    destination: &Path,
) -> Result<(), BundleError> {
    let packed = format.map_or_else(|| folder(source, path), |it| archive(source, it, path));
    packed.map_err(|failure| match failure {
        _ if (source.stop)() => BundleError::Interrupted,
        Failure::Writing(error) => at(destination)(error),
        Failure::Other(error) => error,
    })
}

#[derive(Clone, Copy)]
pub(crate) enum Format {
    Zip,
    Tar,
    TarGzip,
    TarZstd,
}

impl Format {
    pub(crate) fn of_name(path: &Path) -> Option<Self> {
        const ENDINGS: [(&str, Format); 5] = [
            (".zip", Format::Zip),
            (".tar", Format::Tar),
            (".tar.gz", Format::TarGzip),
            (".tgz", Format::TarGzip),
            (".tar.zst", Format::TarZstd),
        ];
        let name = path.to_string_lossy().to_ascii_lowercase();
        ENDINGS.iter().find(|(ending, _)| name.ends_with(ending)).map(|(_, format)| *format)
    }
}

/// A failure to write, which is reported under the destination's name, or any other.
enum Failure {
    Writing(io::Error),
    Other(BundleError),
}

impl<E: Into<io::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Writing(error.into())
    }
}

/// One file on its way into a bundle. Reading it hashes it.
struct Outgoing<'a> {
    name: &'a str,
    size: u64,
    executable: bool,
    bytes: Box<dyn Read + 'a>,
    hasher: blake3::Hasher,
    stop: &'a dyn Fn() -> bool,
}

impl Read for Outgoing<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if (self.stop)() {
            return Err(io::Error::other("interrupted"));
        }
        let count = self.bytes.read(buffer)?;
        self.hasher.update(&buffer[..count]);
        Ok(count)
    }
}

impl Outgoing<'_> {
    fn mode(&self) -> u32 {
        if self.executable { 0o755 } else { 0o644 }
    }

    fn copy_to(&mut self, to: &mut impl Write) -> io::Result<()> {
        let capacity = self.size.clamp(1 << 13, 1 << 18) as usize;
        io::copy(&mut io::BufReader::with_capacity(capacity, self), to).map(drop)
    }
}

type Sink<'a> = dyn FnMut(&mut Outgoing) -> Result<(), Failure> + 'a;

/// Hands `sink` every file in the order of the names, and then `B3SUMS`.
fn emit(Source { contents, stop }: Source, sink: &mut Sink) -> Result<(), Failure> {
    let mut sums = Sums::new();
    for (name, member) in contents.members().filter(|(name, _)| *name != names::SUMS) {
        sums.insert(name.to_owned(), emit_one(name, member, stop, sink)?);
    }
    emit_one(names::SUMS, &Member::in_memory(sums::to_bytes(&sums)), stop, sink).map(drop)
}

fn emit_one(
    name: &str,
    member: &Member,
    stop: &dyn Fn() -> bool,
    sink: &mut Sink,
) -> Result<Digest, Failure> {
    if !is_safe_relative_path(name) {
        let cause = format!("`{name}` is not a portable path inside a bundle");
        return Err(Failure::Other(BundleError::Broken(cause)));
    }
    let damaged = |digest| Failure::Other(BundleError::Damaged { digest });
    let unreadable = |error: io::Error| match member.expected {
        Some(expected) if error.kind() == io::ErrorKind::NotFound => damaged(expected.digest),
        _ => Failure::Other(at(member.path().unwrap_or(Path::new(name)))(error)),
    };
    let size = member.size().map_err(unreadable)?;
    let mut file = Outgoing {
        name,
        size,
        executable: member.expected.is_some_and(|expected| expected.form == Form::Executable),
        bytes: Box::new(member.reader().map_err(unreadable)?.take(size)),
        hasher: blake3::Hasher::new(),
        stop,
    };
    sink(&mut file)?;
    let digest = Digest::from(file.hasher.finalize());
    match member.expected {
        Some(expected) if expected.digest != digest => Err(damaged(expected.digest)),
        _ if file.hasher.count() != size => Err(damaged(digest)),
        _ => Ok(digest),
    }
}

fn folder(source: Source, top: &Path) -> Result<(), Failure> {
    let mut written = std::collections::BTreeSet::new();
    emit(source, &mut |file| {
        let path = top.join(file.name);
        let folders = path.ancestors().skip(1).take_while(|folder| folder.starts_with(top));
        if folders.filter(|folder| written.insert(folder.to_path_buf())).count() > 0 {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
        }
        let mode = if file.executable { 0o777 } else { 0o666 };
        file.copy_to(&mut File::options().write(true).create_new(true).mode(mode).open(&path)?)?;
        written.insert(path);
        Ok(())
    })?;
    // Syncing after the last write lets the file system commit them all together.
    Ok(written.iter().try_for_each(|path| sync(path))?)
}

fn archive(source: Source, format: Format, path: &Path) -> Result<(), Failure> {
    let file = BufWriter::with_capacity(1 << 18, File::create_new(path)?);
    let file = match format {
        Format::Zip => zip(source, file)?,
        Format::Tar => tar(source, file)?,
        Format::TarGzip => {
            let encoder = flate2::write::GzEncoder::new(file, flate2::Compression::default());
            tar(source, encoder)?.finish()?
        }
        Format::TarZstd => {
            let mut encoder = zstd::Encoder::new(file, zstd::DEFAULT_COMPRESSION_LEVEL)?;
            encoder.include_checksum(true)?;
            tar(source, encoder)?.finish()?
        }
    };
    Ok(file.into_inner()?.sync_all()?)
}

fn zip(source: Source, to: BufWriter<File>) -> Result<BufWriter<File>, Failure> {
    let mut writer = zip::ZipWriter::new(to);
    emit(source, &mut |file| {
        let options = SimpleFileOptions::default()
            .compression_method(zip::CompressionMethod::Deflated)
            .last_modified_time(zip::DateTime::DEFAULT)
            .unix_permissions(file.mode())
            // Deflate can grow its input a little, so the wide header is chosen well before 4 GiB.
            .large_file(file.size >= 1 << 31);
        writer.start_file(file.name, options)?;
        Ok(file.copy_to(&mut writer)?)
    })?;
    Ok(writer.finish()?)
}

fn tar<W: Write>(source: Source, to: W) -> Result<W, Failure> {
    /// 1980-01-01, as in a zip archive. Some programs warn of a time of zero.
    const MODIFIED: u64 = 315_532_800;
    let mut builder = tar::Builder::new(to);
    emit(source, &mut |file| {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(tar::EntryType::Regular);
        header.set_size(file.size);
        header.set_mode(file.mode());
        header.set_mtime(MODIFIED);
        header.set_uid(0);
        header.set_gid(0);
        Ok(builder.append_data(&mut header, file.name, file)?)
    })?;
    Ok(builder.into_inner()?)
}
