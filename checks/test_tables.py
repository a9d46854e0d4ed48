"""Parquet as pyarrow writes it passes through Arbiter with every value intact."""

import datetime
import decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

PLAN = """
version: 1
name: check
inputs: { file: file }
stages:
  read: { uses: table.read, in: { file: inputs.file } }
  text: { uses: table.csv, in: { table: read.table } }
"""

WAYS = [
    {},
    {"compression": "gzip", "data_page_version": "2.0", "row_group_size": 700},
    {"compression": "lz4", "write_page_index": True, "write_page_checksum": True},
    {"compression": "zstd", "data_page_size": 500, "write_batch_size": 100},
    {"use_dictionary": False, "column_encoding": {"text": "DELTA_BYTE_ARRAY"}},
    {"use_dictionary": False, "column_encoding": {"text": "DELTA_LENGTH_BYTE_ARRAY"}},
]


@pytest.mark.parametrize("way", WAYS)
def test_every_type_and_encoding_is_read(arbiter, tmp_path, way):
    rows = range(2000)
    start = datetime.datetime(2024, 1, 1)
    table = pa.table(
        {
            "whole": pa.array([2**63 + row for row in rows], pa.uint64()),
            "text": [None if row % 9 == 0 else f"é{row * row:07}" for row in rows],
            "large": pa.array(["x" * (row % 5) for row in rows], pa.large_string()),
            "category": pa.array(["ab"[row % 2] for row in rows]).dictionary_encode(),
            "price": [decimal.Decimal(row) / 100 for row in rows],
            "time": [start + datetime.timedelta(hours=row) for row in rows],
            "zoned": pa.array([[row] for row in rows], pa.list_(pa.timestamp("us", "UTC"))),
            "lists": [[[0.5] * (row % 3), None] for row in rows],
            "nested": [{"yes": row % 2 == 0, "day": start.date()} for row in rows],
            "nothing": pa.nulls(len(rows)),
        }
    )
    pq.write_table(table, tmp_path / "file", **way)
    (tmp_path / "plan.yaml").write_text(PLAN)
    arbiter(tmp_path, "run", "plan.yaml", "--out", "bundle")
    read = pq.read_table(tmp_path / "bundle/outputs/read/table.parquet")
    assert read.to_pylist() == table.to_pylist()
