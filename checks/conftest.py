"""Fixtures for the checks that compare Arbiter with outside libraries."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

# No check but test_retrieval.py may reach another machine, whatever a plan or a variable names.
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


@pytest.fixture(scope="module")
def browser():
    # The checks under torch/ share this file, and their Python has no Playwright.
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "Chromium must be on PATH"
    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    quiet += ["--disable-component-update", "--disable-sync", "--no-first-run"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=quiet, chromium_sandbox=os.geteuid() != 0
        )
