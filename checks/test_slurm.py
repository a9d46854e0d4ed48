"""Runs on a real Slurm cluster of two nodes, without accounting."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from slurm_cluster import NODES, running_cluster, wait_until
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

TRAINING = """\
stages:
  games: { uses: chess.selfplay, with: { nodes: 50, train: 256, dev: 32 }, local: true }
  net: { uses: model.student, with: { core: gru, seed: 1 } }
  fit:
    uses: train
    in: { model: net.checkpoint, data: games.train }
    with: { steps: 1000, batch: 16, seed: 1, keep: [200, 500] }
"""

WAITING = """\
stages:
  wait:
    matrix: { n: [1, 2] }
    secrets: [GO]
    run: until test -e "$GO"; do sleep 0.1; done; echo $n > out/o
    out: [o]
"""


@pytest.fixture(scope="module")
def daemons():
    with running_cluster() as cluster:
        yield cluster


class Lab:
    """A folder with an awkward name, and the jobs that were submitted since it was made."""

    def __init__(self, cluster, folder):
        self.cluster, self.folder = cluster, folder
        self.earlier, self.runs = set(cluster.jobs()), []
        folder.mkdir()
        self.profile("")

    def profile(self, more, poll="3s"):
        (self.folder / "site.yaml").write_text(f"poll: {poll}\n{more}")

    def start(self, plan, *arguments, **variables):
        (self.folder / "plan.yaml").write_text(plan)
        command = [Path(os.environ["ARBITER"]).resolve(), "run", "plan.yaml", "--json", *arguments]
        variables |= {"ARBITER_PROFILE": "site.yaml", "GO": str(self.folder / "go")}
        run = subprocess.Popen(
            self.cluster.inside(*command, "--executor", "slurm"),
            cwd=self.folder,
            env=self.cluster.environment | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            process_group=0,
        )
        self.runs.append(run)
        return run

    def states(self):
        jobs = sorted(self.cluster.jobs().items())
        return {job: state for job, (_, state) in jobs if job not in self.earlier}

    def wait_for_states(self, *states):
        wait_until(f"the jobs to be {states}", lambda: tuple(self.states().values()) == states)

    def pause_after_step(self, step):
        """Holds the only job's worker, so that it cannot finish first, and gives the job's id.
        Slurm wakes a job that it ends."""
        tmp = self.folder / ".arbiter/v1/tmp"

        def holders():
            walk = os.walk(tmp)
            return [Path(folder) for folder, _, names in walk if f"step_{step}" in str(names)]

        wait_until(f"step {step}", holders)
        worker = holders()[0].relative_to(tmp).parts[0].partition("-")[0]
        os.kill(int(worker), signal.SIGSTOP)
        (job,) = self.states()
        return job


@pytest.fixture
def lab(daemons, tmp_path):
    lab = Lab(daemons, tmp_path / "50% of 'it' \"%j\"")
    yield lab
    for run in lab.runs:
        run.kill()
        run.communicate()
    daemons.drain()


def finish(run, code=0):
    printed, said = run.communicate(timeout=600)
    assert run.returncode == code, said
    return json.loads(printed)


@pytest.fixture(scope="module")
def unbroken(arbiter, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    (folder / "plan.yaml").write_text(TRAINING)
    return json.loads(arbiter(folder, "run", "plan.yaml", "--json"))["run"]


def test_the_cluster_listens_on_loopback_only_and_has_no_accounting(daemons):
    assert daemons.addresses() == ["127.0.0.1:6817", "127.0.0.1:6818", "127.0.0.1:6819"]
    with pytest.raises(subprocess.CalledProcessError):
        daemons.call("sacct")


def test_the_students_study_has_one_run_id_here_and_on_the_cluster(
    arbiter, plans, lab, students_run
):
    result = finish(lab.start((plans / "students.yaml").read_text(), "--out", "bundle"))
    _, local = students_run
    assert result["run"] == local
    jobs = [node for node in result["nodes"] if "job" in node.get("notes", {})]
    assert {node["name"].partition("[")[0] for node in jobs} == {"games", "fit", "predict"}
    assert {node["notes"]["on"] for node in jobs} == set(NODES)
    assert list(lab.states().values()) == ["COMPLETED"] * 19
    arbiter(lab.folder, "audit", "bundle", "--expect", local)


def test_a_training_cancelled_half_way_resumes_to_the_same_bits(lab, unbroken):
    run = lab.start(TRAINING)
    job = lab.pause_after_step(200)
    lab.cluster.call("scancel", str(job))
    error = finish(run, 1)["nodes"][2]["error"]
    assert error["message"].startswith(f"job {job} ended CANCELLED")
    assert f"JOB {job} ON" in Path(error["log"]).read_text()
    result = finish(lab.start(TRAINING))
    assert 200 <= int(result["nodes"][2]["notes"]["resumed_from_step"]) < 1000
    assert result["run"] == unbroken


def test_a_training_requeued_and_then_preempted_is_one_job_with_the_same_bits(lab, unbroken):
    def steps_shown():
        (folder,) = (lab.folder / "curves/fit").iterdir()
        events = EventAccumulator(str(folder), size_guidance={"scalars": 0}).Reload()
        return [point.step for point in events.Scalars("loss")]

    run = lab.start(TRAINING, "--tensorboard", "curves")
    job = lab.pause_after_step(200)
    assert steps_shown()[0] == 1
    lab.cluster.call("scontrol", "requeue", str(job))
    lab.cluster.release(job)
    lab.pause_after_step(500)
    rival = ["--partition=urgent", "--nodes=2", "--exclusive", "--output=/dev/null", "--wrap=true"]
    lab.cluster.call("sbatch", *rival)
    lab.cluster.release(job)
    result = finish(run)
    notes = result["nodes"][2]["notes"]
    assert notes["restarts"] == "2"
    assert 500 <= int(notes["resumed_from_step"]) < 1000
    assert lab.states() == {job: "COMPLETED", job + 1: "COMPLETED"}
    assert result["run"] == unbroken
    assert steps_shown() == list(range(1, 1001))


def test_a_job_whose_node_goes_down_fails_by_that_state(lab):
    lab.profile("defaults: { partition: second, options: [--no-requeue] }", poll="1s")
    run = lab.start("stages: { a: { run: sleep 600 } }")
    lab.wait_for_states("RUNNING")
    lab.cluster.call("scontrol", "update", "NodeName=n2", "State=DOWN", "Reason=test")
    assert "ended NODE_FAIL on n2" in finish(run, 1)["nodes"][0]["error"]["message"]


def test_the_next_run_adopts_the_jobs_of_one_that_was_killed(lab):
    first = lab.start(WAITING)
    lab.wait_for_states("RUNNING", "RUNNING")
    first.kill()
    second = lab.start(WAITING)
    assert "RUNNING" in second.stderr.readline()
    (lab.folder / "go").touch()
    assert {int(node["notes"]["job"]) for node in finish(second)["nodes"]} == set(lab.states())
    assert list(lab.states().values()) == ["COMPLETED"] * 2


def test_ctrl_c_cancels_our_jobs_and_leaves_another_alone(lab):
    name = "--job-name=arbiter-wait-0123456789ab"
    lab.cluster.call("sbatch", name, "--output=/dev/null", "--wrap=sleep 600")
    run = lab.start(WAITING)
    lab.wait_for_states("RUNNING", "RUNNING", "RUNNING")
    os.killpg(run.pid, signal.SIGINT)
    finish(run, 130)
    assert list(lab.states().values()) == ["RUNNING", "CANCELLED", "CANCELLED"]


def test_slurm_grants_what_is_asked_whatever_the_callers_variables_say(lab):
    plan = "stages: { a: { run: echo, cores: 2, memory: 1.5G, time: 90m } }"
    lab.profile("defaults: { partition: second, options: [--comment=a b] }")
    inherited = {"SBATCH_ARRAY_INX": "1-3", "SBATCH_MEM_PER_CPU": "9", "SQUEUE_PARTITION": "main"}
    result = finish(lab.start(plan, "--store", "back\\slash %j", **inherited))
    (job,) = lab.states()
    granted = lab.cluster.call("squeue", "-h", "-tall", f"-j{job}", "--format=%c %m %l %P %k")
    assert granted == "2 1.50G 1:30:00 second a b\n"
    assert result["nodes"][0]["notes"] == {"job": str(job), "on": "n2"}


def test_what_slurm_refuses_is_reported_in_its_words(lab):
    result = finish(lab.start("stages: { a: { run: echo, partition: nowhere } }"), 1)
    assert "Invalid partition name" in result["nodes"][0]["error"]["message"]
