"""A run's nodes, numbers and criteria, as the program's JSON gives them."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar

from . import _html

if TYPE_CHECKING:
    import pyarrow as pa
    from _typeshed import DataclassInstance

Basis = Literal["recomputed", "exposed", "asserted", "recorded"]
Parsed = TypeVar("Parsed", bound="DataclassInstance")


def parse(kind: type[Parsed], entry: Mapping[str, Any], **known: Any) -> Parsed:
    """A record with those of the entry's fields that it has."""
    names = [it.name for it in dataclasses.fields(kind) if it.name in entry]
    return kind(**{name: entry[name] for name in names} | known)


def beside(row: dict[str, Any], more: Mapping[str, Any], suffix: str) -> dict[str, Any]:
    """The row with further columns. One whose name is taken gets the suffix."""
    return row | {name + suffix if name in row else name: value for name, value in more.items()}


def mark(basis: str | None) -> str:
    """A basis for display. As in the terminal, `recomputed` is left out: only an audit says it."""
    return "" if basis in (None, "recomputed") else str(basis)


@dataclass(frozen=True)
class Node:
    """One cell of a stage's matrix, with its parameters and the names of its outputs."""

    name: str
    stage: str
    kind: str
    axes: dict[str, Any]
    params: dict[str, Any]
    outputs: list[str]

    def _row(self) -> dict[str, Any]:
        row = {"name": self.name, "stage": self.stage, "kind": self.kind, "outputs": self.outputs}
        return beside(row, self.axes, "_axis")

    def _shown(self) -> dict[str, Any]:
        return {"name": self.name, "kind": self.kind, "outputs": ", ".join(self.outputs)}


@dataclass(frozen=True)
class Metric:
    """One number of one node, with its interval if it has one. `exposed` is the path of a leak."""

    node: str
    name: str
    value: float | None
    basis: Basis
    low: float | None = None
    high: float | None = None
    note: str | None = None
    exposed: str | None = None
    axes: dict[str, Any] = field(default_factory=dict)

    def _row(self) -> dict[str, Any]:
        row = dict(vars(self))
        return beside(row, row.pop("axes"), "_axis")

    def _shown(self) -> dict[str, Any]:
        value = "undefined" if self.value is None else self.value
        row = {"node": self.node, "metric": self.name, "value": value}
        return row | {
            "low": self.low,
            "high": self.high,
            "basis": mark(self.basis),
            "note": self.note,
        }


@dataclass(frozen=True)
class Gate:
    """One criterion: what it measured, and the bound that it demanded. It is true if that was met."""

    node: str
    name: str
    passed: bool
    value: float | None
    bound: str
    measure: str
    basis: Basis
    exposed: str | None = None

    def __bool__(self) -> bool:
        return self.passed

    def _row(self) -> dict[str, Any]:
        return dict(vars(self))

    def _shown(self) -> dict[str, Any]:
        row = {"": "passed" if self.passed else "failed", "criterion": self.name}
        value = "undefined" if self.value is None else self.value
        more = {"bound": self.bound, "basis": mark(self.basis), "measure": self.measure}
        return row | {"value": value} | more


@dataclass(frozen=True)
class Sheet:
    """A table of results for people to read. Its cells are text, and each has a basis or None."""

    node: str
    title: str
    columns: list[str]
    rows: list[list[str]]
    bases: list[list[Basis | None]]

    def _repr_html_(self) -> str:
        rows = [list(row) for row in self.rows]
        for row, bases in zip(rows, self.bases, strict=False):
            for index, basis in enumerate(bases[: len(row)]):
                row[index] += f" ({basis})" if mark(basis) else ""
        return _html.block(_html.heading(self.title), _html.table(self.columns, rows))


class Record(Protocol):
    def _row(self) -> dict[str, Any]:
        """Its columns in Arrow."""

    def _shown(self) -> dict[str, Any]:
        """Its columns in a notebook."""


Item = TypeVar("Item", bound=Record)


class Records(list[Item]):
    """A list that a notebook shows as a table."""

    def to_arrow(self) -> pa.Table:
        """One row for each item, with a column for each axis or param."""
        from . import _arrow

        return _arrow.of_rows([item._row() for item in self])

    def _repr_html_(self) -> str:
        rows = [item._shown() for item in self]
        return _html.block(_html.records(rows) if rows else _html.paragraph("none"))
