//! Tests of downloads, against servers of their own on this machine.

mod addresses;
mod desk;
mod downloads;
mod hub;
mod hub_server;
#[allow(dead_code, reason = "the tests of the binary use the rest")]
mod server;
mod servers;
