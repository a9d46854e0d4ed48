//! One repository on the Hugging Face Hub: its commits, its files and where they are served.
//! The requests and the variables are those of `huggingface_hub`.

use std::fs;
use std::path::PathBuf;

use arbiter_artifacts::{is_commit, is_safe_relative_path};
use arbiter_bundle::limits::{DOCUMENT, ENTRIES};
use arbiter_store::RemoteError;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::address::HubAddress;
use crate::client::Client;
use crate::fault::{Fault, wrong_call};
use crate::pin::{Pin, from_hex};
use crate::substitute::Substitute;
use crate::web::Resource;

const ENDPOINT: &str = "https://huggingface.co";

/// A file or a folder, as the Hub lists it.
#[derive(Deserialize)]
pub(crate) struct Entry {
    #[serde(rename = "type")]
    sort: String,
    /// From the top of the repository.
    pub path: String,
    #[serde(default)]
    pub size: u64,
    #[serde(default)]
    oid: String,
    lfs: Option<Lfs>,
}

#[derive(Deserialize)]
struct Lfs {
    oid: String,
}

impl Entry {
    fn is_file(&self) -> bool {
        self.sort == "file"
    }

    /// The digest that the commit gives the file. A gated repository hides those of its large
    /// files from whoever may not read them.
    pub fn pin(&self) -> Option<Pin> {
        match &self.lfs {
            Some(lfs) => from_hex(&lfs.oid).map(Pin::Sha256),
            None => from_hex(&self.oid).map(Pin::GitBlob),
        }
    }
}

/// What an address names.
pub(crate) enum Named {
    File(Entry),
    /// All the files below it.
    Folder(Vec<Entry>),
}

pub(crate) struct Repository<'a> {
    client: &'a Client,
    pub address: &'a HubAddress,
    endpoint: Resource,
}

impl<'a> Repository<'a> {
    /// Reads the settings. This makes no request.
    pub fn new(client: &'a Client, address: &'a HubAddress) -> Result<Self, RemoteError> {
        if let Some(name) =
            ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"].into_iter().find(|it| client.is_set(it))
        {
            let message = format!("{address} is on Hugging Face, and {name} is set");
            return Err(wrong_call(message, Some("unset that variable")));
        }
        let url = Url::parse(client.variable("HF_ENDPOINT").unwrap_or(ENDPOINT)).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| wrong_call("HF_ENDPOINT is no https:// address", None))?;
        client.permits_url(&url, false)?;
        let token = token(client)?.map(|token| (url.origin(), token));
        Ok(Self { client, address, endpoint: Resource { url, is_pinned: false, token } })
    }

    /// The commit that the address's revision stands for now.
    pub fn commit(&self) -> Result<String, Fault> {
        #[derive(Deserialize)]
        struct Info {
            sha: String,
        }
        if self.address.is_fixed() {
            return Ok(self.address.revision.to_ascii_lowercase());
        }
        let (Info { sha }, _) = self.ask(&self.api(["revision", &self.address.revision]))?;
        Some(sha).filter(|sha| is_commit(sha)).ok_or_else(unexpected)
    }

    /// What the address names at `commit`.
    pub fn find(&self, commit: &str) -> Result<Named, Fault> {
        let path = self.address.path.as_str();
        if !path.is_empty() {
            let parent = path.rsplit_once('/').unwrap_or_default().0;
            match self.list(commit, parent, false)?.into_iter().find(|it| it.path == path) {
                Some(entry) if entry.is_file() => return Ok(Named::File(entry)),
                Some(_) => {}
                None => {
                    return Err(Fault::Missing("that commit has no such file or folder".into()));
                }
            }
        }
        let mut files = self.list(commit, path, true)?;
        files.retain(Entry::is_file);
        Ok(Named::Folder(files))
    }

    /// Where a file of a revision is served.
    pub fn file(&self, revision: &str, path: &str, is_pinned: bool) -> Resource {
        let segments = self.address.segments().chain(["resolve", revision]);
        let path = path.split('/').filter(|it| !it.is_empty());
        Resource { is_pinned, ..self.endpoint.join(segments.chain(path)) }
    }

    /// Where `huggingface_hub` keeps the file with this digest, if it has downloaded it.
    pub fn local_copy(&self, pin: Pin) -> Option<PathBuf> {
        let named = ["HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"].map(|it| self.client.path(it));
        let cache =
            named.into_iter().flatten().next().or_else(|| Some(home(self.client)?.join("hub")))?;
        let HubAddress { repo_type, owner, name, .. } = self.address;
        Some(cache.join(format!("{repo_type}--{owner}--{name}/blobs/{}", pin.hex())))
    }

    /// The same fault, with what to do about a refusal. The Hub answers 401 for a repository that
    /// does not exist too.
    pub fn explain(&self, fault: Fault) -> Fault {
        let hint = match self.endpoint.token {
            Some(_) => {
                "check the name, and that your token may read it; a gated one needs its terms accepted"
            }
            None => {
                "check the name, with datasets/ before a dataset's; a private or gated one needs HF_TOKEN"
            }
        };
        match fault {
            Fault::Denied(cause, _) => Fault::Denied(cause, Some(hint)),
            other => other,
        }
    }

    fn api<const N: usize>(&self, rest: [&str; N]) -> Resource {
        let HubAddress { repo_type, owner, name, .. } = self.address;
        let segments = ["api", *repo_type, owner.as_str(), name.as_str()].into_iter().chain(rest);
        self.endpoint.join(segments.filter(|it| !it.is_empty()))
    }

    fn ask<T: DeserializeOwned>(&self, page: &Resource) -> Result<(T, Option<Resource>), Fault> {
        let (bytes, next) = page.page(self.client, DOCUMENT).map_err(|it| self.explain(it))?;
        let unreadable = |_| Substitute::of(&bytes).map_or_else(unexpected, Fault::Substitute);
        Ok((serde_json::from_slice(&bytes).map_err(unreadable)?, next))
    }

    fn list(&self, commit: &str, folder: &str, is_recursive: bool) -> Result<Vec<Entry>, Fault> {
        let mut first = self.api(["tree", commit, folder]);
        first.url.set_query(Some(&format!("recursive={is_recursive}&expand=false")));
        let (mut entries, mut page) = (Vec::<Entry>::new(), Some(first));
        while let Some(this) = page {
            let (listed, next): (Vec<Entry>, _) = self.ask(&this)?;
            page = next.filter(|next| !listed.is_empty() && next.url != this.url);
            entries.extend(listed);
            if entries.len() > ENTRIES {
                let cause = format!("it is past the limit of {ENTRIES} files");
                return Err(Fault::Lasting(cause, Some("name a folder or a file in it")));
            }
        }
        let inside = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let is_sound = |it: &Entry| it.path.starts_with(&inside) && is_safe_relative_path(&it.path);
        if is_recursive && !entries.iter().all(is_sound) {
            return Err(Fault::Lasting("it holds a name that is not portable".to_owned(), None));
        }
        Ok(entries)
    }
}

fn unexpected() -> Fault {
    let cause = "the server's answer is not that of a Hugging Face hub".to_owned();
    Fault::Lasting(cause, Some("check HF_ENDPOINT"))
}

fn home(client: &Client) -> Option<PathBuf> {
    let caches =
        client.path("XDG_CACHE_HOME").or_else(|| Some(client.path("HOME")?.join(".cache")));
    client.path("HF_HOME").or_else(|| Some(caches?.join("huggingface")))
}

/// The token in the variables, or else the one that `hf auth login` has saved.
fn token(client: &Client) -> Result<Option<String>, RemoteError> {
    if client.is_set("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
        return Ok(None);
    }
    let given = client.variable("HF_TOKEN").or(client.variable("HUGGING_FACE_HUB_TOKEN"));
    let saved = || {
        let path = client.path("HF_TOKEN_PATH").or_else(|| Some(home(client)?.join("token")))?;
        Some(fs::read_to_string(path).ok()?.trim_start_matches('\u{feff}').trim().to_owned())
    };
    match given.map(str::to_owned).or_else(saved).filter(|token| !token.is_empty()) {
        Some(token) if !token.chars().all(|c| c.is_ascii_graphic()) => Err(wrong_call(
            "the Hugging Face token holds a space or a foreign character",
            Some("check HF_TOKEN, or log in again with `hf auth login`"),
        )),
        token => Ok(token),
    }
}
