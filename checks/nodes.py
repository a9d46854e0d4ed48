"""Runs kinds on tables that a check has made."""

import json

import pyarrow as pa
import pyarrow.parquet


def run(arbiter, folder, inputs, stages):
    """Each node's metrics by name. An input is text, or the columns of a Parquet file."""
    for name, content in inputs.items():
        if isinstance(content, str):
            (folder / name).write_text(content, encoding="utf-8")
        else:
            pa.parquet.write_table(pa.table(content), folder / name)
    plan = {"inputs": {name: name for name in inputs}, "stages": stages}
    (folder / "plan.yaml").write_text(json.dumps(plan))
    arbiter(folder, "run", "plan.yaml", "--out", "bundle")
    nodes = {}
    for row in json.loads((folder / "bundle/summary.json").read_text())["metrics"]:
        nodes.setdefault(row["node"], {})[row["name"]] = row
    return nodes


def stage(kind, ports, **params):
    """A stage whose ports read the inputs of their own names."""
    return {"uses": kind, "in": {port: f"inputs.{port}" for port in ports}, "with": params}
