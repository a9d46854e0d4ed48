//! The rule for every path that a user names: Arbiter replaces only what it made and can make
//! again, unless it is told to overwrite. It never removes other files from a folder.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use arbiter_artifacts::Digest;
use rayon::prelude::*;

use crate::error::at;
use crate::names::{
    self, ENVIRONMENT, MANIFEST, PLAN, RECEIPT, REPORT, SIGNATURES, SUMMARY, SUMS, WITHHELD,
};
use crate::pack::Format;
use crate::signatures::{has_list, lists_hold};
use crate::staging::{self, Staging, sync};
use crate::{BundleError, Contents, folder, limits, sums, withheld};

/// What may be replaced, beside files that the new bundle holds too.
#[derive(Clone, Copy, Default)]
pub struct Replace<'a> {
    /// Runs that stay at hand, and from which their files can be made again.
    pub copies: &'a [&'a Contents],
    /// Any earlier bundle, and any file in an archive's place.
    pub overwrite: bool,
}

/// A place for a bundle, and what lies there now.
pub struct Destination {
    pub(crate) path: PathBuf,
    pub(crate) format: Option<Format>,
    pub(crate) earlier: Contents,
    /// Whether a file that is no bundle lies in the archive's place.
    is_other_file: bool,
}

impl Destination {
    /// Looks at `path`: an archive if the name ends in `.zip`, `.tar`, `.tar.gz` or `.tar.zst`, and
    /// otherwise a folder.
    pub fn survey(path: &Path) -> Result<Self, BundleError> {
        let format = Format::of_name(path).filter(|_| !path.is_dir());
        let earlier = match fs::metadata(path) {
            Err(_) if path.is_symlink() => return Err(occupied(path, "it is a broken link")),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Some(Contents::default()),
            Err(error) => return Err(at(path)(error)),
            Ok(status) if status.is_dir() => {
                staging::sweep(path);
                Some(folder::read(path)?)
            }
            Ok(status) if format.is_none() || !status.is_file() => {
                return Err(occupied(path, "a file is in the way, and is no earlier bundle"));
            }
            Ok(status) if status.len() == 0 => Some(Contents::default()),
            Ok(_) => Contents::open(path).ok(),
        };
        let is_other_file = earlier.is_none();
        Ok(Self { path: path.into(), format, earlier: earlier.unwrap_or_default(), is_other_file })
    }

    /// The files that are there, unverified.
    pub fn earlier(&self) -> &Contents {
        &self.earlier
    }

    /// The id of the run whose bundle is there, even if an interruption left it without a manifest.
    pub fn earlier_run(&self) -> Option<Digest> {
        digest(&self.earlier, MANIFEST).or_else(|| self.listed().get(MANIFEST).copied())
    }

    fn listed(&self) -> sums::Sums {
        let text = self.earlier.get(SUMS).and_then(|member| member.read().ok());
        text.and_then(|text| sums::parse(&text).ok()).unwrap_or_default()
    }

    /// Fails unless `new` may take the place of what is there. Gives the earlier bundle's files,
    /// and adds to `new` the signatures that hold for it.
    pub fn check(
        &self,
        new: &mut Contents,
        replace: Replace,
    ) -> Result<BTreeSet<String>, BundleError> {
        let (path, earlier) = (&*self.path, &self.earlier);
        let real = |path: &Path| fs::canonicalize(path).ok();
        if new.folder().is_some_and(|root| real(root) == real(path)) {
            return Err(occupied(path, "it is the bundle that is being copied"));
        }
        let own = self.own_names(new);
        let mut others = earlier.names().filter(|name| !own.contains(*name));
        let is_archive = self.format.is_some();
        let is_in_the_way =
            |name: &&str| is_archive || !names::is_litter(name) || new.get(name).is_some();
        let stranger = others.find(is_in_the_way);
        let stranger =
            stranger.map(|name| format!("it holds `{name}`, which is no part of a bundle"));
        if let Some(cause) = stranger.as_ref().filter(|_| !is_archive) {
            return Err(occupied(path, cause));
        }
        let is_signed = own.iter().any(|name| name.starts_with(SIGNATURES));
        let still_signed = is_signed.then(|| self.with_signatures(new, &own)).flatten();
        let loss = if replace.overwrite {
            None
        } else if self.is_other_file {
            Some("a file is there that is no earlier bundle".to_owned())
        } else if is_signed && still_signed.is_none() {
            Some("it holds `signatures/`, which vouch for another run or report".to_owned())
        } else {
            stranger.or_else(|| self.only_copy(&own, new, replace.copies))
        };
        if let Some(cause) = loss {
            return Err(BundleError::Irreplaceable { path: path.into(), cause });
        }
        if let Some(signed) = still_signed {
            *new = signed;
        }
        Ok(own)
    }

    /// `new` with the earlier bundle's signatures, if they hold for it. Where they cover how the
    /// run went, the earlier account of that stays too.
    fn with_signatures(&self, new: &Contents, own: &BTreeSet<String>) -> Option<Contents> {
        let (earlier, mut signed) = (&self.earlier, new.clone());
        for name in own.iter().filter(|name| name.starts_with(SIGNATURES)) {
            signed.files.entry(name.clone()).or_insert_with(|| earlier.files[name].clone());
        }
        if has_list(earlier) && !has_list(new) {
            for name in [RECEIPT, ENVIRONMENT] {
                signed.remove(name);
                signed.files.extend(earlier.get(name).map(|it| (name.to_owned(), it.clone())));
            }
        }
        // A statement covers the pages, unless they are withheld.
        let is_as_signed = |name: &&str| match (digest(earlier, name), digest(new, name)) {
            (Some(signed), Some(now)) => signed == now,
            _ => true,
        };
        let holds = self.earlier_run() == digest(new, MANIFEST)
            && [SUMMARY, REPORT].iter().all(is_as_signed)
            && lists_hold(&signed);
        holds.then_some(signed)
    }

    /// The files that the manifest or, if that is damaged, `B3SUMS` claims.
    fn own_names(&self, new: &Contents) -> BTreeSet<String> {
        let earlier = &self.earlier;
        let mut own: BTreeSet<String> = match earlier.manifest() {
            Some(manifest) => manifest.files().map(|(name, _)| name).collect(),
            None if [MANIFEST, PLAN].iter().all(|name| self.listed().contains_key(*name)) => {
                // An interrupted refill has brought some of the new files already.
                let names = self.listed().into_keys().chain(new.files.keys().cloned());
                let is_artifact =
                    |it: &String| it.starts_with("inputs/") || it.starts_with("outputs/");
                names.filter(is_artifact).collect()
            }
            None => return BTreeSet::new(),
        };
        own.extend(names::DOCUMENTS.map(str::to_owned));
        let signatures = earlier.files.keys().filter(|name| name.starts_with(SIGNATURES));
        own.extend(signatures.filter(|name| !names::is_litter(name)).cloned());
        own.retain(|name| earlier.get(name).is_some());
        own
    }

    /// Names a file of the earlier bundle whose bytes are nowhere else.
    fn only_copy(
        &self,
        own: &BTreeSet<String>,
        new: &Contents,
        copies: &[&Contents],
    ) -> Option<String> {
        let is_elsewhere = |name: &str| match name {
            // These say nothing of the experiment that the other files do not.
            RECEIPT | ENVIRONMENT | SUMS => true,
            WITHHELD => withheld::names(&self.earlier).is_ok(),
            _ if name.starts_with(SIGNATURES) => true,
            _ => digest(&self.earlier, name).is_some_and(|there| {
                // The new file is hashed as it is written.
                new.get(name).and_then(|it| it.expected).is_some_and(|it| it.digest == there)
                    || [new].iter().chain(copies).any(|copy| digest(copy, name) == Some(there))
            }),
        };
        if own.contains(MANIFEST) && !is_elsewhere(MANIFEST) {
            let run = self.earlier_run().map(|run| run.short()).unwrap_or_default();
            return Some(format!(
                "it holds run {run}, which is no earlier run of this plan in the store, \
                 and may be its only copy"
            ));
        }
        let name = own.par_iter().find_first(|name| !is_elsewhere(name))?;
        Some(format!("its `{name}` was edited, or is no longer in the store"))
    }
}

fn digest(contents: &Contents, name: &str) -> Option<Digest> {
    Some(contents.get(name)?.digest().ok()?.0)
}

fn occupied(path: &Path, cause: &str) -> BundleError {
    BundleError::Occupied { path: path.into(), cause: cause.into() }
}

/// Fails if a file lies at `path` of which `may_replace`, given its bytes, does not say that it can
/// be made again, or that the user has asked to overwrite it.
pub fn check_file(path: &Path, may_replace: &dyn Fn(&[u8]) -> bool) -> Result<(), BundleError> {
    let mut earlier = Vec::new();
    match fs::metadata(path) {
        Ok(status) if status.is_dir() => return Err(occupied(path, "it is a folder")),
        Ok(status) if status.is_file() => File::open(path)
            .and_then(|file| file.take(limits::DOCUMENT).read_to_end(&mut earlier))
            .map_err(at(path))?,
        Err(_) if path.is_symlink() => return Err(occupied(path, "it is a broken link")),
        _ => 0,
    };
    if earlier.is_empty() || may_replace(&earlier) {
        return Ok(());
    }
    let cause = "a file is there that this command did not write".to_owned();
    Err(BundleError::Irreplaceable { path: path.into(), cause })
}

/// Writes one file whole or not at all, if [`check_file`] allows it or the same bytes are there.
pub fn write_file(
    path: &Path,
    bytes: &[u8],
    may_replace: &dyn Fn(&[u8]) -> bool,
) -> Result<(), BundleError> {
    check_file(path, &|earlier| earlier == bytes || may_replace(earlier))?;
    if fs::metadata(path).is_ok_and(|status| !status.is_file()) {
        // A terminal or a pipe, such as /dev/stdout.
        return fs::write(path, bytes).map_err(at(path));
    }
    let place = staging::resolve(path).map_err(at(path))?;
    let parent = place.parent().unwrap_or(&place);
    let staging = Staging::new(parent)?;
    let write = || {
        let mut file = File::create_new(staging.path())?;
        if let Ok(earlier) = fs::metadata(&place) {
            file.set_permissions(earlier.permissions())?;
        }
        file.write_all(bytes)?;
        file.sync_all()?;
        fs::rename(staging.path(), &place)?;
        sync(parent)
    };
    write().map_err(at(path))
}
