"""The scorers agree with scikit-learn, ties, empty classes and undefined values included."""

import json
import warnings

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest
from scipy import stats
from sklearn import metrics

NAN = float("nan")


@pytest.fixture
def score(arbiter, tmp_path):
    """Scores shuffled CSV predictions against a Parquet truth. An undefined value becomes NaN."""

    def run(kind, truth, predictions, resamples=0, **params):
        ids = np.arange(len(truth))
        pa.parquet.write_table(pa.table({"id": ids, "target": truth}), tmp_path / "truth")
        table = pa.table({"id": ids, **predictions}).take(np.random.default_rng(0).permutation(ids))
        pa.csv.write_csv(table, tmp_path / "predictions")
        stage = {
            "uses": f"score.{kind}",
            "in": {"truth": "inputs.truth", "predictions": "inputs.predictions"},
            "with": {"bootstrap": {"resamples": resamples}, **params},
        }
        inputs = {"truth": "truth", "predictions": "predictions"}
        plan = {"version": 1, "name": "check", "inputs": inputs, "stages": {"score": stage}}
        (tmp_path / "plan.yaml").write_text(json.dumps(plan))
        arbiter(tmp_path, "run", "plan.yaml", "--out", "bundle")
        rows = json.loads((tmp_path / "bundle/summary.json").read_text())["metrics"]
        if resamples:
            return {row["name"]: (row.get("low"), row.get("high")) for row in rows}
        return {row["name"]: NAN if row["value"] is None else row["value"] for row in rows}

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield run


def agree(ours, theirs):
    assert ours == pytest.approx(theirs, rel=1e-11, abs=1e-13, nan_ok=True)


def of_decisions(truth, predicted, classes, positive=None):
    # scikit-learn answers 0 where the correlation would divide by zero.
    varies = len(set(truth)) > 1 and len(set(predicted)) > 1
    expected = {
        "accuracy": metrics.accuracy_score(truth, predicted),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted),
        "mcc": metrics.matthews_corrcoef(truth, predicted) if varies else NAN,
    }
    for name in ["precision", "recall", "f1"]:
        measure = getattr(metrics, f"{name}_score")
        options = {"labels": classes, "zero_division": np.nan}
        # A class with no rows has no recall to average.
        counted = set(truth) if name == "recall" else {*truth, *predicted}
        averaged = {"labels": sorted(counted), "zero_division": 0}
        for average in ["macro", "micro", "weighted"]:
            expected[f"{name}_{average}"] = measure(truth, predicted, average=average, **averaged)
        each = measure(truth, predicted, average=None, **options)
        expected |= {f"{name}.{label}": value for label, value in zip(classes, each, strict=True)}
        if positive is not None:
            expected[name] = expected[f"{name}.{positive}"]
    return expected


def binary_cases():
    draws = np.random.default_rng(1)
    truth = draws.integers(0, 2, 300)
    noisy = np.clip(0.3 * truth + 0.7 * draws.random(300), 0, 1)
    return {
        "distinct": (truth, noisy),
        "ties": (truth, noisy.round(1)),
        "all tied": (truth, np.full(300, 0.5)),
        "certain mistakes": (truth, noisy.round()),
        "all wrong": (truth, 1.0 - truth),
        "no positives": (np.zeros(300, int), noisy),
        "no negatives": (np.ones(300, int), noisy),
        "one row": (np.array([1]), np.array([0.7])),
    }


@pytest.mark.parametrize("case", binary_cases())
def test_two_classes(score, case):
    truth, probability = binary_cases()[case]
    expected = of_decisions(truth, (probability > 0.5).astype(int), [0, 1], positive=1) | {
        "log_loss": metrics.log_loss(truth, probability, labels=[0, 1]),
        "brier": metrics.brier_score_loss(truth, probability, pos_label=1),
        "roc_auc": metrics.roc_auc_score(truth, probability),
        # scikit-learn answers 0 where there is nothing to find.
        "average_precision": (
            metrics.average_precision_score(truth, probability) if truth.any() else NAN
        ),
    }
    agree(score("classification", truth, {"probability": probability}), expected)


@pytest.mark.parametrize("seed", range(3))
def test_many_classes_with_tied_probabilities(score, seed):
    draws, classes = np.random.default_rng(seed), np.array([2, 3, 10, 11])
    places = draws.choice(4, 200, p=[0.6, 0.25, 0.1, 0.05])
    probabilities = (draws.multinomial(6, [0.25] * 4, 200) + 2 * np.eye(4)[places]) / 8
    probabilities[:40] = probabilities[:40, ::-1]
    truth, predicted = classes[places], classes[probabilities.argmax(axis=1)]
    expected = of_decisions(truth, predicted, classes) | {
        "log_loss": metrics.log_loss(truth, probabilities),
        "brier": metrics.brier_score_loss(truth, probabilities),
        "roc_auc": metrics.roc_auc_score(truth, probabilities, multi_class="ovr"),
        "average_precision": metrics.average_precision_score(truth, probabilities),
    }
    columns = {f"probability_{label}": probabilities[:, at] for at, label in enumerate(classes)}
    agree(score("classification", truth, columns), expected)


@pytest.mark.parametrize("seed", range(3))
def test_classes_that_are_never_true_never_predicted_or_neither(score, seed):
    draws, classes = np.random.default_rng(seed), ["cat", "dog", "emu", "fox", "gnu"]
    truth = draws.choice(["cat", "dog", "emu"], 50)
    predicted = draws.choice(["cat", "dog", "fox"], 50)
    ours = score("classification", truth, {"prediction": predicted}, classes=classes)
    agree(ours, of_decisions(truth, predicted, classes))
    assert np.isnan([ours["precision.emu"], ours["recall.fox"], ours["f1.gnu"]]).all()


def regression_cases():
    draws = np.random.default_rng(2)
    truth, noise = draws.normal(5, 3, 200), draws.normal(0.3, 1, 200)
    return {
        "plain": (truth, truth + noise),
        "far from zero": (truth[:199] + 1e4, truth[:199] + noise[:199] + 1e4),
        "ties and zeros": (truth.round(), (truth + noise).round()),
        "constant truth": (np.full(200, 2.0), noise),
        "constant guess": (truth, np.full(200, 2.0)),
    }


@pytest.mark.parametrize("case", regression_cases())
def test_regression(score, case):
    truth, guess = regression_cases()[case]

    def defined(value):
        return value if np.isfinite(value) else NAN

    expected = {
        "mae": metrics.mean_absolute_error(truth, guess),
        "mse": metrics.mean_squared_error(truth, guess),
        "rmse": metrics.root_mean_squared_error(truth, guess),
        "bias": np.mean(guess - truth),
        "median_absolute_error": metrics.median_absolute_error(truth, guess),
        "max_error": metrics.max_error(truth, guess),
        # scikit-learn divides by the machine epsilon where the truth is 0.
        "mape": metrics.mean_absolute_percentage_error(truth, guess) if truth.all() else NAN,
        "r2": defined(metrics.r2_score(truth, guess, force_finite=False)),
        "explained_variance": defined(
            metrics.explained_variance_score(truth, guess, force_finite=False)
        ),
        "pearson": stats.pearsonr(truth, guess).statistic,
    }
    agree(score("regression", truth, {"prediction": guess}), expected)


def test_two_classes_of_text_each_have_their_own_average_precision(score):
    truth, fraud = binary_cases()["ties"]
    columns = {"probability_fraud": fraud, "probability_normal": 1 - fraud}
    ours = score("classification", np.where(truth, "fraud", "normal"), columns)
    agree(ours["average_precision.fraud"], metrics.average_precision_score(truth, fraud))
    agree(ours["average_precision.normal"], metrics.average_precision_score(1 - truth, 1 - fraud))
    assert "average_precision" not in ours


def near_the_bootstrap(ours, columns, measures):
    """With many independent rows, every sound method gives about the same interval."""
    options = {"paired": True, "method": "percentile", "n_resamples": 1000, "rng": 0}
    for name, measure in measures.items():
        low, high = stats.bootstrap(columns, measure, **options).confidence_interval
        assert ours[name] == pytest.approx((low, high), abs=0.12 * (high - low)), name


def test_intervals_of_classes_are_near_scipys(score):
    draws = np.random.default_rng(3)
    chance = draws.beta(1, 1.5, 3000)
    truth = (draws.random(3000) < chance).astype(int)
    ours = score("classification", truth, {"probability": chance}, resamples=1000)
    exact = stats.binomtest(int((truth == (chance > 0.5)).sum()), 3000).proportion_ci()
    assert ours["accuracy"] == pytest.approx(tuple(exact), abs=1e-8)
    measures = {
        "roc_auc": metrics.roc_auc_score,
        "average_precision": metrics.average_precision_score,
        "brier": metrics.brier_score_loss,
        "log_loss": metrics.log_loss,
        "mcc": lambda truth, chance: metrics.matthews_corrcoef(truth, chance > 0.5),
        "f1_macro": lambda truth, chance: metrics.f1_score(truth, chance > 0.5, average="macro"),
    }
    near_the_bootstrap(ours, (truth, chance), measures)


def test_intervals_of_numbers_are_near_scipys(score):
    draws = np.random.default_rng(4)
    truth = draws.normal(5, 3, 3000)
    guess = truth + draws.normal(0.3, 1, 3000)
    measures = {
        "mae": metrics.mean_absolute_error,
        "rmse": metrics.root_mean_squared_error,
        "median_absolute_error": metrics.median_absolute_error,
        "r2": metrics.r2_score,
        "explained_variance": metrics.explained_variance_score,
        "pearson": lambda truth, guess: np.corrcoef(truth, guess)[0, 1],
    }
    ours = score("regression", truth, {"prediction": guess}, resamples=1000)
    near_the_bootstrap(ours, (truth, guess), measures)
