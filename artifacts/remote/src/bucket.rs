//! Reading, listing and writing through `object_store`: in an S3 bucket, or in a shared folder.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use arbiter_artifacts::{Artifact, Digest};
use arbiter_store::StoreError;
use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryFutureExt, TryStreamExt};
use object_store::client::{HttpError, HttpErrorKind};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{
    GetOptions, GetRange, GetResultPayload, MultipartUpload, ObjectStore, ObjectStoreExt, PutMode,
};
use tokio::task::JoinHandle;

use crate::aws::connection::Connection;
use crate::aws::service::{Misdirected, is_silence};
use crate::body::{Body, Resume};
use crate::client::Client;
use crate::fault::{Fault, at, causes, error_code, wrong_call};

/// The size of a part. An object of up to this size moves whole.
pub(crate) const PART: u64 = 8 << 20;
/// How many parts of one object move at once.
const PARTS_ABREAST: usize = 4;
/// S3 takes no more parts than this.
const MOST_PARTS: u64 = 10_000;
/// How many times the limit on silence a write to a folder may take, as it shows no progress.
const WRITE_PATIENCE: u32 = 15;

#[derive(Clone)]
enum Backend {
    Folder(Arc<dyn ObjectStore>),
    Bucket(Arc<Connection>),
}

/// An object, or a prefix of objects.
#[derive(Clone)]
pub(crate) struct Stored {
    backend: Backend,
    path: Path,
}

impl Stored {
    fn new(backend: Backend, key: &str) -> Result<Self, Fault> {
        let malformed = "the key has an empty part, `.`, `..` or a control character";
        Ok(Self { backend, path: Path::parse(key).map_err(|_| wrong_call(malformed, None))? })
    }

    pub fn in_bucket(bucket: Connection, key: &str) -> Result<Self, Fault> {
        Self::new(Backend::Bucket(Arc::new(bucket)), key)
    }

    /// The folder at an absolute path.
    pub fn folder(path: &str) -> Result<Self, Fault> {
        Self::new(Backend::Folder(Arc::new(LocalFileSystem::new().with_fsync(true))), path)
    }

    pub fn join(&self, name: &str) -> Result<Self, Fault> {
        Self::new(self.backend.clone(), &format!("{}/{name}", self.path))
    }

    /// Gives `request` the store, and how long to wait for each of its steps. A bucket's requests
    /// time out by themselves, and are tried again.
    fn ask<T>(
        &self,
        client: &Client,
        request: impl Fn(Arc<dyn ObjectStore>, Duration) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        match &self.backend {
            Backend::Folder(store) => request(store.clone(), client.patience()?),
            Backend::Bucket(bucket) => bucket.ask(client, |store| request(store, Duration::MAX)),
        }
    }

    pub fn open(&self, client: &Client, resume: Option<Resume>) -> Result<Body, Fault> {
        let options = GetOptions {
            range: resume.map(|resume| GetRange::Offset(resume.offset)),
            if_match: resume.and_then(|resume| resume.validator).map(str::to_owned),
            ..GetOptions::default()
        };
        let opened = self.ask(client, |store, patience| {
            let get = store.get_opts(&self.path, options.clone()).map_err(failure);
            let found = client.wait(patience, get)?;
            let (range, validator) = (found.range, found.meta.e_tag);
            let start = range.start;
            let pieces = match found.payload {
                GetResultPayload::File(file, _) => file_pieces(file, start)?,
                GetResultPayload::Stream(_) if range.end - start > 2 * PART => {
                    self.parts(store, range, validator.clone())
                }
                GetResultPayload::Stream(pieces) => pieces.map_err(broken).boxed(),
            };
            let total = Some(found.meta.size);
            Ok(Body { start, total, validator, encoding: None, pieces, patience })
        });
        match opened {
            // It has changed, or is no longer than what is here.
            Err(Fault::Wrong(_)) if resume.is_some() => self.open(client, None),
            other => other,
        }
    }

    /// A range of one version of the object: in order, and with several parts under way.
    fn parts(
        &self,
        store: Arc<dyn ObjectStore>,
        range: Range<u64>,
        version: Option<String>,
    ) -> BoxStream<'static, Result<Bytes, Fault>> {
        let (path, end) = (self.path.clone(), range.end);
        let part = move |start: u64| {
            let options = GetOptions {
                range: Some(GetRange::Bounded(start..end.min(start.saturating_add(PART)))),
                if_match: version.clone(),
                ..GetOptions::default()
            };
            let (store, path) = (store.clone(), path.clone());
            joined(tokio::spawn(async move {
                store.get_opts(&path, options).await.map_err(broken)?.bytes().await.map_err(broken)
            }))
        };
        stream::iter(range.step_by(PART as usize)).map(part).buffered(PARTS_ABREAST).boxed()
    }

    /// The object's size; none if it is not there, or may not be seen.
    pub fn size(&self, client: &Client) -> Result<Option<u64>, Fault> {
        let head = |store: Arc<dyn ObjectStore>, patience| {
            client.wait(patience, store.head(&self.path).map_err(failure))
        };
        match self.ask(client, head) {
            Ok(found) => Ok(Some(found.size)),
            Err(Fault::Missing(_) | Fault::Denied(..)) => Ok(None),
            Err(fault) => Err(fault),
        }
    }

    /// The names and sizes of the first `most` objects below this prefix.
    pub fn list(&self, client: &Client, most: usize) -> Result<Vec<(String, u64)>, Fault> {
        self.ask(client, |store, patience| {
            let (mut objects, mut listed) = (store.list(Some(&self.path)).take(most), Vec::new());
            while let Some(found) = client.wait(patience, objects.try_next().map_err(failure))? {
                let name = found.location.as_ref().strip_prefix(self.path.as_ref());
                listed.extend(name.map(|it| (it.trim_start_matches('/').to_owned(), found.size)));
            }
            Ok(listed)
        })
    }

    /// Writes the object. It appears whole or not at all.
    pub fn put(&self, client: &Client, bytes: Vec<u8>) -> Result<(), Fault> {
        let bytes = Bytes::from(bytes);
        self.ask(client, |store, patience| {
            let put = store.put(&self.path, bytes.clone().into()).map_err(failure);
            client.wait(patience.saturating_mul(WRITE_PATIENCE), put).map(drop)
        })
    }

    /// Writes the object unless it is there, and says whether it did. Of two writers only one does,
    /// if the server has conditional writes or the file system has hard links.
    pub fn create(&self, client: &Client, bytes: Vec<u8>) -> Result<bool, Fault> {
        let outcome = self.ask(client, |store, patience| {
            let put = store.put_opts(&self.path, bytes.clone().into(), PutMode::Create.into());
            client.wait(patience.saturating_mul(WRITE_PATIENCE), async { Ok(put.await) })
        })?;
        match outcome {
            Ok(_) => Ok(true),
            // S3 says so too while the other writer's object is not yet to be seen.
            Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
            Err(_) if self.size(client)?.is_some() => Ok(false),
            // Any other fault than the lack of such writes shows again here.
            Err(_) => self.put(client, bytes).map(|()| true),
        }
    }

    /// Writes the object from the file at `path`, unless that turns out not to be `expected`.
    /// `sent` is told the size of each part.
    pub fn upload(
        &self,
        client: &Client,
        path: &std::path::Path,
        expected: &Artifact,
        sent: &dyn Fn(u64),
    ) -> Result<(), Fault> {
        let damaged = || Fault::from(StoreError::Damaged(expected.digest));
        let file = File::open(path).map_err(at(path))?;
        let read = |size: u64| {
            let mut bytes = Vec::with_capacity(size.min(expected.size) as usize);
            (&file).take(size).read_to_end(&mut bytes).map(|_| bytes).map_err(at(path))
        };
        if expected.size <= PART {
            let bytes = Some(read(PART + 1)?).filter(|bytes| Digest::of(bytes) == expected.digest);
            return self.put(client, bytes.ok_or_else(damaged)?).map(|()| sent(expected.size));
        }
        let (mut upload, patience) = self.ask(client, |store, patience| {
            let upload = client.wait(patience, store.put_multipart(&self.path).map_err(failure))?;
            Ok((upload, patience.saturating_mul(WRITE_PATIENCE)))
        })?;
        let size = PART.max(expected.size.div_ceil(MOST_PARTS));
        let digest = send_parts(client, &mut *upload, patience, || read(size), sent);
        let result = digest.and_then(|digest| {
            if digest != expected.digest {
                return Err(damaged());
            }
            client.wait(patience, upload.complete().map_err(failure)).map(drop)
        });
        if result.is_err() {
            // Parts that are left behind are paid for, so this is tried even after Ctrl-C.
            let abort =
                async { tokio::time::timeout(Duration::from_secs(5), upload.abort()).await };
            let _ = client.runtime()?.block_on(abort);
        }
        result
    }
}

/// Sends all the parts that `read` gives, and returns the digest of the whole.
fn send_parts(
    client: &Client,
    upload: &mut dyn MultipartUpload,
    patience: Duration,
    read: impl Fn() -> Result<Vec<u8>, StoreError>,
    sent: &dyn Fn(u64),
) -> Result<Digest, Fault> {
    let (mut hasher, mut under_way) = (blake3::Hasher::new(), VecDeque::new());
    loop {
        let part = read()?;
        let (size, is_last) = (part.len() as u64, part.is_empty());
        if !is_last {
            hasher.update(&part);
            let put = upload.put_part(part.into()).map_err(failure);
            under_way.push_back((client.runtime()?.spawn(put), size));
        }
        let done = if is_last { under_way.len() } else { under_way.len() / PARTS_ABREAST };
        for (task, size) in under_way.drain(..done) {
            client.wait(patience, joined(task))?;
            sent(size);
        }
        if is_last {
            return Ok(hasher.finalize().into());
        }
    }
}

async fn joined<T>(task: JoinHandle<Result<T, Fault>>) -> Result<T, Fault> {
    task.await.unwrap_or_else(|_| Err(Fault::Lasting("internal error".to_owned(), None)))
}

fn file_pieces(
    mut file: File,
    start: u64,
) -> Result<BoxStream<'static, Result<Bytes, Fault>>, Fault> {
    let unreadable = |error: std::io::Error| Fault::Lasting(error.to_string(), None);
    file.seek(SeekFrom::Start(start)).map_err(unreadable)?;
    let next = move || {
        let mut piece = Vec::new();
        let count = (&file).take(1 << 20).read_to_end(&mut piece).map_err(unreadable);
        count.map(|count| (count > 0).then(|| piece.into())).transpose()
    };
    Ok(stream::iter(std::iter::from_fn(next)).boxed())
}

/// A failure in the middle of an object, after which opening it again may get further.
fn broken(error: object_store::Error) -> Fault {
    // Silence has been waited out several times already.
    let is_stalled = causes(&error).any(is_silence);
    match failure(error) {
        Fault::Lasting(cause, _) | Fault::Wrong(cause) if !is_stalled => Fault::Passing(cause),
        other => other,
    }
}

/// `object_store` has made its retries, so the fault is final. Its text quotes the server's
/// complaint, where S3 repeats the key id and the session token; only the status and S3's code
/// for the error are taken from it.
fn failure(error: object_store::Error) -> Fault {
    const CREDENTIALS: &str =
        "check the AWS variables or profile, and what they may do in the bucket";
    if let Some(refusal) = causes(&error).find_map(|cause| cause.downcast_ref::<Misdirected>()) {
        return Fault::Misdirected(refusal.to_string(), refusal.region.clone());
    }
    if let Some(http) = causes(&error).find_map(|cause| cause.downcast_ref::<HttpError>()) {
        return match Fault::of_connection(http, http.kind() == HttpErrorKind::Connect) {
            Fault::Passing(cause) => Fault::Lasting(cause, None),
            other => other,
        };
    }
    let text = causes(&error).last().map(ToString::to_string).unwrap_or_default();
    let code = error_code(&text);
    let status = text.split_once("status code: ").and_then(|it| it.1.get(..3)?.parse().ok());
    let cause = match status {
        Some(status) => format!("the server answered {status}{code}"),
        None if text.contains('<') => format!("the server's answer is an error{code}"),
        None => text.clone(),
    };
    match (status, &error) {
        (Some(412 | 416), _) => Fault::Wrong(cause),
        (Some(status), _) => match Fault::of_status(status, cause, Some(CREDENTIALS)) {
            Fault::Passing(cause) => Fault::Lasting(cause, None),
            other => other,
        },
        (None, object_store::Error::NotFound { .. }) => {
            Fault::Missing("it is not there".to_owned())
        }
        _ => Fault::Lasting(cause, None),
    }
}
