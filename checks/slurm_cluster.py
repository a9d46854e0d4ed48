"""A real Slurm cluster of two nodes in one folder, on the loopback of a private network.

It has its own munge key, socket and slurm.conf, and no accounting. It needs root.
"""

import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

NODES = ["n1", "n2"]

CONFIGURATION = """\
ClusterName=arbiter
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=6817
SlurmUser=root
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdSpoolDir={folder}/spool-%n
SlurmdPidFile={folder}/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory,CR_LLN
DefMemPerCPU=100
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
ReturnToService=2
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=6818 CPUs=5 RealMemory=4000
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=6819 CPUs=5 RealMemory=4000
PartitionName=main Nodes=n1,n2 Default=YES
PartitionName=second Nodes=n2
PartitionName=urgent Nodes=n1,n2 PriorityTier=2
"""

# Slurm binds to the address of the machine's name. It resolves no address at all on a machine
# whose only one is 127.0.0.1, which glibc takes for one without IPv4.
NETWORK = """\
hostname localhost && ip link set lo up && ip address add 127.0.0.2/8 dev lo && exec "$@"
"""


def wait_until(what: str, happened: Callable[[], object], seconds: float = 120) -> None:
    """Waits for something that is bound to happen. The limit only turns a hang into a failure."""
    deadline = time.monotonic() + seconds
    while not happened():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited in vain for {what}")
        time.sleep(0.02)


class Cluster:
    """The daemons, and the environment in which Slurm's programs reach them and no others."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.daemons: list[subprocess.Popen[bytes]] = []
        foreign = ("SLURM", "SBATCH", "SQUEUE", "SCANCEL", "SINFO", "ARBITER_S")
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith(foreign)
        }
        self.environment["PATH"] += ":/usr/sbin"
        self.environment["SLURM_CONF"] = str(folder / "slurm.conf")

    def inside(self, *command: str) -> list[str]:
        """The command that becomes `command`, in the cluster's network."""
        return ["nsenter", "--net", "--uts", f"--target={self.daemons[0].pid}", *command]

    def call(self, *command: str) -> str:
        inside = self.inside(*command)
        return subprocess.check_output(inside, env=self.environment, cwd=self.folder, text=True)

    def jobs(self) -> dict[int, tuple[str, str]]:
        """The name and the state of every job so far, by id."""
        lines = self.call("squeue", "--noheader", "--states=all", "--format=%i %j %T").splitlines()
        return {int(job): (name, state) for job, name, state in map(str.split, lines)}

    def addresses(self) -> list[str]:
        """The addresses on which anything listens in the cluster's network."""
        sockets = self.call("ss", "--no-header", "-lntu").splitlines()
        return sorted(line.split()[4] for line in sockets)

    def start(self) -> None:
        folder = self.folder
        (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder))
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)
        files = [f"--{name}-file={folder}/munge.{name}" for name in ["key", "pid", "seed"]]
        munge = ["/usr/sbin/munged", "--foreground", f"--socket={folder}/munge.socket", *files]
        self._spawn(["unshare", "--net", "--uts", "sh", "-c", NETWORK, "sh", *munge])
        wait_until("munge", (folder / "munge.socket").exists, 30)
        self._spawn(self.inside("/usr/sbin/slurmctld", "-D"))
        wait_until("the controller", self.addresses, 30)
        for node in NODES:
            (folder / f"spool-{node}").mkdir()
            self._spawn(self.inside("/usr/sbin/slurmd", "-D", "-N", node))
        self.drain()

    def _spawn(self, command: list[str]) -> None:
        with (self.folder / "daemons.log").open("ab") as log:
            self.daemons.append(
                subprocess.Popen(
                    command, env=self.environment, cwd=self.folder, stdout=log, stderr=log
                )
            )

    def release(self, job: int) -> None:
        """Lets a requeued job start now. Slurm would keep it waiting for two minutes."""
        wait_until("the job to be requeued", lambda: self.jobs()[job][1] == "PENDING")
        # A node refuses a job that starts in the second in which it was stopped there.
        self.call("scontrol", "update", f"JobId={job}", "StartTime=now+1")

    def drain(self) -> None:
        """Cancels every job of this cluster, and waits until both nodes are idle."""
        going = ["squeue", "--noheader", "--format=%i"]
        if jobs := self.call(*going).split():
            self.call("scancel", *jobs)
        idle = ["sinfo", "--noheader", "--Node", "--partition=main", "--format=%t"]
        wait_until("idle nodes", lambda: self.call(*idle).split() == ["idle"] * len(NODES))

    def stop(self) -> None:
        for daemon in reversed(self.daemons):
            daemon.terminate()
            try:
                daemon.wait(20)
            except subprocess.TimeoutExpired:
                daemon.kill()
                daemon.wait()


@contextmanager
def running_cluster() -> Iterator[Cluster]:
    # A socket's path is short, and munge wants everyone to be able to reach it.
    with TemporaryDirectory(prefix="slurm-", dir="/tmp") as folder, ExitStack() as stack:
        os.chmod(folder, 0o755)
        cluster = Cluster(Path(folder))
        stack.callback(cluster.stop)
        try:
            cluster.start()
        except Exception as error:
            error.add_note((cluster.folder / "daemons.log").read_text())
            raise
        stack.callback(cluster.drain)
        yield cluster
