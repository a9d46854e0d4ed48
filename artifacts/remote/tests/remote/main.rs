//! Tests of downloads and of S3's settings, against servers of their own on this machine.

mod addresses;
mod credentials;
mod desk;
mod downloads;
mod server;
