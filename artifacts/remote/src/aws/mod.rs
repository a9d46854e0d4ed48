//! Amazon S3, with the settings and the credentials that Amazon's own tools would use.

pub(crate) mod connection;
mod credentials;
mod profiles;
pub(crate) mod service;
pub(crate) mod settings;
mod transport;
