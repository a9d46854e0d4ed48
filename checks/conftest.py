"""Fixtures for the checks that compare Arbiter with outside libraries."""

import os
import subprocess
from pathlib import Path

import pytest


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
