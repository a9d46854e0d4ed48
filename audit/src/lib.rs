//! Verifies a bundle: its bytes, its numbers and its verdict.
