//! What each number of a run rests on, and above all whether the answers to scored rows reached what
//! made or chose the predictions. `docs/exposure.md` gives the rules.
//!
//! `check`, `run`, the summary and the audit all use [`Analysis::of`]. They differ only in their
//! [`Evidence`]: the plan's inputs before a run, and every output after it.
//!
//! One pass goes down the graph. Each file *holds* rows and columns of earlier tables, cell for
//! cell, and has *seen* others, which may have shaped it in any way. A score is exposed if its
//! predictions have seen, or hold, the answers that its truth holds.

mod analysis;
mod cells;
mod copies;
mod evidence;
mod exposure;
mod files;
mod knowledge;
mod likeness;
mod marks;
mod reader;
mod search;
mod steps;
mod truth;
mod twins;
mod views;

pub use analysis::Analysis;
pub use evidence::{Evidence, Inputs, Open, Recorded};
pub use marks::Marks;
pub use steps::{Read, Step, everything, origins, steps};
