"""The folder that release/build wrote, which ARBITER_RELEASE names, used far from the checkout."""

import json
import os
import subprocess
import sys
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


@pytest.fixture(scope="module")
def wheel(release):
    (wheel,) = release.glob("arbiter_lab-*-py3-none-manylinux_*.whl")
    return wheel


def install(folder, *command, **variables):
    """Runs an installer that cannot find Rust, or any other program."""
    subprocess.run(command, cwd=folder, env=os.environ | {"PATH": ""} | variables, check=True)


def installed(package, folder, *arguments):
    """Runs the unpacked program, with nothing else on PATH."""
    alone = {"PATH": str(package), "ARBITER_OFFLINE": "1"}
    return subprocess.check_output(["arbiter", *arguments], cwd=folder, env=alone, text=True)


def test_the_checksums_hold(release):
    listed = subprocess.check_output(["sha256sum", "--check", "SHA256SUMS"], cwd=release, text=True)
    assert listed.count(": OK") == 4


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


NEWCOMER = """
import sys, arbiter
arbiter.run("students", out="study.zip")
run = arbiter.open("study.zip", expect=sys.argv[1])
print(run.audit().verified, run.passed, run.table("games.train").num_rows, len(run.table("fit.log")))
"""


def test_pip_installs_the_wheel_and_python_runs_audits_and_reads_the_study(
    release, wheel, tmp_path
):
    python = tmp_path / "new é/bin/python"
    install(tmp_path, sys.executable, "-m", "venv", "--without-pip", python.parents[1])
    install(tmp_path, sys.executable, "-m", "pip", "--python", python, "install", wheel)
    installed(python.parent, tmp_path, "init", "--dir", "students")
    published = (release / "students.run-id").read_text().strip()
    alone = {"PATH": "", "ARBITER_OFFLINE": "1"}
    command = [python, "-c", NEWCOMER, published]
    said = subprocess.check_output(command, cwd=tmp_path, env=alone, text=True)
    # The plan has 4,096 positions, and nine trainings of 192 updates.
    assert said.split() == ["True", "False", "4096", str(9 * 192)]


def test_uv_installs_the_wheel_as_a_tool_which_is_the_archives_program(wheel, package, tmp_path):
    uv = Path(os.environ["ARBITER_R"], "bin/uv")
    places = {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
    install(tmp_path, uv, "tool", "install", "--python", sys.executable, wheel, **places)
    assert (tmp_path / "bin/arbiter").read_bytes() == (package / "arbiter").read_bytes()
    assert installed(tmp_path / "bin", tmp_path, "-V").split()[1] == wheel.name.split("-")[1]


def test_the_package_finds_its_program_after_pip_install_target(wheel, tmp_path):
    install(tmp_path, sys.executable, "-m", "pip", "install", "--no-deps", "--target=.", wheel)
    command = [sys.executable, "-c", "import arbiter; print(arbiter.runs(), arbiter.program())"]
    said = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert said == f"[] {tmp_path}/bin/arbiter\n"
    assert (tmp_path / "arbiter/py.typed").exists()
