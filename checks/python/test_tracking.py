"""What the trackers' own clients were given, read back from their local files."""

import json
import struct
import subprocess
import sys
from pathlib import Path

import wandb
from arbiter import tracking
from mlflow import MlflowClient
from wandb.proto.wandb_internal_pb2 import Record


def records(path):
    """An offline run's records. Its file is a LevelDB log, and these fit in its first block."""
    data, at = path.read_bytes(), len(b":W&B") + 3
    assert len(data) < 32768
    while at < len(data):
        _checksum, size, _kind = struct.unpack_from("<IHB", data, at)
        yield Record.FromString(data[at + 7 : at + 7 + size])
        at += 7 + size


def values(items):
    return {it.key or "/".join(it.nested_key): json.loads(it.value_json) for it in items}


def test_wandb_gets_a_run_for_each_seed_and_leaves_the_callers_run_open(sums):
    with wandb.init(settings=wandb.Settings(x_disable_stats=True, x_disable_meta=True)) as own:
        ids = tracking.to_wandb(sums, "study")
        assert wandb.run is own
        own.log({"still": 1})
    wandb.teardown()

    assert len(ids) == 2
    [path] = Path("wandb").glob(f"offline-run-*/run-{ids[1]}.wandb")
    logged = list(records(path))
    run = next(it.run for it in logged if it.HasField("run"))
    assert (run.project, run.display_name) == ("study", "seed=2")
    assert run.run_group == f"sums {sums.id[:12]}"
    config = {"rate": 0.5, "note": "plain", "seed": 2, "arbiter_run": sums.id}
    assert values(run.config.update).items() >= config.items()

    rows = [values(it.history.item) for it in logged if it.HasField("history")]
    assert [{k: it for k, it in row.items() if k[0] != "_"} for row in rows] == [
        {"fit/log/step": 1, "fit/log/loss": 2.5},
        {"fit/log/step": 2, "fit/log/loss": 0.25, "fit/log/held out": 7},
    ]
    assert ("fit/log/*", "fit/log/step") in [
        (it.metric.glob_name, it.metric.step_metric) for it in logged
    ]
    summary = values(item for it in logged for item in it.summary.update)
    assert (summary["score/mae"], summary["fit/ndcg@10_asserted"]) == (1, 0.5)


def test_mlflow_gets_a_parent_and_a_child_for_each_seed(sums):
    parent = tracking.to_mlflow(sums)

    client = MlflowClient()
    experiment = client.get_experiment_by_name("sums").experiment_id
    runs = {it.info.run_name: it for it in client.search_runs([experiment])}
    assert set(runs) == {f"sums {sums.id[:12]}", "seed=1", "seed=2"}
    assert {it.info.status for it in runs.values()} == {"FINISHED"}
    child = runs["seed=2"]
    assert child.data.params == {"rate": "0.5", "note": "plain", "seed": "2"}
    assert child.data.tags["mlflow.parentRunId"] == parent
    assert child.data.tags["arbiter_run"] == sums.id
    assert (child.data.metrics["score/mae"], child.data.metrics["fit/ndcg_10_asserted"]) == (1, 0.5)
    for name, points in {"loss": [(1, 2.5), (2, 0.25)], "held out": [(2, 7)]}.items():
        history = client.get_metric_history(child.info.run_id, f"fit/log/{name}")
        assert sorted((it.step, it.value) for it in history) == points


def test_the_command_line_sends_a_bundle_and_refuses_a_damaged_one(sums):
    command = [sys.executable, "-m", "arbiter.tracking", "wandb", "--project", "study", "bundle"]
    ids = subprocess.check_output(command, text=True).split()
    assert sorted(path.stem for path in Path().rglob("*.wandb")) == sorted(
        f"run-{it}" for it in ids
    )

    Path("bundle/outputs/fit/seed=2/log.csv").write_text("epoch,loss\n1,0\n")
    refused = subprocess.run(command, capture_output=True, text=True, check=False)
    assert refused.returncode == 1 and "log.csv is damaged" in refused.stderr
    assert len(list(Path().rglob("*.wandb"))) == len(ids) == 2
