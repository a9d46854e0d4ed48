//! What a node sees while it runs or is checked.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use arbiter_artifacts::{Cell, Digest};
use arbiter_trace::Traces;

use crate::{Ports, StageError};

/// One artifact that a node reads.
#[derive(Clone, Debug)]
pub struct Input {
    /// Where the bytes are. The file is read-only, and its name means nothing: a name is not in
    /// the key, so a format is told from the content.
    pub path: PathBuf,
    /// The values of the axes gathered over; empty for a port wired through `in`.
    pub axes: Cell,
}

/// Whoever watches a node: it hears of progress, and may ask the node to stop.
pub trait Progress: Send + Sync {
    /// `done` of `total` units of work are finished.
    fn progress(&self, _done: u64, _total: u64) {}

    /// A fact about how the node went, for the receipt: `resumed_from_step`, for instance.
    fn note(&self, _name: &str, _value: &str) {}

    /// The figures of one step of a training, by name. Every step comes once, in order; a
    /// training that resumes first repeats those that it had done.
    fn figures(&self, _step: u64, _figures: &[(&str, f64)]) {}

    /// Whether the node should save what it can and return [`StageError::Interrupted`].
    fn interrupted(&self) -> bool {
        false
    }
}

/// A monitor that hears nothing and never interrupts.
pub struct NoProgress;

impl Progress for NoProgress {}

/// Where a long node keeps what lets it resume. None of this is in the key.
#[derive(Debug)]
pub struct Snapshots {
    path: PathBuf,
    every: Duration,
    last: std::sync::Mutex<Instant>,
}

impl Snapshots {
    /// Snapshots at `path`, which belongs to one key, taken at the given interval.
    pub fn new(path: PathBuf, every: Duration) -> Self {
        Self { path, every, last: Instant::now().into() }
    }

    /// Whether the interval has passed since the node started or last saved.
    pub fn due(&self) -> bool {
        self.last.lock().is_ok_and(|last| last.elapsed() >= self.every)
    }

    /// Replaces the snapshot, durably and atomically.
    pub fn save(&self, state: &[u8]) -> std::io::Result<()> {
        write_sealed(&self.path, state)?;
        if let Ok(mut last) = self.last.lock() {
            *last = Instant::now();
        }
        Ok(())
    }

    /// The last state saved under this key, unless there is none or it is damaged.
    pub fn load(&self) -> Option<Vec<u8>> {
        read_sealed(&self.path)
    }

    /// Keeps a finished output beside the snapshot, so that it need not be saved again each time.
    /// Number them from 0 without a gap, and save each before the first snapshot that needs it.
    pub fn save_output(&self, number: usize, bytes: &[u8]) -> std::io::Result<()> {
        write_sealed(&self.path.with_extension(number.to_string()), bytes)
    }

    /// What [`Snapshots::save_output`] kept, unless it is absent or damaged.
    pub fn load_output(&self, number: usize) -> Option<Vec<u8>> {
        read_sealed(&self.path.with_extension(number.to_string()))
    }
}

/// Replaces a file, durably and atomically, by the digest of `bytes` and then `bytes`.
fn write_sealed(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    use std::io::Write;
    let partial = path.with_extension("partial");
    let write = || {
        let mut file = std::fs::File::create(&partial)?;
        file.write_all(Digest::of(bytes).as_bytes())?;
        file.write_all(bytes)?;
        file.sync_all()?;
        std::fs::rename(&partial, path)
    };
    write().inspect_err(|_| drop(std::fs::remove_file(&partial)))
}

fn read_sealed(path: &Path) -> Option<Vec<u8>> {
    let mut digest = std::fs::read(path).ok()?;
    let bytes = digest.split_off(32.min(digest.len()));
    (digest == Digest::of(&bytes).as_bytes()).then_some(bytes)
}

/// One of a node's [segments](crate::Stage::segments), which an audit asks for.
///
/// The node does that part of its work, starting from what the run recorded. It writes only the
/// outputs that the part has a share in, and takes the other segments' shares from the record.
#[derive(Clone, Debug)]
pub struct Segment {
    /// Which one, counted from 1.
    pub number: usize,
    /// Where the run's outputs are, by port. Their invariants hold.
    pub recorded: BTreeMap<String, PathBuf>,
}

impl Segment {
    /// The recorded file of an output port.
    pub fn recorded(&self, port: &str) -> Result<&Path, StageError> {
        let path = self.recorded.get(port).map(PathBuf::as_path);
        path.ok_or_else(|| StageError::new(format!("the run has no output `{port}`")))
    }
}

/// What a node sees while it runs or is checked. The engine and the audit fill the public fields;
/// kinds use the methods.
#[non_exhaustive]
pub struct Context {
    /// The artifacts on each wired port.
    pub inputs: BTreeMap<String, Vec<Input>>,
    /// Where each output goes or, in a check, where it is.
    pub outputs: BTreeMap<String, PathBuf>,
    /// The path of each outside program, by parameter.
    pub programs: BTreeMap<String, PathBuf>,
    /// The lineage of the node's recipe, for checkpoints.
    pub lineage: Digest,
    /// The device, as `--device` names it.
    pub device: String,
    /// How many threads the node may keep busy.
    pub cores: usize,
    /// Where to keep resumable state. An audit gives none.
    pub snapshots: Option<Snapshots>,
    /// The part of the work to do, if not all of it. Only an audit gives one.
    pub segment: Option<Segment>,
    /// Whoever watches the node.
    pub monitor: Arc<dyn Progress>,
    /// Gets the trace of each [`Program`](crate::Program) that the node has run.
    pub traces: Traces,
}

impl Context {
    /// A context with no ports, on one CPU core.
    pub fn new(lineage: Digest) -> Self {
        Self {
            inputs: BTreeMap::new(),
            outputs: BTreeMap::new(),
            programs: BTreeMap::new(),
            lineage,
            device: "cpu".to_owned(),
            cores: 1,
            snapshots: None,
            segment: None,
            monitor: Arc::new(NoProgress),
            traces: Traces::default(),
        }
    }

    /// The same context with one more artifact on `port`.
    pub fn reading(mut self, port: &str, path: impl Into<PathBuf>, axes: Cell) -> Self {
        self.inputs.entry(port.to_owned()).or_default().push(Input { path: path.into(), axes });
        self
    }

    /// The same context with every output of `ports` placed in `folder`.
    pub fn writing(mut self, ports: &Ports, folder: &Path) -> Self {
        for port in &ports.outputs {
            self.outputs.insert(port.name.clone(), folder.join(port.file_name()));
        }
        self
    }

    /// The file on a required port.
    pub fn input(&self, port: &str) -> Result<&Path, StageError> {
        self.optional(port).ok_or_else(|| StageError::new(format!("port `{port}` is not wired")))
    }

    /// The file on an optional port.
    pub fn optional(&self, port: &str) -> Option<&Path> {
        self.gathered(port).first().map(|input| input.path.as_path())
    }

    /// All artifacts on a port, in the matrix's order.
    pub fn gathered(&self, port: &str) -> &[Input] {
        self.inputs.get(port).map_or(&[], Vec::as_slice)
    }

    /// The file of an output port.
    pub fn output(&self, port: &str) -> Result<&Path, StageError> {
        let path = self.outputs.get(port).map(PathBuf::as_path);
        path.ok_or_else(|| StageError::new(format!("there is no output `{port}`")))
    }

    /// The outside program that parameter `param` names.
    pub fn program(&self, param: &str) -> Result<&Path, StageError> {
        let path = self.programs.get(param).map(PathBuf::as_path);
        path.ok_or_else(|| StageError::new(format!("no program was given for `{param}`")))
    }

    /// Reports progress, and fails with [`StageError::Interrupted`] if the node should stop.
    pub fn advance(&self, done: u64, total: u64) -> Result<(), StageError> {
        self.monitor.progress(done, total);
        if self.monitor.interrupted() { Err(StageError::Interrupted) } else { Ok(()) }
    }
}
