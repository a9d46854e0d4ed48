"""The ranker's study with Stockfish as teacher, read back with Python's libraries.

The published budget has its full size. The large one and the matches are cut down, so only the
published budget's criteria must pass here.
"""

import json
from collections import Counter
from statistics import fmean

import chess
import chess.pgn
import numpy as np
import pyarrow.parquet as pq
import pytest
from safetensors.numpy import load_file
from scipy import stats
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.calibration import calibration_curve

SEEDS = [17, 29, 43]
SMALLER = {"positions": 2048, "tuning": 512, "games": 10}


@pytest.fixture(scope="module")
def bundle(arbiter, plans, tmp_path_factory):
    folder = tmp_path_factory.mktemp("students-plus")
    settings = [f"--set={name}={value}" for name, value in SMALLER.items()]
    arbiter(folder, "run", plans / "students-plus.yaml", *settings, "--out", "bundle")
    return folder / "bundle"


def rows(bundle, name):
    return pq.read_table(bundle / "outputs" / f"{name}.parquet").to_pylist()


def metrics(bundle, node):
    return {row["name"]: row["value"] for row in rows(bundle, f"{node}/metrics")}


def cases(bundle, data, stage, seed):
    """For each position, the logarithms of its moves' probabilities and the label's place."""
    guesses = {row["id"]: row for row in rows(bundle, f"{stage}/seed={seed}/predictions")}
    pairs = [(row["move"], guesses[row["id"]]) for row in rows(bundle, data)]
    return [
        (np.log(np.maximum(guess["probabilities"], 1e-30)), guess["legal_moves"].index(move))
        for move, guess in pairs
    ]


def agreement(bundle, stage):
    found = [cases(bundle, "published/dev", stage, seed) for seed in SEEDS]
    return fmean(logits.argmax() == label for some in found for logits, label in some)


def test_the_published_budget_is_that_of_the_published_study(arbiter, plans, bundle):
    study = ["run", plans / "students.yaml", "--set", "teacher=stockfish", "--json"]
    nodes = json.loads(arbiter(bundle.parent, *study))["nodes"]
    cached = {node["name"] for node in nodes if node["status"] == "cached"}
    assert cached >= {"games", *(f"fit[arm=gru,seed={seed}]" for seed in SEEDS)}
    assert [len(rows(bundle, f"published/{part}")) for part in ["train", "dev"]] == [4096, 1024]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_ranker_keeps_to_the_published_size_and_updates(bundle, seed):
    tensors = load_file(bundle / f"outputs/ranker_published/seed={seed}/checkpoint.safetensors")
    assert sum(tensor.size for tensor in tensors.values()) <= 206_833
    assert len(rows(bundle, f"ranker_published/seed={seed}/log")) == 192


def test_nothing_that_is_learned_or_tuned_on_shares_a_state_with_the_development_set(bundle):
    def states(name):
        return {chess.Board(row["fen"]).epd() for row in rows(bundle, name)}

    for name in ["published/train", "large/train", "large/dev"]:
        assert not states(name) & states("published/dev")
    assert not states("large/train") & states("large/dev")


def results(bundle, seed):
    """The ranker's points in each game by python-chess's rules; None for an unfinished one."""
    with open(bundle / f"outputs/match/seed={seed}/player=ranker/games.pgn") as file:
        for game in iter(lambda: chess.pgn.read_game(file), None):
            board = game.end().board()
            is_claimed = board.is_repetition(3) or board.is_fifty_moves()
            result = "1/2-1/2" if is_claimed and not board.is_checkmate() else board.result()
            assert not game.errors and game.headers["Result"] == result
            points = {"1-0": 1, "1/2-1/2": 0.5, "0-1": 0}.get(result)
            yield points if points is None or game.headers["White"] == "ranker" else 1 - points


def test_the_gates_follow_from_the_predictions_and_the_games(bundle):
    scores = []
    for seed in SEEDS:
        counts = Counter(results(bundle, seed))
        found = metrics(bundle, f"match_score/seed={seed}/player=ranker")
        assert counts.total() == SMALLER["games"]
        assert found["unfinished"] == counts.pop(None, 0)
        scores.append(fmean(counts.elements()))
    values = [agreement(bundle, f"ranker_{budget}_predict") for budget in ["published", "large"]]
    gates = rows(bundle, "verdict/gates")
    expected = [*values, min(scores)]
    assert [gate["value"] for gate in gates[:3]] == pytest.approx(expected, rel=1e-12)
    assert values[0] >= 0.40 and gates[0]["passed"]
    assert "unfinished" in (bundle / "report.html").read_text()


def lead(bundle, budget, seed):
    """The ranker's agreement minus the GRU's, its jackknife error over games, and their number."""

    def hits(model):
        some = cases(bundle, "published/dev", f"{model}_{budget}_predict", seed)
        return np.array([logits.argmax() == label for logits, label in some], dtype=float)

    gains = hits("ranker") - hits("gru")
    games = np.array([row["game"] for row in rows(bundle, "published/dev")])
    without = [gains[games != game].mean() for game in set(games)]
    return gains.mean(), np.std(without) * (len(without) - 1) ** 0.5, len(without)


@pytest.mark.parametrize(("budget", "criterion"), [("published", 3), ("large", 4)])
def test_the_rankers_lead_is_gated_on_an_interval_that_counts_games(bundle, budget, criterion):
    lows = []
    for seed in SEEDS:
        difference, error, games = lead(bundle, budget, seed)
        found = {row["name"]: row for row in rows(bundle, f"{budget}_compare/seed={seed}/metrics")}
        assert found["groups"]["value"] == games
        assert found["difference"]["value"] == pytest.approx(difference, rel=1e-12)
        lows.append(found["difference"]["low"])
        # A few games are short, which takes a little from the degrees of freedom.
        assert difference - lows[-1] == pytest.approx(
            stats.t.ppf(0.975, games - 1) * error, rel=0.02
        )
    gate = rows(bundle, "verdict/gates")[criterion]
    assert gate["value"] == min(lows)
    assert gate["passed"] or budget == "large"


@pytest.mark.parametrize("seed", SEEDS)
def test_the_temperature_is_scipys_and_the_bins_are_scikit_learns(bundle, seed):
    def nll(temperature, some):
        return fmean(-log_softmax(logits / temperature)[label] for logits, label in some)

    tune = cases(bundle, "large/dev", "tuning_predict", seed)
    dev = cases(bundle, "published/dev", "ranker_large_predict", seed)
    best = minimize_scalar(nll, args=(tune,), bounds=(0.1, 10), options={"xatol": 1e-6}).x
    found = metrics(bundle, f"calibration/seed={seed}")
    assert found["temperature"] == pytest.approx(best, abs=1e-4)

    for when, temperature in [("before", 1), ("after", found["temperature"])]:
        assert found[f"nll_{when}"] == pytest.approx(nll(temperature, dev))
        right = [logits.argmax() == label for logits, label in dev]
        confidence = [softmax(logits / temperature).max() for logits, _ in dev]
        accuracies, confidences = calibration_curve(right, confidence, n_bins=10)
        bins = rows(bundle, f"calibration/seed={seed}/reliability")
        bins = [row for row in bins if row["calibration"] == when]
        assert [row["accuracy"] for row in bins] == pytest.approx(accuracies)
        assert [row["confidence"] for row in bins] == pytest.approx(confidences)
        gaps = np.average(abs(accuracies - confidences), weights=[row["count"] for row in bins])
        assert found[f"calibration_error_{when}"] == pytest.approx(gaps)


def test_the_large_ranker_answers_with_its_temperature(arbiter, bundle):
    fen = rows(bundle, "published/dev")[7]["fen"]
    logits, _ = cases(bundle, "published/dev", "ranker_large_predict", 17)[7]
    shares = softmax(logits / metrics(bundle, "calibration/seed=17")["temperature"])
    moves = sorted(move.uci() for move in chess.Board(fen).legal_moves)
    line = json.loads(arbiter(bundle.parent, "predict", bundle, "--fen", fen, "--json"))
    assert line["probabilities"] == pytest.approx(dict(zip(moves, shares, strict=True)), rel=1e-5)


def test_an_audit_gets_the_same_predictions_and_games_from_the_checkpoints(arbiter, bundle):
    arbiter(bundle.parent, "audit", bundle, "--level", "models")
