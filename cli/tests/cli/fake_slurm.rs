//! Stand-ins for Slurm's programs, whose jobs are plain processes and whose states a test sets.
//! `checks/test_slurm.py` holds the real ones to the same arguments and formats.

use std::fs;
use std::ops::Deref;
use std::process::Command;

use rustix::process::{Pid, Signal};

use crate::lab::{Lab, Running, Said, wait_until};

/// Each call is logged, and goes through `slurm/before-PROGRAM` and `after-PROGRAM` if they exist.
const PRELUDE: &str = r#"PATH=$LAB/bin:/usr/bin:/bin; cd "$LAB/slurm"; me=${0##*/}
echo "$me $*" >> calls
hook() { if [ -e "$1-$me" ]; then . "./$1-$me"; fi; }
put() { echo "$1|$2|n1|None|$(cat "$1.name")" > "new-$$"; mv "new-$$" "$1.queued"; }
hook before"#;

const PROGRAMS: [(&str, &str); 5] = [
    (
        "sbatch",
        r#"id=101; while [ -e $id.name ]; do id=$((id + 1)); done
for argument; do case $argument in
  --job-name=*) echo "${argument#*=}" > $id.name;;
  --output=*) printf '%s\n' "${argument#*=}" | sed 's/%%/%/g' > $id.log;;
esac; done
printf '%s\n' "$@" > $id.arguments; env > $id.variables; cp "$argument" $id.sh
put $id PENDING; ls *.queued | xargs cat | grep -cE 'PENDING|RUNNING' >> crowds
[ -e hold ] || launch $id > /dev/null 2>&1 &
hook after
echo "$id;lab""#,
    ),
    (
        "launch",
        r#"id=$1; put $id RUNNING
(cd "$LAB"; SLURM_JOB_ID=$id exec bash "slurm/$id.sh") >> "$(cat $id.log)" 2>&1 &
echo $! > $id.pid; wait $! && state=COMPLETED || state=FAILED; rm $id.pid
[ -e $id.cancelled ] && state=CANCELLED
hook after
put $id "$state""#,
    ),
    ("squeue", "cat *.queued 2> /dev/null; true"),
    (
        "scancel",
        r#"shift; for id; do
  touch $id.cancelled
  if [ -e $id.pid ]; then kill "$(cat $id.pid)"; else put $id CANCELLED; fi
done"#,
    ),
    ("sacct", "echo 'Slurm accounting storage is disabled' >&2; exit 1"),
];

pub struct Cluster(Lab);

impl Deref for Cluster {
    type Target = Lab;

    fn deref(&self) -> &Lab {
        &self.0
    }
}

impl Cluster {
    /// Jobs get ids from 101 on, and start at once.
    pub fn with_plan(plan: &str) -> Self {
        let cluster = Self(Lab::with_plan(plan));
        for (name, script) in PROGRAMS {
            cluster.write_program(&format!("bin/{name}"), &format!("{PRELUDE}\n{script}"));
        }
        cluster.write("slurm/calls", "");
        cluster.profile("");
        cluster
    }

    /// Jobs wait until [`Cluster::launch`].
    pub fn holding(plan: &str) -> Self {
        let cluster = Self::with_plan(plan);
        cluster.write("slurm/hold", "");
        cluster
    }

    /// The site profile: short waits, and what `more` says.
    pub fn profile(&self, more: &str) {
        let waits = ["poll: 300ms", "latency: 200ms"].into_iter();
        let waits: Vec<_> = waits.filter(|wait| !more.contains(&wait[..5])).collect();
        self.write("site.yaml", &format!("{}\n{more}", waits.join("\n")));
    }

    /// Shell text for a program to run: `before-squeue`, `after-launch`.
    pub fn hook(&self, when: &str, script: &str) {
        self.write("slurm/new-hook", script);
        fs::rename(self.path("slurm/new-hook"), self.path(&format!("slurm/{when}"))).unwrap();
    }

    /// The call. Its PATH holds nothing else, so that it cannot reach a real Slurm.
    pub fn submission(&self, arguments: &[&str]) -> Command {
        let run = ["run", "plan.yaml", "--json", "--executor=slurm", "--profile=site.yaml"];
        let mut command = self.command(&[&run, arguments].concat());
        command.env("PATH", self.path("bin"));
        command
    }

    pub fn submit(&self, arguments: &[&str]) -> Said {
        self.start_submitting(arguments).finish()
    }

    pub fn start_submitting(&self, arguments: &[&str]) -> Running {
        Running::of(&mut self.submission(arguments))
    }

    /// Starts a waiting job. It is over when the result has finished.
    pub fn launch(&self, id: u32) -> Running {
        self.wait_for(&format!("slurm/{id}.queued"));
        Running::of(
            Command::new(self.path("bin/launch")).arg(id.to_string()).env("LAB", self.path("")),
        )
    }

    pub fn signal_job(&self, id: u32, signal: Signal) {
        let pid = self.read(&format!("slurm/{id}.pid")).trim().parse().unwrap();
        let _ = rustix::process::kill_process(Pid::from_raw(pid).unwrap(), signal);
    }

    /// The arguments of each call of a program so far.
    pub fn calls(&self, program: &str) -> Vec<String> {
        let calls = self.read("slurm/calls");
        let own = calls.lines().filter_map(|call| call.strip_prefix(program));
        own.map(|arguments| arguments.trim().to_owned()).collect()
    }

    /// Waits until a run has looked at the queue, from start to end, after this moment.
    pub fn wait_for_a_look(&self) {
        let before = self.calls("squeue").len();
        wait_until("a look at the queue", || self.calls("squeue").len() >= before + 3);
    }

    /// The arguments that submitted the first job of a stage.
    pub fn arguments(&self, stage: &str) -> Vec<String> {
        let of = |id| self.read(&format!("slurm/{id}.arguments"));
        let own = (101..).map(of).find(|text| text.contains(&format!("=arbiter-{stage}-")));
        own.unwrap().lines().map(str::to_owned).collect()
    }
}
