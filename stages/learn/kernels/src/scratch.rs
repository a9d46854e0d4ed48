//! Working memory that a thread reuses from call to call, so that it is neither mapped nor cleared again.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut, Range};

/// The values in a cache line.
pub(crate) const LINE: usize = 16;

thread_local! {
    static SPARE: RefCell<Vec<Vec<f32>>> = const { RefCell::new(Vec::new()) };
}

/// Values of unspecified content that start on a cache line. Write them before reading them.
pub(crate) struct Scratch {
    buffer: Vec<f32>,
    range: Range<usize>,
}

impl Scratch {
    pub(crate) fn new(length: usize) -> Self {
        let needed = length + LINE;
        let mut buffer = SPARE.with_borrow_mut(|spare| {
            // The smallest that is large enough; failing that the largest, which is replaced.
            let fitting = spare.partition_point(|buffer| buffer.len() < needed);
            if fitting < spare.len() {
                spare.remove(fitting)
            } else {
                spare.pop().unwrap_or_default()
            }
        });
        if buffer.len() < needed {
            buffer = vec![0.0; needed];
        }
        let start = buffer.as_ptr().addr().wrapping_neg() / size_of::<f32>() % LINE;
        Self { buffer, range: start..start + length }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let buffer = std::mem::take(&mut self.buffer);
        SPARE.with_borrow_mut(|spare| {
            let place = spare.partition_point(|other| other.len() < buffer.len());
            spare.insert(place, buffer);
        });
    }
}

impl Deref for Scratch {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.buffer[self.range.clone()]
    }
}

impl DerefMut for Scratch {
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.buffer[self.range.clone()]
    }
}
