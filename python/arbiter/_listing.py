"""The runs in a store."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ._program import StrPath, call, options
from ._results import Basis, Records, beside, mark, parse


@dataclass(frozen=True)
class ListedMetric:
    """A metric's mean over `nodes` nodes of one run, with the weakest basis among them."""

    value: float | None
    nodes: int
    basis: Basis


@dataclass(frozen=True)
class ListedRun:
    """One run of a store. `arbiter.open` takes its `id`."""

    id: str
    names: list[str]
    finished: datetime
    plan: str
    verdict: str
    params: dict[str, Any]
    metrics: dict[str, ListedMetric]

    def _row(self) -> dict[str, Any]:
        row = dict(vars(self))
        row = beside(row, row.pop("params"), "_param")
        del row["metrics"]
        for name, metric in self.metrics.items():
            row = beside(row, {name: metric.value, f"{name}_basis": metric.basis}, "_metric")
        return row

    def _shown(self) -> dict[str, Any]:
        row = self._row() | {"id": self.id[:12], "names": ", ".join(self.names)}
        return row | {f"{name}_basis": mark(it.basis) for name, it in self.metrics.items()}


def runs(
    *,
    metrics: str | Sequence[str] = (),
    where: str | Sequence[str] = (),
    sort: str | Sequence[str] = (),
    reverse: bool = False,
    limit: int | None = None,
    store: StrPath | None = None,
) -> Records[ListedRun]:
    """The runs in the store, the latest first. The options are those of `arbiter runs`."""
    words = options(metric=metrics, where=where, sort=sort, reverse=reverse, limit=limit)
    listed = call("runs", words + options(store=store)).result()["runs"]
    return Records(
        parse(
            ListedRun,
            entry,
            id=entry["run"],
            finished=datetime.fromisoformat(entry["finished"]),
            metrics={name: parse(ListedMetric, it) for name, it in entry["metrics"].items()},
        )
        for entry in listed
    )
