//! The auditor's own copies of withheld files, and of inputs by reference.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use arbiter_artifacts::manifest::Manifest;
use arbiter_bundle::{Member, withheld};

use crate::report::Report;
use crate::{AuditError, Options};

/// The copies, by their names in the bundle. They have not been hashed.
pub(crate) fn copies(
    manifest: &Manifest,
    options: &Options,
    withheld: &BTreeSet<String>,
    report: &mut Report,
) -> Result<BTreeMap<String, Member>, AuditError> {
    let mut copies = BTreeMap::new();
    for (name, path) in &options.supplied {
        let mut files =
            withheld::resolve(manifest, name).map_err(|error| AuditError::call(error, None))?;
        files.retain(|file| withheld.contains(file));
        if files.is_empty() {
            report.note(format!("`{name}` is not withheld, so your copy was not used"));
            continue;
        }
        let top = folder_of(manifest, name, &files[0]);
        if !path.is_dir() && files.len() > 1 {
            let message = format!(
                "`{name}` is {} files, and {} is not a folder",
                files.len(),
                path.display()
            );
            let hint = format!("supply each by its own name, such as `{}`", files[0]);
            return Err(AuditError::call(message, hint));
        }
        for file in files {
            let inner = file.strip_prefix(&top).filter(|_| path.is_dir());
            let copy = inner.map_or(path.clone(), |inner| path.join(inner));
            let found = fs::canonicalize(&copy)
                .map_err(|error| AuditError::call(format!("{}: {error}", copy.display()), None))?;
            copies.insert(file, Member::on_disk(found));
        }
    }
    let mut fetched = BTreeMap::new();
    for (file, input) in manifest.referenced_files() {
        let is_wanted = withheld.contains(&file) && !copies.contains_key(&file);
        let Some(fetch) = options.fetch.as_ref().filter(|_| is_wanted) else { continue };
        let (Some(address), Some(artifact)) =
            (manifest.references.get(input), manifest.inputs.get(input))
        else {
            continue;
        };
        if !fetched.contains_key(input) {
            fetched.insert(input, fetch(address, artifact)?);
        }
        let mut copy = fetched[input].clone();
        copy.extend(file.split('/').skip(2));
        copies.insert(file, Member::on_disk(copy));
    }
    // Withholding a file withholds its copies, so supplying it supplies them.
    let files: BTreeMap<_, _> = manifest.files().filter(|(it, _)| withheld.contains(it)).collect();
    let by_digest =
        copies.iter().filter_map(|(name, copy)| Some((files.get(name)?.digest, copy.clone())));
    let by_digest: BTreeMap<_, _> = by_digest.collect();
    for (name, file) in files {
        if let Some(copy) = by_digest.get(&file.digest) {
            copies.entry(name).or_insert_with(|| copy.clone());
        }
    }
    Ok(copies)
}

/// The place, with its slash, that a supplied folder stands for: `name` if that is a place, and
/// otherwise the input or output that `file` lies in.
fn folder_of(manifest: &Manifest, name: &str, file: &str) -> String {
    let places = [name.trim_end_matches('/').to_owned()].into_iter();
    let mut places =
        places.chain(manifest.artifacts().map(|(place, _)| place)).map(|place| place + "/");
    places.find(|place| file.starts_with(place)).unwrap_or_default()
}
