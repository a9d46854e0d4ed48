"""The commands of docs/tutorial.md, in one shell. Its auditor has the build without burn."""

import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

PAGE = Path(__file__).resolve().parent.parent / "docs/tutorial.md"


def script(auditor):
    """Each command, followed by a test of the exit code that its comment states, or of 0."""
    lines = []
    for section in PAGE.read_text().split("\n## "):
        if section.startswith("Audit it"):
            lines.append(f'researcher=$PATH; PATH="{auditor}:/usr/bin:/bin"')
        for block in re.findall(r"```sh\n(.*?)```", section, re.DOTALL):
            for command in block.splitlines():
                stated = re.search(r"# exits with (\d+)$", command)
                lines += [command, f"[ $? = {stated[1] if stated else 0} ] || exit 1"]
        if section.startswith("Audit it"):
            lines.append("PATH=$researcher")
    return "\n".join(lines)


def test_the_tutorial_does_what_it_says(tmp_path):
    for variable in ["ARBITER", "ARBITER_AUDITOR"]:
        (tmp_path / variable).mkdir()
        (tmp_path / variable / "arbiter").symlink_to(Path(os.environ[variable]).resolve())
    path = [tmp_path / "ARBITER", Path(sys.executable).parent, os.environ["PATH"]]
    done = subprocess.run(
        ["bash", "-vc", script(tmp_path / "ARBITER_AUDITOR")],
        cwd=tmp_path,
        env={**os.environ, "PATH": ":".join(map(str, path))},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"damaged.*outputs/fit/seed=1/model=forest/predictions.csv", done.stdout)
    assert 'failures="0"' in (tmp_path / "audit.xml").read_text()


def test_the_tutorial_describes_the_stages_that_its_plan_has(plans):
    first_cells = re.findall(r"^\| (`.*?`) \|", PAGE.read_text(), re.MULTILINE)
    described = re.findall(r"`(.*?)`", " ".join(first_cells))
    plan = yaml.safe_load((plans / "scikit-learn/plan.yaml").read_text())
    assert described == list(plan["stages"])
