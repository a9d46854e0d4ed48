//! Waiting for one job to end, through requeues, and in bounded time whatever Slurm says.

use std::time::{Duration, Instant};

use crate::queue::{NAP, News};
use crate::state::Prospect;
use crate::{Following, JobProgress, SlurmError, Status, client};

/// How many looks in a row must agree before a doubtful state counts as an ending.
const LOOKS_TO_BE_SURE: usize = 4;

/// How long a cancelled job is waited for. By default Slurm kills it after 30 s.
const TIME_TO_SAVE: Duration = Duration::from_secs(60);

/// How a job ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ending {
    /// Its last status; none if neither the controller nor accounting has one.
    pub status: Option<Status>,
    /// Whether it was ever seen waiting or running.
    pub was_seen_going: bool,
}

impl Following<'_> {
    /// Waits until the job has ended. A job that is requeued has not.
    ///
    /// After an error nothing is known of the job, which may well be going.
    pub fn wait(&self, watcher: &dyn JobProgress) -> Result<Ending, SlurmError> {
        let profile = &self.queue.profile;
        let mut going: Option<Status> = None;
        let mut doubt: Option<(Instant, usize)> = None;
        let mut cancelled: Option<Instant> = None;
        let (mut asked, mut had_reported) = (Instant::now(), false);
        let status = loop {
            match self.news(watcher)? {
                None => {}
                Some(News::Listed(status) | News::Absent(Some(status)))
                    if status.prospect() == Prospect::Ended =>
                {
                    break Some(status);
                }
                // Of a job on another cluster, only its worker may tell the end.
                Some(News::Listed(status))
                    if status.prospect() == Prospect::Going
                        || status.prospect() == Prospect::Elsewhere && !had_reported =>
                {
                    doubt = None;
                    if going.as_ref() != Some(&status) {
                        watcher.changed(&status);
                    }
                    if cancelled.is_some_and(|cancelled| cancelled.elapsed() >= TIME_TO_SAVE) {
                        break Some(status);
                    }
                    going = Some(status);
                }
                Some(news) => {
                    let (since, looks) = doubt.get_or_insert((Instant::now(), 0));
                    *looks += 1;
                    let is_sure = *looks >= LOOKS_TO_BE_SURE && since.elapsed() >= profile.grace();
                    if is_sure || watcher.interrupted() {
                        break give_up(news);
                    }
                    self.queue.hurry();
                }
            }
            if cancelled.is_none() && watcher.interrupted() && self.is_cancelled() {
                cancelled = Some(Instant::now());
            }
            if asked.elapsed() >= profile.shortest_pause() {
                let has_reported = watcher.has_reported();
                if has_reported && !had_reported {
                    self.queue.hurry();
                }
                (asked, had_reported) = (Instant::now(), has_reported);
            }
            std::thread::sleep(NAP.min(profile.shortest_pause()));
        };
        Ok(Ending { status, was_seen_going: going.is_some() })
    }
}

/// The last word on a job whose state stayed doubtful.
fn give_up(news: News) -> Option<Status> {
    match news {
        News::Listed(status) if status.prospect() == Prospect::Elsewhere => None,
        News::Listed(status) => {
            // It might come back to life, with nobody waiting for it.
            let _ = client::cancel(&[status.id]);
            Some(status)
        }
        // Accounting can lag behind, and shows a lost job as running for ever.
        News::Absent(recalled) => {
            recalled.filter(|it| !matches!(it.prospect(), Prospect::Going | Prospect::Elsewhere))
        }
    }
}
