//! Job states, as `squeue` and `sacct` print them, and what each says of a job's future.

use std::fmt;

/// What Slurm says of one job.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// The job's id.
    pub id: u64,
    /// The state, in Slurm's words: `RUNNING`, `CANCELLED by 1000`.
    pub state: String,
    /// The machine that it runs or ran on, if any.
    pub machine: Option<String>,
    /// Why it is in that state, if Slurm gives a reason.
    pub reason: Option<String>,
    pub(crate) name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Prospect {
    Going,
    Ended,
    /// It has ended, unless Slurm is about to requeue it.
    MayReturn,
    /// Another cluster of the federation has started it, and says nothing of it here.
    Elsewhere,
    Unknown,
}

impl Status {
    /// Reads `id|state|machine|reason|name`. The name is last because it can hold anything.
    /// Array and heterogeneous jobs, whose ids are no plain numbers, are never ours.
    pub(crate) fn parse(line: &str) -> Option<Self> {
        let fields: Vec<&str> = line.splitn(5, '|').map(str::trim).collect();
        let [id, state, machine, reason, name] = fields[..] else { return None };
        let given = |field: &str| {
            (!["", "None", "None assigned", "(null)"].contains(&field)).then(|| field.to_owned())
        };
        Some(Self {
            id: id.parse().ok()?,
            state: state.to_owned(),
            machine: given(machine),
            reason: given(reason),
            name: name.to_owned(),
        })
    }

    /// The state without what `sacct` adds to it: `CANCELLED` for `CANCELLED by 1000`.
    pub fn word(&self) -> &str {
        self.state.split([' ', '+']).next().unwrap_or_default()
    }

    pub(crate) fn prospect(&self) -> Prospect {
        match self.word() {
            "PENDING" | "CONFIGURING" | "POWER_UP_NODE" | "RUNNING" | "RESIZING" | "SIGNALING"
            | "SUSPENDED" | "STOPPED" | "COMPLETING" | "STAGE_OUT" | "UPDATE_DB" | "REQUEUED"
            | "REQUEUE_FED" | "REQUEUE_HOLD" | "EXPEDITING" | "RESV_DEL_HOLD" | "SPECIAL_EXIT" => {
                Prospect::Going
            }
            "COMPLETED" | "FAILED" | "CANCELLED" | "TIMEOUT" | "OUT_OF_MEMORY" | "DEADLINE" => {
                Prospect::Ended
            }
            "PREEMPTED" | "NODE_FAIL" | "BOOT_FAIL" => Prospect::MayReturn,
            "REVOKED" => Prospect::Elsewhere,
            _ => Prospect::Unknown,
        }
    }

    /// Ranks the copies of one job in a federation.
    pub(crate) fn headway(&self) -> u8 {
        match self.prospect() {
            Prospect::Elsewhere => 0,
            Prospect::Going if self.word() == "PENDING" => 2,
            Prospect::Going => 3,
            _ => 1,
        }
    }

    /// Whether the job waits for a person rather than for its turn.
    pub fn is_held(&self) -> bool {
        // Holds, requests that nothing can meet, and limits on one job, as Slurm's reasons name them.
        const MARKS: [&str; 12] = [
            "held",
            "hold",
            "invalid",
            "badconstraints",
            "never",
            "notallowed",
            "partition",
            "reservationdeleted",
            "perjob",
            "pernode",
            "perlimit",
            "qosmin",
        ];
        let reason = self.reason.as_deref().unwrap_or_default().to_lowercase();
        let has = |mark: &str| reason.contains(mark);
        // The time that a group may use in all does not come back when other jobs end.
        let is_used_up = has("grp") && (has("wall") || has("minutes") && !has("runminutes"));
        // A busy cluster's reason is a sentence about "higher priority partitions", and the names
        // of unavailable nodes can hold any word.
        let is_busy = ["nodes required", "reqnodenotavail"].iter().any(|it| reason.starts_with(it));
        let is_stuck = !is_busy && (is_used_up || MARKS.into_iter().any(has));
        matches!(self.word(), "REQUEUE_HOLD" | "RESV_DEL_HOLD" | "SPECIAL_EXIT")
            || (self.word() == "PENDING" && is_stuck)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.state)?;
        if let Some(machine) = &self.machine {
            write!(f, " on {machine}")?;
        }
        self.reason.as_ref().map_or(Ok(()), |reason| write!(f, " ({reason})"))
    }
}
