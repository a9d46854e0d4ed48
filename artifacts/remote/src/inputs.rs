//! A plan's inputs by address. Each is downloaded once, and then known by its digest.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use arbiter_artifacts::{Artifact, Digest, Form};
use arbiter_store::{Batch, Download, Downloader, RemoteError, Store};

use crate::address::{Address, Pin, Target};
use crate::cache::Cache;
use crate::client::Client;
use crate::fault::{Fault, wrong_call};
use crate::place::Place;
use crate::transfer::{Transfer, claim, hold_to};

/// Downloads inputs into a store.
pub struct Downloads {
    client: Arc<Client>,
    cache: Option<Arc<Cache>>,
    /// If unpinned inputs are to be refreshed: the addresses that have been.
    refreshed: Option<Mutex<BTreeSet<Digest>>>,
}

impl Downloads {
    /// A file whose digest is known is looked for in `cache` first. With `refresh`, each address
    /// without a pin is asked once whether its file has changed.
    pub fn new(client: Arc<Client>, cache: Option<Arc<Cache>>, refresh: bool) -> Self {
        Self { client, cache, refreshed: refresh.then(Mutex::default) }
    }

    fn is_due(&self, address: &Address) -> bool {
        self.refreshed.as_ref().filter(|_| address.pin.is_none()).is_some_and(|done| {
            done.lock().unwrap_or_else(PoisonError::into_inner).insert(address.identity())
        })
    }

    fn find(
        &self,
        store: &Store,
        address: &Address,
        locked: Option<&Artifact>,
    ) -> Result<Option<Artifact>, Fault> {
        let locked = locked.filter(|locked| address.pin.is_none() && locked.form == Form::File);
        if let Some(locked) = locked
            && (holds(store, locked)
                || self.borrow(store, locked.digest, Some(locked.size))?.is_some())
        {
            return Ok(Some(*locked));
        }
        let (name, is_due) = (address.identity(), self.is_due(address));
        let noted =
            || store.download(name).map(|it| it.artifact).filter(|it| !is_due && holds(store, it));
        if let Some(artifact) = noted() {
            return Ok(Some(artifact));
        }
        if !store.is_writable() {
            return Ok(recognise(store, address));
        }
        let (partial, _lock) = claim(&self.client, store, name, &address.to_string())?;
        if let Some(artifact) = noted() {
            return Ok(Some(artifact));
        }
        let earlier = store.download(name);
        let known = match address.pin {
            Some(Pin::Blake3(digest)) => Some(digest),
            _ => earlier.as_ref().filter(|_| !is_due).map(|earlier| earlier.artifact.digest),
        };
        let nearby = match (recognise(store, address), known) {
            (None, Some(digest)) => self.borrow(store, digest, None)?,
            (recognised, _) => recognised,
        };
        let (download, mut batch) = match nearby {
            Some(artifact) => (Download { artifact, validator: None }, Batch::default()),
            None => self.download(store, address, &partial, earlier.as_ref())?,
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

    /// The file with this digest, if the remote cache has it. The address remains if that fails.
    fn borrow(
        &self,
        store: &Store,
        digest: Digest,
        size: Option<u64>,
    ) -> Result<Option<Artifact>, Fault> {
        let cache = self.cache.as_ref().filter(|_| store.is_writable());
        match cache.map(|cache| cache.fetch_large(store, digest, size)) {
            Some(Err(fault @ Fault::Here(RemoteError::Interrupted | RemoteError::Store(_)))) => {
                Err(fault)
            }
            other => Ok(other.and_then(Result::ok)),
        }
    }

    fn download(
        &self,
        store: &Store,
        address: &Address,
        partial: &std::path::Path,
        earlier: Option<&Download>,
    ) -> Result<(Download, Batch), Fault> {
        let (client, is_pinned) = (&*self.client, address.pin.is_some());
        client.permits(address)?;
        let from = Place::of(client, address, is_pinned)?;
        if let Some(earlier) =
            earlier.filter(|it| it.validator.is_some() && holds(store, &it.artifact))
        {
            let now = client.persist(|_| from.open(client, None))?;
            if now.validator == earlier.validator && now.total == Some(earlier.artifact.size) {
                return Ok((earlier.clone(), Batch::default()));
            }
        }
        client.watch.notice(&format!("downloading {address}"));
        let meter = client.watch.begin(address.to_string().rsplit('/').next().unwrap_or_default());
        let version_file = partial.with_extension("version");
        let transfer = Transfer {
            client,
            from: &from,
            to: partial,
            most: u64::MAX,
            version_file: Some(&version_file),
            is_pinned,
            meter: &*meter,
        };
        transfer.run(|validator| {
            hold_to(address.pin, partial)?;
            let mut batch = Batch::default();
            Ok((Download { artifact: store.adopt(partial, &mut batch)?, validator }, batch))
        })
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
                format!("{address} is a folder, and an address names one file"),
                None,
            ));
        }
        self.find(store, &address, locked)
            .map_err(|fault| fault.doing(&format!("download {address}")))
    }
}

fn holds(store: &Store, artifact: &Artifact) -> bool {
    matches!(store.holds(artifact), Ok(true))
}

/// A pinned file that the store has under another name, or from before it was pinned.
fn recognise(store: &Store, address: &Address) -> Option<Artifact> {
    let digest = match address.pin? {
        Pin::Blake3(digest) => digest,
        Pin::Sha256(_) => {
            store.download(Address { pin: None, ..address.clone() }.identity())?.artifact.digest
        }
    };
    let path = store.object_path(digest);
    hold_to(address.pin, &path).ok()?;
    let size = path.metadata().ok()?.len();
    Some(Artifact { digest, size, form: Form::File })
}
