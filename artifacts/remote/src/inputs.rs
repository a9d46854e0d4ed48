//! A plan's inputs by address. Each is downloaded once, and then known by its digest.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use arbiter_artifacts::{Artifact, Digest, Form, lock};
use arbiter_bundle::limits::DOCUMENT;
use arbiter_store::{Access, Batch, Download, Downloader, RemoteError, Store};

use crate::address::{Address, Target};
use crate::cache::{Cache, Moved};
use crate::client::Client;
use crate::fault::{Fault, at, wrong_call};
use crate::hub::address::HubAddress;
use crate::hub::repository::Repository;
use crate::pin::Pin;
use crate::place::Place;
use crate::substitute::Substitute;
use crate::transfer::{Transfer, claim};

/// Downloads inputs into a store.
pub struct Downloads {
    client: Arc<Client>,
    cache: Option<Arc<Cache>>,
    refresh: bool,
    /// The addresses that have been asked for before.
    seen: Mutex<BTreeSet<Digest>>,
}

impl Downloads {
    /// A file whose digest is known is looked for in `cache` first. With `refresh`, each address
    /// without a pin is asked once whether its file has changed.
    pub fn new(client: Arc<Client>, cache: Option<Arc<Cache>>, refresh: bool) -> Self {
        Self { client, cache, refresh, seen: Mutex::default() }
    }

    fn find(
        &self,
        store: &Store,
        address: &Address,
        locked: Option<&Artifact>,
    ) -> Result<Option<Artifact>, Fault> {
        let is_hub = matches!(address.target, Target::Hub(_));
        let may_be_its =
            |it: &&Artifact| it.form == Form::File || is_hub && it.form == Form::Folder;
        if let Some(locked) = locked.filter(may_be_its).filter(|_| address.pin.is_none())
            && (holds(store, locked) || self.borrow(store, address, locked.digest)?.is_some())
        {
            return Ok(Some(*locked));
        }
        let name = address.identity();
        let is_first = lock(&self.seen).insert(name);
        let is_due = self.refresh && is_first && !address.is_fixed();
        let earlier = || store.download(name).filter(|it| !was_taken_in(store, address, it));
        let held = || earlier().filter(|it| !is_due && holds(store, &it.artifact));
        if let Some(download) = held() {
            if is_first && !address.is_fixed() {
                self.client.watch.notice(&reminder(address, &download));
            }
            return Ok(Some(download.artifact));
        }
        if !store.is_writable() {
            return Ok(recognise(store, address));
        }
        let (partial, _lock) = claim(&self.client, store, name, &address.to_string())?;
        if let Some(download) = held() {
            return Ok(Some(download.artifact));
        }
        let earlier = earlier();
        let known = match address.pin {
            Some(Pin::Blake3(digest)) => Some(digest),
            _ => earlier.as_ref().filter(|_| !is_due).map(|earlier| earlier.artifact.digest),
        };
        let nearby = match (recognise(store, address), known) {
            (None, Some(digest)) => self.borrow(store, address, digest)?,
            (recognised, _) => recognised,
        };
        let (download, mut batch) = match (nearby, &address.target) {
            (Some(artifact), _) => {
                (earlier.clone().unwrap_or(Download::new(artifact, None)), Batch::default())
            }
            (None, Target::Hub(hub)) => {
                (self.ask_hub(store, hub, address.pin, earlier.as_ref())?, Batch::default())
            }
            (None, _) => {
                let pinned = locked.filter(|it| address.pin == Some(Pin::Blake3(it.digest)));
                let most = pinned.map_or(u64::MAX, |it| it.size.max(1 << 20));
                self.download(store, address, &partial, most, earlier.as_ref())?
            }
        };
        let (old, new) = (earlier.map(|earlier| earlier.artifact.digest), download.artifact.digest);
        match old.map(|old| (old.short(), new.short())) {
            Some((old, new)) if old != new && !is_due => {
                let cause =
                    format!("it gave {old} before, which the store has lost, and now gives {new}");
                return Err(Fault::Lasting(cause, Some("--refresh accepts the new file")));
            }
            Some((old, new)) if old != new => {
                self.client.watch.notice(&format!("{address} has changed: {old} -> {new}"));
            }
            Some(_) if is_due => self.client.watch.notice(&format!("{address} has not changed")),
            _ => {}
        }
        store.note_download(name, &download, &mut batch)?;
        store.commit(batch)?;
        Ok(Some(download.artifact))
    }

    /// The input with this digest, if the remote cache has it. The address remains if that fails.
    fn borrow(
        &self,
        store: &Store,
        address: &Address,
        digest: Digest,
    ) -> Result<Option<Artifact>, Fault> {
        let Some(cache) = self.cache.as_ref().filter(|_| store.is_writable()) else {
            return Ok(None);
        };
        let fetch = || {
            let artifact = in_its_form(store, address, cache.fetch_large(store, digest, None)?);
            cache.fetch_objects(store, &store.lacking([&artifact])?, &mut Moved::default())?;
            Ok(artifact)
        };
        match fetch() {
            Err(fault @ Fault::Here(RemoteError::Interrupted | RemoteError::Store(_))) => {
                Err(fault)
            }
            other => Ok(other.ok().filter(|artifact| holds(store, artifact))),
        }
    }

    fn download(
        &self,
        store: &Store,
        address: &Address,
        partial: &Path,
        most: u64,
        earlier: Option<&Download>,
    ) -> Result<(Download, Batch), Fault> {
        let (client, pin) = (&*self.client, address.pin);
        let from = &Place::of(client, address, pin.is_some())?;
        if let Some(Download { artifact, validator, .. }) =
            earlier.filter(|it| it.validator.is_some() && holds(store, &it.artifact))
        {
            let now = client.persist(|_| from.open(client, None))?;
            if now.validator == *validator
                && (now.total == Some(artifact.size) || now.encoding.is_some())
            {
                return Ok((Download::new(*artifact, now.validator), Batch::default()));
            }
        }
        let name = address.to_string();
        let (meter, version_file) = (self.begin(&name), partial.with_extension("version"));
        let (to, version_file, meter) = (partial, Some(version_file.as_path()), &*meter);
        Transfer { client, from, to, most, version_file, pin, meter }.run(|validator| {
            match (pin, Substitute::at(partial).map_err(at(partial))?) {
                (Some(pin), _) => pin.check(partial)?,
                (None, Some(found)) if !found.suits(&name) => return Err(Fault::Substitute(found)),
                (None, _) => {}
            }
            let mut batch = Batch::default();
            Ok((Download::new(store.adopt(partial, &mut batch)?, validator), batch))
        })
    }

    /// The validator of such a download is its commit.
    fn ask_hub(
        &self,
        store: &Store,
        address: &HubAddress,
        pin: Option<Pin>,
        earlier: Option<&Download>,
    ) -> Result<Download, Fault> {
        let repository = Repository::new(&self.client, address)?;
        let commit = repository.commit()?;
        let is_same = |it: &&Download| it.validator.as_ref() == Some(&commit);
        let artifact = match earlier.filter(is_same).filter(|it| holds(store, &it.artifact)) {
            Some(earlier) => earlier.artifact,
            None => {
                let meter = self.begin(&address.to_string());
                crate::hub::download::download(&self.client, &repository, &commit, store, &*meter)?
            }
        };
        match (pin, artifact.form) {
            (Some(pin @ Pin::Blake3(digest)), _) if digest != artifact.digest => {
                return Err(pin.mismatch(Pin::Blake3(artifact.digest)));
            }
            (Some(Pin::Sha256(_)), Form::Folder) => {
                let cause = format!("it is a folder, whose only pin is blake3 {}", artifact.digest);
                return Err(Fault::Lasting(cause, None));
            }
            (Some(pin @ Pin::Sha256(_)), _) => pin.check(&store.object_path(artifact.digest))?,
            (Some(_), _) => {}
            (None, _) => self
                .client
                .watch
                .notice(&format!("{address} is commit {commit}, with blake3 {}", artifact.digest)),
        }
        Ok(Download::new(artifact, Some(commit)))
    }

    fn begin(&self, address: &str) -> crate::client::Meter<'_> {
        self.client.watch.notice(&format!("downloading {address}"));
        self.client.watch.begin(address.rsplit('/').next().unwrap_or_default())
    }
}

impl Downloader for Downloads {
    fn obtain(
        &self,
        store: &Store,
        address: &str,
        locked: Option<&Artifact>,
    ) -> Result<Option<Artifact>, RemoteError> {
        let address = Address::parse(address)?;
        if matches!(&address.target, Target::S3 { key, .. } if key.is_empty() || key.ends_with('/'))
        {
            return Err(wrong_call(
                format!("{address} is a folder, and a URL names one file"),
                None,
            ));
        }
        self.find(store, &address, locked)
            .map_err(|fault| fault.doing(&format!("download {address}")))
    }

    fn commit(&self, store: &Store, address: &str, input: &Artifact) -> Option<String> {
        let address = Address::parse(address).ok()?;
        if !matches!(&address.target, Target::Hub(hub) if !hub.is_fixed()) {
            return None;
        }
        // It may have been downloaded before it was pinned.
        let names = [address.identity(), Address { pin: None, ..address }.identity()];
        let notes = names.into_iter().filter_map(|name| store.download(name));
        notes.filter(|note| note.artifact == *input).find_map(|note| note.validator)
    }
}

/// Downloads an input that a bundle holds by reference into the empty folder `scratch`, and gives its
/// path. It fails unless `address` serves exactly `input`.
pub fn download_reference(
    client: Arc<Client>,
    address: &str,
    input: &Artifact,
    scratch: &Path,
) -> Result<PathBuf, RemoteError> {
    let store = Store::open(&scratch.join("store"), Access::Write, &|| {})?;
    let pinned = format!("{address}#blake3={}", input.digest);
    Downloads::new(client, None, false).obtain(&store, &pinned, Some(input))?;
    let path = scratch.join("input");
    Ok(store.copy_out(input, &path).map(|()| path)?)
}

fn holds(store: &Store, artifact: &Artifact) -> bool {
    matches!(store.holds(artifact), Ok(true))
}

/// Whether the note is of an earlier release, which took a page or a pointer for the file.
fn was_taken_in(store: &Store, address: &Address, download: &Download) -> bool {
    let found = || Substitute::at(&store.object_path(download.artifact.digest)).ok().flatten();
    download.time.is_none()
        && address.pin.is_none()
        && found().is_some_and(|found| !found.suits(&address.to_string()))
}

/// Says how old the copy is that stands in for an address whose file may have changed since.
fn reminder(address: &Address, download: &Download) -> String {
    let age = download.age().map(|age| age.as_secs());
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute")].into_iter();
    let when = match age.map(|age| units.map(|it| (age / it.0, it.1)).find(|it| it.0 > 0)) {
        None => "by an earlier release".to_owned(),
        Some(None) => "less than a minute ago".to_owned(),
        Some(Some((1, unit))) => format!("1 {unit} ago"),
        Some(Some((count, unit))) => format!("{count} {unit}s ago"),
    };
    let copy = match (&address.target, &download.validator) {
        (Target::Hub(_), Some(commit)) => format!("commit {commit}"),
        _ => "the copy".to_owned(),
    };
    format!("{address} has no pin; using {copy} downloaded {when} (--refresh asks for a newer one)")
}

/// A pinned input that the store has under another name, or from before it was pinned.
fn recognise(store: &Store, address: &Address) -> Option<Artifact> {
    let pin = address.pin?;
    let digest = match pin {
        Pin::Blake3(digest) => digest,
        _ => store.download(Address { pin: None, ..address.clone() }.identity())?.artifact.digest,
    };
    let path = store.object_path(digest);
    pin.check(&path).ok()?;
    let object = Artifact { digest, size: path.metadata().ok()?.len(), form: Form::File };
    Some(in_its_form(store, address, object)).filter(|artifact| holds(store, artifact))
}

/// A digest does not say whether it is a folder's. Only the Hub has folders, and none is empty.
fn in_its_form(store: &Store, address: &Address, object: Artifact) -> Artifact {
    let is_folder = matches!(address.target, Target::Hub(_))
        && object.size <= DOCUMENT
        && store.listing(object.digest).is_ok_and(|listing| !listing.0.is_empty());
    if is_folder { Artifact { form: Form::Folder, ..object } } else { object }
}
