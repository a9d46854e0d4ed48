//! The jobs that one run follows, and the one look at Slurm's queue that serves them all.
//!
//! Each job has a thread that waits for it. Whichever of them finds that a look is due takes it,
//! and leaves each of the others its news.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::state::Prospect;
use crate::{Job, Profile, SlurmError, Status, client};

/// How often a waiting thread asks whether the run should stop.
pub(crate) const NAP: Duration = Duration::from_millis(100);

/// Whoever waits for a job.
pub trait JobProgress {
    /// Whether the run is to stop. All the jobs that the queue follows are then cancelled.
    fn interrupted(&self) -> bool;

    /// The job is still going, and its status is not the one last told.
    fn changed(&self, status: &Status);

    /// Whether the job's program has left word that it is done. This only hastens the next look.
    fn has_reported(&self) -> bool;

    /// Something happened that the user should know of.
    fn notice(&self, message: &str);
}

/// The jobs that one run follows.
pub struct Queue {
    pub(crate) profile: Profile,
    board: Mutex<Board>,
    /// Held while a job is submitted, so that they reach the controller one at a time.
    turn: Mutex<()>,
}

#[derive(Default)]
struct Board {
    entries: BTreeMap<String, Entry>,
    last_look: Option<Instant>,
    pause: Duration,
    /// Since when the looks have failed, and why the last one did.
    trouble: Option<(Instant, SlurmError)>,
    is_stopping: bool,
}

struct Entry {
    id: Option<u64>,
    news: Option<News>,
    is_cancelled: bool,
}

/// What one look found of one job.
pub(crate) enum News {
    Listed(Status),
    /// The controller does not know it. Accounting may.
    Absent(Option<Status>),
}

/// A job that the queue follows until this is dropped.
pub struct Following<'a> {
    pub(crate) queue: &'a Queue,
    name: String,
}

impl Queue {
    /// A queue that follows nothing yet.
    pub fn new(profile: Profile) -> Self {
        Self { profile, board: Mutex::default(), turn: Mutex::default() }
    }

    fn board(&self) -> MutexGuard<'_, Board> {
        self.board.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether it follows no job.
    pub fn is_empty(&self) -> bool {
        self.board().entries.is_empty()
    }

    /// Follows the job called `name`, which someone may have submitted. The id, if it is known,
    /// serves only to ask accounting about it.
    pub fn follow(&self, name: &str, id: Option<u64>) -> Following<'_> {
        let mut board = self.board();
        board.entries.insert(name.to_owned(), Entry { id, news: None, is_cancelled: false });
        board.pause = self.profile.shortest_pause();
        Following { queue: self, name: name.to_owned() }
    }

    /// Writes the job's script, submits it once, and follows it.
    ///
    /// After [`SlurmError::Silent`] the job may be in the queue all the same. If the run is
    /// interrupted meanwhile, what is followed may be a job that Slurm has never heard of.
    pub fn submit(
        &self,
        job: &Job,
        watcher: &dyn JobProgress,
    ) -> Result<Following<'_>, SlurmError> {
        std::fs::write(job.script, job.text(&self.profile.setup))
            .map_err(|error| SlurmError::Refused(format!("{}: {error}", job.script)))?;
        let mut since = Instant::now();
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut pause, mut is_doubtful, mut has_told) =
            (self.profile.shortest_pause(), false, false);
        while !watcher.interrupted() {
            // A request that got no answer may have been granted, and must not be granted twice.
            let queued = if is_doubtful { client::list() } else { Ok(Vec::new()) };
            let submitted = match queued {
                Ok(jobs) => match jobs.iter().find(|status| status.name == job.name) {
                    Some(status) => Ok(Some(status.id)),
                    None => client::submit(job),
                },
                Err(error) => Err(SlurmError::Silent(error.to_string())),
            };
            let error = match submitted {
                Ok(id) => return Ok(self.follow(job.name, id)),
                Err(error @ SlurmError::Refused(_)) => return Err(error),
                Err(error) => error,
            };
            is_doubtful = matches!(error, SlurmError::Silent(_));
            if !is_doubtful && !self.is_empty() {
                // One of our own jobs will end and make room.
                since = Instant::now();
            } else if since.elapsed() >= self.profile.outage {
                return Err(error);
            }
            if !std::mem::replace(&mut has_told, true) {
                watcher.notice(&format!("{error}; trying again"));
            }
            let paused = Instant::now();
            while paused.elapsed() < pause && !watcher.interrupted() {
                std::thread::sleep(NAP.min(pause));
            }
            pause = self.longer(pause);
        }
        Ok(self.follow(job.name, None))
    }

    fn longer(&self, pause: Duration) -> Duration {
        pause.mul_f64(1.5).min(self.profile.poll).max(self.profile.shortest_pause())
    }

    /// Brings the next look forward.
    pub(crate) fn hurry(&self) {
        self.board().pause = self.profile.shortest_pause();
    }
}

impl Board {
    /// One call of `squeue` and, where there is need, one each of `scancel` and `sacct`.
    fn look(&mut self) -> Result<(), SlurmError> {
        let mut listed = HashMap::<String, Vec<Status>>::new();
        for status in client::list()?.into_iter().filter(|it| self.entries.contains_key(&it.name)) {
            listed.entry(status.name.clone()).or_default().push(status);
        }
        let (mut doomed, mut absent) = (Vec::new(), Vec::new());
        for (name, entry) in &mut self.entries {
            // Two jobs have one name only if a request that seemed lost was granted late.
            let mut namesakes = listed.remove(name).unwrap_or_default();
            namesakes.sort_by_key(|status| Some(status.id) == entry.id);
            let own = namesakes.pop();
            let cancels = own.as_ref().filter(|_| self.is_stopping && !entry.is_cancelled);
            let unwanted = namesakes.iter().chain(cancels);
            doomed.extend(unwanted.filter(|it| it.prospect() != Prospect::Ended).map(|it| it.id));
            match &own {
                Some(status) => entry.id = Some(status.id),
                None => absent.extend(entry.id),
            }
            entry.news = Some(own.map_or(News::Absent(None), News::Listed));
        }
        let cancelled = if doomed.is_empty() { Ok(()) } else { client::cancel(&doomed) };
        for entry in self.entries.values_mut().filter(|_| cancelled.is_ok()) {
            entry.is_cancelled |= entry.id.is_some_and(|id| doomed.contains(&id));
        }
        for status in if absent.is_empty() { Vec::new() } else { client::recall(&absent) } {
            if let Some(Entry { news: Some(News::Absent(recalled)), .. }) =
                self.entries.get_mut(&status.name)
            {
                *recalled = Some(status);
            }
        }
        if self.is_stopping { cancelled } else { Ok(()) }
    }
}

impl Following<'_> {
    /// The job's id, once it is known.
    pub fn id(&self) -> Option<u64> {
        self.queue.board().entries.get(&self.name)?.id
    }

    /// What a look has found of the job since the last call, taking one if it is due.
    pub(crate) fn news(&self, watcher: &dyn JobProgress) -> Result<Option<News>, SlurmError> {
        let profile = &self.queue.profile;
        let mut board = self.queue.board();
        if watcher.interrupted() && !board.is_stopping {
            (board.is_stopping, board.last_look, board.trouble) = (true, None, None);
            board.pause = profile.shortest_pause();
            watcher.notice("cancelling this run's jobs, and waiting for them to save their work");
        }
        if board.last_look.is_none_or(|last| last.elapsed() >= board.pause) {
            let start = Instant::now();
            board.trouble = match (board.look(), board.trouble.take()) {
                (Ok(()), _) => None,
                (Err(error), Some((since, _))) => Some((since, error)),
                (Err(error), None) => {
                    watcher.notice(&format!("{error}; trying again"));
                    Some((start, error))
                }
            };
            board.last_look = Some(Instant::now());
            board.pause = self.queue.longer(board.pause);
        }
        let patience = if board.is_stopping { profile.grace() } else { profile.outage };
        match &board.trouble {
            Some((since, error)) if since.elapsed() >= patience => Err(error.clone()),
            _ => Ok(board.entries.get_mut(&self.name).and_then(|entry| entry.news.take())),
        }
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.queue.board().entries.get(&self.name).is_some_and(|entry| entry.is_cancelled)
    }
}

impl Drop for Following<'_> {
    fn drop(&mut self) {
        let mut board = self.queue.board();
        board.entries.remove(&self.name);
        if board.entries.is_empty() {
            board.trouble = None;
        }
    }
}
