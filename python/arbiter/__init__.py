"""Runs Arbiter's plans, and reads and audits their results.

    run = arbiter.open("study.zip")
    run.table("score.metrics").to_pandas()
    run.audit().verified

Every answer comes from the program `arbiter` that was installed with this package.
"""

from ._audit import Audit, AuditOptions, Finding, audit
from ._listing import ListedMetric, ListedRun, runs
from ._program import ArbiterError, program
from ._results import Gate, Metric, Node, Records, Sheet
from ._run import Run, open
from ._running import NodeFailure, RunFailed, run

__all__ = [
    "ArbiterError",
    "Audit",
    "AuditOptions",
    "Finding",
    "Gate",
    "ListedMetric",
    "ListedRun",
    "Metric",
    "Node",
    "NodeFailure",
    "Records",
    "Run",
    "RunFailed",
    "Sheet",
    "audit",
    "open",
    "program",
    "run",
    "runs",
]
