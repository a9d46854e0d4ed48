//! A remote cache: a store's objects, records and runs under one address. This module reads it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};

use arbiter_artifacts::{Artifact, Digest, Form, Key, is_address, lock};
use arbiter_bundle::limits::DOCUMENT;
use arbiter_store::{Batch, Offer, RemoteCache, RemoteError, Store, open_sealed};
use serde::{Deserialize, Serialize};

use crate::address::{Address, Target};
use crate::aws::settings::Settings;
use crate::bucket::{PART, Stored};
use crate::client::{ABREAST, Client, each};
use crate::fault::{Fault, wrong_call};
use crate::pin::Pin;
use crate::place::Place;
use crate::transfer::{Transfer, claim};

/// The file that tells a cache from a wrong address, and what it holds.
pub(crate) const MARKER: (&str, &[u8]) = ("cache", b"Arbiter cache, layout 1\n");
/// The largest record.
const RECORD_BYTES: u64 = 4 << 20;
/// How many objects that move in parts move at once.
pub(crate) const LARGE_ABREAST: usize = 2;
/// How many small objects enter the store together.
const LARGEST_COMMIT: usize = 512;

/// The file of one key: a record for each environment, in the order in which they were pushed.
#[derive(Serialize, Deserialize)]
pub(crate) struct Offers {
    pub key: Key,
    #[serde(flatten)]
    pub first: Offer,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub later: Vec<Offer>,
}

enum Location {
    Network(Address),
    /// Its absolute path is the cache's name.
    Folder,
}

/// A cache in an S3 bucket or a shared folder, or one that an HTTP server offers for reading.
pub struct Cache {
    pub(crate) client: Arc<Client>,
    location: Location,
    name: String,
    root: OnceLock<Place>,
    is_marked: AtomicBool,
    /// The objects that some thread is fetching, so that no other fetches them too.
    under_way: (Mutex<BTreeSet<Digest>>, Condvar),
}

/// What a push or a pull moved.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Moved {
    /// The runs, which the other side may have had in whole or in part.
    pub runs: Vec<Digest>,
    /// The number of nodes' records.
    pub nodes: usize,
    /// The number of objects.
    pub objects: usize,
    /// Their bytes.
    pub bytes: u64,
    /// The files that stayed behind, by their places in a bundle.
    pub left_out: BTreeSet<String>,
}

impl Cache {
    /// The cache at an address or in a folder. Its settings are checked, and no request is made.
    pub fn open(client: Arc<Client>, text: &str) -> Result<Self, RemoteError> {
        let (location, name) = match text.strip_prefix("file://") {
            None if is_address(text) => {
                let address = Address::parse(text)?;
                match &address.target {
                    _ if address.pin.is_some() => {
                        return Err(wrong_call("a cache has no pin", None));
                    }
                    Target::Web(_) | Target::Hub(_) => client.permits(&address)?,
                    Target::S3 { .. } => {
                        Settings::read(&client).map_err(|it| it.doing("read the AWS settings"))?;
                    }
                }
                let name = address.to_string().trim_end_matches('/').to_owned();
                (Location::Network(address), name)
            }
            None => (Location::Folder, folder_name(Path::new(text))?),
            Some(_) => {
                let path = url::Url::parse(text).ok().and_then(|url| url.to_file_path().ok());
                let malformed = || wrong_call("a file:// URL needs an absolute path", None);
                (Location::Folder, folder_name(&path.ok_or_else(malformed)?)?)
            }
        };
        let (root, is_marked, under_way) = Default::default();
        Ok(Self { client, location, name, root, is_marked, under_way })
    }

    /// The file or folder called `name` in this layout.
    pub(crate) fn place(&self, name: &str) -> Result<Place, Fault> {
        let root = match (self.root.get(), &self.location) {
            (Some(root), _) => return root.join(name),
            (None, Location::Network(address)) => Place::of(&self.client, address, false)?,
            (None, Location::Folder) => Place::Stored(Stored::folder(&self.name)?),
        };
        let root = root.join("v1")?;
        self.root.get_or_init(|| root).join(name)
    }

    /// The same, for listing or writing.
    pub(crate) fn stored(&self, name: &str) -> Result<Stored, Fault> {
        match self.place(name)? {
            Place::Stored(stored) => Ok(stored),
            Place::Web(_) => Err(self.only_readable().into()),
        }
    }

    /// Says so if the cache can be neither written nor listed. This makes no request.
    pub fn check_writable(&self) -> Result<(), RemoteError> {
        match &self.location {
            Location::Network(Address { target: Target::Web(_) | Target::Hub(_), .. }) => {
                Err(self.only_readable())
            }
            _ => Ok(()),
        }
    }

    fn only_readable(&self) -> RemoteError {
        let message =
            format!("{} is read over HTTP, and can be neither written nor listed", self.name);
        wrong_call(message, Some("use the folder or the bucket behind it"))
    }

    /// Checks that there is a cache, and that we may read it. After that a refusal means only that
    /// a file is missing, as S3 tells those who may not list a bucket.
    pub(crate) fn check_marker(&self) -> Result<(), Fault> {
        const START: Option<&str> = Some("`arbiter push` starts one");
        if self.is_marked.load(Ordering::Relaxed) {
            return Ok(());
        }
        match self.place(MARKER.0)?.read(&self.client, 1 << 10) {
            Ok(bytes) if bytes == MARKER.1 => self.is_marked.store(true, Ordering::Relaxed),
            Ok(_) | Err(Fault::Missing(_) | Fault::Wrong(_)) => {
                return Err(Fault::Lasting("there is no cache there".to_owned(), START));
            }
            Err(fault) => return Err(fault),
        }
        Ok(())
    }

    /// A file of at most `most` bytes; none if it is missing or longer.
    pub(crate) fn read(&self, name: &str, most: u64) -> Result<Option<Vec<u8>>, Fault> {
        match self.place(name)?.read(&self.client, most) {
            Ok(bytes) => Ok(Some(bytes)),
            Err(Fault::Missing(_) | Fault::Denied(..) | Fault::Wrong(_)) => Ok(None),
            Err(fault) => Err(fault),
        }
    }

    pub(crate) fn read_records(&self, keys: &[Key]) -> Result<Vec<Vec<Offer>>, Fault> {
        self.check_marker()?;
        each(keys, ABREAST, |key| {
            let bytes = self.read(&format!("records/{key}"), RECORD_BYTES)?;
            let offers = bytes.and_then(|bytes| open_sealed::<Offers>(&bytes));
            let offers = offers.filter(|it| it.key == *key).into_iter();
            let offers = offers.flat_map(|it| [it.first].into_iter().chain(it.later));
            let is_modest =
                |output: &Artifact| output.form != Form::Folder || output.size <= DOCUMENT;
            Ok(offers.filter(|offer| offer.outputs.values().all(is_modest)).collect())
        })
    }

    pub(crate) fn unreadable(&self, fault: Fault) -> RemoteError {
        fault.doing(&format!("read {}", self.name))
    }

    /// Brings the objects that the store lacks, counts them in `moved`, and gives those that are
    /// missing or wrong in the cache.
    pub(crate) fn fetch_objects(
        &self,
        store: &Store,
        objects: &[Artifact],
        moved: &mut Moved,
    ) -> Result<BTreeMap<Digest, Fault>, Fault> {
        let mut wanted: BTreeMap<_, _> = objects.iter().map(|it| (it.digest, *it)).collect();
        let _turn = Turn::take(self, wanted.keys().copied().collect());
        wanted.retain(|_, object| !matches!(store.has_object(object), Ok(true)));
        let mut refused = BTreeMap::new();
        if wanted.is_empty() {
            return Ok(refused);
        }
        self.check_marker()?;
        let (small, large): (Vec<_>, Vec<_>) = wanted.values().partition(|it| it.size <= PART);
        let (total, done) = (small.iter().map(|it: &Artifact| it.size).sum(), AtomicU64::new(0));
        let (meter, scratch) = (self.client.watch.begin("fetching"), store.scratch()?);
        for group in small.chunks(LARGEST_COMMIT) {
            let results = each(group, ABREAST, |object| {
                let to = scratch.path().join(object.digest.to_string());
                let result =
                    self.fetch_to(store, object.digest, Some(object.size), &to, &|_, _| {});
                meter(done.fetch_add(object.size, Ordering::Relaxed) + object.size, Some(total));
                excuse(result)
            })?;
            let mut all = Batch::default();
            for (object, result) in group.iter().zip(results) {
                match result {
                    Ok((_, batch)) => all.absorb(batch),
                    Err(fault) => drop(refused.insert(object.digest, fault)),
                }
            }
            store.commit(all)?;
        }
        drop(meter);
        let fetch = |it: &Artifact| excuse(self.fetch_large(store, it.digest, Some(it.size)));
        let results = large.iter().zip(each(&large, LARGE_ABREAST, fetch)?);
        refused.extend(results.filter_map(|(object, result)| Some((object.digest, result.err()?))));
        for object in wanted.values().filter(|object| !refused.contains_key(&object.digest)) {
            (moved.objects, moved.bytes) = (moved.objects + 1, moved.bytes + object.size);
        }
        Ok(refused)
    }

    /// Brings one object by way of a file that another process can go on with.
    pub(crate) fn fetch_large(
        &self,
        store: &Store,
        digest: Digest,
        size: Option<u64>,
    ) -> Result<Artifact, Fault> {
        self.check_marker()?;
        let label = format!("object {}", digest.short());
        let (partial, _lock) = claim(&self.client, store, digest, &label)?;
        let expected = size.map(|size| Artifact { digest, size, form: Form::File });
        if let Some(there) = expected.filter(|it| matches!(store.has_object(it), Ok(true))) {
            return Ok(there);
        }
        let meter = self.client.watch.begin(&label);
        let (artifact, batch) = self.fetch_to(store, digest, size, &partial, &*meter)?;
        Ok(store.commit(batch).map(|()| artifact)?)
    }

    fn fetch_to(
        &self,
        store: &Store,
        digest: Digest,
        size: Option<u64>,
        to: &Path,
        meter: &dyn Fn(u64, Option<u64>),
    ) -> Result<(Artifact, Batch), Fault> {
        let (client, from) = (&*self.client, &self.place(&format!("objects/{digest}"))?);
        let (most, pin) = (size.unwrap_or(u64::MAX), Some(Pin::Blake3(digest)));
        Transfer { client, from, to, most, version_file: None, pin, meter }.run(|_| {
            let mut batch = Batch::default();
            match store.adopt(to, &mut batch)? {
                found if size.is_some_and(|size| size != found.size) => {
                    Err(Fault::Wrong(format!("it has {} bytes, not {most}", found.size)))
                }
                found if found.digest != digest => {
                    Err(Fault::Wrong("it has other bytes".to_owned()))
                }
                found => Ok((found, batch)),
            }
        })
    }

    /// A sentence about an object that did not arrive.
    pub(crate) fn refusal(&self, digest: Digest, fault: &Fault) -> String {
        match fault {
            Fault::Wrong(cause) => {
                format!("object {} in {} is damaged: {cause}", digest.short(), self.name)
            }
            _ => format!("object {} is not in {}", digest.short(), self.name),
        }
    }
}

impl RemoteCache for Cache {
    fn name(&self) -> &str {
        &self.name
    }

    fn records(&self, keys: &[Key]) -> Result<Vec<Vec<Offer>>, RemoteError> {
        self.read_records(keys).map_err(|fault| self.unreadable(fault))
    }

    fn fetch(
        &self,
        store: &Store,
        objects: &[Artifact],
    ) -> Result<Vec<(Digest, String)>, RemoteError> {
        let refused = self.fetch_objects(store, objects, &mut Moved::default());
        let refused = refused.map_err(|fault| self.unreadable(fault))?;
        Ok(refused.iter().map(|(digest, fault)| (*digest, self.refusal(*digest, fault))).collect())
    }
}

/// Tells a fault of one object from one of the whole cache.
fn excuse<T>(result: Result<T, Fault>) -> Result<Result<T, Fault>, Fault> {
    match result {
        Ok(_) | Err(Fault::Missing(_) | Fault::Denied(..) | Fault::Wrong(_)) => Ok(result),
        Err(fault) => Err(fault),
    }
}

/// The absolute path of a cache's folder. Its parent must exist, or a share that is not mounted
/// would be taken for an empty cache.
fn folder_name(path: &Path) -> Result<String, RemoteError> {
    let real = path.canonicalize().or_else(|error| {
        let path = std::path::absolute(path)?;
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(error)?;
        parent.canonicalize().map(|parent| parent.join(name))
    });
    let cause = match real.map(|real| real.into_os_string().into_string()) {
        Ok(Ok(name)) => return Ok(name),
        Ok(Err(_)) => "its path is not UTF-8".to_owned(),
        Err(error) => error.to_string(),
    };
    Err(wrong_call(format!("there can be no cache at {}: {cause}", path.display()), None))
}

/// One thread's turn at some objects.
struct Turn<'a> {
    cache: &'a Cache,
    digests: BTreeSet<Digest>,
}

impl<'a> Turn<'a> {
    fn take(cache: &'a Cache, digests: BTreeSet<Digest>) -> Self {
        let (under_way, changed) = &cache.under_way;
        let all = lock(under_way);
        let free = changed.wait_while(all, |all| !all.is_disjoint(&digests));
        free.unwrap_or_else(PoisonError::into_inner).extend(&digests);
        Self { cache, digests }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let (under_way, changed) = &self.cache.under_way;
        let mut all = lock(under_way);
        all.retain(|digest| !self.digests.contains(digest));
        changed.notify_all();
    }
}
