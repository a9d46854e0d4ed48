"""These checks run in an environment that holds the wheel and its extras, and is not activated."""

import os
from pathlib import Path

import arbiter
import pytest

# No client may reach its service, or its makers. They read these when they are imported.
for name in [name for name in os.environ if name.startswith(("WANDB_", "MLFLOW_"))]:
    del os.environ[name]
os.environ.pop("ARBITER_STORE", None)
os.environ |= {
    "WANDB_MODE": "offline",
    "WANDB_ERROR_REPORTING": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
}

# Every number that it gives can be read off it, or worked out in the head.
PLAN = r"""
name: sums
params: { rate: 0.5, note: plain }
inputs: { truth: truth.csv }
stages:
  fit:
    matrix: { seed: [1, 2] }
    with: { rate: "${rate}", note: "${note}" }
    run: |
      printf 'epoch;loss;held out\n1;%s,5;\n2;0,25;7\n' "$seed" > out/log.csv
      printf 'id,prediction\n1,1\n2,%s\n' "$((2 * seed))" > out/predictions.csv
      printf '{"ndcg@10": %s}' "$rate" > out/metrics.json
      mkdir out/model; printf %s "$note" > out/model/note
    out: [log.csv, predictions.csv, metrics.json, model/]
  score:
    uses: score.regression
    in: { truth: inputs.truth, predictions: fit.predictions.csv }
    with: { target: size }
  verdict:
    uses: gate
    gather: { scores: score.metrics }
    with: { criteria: [{ name: "close ${note}", metric: mae, at_most: 0.25 }] }
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Each check works in an empty folder, where the clients keep their files too."""
    monkeypatch.chdir(tmp_path)
    for name in ["WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR", "WANDB_DIR"]:
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    return tmp_path


@pytest.fixture
def plan():
    Path("plan.yaml").write_text(PLAN)
    Path("truth.csv").write_text("id,size\n1,1\n2,2\n")
    return "plan.yaml"


@pytest.fixture
def sums(plan):
    """A run of that plan, whose bundle is the folder `bundle`."""
    return arbiter.run(plan, out="bundle", progress=False)
