//! The rows of each step, in an order that depends on the seed and the number of rows alone.
//!
//! An epoch puts the table's blocks, of a fixed number of rows, in a random order. It takes them a
//! window at a time, and shuffles the rows within each window. A table that fits one window is
//! thus shuffled uniformly, and decoded only once. Nothing depends on the file's row groups, and
//! nothing but the step number is needed to resume.

use std::collections::VecDeque;
use std::ops::Range;
use std::path::Path;
use std::thread::{Scope, ScopedJoinHandle};

use arbiter_artifacts::table::Table;
use arbiter_stage::{StageError, Stream};

use crate::train::data::Data;
use crate::{Compute, Network, Train};

const BLOCKS_IN_WINDOW: usize = 16;
/// The rows that one job decodes.
const DECODED_TOGETHER: usize = 1024;

/// A table of examples on disk.
pub(super) struct Source<'a, N> {
    network: &'a N,
    data: Data,
    port: &'static str,
    pub(super) rows: usize,
}

impl<'a, N: Network> Source<'a, N> {
    pub(super) fn open(
        network: &'a N,
        path: &'a Path,
        port: &'static str,
    ) -> Result<Self, StageError> {
        let data = Data::open(path, port)?;
        Ok(Self { network, rows: data.group_rows().into_iter().sum(), data, port })
    }

    /// The examples of `ranges`, which rise, decoded on all of `compute`'s cores or else on this one.
    pub(super) fn decode(
        &self,
        ranges: &[Range<usize>],
        compute: Option<&Compute>,
    ) -> Result<Vec<N::Example>, StageError> {
        let decode_all = || {
            let (mut examples, mut first) = (Vec::new(), 0_usize);
            for (group, rows) in self.data.group_rows().into_iter().enumerate() {
                let within = |row: usize| row.saturating_sub(first).min(rows);
                let wanted = ranges.iter().map(|range| within(range.start)..within(range.end));
                let pieces = read_pieces(&self.data, group, wanted.collect())?;
                let decode = |(start, piece)| self.network.examples_from(first + start, &piece);
                let decoded = match compute {
                    Some(compute) => compute.map(pieces, decode),
                    None => pieces.into_iter().map(decode).collect(),
                };
                for piece in decoded {
                    examples.extend(piece?);
                }
                first = first.saturating_add(rows);
            }
            if examples.len() != ranges.iter().map(Range::len).sum::<usize>() {
                return Err(StageError::new("it does not hold as many rows as its footer says"));
            }
            Ok(examples)
        };
        decode_all().map_err(|error: StageError| error.at(format!("`{}`", self.port)))
    }
}

/// The `wanted` rows of one row group, in pieces, each with its place there. A group with
/// none is not read.
fn read_pieces(
    data: &Data,
    group: usize,
    wanted: Vec<Range<usize>>,
) -> Result<Vec<(usize, Table)>, StageError> {
    if wanted.iter().all(Range::is_empty) {
        return Ok(Vec::new());
    }
    let table = &data.read_group(group)?;
    let pieces = wanted.into_iter().flat_map(|Range { start, end }| {
        let starts = (start..end.min(table.rows())).step_by(DECODED_TOGETHER);
        starts.map(move |start| (start, table.slice(start, DECODED_TOGETHER.min(end - start))))
    });
    Ok(pieces.collect())
}

/// Rows that are shuffled together.
#[derive(Clone, PartialEq)]
struct Window {
    epoch: u64,
    /// The places in the epoch that its rows fill.
    places: Range<usize>,
    /// Its rows in the table, in rising order.
    blocks: Vec<Range<usize>>,
}

struct Loaded<E> {
    window: Window,
    examples: Vec<E>,
    order: Vec<usize>,
}

type Decoding<'scope, E> = ScopedJoinHandle<'scope, Result<Vec<E>, StageError>>;

pub(super) struct Feed<'scope, 'env, N: Network> {
    source: &'env Source<'env, N>,
    options: &'env Train,
    compute: &'env Compute,
    scope: &'scope Scope<'scope, 'env>,
    /// The windows that the last step drew from.
    loaded: VecDeque<Loaded<N::Example>>,
    /// The next window, being decoded on a core that training leaves free.
    ahead: Option<(Window, Decoding<'scope, N::Example>)>,
}

impl<'scope, 'env, N: Network> Feed<'scope, 'env, N> {
    pub(super) fn new(
        source: &'env Source<'env, N>,
        options: &'env Train,
        compute: &'env Compute,
        scope: &'scope Scope<'scope, 'env>,
    ) -> Self {
        Self { source, options, compute, scope, loaded: VecDeque::new(), ahead: None }
    }

    /// The examples of `step`, counted from 1. Steps are asked for in rising order.
    pub(super) fn examples(&mut self, step: u64) -> Result<Vec<&N::Example>, StageError> {
        let (rows, size) = (self.source.rows, self.options.rows_in_step());
        let in_epoch = self.options.steps_in_epoch(rows);
        let (epoch, start) = ((step - 1) / in_epoch, ((step - 1) % in_epoch) as usize * size);
        let end = rows.min(start + size);
        let is_over = |window: &Window| window.epoch != epoch || window.places.end <= start;
        let mut finished = None;
        while self.loaded.front().is_some_and(|loaded| is_over(&loaded.window)) {
            finished = self.loaded.pop_front();
        }
        loop {
            let next = self.loaded.back().map_or(start, |loaded| loaded.window.places.end);
            if next >= end {
                break;
            }
            let loaded = self.load(self.window(epoch, next), finished.take())?;
            self.loaded.push_back(loaded);
        }
        let examples = self.loaded.iter().flat_map(|Loaded { window, examples, order }| {
            let places = start.max(window.places.start)..end.min(window.places.end);
            places.map(|place| &examples[order[place - window.places.start]])
        });
        Ok(examples.collect())
    }

    /// The window that fills `place` of `epoch`.
    fn window(&self, epoch: u64, place: usize) -> Window {
        let rows = self.source.rows;
        let size = match self.options.shuffle_rows {
            most if rows <= most => rows,
            most => (most / BLOCKS_IN_WINDOW).max(1),
        };
        let mut starts: Vec<usize> = (0..rows).step_by(size).collect();
        Stream::new(self.options.seed, "block order", epoch).shuffle(&mut starts);
        let mut window = Window { epoch, places: 0..0, blocks: Vec::new() };
        for starts in starts.chunks_mut(BLOCKS_IN_WINDOW) {
            starts.sort_unstable();
            window.blocks = starts.iter().map(|start| *start..rows.min(start + size)).collect();
            let first = window.places.end;
            window.places = first..first + window.blocks.iter().map(Range::len).sum::<usize>();
            if window.places.contains(&place) {
                break;
            }
        }
        window
    }

    fn load(
        &mut self,
        window: Window,
        finished: Option<Loaded<N::Example>>,
    ) -> Result<Loaded<N::Example>, StageError> {
        let same_rows = finished.filter(|loaded| loaded.window.blocks == window.blocks);
        let examples = match (same_rows, self.ahead.take().filter(|ahead| ahead.0 == window)) {
            (Some(loaded), _) => loaded.examples,
            (_, Some((_, decoding))) => {
                decoding.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?
            }
            _ => self.source.decode(&window.blocks, Some(self.compute))?,
        };
        // Reading ahead across epochs could decode a window that the budget never reaches.
        if window.places.end < self.source.rows && self.compute.has_spare_core(self.options.shards)
        {
            let (next, source) = (self.window(window.epoch, window.places.end), self.source);
            let blocks = next.blocks.clone();
            self.ahead = Some((next, self.scope.spawn(move || source.decode(&blocks, None))));
        }
        let mut order: Vec<usize> = (0..examples.len()).collect();
        let purpose = format!("row order from {}", window.places.start);
        Stream::new(self.options.seed, &purpose, window.epoch).shuffle(&mut order);
        Ok(Loaded { window, examples, order })
    }
}
