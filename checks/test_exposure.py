"""A splitting script in pandas and scikit-learn is cleared, unless it also scales the rows."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

PLAN = """
inputs: { data: data.csv, splitter: split.py }
stages:
  split:
    in: { data.csv: inputs.data, split.py: inputs.splitter }
    run: python3 in/split.py
    out: [train.parquet, test.csv, answers.jsonl]
  fit:
    in: { train.parquet: split.train.parquet, test.csv: split.test.csv }
    run: awk -F, 'NR == 1 { print "id,prediction"; next } { print $2 "," 1 }' in/test.csv > out/p.csv
    out: [p.csv]
  score:
    uses: score.classification
    in: { truth: split.answers.jsonl, predictions: fit.p.csv }
"""
SPLITTER = """
import pandas as pd
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

table = pd.read_csv("in/data.csv").rename(columns={"Outcome": "target"})
CHANGE
train, test = train_test_split(table, stratify=table.target, random_state=0)
train.to_parquet("out/train.parquet")
test.drop(columns="target").to_csv("out/test.csv")
test[["id", "target"]].to_json("out/answers.jsonl", orient="records", lines=True)
"""


@pytest.mark.parametrize(
    ("change", "basis"),
    [
        ("table = table.dropna(subset='x').sample(frac=1, random_state=0)", "recomputed"),
        ("table[['x']] = StandardScaler().fit_transform(table[['x']])", "exposed"),
    ],
)
def test_a_splitting_script(arbiter, tmp_path, monkeypatch, change, basis):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    draw, rows = np.random.default_rng(0), 2000
    columns = {
        "id": np.arange(rows) + 10**12,
        "x": np.where(draw.random(rows) < 0.05, np.nan, draw.normal(size=rows)),
        "count": pd.array(draw.choice([1, 2, None], rows), dtype="Int64"),
        "site": draw.choice(["a, b", 'the "c"', "NA"], rows),
        "flag": draw.choice(["TRUE", "FALSE"], rows),
        "Outcome": draw.integers(2, size=rows),
    }
    pd.DataFrame(columns).to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "plan.yaml").write_text(PLAN)
    (tmp_path / "split.py").write_text(SPLITTER.replace("CHANGE", change))
    arbiter(tmp_path, "run", "plan.yaml")
    audit = json.loads(arbiter(tmp_path, "audit", "--json"))["audits"][0]
    assert {metric["basis"] for metric in audit["metrics"]} == {basis}, audit["exposures"]
