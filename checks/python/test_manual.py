"""The examples of docs/python.md and docs/tracking.md."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import wandb

DOCS = Path(__file__).resolve().parents[2] / "docs"


def test_the_examples_print_what_the_pages_say(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    names = {}
    for page in ["python.md", "tracking.md"]:
        blocks = re.findall(r"```(sh|pycon)\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
        assert blocks
        for language, block in blocks:
            if language == "pycon":
                example = doctest.DocTestParser().get_doctest(block, names, page, page, 0)
                flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
                ran = doctest.DocTestRunner(optionflags=flags).run(example, clear_globs=False)
                assert ran.attempted and not ran.failed
                names = example.globs
            elif not block.startswith("pip install"):
                subprocess.run(["sh", "-ec", block], check=True)
    wandb.teardown()
