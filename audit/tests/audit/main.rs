//! A bundle audited by another build than the one that made it. The forgeries are in
//! `cli/tests/tamper`, where the built-in kinds are.

mod builds;
mod segments;
mod toys;
