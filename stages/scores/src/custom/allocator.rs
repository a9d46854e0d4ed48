//! Counts what each thread allocates.
//!
//! Rhai bounds the size of one value, but not the sum over a script's variables, keys and closures.
//! The allocator sees all of them.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;

thread_local! {
    // Constant and without a destructor, so that using it never allocates.
    static BYTES: Cell<[u64; 2]> = const { Cell::new([0; 2]) };
}

/// The bytes that this thread has allocated so far, and those that it has freed. Both stay 0 unless
/// the program's allocator is [`Metered`].
pub(super) fn bytes() -> [u64; 2] {
    BYTES.get()
}

fn count(allocated: usize, freed: usize) {
    let [before, after] = BYTES.get();
    BYTES.set([before.wrapping_add(allocated as u64), after.wrapping_add(freed as u64)]);
}

/// An allocator that lets `score.custom` bound a script's memory. The `arbiter` command has one; a
/// program that runs that kind by other means should make one its `#[global_allocator]`.
pub struct Metered<A>(pub A);

// SAFETY: every call goes to the inner allocator unchanged, and counting neither allocates nor panics.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Metered<A> {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size(), 0);
        unsafe { self.0.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size(), 0);
        unsafe { self.0.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(0, layout.size());
        unsafe { self.0.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size, layout.size());
        unsafe { self.0.realloc(block, layout, size) }
    }
}
