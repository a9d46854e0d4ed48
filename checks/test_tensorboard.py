"""TensorBoard's own reader reads the curves, while they grow and afterwards."""

import os
import signal
import subprocess
import time

import numpy as np
import pyarrow.parquet as pq
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

PLAN = """
params: { steps: 40 }
stages:
  games: { uses: chess.selfplay, with: { train: 128, dev: 64 } }
  net: { uses: model.student, matrix: { seed: [17] }, with: { core: gru, seed: "${seed}" } }
  fit:
    uses: train
    in: { model: net.checkpoint, data: games.train, validation: games.dev }
    with: { steps: "${steps}", warmup: 5, validate_every: 20 }
  own:
    run: printf 'Epoch;val loss;note\\n1;0,5;a\\n2;;b\\n3;0,25;c\\n' > out/log.csv
    out: [log.csv]
"""
TAGS = ["grad_norm", "loss", "lr", "policy_loss", "validation_loss", "value_loss"]


def reader(root, node):
    [folder] = (root / node).iterdir()
    return EventAccumulator(str(folder), size_guidance={"scalars": 0})


def curves(events):
    events.Reload()
    tags = events.Tags()["scalars"]
    return {tag: [(point.step, point.value) for point in events.Scalars(tag)] for tag in tags}


def logged(bundle):
    rows = pq.read_table(bundle / "outputs/fit/seed=17/log.parquet").to_pylist()
    return {
        tag: [(row["step"], np.float32(row[tag])) for row in rows if row[tag] is not None]
        for tag in TAGS
    }


def test_live_cached_and_exported_curves_are_the_logs(arbiter, tmp_path):
    (tmp_path / "plan.yaml").write_text(PLAN)
    arbiter(tmp_path, "run", "plan.yaml", "--tensorboard", "live", "--out", "bundle")
    [written] = (tmp_path / "live/fit").rglob("*tfevents*")
    arbiter(tmp_path, "run", "plan.yaml", "--tensorboard", "live")
    assert list((tmp_path / "live/fit").rglob("*tfevents*")) == [written]
    arbiter(tmp_path, "run", "plan.yaml", "--tensorboard", "cached")
    arbiter(tmp_path, "tensorboard", "bundle", "--out", "exported")
    for root in (tmp_path / name for name in ["live", "cached", "exported"]):
        assert sorted(folder.name for folder in root.iterdir()) == ["fit", "own"]
        assert curves(reader(root, "fit/seed=17")) == logged(tmp_path / "bundle")
        assert curves(reader(root, "own")) == {"val loss": [(1, 0.5), (3, 0.25)]}


def test_a_reader_follows_a_training_through_an_interrupt(arbiter, tmp_path):
    (tmp_path / "plan.yaml").write_text(PLAN)
    run = ["run", "plan.yaml", "--set", "steps=2000", "--tensorboard", "live", "--out", "bundle"]
    with subprocess.Popen([os.path.abspath(os.environ["ARBITER"]), *run], cwd=tmp_path) as running:
        while not any(file.stat().st_size for file in tmp_path.glob("live/fit/*/*/*tfevents*")):
            assert running.poll() is None
            time.sleep(0.01)
        running.send_signal(signal.SIGSTOP)
        try:
            watching = reader(tmp_path / "live", "fit/seed=17")
            seen = curves(watching)["loss"]
        finally:
            running.send_signal(signal.SIGINT)
            running.send_signal(signal.SIGCONT)
    assert running.returncode == 130 and 0 < len(seen) < 2000
    arbiter(tmp_path, *run)
    expected = logged(tmp_path / "bundle")
    assert seen == expected["loss"][: len(seen)]
    assert curves(reader(tmp_path / "live", "fit/seed=17")) == expected
    assert curves(watching) == expected
