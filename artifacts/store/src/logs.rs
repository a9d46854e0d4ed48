//! What commands print. A log is in the store from its first line, so it outlives any crash.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use arbiter_artifacts::{Digest, Key};

use crate::error::{At, StoreError};
use crate::{Store, files};

const LIVE: &str = "running.log";

/// How an attempt that gave no outputs has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ended {
    /// It is still running.
    NotYet,
    /// It failed, timed out or was interrupted.
    Badly,
    /// Arbiter itself was killed.
    CutOff,
}

/// A node's latest attempt, which has given no outputs. No manifest has its key.
#[derive(Clone, Debug)]
pub struct LastAttempt {
    /// Its log, which is missing if it printed nothing.
    pub log: PathBuf,
    /// How it ended.
    pub ended: Ended,
}

impl Store {
    /// Where the log of the attempt that made `key` is kept, if it printed anything.
    pub fn log_path(&self, key: Key) -> PathBuf {
        self.path("logs", format!("{key}.log"))
    }

    /// Where the log of an attempt at `key` lies while it runs.
    pub fn live_log_path(&self, key: Key) -> PathBuf {
        self.path("logs", format!("{key}.{LIVE}"))
    }

    /// A link to the log of a node's latest attempt, until one succeeds.
    fn last_link(&self, node: &str) -> PathBuf {
        self.path("logs", format!("{}.last", Digest::of(node.as_bytes())))
    }

    fn point_at(&self, node: &str, log: Option<&Path>) {
        let link = self.last_link(node);
        let _ = fs::remove_file(&link);
        let _ = log.and_then(Path::file_name).map(|name| symlink(name, link));
    }

    /// The latest attempt at a node called `node`, unless that succeeded.
    pub fn last_attempt(&self, node: &str) -> Option<LastAttempt> {
        let name = fs::read_link(self.last_link(node)).ok()?;
        let (key, ending) = name.to_str()?.split_once('.')?;
        let is_locked =
            || File::open(self.path("locks", key)).is_ok_and(|it| it.try_lock_shared().is_err());
        let ended = match ending {
            LIVE if is_locked() => Ended::NotYet,
            LIVE => Ended::CutOff,
            _ => Ended::Badly,
        };
        Some(LastAttempt { log: self.root.join("logs").join(name), ended })
    }

    /// Makes the empty log of an attempt, and gives its path.
    pub fn start_log(&self, key: Key, node: &str) -> Result<PathBuf, StoreError> {
        let log = self.live_log_path(key);
        File::create(&log).at(&log)?;
        self.sharing.apply(&log)?;
        self.point_at(node, Some(&log));
        Ok(log)
    }

    /// Files the log of an attempt that has ended, and gives its path unless it is empty.
    pub fn keep_log(
        &self,
        key: Key,
        node: &str,
        failed: bool,
    ) -> Result<Option<PathBuf>, StoreError> {
        let log = self.live_log_path(key);
        let kept = if failed {
            self.path("logs", format!("{key}.failed.log"))
        } else {
            self.log_path(key)
        };
        let is_empty = files::size(&log) == 0;
        match is_empty {
            true => files::remove(&log).and_then(|()| files::remove(&kept)),
            false => fs::rename(log, &kept),
        }
        .at(&kept)?;
        self.point_at(node, failed.then_some(&kept));
        Ok((!is_empty).then_some(kept))
    }
}
