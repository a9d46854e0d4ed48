//! What one cell of a stage is given, by the plan and by the caller.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::{Digest, Params, sorted};
use serde_json::Value;

use super::Resources;
use crate::syntax::place::Place;
use crate::syntax::scope::{Ledger, Scope, spelling};
use crate::syntax::{Stage, fields, request};

/// What a caller adds to a plan.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CompileOptions {
    /// Values that override the plan's params.
    pub params: Params,
    /// Overrides as a user types them. Each is typed as in YAML, unless its param's default is
    /// text, so that a version `3.10` does not become a number.
    pub assignments: BTreeMap<String, String>,
    /// Whether a kind outside the registry gives [`Work::Unknown`](super::Work::Unknown) rather than a problem.
    pub unknown_kinds: bool,
    /// Whether to pass over the rules that leave a plan's meaning clear, such as the one against
    /// the decimal comma in `{ rate: 0,5 }`. A bundle's plan may be older than any of them.
    pub has_run: bool,
    /// Whether a number becomes text as JSON writes it, and not as the plan does. So it was for a
    /// manifest without `written`.
    pub respells_numbers: bool,
    /// The stages that a bundle records without [`FOR_PEOPLE`], whoever reads them.
    pub for_programs: BTreeSet<String>,
    /// The `code` of commands, which whoever runs them knows.
    pub command_code: Option<Digest>,
}

/// A kind that has a parameter of this name gets `true` for it if no stage reads its outputs.
pub const FOR_PEOPLE: &str = "for_people";

/// A stage's settings as one cell sees them.
pub(super) struct Settings<'a> {
    pub stage: &'a Stage,
    pub scope: Scope<'a>,
    pub options: &'a CompileOptions,
    /// Whether no stage reads this one's outputs, which are therefore for people.
    pub is_for_people: bool,
}

impl Settings<'_> {
    /// The filled value of `key`; none if it is absent or has a problem.
    pub fn get(&self, key: &str, ledger: &mut Ledger) -> Option<(Value, Place)> {
        let value = self.stage.settings.get(key)?;
        let place = self.stage.place.join(key);
        Some((self.scope.fill(value, &place, ledger)?, place))
    }

    pub fn resources(&self, ledger: &mut Ledger) -> Resources {
        let asked = request::KEYS.map(|key| self.get(key, ledger));
        let request = request::read(asked, &mut ledger.findings);
        let mut given = |key| self.get(key, ledger).filter(|(value, _)| !value.is_null());
        let [retries, timeout, every] = ["retries", "timeout", "snapshot_every"].map(&mut given);
        let findings = &mut ledger.findings;
        Resources {
            request,
            retries: retries
                .and_then(|(value, place)| fields::count(&value, [0, 100], &place, findings))
                .unwrap_or(0),
            timeout: timeout.and_then(|(value, place)| fields::duration(&value, &place, findings)),
            snapshot_every: every
                .and_then(|(value, place)| fields::duration(&value, &place, findings)),
        }
    }

    /// The numbers among the axes and `with` that the plan spells otherwise than JSON does.
    pub fn spellings(&self, with: &Params, ledger: &mut Ledger) -> BTreeMap<String, String> {
        let scope = &self.scope;
        let written = scope.follow(&scope.written["stages"][&self.stage.name]["with"]);
        let axes = scope
            .axes
            .iter()
            .zip(scope.written_axes)
            .filter(|(it, _)| !with.contains_key(&it.name));
        let axes = axes.map(|(axis, written)| (&axis.name, &axis.value, *written));
        let entries = with.iter().map(|(name, value)| (name, value, scope.follow(&written[name])));
        let spelt = axes.chain(entries).filter_map(|(name, value, written)| {
            let text = spelling(value, written)?;
            ledger.keeps_spelling = true;
            ledger.spend(text.len(), &self.stage.place).then(|| (name.clone(), text.to_owned()))
        });
        spelt.collect()
    }

    /// The entries of `with`, and whether all of them could be read.
    pub fn with(&self, ledger: &mut Ledger) -> (Params, bool) {
        let before = ledger.findings.count();
        let entries = self
            .get("with", ledger)
            .map(|(value, place)| fields::mapping(sorted(value), &place, &mut ledger.findings));
        (
            entries.into_iter().flatten().collect(),
            ledger.findings.count() == before && !ledger.allowance.is_spent(),
        )
    }
}
