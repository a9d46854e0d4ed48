//! Watches a tree of processes without root: which files it uses, and how each process ends.
//!
//! A seccomp filter stops a process at each system call that names a file, and `ptrace` reads the
//! name. That covers static programs, and needs no more than Linux 4.17. This crate reports what
//! happened; `arbiter-environment` decides what of it a result depends on.

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod linux;
mod options;
mod paths;
mod state;
mod trace;
mod tree;

pub use options::{Change, Hook, Options, SpawnError, Streams};
pub use paths::tidy;
pub use trace::{Access, Process, Trace, Traces};
pub use tree::Tree;
