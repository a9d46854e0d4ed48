//! Training curves as TensorBoard event files.
//!
//! A file is a run of TFRecords, each holding one `Event` of TensorBoard's `event.proto`. Only four
//! of its fields are needed, so they are encoded here rather than generated.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use arbiter_artifacts::Key;

/// Readers take any file with `tfevents` in its name, and read a folder's files in name order.
const PREFIX: &str = "events.out.tfevents.";
const SUFFIX: &str = ".arbiter";
const FLUSH_EVERY: Duration = Duration::from_secs(1);

/// Fields of `Event`, `SessionLog`, `Summary` and `Summary.Value`: the number, then the wire type.
mod tag {
    pub const WALL_TIME: u8 = 1 << 3 | 1;
    pub const STEP: u8 = 2 << 3;
    pub const FILE_VERSION: u8 = 3 << 3 | 2;
    pub const SUMMARY: u8 = 5 << 3 | 2;
    pub const SESSION_LOG: u8 = 7 << 3 | 2;
    pub const STATUS: u8 = 1 << 3;
    pub const VALUE: u8 = 1 << 3 | 2;
    pub const NAME: u8 = 1 << 3 | 2;
    pub const SIMPLE_VALUE: u8 = 2 << 3 | 5;
}

/// The figures of one step, by name.
type Figures<'a> = &'a [(&'a str, f64)];

/// The folder of one node's curves, which TensorBoard shows as one run.
#[derive(Clone, Debug)]
pub struct CurveFolder(PathBuf);

impl CurveFolder {
    /// The folder below `root` for the node whose outputs lie in `outputs/<stage>/...` of a bundle.
    /// It ends with the key, so that a training with other settings stands beside this one.
    pub fn new(root: &Path, outputs: &str, key: Key) -> Self {
        let parts = outputs.split('/').skip(1).filter(|part| !matches!(*part, "" | "." | ".."));
        let folder = parts.fold(root.to_owned(), |folder, part| folder.join(part));
        Self(folder.join(&key.to_string()[..8]))
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Writes a whole training's curves, with the present time for every step. A file that already
    /// holds these steps is kept, since it may have their real times.
    pub fn export<'a>(
        &self,
        steps: impl Iterator<Item = (u64, Vec<(&'a str, f64)>)> + Clone,
    ) -> io::Result<()> {
        let lengths = steps.clone().map(|(step, figures)| scalars(step, &figures).len());
        let length = opening().len() + lengths.sum::<usize>();
        let latest = self.latest().and_then(|file| fs::metadata(file).ok());
        if latest.is_some_and(|found| found.len() == length as u64) {
            return Ok(());
        }
        let mut events = self.start()?;
        steps.into_iter().try_for_each(|(step, figures)| events.append(step, &figures))?;
        events.file.flush()
    }

    /// Starts the curves afresh in a new file. Earlier files stay, because a reader whose file
    /// disappears never moves on to the next.
    pub(crate) fn start(&self) -> io::Result<Events> {
        fs::create_dir_all(&self.0)?;
        let now = since_epoch();
        let name = format!("{PREFIX}{:010}.{:09}{SUFFIX}", now.as_secs(), now.subsec_nanos());
        let mut file = BufWriter::new(File::create_new(self.0.join(name))?);
        file.write_all(&opening())?;
        Ok(Events { file, flushed: None })
    }

    fn latest(&self) -> Option<PathBuf> {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let is_ours = |name: &str| name.starts_with(PREFIX) && name.ends_with(SUFFIX);
        let ours = entries.filter(|entry| entry.file_name().to_str().is_some_and(is_ours));
        ours.map(|entry| entry.path()).max()
    }
}

/// An event file that is being written. Dropping it writes what is left.
pub(crate) struct Events {
    file: BufWriter<File>,
    flushed: Option<Instant>,
}

impl Events {
    pub fn append(&mut self, step: u64, figures: Figures) -> io::Result<()> {
        self.file.write_all(&scalars(step, figures))?;
        if self.flushed.is_none_or(|flushed| flushed.elapsed() >= FLUSH_EVERY) {
            self.file.flush()?;
            self.flushed = Some(Instant::now());
        }
        Ok(())
    }
}

/// The version, then the start of a session at step 0. That makes TensorBoard forget the steps of
/// the folder's earlier files.
fn opening() -> Vec<u8> {
    const START: u8 = 1;
    let version = event(0, tag::FILE_VERSION, b"brain.Event:2");
    [version, event(0, tag::SESSION_LOG, &[tag::STATUS, START])].concat()
}

fn scalars(step: u64, figures: Figures) -> Vec<u8> {
    let mut summary = Vec::new();
    for (name, figure) in figures {
        let mut value = Vec::new();
        put_bytes(&mut value, tag::NAME, name.as_bytes());
        value.push(tag::SIMPLE_VALUE);
        value.extend((*figure as f32).to_le_bytes());
        put_bytes(&mut summary, tag::VALUE, &value);
    }
    event(step, tag::SUMMARY, &summary)
}

/// One record: the event's length and the event, each followed by its checksum.
fn event(step: u64, field: u8, content: &[u8]) -> Vec<u8> {
    let mut event = vec![tag::WALL_TIME];
    event.extend(since_epoch().as_secs_f64().to_le_bytes());
    event.push(tag::STEP);
    put_number(&mut event, step);
    put_bytes(&mut event, field, content);
    let length = (event.len() as u64).to_le_bytes();
    [&length[..], &checksum(&length), &event, &checksum(&event)].concat()
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
}

fn put_bytes(message: &mut Vec<u8>, field: u8, bytes: &[u8]) {
    message.push(field);
    put_number(message, bytes.len() as u64);
    message.extend(bytes);
}

fn put_number(message: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        message.push(number as u8 | 0x80);
        number >>= 7;
    }
    message.push(number as u8);
}

fn since_epoch() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// A running node's curves. The file is made at the first step, so other nodes leave none.
pub(crate) enum Live {
    Waiting(CurveFolder),
    Writing(Events),
    /// None are wanted, or writing them failed.
    Off,
}

impl Live {
    /// Adds a step. After an error, which should not cost the training, it adds no more.
    pub fn append(&mut self, step: u64, figures: Figures) -> io::Result<()> {
        let mut events = match std::mem::replace(self, Self::Off) {
            Self::Waiting(folder) => folder.start()?,
            Self::Writing(events) => events,
            Self::Off => return Ok(()),
        };
        events.append(step, figures)?;
        *self = Self::Writing(events);
        Ok(())
    }
}
