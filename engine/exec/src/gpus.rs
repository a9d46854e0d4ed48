//! This machine's GPUs, as they are dealt out to nodes.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::{env, fs};

use crate::GPU_VARIABLES;

/// The cards that the caller may use, and which of them are free.
pub struct Gpus {
    /// The variable through which a command is told its own.
    variable: &'static str,
    cards: Vec<String>,
    free: BTreeSet<usize>,
}

impl Gpus {
    /// The cards that the caller's variable lists or, without one, all that a driver shows.
    pub fn find() -> Self {
        // `ROCR_VISIBLE_DEVICES` comes last, since the others count within what it leaves.
        let listed = GPU_VARIABLES.into_iter().find_map(|name| Some((name, env::var(name).ok()?)));
        let (variable, cards): (_, Vec<String>) = match listed {
            Some((name, list)) => {
                // CUDA ignores a list from its first invalid entry on, such as `-1`.
                let is_valid = |card: &&str| !card.is_empty() && !card.starts_with('-');
                (
                    name,
                    list.split(',').map(str::trim).take_while(is_valid).map(Into::into).collect(),
                )
            }
            None => {
                let (name, count) = installed();
                (name, (0..count).map(|card| card.to_string()).collect())
            }
        };
        Self { variable, free: (0..cards.len()).collect(), cards }
    }

    /// Takes `wanted` cards, or all if there are fewer; none while too few are free.
    pub fn take(&mut self, wanted: usize) -> Option<Vec<usize>> {
        let wanted = wanted.min(self.cards.len());
        (wanted <= self.free.len())
            .then(|| (0..wanted).filter_map(|_| self.free.pop_first()).collect())
    }

    /// Frees cards that were taken.
    pub fn give_back(&mut self, cards: Vec<usize>) {
        self.free.extend(cards);
    }

    /// What tells a command that these cards are its own.
    pub fn variables(&self, cards: &[usize]) -> BTreeMap<String, OsString> {
        let names = Vec::from_iter(cards.iter().map(|card| self.cards[*card].as_str()));
        let told = (!names.is_empty()).then(|| (self.variable.to_owned(), names.join(",").into()));
        told.into_iter().collect()
    }
}

/// How many cards NVIDIA's driver shows, or else AMD's, with the variable that chooses among them.
fn installed() -> (&'static str, usize) {
    let entries = |folder| fs::read_dir(folder).into_iter().flatten().flatten();
    let is_nvidia = |entry: &fs::DirEntry| {
        let name = entry.file_name();
        name.to_string_lossy().strip_prefix("nvidia").is_some_and(|it| it.parse::<u8>().is_ok())
    };
    // Processors are among these nodes too, with the id 0.
    let is_amd = |node: &fs::DirEntry| {
        fs::read_to_string(node.path().join("gpu_id")).is_ok_and(|id| id.trim() != "0")
    };
    match entries("/dev").filter(is_nvidia).count() {
        0 => (
            "ROCR_VISIBLE_DEVICES",
            entries("/sys/class/kfd/kfd/topology/nodes").filter(is_amd).count(),
        ),
        count => ("CUDA_VISIBLE_DEVICES", count),
    }
}
