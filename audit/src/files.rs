//! Level `bytes`, first half: every file is there, has its digest, and belongs.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_artifacts::manifest::Manifest;
use arbiter_artifacts::{Digest, DocumentError, Form, prefixes};
use arbiter_bundle::names::{
    self, ENVIRONMENT, LOCK, MANIFEST, PLAN, RECEIPT, REPORT, SIGNATURES, SUMMARY, SUMS, TIMESTAMP,
    WITHHELD,
};
use arbiter_bundle::sums::{self, Sums};
use arbiter_bundle::{Contents, Member, limits, withheld};
use rayon::prelude::*;

use crate::report::{Code, Reason, Report, some_of};
use crate::{AuditError, Options, json, spelling, supplied};

/// A bundle's files once they have been hashed.
#[derive(Default)]
pub(crate) struct Files {
    /// Those that are as recorded, the auditor's own copies among them.
    pub intact: BTreeMap<String, Member>,
    /// Those that are withheld, and were not supplied.
    pub withheld: BTreeSet<String>,
}

impl Files {
    /// The bytes of an intact document. A failure to read them is reported.
    pub fn read(&self, name: &str, report: &mut Report) -> Option<Vec<u8>> {
        read(name, self.intact.get(name)?, report)
    }
}

/// The bytes of a document. A failure to read them is reported, and never passed over.
pub(crate) fn read(name: &str, member: &Member, report: &mut Report) -> Option<Vec<u8>> {
    member.read().map_err(|error| report.find(Code::Unreadable, name, error.to_string())).ok()
}

/// What one file must be.
#[derive(Clone, Copy)]
struct Wanted {
    /// None for a document when `B3SUMS`, the only record of it, is at fault.
    digest: Option<Digest>,
    /// None unless the manifest records it.
    size: Option<u64>,
    /// Where that is recorded.
    by: &'static str,
}

enum Hashed {
    Intact(Digest),
    LineEnds,
    Faulty(Code, String),
}

struct Checker<'a> {
    contents: &'a Contents,
    report: &'a mut Report,
    sums: Option<Sums>,
    converted: BTreeSet<String>,
}

/// Checks every file. Gives nothing if the manifest is not sound enough to go on from.
pub(crate) fn check(
    contents: &Contents,
    options: &Options,
    report: &mut Report,
) -> Result<Option<(Manifest, Files)>, AuditError> {
    for (name, what) in contents.irregular() {
        report.find(Code::Irregular, name, format!("it {what}"));
    }
    let mut checker = Checker { contents, report, sums: None, converted: BTreeSet::new() };
    checker.sums = checker.read_sums();
    let checked = match checker.read_manifest(options) {
        Some(manifest) => Some((checker.against_manifest(&manifest, options)?, manifest)),
        None => {
            checker.against_sums();
            None
        }
    };
    if let Some(first) = checker.converted.first() {
        let message = format!(
            "line ends were converted in {}, as git does under core.autocrlf; publish with a \
             .gitattributes that says `* -text`, or clone with `-c core.autocrlf=false`",
            some_of(&checker.converted)
        );
        checker.report.find(Code::LineEnds, first, message);
    }
    Ok(checked.map(|(files, manifest)| (manifest, files)))
}

impl Checker<'_> {
    fn missing(&mut self, name: &str) {
        let irregular = self.contents.irregular();
        if !prefixes(name).any(|place| irregular.contains_key(place)) {
            self.report.find(Code::Missing, name, "it is not in the bundle");
        }
    }

    fn read(&mut self, name: &str) -> Option<Vec<u8>> {
        let Some(member) = self.contents.get(name) else {
            self.missing(name);
            return None;
        };
        read(name, member, self.report)
    }

    fn read_sums(&mut self) -> Option<Sums> {
        let mut bytes = self.read(SUMS)?;
        if bytes.ends_with(b"\r\n") {
            bytes.retain(|byte| *byte != b'\r');
            self.converted.insert(SUMS.to_owned());
        }
        sums::parse(&bytes).map_err(|cause| self.report.find(Code::Sums, SUMS, cause)).ok()
    }

    fn listed(&self, name: &str) -> Wanted {
        let digest = self.sums.as_ref().and_then(|sums| sums.get(name).copied());
        Wanted { digest, size: None, by: SUMS }
    }

    fn read_manifest(&mut self, options: &Options) -> Option<Manifest> {
        let bytes = self.read(MANIFEST)?;
        let run = Digest::of(&bytes);
        // A manifest that the auditor knows from outside is right, whatever `B3SUMS` says of it.
        let listed = self.listed(MANIFEST);
        if listed.digest.is_some_and(|digest| digest != run) && options.expect != Some(run) {
            self.hash(&[(MANIFEST, self.contents.get(MANIFEST)?, listed)]);
            return None;
        }
        self.report.run = Some(run);
        let parsed = json::screen(&bytes).map_err(DocumentError::Malformed);
        let fault = match parsed.and_then(|()| Manifest::parse(&bytes)) {
            Ok(manifest) => match check_folders(&manifest) {
                Ok(()) => return Some(manifest),
                Err(fault) => fault,
            },
            Err(newer @ DocumentError::Newer { .. }) => {
                self.report.leave(Reason::NewerFormat, MANIFEST, newer.to_string());
                return None;
            }
            Err(other) => other.to_string(),
        };
        self.report.find(Code::Manifest, MANIFEST, fault);
        None
    }

    /// All that can be checked without a manifest.
    fn against_sums(&mut self) {
        let members = self.contents.members().filter(|(name, _)| *name != MANIFEST);
        let files = members.map(|(name, member)| (name, member, self.listed(name)));
        let files: Vec<_> = files.filter(|(.., wanted)| wanted.digest.is_some()).collect();
        self.hash(&files);
    }

    fn against_manifest(
        &mut self,
        manifest: &Manifest,
        options: &Options,
    ) -> Result<Files, AuditError> {
        let wanted = self.wanted(manifest);
        let (mut withheld, is_list_sound) = self.read_withheld(&wanted);
        // An input by reference is as good as withheld to whatever needs its bytes.
        let mut referenced: BTreeMap<String, &str> = manifest.referenced_files().collect();
        referenced.retain(|name, _| self.contents.get(name).is_none() && !withheld.contains(name));
        withheld.extend(referenced.keys().cloned());
        let copies = supplied::copies(manifest, options, &withheld, self.report)?;
        let mut files = Files::default();
        let mut present = Vec::new();
        for (name, wanted) in &wanted {
            match self.contents.get(name).or(copies.get(name)) {
                Some(member) if copies.contains_key(name) && self.contents.get(name).is_none() => {
                    present.push((name.as_str(), member, Wanted { by: COPY, ..*wanted }));
                }
                Some(member) => present.push((name.as_str(), member, *wanted)),
                None if withheld.contains(name) => {
                    match referenced.get(name) {
                        Some(input) => self.report.refer(input, &manifest.references[*input]),
                        None => self.report.leave(Reason::Withheld, name, "it is withheld"),
                    }
                    files.withheld.insert(name.clone());
                }
                // It may be on the list that could not be read.
                None if !is_list_sound => {}
                None => self.missing(name),
            }
        }
        let digests = self.hash(&present);
        let intact = present.iter().filter(|(name, ..)| digests.contains_key(*name));
        files.intact =
            intact.map(|(name, member, _)| ((*name).to_owned(), (*member).clone())).collect();
        self.check_strangers(&wanted);
        self.check_sums(&wanted, &digests, &withheld);
        Ok(files)
    }

    fn wanted(&self, manifest: &Manifest) -> BTreeMap<String, Wanted> {
        let recorded = |digest, size| Wanted { digest: Some(digest), size, by: "the manifest" };
        let artifacts =
            manifest.files().map(|(name, file)| (name, recorded(file.digest, Some(file.size))));
        let mut wanted: BTreeMap<String, Wanted> = artifacts.collect();
        for (name, digest) in
            [(MANIFEST, self.report.run), (PLAN, Some(manifest.plan)), (LOCK, manifest.lock)]
        {
            wanted.extend(digest.map(|digest| (name.to_owned(), recorded(digest, None))));
        }
        let is_there =
            |name: &&str| self.contents.get(name).is_some() || self.listed(name).digest.is_some();
        let stamp = manifest.lock.map(|_| TIMESTAMP);
        let optional = [WITHHELD, ENVIRONMENT].into_iter().chain(stamp).filter(is_there);
        for name in [SUMMARY, REPORT, RECEIPT].into_iter().chain(optional) {
            wanted.insert(name.to_owned(), self.listed(name));
        }
        wanted
    }

    /// The names that are withheld, and whether the list could be read.
    fn read_withheld(&mut self, wanted: &BTreeMap<String, Wanted>) -> (BTreeSet<String>, bool) {
        let Some(member) = self.contents.get(WITHHELD) else { return (BTreeSet::new(), true) };
        match hash_one(WITHHELD, member, self.listed(WITHHELD)) {
            Hashed::Intact(_) => {}
            // It may be read well the next time.
            Hashed::Faulty(Code::Unreadable, cause) => {
                self.report.find(Code::Unreadable, WITHHELD, cause);
                return (BTreeSet::new(), false);
            }
            // A list that is not intact is reported with the other files.
            _ => return (BTreeSet::new(), false),
        }
        let mut names = match withheld::names(self.contents) {
            Ok(names) => names,
            Err(cause) => {
                self.report.find(Code::WithheldList, WITHHELD, cause);
                return (BTreeSet::new(), false);
            }
        };
        let may_be_withheld = |name: &String| match name.as_str() {
            SUMMARY | REPORT => true,
            _ => wanted.get(name).is_some_and(|wanted| wanted.size.is_some()),
        };
        let wrong: Vec<String> = names.extract_if(.., |name| !may_be_withheld(name)).collect();
        if !wrong.is_empty() {
            let message = format!("it lists {}, which cannot be withheld", some_of(&wrong));
            self.report.find(Code::WithheldList, WITHHELD, message);
        }
        (names, wrong.is_empty())
    }

    /// Hashes files on every core, reports the faulty ones, and returns the others' digests.
    fn hash(&mut self, files: &[(&str, &Member, Wanted)]) -> Sums {
        let hashed: Vec<Hashed> = files
            .par_iter()
            .map(|(name, member, wanted)| hash_one(name, member, *wanted))
            .collect();
        let mut digests = Sums::new();
        for ((name, ..), hashed) in files.iter().zip(hashed) {
            match hashed {
                Hashed::Intact(digest) => drop(digests.insert((*name).to_owned(), digest)),
                Hashed::LineEnds => drop(self.converted.insert((*name).to_owned())),
                Hashed::Faulty(code, message) => self.report.find(code, name, message),
            }
        }
        self.report.files += digests.len();
        digests
    }

    fn check_strangers(&mut self, wanted: &BTreeMap<String, Wanted>) {
        let mut litter: Vec<&str> =
            self.contents.litter_folders().iter().map(String::as_str).collect();
        for (name, _) in self.contents.members().filter(|(name, _)| !wanted.contains_key(*name)) {
            if names::is_litter(name) {
                litter.push(name);
            } else if name != SUMS && !name.starts_with(SIGNATURES) {
                self.report.find(Code::Extra, name, "it is no part of this run");
            }
        }
        if !litter.is_empty() {
            self.report
                .note(format!("ignored, as files that git or a desktop adds: {}", some_of(litter)));
        }
    }

    /// `B3SUMS` is at fault only for what has not been laid at a file's door.
    fn check_sums(
        &mut self,
        wanted: &BTreeMap<String, Wanted>,
        digests: &Sums,
        withheld: &BTreeSet<String>,
    ) {
        let Some(sums) = &self.sums else { return };
        // An auditor may put their copy of a withheld file in its place, where it is not listed.
        let unlisted =
            digests.keys().filter(|name| !sums.contains_key(*name) && !withheld.contains(*name));
        let wrong = sums
            .iter()
            .filter(|(name, sum)| digests.get(*name).is_some_and(|digest| digest != *sum));
        let absent = sums.keys().filter(|name| {
            self.contents.get(name).is_none()
                && (!wanted.contains_key(*name) || withheld.contains(*name))
        });
        let faults = [
            ("it does not list", some_of(unlisted)),
            ("it has a wrong digest for", some_of(wrong.map(|(name, _)| name))),
            ("it lists the absent", some_of(absent)),
        ];
        let faults = faults.iter().filter(|(_, names)| !names.is_empty());
        let faults: Vec<String> = faults.map(|(fault, names)| format!("{fault} {names}")).collect();
        if !faults.is_empty() {
            self.report.find(Code::Sums, SUMS, faults.join("; "));
        }
    }
}

/// In [`Wanted::by`], marks the auditor's own copy.
const COPY: &str = "copy";

fn hash_one(name: &str, member: &Member, wanted: Wanted) -> Hashed {
    let compare = || {
        let size = member.size()?;
        if names::DOCUMENTS.contains(&name) && size > limits::DOCUMENT {
            let message = format!("it is larger than the limit of {} MiB", limits::DOCUMENT >> 20);
            return Ok(Hashed::Faulty(Code::Unreadable, message));
        }
        let fault = match wanted.size.filter(|recorded| *recorded != size) {
            Some(recorded) => format!("it has {size} bytes, not {recorded}"),
            None => match (member.digest()?.0, wanted.digest) {
                (digest, Some(recorded)) if digest != recorded => {
                    format!("its digest is {}, not {}", digest.short(), recorded.short())
                }
                (digest, _) => return Ok(Hashed::Intact(digest)),
            },
        };
        let resized =
            |recorded: u64| recorded != size && recorded.abs_diff(size) <= recorded.min(size);
        let converted = match wanted.digest.filter(|_| wanted.size.is_none_or(resized)) {
            Some(digest) => spelling::differs_in_line_ends(member, digest)?,
            None => false,
        };
        Ok(if wanted.by == COPY {
            let cause = if converted { "; only its line ends differ" } else { "" };
            Hashed::Faulty(
                Code::WrongCopy,
                format!("your copy is not what the run had: {fault}{cause}"),
            )
        } else if converted {
            Hashed::LineEnds
        } else if spelling::is_lfs_pointer(member) {
            Hashed::Faulty(Code::Damaged, "it is a Git LFS pointer; run `git lfs pull`".to_owned())
        } else {
            Hashed::Faulty(Code::Damaged, format!("{fault} as {} records", wanted.by))
        })
    };
    compare().unwrap_or_else(|error: std::io::Error| match error.kind() {
        std::io::ErrorKind::NotFound => Hashed::Faulty(Code::Missing, "it is gone".to_owned()),
        _ => Hashed::Faulty(Code::Unreadable, error.to_string()),
    })
}

/// Checks the listings, before anything is derived from them.
fn check_folders(manifest: &Manifest) -> Result<(), String> {
    let mut artifacts = BTreeMap::new();
    for (digest, listing) in &manifest.folders {
        listing.validate().map_err(|error| format!("in the folder {}, {error}", digest.short()))?;
        artifacts.insert(*digest, listing.artifact());
    }
    let weight =
        |listing: &arbiter_artifacts::Listing| listing.0.keys().map(String::len).sum::<usize>();
    let (mut entries, mut name_bytes, mut used) = (0, 0, BTreeSet::new());
    for (place, artifact) in manifest.artifacts() {
        entries += 1;
        name_bytes += place.len();
        if artifact.form == Form::Folder {
            if artifacts.get(&artifact.digest) != Some(artifact) {
                return Err(format!("the folder `{place}` has no listing with its digest"));
            }
            let listing = &manifest.folders[&artifact.digest];
            entries += listing.0.len();
            name_bytes += weight(listing) + listing.0.len() * place.len();
            used.insert(artifact.digest);
        }
        if entries > limits::ENTRIES || name_bytes > limits::NAMES {
            return Err("it lists more files than a bundle may hold".to_owned());
        }
    }
    if used.len() < manifest.folders.len() {
        return Err("it lists a folder that is neither an input nor an output".to_owned());
    }
    let mut names = BTreeSet::new();
    match manifest.files().find(|(name, _)| !names.insert(name.clone())) {
        Some((name, _)) => Err(format!("it lists `{name}` twice")),
        None => Ok(()),
    }
}
