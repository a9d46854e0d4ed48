//! What lets an interrupted training go on to the same bits.

use crate::train::log::Record;

/// Training as it stands after some step. The position in the data follows from the step.
pub(super) struct Snapshot {
    /// One for each step so far.
    pub(super) records: Vec<Record>,
    /// The weights, the state and the optimiser's moments.
    pub(super) values: Vec<Vec<f32>>,
    /// The files of the checkpoints kept so far, since an unfinished node's outputs are discarded.
    pub(super) kept: Vec<Vec<u8>>,
}

impl Snapshot {
    /// Sections, each after its length: the number of kept files and the records, as JSON, which
    /// holds finite numbers exactly; the kept files; the lists of values.
    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut add = |section: &[u8]| {
            bytes.extend((section.len() as u64).to_le_bytes());
            bytes.extend(section);
        };
        add(&serde_json::to_vec(&(self.kept.len(), &self.records)).expect("records are plain data"));
        self.kept.iter().for_each(|file| add(file));
        for values in &self.values {
            add(&values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>());
        }
        bytes
    }

    pub(super) fn from_bytes(mut bytes: &[u8]) -> Option<Self> {
        let mut sections = std::iter::from_fn(|| {
            let (length, rest) = bytes.split_first_chunk()?;
            let section;
            (section, bytes) = rest.split_at_checked(u64::from_le_bytes(*length) as usize)?;
            Some(section)
        });
        let (count, records): (usize, _) = serde_json::from_slice(sections.next()?).ok()?;
        let kept = sections.by_ref().take(count).map(<[u8]>::to_vec).collect();
        let floats = |bytes: &[u8]| {
            bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect::<Vec<_>>()
        };
        Some(Self { records, kept, values: sections.map(floats).collect() })
    }
}
