//! The audit against forgers: each case changes one thing, and gets exactly the expected finding
//! at the expected level and none at the level before. Honest bundles get none at any.

mod anchors;
mod bases;
mod careless;
mod edits;
mod flips;
mod forger;
mod games;
mod generated;
mod honest;
mod hostile;
mod lab;
mod manifests;
#[cfg(feature = "models")]
mod models;
mod numbers;
mod scope;
#[cfg(feature = "models")]
mod segments;
mod signatures;
mod withheld;
