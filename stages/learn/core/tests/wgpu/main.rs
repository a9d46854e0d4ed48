//! The backends are private, so their tests compile them again. As unit tests they could be run only
//! with `--lib`, which builds a program for every crate of the workspace.

#[expect(dead_code, unused_imports, reason = "the rest of the crate is not here")]
#[path = "../../src/backend/mod.rs"]
mod backend;
