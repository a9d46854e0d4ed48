//! Downloads and remote caches for Arbiter.
