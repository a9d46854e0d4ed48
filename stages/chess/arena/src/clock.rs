//! Chess clocks, and the one place where the arena reads the time.

use std::fmt;
use std::time::{Duration, Instant};

use shakmaty::{ByColor, Color};

/// The time that each player starts with, and gains with each move. Both are whole microseconds,
/// as is the time that a move takes, so that a record's sums are exact.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TimeControl {
    pub initial: Duration,
    pub increment: Duration,
}

impl TimeControl {
    /// The longest time on a clock, or increment, in seconds.
    pub const LONGEST: f64 = 86_400.0;

    /// None unless both numbers of seconds are in range.
    pub fn new(initial: f64, increment: f64) -> Option<Self> {
        let time = |seconds: f64| {
            let in_range = (0.0..=Self::LONGEST).contains(&seconds);
            in_range.then(|| Duration::from_micros((seconds * 1e6).round() as u64))
        };
        Some(Self { initial: time(initial)?, increment: time(increment)? })
    }
}

impl fmt::Display for TimeControl {
    /// Seconds, as chess players write them: `60+0.5`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}+{}", seconds(self.initial), seconds(self.increment))
    }
}

/// A time in seconds, rounded only once.
pub(crate) fn seconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e6
}

/// Both players' clocks during a game.
#[derive(Clone, Copy)]
pub(crate) struct Clocks {
    pub left: ByColor<Duration>,
    pub increment: Duration,
}

impl Clocks {
    pub fn new(control: TimeControl) -> Self {
        Self { left: ByColor::new_with(|_| control.initial), increment: control.increment }
    }

    /// Charges a move to `side`. If it took too long the clock stays as it was, and this is false.
    pub fn charge(&mut self, side: Color, spent: Duration) -> bool {
        let left = self.left.get_mut(side);
        left.checked_sub(spent).map(|rest| *left = rest + self.increment).is_some()
    }
}

/// What `work` gives, and how long it took.
#[expect(clippy::disallowed_methods, reason = "kept only in games marked as not reproducible")]
pub(crate) fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let start = Instant::now();
    let result = work();
    (result, Duration::from_micros(start.elapsed().as_micros() as u64))
}
