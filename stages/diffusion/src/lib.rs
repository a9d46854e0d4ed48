//! Generated chess positions for Arbiter: tokens, noise processes, validity and scores.

mod kinds;
mod phase;
pub mod process;
pub mod rules;
mod table;
mod tokens;

use arbiter_stage::Kind;
pub use phase::GamePhase;
pub use table::{MOST_SAMPLES, Sample};
pub use tokens::Tokens;

/// The kinds of this family.
pub fn kinds() -> Vec<Kind> {
    vec![Kind::of::<kinds::Encode>(), Kind::of::<kinds::Random>(), Kind::of::<kinds::Score>()]
}
