//! The one decision on what leaves the machine, for bundles, caches and reports alike.

mod announce;
mod flow;
mod memory;
mod receipt;
mod secrets;

use std::collections::BTreeSet;

use arbiter_artifacts::manifest::Manifest;
use arbiter_artifacts::{Digest, Form, printable};
use flow::{Flow, Names};
pub use memory::Memory;
pub use secrets::Noted;

use crate::names::{ENVIRONMENT, LOCK, MANIFEST, PLAN, RECEIPT};
use crate::signatures::has_list;
use crate::withheld::{self, UnknownName};
use crate::{Contents, Member};

/// What becomes of files that may hold the same data as withheld ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Derived {
    /// They are published, unless they are certain to hold it, or may hold a secret.
    Keep,
    /// They are withheld too.
    Withhold,
}

/// What the user has said. Names are those of [`withheld::resolve`].
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// What to leave out.
    pub withhold: Vec<String>,
    /// What to publish, though it is related to that, or was withheld from the destination before.
    pub keep: Vec<String>,
    /// What becomes of the related files that neither list names.
    pub derived: Option<Derived>,
    /// Whether the manifest may show the names of the withheld files in folders.
    pub keep_names: bool,
    /// Whether the inputs by reference stay behind, unless they are kept by name.
    pub leaves_references: bool,
}

/// Why nothing is published.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// A name matches nothing.
    #[error(transparent)]
    Unknown(#[from] UnknownName),
    /// A name is on both lists.
    #[error("`{}` is both withheld and kept", printable(.0))]
    Conflict(String),
    /// These files hold secrets, each as its line says.
    #[error("nothing is published, because the run holds a secret")]
    Secret(Vec<String>),
    /// These files would go to a destination that they were withheld from.
    #[error("nothing is published, because these files were withheld from that place before")]
    WithheldBefore(Vec<String>),
    /// These files were withheld from another bundle, and this one says nothing about them.
    #[error("nothing is published, because these files were withheld from an earlier bundle")]
    WithheldElsewhere(Vec<String>),
    /// Nobody has said what becomes of these related files.
    #[error("nothing is published, because these files may hold the same data as what is withheld")]
    Undecided(Vec<String>),
    /// Nobody has said that the names in these folders may be shown.
    #[error("nothing is published, because the manifest names the withheld files in these folders")]
    Names(Vec<String>),
    /// A cache would serve these nodes' results as if the user had computed them.
    #[error("nothing is pushed, because these nodes came from someone else's bundle")]
    Imported(Vec<String>),
    /// These files are to be kept, and the run only refers to them.
    #[error("nothing is published, because these files are to be kept and are here by reference")]
    Referenced(Vec<String>),
}

impl Refusal {
    /// The files that it is about.
    pub fn files(&self) -> &[String] {
        match self {
            Self::Unknown(_) | Self::Conflict(_) => &[],
            Self::Secret(files)
            | Self::WithheldBefore(files)
            | Self::WithheldElsewhere(files)
            | Self::Undecided(files)
            | Self::Imported(files)
            | Self::Referenced(files)
            | Self::Names(files) => files,
        }
    }

    /// The way out.
    pub fn hint(&self) -> &'static str {
        match self {
            Self::Unknown(_) => {
                "B3SUMS in a bundle lists its files; the plan and the manifest always stay"
            }
            Self::Conflict(_) => "give it to only one of --withhold and --keep",
            Self::Secret(_) => {
                "leave each out with --withhold FILE, or change the plan; if it is no secret, give --keep FILE"
            }
            Self::WithheldBefore(_) | Self::WithheldElsewhere(_) => {
                "leave them out again with --withhold, or publish them with --keep NAME"
            }
            Self::Undecided(_) => {
                "choose with `--derived withhold` or `--derived keep`, or one by one with --withhold and --keep"
            }
            Self::Imported(_) => {
                "compute them with `arbiter run --force`, or vouch for them with `arbiter push --imported`"
            }
            Self::Referenced(_) => {
                "leave out --keep; or get them first: in a checkout, `arbiter run --force` downloads them"
            }
            Self::Names(_) => {
                "allow that with --keep-names; to hide the names, give the plan one archive in place of the folder"
            }
        }
    }
}

/// What may leave the machine of one run.
#[non_exhaustive]
pub struct Publication {
    /// The files that go.
    pub contents: Contents,
    /// The files that stay.
    pub withheld: BTreeSet<String>,
    /// The files that go because the user named them.
    pub kept: BTreeSet<String>,
    /// A line or two on what goes, to be shown before it does.
    pub announcement: Vec<String>,
    /// The files that stay because the user named them.
    named: Names,
}

impl Publication {
    /// The marks of the files that were withheld by name, for the store to remember.
    pub fn marks(&self, manifest: &Manifest) -> BTreeSet<Digest> {
        let mut memory = Memory::default();
        if !self.named.is_empty() {
            memory.note(manifest, &self.named, &Names::new());
        }
        memory.withheld
    }

    /// Refuses a bundle that withholds nothing by name, if it would add to the files `there` one that
    /// has any of the `marks` of other bundles.
    pub fn check_elsewhere(
        &self,
        manifest: &Manifest,
        marks: BTreeSet<Digest>,
        there: &Contents,
    ) -> Result<(), Refusal> {
        if !self.named.is_empty() {
            return Ok(());
        }
        let is_new = |name: &String| self.contents.get(name).is_some() && there.get(name).is_none();
        let recalled = Memory::of_marks(marks).recalls(manifest);
        let open = recalled.into_iter().filter(|name| is_new(name) && !self.kept.contains(name));
        refuse(open, Refusal::WithheldElsewhere)
    }
}

/// Decides what goes of a run, whose `contents` have been verified, to a destination that remembers
/// `earlier`. Whatever is in doubt is a refusal.
pub fn decide(
    contents: &Contents,
    manifest: &Manifest,
    request: &Request,
    earlier: &Memory,
    noted: Noted,
) -> Result<Publication, Refusal> {
    let Lists { named, kept, singled } = Lists::of(manifest, request)?;
    let (flow, mut contents) = (Flow::of(manifest), contents.clone());
    // An auditor may have put their copy of such a file in its place, and must not publish it.
    let already = withheld::names(&contents).unwrap_or_default();
    withheld::take_out_after(&mut contents, &already, BTreeSet::new());
    let is_open = |name: &String| contents.get(name).is_some() && !kept.contains(name);

    let mut holders = secrets::holders(&contents, manifest, noted);
    holders.retain(|name, _| !singled.contains(name));
    let mut withheld = named.clone();
    let mut related = flow.relatives(&named, &kept);
    related.retain(|name| is_open(name) && !named.contains(name));
    match request.derived {
        Some(Derived::Withhold) => withheld.append(&mut related),
        Some(Derived::Keep) => {
            let mut certain = flow.originals(&named, &kept);
            certain.append(&mut flow.descendants(&holders.keys().cloned().collect()));
            withheld.extend(std::mem::take(&mut related).intersection(&certain).cloned());
        }
        None => {}
    }
    holders.retain(|name, _| !withheld.contains(name));
    let holders = holders.iter().map(|(name, what)| format!("{name} holds {what}"));
    refuse(holders, Refusal::Secret)?;
    let recalled = earlier.recalls(manifest).into_iter();
    refuse(recalled.filter(|it| is_open(it) && !withheld.contains(it)), Refusal::WithheldBefore)?;
    refuse(related, Refusal::Undecided)?;

    let folders = manifest.artifacts().filter(|(place, artifact)| {
        artifact.form == Form::Folder && flow.files_at(place).any(|name| withheld.contains(name))
    });
    let folders: Vec<String> = folders.map(|(place, _)| place).collect();
    if !request.keep_names && request.derived != Some(Derived::Keep) {
        refuse(folders.clone(), Refusal::Names)?;
    }

    if request.leaves_references {
        let files = manifest.referenced_files().map(|(file, _)| file);
        let is_absent = |file: &String| contents.get(file).is_none() && !already.contains(file);
        refuse(files.filter(|file| kept.contains(file) && is_absent(file)), Refusal::Referenced)?;
    }
    // What a signer has listed cannot be left out without a word.
    if request.leaves_references && !has_list(&contents) {
        for (file, _) in manifest.referenced_files().filter(|(file, _)| !kept.contains(file)) {
            contents.remove(&file);
        }
    }
    withheld.extend(already);
    withheld::take_out_after(&mut contents, &withheld, earlier.beyond(manifest));
    let receipt = contents.get(RECEIPT).and_then(|member| member.read().ok()).unwrap_or_default();
    let public = receipt::published(&receipt);
    let is_signed_as_it_is = public != receipt && has_list(&contents);
    if !is_signed_as_it_is {
        contents.insert(RECEIPT, Member::in_memory(public));
    }
    contents.renew_sums();
    let mut announcement = announce::lines(&contents, manifest, &flow, &withheld, &folders);
    announcement.extend(announce::ambiguities(manifest, &request.withhold));
    if is_signed_as_it_is {
        let warning = "the receipt is signed, so it goes as it is, and may name a host or a path";
        announcement.push(warning.to_owned());
    }
    Ok(Publication { contents, withheld, kept, announcement, named })
}

fn refuse(
    files: impl IntoIterator<Item = String>,
    refusal: fn(Vec<String>) -> Refusal,
) -> Result<(), Refusal> {
    let files = Vec::from_iter(files);
    if files.is_empty() { Ok(()) } else { Err(refusal(files)) }
}

/// A request's names as files.
struct Lists {
    named: Names,
    kept: Names,
    /// Those that are kept by a name of their own, as one that seems to hold a secret must be.
    singled: Names,
}

impl Lists {
    fn of(manifest: &Manifest, request: &Request) -> Result<Self, Refusal> {
        let [mut named, mut kept, mut singled] = <[Names; 3]>::default();
        for name in &request.withhold {
            named.extend(withheld::resolve(manifest, name)?);
        }
        for name in &request.keep {
            let mut files = match name.as_str() {
                MANIFEST | PLAN | LOCK | ENVIRONMENT => vec![name.clone()],
                _ => withheld::resolve(manifest, name)?,
            };
            if files.len() == 1 {
                singled.extend(files.clone());
            }
            // Of a stage or a folder that is kept, single files may be withheld.
            files.retain(|file| !named.contains(file));
            if files.is_empty() {
                return Err(Refusal::Conflict(name.clone()));
            }
            kept.extend(files);
        }
        Ok(Self { named, kept, singled })
    }
}
