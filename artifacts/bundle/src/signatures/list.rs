//! The list of digests that a signer vouches for, in the form of `B3SUMS`.
//!
//! `B3SUMS` itself changes when files are withheld, so each signer keeps a copy of their own.

use std::io;

use crate::names::{
    DOCUMENTS, ENVIRONMENT, MANIFEST, SIGNATURES, SUMS, TIMESTAMP, WITHHELD, is_litter,
};
use crate::sums::{self, Sums};
use crate::{Contents, Member, withheld};

pub(super) const LIST_ENDING: &str = ".sums";

/// The list of the bundle's files, and of the signer's `own` files beside it.
pub(super) fn of(contents: &Contents, own: &[(String, Vec<u8>)]) -> io::Result<Vec<u8>> {
    let mut list = Sums::new();
    for (name, member) in contents.members().filter(|(name, _)| sums::covers(name)) {
        let digest = match member.expected {
            Some(expected) => expected.digest,
            None => member.digest()?.0,
        };
        list.insert(name.to_owned(), digest);
    }
    for (name, bytes) in own {
        list.insert(name.clone(), arbiter_artifacts::Digest::of(bytes));
    }
    Ok(sums::lines(list.iter()))
}

/// Fails unless the bundle is the one in `list`, but for files withheld since. The manifest binds
/// the inputs and outputs, so only documents are compared, and of those only the ones for which
/// `is_open` holds.
pub(super) fn check(
    list: &Sums,
    contents: &Contents,
    is_open: &dyn Fn(&str) -> bool,
) -> Result<(), String> {
    if !list.contains_key(MANIFEST) {
        return Err(format!("does not list `{MANIFEST}`"));
    }
    let documents = DOCUMENTS.into_iter().filter(|name| ![SUMS, WITHHELD].contains(name));
    let own = list.keys().map(String::as_str).filter(|name| name.starts_with(SIGNATURES));
    for name in documents.chain(own) {
        let is_optional = [ENVIRONMENT, TIMESTAMP].contains(&name) || name.starts_with(SIGNATURES);
        match (list.get(name), contents.get(name)) {
            (Some(_), None) if is_optional => {
                return Err(format!("vouches for `{name}`, which was taken out"));
            }
            // Any other file is missed by the audit itself, unless it is withheld.
            (_, None) => {}
            (_, Some(_)) if !is_open(name) => {}
            (None, Some(_)) => return Err(format!("does not list `{name}`, which was added")),
            (Some(signed), Some(member)) => {
                let read = member.digest();
                if read.map_err(|error| format!("cannot be checked: {error}"))?.0 != *signed {
                    return Err(format!("vouches for another `{name}` than this one"));
                }
            }
        }
    }
    match dropped_reference(list, contents) {
        Some(name) => Err(format!("vouches for `{name}`, which was taken out")),
        None => Ok(()),
    }
}

/// A listed input that is absent and not withheld, and that nothing else misses since a bundle may
/// hold it by reference.
fn dropped_reference(list: &Sums, contents: &Contents) -> Option<String> {
    let is_absent = |name: &String| contents.get(name).is_none();
    list.keys().find(|name| is_absent(name))?;
    let (manifest, withheld) =
        (contents.manifest()?, withheld::names(contents).unwrap_or_default());
    let mut files = manifest.referenced_files().map(|(name, _)| name);
    files.find(|name| list.contains_key(name) && is_absent(name) && !withheld.contains(name))
}

fn lists(contents: &Contents) -> impl Iterator<Item = &Member> {
    let is_list = |name: &str| name.starts_with(SIGNATURES) && name.ends_with(LIST_ENDING);
    let lists = contents.members().filter(move |(name, _)| is_list(name) && !is_litter(name));
    lists.map(|(_, member)| member)
}

/// Whether a signature covers all of the bundle's documents, so that none may be rewritten.
pub(crate) fn has_list(contents: &Contents) -> bool {
    lists(contents).next().is_some()
}

/// Whether every list describes the bundle. This does not check who signed them.
pub(crate) fn lists_hold(contents: &Contents) -> bool {
    lists(contents).all(|member| {
        let list = member.read().ok().and_then(|bytes| sums::parse(&bytes).ok());
        list.is_some_and(|list| check(&list, contents, &|_| true).is_ok())
    })
}
