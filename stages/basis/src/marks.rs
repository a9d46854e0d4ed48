//! What the numbers in a file rest on.

use std::collections::BTreeSet;
use std::rc::Rc;

use arbiter_artifacts::summary::{Basis, Exposure};

/// The most scripts that are named beside one number.
const MOST_SCRIPTS: usize = 16;

/// What some numbers rest on. The default is numbers that the default audit recomputes.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Marks {
    /// A command or an input file stated some of them.
    pub asserted: bool,
    /// Some come from a kind that the default audit does not rerun.
    pub recorded: bool,
    /// A way by which answers reached the predictions behind some of them.
    pub exposed: Option<Rc<Exposure>>,
    /// A way by which they may have.
    pub undecided: Option<Rc<Exposure>>,
    /// The scripts that define them.
    pub scripts: BTreeSet<Rc<str>>,
}

impl Marks {
    pub(crate) fn of(exposure: Option<Rc<Exposure>>) -> Self {
        match exposure {
            Some(it) if it.undecided => Self { undecided: Some(it), ..Self::default() },
            exposed => Self { exposed, ..Self::default() },
        }
    }

    /// The marks of a number that is computed from all of `parts`.
    pub fn joined<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.asserted |= part.asserted;
            all.recorded |= part.recorded;
            all.exposed = all.exposed.or_else(|| part.exposed.clone());
            all.undecided = all.undecided.or_else(|| part.undecided.clone());
            let room = MOST_SCRIPTS - all.scripts.len();
            all.scripts.extend(part.scripts.iter().take(room).cloned());
        }
        all
    }

    /// The word for them.
    pub fn basis(&self) -> Basis {
        if self.asserted {
            Basis::Asserted
        } else if self.exposed.is_some() {
            Basis::Exposed
        } else if self.recorded || self.undecided.is_some() {
            Basis::Recorded
        } else {
            Basis::Recomputed
        }
    }

    /// The paths of [`Marks::exposed`] and [`Marks::undecided`].
    pub fn paths(&self) -> [Option<String>; 2] {
        [&self.exposed, &self.undecided].map(|it| it.as_ref().map(|it| it.path.clone()))
    }
}
