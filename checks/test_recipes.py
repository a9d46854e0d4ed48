"""The recipes of docs/signing.md and docs/auditing-in-ci.md, run as they are written."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

DOCS = Path(__file__).resolve().parent.parent / "docs"
PLAN = "stages: { say: { run: echo hello > out/word, out: [word] } }"


def block(page, heading, language):
    section = re.split(rf"(?m)^#+ {heading}\n", (DOCS / page).read_text())[1]
    return re.search(rf"```{language}\n(.*?)```", section, re.DOTALL)[1]


def shell(folder, script, **variables):
    path = f"{folder.parent / 'bin'}:{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "HOME": str(folder.parent), **variables}
    command = ["bash", "-ec", script]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=False)


@pytest.fixture
def home(tmp_path, arbiter):
    """A home folder with an unsigned `bundle`, two keys, and `allowed_signers` for the first."""
    for name in ["bin", ".ssh"]:
        (tmp_path / name).mkdir()
    (tmp_path / "bin/arbiter").symlink_to(Path(os.environ["ARBITER"]).resolve())
    (tmp_path / "plan.yaml").write_text(PLAN)
    arbiter(tmp_path, "run", "plan.yaml", "--out", "bundle")
    for key in [".ssh/id_ed25519", "forger"]:
        subprocess.run(["ssh-keygen", "-qted25519", "-N", "", "-f", tmp_path / key], check=True)
    public = (tmp_path / ".ssh/id_ed25519.pub").read_text()
    (tmp_path / "allowed_signers").write_text(f"author@example.org {public}")
    return tmp_path


@pytest.mark.parametrize("signer", ["arbiter", "ssh-keygen"])
def test_openssh_alone_signs_an_unsigned_bundle_and_checks_either_signature(home, arbiter, signer):
    bundle = home / "bundle"
    if signer == "arbiter":
        arbiter(home, "sign", "bundle", "--key", ".ssh/id_ed25519")
    else:
        shell(bundle, block("signing.md", "Signing with OpenSSH", "sh")).check_returncode()
    arbiter(home, "audit", "bundle", "--trust", "allowed_signers", "--level", "bytes")
    [listed] = bundle.glob("signatures/*.sums")
    check = block("signing.md", "Checking with OpenSSH", "sh").replace("NAME", listed.stem)
    shell(bundle, check).check_returncode()
    (bundle / "receipt.json").write_text("{}")
    assert shell(bundle, check).returncode != 0


@pytest.mark.parametrize("key, code", [(".ssh/id_ed25519", 0), ("forger", 1), (None, 1)])
def test_the_workflow_audits_a_pull_requests_bundles_as_data(home, arbiter, key, code):
    """GitHub takes the workflow of `pull_request_target` from the default branch."""
    workflow = yaml.safe_load(block("auditing-in-ci.md", "Auditing in CI", "yaml"))
    # YAML 1.1 reads the key `on` as true.
    assert "pull_request_target" in workflow[True] and "pull_request" not in workflow[True]
    steps = workflow["jobs"]["audit"]["steps"]
    [step] = [step for step in steps if "arbiter audit" in step.get("run", "")]
    assert not any("run" in later for later in steps[steps.index(step) + 1 :])

    if key:
        arbiter(home, "sign", "bundle", "--key", key)
    origin = home / "origin"
    shutil.copytree(home / "bundle", origin / "results/study")
    shutil.copy(home / "forger.pub", origin / "signers")
    commit = "git -c user.name=a -c user.email=a@example.org commit -q --allow-empty -m"
    history = f"""git init -q; {commit} base; git clone -q "file://$PWD" ../runner
        git switch -qc request; git add .; {commit} request; git rev-parse HEAD"""
    variables = {
        "COMMIT": shell(origin, history).stdout.decode().strip(),
        "SIGNERS": (home / "allowed_signers").read_text(),
        "RUNNER_TEMP": str(home),
    }
    assert set(variables) - {"RUNNER_TEMP"} <= set(workflow["jobs"]["audit"]["env"])
    done = shell(home / "runner", step["run"], **variables)
    assert done.returncode == code, done.stdout + done.stderr
    assert "results/study" in (home / "audit.xml").read_text()
