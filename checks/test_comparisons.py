"""`score.compare` agrees with SciPy's tests, and with a jackknife of scikit-learn's metrics."""

from functools import partial

import numpy as np
import pytest
from nodes import run, stage
from scipy import stats
from sklearn import metrics

ROWS = 120
RANDOM = np.random.default_rng(0)
SITES = RANDOM.permutation(ROWS) // 5
NUMBERS = RANDOM.normal(10, 2, ROWS)
GUESSES = [(NUMBERS + RANDOM.normal(0.2, noise, ROWS)).round(1) for noise in [1, 1.2]]
CLASSES = (NUMBERS > 10.5).astype(int)
# Rounded, so that many tie.
PROBABILITIES = [stats.norm.cdf(it - 10.5).clip(0.1, 0.9).round(1) for it in GUESSES]
SCRIPT = """
fn score(truth, prediction) { #{ error: abs(truth.target - prediction.prediction), size: truth.target } }
fn finish(means) { #{ wape: means.error / means.size } }
"""


@pytest.fixture
def compare(arbiter, tmp_path):
    def each(names, truth, column, predictions, script=None, **params):
        ids = np.arange(ROWS)
        inputs = {"truth": {"id": ids, "target": truth, "site": SITES}}
        for port, values in zip("ab", predictions, strict=True):
            inputs[port] = {"id": ids[::-1], column: values[::-1]}
        inputs |= {"script": script} if script else {}
        test = stage("score.compare", inputs, metric="${metric}", **params)
        nodes = run(arbiter, tmp_path, inputs, {"test": test | {"matrix": {"metric": list(names)}}})
        found = {}
        for name in names:
            rows = nodes[f"test[metric={name}]"]
            found[name] = [rows["difference"][it] for it in ["value", "low", "high"]]
            found[name].append(rows["p_value"]["value"])
        return found

    return each


def paired_t(a, b):
    result = stats.ttest_rel(a, b)
    return [np.mean(a) - np.mean(b), *result.confidence_interval(), result.pvalue]


def t_test(difference, variance, freedom):
    error = np.sqrt(variance)
    p_value = 2 * stats.t.sf(abs(difference) / error, freedom)
    return [difference, *stats.t.interval(0.95, freedom, difference, error), p_value]


def jackknife(metric, truth, predictions, groups, freedom=None):
    def difference(rows):
        return np.subtract(*(metric(truth[rows], it[rows]) for it in predictions))

    left_out = [difference(groups != group) for group in np.unique(groups)]
    variance = np.var(left_out) * (len(left_out) - 1)
    return t_test(difference(slice(None)), variance, freedom or len(left_out) - 1)


@pytest.mark.parametrize("group", [[], "site"])
def test_means_get_the_paired_t_test_over_rows_or_groups(compare, group):
    def by_observation(values):
        return np.bincount(SITES, values) / 5 if group else values.astype(float)

    losses = {
        "accuracy": lambda p: (p > 0.5) == CLASSES,
        "log_loss": lambda p: -np.log(np.where(CLASSES, p, 1 - p)),
        "brier": lambda p: (p - CLASSES) ** 2,
    }
    ours = compare(losses, CLASSES, "probability", PROBABILITIES, group=group)
    for name, loss in losses.items():
        theirs = paired_t(*(by_observation(loss(it)) for it in PROBABILITIES))
        assert ours[name] == pytest.approx(theirs, rel=1e-8), name


def test_other_scores_of_numbers_get_the_jackknife_over_groups(compare):
    theirs = {
        "mae": metrics.mean_absolute_error,
        "mse": metrics.mean_squared_error,
        "rmse": metrics.root_mean_squared_error,
        "mape": metrics.mean_absolute_percentage_error,
        "r2": metrics.r2_score,
        "explained_variance": metrics.explained_variance_score,
        "pearson": lambda truth, guess: stats.pearsonr(truth, guess).statistic,
    }
    ours = compare(theirs, NUMBERS, "prediction", GUESSES, group="site")
    ours |= compare(["wape"], NUMBERS, "prediction", GUESSES, script=SCRIPT, group="site")
    theirs["wape"] = lambda truth, guess: np.abs(truth - guess).sum() / truth.sum()
    for name, metric in theirs.items():
        assert ours[name] == pytest.approx(jackknife(metric, NUMBERS, GUESSES, SITES), rel=1e-8), (
            name
        )


def test_scores_of_classes_get_the_jackknife(compare):
    truth, *guesses = (np.digitize(it, [9, 11]) for it in [NUMBERS, *GUESSES])
    theirs = {
        "f1.2": partial(metrics.f1_score, labels=[2], average="macro"),
        "precision.0": partial(metrics.precision_score, labels=[0], average="macro"),
        "f1_macro": partial(metrics.f1_score, average="macro"),
        "precision_weighted": partial(metrics.precision_score, average="weighted"),
        "balanced_accuracy": metrics.balanced_accuracy_score,
        "mcc": metrics.matthews_corrcoef,
    }
    ours = compare(theirs, truth, "prediction", guesses, group="site")
    for name, metric in theirs.items():
        # A class is in only some of the 24 groups, which costs degrees of freedom.
        wide, narrow = (jackknife(metric, truth, guesses, SITES, freedom) for freedom in [10, 23])
        assert ours[name][0] == pytest.approx(wide[0], rel=1e-10), name
        assert narrow[2] - 1e-9 <= ours[name][2] <= wide[2], name
        assert narrow[3] - 1e-9 <= ours[name][3] <= wide[3], name


def welch_freedom():
    counts = np.bincount(CLASSES)
    return np.sum(1 / counts) ** 2 / np.sum(1 / (counts**2 * (counts - 1)))


def test_roc_areas_get_delongs_variance_with_welchs_freedom(compare):
    def wins(scores):
        return (np.sign(np.subtract.outer(scores[CLASSES == 1], scores[CLASSES == 0])) + 1) / 2

    pairs = wins(PROBABILITIES[0]) - wins(PROBABILITIES[1])
    variance = sum(stats.sem(pairs.mean(axis)) ** 2 for axis in [0, 1])
    difference = np.subtract(*(metrics.roc_auc_score(CLASSES, it) for it in PROBABILITIES))
    ours = compare(["roc_auc"], CLASSES, "probability", PROBABILITIES)["roc_auc"]
    assert ours == pytest.approx(t_test(difference, variance, welch_freedom()), rel=1e-8)


def test_medians_get_a_paired_bootstrap(compare):
    errors = [np.abs(it - NUMBERS) for it in GUESSES]

    def difference(a, b, axis):
        return np.median(a, axis) - np.median(b, axis)

    error = stats.bootstrap(errors, difference, paired=True, method="basic", rng=0).standard_error
    theirs = t_test(difference(*errors, 0), error**2, ROWS - 1)
    name = "median_absolute_error"
    ours = compare([name], NUMBERS, "prediction", GUESSES)[name]
    assert ours[0] == pytest.approx(theirs[0], rel=1e-10)
    assert ours[2] - ours[1] == pytest.approx(theirs[2] - theirs[1], rel=0.12)


def test_a_few_wins_get_the_exact_sign_test(compare):
    worse = np.where(np.arange(ROWS) < 5, 1 - CLASSES, CLASSES)
    ours = compare(["accuracy"], CLASSES, "prediction", [CLASSES, worse])["accuracy"]
    assert ours[3] == pytest.approx(stats.binomtest(5, 5).pvalue) and ours[1] <= 0


def test_average_precision_gets_the_jackknife(compare):
    name, metric = "average_precision", metrics.average_precision_score
    ours = compare([name], CLASSES, "probability", PROBABILITIES)[name]
    theirs = jackknife(metric, CLASSES, PROBABILITIES, np.arange(ROWS), welch_freedom())
    assert ours == pytest.approx(theirs, rel=1e-8)
