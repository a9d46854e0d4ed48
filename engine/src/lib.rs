//! Compiles a plan into a content-hashed graph and runs it.
