"""The multi-label scorer agrees with scikit-learn on thresholds, scores, curves and areas."""

import csv
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from scipy import optimize, special
from sklearn import metrics

NAMES = np.array([f"label{number}" for number in range(30)])
SET = list(NAMES[:6])


def draw(random, rows, decimals):
    """Labels from common to absent, and probabilities of which the small ones are left out."""
    shares = np.geomspace(0.6, 0.0005, len(NAMES))
    truth = random.random((rows, len(NAMES))) < shares
    logits = np.log(shares) + 2.5 * truth + 1.5 * random.normal(size=truth.shape)
    scores = (1 / (1 + np.exp(-logits))).round(decimals).astype(np.float32)
    return truth, np.where(scores < 0.01, 0, scores).astype(np.float64)


def write(folder, half, truth, scores):
    ids = [f"{half}{row}" for row in range(len(truth))]
    data = {"id": ids, "labels": [list(NAMES[row]) for row in truth]}
    listed = [row[row > 0].astype(np.float32) for row in scores]
    guesses = {"id": ids, "labels": [list(NAMES[row > 0]) for row in scores]}
    shuffled = np.random.default_rng(0).permutation(len(ids))
    predictions = pa.table({**guesses, "probabilities": listed}).take(shuffled)
    pa.parquet.write_table(pa.table(data), folder / half)
    pa.parquet.write_table(predictions, folder / f"{half}_predictions")


@pytest.fixture(scope="module", params=[1, 6], ids=["many ties", "few ties"])
def scored(request, arbiter, tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("multilabel"), np.random.default_rng(request.param)
    tune, data = draw(random, 700, request.param), draw(random, 900, request.param)
    write(folder, "tune", *tune)
    write(folder, "data", *data)
    groups = ["common"] * 10 + ["rare"] * 20
    pa.parquet.write_table(pa.table({"label": NAMES, "group": groups}), folder / "vocabulary")
    files = {name: name for name in ["tune", "tune_predictions", "data", "vocabulary"]}
    files["predictions"] = "data_predictions"
    stage = {
        "uses": "score.multilabel",
        "in": {port: f"inputs.{port}" for port in files},
        "with": {"sets": {"six": SET}, "curves": 30},
    }
    smooth = {**stage, "with": {"smooth": True}}
    sides = {side: "inputs.predictions" for side in "ab"}
    fitted = {"a_thresholds": "score.thresholds", "b_thresholds": "smooth.thresholds"}
    compare = {
        "uses": "score.compare",
        "in": {"truth": "inputs.data", **sides, **fitted},
        "with": {"metric": "f1_macro.six", "sets": {"six": SET}},
    }
    stages = {"score": stage, "smooth": smooth, "compare": compare}
    (folder / "plan.yaml").write_text(json.dumps({"inputs": files, "stages": stages}))
    arbiter(folder, "run", "plan.yaml", "--out", "bundle")
    arbiter(folder, "audit", "bundle")
    outputs = folder / "bundle/outputs/score"
    found = {
        name: pa.parquet.read_table(outputs / f"{name}.parquet").to_pylist()
        for name in ["metrics", "labels", "thresholds", "curves"]
    }
    found["csv"] = list(csv.DictReader((outputs / "thresholds.csv").read_text().splitlines()))
    for name, table in [("smooth", "smooth/thresholds"), ("compare", "compare/metrics")]:
        found[name] = pa.parquet.read_table(outputs.parent / f"{table}.parquet").to_pylist()
    return tune, data, found


def agree(ours, theirs):
    assert ours == pytest.approx(theirs, rel=1e-11, abs=1e-13)


def thresholds(found, method):
    return np.array([row[method] for row in found["thresholds"]])


def test_thresholds_are_the_best_on_the_tuning_rows(scored):
    (truth, scores), _, found = scored
    precision, recall, at = metrics.precision_recall_curve(truth.ravel(), scores.ravel())
    steps = np.searchsorted(at, np.arange(1, 1001) / 1000)
    best = (2 * precision * recall / (precision + recall))[steps].max()
    [ours] = set(thresholds(found, "global"))
    agree(metrics.f1_score(truth, scores >= ours, average="micro"), best)
    for label, threshold in enumerate(thresholds(found, "per_label")):
        if not (truth[:, label] & (scores[:, label] > 0)).any():
            assert threshold == ours
            continue
        precision, recall, at = metrics.precision_recall_curve(truth[:, label], scores[:, label])
        f1 = (2 * precision * recall / np.maximum(precision + recall, 1e-300))[:-1]
        agree(metrics.f1_score(truth[:, label], scores[:, label] >= threshold), f1[at > 0].max())
    assert [float(row["threshold"]) for row in found["csv"]] == list(thresholds(found, "per_label"))


def platt(true, score):
    """The calibrated scores, under a standard normal prior around the line that changes nothing."""
    logits = special.logit(score.clip(1e-7, 1 - 1e-7))

    def cost(line):
        scaled = line[0] * logits + line[1]
        return (np.logaddexp(0, scaled) - scaled * true).sum() + ((line - [1, 0]) ** 2).sum() / 2

    slope, intercept = optimize.minimize(cost, [1, 0]).x
    return special.expit(slope * logits + intercept)


def test_smooth_thresholds_have_the_best_expected_f1(scored):
    (truth, scores), _, found = scored
    for label, row in enumerate(found["smooth"][:15]):
        listed = scores[:, label] > 0
        score = scores[listed, label]
        expected = platt(truth[listed, label], score)
        support = expected.sum() + truth[~listed, label].sum()
        given = score >= np.append(score, row["threshold"])[:, None]
        f1 = 2 * (given @ expected) / (given.sum(axis=1) + support)
        assert f1[-1] == pytest.approx(f1.max(), abs=1e-5)


def test_a_paired_difference_is_near_a_bootstrap_of_rows(scored):
    _, (truth, scores), found = scored
    fitted = [[row["threshold"] for row in found[name]] for name in ["thresholds", "smooth"]]
    sides, truth = [(scores >= own)[:, :6] for own in fitted], truth[:, :6]
    ours = {row["name"]: row for row in found["compare"]}
    for name, given in zip("ab", sides, strict=True):
        agree(ours[name]["value"], metrics.f1_score(truth, given, average="macro"))
    draws = np.random.default_rng(0).integers(len(truth), size=(2000, len(truth)))
    support = truth[draws].sum(1)
    a, b = (2 * (it & truth)[draws].sum(1) / (it[draws].sum(1) + support) for it in sides)
    theirs = np.quantile((a - b).mean(axis=1), [0.025, 0.975])
    interval = [ours["difference"][end] for end in ["low", "high"]]
    assert interval == pytest.approx(theirs, abs=0.15 * np.ptp(theirs))


def test_averages(scored):
    _, (truth, scores), found = scored
    ours = {row["name"]: row["value"] for row in found["metrics"]}
    given, present = scores >= thresholds(found, "per_label"), np.flatnonzero(truth.any(axis=0))
    assert 20 < len(present) < len(NAMES)
    for name in ["precision", "recall", "f1", "jaccard"]:
        measure = getattr(metrics, f"{name}_score")
        agree(ours[f"{name}_micro"], measure(truth, given, average="micro"))
        for average in ["macro", "weighted"]:
            theirs = measure(truth, given, labels=present, average=average, zero_division=0)
            agree(ours[f"{name}_{average}"], theirs)
    by_row = metrics.jaccard_score(truth, given, average="samples", zero_division=1)
    agree(ours["jaccard_samples"], by_row)
    for suffix, labels in [("", present), (".rare", present[10:]), (".six", np.arange(6))]:
        for method in ["fixed", "global", "per_label"]:
            given = scores >= thresholds(found, method)
            theirs = metrics.f1_score(truth, given, labels=labels, average="macro")
            agree(ours[f"f1_macro_{method}{suffix}"], theirs)
        agree(ours[f"f1_macro{suffix}"], theirs)
        area = metrics.average_precision_score(truth[:, labels], scores[:, labels])
        agree(ours[f"area_macro{suffix}"], area)


def test_the_interval_of_a_set_is_near_a_bootstrap_of_rows(scored):
    _, (truth, scores), found = scored
    given, truth = (scores >= thresholds(found, "per_label"))[:, :6], truth[:, :6]
    draws = np.random.default_rng(0).integers(len(truth), size=(2000, len(truth)))
    f1 = 2 * (given & truth)[draws].sum(1) / (given[draws].sum(1) + truth[draws].sum(1))
    [ours] = [row for row in found["metrics"] if row["name"] == "f1_macro.six"]
    theirs = np.quantile(f1.mean(axis=1), [0.025, 0.975])
    assert [ours["low"], ours["high"]] == pytest.approx(theirs, abs=0.15 * np.ptp(theirs))


def test_each_labels_scores_and_curve(scored):
    _, (truth, scores), found = scored
    assert sorted(row["label"] for row in found["labels"]) == sorted(NAMES)
    for row in (row for row in found["labels"] if row["support"]):
        label = list(NAMES).index(row["label"])
        true, score = truth[:, label], scores[:, label]
        given = score >= row["threshold"]
        theirs = metrics.precision_recall_fscore_support(true, given, labels=[1], zero_division=0)
        ours = [row[name] or 0 for name in ["precision", "recall", "f1", "support"]]
        agree(ours, [value[0] for value in theirs])
        agree(row["jaccard"], metrics.jaccard_score(true, given))
        agree(row["area"], metrics.average_precision_score(true, score))
        agree(row["always_yes_f1"], metrics.f1_score(true, np.ones_like(true)))
        precision, recall, at = metrics.precision_recall_curve(true, score)
        curve = dict(zip(at, zip(precision, recall, strict=True), strict=False))
        points = [point for point in found["curves"] if point["label"] == row["label"]]
        assert (points[0]["threshold"], points[-1]["threshold"]) == (at.max(), at.min())
        for point in points:
            agree((point["precision"], point["recall"]), curve[point["threshold"]])
