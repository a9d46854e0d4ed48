//! One attempt at a node as a job: adopting or submitting it, and judging how it ended.

use std::time::SystemTime;

use arbiter_artifacts::Digest;
use arbiter_exec::{Action, Executor};
use arbiter_plan::Request;
use arbiter_slurm::{Ending, Following, Job, JobProgress, SlurmError, Status};
use arbiter_store::{Batch, JobFolder, StoreError};

use super::Cluster;
use super::ticket::{self, ID, PROGRESS, REPORT, Report, TICKET, Ticket, Verdict, appears};
use crate::Failure;
use crate::run::compute::{AttemptError, Computation, Made};

const SHARED: &str = "the store and the program must have the same paths on every machine; \
    if the file system is slow to show new files, raise the profile's `latency`";

/// One job for one node.
struct JobAttempt<'a> {
    cluster: &'a Cluster<'a>,
    work: &'a Computation<'a>,
    folder: JobFolder<'a>,
}

/// Runs a node as a job. The caller holds its lock.
pub(crate) struct SlurmJob<'a> {
    pub cluster: &'a Cluster<'a>,
    pub work: &'a Computation<'a>,
    pub request: &'a Request,
    pub forced: bool,
}

impl Executor for SlurmJob<'_> {
    type Outputs = Made;
    type Error = AttemptError;

    /// A job that an earlier run left is taken over. If that ended before this run saw it, and
    /// gave nothing or the node is `forced`, it is no attempt of this run's.
    fn execute(&self, action: &Action) -> Result<Made, AttemptError> {
        let Self { cluster, work, request, forced } = *self;
        for folder in work.store.jobs(work.key)? {
            let attempt = JobAttempt { cluster, work, folder };
            let following = cluster.queue.follow(attempt.folder.name(), attempt.folder.read(ID));
            let ending = attempt.wait(following)?;
            let is_stale = !ending.was_seen_going && !work.observer.interrupted();
            if is_stale && forced {
                attempt.folder.remove()?;
                continue;
            }
            let result = attempt.conclude(&ending);
            let made = result.as_ref().ok().filter(|_| is_stale);
            let changes =
                made.map(|made| work.environments.changes(work.node, &made.about.discovered));
            if let Some(change) = changes.iter().flatten().next() {
                work.notes.take();
                attempt.folder.remove()?;
                attempt.notice(&format!("{} is submitted again: {change}", work.node.name));
                continue;
            }
            match result {
                Err(AttemptError::Failed(failure)) if is_stale => {
                    work.notes.take();
                    let (node, message) = (&work.node.name, failure.message);
                    attempt
                        .notice(&format!("{node} is submitted again: an earlier run's {message}"));
                }
                result => {
                    work.notes.set("adopted", "from an earlier run");
                    return result;
                }
            }
        }
        work.state().grant(work.wish.take())?;
        let attempt = JobAttempt { cluster, work, folder: work.store.job(work.key, &name(work)) };
        let ending = attempt.wait(attempt.submit(action, request)?)?;
        attempt.conclude(&ending)
    }
}

/// A name that tells people the stage, and that no other job has.
fn name(work: &Computation) -> String {
    let (host, now) = (gethostname::gethostname(), SystemTime::now());
    let unique = format!("{} {host:?} {} {now:?}", work.key, std::process::id());
    format!("arbiter-{:.32}-{}", work.node.stage, Digest::of(unique.as_bytes()).short())
}

impl<'a> JobAttempt<'a> {
    /// The ticket comes first, so that no job can exist that the next run would not look for.
    fn submit(&self, action: &Action, request: &Request) -> Result<Following<'a>, AttemptError> {
        let Self { cluster, work, folder } = self;
        let ticket = Ticket {
            plan_path: cluster.plan_path.clone(),
            plan: cluster.plan.clone(),
            assignments: work.project.assignments.clone(),
            action: Action { cores: request.cores.unwrap_or(1), ..action.clone() },
            snapshot_every: work.options.snapshot_every,
            tensorboard: cluster.tensorboard.clone(),
            setup: cluster.profile.setup.clone(),
        };
        folder.create()?;
        folder.publish(TICKET, &ticket, ticket::inputs(&action.recipe), Batch::default())?;
        let store = format!("--store={}", cluster.store);
        let latency = format!("--latency={}ms", cluster.profile.latency.as_millis());
        let (key, script, log) = (work.key.to_string(), folder.path("job.sh"), folder.log());
        let job = Job {
            name: folder.name(),
            request,
            command: &[&cluster.program, "worker", &store, &latency, &key, folder.name()],
            folder: &cluster.folder,
            script: &script.to_string_lossy(),
            log: &log.to_string_lossy(),
        };
        match cluster.queue.submit(&job, self) {
            Ok(following) => Ok(following),
            Err(error @ SlurmError::Silent(_)) => Err(self.lost(&error)),
            Err(error) => {
                folder.remove()?;
                let hint = "see what the stage and the profile ask for, and what the site allows";
                Err(AttemptError::Failed(Failure::new(error, Some(hint))))
            }
        }
    }

    fn wait(&self, following: Following) -> Result<Ending, AttemptError> {
        if let Some(id) = following.id() {
            self.folder.jot(ID, &id);
        }
        let ending = following.wait(self);
        if let Some(id) = following.id() {
            self.folder.jot(ID, &id);
            self.work.notes.set("job", id);
        }
        ending.map_err(|error| self.lost(&error))
    }

    /// Slurm does not answer. The folder stays, for the job may be going.
    fn lost(&self, error: &SlurmError) -> AttemptError {
        let name = self.folder.name();
        if self.interrupted() {
            self.notice(&format!("the job was not cancelled; `scancel --name={name}` does it"));
            return AttemptError::Stopped(None);
        }
        let outage = self.cluster.profile.outage;
        let message =
            format!("Slurm has not answered for {outage:?} about the job {name}: {error}");
        let hint = "run again when it is back; a job that is still going will be adopted";
        AttemptError::Failed(Failure {
            log: Some(self.folder.log()),
            ..Failure::new(message, Some(hint))
        })
    }

    /// The folder of a job that gave outputs stays until they are recorded. Any other goes, so
    /// that no later run, to which Slurm no longer tells the state, takes the worker's word for it.
    fn conclude(&self, ending: &Ending) -> Result<Made, AttemptError> {
        let status = ending.status.as_ref();
        if let Some(machine) = status.and_then(|status| status.machine.as_ref()) {
            self.work.notes.set("on", machine);
        }
        let result = self.judge(status);
        if result.is_err() {
            self.folder.remove()?;
        }
        match result {
            Err(AttemptError::Failed(_)) if self.interrupted() => Err(AttemptError::Stopped(None)),
            other => other,
        }
    }

    fn judge(&self, status: Option<&Status>) -> Result<Made, AttemptError> {
        let (profile, stop) = (self.cluster.profile, || self.interrupted());
        let word = status.map(Status::word);
        let is_clean = matches!(word, None | Some("COMPLETED"));
        let id = status.map(|status| status.id).or_else(|| self.folder.read(ID));
        let patience = match word {
            None | Some("COMPLETED") if id.is_some() => profile.latency,
            // A worker that fails says why, but a job also fails if its worker never starts.
            Some("FAILED") => profile.latency.min(profile.grace()),
            _ => std::time::Duration::ZERO,
        };
        let report: Option<Report> = appears(patience, &stop, || self.folder.read(REPORT));
        for (name, value) in report.iter().flat_map(|report| &report.notes) {
            self.work.notes.set(name, value);
        }
        let job =
            id.map_or_else(|| format!("job {}", self.folder.name()), |id| format!("job {id}"));
        let ended = match status {
            Some(status) => format!("{job} ended {status}"),
            None => format!("{job} is not in the queue, sacct has no ending for it,"),
        };
        let failure = match report.map(|report| report.verdict) {
            Some(Verdict::Made(outputs, mut about, host)) if is_clean => {
                let Computation { environments, node, .. } = self.work;
                environments.look_again();
                environments.adopt(node, &mut about.discovered, host != ticket::host());
                let made: Vec<_> = outputs.values().copied().collect();
                match ticket::first_missing(self.work.store, &made, profile.latency, &stop) {
                    None => return Ok(Made { outputs, about: *about, batch: Batch::default() }),
                    Some(digest) => Failure::new(
                        format!("{job} made the object {digest}, which is not in the store"),
                        Some(SHARED),
                    ),
                }
            }
            Some(Verdict::Damaged(digest)) => return Err(StoreError::Damaged(digest).into()),
            Some(Verdict::Failed(failure)) if is_clean || word == Some("FAILED") => {
                let link = if status.is_some() { ":" } else { " and its worker said:" };
                Failure { message: format!("{ended}{link} {}", failure.message), ..failure }
            }
            None if is_clean || word == Some("FAILED") => {
                let hint =
                    (word.is_some() && !self.folder.log().exists()) || word == Some("COMPLETED");
                Failure::new(format!("{ended} and left no result"), hint.then_some(SHARED))
            }
            _ => Failure::new(ended, word.and_then(advice)),
        };
        let log = failure.log.clone().unwrap_or_else(|| self.folder.log());
        Err(AttemptError::Failed(Failure { log: Some(log), ..failure }))
    }
}

fn advice(state: &str) -> Option<&'static str> {
    match state {
        "OUT_OF_MEMORY" => Some("raise the stage's `memory`"),
        "TIMEOUT" => Some("raise the stage's `time`, or run again; training resumes"),
        "CANCELLED" | "PREEMPTED" | "NODE_FAIL" | "BOOT_FAIL" => {
            Some("run again; training resumes")
        }
        _ => None,
    }
}

impl JobProgress for JobAttempt<'_> {
    fn interrupted(&self) -> bool {
        self.work.observer.interrupted()
    }

    fn changed(&self, status: &Status) {
        let node = &self.work.node.name;
        if status.word() != "RUNNING" {
            // How far it had come would otherwise be shown in place of its state.
            let _ = self.folder.withdraw(PROGRESS);
        }
        self.work.observer.job(node, status.id, &status.to_string());
        if status.is_held() {
            let id = status.id;
            self.notice(&format!("job {id} of {node} is {status}, and may never start by itself"));
        }
    }

    fn has_reported(&self) -> bool {
        if let Some((done, total)) = self.folder.read(PROGRESS) {
            self.work.observer.progress(&self.work.node.name, done, total);
        }
        self.work.relay(&self.work.store.live_log_path(self.work.key));
        self.folder.path(REPORT).exists()
    }

    fn notice(&self, message: &str) {
        self.work.observer.notice(message);
    }
}
