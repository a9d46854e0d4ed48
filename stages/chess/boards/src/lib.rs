//! Chess positions and games as figures, pages and animations. Nothing here knows the rules.

mod gallery;
mod replay;

use arbiter_stage::Kind;

/// The kinds of this family.
pub fn kinds() -> Vec<Kind> {
    vec![Kind::of::<gallery::Boards>(), Kind::of::<replay::Replay>()]
}
