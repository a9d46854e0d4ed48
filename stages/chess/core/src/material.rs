//! The usual count of material. Networks' inputs and stored games rest on it, so it never changes.

use shakmaty::{Move, Role};

/// A piece's worth in pawns: 1, 3, 3, 5 and 9, and nothing for a king.
pub fn worth(role: Role) -> i32 {
    match role {
        Role::Pawn => 1,
        Role::Knight | Role::Bishop => 3,
        Role::Rook => 5,
        Role::Queen => 9,
        Role::King => 0,
    }
}

/// The material that a move gains by what it takes and by what it promotes to.
pub fn takings(played: Move) -> i32 {
    played.capture().map_or(0, worth) + played.promotion().map_or(0, |role| worth(role) - 1)
}
