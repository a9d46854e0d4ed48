//! The content-addressed cache of an Arbiter project.
