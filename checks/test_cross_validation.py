"""The cross-validation example, from `init` to a paper's tables."""

import json
import subprocess
import sys

import pandas as pd
import pytest
from latex import compile_latex
from scipy import stats
from sklearn import metrics


@pytest.fixture(scope="module")
def study(arbiter, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cross-validation")
    arbiter(folder, "init", "cross-validation")
    arbiter(folder, "run", "plan.yaml", "--out", "bundle")
    return folder


def test_the_data_is_what_its_script_draws(plans):
    folder = plans / "cross-validation"
    drawn = subprocess.check_output([sys.executable, folder / "make_data.py"])
    assert drawn == (folder / "synthetic.csv").read_bytes()


def test_every_number_of_the_verdict_is_recomputed(arbiter, study):
    [report] = json.loads(arbiter(study, "audit", "bundle", "--require-gates", "--json"))["audits"]
    assert [(gate["passed"], gate["basis"]) for gate in report["gates"]] == [
        (True, "recomputed")
    ] * 3
    assert {metric["basis"] for metric in report["metrics"]} == {"recomputed"}


def test_the_choice_and_the_test_follow_from_the_stored_predictions(study):
    outputs = study / "bundle/outputs"
    truth = pd.read_csv(study / "synthetic.csv", index_col="id")

    def predictions(pattern):
        parts = [pd.read_csv(path, index_col="id") for path in outputs.glob(pattern)]
        return pd.concat(parts).join(truth)

    def loss(k):
        rows = predictions(f"fit/**/*k={k}/predictions.csv")
        return metrics.log_loss(rows.risen, rows.probability)

    choice = json.loads((outputs / "best/choice.json").read_text())
    assert choice == {"k": min([1, 5, 15, 45], key=loss)}
    a, b = (predictions(f"{name}/predictions.csv") for name in ["refit", "baseline"])
    a, b = (((it.probability > 0.5) == it.risen).groupby(it.batch).mean() for it in [a, b])
    verdict = json.loads((study / "bundle/summary.json").read_text())["gates"]
    assert verdict[0]["value"] == pytest.approx(stats.ttest_rel(a, b).confidence_interval().low)


def test_its_tables_compile(arbiter, study, tmp_path):
    text = compile_latex(arbiter(study, "show", "--format", "latex"), tmp_path)
    summary = json.loads((study / "bundle/summary.json").read_text())
    assert len(summary["tables"]) == 3
    for table in summary["tables"]:
        assert table["title"] in text
    accuracy = next(it for it in summary["metrics"] if it["node"] == "refit_score")["value"]
    assert f"{accuracy:.1%}" in text
