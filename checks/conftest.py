"""Fixtures for the checks that compare Arbiter with outside libraries."""

import json
import os
import subprocess
from pathlib import Path

import pytest

# No check may reach another machine, whatever a plan or the caller's environment names.
os.environ["ARBITER_OFFLINE"] = "1"
os.environ.pop("ARBITER_REMOTE", None)


@pytest.fixture(scope="session")
def plans():
    return Path(__file__).resolve().parent.parent / "plans"


@pytest.fixture(scope="session")
def arbiter():
    """Runs the binary that the variable ARBITER names, and demands the given exit code."""
    binary = Path(os.environ["ARBITER"]).resolve()

    def run(folder, *arguments, code=0):
        command = [str(binary), *map(str, arguments)]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def students_run(arbiter, plans, tmp_path_factory):
    """A folder whose store holds a local run of the students study, and that run's id."""
    folder = tmp_path_factory.mktemp("students-run")
    return folder, json.loads(arbiter(folder, "run", plans / "students.yaml", "--json"))["run"]
