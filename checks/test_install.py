"""The commands of docs/install.md that install from source, up to their first compilation.

`cargo install` resolves features without the tests' dependencies, so it can fail where every build
of the workspace succeeds. Compiling would only repeat those builds, for a quarter of an hour.
"""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
# It lets cargo ask rustc about itself, and refuses to compile.
WRAPPER = """#!/bin/sh
case "$*" in *-vV* | *--print*) exec "$@" ;; esac
echo "ready to compile" >&2
exit 1
"""


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """The address of a repository that holds the working tree's files."""
    clone = tmp_path_factory.mktemp("clone")
    script = """git -C "$0" ls-files -z | (cd "$0" && xargs -0 cp --parents -t "$1")
        git init -q && git add --all --force && git -c user.name=A -c user.email=a@a commit -qm all"""
    subprocess.run(["sh", "-ec", script, ROOT, clone], cwd=clone, check=True)
    return clone.as_uri()


@pytest.mark.parametrize(
    "source",
    [
        "--git {address} arbiter-cli",
        "--path cli --no-default-features",
        "--path cli --features gpu",
        "--path cli/core",
    ],
)
def test_cargo_finds_the_package_and_resolves_it_with_the_lock(source, address, tmp_path):
    wrapper = tmp_path / "wrapper"
    wrapper.write_text(WRAPPER)
    wrapper.chmod(0o755)
    command = ["cargo", "install", "--locked", "--jobs=1", "--root", tmp_path]
    done = subprocess.run(
        command + source.format(address=address).split(),
        cwd=ROOT,
        env=os.environ | {"RUSTC_WRAPPER": str(wrapper), "CARGO_TARGET_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert "ready to compile" in done.stderr, done.stderr
