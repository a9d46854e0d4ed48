"""The README's `arbiter` commands work, and print what it shows."""

import re
import shlex
from pathlib import Path

README = (Path(__file__).resolve().parent.parent / "README.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", README, re.DOTALL)


def arguments(command):
    program, *rest = shlex.split(command, comments=True)
    assert program == "arbiter"
    return rest


def test_the_opening_plan_and_its_audit_print_what_is_shown(arbiter, tmp_path):
    [plan], [session] = blocks("yaml"), blocks("console")
    arbiter(tmp_path, *arguments(re.search(r"`(arbiter init .*?)`", README)[1]))
    (tmp_path / "plan.yaml").write_text(plan)
    steps = [step.split("\n", 1) for step in re.split(r"^\$ ", session, flags=re.MULTILINE)[1:]]
    assert [arguments(command)[0] for command, _ in steps] == ["run", "audit"]
    for command, shown in steps:
        printed = arbiter(tmp_path, *arguments(command))
        # A line of three dots stands for any lines.
        pattern = r"(?:.*\n)*".join(map(re.escape, shown.split("...\n")))
        assert re.fullmatch(pattern, printed), printed


def test_an_example_goes_from_init_to_a_co_authors_copy(arbiter, tmp_path):
    [commands] = [block for block in blocks("sh") if block.startswith("arbiter ")]
    printed = [arbiter(tmp_path, *arguments(command)) for command in commands.splitlines()]
    assert any(r"\begin{table}" in text for text in printed)
    assert (tmp_path / "copy/plan.yaml").read_text() == (tmp_path / "study/plan.yaml").read_text()
