"""The folder that release/build wrote, which ARBITER_RELEASE names, used far from the checkout."""

import json
import os
import subprocess
import zipfile
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def release():
    return Path(os.environ["ARBITER_RELEASE"]).resolve()


@pytest.fixture(scope="module")
def package(release, tmp_path_factory):
    folder = tmp_path_factory.mktemp("opt é")
    (archive,) = release.glob("arbiter-*.tar.gz")
    subprocess.run(["tar", "-xzf", archive, "-C", folder], check=True)
    (package,) = folder.iterdir()
    return package


def installed(package, folder, *arguments):
    """Runs the unpacked program, with nothing else on PATH."""
    alone = {"PATH": str(package), "ARBITER_OFFLINE": "1"}
    return subprocess.check_output(["arbiter", *arguments], cwd=folder, env=alone, text=True)


def test_the_checksums_hold(release):
    listed = subprocess.check_output(["sha256sum", "--check", "SHA256SUMS"], cwd=release, text=True)
    assert listed.count(": OK") == 3


def test_the_program_makes_the_published_run_again_and_audits_it(release, package, tmp_path):
    published = (release / "students.run-id").read_text().strip()
    installed(package, tmp_path, "init")
    assert (
        json.loads(installed(package, tmp_path, "run", "plan.yaml", "--json"))["run"] == published
    )
    installed(package, tmp_path, "audit", "--expect", published)
    installed(package, tmp_path, "audit", release / "students.zip", "--expect", published)


def test_the_bundle_holds_nine_trained_checkpoints(release):
    with zipfile.ZipFile(release / "students.zip") as bundle:
        names = [name for name in bundle.namelist() if "outputs/fit/" in name]
    assert sum(name.endswith("checkpoint.safetensors") for name in names) == 9


def test_bash_completes_commands_options_and_examples(package):
    def offered(*words):
        script = """source "$0"; COMP_WORDS=(arbiter "$@"); COMP_CWORD=$#
            _arbiter arbiter "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
        command = ["bash", "-c", script, package / "completions/arbiter.bash", *words]
        return subprocess.check_output(command, text=True).split()

    assert offered("au") == ["audit"]
    assert offered("audit", "--expect-") == ["--expect-lock"]
    assert offered("init", "sci") == ["scikit-learn"]


def test_the_auditors_build_has_the_same_code_and_no_feature(package):
    full = installed(package, package, "--version").splitlines()
    auditor = subprocess.check_output([os.environ["ARBITER_AUDITOR"], "--version"], text=True)
    assert full[1] == "features: models"
    assert auditor.splitlines() == [full[0], "features: none", full[2]]
