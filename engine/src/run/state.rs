//! `$ARBITER_STATE`: what a command may resume from, and when it may not.

use std::cell::Cell;
use std::path::Path;
use std::time::{Duration, Instant};

use arbiter_environment::Discovered;
use arbiter_plan::Node;
use arbiter_store::{States, StoreError};
use arbiter_trace::Trace;
use serde::{Deserialize, Serialize};

use super::RunProgress;
use crate::environments::Environments;

/// How often what a running command has read is written beside its state.
const NOTED_EVERY: Duration = Duration::from_secs(1);

/// What a state was made from, beside its node's key.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct About {
    pub discovered: Discovered,
    /// Whether `--resume` has carried it over a change.
    pub is_carried: bool,
}

/// What the caller wants of a node's state, before its first attempt.
#[derive(Clone, Copy, Default)]
pub(crate) enum Wish {
    /// Resume if nothing has changed.
    #[default]
    Nothing,
    Afresh,
    CarryOver,
}

/// The state of one node.
pub(crate) struct State<'a> {
    pub states: States<'a>,
    pub node: &'a Node,
    pub environments: &'a Environments<'a>,
    pub observer: &'a dyn RunProgress,
}

/// A state during one attempt.
pub(crate) struct InUse<'a> {
    state: &'a State<'a>,
    /// What the earlier attempts have made it from, if the attempt resumes.
    pub earlier: Option<About>,
    /// When the trace was last looked at, and how many paths of it are noted.
    noted: Cell<(Instant, Option<usize>)>,
}

impl State<'_> {
    pub fn grant(&self, wish: Wish) -> Result<(), StoreError> {
        match wish {
            Wish::Nothing => Ok(()),
            Wish::Afresh => self.set_aside("it is forced"),
            Wish::CarryOver => self.carry_over(),
        }
    }

    /// Keeps the node from resuming.
    fn set_aside(&self, cause: &str) -> Result<(), StoreError> {
        if self.states.is_used() {
            self.tell(&self.states.set_aside()?, cause);
        }
        Ok(())
    }

    fn tell(&self, aside: &Path, cause: &str) {
        let (node, aside) = (&self.node.name, aside.display());
        self.observer.notice(&format!(
            "{node} starts afresh, since {cause}; its state is kept in {aside}, \
             and `--resume '{node}'` carries it over"
        ));
    }

    /// Lets the node resume from its latest state, whatever has changed.
    fn carry_over(&self) -> Result<(), StoreError> {
        if self.states.is_used() {
            if self.trusted().is_ok() {
                return Ok(());
            }
        } else if let Some(earlier) = self.states.earlier() {
            self.states.carry(&earlier)?;
        } else {
            self.observer.notice(&format!("{} has no state to resume from", self.node.name));
            return Ok(());
        }
        self.states.describe(Some(&About { is_carried: true, ..About::default() }))
    }

    /// What the state was made from, or why it may not be used.
    fn trusted(&self) -> Result<About, String> {
        let about: About =
            self.states.about().ok_or("it is not known what its state was made from")?;
        match self.environments.changes(self.node, &about.discovered).first() {
            Some(change) => Err(change.to_string()),
            None => Ok(about),
        }
    }

    /// Readies the folder for an attempt.
    pub fn open(&self) -> Result<InUse<'_>, StoreError> {
        let earlier = match self.states.is_used().then(|| self.trusted()) {
            Some(Ok(about)) => Some(about),
            Some(Err(cause)) => self.set_aside(&cause).map(|()| None)?,
            None => {
                let is_new = !self.states.path().exists();
                if let Some(other) = is_new.then(|| self.states.earlier()).flatten() {
                    self.tell(&other, "it has changed");
                }
                None
            }
        };
        self.states.create()?;
        Ok(InUse { state: self, earlier, noted: Cell::new((Instant::now(), None)) })
    }
}

impl InUse<'_> {
    /// Notes what the running command has read, so that its state is of use even if we are killed.
    pub fn meanwhile(&self, so_far: &dyn Fn() -> Trace) {
        let (last, noted) = self.noted.get();
        if noted.is_some() && last.elapsed() < NOTED_EVERY || !self.state.states.is_used() {
            return;
        }
        let trace = so_far();
        let count = trace.paths.len();
        if noted != Some(count) {
            let State { environments, node, .. } = self.state;
            // A state about which nothing is said is set aside, so a failure here misleads nobody.
            if self.note(environments.discover(node, &[trace])).is_err() {
                let _ = self.state.states.describe(None::<&About>);
            }
        }
        self.noted.set((Instant::now(), Some(count)));
    }

    /// Adds what this attempt has read to what the earlier ones did.
    pub fn total(&self, discovered: Discovered) -> About {
        let Some(mut about) = self.earlier.clone() else {
            return About { discovered, is_carried: false };
        };
        about.discovered.merge(discovered);
        about
    }

    /// Writes that sum beside the state.
    pub fn note(&self, discovered: Discovered) -> Result<(), StoreError> {
        self.state.states.describe(Some(&self.total(discovered)))
    }
}
