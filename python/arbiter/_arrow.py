"""Arrow tables. pyarrow is slow to import, so other modules import this one only to use it."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ._program import ArbiterError


def read(path: str) -> pa.Table:
    with pq.ParquetFile(path) as file:
        return file.read()


def column(values: Sequence[Any]) -> Any:
    """An array of a plan's values. If they have no type in common, each becomes text."""
    # Arrow would turn `[0.5, true]` into numbers.
    if len({isinstance(value, bool) for value in values if value is not None}) < 2:
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(values)
    return pa.array([it if isinstance(it, str | None) else json.dumps(it) for it in values])


def of_rows(rows: Sequence[Mapping[str, Any]]) -> pa.Table:
    names = dict.fromkeys(name for row in rows for name in row)
    return pa.table({name: column([row.get(name) for row in rows]) for name in names})


def stack(tables: Sequence[pa.Table], labels: Sequence[Mapping[str, Any]]) -> pa.Table:
    """The tables below each other, after a column for each of their labels."""
    if not tables:
        return pa.table({})
    try:
        whole = pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        raise ArbiterError(f"the nodes' tables do not fit: {error}\nhint: name one node") from None
    rows = pa.concat_arrays([pa.repeat(index, len(table)) for index, table in enumerate(tables)])
    each = of_rows(labels)
    for index, name in enumerate(each.column_names):
        while name in whole.column_names:
            name += "_axis"
        whole = whole.add_column(index, name, each.column(index).take(rows))
    return whole
