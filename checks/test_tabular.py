"""`model.mlp` beside scikit-learn, on the data sets that it bundles and on the same splits.

Nothing is tuned on either side. `pytest -s` prints the rows of the manual's table.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from safetensors import safe_open
from sklearn import datasets
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

SEEDS = [1, 2, 3, 4, 5]

PLAN = """
params: { hidden: { linear: [], network: [64] } }
inputs: { data: data.parquet }
stages:
  split:
    uses: table.split
    matrix: { seed: [1, 2, 3, 4, 5] }
    in: { table: inputs.data }
    with: { parts: { train: 0.7, test: 0.3 }, stratify: STRATIFY, seed: "${seed}" }
  net:
    uses: model.mlp
    matrix: { model: [linear, network] }
    in: { table: split.train }
    with: { target: target, task: TASK, hidden: "${hidden[model]}", seed: "${seed}" }
  fit:
    uses: train
    in: { model: net.checkpoint, data: split.train }
    with: { epochs: 100, seed: "${seed}" }
  predict:
    uses: predict
    in: { model: fit.checkpoint, data: split.test }
  score:
    uses: score.TASK
    in: { truth: split.test, predictions: predict.predictions }
    with: { bootstrap: { resamples: 0 } }
"""


def peer(task, model, seed):
    network = {"hidden_layer_sizes": [64], "random_state": seed}
    if task == "classification":
        learner = LogisticRegression() if model == "linear" else MLPClassifier(**network)
    else:
        regressor = Ridge() if model == "linear" else MLPRegressor(**network)
        learner = TransformedTargetRegressor(regressor, transformer=StandardScaler())
    return make_pipeline(StandardScaler(), learner)


def part(folder, seed, name):
    table = pq.read_table(folder / f"bundle/outputs/split/seed={seed}/{name}.parquet")
    inputs = np.stack(table.drop_columns(["id", "target"]).columns, axis=1)
    return inputs, table["target"].to_numpy()


@pytest.fixture(scope="module", params=["iris", "wine", "breast_cancer", "digits", "diabetes"])
def study(request, arbiter, tmp_path_factory):
    folder, name = tmp_path_factory.mktemp("tabular"), request.param
    task = "regression" if name == "diabetes" else "classification"
    inputs, targets = getattr(datasets, f"load_{name}")(return_X_y=True)
    columns = {f"x{index}": column for index, column in enumerate(inputs.T)}
    table = pa.table({"id": range(len(targets)), **columns, "target": targets})
    pq.write_table(table, folder / "data.parquet")
    stratify = "null" if task == "regression" else "target"
    (folder / "plan.yaml").write_text(PLAN.replace("TASK", task).replace("STRATIFY", stratify))
    arbiter(folder, "run", "plan.yaml", "--out", "bundle")
    return name, task, folder


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("model", ["linear", "network"])
def test_we_are_within_a_point_of_scikit_learn_or_better(study, model):
    name, task, folder = study
    metric = "r2" if task == "regression" else "accuracy"
    metrics = json.loads((folder / "bundle/summary.json").read_text())["metrics"]
    scores = {row["node"]: row["value"] for row in metrics if row["name"] == metric}
    ours = np.mean([scores[f"score[seed={seed},model={model}]"] for seed in SEEDS])

    def theirs(seed):
        fitted = peer(task, model, seed).fit(*part(folder, seed, "train"))
        return fitted.score(*part(folder, seed, "test"))

    expected = np.mean([theirs(seed) for seed in SEEDS])
    print(f"\n| {name} | {model} | {100 * ours:.1f} | {100 * expected:.1f} |")
    assert ours >= expected - 0.01


def test_the_checkpoint_holds_the_scaling_of_the_training_rows(study):
    _, _, folder = study
    path = folder / "bundle/outputs/fit/seed=1/model=network/checkpoint.safetensors"
    with safe_open(path, "numpy") as checkpoint:
        encoding = json.loads(checkpoint.metadata()["arbiter"])["architecture"]["encoding"]
    scaler = StandardScaler().fit(part(folder, 1, "train")[0])
    varying = np.flatnonzero(scaler.var_)
    numbers = encoding["numbers"]
    assert [number["column"] for number in numbers] == [f"x{index}" for index in varying]
    assert [number["mean"] for number in numbers] == pytest.approx(scaler.mean_[varying])
    assert [number["deviation"] for number in numbers] == pytest.approx(scaler.scale_[varying])


def test_the_examples_data_is_what_its_script_draws(plans):
    folder = plans / "tabular"
    drawn = subprocess.check_output([sys.executable, "make_data.py"], cwd=folder, text=True)
    assert drawn == (folder / "synthetic.csv").read_text()


def test_a_processor_without_avx_gives_the_same_run(arbiter, plans, tmp_path):
    plan = (plans / "tabular/plan.yaml").read_text().replace("[1, 2, 3]", "[1]")
    regression = """
  amounts:
    uses: model.mlp
    in: { table: split.train }
    with: { target: temperature, task: regression, hidden: [20, 9], ignore: [soil] }
  fit_amounts:
    uses: train
    in: { model: amounts.checkpoint, data: split.train }
    with: { epochs: 1 }
  predict_amounts:
    uses: predict
    in: { model: fit_amounts.checkpoint, data: split.test }
"""
    (tmp_path / "plan.yaml").write_text(plan + regression)
    run = ["run", "plan.yaml", "--json", "--set", "epochs=1", "predict", "predict_amounts"]
    run += ["--input", f"data={plans / 'tabular/synthetic.csv'}"]
    command = ["qemu-x86_64", "-cpu", "Nehalem", Path(os.environ["ARBITER"]).resolve(), *run]
    emulated = subprocess.check_output([*command, "--store", "emulated"], cwd=tmp_path)
    assert json.loads(emulated)["run"] == json.loads(arbiter(tmp_path, *run))["run"]
