"""Runs a plan."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import _program
from ._program import ArbiterError, Listener, StrPath, assignments, call, locate, show
from ._run import Run, open


@dataclass(frozen=True)
class NodeFailure:
    """Why a node failed. `log` is the file with all that its command printed."""

    node: str
    message: str
    log: Path | None


class RunFailed(ArbiterError):
    """Some nodes failed. Those that succeeded are cached, so the next run goes on from there."""

    __module__ = "arbiter"

    def __init__(self, message: str, failures: Sequence[NodeFailure] = ()) -> None:
        super().__init__(message, 1)
        self.failures = list(failures)


def run(
    plan: StrPath,
    *,
    params: Mapping[str, object] | None = None,
    inputs: Mapping[str, StrPath] | None = None,
    targets: str | Sequence[str] = (),
    name: str | None = None,
    out: StrPath | None = None,
    store: StrPath | None = None,
    jobs: int | None = None,
    device: str | None = None,
    force: bool = False,
    frozen: bool = False,
    keep_going: bool = False,
    follow: bool = False,
    options: Sequence[str] = (),
    progress: bool | Listener = True,
) -> Run:
    """Runs what is not cached, and opens the run. A failed gate is a result, and raises nothing.

    The arguments are those of `arbiter run`, and `options` takes any others, such as
    `["--executor", "slurm"]`. `progress` prints a line as each node ends, or is a function that
    gets those lines. Ctrl-C lets running nodes save their state before it is raised.
    """
    if isinstance(options, str):
        raise TypeError(f"options is a list of words, such as {options.split()}")
    for key in [*(params or ()), *(inputs or ())]:
        if "=" in key:
            raise ValueError(f"{key!r} is no name of a param or an input")
    words = _program.options(
        set=assignments(params, _spell),
        input=assignments(inputs, locate),
        name=name,
        out=out and locate(out),
        store=store,
        jobs=jobs,
        device=device,
        force=force,
        frozen=frozen,
        keep_going=keep_going,
        follow=follow,
    )
    subjects = [locate(plan), *([targets] if isinstance(targets, str) else targets)]
    listener = progress if callable(progress) else show if progress else lambda line: None
    answer = call("run", [*words, *options], subjects, listener)
    nodes = (answer.document or {}).get("nodes", [])
    if failures := [_failure(it["name"], it["error"]) for it in nodes if "error" in it]:
        raise RunFailed(str(answer.failure()), failures)
    finished = answer.result()
    return open(finished["run"], store=finished["store"])


def _failure(node: str, error: Mapping[str, Any]) -> NodeFailure:
    return NodeFailure(node, error["message"], error["log"] and Path(error["log"]).absolute())


def _spell(value: object) -> str:
    """A param's value as JSON, which is YAML too, so that the text `"007"` stays text."""

    def plain(other: object) -> object:
        if isinstance(other, os.PathLike):
            return os.fspath(other)
        if hasattr(other, "tolist"):  # NumPy's numbers and arrays
            return other.tolist()
        raise TypeError(f"a param cannot be of type {type(other).__name__}")

    return json.dumps(value, default=plain, ensure_ascii=False, allow_nan=False)
