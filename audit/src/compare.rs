//! How a rerun's output differs from the recorded one, where its kind has no comparison of its own.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use arbiter_artifacts::checkpoint::Checkpoint;
use arbiter_artifacts::manifest::{Manifest, Output};
use arbiter_artifacts::table::{self, Difference};
use arbiter_artifacts::{Artifact, Digest, Entry, Form, Listing, PortType};
use arbiter_stage::{Amendment, Comparison};
use serde_json::json;

use crate::report::some_of;

/// How the file or folder at `made` differs from `recorded`; nothing if it is the same.
pub(crate) fn bytes(recorded: &Artifact, manifest: &Manifest, made: &Path) -> Option<String> {
    let mut listing = Listing::default();
    let entry = match describe(made, "", &mut listing) {
        Ok(entry) => entry,
        Err(error) => return Some(format!("the rerun's output cannot be read: {error}")),
    };
    match (entry, manifest.folders.get(&recorded.digest).filter(|_| recorded.form == Form::Folder))
    {
        (Entry::File(file), None) if file == *recorded => None,
        (Entry::File(file), None) if file.digest == recorded.digest => {
            Some("only one of them is executable".to_owned())
        }
        (Entry::File(file), None) => Some(format!(
            "the bundle has the digest {}, and the rerun {}",
            recorded.digest.short(),
            file.digest.short()
        )),
        (Entry::Folder, Some(recorded)) => {
            let names: BTreeSet<&String> = recorded.0.keys().chain(listing.0.keys()).collect();
            let unlike = some_of(
                names.into_iter().filter(|name| recorded.0.get(*name) != listing.0.get(*name)),
            );
            (!unlike.is_empty()).then(|| format!("the folders differ in {unlike}"))
        }
        _ => Some("only one of them is a folder".to_owned()),
    }
}

/// What is at `path`. All that lies below it is added to `listing`, after `prefix`.
fn describe(path: &Path, prefix: &str, listing: &mut Listing) -> io::Result<Entry> {
    let status = fs::symlink_metadata(path)?;
    if status.is_symlink() {
        Ok(Entry::Link(fs::read_link(path)?.to_string_lossy().into_owned()))
    } else if status.is_dir() {
        for inner in fs::read_dir(path)? {
            let inner = inner?;
            let name = format!("{prefix}{}", inner.file_name().to_string_lossy());
            let entry = describe(&inner.path(), &format!("{name}/"), listing)?;
            listing.0.insert(name, entry);
        }
        Ok(Entry::Folder)
    } else if status.is_file() {
        let (digest, size) = Digest::of_file(path)?;
        let form =
            if status.permissions().mode() & 0o100 == 0 { Form::File } else { Form::Executable };
        Ok(Entry::File(Artifact { digest, size, form }))
    } else {
        Err(io::Error::other("it holds something that is not a regular file"))
    }
}

/// Compares the values in two files exactly; nothing if they are not of a format that has values.
pub(crate) fn values(output: &Output, recorded: &Path, made: &Path) -> Option<Comparison> {
    let difference = if output.file.ends_with(".parquet") {
        tables(recorded, made)
    } else if output.port_type == PortType::Checkpoint {
        checkpoints(recorded, made)
    } else {
        return None;
    };
    Some(difference.unwrap_or_else(Some).map_or(Comparison::SameValues, Comparison::Differs))
}

/// Takes out of a rerun's checkpoint the header fields that the recorded revision did not have.
/// Where that fails, the comparison that follows finds the headers unlike.
pub(crate) fn drop_new_header_fields(made: &Path, amendments: &[Amendment]) -> Option<()> {
    for amendment in amendments {
        let Amendment::NewHeaderField(pointer) = amendment else { continue };
        let mut checkpoint = Checkpoint::read(made).ok()?;
        let (mut header, (parent, field)) = (json!(checkpoint.header), pointer.rsplit_once('/')?);
        header.pointer_mut(parent)?.as_object_mut()?.remove(field);
        checkpoint.header = serde_json::from_value(header).ok()?;
        checkpoint.write(made).ok()?;
    }
    Some(())
}

fn tables(recorded: &Path, made: &Path) -> Result<Option<String>, String> {
    Ok(match table::compare(recorded, made, 0.0).map_err(|error| error.to_string())? {
        Difference::None => None,
        Difference::Within(how) | Difference::Beyond(how) => Some(how),
    })
}

fn checkpoints(recorded: &Path, made: &Path) -> Result<Option<String>, String> {
    let [recorded, made] =
        [recorded, made].map(|path| Checkpoint::read(path).map_err(|error| error.to_string()));
    let (recorded, made) = (recorded?, made?);
    if recorded.header != made.header {
        return Ok(Some("their headers differ".to_owned()));
    }
    let names: BTreeSet<&String> = recorded.tensors.keys().chain(made.tensors.keys()).collect();
    let unlike = some_of(
        names.into_iter().filter(|name| recorded.tensors.get(*name) != made.tensors.get(*name)),
    );
    Ok((!unlike.is_empty()).then(|| format!("they differ in the tensors {unlike}")))
}
