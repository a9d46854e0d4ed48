//! Revisions: a kind keeps its `code`, and so its keys, for as long as its results stay the same.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::Digest;
use serde::{Deserialize, Serialize};

/// The name under which the code of `summary.json` and `report.html` has its revisions.
pub const REPORTER: &str = "report.html";

/// Why a revision was followed by another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Amendment {
    /// Some results were wrong, as this one sentence says.
    Erratum(&'static str),
    /// It lacked this output.
    NewOutput(&'static str),
    /// Its checkpoints lacked the header field at this JSON pointer.
    NewHeaderField(&'static str),
    /// It drew differently, or wrote the same values in other bytes.
    Appearance,
}

/// What is known of one kind's revisions.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct History {
    /// The `code` of each revision, from the first.
    pub revisions: Vec<Digest>,
    /// The identities of the sources that gave the last revision's golden outputs.
    pub sources: BTreeSet<Digest>,
}

/// The revisions that a build knows. With none, every kind is keyed by its sources.
#[derive(Clone, Debug, Default)]
pub struct Revisions {
    /// By the kind's name.
    pub kinds: BTreeMap<String, History>,
    /// A kind, a revision counted from 1, and why the next one was needed.
    pub amendments: &'static [(&'static str, usize, Amendment)],
}

impl Revisions {
    /// The `code` in the recipes of `kind`: its revision's if all of `sources` are known to give
    /// that, and otherwise their own digest, under which no other sources have stored anything.
    pub fn code(&self, kind: &str, sources: &BTreeSet<Digest>) -> Digest {
        let known = self.kinds.get(kind).filter(|known| sources.is_subset(&known.sources));
        match (known.and_then(|known| known.revisions.last()), sources.first()) {
            (Some(revision), _) => *revision,
            (None, Some(only)) if sources.len() == 1 => *only,
            _ => Digest::of(&sources.iter().flat_map(|it| *it.as_bytes()).collect::<Vec<u8>>()),
        }
    }

    /// The number of the revision of `kind` that has `code`.
    pub fn number(&self, kind: &str, code: Digest) -> Option<usize> {
        Some(1 + self.kinds.get(kind)?.revisions.iter().position(|known| *known == code)?)
    }

    /// What has been amended since the revision that has `code`. Nothing for an unknown one.
    pub fn since(&self, kind: &str, code: Digest) -> Vec<Amendment> {
        let Some(number) = self.number(kind, code) else { return Vec::new() };
        let later = self.amendments.iter().filter(|(name, of, _)| *name == kind && *of >= number);
        later.map(|(.., amendment)| *amendment).collect()
    }

    /// What was wrong with the revision that has `code`, if anything is known to be.
    pub fn errata(&self, kind: &str, code: Digest) -> Option<String> {
        let sentences = self.since(kind, code).into_iter().filter_map(|it| match it {
            Amendment::Erratum(sentence) => Some(sentence),
            _ => None,
        });
        let (sentences, number) = (sentences.collect::<Vec<_>>(), self.number(kind, code)?);
        (!sentences.is_empty()).then(|| {
            format!("revision {number} of `{kind}` was corrected: {}", sentences.join(" "))
        })
    }
}
