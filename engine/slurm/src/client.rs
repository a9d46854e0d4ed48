//! Calls to Slurm's programs. Each is bounded in time, and goes to no shell.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::{Job, Status};

/// The programs that must be on PATH. `sacct` is used if it is there.
pub const PROGRAMS: [&str; 3] = ["sbatch", "squeue", "scancel"];

/// Slurm's programs give up on a silent controller well before this.
const LONGEST_CALL: Duration = Duration::from_secs(120);

/// Variables of these families change what Slurm's programs do, or describe a job that we run in.
const FAMILIES: [&str; 6] = ["SLURM_", "SBATCH_", "SQUEUE_", "SCANCEL_", "SACCT_", "SRUN_"];
/// Of those, the ones that say where the cluster is and who pays, which sites set for their users.
const KEPT: [&str; 9] = [
    "SLURM_CONF",
    "SLURM_CONF_SERVER",
    "SLURM_CLUSTERS",
    "SLURM_JWT",
    "SBATCH_ACCOUNT",
    "SBATCH_PARTITION",
    "SBATCH_QOS",
    "SBATCH_RESERVATION",
    "SBATCH_WCKEY",
];

/// Why Slurm did not do what it was asked.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SlurmError {
    /// It said no, and no job came of it.
    #[error("{0}")]
    Refused(String),
    /// The user has as many jobs in the queue as the site allows.
    #[error("{0}")]
    Full(String),
    /// It gave no answer, so what was asked may or may not have been done.
    #[error("{0}")]
    Silent(String),
}

/// Submits the job, whose script is in place, and gives its id if `sbatch` printed one.
pub(crate) fn submit(job: &Job) -> Result<Option<u64>, SlurmError> {
    let printed = call("sbatch", &job.arguments())?;
    // A site's wrapper may print lines of its own. Ours is `ID` or `ID;CLUSTER`.
    Ok(printed.lines().rev().find_map(|line| line.split(';').next()?.trim().parse().ok()))
}

/// The user's jobs that the controller knows of, which includes those that ended minutes ago.
///
/// In a federation each cluster has a copy of a job, and the one that starts it revokes the others.
/// Only `--sibling` shows them all, and of those the copy that has come furthest counts.
pub(crate) fn list() -> Result<Vec<Status>, SlurmError> {
    const FORMAT: &str = "--format=%i|%T|%N|%r|%j";
    let arguments = ["--me", "--all", "--sibling", "--states=all", "--noheader", FORMAT];
    let mut jobs: Vec<_> = call("squeue", &arguments)?.lines().filter_map(Status::parse).collect();
    jobs.sort_by_key(|job| (job.id, Reverse(job.headway())));
    jobs.dedup_by(|later, first| (later.id, &later.name) == (first.id, &first.name));
    Ok(jobs)
}

/// What accounting has on these jobs. Many sites have none, so a failure is no error.
pub(crate) fn recall(ids: &[u64]) -> Vec<Status> {
    let ids: Vec<String> = ids.iter().map(u64::to_string).collect();
    let jobs = format!("--jobs={}", ids.join(","));
    let format = "--format=JobIDRaw,State,NodeList,Reason,JobName";
    let printed = call("sacct", &["--allocations", "--noheader", "--parsable2", format, &jobs]);
    // The reason on record is what once kept the job waiting, not why it ended.
    let status = |line| Some(Status { reason: None, ..Status::parse(line)? });
    printed.unwrap_or_default().lines().filter_map(status).collect()
}

/// Cancels jobs, which the caller has just seen under our names.
pub(crate) fn cancel(ids: &[u64]) -> Result<(), SlurmError> {
    let ids = ids.iter().map(u64::to_string);
    call("scancel", &["--quiet".to_owned()].into_iter().chain(ids).collect::<Vec<_>>()).map(drop)
}

fn call(program: &str, arguments: &[impl AsRef<str>]) -> Result<String, SlurmError> {
    let mut command = Command::new(program);
    // In a group of its own, Ctrl-C does not end it between submitting a job and saying so.
    command.args(arguments.iter().map(AsRef::as_ref)).stdin(Stdio::null()).process_group(0);
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if FAMILIES.iter().any(|family| text.starts_with(family)) && !KEPT.contains(&&*text) {
            command.env_remove(&name);
        }
    }
    match output(&mut command) {
        Ok(Ok(printed)) => Ok(printed),
        Ok(Err(complaint)) => Err(classify(program, &complaint)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            Err(SlurmError::Refused(format!("{program} could not be run: {error}")))
        }
        Err(error) => Err(SlurmError::Silent(format!("{program} failed: {error}"))),
    }
}

/// What the program printed: on standard output if it succeeded, and on standard error if not.
fn output(command: &mut Command) -> io::Result<Result<String, String>> {
    let (out, err) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let mut child = command.stdout(out.try_clone()?).stderr(err.try_clone()?).spawn()?;
    let start = Instant::now();
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if start.elapsed() > LONGEST_CALL {
            child.kill()?;
            child.wait()?;
            return Err(io::ErrorKind::TimedOut.into());
        }
        std::thread::sleep(Duration::from_millis(2));
    };
    let read = |mut file: File, most| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.take(most).read_to_end(&mut bytes))?;
        io::Result::Ok(String::from_utf8_lossy(&bytes).into_owned())
    };
    match status.code() {
        Some(0) => read(out, u64::MAX).map(Ok),
        Some(_) => read(err, 2000).map(Err),
        None => Err(io::Error::other(status.to_string())),
    }
}

/// Slurm's programs exit with 1 whatever went wrong, so their words are all there is to go by.
fn classify(program: &str, complaint: &str) -> SlurmError {
    const SILENCE: [&str; 7] = [
        "Unable to contact slurm controller",
        "Socket timed out",
        "Zero Bytes were transmitted",
        "Communication connection failure",
        "Connection refused",
        "temporarily",
        "standby mode",
    ];
    let prefix = format!("{program}: error: ");
    let lines = complaint.lines().map(|line| line.trim_start_matches(&prefix).trim());
    let lines: Vec<&str> = lines.filter(|line| !line.is_empty()).collect();
    let message = format!("{program} failed: {}", lines.join("; "));
    if SILENCE.iter().any(|words| complaint.contains(words)) {
        SlurmError::Silent(message)
    } else if complaint.contains("MaxSubmit") || complaint.contains("GrpSubmit") {
        SlurmError::Full(message)
    } else {
        SlurmError::Refused(message)
    }
}
