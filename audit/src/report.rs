//! What an audit found. Every text in it is one line that is safe to print.

use std::collections::BTreeMap;
use std::fmt;

use arbiter_artifacts::summary::{Exposure, Gate, Metric, Sheet};
use arbiter_artifacts::{Digest, printable};
use arbiter_bundle::signatures::Signer;
use arbiter_stage::Level;
use serde::Serialize;

/// What an audit found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The format version of this document.
    pub format: u32,
    /// How it came out.
    pub outcome: Outcome,
    /// How far it was asked to go.
    pub level: Level,
    /// The highest level for which the run has nodes, and up to which all of them were rerun.
    pub reached: Level,
    /// What was checked, and what was not.
    pub scope: Scope,
    /// The documents that were made again, and found the same.
    #[serde(skip)]
    pub(crate) remade: Vec<&'static str>,
    /// The digest of the manifest, if there is one.
    pub run: Option<Digest>,
    /// The plan's name, if the manifest could be read.
    pub name: Option<String>,
    /// The stages that a partial run asked for. Empty for a run of the whole plan.
    pub targets: Vec<String>,
    /// What ties the bundle to something known from outside it. With none, it is unanchored.
    pub anchors: Vec<Anchor>,
    /// Who signed it.
    pub signers: Vec<Signer>,
    /// The time stamp of its lock, if it has a sound one.
    pub timestamp: Option<Stamp>,
    /// How many files were hashed and found intact.
    pub files: usize,
    /// Everything that is wrong.
    pub findings: Vec<Finding>,
    /// Everything that was asked for and could not be checked.
    pub unchecked: Vec<Gap>,
    /// The address of each input that the bundle holds only by reference, and that was not read.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub references: BTreeMap<String, String>,
    /// What a reader should know, though nothing is wrong.
    pub notes: Vec<String>,
    /// What became of each node.
    pub nodes: Vec<NodeReport>,
    /// The run's numbers, recomputed where the basis says so.
    pub metrics: Vec<Judged<Metric>>,
    /// The run's criteria, recomputed where the basis says so.
    pub gates: Vec<Judged<Gate>>,
    /// The run's sheets, with the basis of each cell.
    pub tables: Vec<Sheet>,
    /// Every node whose scores are exposed, or may be.
    pub exposures: Vec<Exposure>,
    /// What stands between the whole plan and a passing verdict. Empty if nothing does.
    pub unmet: Vec<Unmet>,
    /// Whether every gate passed. None if there is no gate, or one could not be recomputed.
    pub passed: Option<bool>,
    /// The verdict that the bundle's own outputs give, if a rerun gave other outputs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recorded_passed: Option<bool>,
}

/// The closing lines of an audit. Its findings and gaps are not repeated here.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Scope {
    /// The params and the inputs that are not the plan's own.
    pub changed: Vec<String>,
    /// What the audit computed or compared for itself.
    pub checked: Vec<String>,
    /// What has its recorded digest, and may have come from anywhere.
    pub hashed: Vec<String>,
    /// What rests on somebody's word.
    pub trusted: Vec<String>,
    /// Why the level that was asked for was not reached.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shortfall: Option<String>,
}

impl Scope {
    /// Each line after its label.
    pub fn lines(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let lists = [
            ("changed", &self.changed),
            ("checked", &self.checked),
            ("only hashed", &self.hashed),
            ("taken on trust", &self.trusted),
        ];
        lists.into_iter().flat_map(|(label, list)| list.iter().map(move |it| (label, it.as_str())))
    }
}

/// An authority's word that the lock existed at some time.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Stamp {
    /// The time, in the form of RFC 3339.
    pub time: String,
    /// The subject of the authority's certificate.
    pub authority: String,
    /// Whether that is under a root that the auditor gave. If not, anyone could have made it.
    pub trusted: bool,
}

/// How an audit came out, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// Everything that was asked for holds.
    Verified,
    /// Nothing is wrong, but something could not be checked.
    Incomplete,
    /// There is a finding.
    Failed,
}

impl Outcome {
    /// The process's exit code.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Verified => 0,
            Self::Failed => 1,
            Self::Incomplete => 3,
        }
    }
}

/// One thing that is wrong.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What sort of thing. Codes never change their meaning.
    pub code: Code,
    /// The file or the node.
    pub subject: String,
    /// What is wrong with it.
    pub message: String,
}

/// What sort of thing is wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Code {
    /// The archive is broken, a file cannot be read, or either is past a limit.
    Unreadable,
    /// A link, a device, or a name that leaves the bundle.
    Irregular,
    /// A file is absent, and not listed as withheld.
    Missing,
    /// A file is no part of the run.
    Extra,
    /// A file does not have its recorded digest.
    Damaged,
    /// Files differ only in their line ends.
    LineEnds,
    /// `B3SUMS` is malformed, or does not list the bundle's files.
    Sums,
    /// `withheld.json` is malformed, or lists what cannot be withheld.
    WithheldList,
    /// The auditor's copy of a withheld file is not the recorded one.
    WrongCopy,
    /// The manifest is malformed, or contradicts itself.
    Manifest,
    /// A key is not the digest of its recipe.
    Key,
    /// A node read other bytes than its source made.
    Edge,
    /// The plan is not valid, or does not expand to the manifest.
    Plan,
    /// The run departs from its lock.
    Lock,
    /// The run, the lock or the signer is not the expected one.
    Anchor,
    /// A signature or a statement is not valid.
    Signature,
    /// The time stamp is not of this lock or of a trusted authority, or one was demanded and is absent.
    Timestamp,
    /// Outputs break an invariant of their kind.
    Invariant,
    /// A rerun gives other values.
    Differs,
    /// A rerun fails.
    RerunFailed,
    /// `summary.json` does not follow from the outputs.
    Summary,
    /// `report.html` does not follow from the outputs.
    Page,
}

/// One thing that could not be checked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Gap {
    /// Why not. Reasons never change their meaning.
    pub reason: Reason,
    /// The file or the node.
    pub subject: String,
    /// The same in words.
    pub message: String,
}

/// Why something could not be checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// It is withheld, or needs a file that is.
    Withheld,
    /// A later release wrote the bundle.
    NewerFormat,
    /// This build does not know the kind.
    UnknownKind,
    /// This build knows the kind, and cannot run it.
    Unavailable,
    /// It would run a program that the bundle names.
    NeedsCommands,
    /// An outside program is absent here, or is not the recorded one.
    OtherProgram,
    /// Other code drew the page or the figure, and this build draws it differently.
    OtherCode,
    /// It claims a revision that has an erratum, and reruns differently. A forger can claim that too.
    Superseded,
    /// A rerun is within this build's tolerance, and so is a small enough forgery.
    WithinTolerance,
    /// This build refuses a plan or a file that an earlier release may have taken.
    NewerRule,
    /// The auditor's machine failed, or ran short of space, memory or open files.
    Machine,
    /// A signature was demanded, and the document is neither covered by it nor made again, or the
    /// signature may have lost a part.
    Unsigned,
}

/// Something known from outside the bundle that the bundle matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Anchor {
    /// The expected run id.
    Run,
    /// The expected lock, which pins the experiment but not its results.
    Lock,
    /// A trusted key's signature.
    Signature,
}

/// What became of one node.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct NodeReport {
    /// The node.
    pub name: String,
    /// What became of it.
    pub status: Status,
    /// For a match within tolerance, the size of the difference.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// Which of its segments were replayed, if it has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub segments: Option<Segments>,
}

/// The segments of one node that an audit replayed.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Segments {
    /// Their numbers, counted from 1, in rising order.
    pub replayed: Vec<usize>,
    /// How many the node has.
    pub total: usize,
    /// The probability that such a draw includes any one segment, and so catches it if it is forged.
    pub chance: f64,
}

impl Segments {
    /// Whether none was left out.
    pub fn is_whole(&self) -> bool {
        self.replayed.len() == self.total
    }
}

impl fmt::Display for Segments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (count, total) = (self.replayed.len(), self.total);
        // Rounded down, so that it never promises too much.
        let percent = (1000 * count / total) as f64 / 10.0;
        write!(f, "{count} of {total} segments replayed")?;
        if !self.is_whole() {
            write!(f, " ({})", some_of(self.replayed.iter().map(usize::to_string)))?;
        }
        write!(f, ", which catches one forged segment with probability {percent}%")
    }
}

/// What became of a node, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// A rerun gave the same bytes.
    Identical,
    /// A rerun gave the same values in other bytes.
    SameValues,
    /// A rerun gave values within this build's tolerance.
    WithinTolerance,
    /// Some of its segments were drawn at random and replayed, and gave the same values.
    SpotChecked,
    /// It lies above the level, so it was not rerun. Its invariants hold.
    InvariantsHold,
    /// Its key and its files' digests were checked, and nothing else was asked for.
    Hashed,
    /// A rerun gave other values, and the revision that it claims has an erratum.
    Superseded,
    /// It could not be checked; [`Report::unchecked`] says why.
    Unchecked,
    /// It could not be checked because of a finding elsewhere.
    Blocked,
    /// It has a finding.
    Failed,
}

/// A metric or a gate, with the basis that this audit found for it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Judged<T> {
    /// The metric or the gate.
    #[serde(flatten)]
    pub item: T,
    /// What the bundle records in its place, if that is something else.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recorded: Option<T>,
    /// For a gate, the inputs behind it that were not at hand.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unread: Vec<String>,
    /// For a gate, the inputs that hold its predictions, which no stage of the plan made.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub given: Vec<String>,
    /// One of the unread inputs that might have shown the gate to be exposed, as a copy of the scored rows would.
    #[serde(skip)]
    pub(crate) unsearched: Option<String>,
}

impl<T> std::ops::Deref for Judged<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.item
    }
}

/// A gate of the plan that is not known to pass on a basis that the auditor accepts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Unmet {
    /// `NODE: CRITERION`, or the node alone if its criteria are not known.
    pub gate: String,
    /// Why.
    pub cause: String,
}

macro_rules! display_as_in_json {
    ($($name:ty),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(f)
            }
        }
    )*};
}

display_as_in_json!(Outcome, Code, Reason, Status);

/// A stranger's text as one line of bounded length. The end is kept, since causes come last.
pub(crate) fn line(text: &str) -> String {
    const HALF: usize = 600;
    if text.len() <= 2 * HALF {
        return printable(text);
    }
    let head = &text[..text.floor_char_boundary(HALF)];
    let tail = &text[text.floor_char_boundary(text.len() - HALF)..];
    format!("{} ... {}", printable(head), printable(tail))
}

/// The first few of `names`, and the number of the rest.
pub(crate) fn some_of<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    let mut names = names.into_iter();
    let first: Vec<String> = names.by_ref().take(5).map(|name| name.as_ref().to_owned()).collect();
    match names.count() {
        0 => first.join(", "),
        rest => format!("{} and {rest} more", first.join(", ")),
    }
}

impl Report {
    pub(crate) fn new(level: Level) -> Self {
        Self {
            format: 1,
            outcome: Outcome::Failed,
            level,
            reached: Level::Bytes,
            scope: Scope::default(),
            remade: Vec::new(),
            run: None,
            name: None,
            targets: Vec::new(),
            anchors: Vec::new(),
            signers: Vec::new(),
            timestamp: None,
            files: 0,
            findings: Vec::new(),
            unchecked: Vec::new(),
            references: BTreeMap::new(),
            notes: Vec::new(),
            nodes: Vec::new(),
            metrics: Vec::new(),
            gates: Vec::new(),
            tables: Vec::new(),
            exposures: Vec::new(),
            unmet: vec![Unmet {
                gate: "gates".to_owned(),
                cause: "no verdict was recomputed".to_owned(),
            }],
            passed: None,
            recorded_passed: None,
        }
    }

    pub(crate) fn find(&mut self, code: Code, subject: &str, message: impl AsRef<str>) {
        self.findings.push(Finding {
            code,
            subject: line(subject),
            message: line(message.as_ref()),
        });
    }

    pub(crate) fn leave(&mut self, reason: Reason, subject: &str, message: impl AsRef<str>) {
        self.unchecked.push(Gap {
            reason,
            subject: line(subject),
            message: line(message.as_ref()),
        });
    }

    pub(crate) fn refer(&mut self, input: &str, address: &str) {
        self.references.insert(line(input), line(address));
    }

    pub(crate) fn note(&mut self, note: impl AsRef<str>) {
        self.notes.push(line(note.as_ref()));
    }

    /// Settles the outcome. With `accept_other_code`, drawings that are unverified leave it whole.
    pub(crate) fn finish(mut self, accept_other_code: bool) -> Self {
        let is_accepted = |gap: &Gap| accept_other_code && gap.reason == Reason::OtherCode;
        let is_complete = self.unchecked.iter().all(is_accepted)
            && self.nodes.iter().all(|node| node.status != Status::Blocked);
        self.outcome = match (self.findings.is_empty(), is_complete) {
            (false, _) => Outcome::Failed,
            (true, false) => Outcome::Incomplete,
            (true, true) => Outcome::Verified,
        };
        self
    }
}
