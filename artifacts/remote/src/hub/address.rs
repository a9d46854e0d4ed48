//! `hf://[TYPE/]OWNER/REPO[@REVISION][/PATH]`, as `huggingface_hub` reads it.

use std::fmt;

use arbiter_artifacts::{is_commit, is_safe_relative_path};
use arbiter_store::RemoteError;
use percent_encoding::percent_decode_str;

use crate::fault::wrong_call;

const MODELS: &str = "models";
const TYPES: [&str; 4] = [MODELS, "datasets", "spaces", "kernels"];

/// A repository on the Hugging Face Hub, or a folder or a file in it.
#[derive(Clone)]
pub(crate) struct HubAddress {
    /// `models`, `datasets` and so on.
    pub repo_type: &'static str,
    pub owner: String,
    pub name: String,
    /// A commit, a branch or a tag.
    pub revision: String,
    /// Empty for the whole repository.
    pub path: String,
}

impl HubAddress {
    /// Reads what follows `hf://`.
    pub fn parse(text: &str) -> Result<Self, RemoteError> {
        let hint = "write hf://OWNER/REPO@REVISION or hf://datasets/OWNER/REPO@REVISION, \
                    and then /PATH for one file or folder";
        let malformed = |cause: &str| wrong_call(format!("the URL {cause}"), Some(hint));
        let text = text.trim_matches('/');
        let (first, rest) = text.split_once('/').unwrap_or((text, ""));
        if first == "buckets" {
            return Err(malformed("names a Hugging Face bucket, which has no commits"));
        }
        let (repo_type, text) =
            TYPES.into_iter().find(|it| *it == first).map_or((MODELS, text), |it| (it, rest));
        let (owner, rest) = text.split_once('/').unwrap_or((text, ""));
        let (name, rest) = rest.split_at(rest.find(['@', '/']).unwrap_or(rest.len()));
        if !is_name(owner) || !is_name(name) {
            return Err(malformed("names no OWNER/REPO"));
        }
        let (revision, path) = match rest.strip_prefix('@') {
            Some(rest) => split_revision(rest),
            None => ("main", rest.trim_start_matches('/')),
        };
        let revision = percent_decode_str(revision).decode_utf8_lossy().into_owned();
        if !is_safe_relative_path(&revision) {
            return Err(malformed("has no revision after its `@`"));
        }
        if !path.is_empty() && !is_safe_relative_path(path) {
            return Err(malformed("has a path with an empty part, `.` or `..`"));
        }
        let (owner, name, path) = (owner.to_owned(), name.to_owned(), path.to_owned());
        Ok(Self { repo_type, owner, name, revision, path })
    }

    /// Whether it names a whole commit id, and so can never give other files.
    pub fn is_fixed(&self) -> bool {
        is_commit(&self.revision)
    }

    /// The segments that lead to the repository in the addresses of its files.
    pub fn segments(&self) -> impl Iterator<Item = &str> {
        let repo_type = Some(self.repo_type).filter(|it| *it != MODELS);
        repo_type.into_iter().chain([self.owner.as_str(), self.name.as_str()])
    }
}

impl fmt::Display for HubAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let repository = Vec::from_iter(self.segments()).join("/");
        let revision = self.revision.replace('/', "%2F");
        let slash = if self.path.is_empty() { "" } else { "/" };
        write!(f, "hf://{repository}@{revision}{slash}{}", self.path)
    }
}

fn is_name(text: &str) -> bool {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    text.len() <= 96
        && text.starts_with(is_word)
        && text.chars().all(|c| is_word(c) || c == '-' || c == '.')
}

/// A revision ends at its first slash, unless it is a pull request's or a conversion's.
fn split_revision(text: &str) -> (&str, &str) {
    let has_slashes = ["refs/pr/", "refs/convert/"].iter().any(|it| text.starts_with(it));
    match text.match_indices('/').nth(if has_slashes { 2 } else { 0 }) {
        Some((end, _)) => (&text[..end], &text[end + 1..]),
        None => (text, ""),
    }
}
