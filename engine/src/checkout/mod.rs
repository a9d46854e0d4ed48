//! A bundle as a project of one's own. `docs/checkout.md` gives the rules.

pub(crate) mod file;
pub(crate) mod imports;
pub(crate) mod pinning;
mod places;
mod write;

pub use file::CHECKOUT_FILE;
pub use write::{CheckedOut, checkout};
