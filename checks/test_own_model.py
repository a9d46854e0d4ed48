"""The example whose trainer is a Python script runs, is cached, and passes its audit."""

import csv
import json
import shutil
import subprocess
import sys

import pytest
from sklearn.metrics import log_loss


@pytest.fixture(scope="module")
def folder(arbiter, plans, tmp_path_factory):
    folder = shutil.copytree(plans / "own-model", tmp_path_factory.mktemp("own") / "model")
    arbiter(folder, "run", "plan.yaml", "--out", "bundle", "--require-gates")
    return folder


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_the_data_is_what_its_script_draws(plans):
    folder = plans / "own-model"
    drawn = subprocess.check_output([sys.executable, "make_data.py"], cwd=folder, text=True)
    assert drawn == (folder / "synthetic.csv").read_text()


def test_the_summary_follows_from_the_scripts_predictions(folder):
    summary = json.loads((folder / "bundle/summary.json").read_text())
    truth = {row["id"]: int(row["defect"]) for row in rows(folder / "synthetic.csv")}
    losses = {row["node"]: row["value"] for row in summary["metrics"] if row["name"] == "log_loss"}
    assert len(losses) == 6
    answers = rows(folder / "bundle/outputs/fit/features=quadratic/seed=2/predictions.csv")
    assert len(answers) == 150
    labels = [truth[row["id"]] for row in answers]
    expected = log_loss(labels, [float(row["probability"]) for row in answers])
    assert losses["score[features=quadratic,seed=2]"] == pytest.approx(expected)
    assert [(gate["passed"], gate["asserted"]) for gate in summary["gates"]] == [(True, False)] * 2


def test_a_second_run_executes_nothing(arbiter, folder):
    nodes = json.loads(arbiter(folder, "run", "plan.yaml", "--json"))["nodes"]
    assert {node["status"] for node in nodes} == {"cached"}


def test_the_bundle_passes_its_audit_elsewhere_until_a_prediction_is_changed(
    arbiter, folder, tmp_path
):
    bundle = shutil.copytree(folder / "bundle", tmp_path / "bundle", copy_function=shutil.copyfile)
    arbiter(tmp_path, "audit", "bundle")
    arbiter(tmp_path, "audit", "bundle", "--level", "replay", "--allow-commands")
    changed = "outputs/fit/features=linear/seed=1/predictions.csv"
    (bundle / changed).write_text((bundle / changed).read_text().replace(",0.1", ",0.9"))
    assert changed in arbiter(tmp_path, "audit", "bundle", "--json", code=1)
