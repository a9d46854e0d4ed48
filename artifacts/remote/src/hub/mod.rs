//! Inputs from the Hugging Face Hub.

pub(crate) mod address;
pub(crate) mod download;
pub(crate) mod repository;
