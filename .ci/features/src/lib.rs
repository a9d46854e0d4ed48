//! No code, and nothing depends on it.
//!
//! burn and wgpu turn on features of small crates that Arrow, Parquet and most others are built on.
//! The manifest here turns them on in every build of the workspace, so that the default build, the
//! auditor's and the one with `gpu` share those crates instead of compiling each three times.
