//! Writing a bundle as a folder, or as one archive whose bytes depend on its files alone.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use arbiter_artifacts::{Digest, Form, is_safe_relative_path};
use tempfile::TempDir;
use zip::write::SimpleFileOptions;

use crate::error::at;
use crate::replace::{Earlier, sync};
use crate::sums::{self, Sums};
use crate::{BundleError, Contents, Member, names};

/// Writes a bundle: one archive if the name ends in `.zip`, `.tar`, `.tar.gz` or `.tar.zst`, and
/// otherwise a folder.
///
/// Every file is copied, and hashed in that pass; `B3SUMS` is made from those digests. The bundle
/// appears whole or not at all. It replaces an earlier bundle at that place, keeping its litter and,
/// if the run is the same, its signatures. Anything else there makes this fail and is left alone.
pub fn write(contents: &Contents, destination: &Path) -> Result<(), BundleError> {
    let format = Format::of_name(destination).filter(|_| !destination.is_dir());
    let earlier = Earlier::survey(destination, format.is_some(), contents)?;
    let mut contents = contents.clone();
    for (name, signature) in earlier.signatures() {
        contents.files.entry(name.to_owned()).or_insert_with(|| signature.clone());
    }
    let place = resolve(destination).map_err(at(destination))?;
    let parent = place.parent().unwrap_or(&place);
    let stage = |inside: &Path| {
        let scratch = TempDir::with_prefix_in(".arbiter-partial-", inside).map_err(at(inside))?;
        // A temporary folder is private, so the bundle is made inside it with the usual modes.
        let staged = scratch.path().join("bundle");
        match format {
            Some(format) => archive(&contents, format, &staged),
            None => folder(&contents, &staged),
        }
        .map_err(|error| error.about(destination))?;
        Ok::<_, BundleError>((scratch, staged))
    };
    if format.is_some() {
        let (_scratch, staged) = stage(parent)?;
        fs::rename(staged, &place).map_err(at(destination))?;
        return sync(parent).map_err(at(destination));
    }
    // A folder that somebody stands in, or that is mounted, cannot be swapped for another.
    let is_current = std::env::current_dir().is_ok_and(|here| here.starts_with(&place));
    if !is_current {
        match stage(parent).and_then(|(scratch, staged)| earlier.swap(scratch, &staged, &place)) {
            Err(BundleError::Io { source, .. }) if place.is_dir() && is_pinned(&source) => {}
            outcome => return outcome,
        }
    }
    let (_scratch, staged) = stage(&place)?;
    earlier.refill(&staged, &place, &contents).map_err(at(destination))
}

/// Adds signatures to the bundle at `path`, whose files are `contents`. A folder gets just the new
/// files, in order; an archive is written again.
pub fn add(
    contents: &Contents,
    path: &Path,
    files: &[(String, Vec<u8>)],
) -> Result<(), BundleError> {
    let Some(top) = contents.folder() else {
        let mut contents = contents.clone();
        for (name, bytes) in files {
            contents.insert(name, Member::in_memory(bytes.clone()));
        }
        return write(&contents, path);
    };
    let add_one = |(name, bytes): &(String, Vec<u8>)| {
        let target = top.join(name);
        let folder = target.parent().unwrap_or(top);
        fs::create_dir_all(folder)?;
        let readable = fs::Permissions::from_mode(0o666);
        let mut file = tempfile::Builder::new().permissions(readable).tempfile_in(folder)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(&target)?;
        sync(folder)
    };
    files.iter().try_for_each(add_one).map_err(at(top))
}

fn is_pinned(error: &io::Error) -> bool {
    use io::ErrorKind::{CrossesDevices, PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
    matches!(error.kind(), CrossesDevices | PermissionDenied | ReadOnlyFilesystem | ResourceBusy)
}

/// The destination with links resolved and its parent made.
fn resolve(destination: &Path) -> io::Result<PathBuf> {
    if destination.exists() {
        return fs::canonicalize(destination);
    }
    let place: PathBuf = std::path::absolute(destination)?.components().collect();
    place.parent().map_or(Ok(()), fs::create_dir_all)?;
    Ok(place)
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

impl Failure {
    fn about(self, destination: &Path) -> BundleError {
        match self {
            Self::Writing(error) => at(destination)(error),
            Self::Other(error) => error,
        }
    }
}

/// One file on its way into a bundle. Reading it hashes it.
struct Outgoing<'a> {
    name: &'a str,
    size: u64,
    executable: bool,
    bytes: Box<dyn Read + 'a>,
    hasher: blake3::Hasher,
}

impl Read for Outgoing<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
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
fn emit(contents: &Contents, sink: &mut Sink) -> Result<(), Failure> {
    let mut sums = Sums::new();
    for (name, member) in contents.members().filter(|(name, _)| *name != names::SUMS) {
        sums.insert(name.to_owned(), emit_one(name, member, sink)?);
    }
    emit_one(names::SUMS, &Member::in_memory(sums::to_bytes(&sums)), sink).map(drop)
}

fn emit_one(name: &str, member: &Member, sink: &mut Sink) -> Result<Digest, Failure> {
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
    };
    sink(&mut file)?;
    let digest = Digest::from(file.hasher.finalize());
    match member.expected {
        Some(expected) if expected.digest != digest => Err(damaged(expected.digest)),
        _ if file.hasher.count() != size => Err(damaged(digest)),
        _ => Ok(digest),
    }
}

fn folder(contents: &Contents, top: &Path) -> Result<(), Failure> {
    let mut written = std::collections::BTreeSet::new();
    emit(contents, &mut |file| {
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

fn archive(contents: &Contents, format: Format, path: &Path) -> Result<(), Failure> {
    let file = BufWriter::with_capacity(1 << 18, File::create_new(path)?);
    let file = match format {
        Format::Zip => zip(contents, file)?,
        Format::Tar => tar(contents, file)?,
        Format::TarGzip => {
            let encoder = flate2::write::GzEncoder::new(file, flate2::Compression::default());
            tar(contents, encoder)?.finish()?
        }
        Format::TarZstd => {
            let mut encoder = zstd::Encoder::new(file, zstd::DEFAULT_COMPRESSION_LEVEL)?;
            encoder.include_checksum(true)?;
            tar(contents, encoder)?.finish()?
        }
    };
    Ok(file.into_inner()?.sync_all()?)
}

fn zip(contents: &Contents, to: BufWriter<File>) -> Result<BufWriter<File>, Failure> {
    let mut writer = zip::ZipWriter::new(to);
    emit(contents, &mut |file| {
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

fn tar<W: Write>(contents: &Contents, to: W) -> Result<W, Failure> {
    /// 1980-01-01, as in a zip archive. Some programs warn of a time of zero.
    const MODIFIED: u64 = 315_532_800;
    let mut builder = tar::Builder::new(to);
    emit(contents, &mut |file| {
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
