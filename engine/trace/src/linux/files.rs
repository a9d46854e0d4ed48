//! From a stopped task's system call to what it does with which path.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;

use super::affinity::Interest;
use super::calls::{Call, Name, call};
use super::sys;
use crate::paths::{resolve, tidy};
use crate::state::Shared;
use crate::{Access, Change, Hook};

/// How deep the kernel follows `#!` lines, and how much of one it reads.
const INTERPRETERS: usize = 5;
const FIRST_LINE_BYTES: usize = 256;
/// Memory is read in aligned pieces of this size, so that none crosses into a missing page.
const PIECE: u64 = 512;
/// The most files that are remembered as scripts.
const SCRIPTS: usize = 1000;

/// These refuse to replace a file that has other links. They first look at it without following
/// symbolic ones, which is therefore taken for a change.
const COMPRESSORS: [&str; 10] =
    ["bunzip2", "bzip2", "gunzip", "gzip", "lzma", "pigz", "unlzma", "unpigz", "unxz", "xz"];

/// One thread.
pub(super) struct Task {
    id: i32,
    /// The last program that it tried to run.
    pub program: Option<PathBuf>,
    /// What the call at which it is stopped has to do with CPUs.
    pub interest: Interest,
    is_compressor: bool,
    /// The path whose status its last calls asked for, and how many did.
    asked: (PathBuf, usize),
    /// The folders that it has opened, each with its time of change then.
    opened: HashMap<PathBuf, (i64, i64)>,
}

impl Task {
    /// A thread of a process that has just run `program`, if it has.
    pub fn new(id: i32, program: Option<&Path>) -> Self {
        let name = program.and_then(Path::file_name);
        let is_compressor = name.is_some_and(|name| COMPRESSORS.iter().any(|it| name == *it));
        let (program, interest, asked, opened) = Default::default();
        Self { id, program, interest, is_compressor, asked, opened }
    }

    fn text(&self, mut address: u64) -> io::Result<PathBuf> {
        let mut text = Vec::new();
        while address != 0 && text.len() < libc::PATH_MAX as usize {
            let piece = &mut [0; PIECE as usize][(address % PIECE) as usize..];
            sys::read(self.id, address, piece)?;
            let end = piece.iter().position(|byte| *byte == 0);
            text.extend_from_slice(&piece[..end.unwrap_or(piece.len())]);
            address = if end.is_some() { 0 } else { address + piece.len() as u64 };
        }
        Ok(OsString::from_vec(text).into())
    }

    fn descriptor(&self, number: u64) -> io::Result<PathBuf> {
        match number as i32 {
            libc::AT_FDCWD => fs::read_link(format!("/proc/{}/cwd", self.id)),
            number => fs::read_link(format!("/proc/{}/fd/{number}", self.id)),
        }
    }

    /// A path that means one thing to each process, as we must spell it to mean the task's.
    fn as_we_see(&self, path: PathBuf) -> PathBuf {
        let own = [("/proc/self", ""), ("/proc/thread-self", ""), ("/dev/fd", "fd")];
        let spelt = own.into_iter().find_map(|(start, folder)| {
            Some(
                Path::new(&format!("/proc/{}/{folder}", self.id))
                    .join(path.strip_prefix(start).ok()?),
            )
        });
        spelt.unwrap_or(path)
    }

    /// The path that the arguments name, and whether they do so by a descriptor alone.
    fn path(&self, name: Name, arguments: &[u64; 4]) -> io::Result<(PathBuf, bool)> {
        let (folder, text) = match name {
            Name::Path(place) => (libc::AT_FDCWD as u64, self.text(arguments[place])?),
            Name::At(place) => (arguments[place], self.text(arguments[place + 1])?),
            Name::Descriptor => (arguments[0], PathBuf::new()),
        };
        let by_descriptor = text.as_os_str().is_empty();
        let path = if text.is_absolute() { text } else { self.descriptor(folder)?.join(text) };
        Ok((tidy(&path), by_descriptor))
    }
}

/// The program that a script's `#!` line names. The kernel opens it with no call that we see.
fn interpreter(script: &Path) -> Option<PathBuf> {
    let mut start = [0; FIRST_LINE_BYTES];
    let count = File::open(script).ok()?.read(&mut start).ok()?;
    let line = start[..count].strip_prefix(b"#!")?.trim_ascii_start();
    let path = Path::new(OsStr::from_bytes(line.split(u8::is_ascii_whitespace).next()?));
    path.is_absolute().then(|| tidy(path))
}

/// Tells the hook of each file at or below `path`, since anyone may change it in its new place.
fn before_leaving(path: &Path, hook: &mut Hook) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_file() => hook(&Change { path, found: &found, by_descriptor: false }),
        Ok(found) if found.is_dir() => {
            let entries = Vec::from_iter(fs::read_dir(path).into_iter().flatten().flatten());
            entries.iter().try_for_each(|entry| before_leaving(&entry.path(), hook))
        }
        _ => Ok(()),
    }
}

/// Notes what a tree does with files.
pub(super) struct Files {
    shared: Arc<Shared>,
    own: Vec<PathBuf>,
    /// Once the tree has made a symbolic link, a path in its own folders may lead out of them.
    has_linked: bool,
    before_change: Option<Hook>,
    /// What the call being noted moves or links out of the tree's own folders.
    leaving: Option<PathBuf>,
}

impl Files {
    pub fn new(shared: Arc<Shared>, mut own: Vec<PathBuf>, before_change: Option<Hook>) -> Self {
        // The kernel tells a task's folder by its real path.
        own.extend(own.clone().iter().filter_map(|folder| fs::canonicalize(folder).ok()));
        Self { shared, own, has_linked: false, before_change, leaving: None }
    }

    /// Notes the call at which `task` is stopped. Only the hook can make this fail.
    pub fn observe(&mut self, task: &mut Task) -> io::Result<()> {
        let changed = self.decode(task).unwrap_or_else(|error| {
            // A call with a bad address or descriptor fails, and a killed task makes none.
            let is_harmless = match error.raw_os_error() {
                Some(libc::EFAULT | libc::ESRCH) => true,
                Some(libc::ENOENT) => Path::new("/proc/self/cwd").exists(),
                _ => false,
            };
            if !is_harmless {
                self.gap(&format!("a process could not be read: {error}"));
            }
            None
        });
        if let (Some(path), Some(hook)) = (self.leaving.take(), &mut self.before_change) {
            before_leaving(&path, hook)?;
        }
        let (Some(hook), Some((path, by_descriptor))) = (&mut self.before_change, changed) else {
            return Ok(());
        };
        let path = task.as_we_see(path);
        match fs::metadata(&path) {
            Ok(found) if found.is_file() => {
                hook(&Change { path: &path, found: &found, by_descriptor })
            }
            _ => Ok(()),
        }
    }

    fn gap(&mut self, why: &str) {
        self.shared.usage().gap.get_or_insert_with(|| why.to_owned());
    }

    /// Notes the call, and gives the file that it is about to change.
    fn decode(&mut self, task: &mut Task) -> io::Result<Option<(PathBuf, bool)>> {
        let Some(call) = call(sys::message(task.id)?) else {
            self.gap("it ran a program for another architecture");
            task.interest = Interest::Manages;
            return Ok(None);
        };
        let arguments = sys::arguments(task.id)?;
        let asked = std::mem::take(&mut task.asked);
        let path = |name| task.path(name, &arguments).map(|(path, _)| path);
        match call {
            Call::LinkStatus(name, flags)
                if task.is_compressor
                    && flags
                        .is_none_or(|it| arguments[it] as i32 & libc::AT_SYMLINK_NOFOLLOW != 0) =>
            {
                let path = path(name)?;
                self.note(&path, |_| {});
                return Ok(Some((path, false)));
            }
            Call::Status(name) | Call::LinkStatus(name, _) => {
                let path = path(name)?;
                self.note(&path, |_| {});
                let count = if asked.0.as_os_str() == path.as_os_str() { asked.1 + 1 } else { 1 };
                task.asked = (path, count);
            }
            Call::Open(name, flags) => {
                return Ok(self.open(path(name)?, arguments[flags] as i32, task, &asked));
            }
            Call::OpenHow => {
                let mut flags = [0; 8];
                sys::read(task.id, arguments[2], &mut flags)?;
                let flags = u64::from_ne_bytes(flags) as i32;
                return Ok(self.open(path(Name::At(0))?, flags, task, &asked));
            }
            Call::Execute(name) => {
                let path = path(name)?;
                self.execute(&path);
                task.program = Some(path);
            }
            Call::List => {
                let folder = path(Name::Descriptor)?;
                self.note(&folder, |access| {
                    access.listing.get_or_insert_with(|| {
                        let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
                        entries.map(|entry| entry.file_name()).collect()
                    });
                });
            }
            Call::Write(name) => self.write(&path(name)?),
            Call::Truncate(name) => {
                let path = path(name)?;
                self.write(&path);
                return Ok(Some((path, false)));
            }
            Call::Alter(name) => return task.path(name, &arguments).map(Some),
            Call::Rename(from, to) | Call::Link(from, to) => {
                let (from, to) = (path(from)?, path(to)?);
                self.note(&from, |access| access.read |= access.has_old_bytes());
                if matches!(call, Call::Rename(..)) {
                    self.write(&from);
                }
                self.write(&to);
                let is_own = |path: &Path| self.own.iter().any(|folder| path.starts_with(folder));
                if self.before_change.is_some() && is_own(&from) && !is_own(&resolve(&to)) {
                    self.leaving = Some(from);
                }
            }
            Call::Symlink(name) => {
                self.write(&path(name)?);
                self.has_linked = true;
            }
            Call::GetAffinity if [0, task.id].contains(&(arguments[0] as i32)) => {
                task.interest = Interest::Looks;
            }
            Call::GetAffinity | Call::SetAffinity => task.interest = Interest::Manages,
            Call::Remount => self.gap("it used a container, or mounts of its own"),
            Call::Debug => {
                self.shared.usage().hindrance = Some("it uses a debugger's calls".to_owned())
            }
        }
        Ok(None)
    }

    fn note(&mut self, path: &Path, change: impl FnOnce(&mut Access)) {
        if let Some(access) = self.shared.usage().paths.get_mut(path.as_os_str()) {
            return change(access);
        }
        let is_own = |path: &Path| self.own.iter().any(|folder| path.starts_with(folder));
        // A descriptor of a pipe or a socket has no path.
        if !path.is_absolute() {
            return;
        }
        if is_own(path) {
            if let Some(real) = self.has_linked.then(|| resolve(path)).filter(|it| !is_own(it)) {
                self.note(&real, change);
            }
            return;
        }
        let access = Access { before: fs::metadata(path).ok(), ..Access::default() };
        change(self.shared.usage().paths.entry(path.into()).or_insert(access));
    }

    fn write(&mut self, path: &Path) {
        self.note(path, |access| access.write(false));
    }

    fn open(
        &mut self,
        path: PathBuf,
        flags: i32,
        task: &mut Task,
        asked: &(PathBuf, usize),
    ) -> Option<(PathBuf, bool)> {
        if path.starts_with("/proc") {
            task.interest = Interest::Looks;
        }
        let has = |wanted| flags & wanted == wanted;
        if has(libc::O_PATH) || has(libc::O_TMPFILE) {
            self.note(&path, |_| {});
            return None;
        }
        let mode = flags & libc::O_ACCMODE;
        let replaces = has(libc::O_TRUNC) || has(libc::O_CREAT | libc::O_EXCL);
        let mut is_folder = false;
        self.note(&path, |access| {
            is_folder = access.before.as_ref().is_some_and(Metadata::is_dir);
            let creates = has(libc::O_CREAT) && access.before.is_none();
            let only_writes = mode == libc::O_WRONLY && access.before.is_some();
            // What the tree reads back after writing a file whole is its own.
            access.read |= mode != libc::O_WRONLY && !replaces && access.has_old_bytes();
            access.read_back |= mode != libc::O_WRONLY && !replaces && access.written;
            if replaces || creates || only_writes {
                access.write(!replaces && !creates);
            }
        });
        if mode == libc::O_RDONLY {
            self.note_script(&path);
        }
        if is_folder && let Ok(found) = fs::metadata(&path) {
            // A listing is noted under the folder's real path, which is all that its descriptor tells.
            let (real, changed) = (resolve(&path), (found.mtime(), found.mtime_nsec()));
            let looks = if asked.0 == path { asked.1 } else { 0 };
            let earlier = task.opened.insert(path.clone(), changed);
            let is_repeated = looks >= 1 && earlier.is_some_and(|earlier| earlier != changed);
            self.note(&real, |access| {
                access.searched |= looks >= 3;
                access.browsed |= looks < 3 && !is_repeated;
            });
        }
        let will_replace = task.is_compressor && has(libc::O_NOFOLLOW);
        (mode != libc::O_RDONLY || has(libc::O_TRUNC) || will_replace).then_some((path, false))
    }

    /// A port's name often has no extension.
    fn note_script(&self, path: &Path) {
        if path.extension().is_none_or(|it| it == "py")
            && self.own.iter().any(|folder| path.starts_with(folder))
            && self.shared.usage().scripts.len() < SCRIPTS
        {
            self.shared.usage().scripts.insert(path.to_owned());
        }
    }

    fn execute(&mut self, program: &Path) {
        let mut path = program.to_owned();
        for _ in 0..INTERPRETERS {
            self.note(&path, |access| {
                access.executed = true;
                access.read |= access.has_old_bytes();
            });
            let Some(found) = fs::metadata(&path).ok().filter(Metadata::is_file) else { return };
            if found.mode() & (libc::S_ISUID | libc::S_ISGID) != 0 {
                self.shared.usage().hindrance = Some(format!("{} is setuid", path.display()));
            }
            let Some(next) = interpreter(&path) else { return };
            path = next;
        }
    }
}
