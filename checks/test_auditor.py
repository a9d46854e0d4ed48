"""The build without burn, which the variable ARBITER_AUDITOR names, audits every shipped study."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest


def audit(bundle, *arguments):
    """Audits with nothing on PATH, so no engine or interpreter can take part."""
    command = [Path(os.environ["ARBITER_AUDITOR"]).resolve(), "audit", bundle, *arguments]
    return subprocess.run(
        command, cwd=bundle.parent, env={"PATH": ""}, capture_output=True, text=True, check=False
    )


@pytest.fixture(scope="module", params=["students.yaml", "puzzle-moves.yaml", "own-model"])
def published(request, arbiter, plans, tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    puzzles = Path(os.environ["ARBITER_DATA"]).resolve() / "puzzles-eval.csv.zst"
    inputs = [f"--input=train={puzzles}", f"--input=eval={puzzles}"]
    inputs = inputs if request.param == "puzzle-moves.yaml" else []
    run = arbiter(folder, "run", plans / request.param, *inputs, "--out", "bundle", "--json")
    shutil.rmtree(folder / ".arbiter")
    return folder / "bundle", json.loads(run)["run"]


@pytest.mark.parametrize("level", ["bytes", "results"])
def test_it_verifies_the_bundle(published, level):
    bundle, run = published
    done = audit(bundle, "--level", level, "--expect", run)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "unverified" not in done.stdout


def test_it_says_that_it_cannot_replay(published):
    done = audit(published[0], "--level", "replay")
    assert done.returncode == 3, done.stdout + done.stderr
