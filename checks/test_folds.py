"""Folds have the properties of scikit-learn's, and selection over them makes its choice."""

import json

import numpy as np
import pytest
from nodes import run, stage
from pyarrow import parquet
from sklearn import metrics, model_selection
from sklearn.linear_model import Ridge

ROWS, FOLDS = 503, 5
RANDOM = np.random.default_rng(0)
TABLE = {
    "id": np.arange(ROWS),
    "label": RANDOM.choice(3, ROWS, p=[0.8, 0.17, 0.03]),
    "site": RANDOM.integers(0, 60, ROWS),
    "day": np.datetime64("2020-01-01") + RANDOM.permutation(ROWS),
}


@pytest.fixture
def folds(arbiter, tmp_path):
    """Each fold's training and test rows."""

    def draw(**params):
        folds = stage("table.folds", ["table"], folds=FOLDS, fold="${fold}", **params)
        folds["matrix"] = {"fold": list(range(1, FOLDS + 1))}
        run(arbiter, tmp_path, {"table": TABLE}, {"folds": folds})
        return [
            [
                parquet.ParquetFile(folder / f"{port}.parquet").read()["id"].to_numpy()
                for port in ["train", "test"]
            ]
            for folder in sorted((tmp_path / "bundle/outputs/folds").iterdir())
        ]

    return draw


def assert_partitions(folds):
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(ROWS))
    for train, test in folds:
        assert list(train) == list(np.setdiff1d(range(ROWS), test))


def sizes(folds, rows=lambda test: test):
    return sorted(len(rows(test)) for _, test in folds)


def test_plain_folds_have_the_sizes_of_kfold_and_follow_the_seed(folds):
    ours = folds()
    assert_partitions(ours)
    assert sizes(ours) == sizes(model_selection.KFold(FOLDS).split(TABLE["id"]))
    assert len(np.intersect1d(ours[0][1], folds(seed=1)[0][1])) < ROWS / FOLDS / 2


def test_stratified_folds_share_out_each_class_as_stratified_kfold_does(folds):
    ours, labels = folds(stratify="label"), TABLE["label"]
    theirs = list(model_selection.StratifiedKFold(FOLDS).split(labels, labels))
    assert_partitions(ours)
    assert sizes(ours) == sizes(theirs)
    for label in range(3):
        counts = [sorted(np.sum(labels[test] == label) for _, test in it) for it in [ours, theirs]]
        assert counts[0] == counts[1]


@pytest.mark.parametrize("stratify", [None, "label"])
def test_grouped_folds_share_out_whole_groups_as_a_shuffled_group_kfold_does(folds, stratify):
    ours, sites = folds(group="site", stratify=stratify), TABLE["site"]
    splitter = model_selection.GroupKFold(FOLDS, shuffle=True, random_state=0)
    theirs = list(splitter.split(sites, groups=sites))
    assert_partitions(ours)
    assert all(not set(sites[train]) & set(sites[test]) for train, test in ours)
    assert sizes(ours, lambda test: set(sites[test])) == sizes(theirs, lambda it: set(sites[it]))
    assert np.ptp(sizes(ours)) < 0.25 * ROWS / FOLDS


def test_forward_folds_are_those_of_time_series_split(folds):
    order = np.argsort(TABLE["day"])
    theirs = model_selection.TimeSeriesSplit(FOLDS).split(order)
    for ours, places in zip(folds(time="day"), theirs, strict=True):
        assert [list(rows) for rows in ours] == [sorted(order[it]) for it in places]


def test_selection_and_out_of_fold_scores_are_those_of_a_grid_search(arbiter, tmp_path):
    features = RANDOM.normal(size=(60, 20))
    target = features[:, 0] + RANDOM.normal(size=60)
    splitter, alphas = model_selection.KFold(3), [0.1, 30, 3000]
    search = model_selection.GridSearchCV(
        Ridge(), {"alpha": alphas}, cv=splitter, scoring="neg_mean_absolute_error"
    ).fit(features, target)
    inputs, guesses = {"all": {"id": np.arange(60), "target": target}}, {}
    for alpha in alphas:
        guess = model_selection.cross_val_predict(Ridge(alpha), features, target, cv=splitter)
        guesses[alpha] = guess
        for fold, (_, rows) in enumerate(splitter.split(features)):
            inputs[f"p{alpha}-{fold}"] = {
                "id": rows,
                "target": target[rows],
                "prediction": guess[rows],
            }
    stages = {
        "fit": {
            "uses": "table.read",
            "matrix": {"alpha": alphas, "fold": [0, 1, 2]},
            "in": {"file": "inputs.p${alpha}-${fold}"},
        },
        "score": {
            "uses": "score.regression",
            "in": {"truth": "fit.table", "predictions": "fit.table"},
        },
        "pooled": {
            "uses": "score.regression",
            "in": {"truth": "inputs.all"},
            "gather": {"predictions": {"from": "fit.table", "over": ["fold"]}},
        },
        "best": {
            "uses": "select",
            "gather": {"scores": "score.metrics"},
            "with": {"metric": "mae", "best": "min", "choose": ["alpha"]},
        },
    }
    nodes = run(arbiter, tmp_path, inputs, stages)
    best = tmp_path / "bundle/outputs/best"
    assert json.loads((best / "choice.json").read_text()) == search.best_params_ == {"alpha": 30}
    means = parquet.read_table(best / "means.parquet")["mean"].to_numpy()
    assert means == pytest.approx(-search.cv_results_["mean_test_score"], rel=1e-12)
    for alpha, guess in guesses.items():
        ours = nodes[f"pooled[alpha={alpha}]"]["r2"]["value"]
        assert ours == pytest.approx(metrics.r2_score(target, guess), rel=1e-10)


def test_the_winning_checkpoint_predicts(arbiter, tmp_path):
    x = RANDOM.normal(size=90)
    inputs = {
        name: {"id": rows, "x": x[rows], "target": 2 * x[rows]}
        for name, rows in zip(["train", "tune", "test"], np.split(np.arange(90), 3), strict=True)
    }

    def predict(model, data):
        return {"uses": "predict", "in": {"model": model, "data": f"inputs.{data}"}}

    net = {"target": "target", "task": "regression", "hidden": []}
    stages = {
        "net": {"uses": "model.mlp", "in": {"table": "inputs.train"}, "with": net},
        "fit": {
            "uses": "train",
            "matrix": {"epochs": [1, 60, 2]},
            "in": {"model": "net.checkpoint", "data": "inputs.train"},
            "with": {"epochs": "${epochs}"},
        },
        "tuned": predict("fit.checkpoint", "tune"),
        "score": {
            "uses": "score.regression",
            "in": {"truth": "inputs.tune", "predictions": "tuned.predictions"},
        },
        "best": {
            "uses": "select",
            "gather": {"scores": "score.metrics", "candidates": "fit.checkpoint"},
            "with": {"metric": "mse", "best": "min", "choose": ["epochs"]},
        },
        "final": predict("best.winner", "test"),
    }
    run(arbiter, tmp_path, inputs, stages)
    outputs = tmp_path / "bundle/outputs"
    longest = (outputs / "fit/epochs=60/checkpoint.safetensors").read_bytes()
    assert (outputs / "best/winner").read_bytes() == longest
    arbiter(tmp_path, "audit", "bundle", "--level", "models")
