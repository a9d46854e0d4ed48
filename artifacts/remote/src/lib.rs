//! Downloads and remote caches for Arbiter. `docs/clusters-and-caches.md` describes them.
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
mod fault;
mod inputs;
mod place;
mod published;
mod pull;
mod push;
mod shipment;
mod stamp;
mod transfer;
mod web;

pub use address::Address;
pub use cache::{Cache, Moved};
pub use client::{Client, Meter, TransferProgress};
pub use inputs::Downloads;
pub use published::download_bundle;
pub use push::{PushError, PushOptions};
pub use stamp::request_timestamp;
