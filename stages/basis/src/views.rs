//! Some rows and columns of a table, and the way by which they reached a file.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use arbiter_artifacts::Digest;
use arbiter_stage::Columns;

use crate::copies::Selection;

/// The most divisions of a table that are remembered. Forgetting one can only show more overlap.
pub(crate) const MOST_CUTS: usize = 32;

/// One narrowing of a table's rows.
#[derive(Clone)]
pub(crate) enum Cut {
    /// Those in some parts of the division that has this digest.
    Parts(Digest, Rc<[Range<u64>]>),
    /// Those that a command copied from the file that has this digest.
    Copied(Digest, Rc<Selection>),
}

impl Cut {
    fn excludes(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Parts(one, ours), Self::Parts(other, theirs)) if one == other => {
                let meet = |a: &Range<u64>, b: &Range<u64>| a.start < b.end && b.start < a.end;
                !ours.iter().any(|ours| theirs.iter().any(|theirs| meet(ours, theirs)))
            }
            (Self::Copied(one, ours), Self::Copied(other, theirs)) if one == other => {
                !ours.overlaps(theirs)
            }
            _ => false,
        }
    }

    /// What was divided.
    pub fn division(&self) -> Digest {
        let (Self::Parts(digest, _) | Self::Copied(digest, _)) = self;
        *digest
    }
}

/// Some rows and columns of a table.
#[derive(Clone)]
pub(crate) struct View {
    /// The file that the rows first came in.
    pub root: usize,
    /// The first table that has just these rows, where a path starts.
    pub start: usize,
    pub cuts: Vec<Cut>,
    /// By the root's names.
    pub columns: Columns,
    /// The root's name of each column, by its present one, once a command has copied it.
    pub renamed: Option<Rc<BTreeMap<String, String>>>,
    /// The file that first had each column of row numbers, by its present name.
    pub made_up: BTreeMap<String, usize>,
    /// The view from which a command copied it.
    pub copy_of: Option<usize>,
    /// See [`arbiter_stage::Flow::naming`].
    pub naming: Rc<str>,
}

impl View {
    /// All of a file.
    pub fn whole(file: usize) -> Self {
        let (cuts, columns) = (Vec::new(), Columns::all());
        let ((renamed, made_up, copy_of), naming) = (Default::default(), Rc::from(""));
        Self { root: file, start: file, cuts, columns, renamed, made_up, copy_of, naming }
    }

    /// The root's name of the column that is now called `name`, if the view has it.
    pub fn source_of<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        let source = self.renamed.as_ref().map_or(Some(name), |it| it.get(name).map(|it| &**it));
        source.filter(|source| self.columns.has(source))
    }

    /// The same rows with only `kept`, given by their present names.
    pub fn keeping(&self, kept: &Columns) -> Self {
        let columns = match &self.renamed {
            None => self.columns.and(kept),
            Some(names) => {
                let kept = names.iter().filter(|(name, _)| kept.has(name));
                self.columns.and(&Columns::only(kept.map(|(_, source)| source)))
            }
        };
        Self { columns, ..self.clone() }
    }

    /// Fewer rows, which the file `start` holds.
    pub fn cut(mut self, cut: Cut, start: usize) -> Self {
        // The copies of one row may fall in any parts.
        if self.cuts.len() < MOST_CUTS && !self.repeats() {
            self.cuts.push(cut);
        }
        Self { start, ..self }
    }

    /// Whether a command has repeated some of its rows, as oversampling does.
    pub fn repeats(&self) -> bool {
        matches!(self.cuts.last(), Some(Cut::Copied(_, rows)) if rows.repeats)
    }

    /// Whether two views of one table may share a row.
    pub fn overlaps(&self, other: &Self) -> bool {
        !self.cuts.iter().any(|ours| other.cuts.iter().any(|theirs| ours.excludes(theirs)))
    }
}

/// The steps that something passed, with the middle of a long way left out.
#[derive(Clone, Default)]
pub(crate) struct Trail(Vec<Option<usize>>);

impl Trail {
    const END: usize = 5;

    pub fn then(mut self, step: usize) -> Self {
        self.push(Some(step));
        self
    }

    pub fn followed_by(mut self, rest: &Self) -> Self {
        rest.0.iter().for_each(|step| self.push(*step));
        self
    }

    fn push(&mut self, step: Option<usize>) {
        self.0.push(step);
        if self.0.len() > 2 * Self::END + 1 {
            self.0.remove(Self::END);
            self.0[Self::END] = None;
        }
    }

    /// Each step, or none where some are left out.
    pub fn steps(&self) -> &[Option<usize>] {
        &self.0
    }
}

/// A view that a file holds cell for cell, and the steps that copied it from its start.
#[derive(Clone)]
pub(crate) struct Held {
    pub view: usize,
    pub trail: Trail,
}

/// For what a step read a view.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Use {
    Anything,
    /// As a command does whose output may turn out to be a mere copy.
    PerhapsCopying,
    Features,
    Scoring,
    /// Its cells are the predictions.
    Predictions,
}

/// Something that may have shaped a file.
#[derive(Clone)]
pub(crate) struct Sighting {
    pub what: Sighted,
    /// The step that read it, and for what.
    pub reader: (usize, Use),
    pub trail: Trail,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Sighted {
    /// A list of sightings that is too long to copy at every step.
    Batch(usize),
    View(usize),
}
