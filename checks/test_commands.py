"""Real programs as commands: Python's output, sockets and checkpoints, archivers, and a terminal."""

import json
import os
import pty
import signal
import subprocess
import sys

import pytest

BINARY = os.path.abspath(os.environ["ARBITER"])


def plan(folder, script, **more):
    stage = {"run": script, "out": ["o"], "timeout": "60s"} | more
    inputs = {name: name for name in stage.get("in", {})}
    (folder / "plan.yaml").write_text(json.dumps({"inputs": inputs, "stages": {"a": stage}}))


def on_a_terminal(folder, *arguments, typed=b""):
    """All that the call shows on a terminal, and its exit code."""
    child, terminal = pty.fork()
    if child == 0:
        os.chdir(folder)
        os.execve(BINARY, [BINARY, *arguments], os.environ | {"TERM": "xterm", "SHELL": "/bin/sh"})
    os.write(terminal, typed)
    shown = b""
    try:
        while piece := os.read(terminal, 4096):
            shown += piece
    except OSError:
        os.close(terminal)
    return shown.decode(errors="replace"), os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def test_the_example_resumes_after_ctrl_c_to_the_bytes_of_an_unbroken_run(arbiter, tmp_path):
    arbiter(tmp_path, "init", "resume")
    run = ["run", "plan.yaml", "--set", "epochs=6", "--json"]
    unbroken = json.loads(arbiter(tmp_path, *run, "--store", "other"))["run"]
    with subprocess.Popen(
        [BINARY, *run, "--follow"], cwd=tmp_path, stderr=subprocess.PIPE, text=True
    ) as first:
        next(line for line in first.stderr if "epoch 2" in line)
        first.send_signal(signal.SIGINT)
        assert first.wait() == 130
    assert json.loads(arbiter(tmp_path, *run))["run"] == unbroken
    log = arbiter(tmp_path, "show", "fit", "--log")
    assert "epoch 6" in log and "epoch 1" not in log


def test_what_python_printed_before_it_was_killed_is_in_the_log(arbiter, tmp_path):
    plan(
        tmp_path, f"{sys.executable} -c 'import os; print(\"last words\"); os.kill(os.getpid(), 9)'"
    )
    arbiter(tmp_path, "run", "plan.yaml", code=1)
    assert "last words" in arbiter(tmp_path, "show", "a", "--log")


def test_python_whose_reader_has_had_enough_is_no_failure(arbiter, tmp_path):
    plan(tmp_path, f"{sys.executable} -c 'for n in range(10**7): print(n)' | head -n 1 > out/o")
    arbiter(tmp_path, "run", "plan.yaml")
    assert arbiter(tmp_path, "show", "a.o", "--raw") == "0\n"


def test_a_multiprocessing_manager_starts_in_a_deep_project(arbiter, tmp_path):
    folder = tmp_path.joinpath(*["a long name for a folder"] * 6)
    folder.mkdir(parents=True)
    code = "import multiprocessing; print(multiprocessing.Manager().list([4])[0])"
    plan(folder, f"{sys.executable} -c '{code}' > out/o")
    arbiter(folder, "run", "plan.yaml")
    assert arbiter(folder, "show", "a.o", "--raw") == "4\n"


@pytest.mark.parametrize("packer", ["gzip", "xz", "bzip2"])
def test_a_large_input_can_be_unpacked_in_place(arbiter, tmp_path, packer):
    ending = {"gzip": "gz", "xz": "xz", "bzip2": "bz2"}[packer]
    (tmp_path / "rows").write_bytes(os.urandom(2 << 20))
    subprocess.run([packer, "rows"], cwd=tmp_path, check=True)
    reads = {"in": {f"rows.{ending}": f"inputs.rows.{ending}"}}
    plan(tmp_path, f"{packer} -d in/rows.{ending}; wc -c < in/rows > out/o", **reads)
    arbiter(tmp_path, "run", "plan.yaml")
    assert arbiter(tmp_path, "show", "a.o", "--raw") == f"{2 << 20}\n"


def test_an_input_that_is_mapped_for_writing_is_the_commands_own(arbiter, tmp_path):
    (tmp_path / "rows").write_bytes(bytes(2 << 20))
    code = 'import numpy; m = numpy.memmap("in/rows"); m[0] = 7; m.flush(); print(m.sum())'
    plan(tmp_path, f"{sys.executable} -c '{code}' > out/o", **{"in": {"rows": "inputs.rows"}})
    arbiter(tmp_path, "run", "plan.yaml")
    assert arbiter(tmp_path, "show", "a.o", "--raw") == "7\n"
    arbiter(tmp_path, "store", "check")


def test_a_prompt_on_the_terminal_fails_at_once(tmp_path):
    plan(tmp_path, "read answer < /dev/tty; echo > out/o")
    shown, code = on_a_terminal(tmp_path, "run", "plan.yaml")
    assert code == 1 and "/dev/tty" in shown and "timed out" not in shown


def test_the_display_shows_a_running_nodes_last_line(tmp_path):
    plan(tmp_path, "printf 'old\\nstep %s of 9' 3; sleep 2; echo > out/o")
    shown, code = on_a_terminal(tmp_path, "run", "plan.yaml")
    assert code == 0 and "step 3 of 9" in shown


def test_a_shell_is_interactive_in_the_failed_attempt(arbiter, tmp_path):
    plan(tmp_path, "echo half > out/o; false", **{"with": {"rate": 5}})
    arbiter(tmp_path, "run", "plan.yaml", code=1)
    shown, code = on_a_terminal(tmp_path, "shell", "a", typed=b"echo $(cat out/o)-$rate; exit 3\n")
    assert code == 3 and "half-5" in shown
