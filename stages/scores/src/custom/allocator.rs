//! Counts what each thread allocates.
//!
//! Rhai bounds the size of one value, but not the sum over a script's variables, keys and closures.
//! The allocator sees all of them.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;

/// What a thread has allocated. All of it stays 0 unless the program's allocator is [`Metered`].
#[derive(Clone, Copy)]
pub(super) struct Usage {
    /// How many blocks it has asked for.
    pub blocks: u64,
    /// Their bytes.
    pub bytes: u64,
    /// Those bytes, less all that it has freed.
    pub held: i64,
}

thread_local! {
    // Constant and without a destructor, so that using it never allocates.
    static USAGE: Cell<Usage> = const { Cell::new(Usage { blocks: 0, bytes: 0, held: 0 }) };
}

/// This thread's, so far.
pub(super) fn usage() -> Usage {
    USAGE.get()
}

/// Counts a block that changes its size.
#[inline]
fn count(old: usize, new: usize) {
    let Usage { blocks, bytes, held } = USAGE.get();
    USAGE.set(Usage {
        blocks: blocks.wrapping_add(u64::from(new > old)),
        bytes: bytes.wrapping_add(new.saturating_sub(old) as u64),
        held: held.wrapping_add(new as i64 - old as i64),
    });
}

/// An allocator that lets `score.custom` bound a script's memory. The `arbiter` command has one; a
/// program that runs that kind by other means should make one its `#[global_allocator]`.
pub struct Metered<A>(pub A);

// SAFETY: every call goes to the inner allocator unchanged, and counting neither allocates nor panics.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Metered<A> {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(0, layout.size());
        unsafe { self.0.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(0, layout.size());
        unsafe { self.0.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(layout.size(), 0);
        unsafe { self.0.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(layout.size(), size);
        unsafe { self.0.realloc(block, layout, size) }
    }
}
