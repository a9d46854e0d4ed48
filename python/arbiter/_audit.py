"""Audits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict, Unpack

from . import _html
from ._program import StrPath, assignments, call, locate, options
from ._results import Gate, Metric, Records, parse


class AuditOptions(TypedDict, total=False):
    """The options of `arbiter audit`, which `arbiter audit --help` describes."""

    level: Literal["bytes", "results", "models", "replay"]
    node: str | Sequence[str]
    spot: int
    expect: str
    expect_lock: str
    trust: StrPath | Sequence[StrPath]
    timestamp_root: StrPath | Sequence[StrPath]
    supply: Mapping[str, StrPath]
    fetch: bool
    allow_commands: bool
    accept: str | Sequence[str]
    require_gates: bool
    junit: StrPath
    overwrite: bool
    jobs: int
    device: str


@dataclass(frozen=True)
class Finding:
    """Something that is wrong, or that could not be checked. `subject` is a file or a node."""

    code: str
    subject: str
    message: str


@dataclass(frozen=True, repr=False)
class Audit:
    """What an audit found. It is true only if it is `verified`, and prints as in the terminal.

    `passed`, `metrics` and `gates` are the audit's own, with the bases that it found. `report` is
    all of the JSON that `arbiter audit --json` gives for the bundle.
    """

    exit_code: int
    outcome: Literal["verified", "incomplete", "failed"]
    run: str | None
    passed: bool | None
    findings: list[Finding]
    unchecked: list[Finding]
    metrics: Records[Metric]
    gates: Records[Gate]
    text: str
    report: dict[str, Any]

    @property
    def verified(self) -> bool:
        """Whether everything that was asked for holds, `require_gates` included."""
        return self.exit_code == 0

    def __bool__(self) -> bool:
        return self.verified

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return _html.block(_html.preformatted(self.text))


def audit(
    source: StrPath = "latest", *, store: StrPath | None = None, **given: Unpack[AuditOptions]
) -> Audit:
    """Audits a bundle, a bundle's address or a stored run. A finding raises nothing.

    Unlike `Run.audit`, this also takes a bundle that is too damaged to open.
    """
    if unknown := sorted(given.keys() - AuditOptions.__optional_keys__):
        raise TypeError(f"an audit has no option {unknown[0]!r}")
    supply = assignments(given.pop("supply", None), locate)
    answer = call("audit", options(store=store, supply=supply, **given), [locate(source)])
    if "audits" not in (answer.document or {}):
        raise answer.failure()
    [report] = answer.document["audits"]
    return parse(
        Audit,
        report,
        exit_code=answer.exit_code,
        findings=[parse(Finding, it) for it in report["findings"]],
        unchecked=[parse(Finding, it, code=it["reason"]) for it in report["unchecked"]],
        metrics=Records(parse(Metric, it) for it in report["metrics"]),
        gates=Records(parse(Gate, it) for it in report["gates"]),
        text=f"{report['text']}\n{answer.error}".strip(),
        report=report,
    )
