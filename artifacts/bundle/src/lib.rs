//! A run as a self-contained folder or archive, and its signatures.
