//! Which files of a run hold a secret or a credential.

use std::collections::BTreeMap;
use std::io;

use arbiter_artifacts::manifest::{COMMAND, Manifest};
use arbiter_artifacts::{Digest, Form};
use arbiter_secrets::{
    KEY_FILE_BYTES, Secrets, holds_api_key, holds_private_key, is_credential_path,
    is_credential_setting,
};
use rayon::prelude::*;
use serde_json::Value;

use crate::names::{ENVIRONMENT, LOCK, MANIFEST, PLAN, REPORT, SUMMARY};
use crate::{Contents, Member};

/// What a store has noted of the object with a digest, as `Store::secret_in` gives it.
pub type Noted<'a> = &'a (dyn Fn(Digest) -> Option<String> + Sync);

/// What each such file holds. Beside the store's notes, this searches for the values that the plan's
/// secrets have in this process: a run may be older than the notes, or come from elsewhere.
pub(super) fn holders(
    contents: &Contents,
    manifest: &Manifest,
    noted: Noted,
) -> BTreeMap<String, String> {
    let commands = manifest.nodes.iter().filter(|node| node.recipe.kind == COMMAND);
    let names = commands.filter_map(|node| node.recipe.params.get("secrets")?.as_array());
    let secrets = Secrets::of_environment(names.flatten().filter_map(|name| name.as_str()));
    // A file that cannot be read cannot be published either.
    let value_in = |member: &Member| {
        let secrets = secrets.as_ref()?;
        let found: io::Result<_> = match member.path() {
            Some(path) => secrets.find_in_file(path),
            None => member.reader().and_then(|bytes| secrets.find(bytes)),
        };
        Some(format!("the secret `{}`", found.ok()??))
    };
    let files: Vec<_> = manifest.files().filter(|(_, file)| file.size > 0).collect();
    let files = files.into_par_iter().filter_map(|(name, file)| {
        let member = contents.get(&name)?;
        let is_key = || member.read().is_ok_and(|it| holds_private_key(&it) || holds_api_key(&it));
        let is_credential = is_credential_path(&name) || file.size <= KEY_FILE_BYTES && is_key();
        let what = noted(file.digest).or_else(|| is_credential.then(|| "a credential".to_owned()));
        Some((name, what.or_else(|| value_in(member))?))
    });
    let mut holders: BTreeMap<String, String> = files.collect();
    let params = manifest.nodes.iter().flat_map(|node| &node.recipe.params);
    let param = manifest.params.iter().chain(params).find_map(|(name, it)| credential(name, it));
    holders.extend(param.map(|name| {
        let what = format!("a credential in `{name}`, which belongs in a variable under `secrets`");
        (MANIFEST.to_owned(), what)
    }));
    // The plan also has the defaults that the run overrode, and the text of its commands.
    if contents.get(PLAN).is_some_and(|plan| plan.read().is_ok_and(|it| holds_api_key(&it))) {
        let what = "a credential, which belongs in a variable under `secrets`";
        holders.insert(PLAN.to_owned(), what.to_owned());
    }
    for name in [MANIFEST, PLAN, LOCK, ENVIRONMENT, SUMMARY, REPORT] {
        holders.extend(contents.get(name).and_then(value_in).map(|what| (name.to_owned(), what)));
    }
    // A folder's object is its listing, which the manifest repeats.
    let mut folders = manifest.artifacts().filter(|(_, artifact)| artifact.form == Form::Folder);
    holders
        .extend(folders.find_map(|(_, it)| noted(it.digest)).map(|it| (MANIFEST.to_owned(), it)));
    holders
}

/// The name under which a param, or anything in it, has a credential.
fn credential<'a>(name: &'a str, value: &'a Value) -> Option<&'a str> {
    match value {
        Value::String(text) => is_credential_setting(name, text).then_some(name),
        Value::Array(items) => items.iter().find_map(|item| credential(name, item)),
        Value::Object(fields) => fields.iter().find_map(|(name, it)| credential(name, it)),
        _ => None,
    }
}
