//! The work and the memory that a script may use. No clock is read, so the load of a machine
//! decides nothing.

use std::cell::Cell;

use super::allocator::usage;

/// The most steps of one call.
const CALL_STEPS: u64 = 30_000_000;
/// Each call adds this many steps to what all may take together, and its share of [`SHARED_STEPS`].
/// A script that is too slow for its table is so refused in the first rows, and not in the last.
const STEPS_EACH: u64 = 10_000;
const SHARED_STEPS: u64 = 1_000_000_000;
const MEMORY_LIMIT: i64 = 64 << 20;
/// Allocating a block is a step, and one more for each of this many bytes.
const COPIED_PER_STEP: u64 = 256;
/// One operation may walk over all that the script holds, so it costs a step more for each of these.
const HELD_PER_STEP: u64 = 32 << 10;

const ENDLESS: &str = "it takes more than the limit of 30,000,000 steps for one call";
const SLOW: &str = "it is on course to pass the limit of 1,000,000,000 steps plus 10,000 a row";
const LARGE: &str = "it needs more than the limit of 64 MiB of memory";

/// It belongs to the thread that made it.
pub(super) struct Budget {
    steps: Cell<u64>,
    /// The count of steps that the present call may reach, and that all calls so far may.
    limits: Cell<[u64; 2]>,
    /// What the thread holds that is not the script's.
    baseline: Cell<i64>,
    /// The limit that was passed, and how many operations ago.
    passed: Cell<Option<(&'static str, u32)>>,
}

fn steps_of_copying() -> u64 {
    let usage = usage();
    usage.blocks + usage.bytes / COPIED_PER_STEP
}

impl Budget {
    pub fn new() -> Self {
        let limit = steps_of_copying() + CALL_STEPS;
        let (limits, baseline) = (Cell::new([limit; 2]), Cell::new(usage().held));
        Self { steps: Cell::new(0), limits, baseline, passed: Cell::new(None) }
    }

    fn used(&self) -> u64 {
        self.steps.get() + steps_of_copying()
    }

    /// Starts one of `calls` calls.
    pub fn start_call(&self, calls: usize) {
        let total = self.limits.get()[1] + STEPS_EACH + SHARED_STEPS / calls.max(1) as u64;
        self.limits.set([self.used() + CALL_STEPS, total]);
    }

    /// Counts an operation and `more` steps. It fails from the first one past a limit on.
    pub fn spend(&self, more: u64) -> Result<(), &'static str> {
        if let Some((limit, since)) = self.passed.get() {
            self.passed.set(Some((limit, since + 1)));
            return Err(limit);
        }
        let held = usage().held - self.baseline.get();
        self.steps.set(self.steps.get() + 1 + more + held.max(0) as u64 / HELD_PER_STEP);
        let (used, [call, total]) = (self.used(), self.limits.get());
        let limit = match () {
            () if held > MEMORY_LIMIT => LARGE,
            () if used > call => ENDLESS,
            () if used > total => SLOW,
            () => return Ok(()),
        };
        self.passed.set(Some((limit, 0)));
        Err(limit)
    }

    /// The limit that was passed, and how many operations ago.
    pub fn passed(&self) -> Option<(&'static str, u32)> {
        self.passed.get()
    }

    /// Does `work`, whose memory is not the script's, and also gives the bytes that it left held.
    pub fn apart<T>(&self, work: impl FnOnce() -> T) -> (T, i64) {
        let before = usage().held;
        let outcome = work();
        let kept = usage().held - before;
        self.baseline.set(self.baseline.get() + kept);
        (outcome, kept)
    }
}
