//! Whoever labels positions or plays them: the built-in search, or a UCI engine.

mod advice;
mod options;
mod search;
mod uci;

use advice::Advice;
use arbiter_stage::{Context, StageError};
pub use options::{EngineOptions, OptionValue};
pub use uci::{Engine, Limit, Settings};

use crate::{Move, Position};

/// The built-in search's move after `nodes` nodes, unless there is no legal move.
pub fn builtin_move(position: &Position, nodes: u32) -> Option<Move> {
    search::advise(position, nodes).map(|advice| advice.best)
}

/// A teacher's answer depends on the position alone, not on what it was asked before.
pub(crate) enum Teacher {
    Builtin,
    Uci(Box<Engine>),
}

impl Teacher {
    /// Searches `nodes` nodes of a position that has a legal move.
    pub fn advise(
        &mut self,
        position: &Position,
        nodes: u32,
        context: &Context,
    ) -> Result<Advice, StageError> {
        match self {
            Self::Builtin => search::advise(position, nodes)
                .ok_or_else(|| StageError::new(format!("`{}` has no move", position.fen()))),
            Self::Uci(engine) => engine.advise(position, nodes, context),
        }
    }
}
