//! `plan.checkout`: what the author's call added to a plan. The plan's own bytes are in the run id,
//! so none of this can be written into it.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use arbiter_artifacts::{Artifact, Digest, from_json};
use arbiter_plan::default_params;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::EngineError;

/// The name of the file beside `plan.yaml` in a folder that was checked out.
pub const CHECKOUT_FILE: &str = "plan.checkout";
pub(super) const FORMAT: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Checkout {
    pub format: u32,
    /// The bundle's run.
    pub run: Digest,
    /// The author's `--set`.
    #[serde(default)]
    pub params: BTreeMap<String, Override>,
    /// The author's targets.
    #[serde(default)]
    pub targets: Vec<String>,
    #[serde(default)]
    pub inputs: BTreeMap<String, Input>,
    /// The digest that each variable under `env` had here, when the folder was made.
    #[serde(default)]
    pub variables: BTreeMap<String, Digest>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Override {
    /// As it would be typed.
    pub set: String,
    /// The plan's default. Once the user edits that, it counts again.
    pub instead_of: Value,
}

/// One input of the run.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Input {
    /// The plan's path or address. Once that is another, the rest no longer applies.
    pub source: Option<String>,
    /// Where it lies or, if it was withheld, may be put. None keeps the plan's address.
    pub path: Option<String>,
    /// What it was read as when it had just been written, which stands for the run's input even if
    /// files of it are withheld or are now left out as litter. None if nothing was written.
    pub read_as: Option<Artifact>,
    /// Whether the author gave it in place of the plan's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub swapped: bool,
}

impl Checkout {
    /// The file beside the plan at `plan`, whose text is `bytes`, without the overrides of params
    /// that have been edited since.
    pub fn beside(plan: &Path, bytes: &[u8]) -> Result<Option<Self>, EngineError> {
        let path = plan.with_extension("checkout");
        let unreadable = |cause: &dyn std::fmt::Display| {
            let hint =
                "check the bundle out again; without that file the plan runs as it is written";
            EngineError::call(format!("cannot read {}: {cause}", path.display()), hint.to_owned())
        };
        let text = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            other => other.map_err(|error| unreadable(&error))?,
        };
        let text = text.trim_start_matches('\u{feff}').as_bytes();
        let mut checkout: Self = from_json(text, FORMAT).map_err(|error| unreadable(&error))?;
        let defaults = default_params(bytes);
        checkout.params.retain(|name, it| defaults.get(name) == Some(&it.instead_of));
        Ok(Some(checkout))
    }

    pub fn assignments(&self) -> BTreeMap<String, String> {
        self.params.iter().map(|(name, it)| (name.clone(), it.set.clone())).collect()
    }
}
