//! The revisions of the built-in kinds. `docs/revisions.md` says how to start a new one.

use arbiter_artifacts::Digest;
use arbiter_artifacts::summary::Summary;
use arbiter_stage::{Amendment, REPORTER, Registry, Reporter, Revisions, RunView, StageError};

/// The errata, and every other reason for a new revision: the kind, the revision that it ends, and
/// why. A row is never taken out, because bundles of that revision stay in the world.
const AMENDMENTS: &[(&str, usize, Amendment)] = &[
    (
        "command",
        1,
        Amendment::Erratum(
            "A failure in a pipe or on an earlier line went unnoticed, a background writer could be cut short, and inputs carried the time of the run.",
        ),
    ),
    ("table.read", 1, MISREAD_TABLES),
    ("table.sample", 1, MISREAD_TABLES),
    ("table.csv", 1, MISREAD_TABLES),
    ("report.bars", 1, MISREAD_TABLES),
    ("report.boards", 1, MISREAD_TABLES),
    ("report.curves", 1, MISREAD_TABLES),
    ("report.heatmap", 1, MISREAD_TABLES),
    ("report.histograms", 1, MISREAD_TABLES),
    ("report.network", 1, MISREAD_TABLES),
    ("report.panels", 1, MISREAD_TABLES),
    ("report.scatter", 1, MISREAD_TABLES),
    ("report.sheet", 1, MISREAD_TABLES),
    ("report.points", 1, MISREAD_METRICS),
    (
        "report.table",
        1,
        Amendment::Erratum(
            "Whole scores had rounded intervals, and some files of metrics were misread.",
        ),
    ),
    (REPORTER, 1, MISREAD_METRICS),
    (REPORTER, 2, Amendment::Appearance),
    (
        "table.split",
        1,
        Amendment::Erratum(
            "A grouped split kept large groups out of its smaller parts, and some tables were misread.",
        ),
    ),
    (
        "table.leakage",
        1,
        Amendment::Erratum(
            "Rows under new ids and shared ids were not counted, and some tables were misread.",
        ),
    ),
    ("model.student", 1, Amendment::NewHeaderField("/untrained")),
    (
        "train",
        1,
        Amendment::Erratum(
            "Sums under uniform noise and on wgpu followed the device, and long sums and subnormal numbers were rounded otherwise.",
        ),
    ),
    ("chess.puzzles", 1, CHESS960),
    ("arena.game", 1, CHESS960),
    (
        "score.classification",
        1,
        Amendment::Erratum(
            "Averages left out a class that was never predicted, a positive class was guessed, misspelt classes and confidences were scored, intervals were too narrow, and some tables were misread.",
        ),
    ),
    (
        "score.regression",
        1,
        Amendment::Erratum(
            "Intervals were too narrow for groups and for few rows, and some tables were misread.",
        ),
    ),
    (
        "score.multilabel",
        1,
        Amendment::Erratum(
            "Labels of several words were split, intervals were too narrow for groups and rare labels, and some tables were misread.",
        ),
    ),
    (
        "gate",
        1,
        Amendment::Erratum(
            "A measure did not name the axes that it averaged, a difference could have other seeds on each side, p-values were averaged, and some files of metrics were misread.",
        ),
    ),
    (
        "arena.score",
        1,
        Amendment::Erratum(
            "Intervals counted repeated games as new evidence, and were too narrow for few openings.",
        ),
    ),
    (
        "chess.score",
        1,
        Amendment::Erratum(
            "The intervals of rating bands were too narrow for few rows and near 0 or 1.",
        ),
    ),
    (
        "diffusion.score",
        1,
        Amendment::Erratum("Intervals were too narrow for few samples and near 0 or 1."),
    ),
];

const CHESS960: Amendment = Amendment::Erratum(
    "Castling rights of Chess960 were dropped, and the position was read as standard chess.",
);
const MISREAD_TABLES: Amendment = Amendment::Erratum(
    "Some tables were misread: rows and pandas' index were lost, and labels were merged or altered.",
);
const MISREAD_METRICS: Amendment = Amendment::Erratum(
    "A broken file of metrics was passed over, and some numbers of a JSON object were left out.",
);

pub(crate) fn builtin() -> Revisions {
    let kinds = serde_json::from_str(include_str!("revisions.json")).expect("it is generated");
    Revisions { kinds, amendments: AMENDMENTS }
}

/// The summary and the page, under the code of their revision.
pub struct Pages<'a>(Digest, arbiter_report::Pages<'a>);

impl<'a> Pages<'a> {
    /// The pages of a build that has the revisions of `registry`.
    pub fn of(registry: &'a Registry) -> Self {
        let pages = arbiter_report::Pages(registry);
        Self(registry.revisions().code(REPORTER, &[pages.code()].into()), pages)
    }
}

impl Reporter for Pages<'_> {
    fn code(&self) -> Digest {
        self.0
    }

    fn summary(&self, run: &RunView) -> Result<Summary, StageError> {
        self.1.summary(run)
    }

    fn page(&self, run: &RunView, summary: &Summary) -> Result<String, StageError> {
        self.1.page(run, summary)
    }
}
