"""Running plans, and listing runs."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import arbiter
import numpy as np
import pytest

# It notes that it started, and later which signal stopped it.
WAITING = """stages:
  wait:
    secrets: [LAB]
    trace: false
    run: |
      trap 'sleep 0.3; touch "$LAB/saved"; exit 1' INT TERM
      touch "$LAB/started"
      for _ in $(seq 1200); do sleep 0.05; done"""


def wait_for(name):
    deadline = time.monotonic() + 60
    while not Path(name).exists():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_run_has_the_id_that_the_command_line_gives_it(plan):
    Path("other truth.csv").write_text("id,size\n1,1\n2,3\n")
    run = arbiter.run(
        plan, params={"rate": np.float32(0.25)}, inputs={"truth": Path("other truth.csv")}
    )
    words = ["run", plan, "--set", "rate=0.25", "--input", "truth=other truth.csv", "--store", "b"]
    assert run.id in subprocess.check_output([arbiter.program(), *words], text=True)


@pytest.mark.parametrize("note", ["007", "--force", "$(touch x); 'a' \"b\" é😀\n#c", "true", ""])
def test_text_reaches_a_command_as_it_is(plan, note):
    run = arbiter.run(plan, params={"note": note}, targets="fit[seed=1]")
    assert run.params["note"] == note
    assert (run.file("fit.model") / "note").read_text() == note


def test_progress_is_printed_or_passed_on_or_left_out(plan, capsys):
    arbiter.run(plan)
    assert "5 nodes: 5 ran" in capsys.readouterr().err
    lines = []
    arbiter.run(plan, progress=lines.append)
    assert lines[0].split() == ["fit[seed=1]", "cached"]
    arbiter.run(plan, progress=False)
    assert capsys.readouterr().err == ""


def test_a_wrong_plan_and_a_failed_node_raise_the_programs_message(plan):
    with pytest.raises(arbiter.ArbiterError, match="did you mean `rate`") as raised:
        arbiter.run(plan, params={"rat": 1})
    assert raised.value.exit_code == 2

    Path(plan).write_text("stages: { fit: { run: echo out of memory; exit 3 } }")
    with pytest.raises(arbiter.RunFailed, match=r"(?s)fit failed.*\| out of memory") as failed:
        arbiter.run(plan)
    [failure] = failed.value.failures
    assert (failure.node, failure.log.read_text()) == ("fit", "out of memory\n")


def test_program_and_python_are_this_environments_though_it_is_not_activated(monkeypatch):
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    assert arbiter.program() == Path(sys.prefix, "bin/arbiter").resolve()
    Path("plan.yaml").write_text(
        "stages: { a: { run: python3 -c 'import sys; print(sys.prefix)' > out/o, out: [o] } }"
    )
    assert arbiter.run("plan.yaml").file("a").read_text().strip() == sys.prefix


def test_a_checkout_is_run_and_opened_in_its_own_store(sums, folder):
    subprocess.run([arbiter.program(), "checkout", "bundle", "copy"], check=True)
    run = arbiter.run("copy")
    assert (run.id, run.store) == (sums.id, folder / "copy/.arbiter")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_node_gets_to_save_its_state_when_python_is_interrupted_or_killed(stop, folder):
    Path("plan.yaml").write_text(WAITING)
    script = """import arbiter, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
arbiter.run('plan.yaml')"""
    with subprocess.Popen(
        [sys.executable, "-c", script],
        env=os.environ | {"LAB": str(folder)},
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as python:
        wait_for("started")
        # A terminal and a notebook both signal the whole group.
        os.killpg(python.pid, stop)
        said = python.communicate()[1]
    if stop == signal.SIGINT:
        assert said.endswith(b"KeyboardInterrupt\n") and Path("saved").exists()
    wait_for("saved")


def test_runs_are_listed_filtered_and_sorted(plan):
    assert arbiter.runs(store="lab") == []
    for rate, name in [(0.3, "middle"), (0.9, "high"), (0.1, "low")]:
        arbiter.run(plan, params={"rate": rate}, name=name, store="lab")
    listed = arbiter.runs(store="lab", metrics="mae", where=["rate>0.2"], sort="rate")

    assert [it.names for it in listed] == [["middle"], ["high"]]
    assert listed[0].metrics == {"mae": arbiter.ListedMetric(0.5, 2, "recomputed")}
    assert listed.to_arrow().select(["rate", "mae"]).to_pylist()[1] == {"rate": 0.9, "mae": 0.5}
    assert arbiter.open("high", store="lab").id == listed[1].id
