//! What lets an interrupted training go on to the same bits.

use std::path::Path;
use std::{fs, io};

use arbiter_stage::Snapshots;

use crate::train::state::State;

/// A training's snapshots. An unfinished node's outputs are discarded, so they are kept here too.
pub(super) struct Keeper<'a> {
    snapshots: &'a Snapshots,
    /// Each output that holds weights, and the step after which it is written, in that order.
    outputs: Vec<(u64, &'a Path)>,
    /// How many of those are kept already.
    kept: usize,
}

impl<'a> Keeper<'a> {
    pub(super) fn new(snapshots: &'a Snapshots, outputs: Vec<(u64, &'a Path)>) -> Self {
        Self { snapshots, outputs, kept: 0 }
    }

    pub(super) fn is_due(&self) -> bool {
        self.snapshots.due()
    }

    fn written_by(&self, state: &State) -> usize {
        self.outputs.partition_point(|(step, _)| *step <= state.records.len() as u64)
    }

    pub(super) fn save(&mut self, state: &State) -> io::Result<()> {
        while self.kept < self.written_by(state) {
            self.snapshots.save_output(self.kept, &fs::read(self.outputs[self.kept].1)?)?;
            self.kept += 1;
        }
        self.snapshots.save(&to_bytes(state))
    }

    /// The last state saved, if all is intact and `fits` takes it. The outputs that were written
    /// by then are put back.
    pub(super) fn load(&mut self, fits: impl Fn(&State) -> bool) -> io::Result<Option<State>> {
        let state = self.snapshots.load().and_then(|bytes| from_bytes(&bytes));
        let Some(state) = state.filter(fits) else { return Ok(None) };
        let written = self.written_by(&state);
        for (number, (_, path)) in self.outputs[..written].iter().enumerate() {
            let Some(bytes) = self.snapshots.load_output(number) else { return Ok(None) };
            fs::write(path, bytes)?;
        }
        self.kept = written;
        Ok(Some(state))
    }
}

/// Sections, each after its length: the records, as JSON, which holds finite numbers exactly, and
/// then the lists of values.
fn to_bytes(state: &State) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut add = |section: &[u8]| {
        bytes.extend((section.len() as u64).to_le_bytes());
        bytes.extend(section);
    };
    add(&serde_json::to_vec(&state.records).expect("records are plain data"));
    for values in &state.values {
        add(&values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>());
    }
    bytes
}

fn from_bytes(mut bytes: &[u8]) -> Option<State> {
    let mut sections = std::iter::from_fn(|| {
        let (length, rest) = bytes.split_first_chunk()?;
        let section;
        (section, bytes) = rest.split_at_checked(u64::from_le_bytes(*length) as usize)?;
        Some(section)
    });
    let records = serde_json::from_slice(sections.next()?).ok()?;
    let floats = |bytes: &[u8]| {
        bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect::<Vec<_>>()
    };
    Some(State { records, values: sections.map(floats).collect() })
}
