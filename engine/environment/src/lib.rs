//! What a command's result depends on beside its key, and whether that is still so.
//!
//! [`Machine::discover`] turns a trace into two accounts of it. [`Observed`] has this machine's
//! paths, and is checked file by file. [`Environment`] has programs, packages' versions and
//! portable names, and is what counts wherever things lie in other places. `docs/environments.md`
//! gives the rules.

mod check;
mod discover;
mod discovered;
mod fact;
mod guess;
mod ignored;
mod imports;
mod machine;
mod names;
mod owners;
mod packages;
mod published;
mod versions;
mod view;

pub use check::Comparison;
pub use discover::is_untouched;
pub use discovered::{Discovered, Environment, Observed};
pub use machine::{Hasher, Machine};
pub use published::{Published, RunEnvironment};
pub use versions::{Packages, departures, upgrades};
pub use view::{SEARCH_VARIABLES, Setup, View};
