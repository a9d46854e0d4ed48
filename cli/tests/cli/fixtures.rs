//! Bundles and stores of released formats.
