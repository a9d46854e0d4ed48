//! Downloads and remote caches, as `docs/downloads.md` and `docs/remote-cache.md` describe them.
//!
//! Every function blocks, and may be called from many threads. Nothing starts until the first
//! request is made. Whatever arrives is hashed before it enters a store, and no message shows a
//! credential, an address's query or the body of a server's complaint.

mod address;
mod aws;
mod body;
mod bucket;
mod cache;
mod client;
mod coding;
mod connections;
mod fault;
mod hub;
mod inputs;
mod pin;
mod place;
mod published;
mod pull;
mod push;
mod shipment;
mod stamp;
mod substitute;
mod tls;
mod transfer;
mod web;
mod withheld;

pub use address::Address;
pub use cache::{Cache, Moved};
pub use client::{Client, Meter, TransferProgress};
pub use inputs::{Downloads, download_reference};
pub use published::download_bundle;
pub use push::{PushError, PushOptions};
pub use stamp::request_timestamp;
