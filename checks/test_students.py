"""The students study with Stockfish as teacher, read back with Python's libraries."""

import hashlib
import json
import math
import os
import shutil
from collections import Counter
from statistics import fmean

import chess
import chess.engine
import pyarrow.parquet as pq
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file

PARAMETERS = {"gru": 206_833, "circuit": 182_289, "rewired": 182_289}
SEEDS = [17, 29, 43]
FITS = [(arm, seed) for arm in PARAMETERS for seed in SEEDS]
VOCABULARY = "0f3d8ae00e01f531b6bf366fdada38feff7bbc6ce3b6a1e19c31e5016c963833"


@pytest.fixture(scope="module")
def bundle(arbiter, plans, tmp_path_factory):
    folder = tmp_path_factory.mktemp("students")
    arbiter(folder, "run", plans / "students.yaml", "--set", "teacher=stockfish", "--out", "bundle")
    return folder / "bundle"


def rows(bundle, name):
    return pq.read_table(bundle / "outputs" / f"{name}.parquet").to_pylist()


def metrics(bundle, node):
    return {row["name"]: row["value"] for row in rows(bundle, f"{node}/metrics")}


def legal_moves(row):
    return sorted(move.uci() for move in chess.Board(row["fen"]).legal_moves)


def recomputed(bundle, arm, seed):
    guesses = {row["id"]: row for row in rows(bundle, f"predict/arm={arm}/seed={seed}/predictions")}
    pairs = [(row, guesses[row["id"]]) for row in rows(bundle, "games/dev")]
    return {
        "agreement": fmean(row["move"] == guess["move"] for row, guess in pairs),
        "nll": fmean(
            -math.log(guess["probabilities"][guess["legal_moves"].index(row["move"])])
            for row, guess in pairs
        ),
        "value_mae": fmean(abs(row["value"] - guess["value"]) for row, guess in pairs),
        "value_mse": fmean((row["value"] - guess["value"]) ** 2 for row, guess in pairs),
    }


@pytest.mark.parametrize(("arm", "seed"), FITS)
def test_checkpoints_have_the_published_size_and_vocabulary(bundle, arm, seed):
    path = bundle / f"outputs/fit/arm={arm}/seed={seed}/checkpoint.safetensors"
    assert sum(tensor.size for tensor in load_file(path).values()) == PARAMETERS[arm]
    with safe_open(path, framework="numpy") as file:
        header = json.loads(file.metadata()["arbiter"])
    text = "".join(f"{move}\n" for move in header["vocabulary"]["moves"])
    assert hashlib.sha256(text.encode()).hexdigest() == VOCABULARY
    assert header["step"] == len(rows(bundle, f"fit/arm={arm}/seed={seed}/log")) == 192


def test_every_table_opens_with_pyarrow(bundle):
    tables = [pq.read_table(path) for path in bundle.rglob("*.parquet")]
    assert len(tables) > 3 * len(FITS)
    for table in tables:
        table.validate(full=True)
        assert table.num_rows > 0


def test_labels_are_legal_and_no_game_or_state_is_in_both_splits(bundle):
    train, dev = rows(bundle, "games/train"), rows(bundle, "games/dev")
    assert (len(train), len(dev)) == (4096, 1024)
    assert not {row["game"] for row in train} & {row["game"] for row in dev}
    assert len({chess.Board(row["fen"]).epd() for row in train + dev}) == 4096 + 1024
    for row in train + dev:
        board = chess.Board(row["fen"])
        assert board.is_valid() and board.fen() == row["fen"] and board.ply() < 40
        assert row["move"] in legal_moves(row)


def test_labels_are_what_stockfish_tells_python_chess(bundle):
    path = shutil.which("stockfish", path=os.environ["PATH"] + os.pathsep + "/usr/games")
    with chess.engine.SimpleEngine.popen_uci(path) as engine:
        for row in rows(bundle, "games/dev")[::16]:
            limit = chess.engine.Limit(nodes=2000)
            with engine.analysis(chess.Board(row["fen"]), limit, game=row["id"]) as search:
                lines = [line for line in search if line.get("pv")]
                best = search.wait().move
            lines = [line for line in lines if line["pv"][0] == best]
            exact = [line for line in lines if not {"lowerbound", "upperbound"} & line.keys()]
            centipawns = (exact or lines)[-1]["score"].relative.score(mate_score=10_000)
            assert row["move"] == best.uci()
            assert row["value"] == pytest.approx(math.tanh(centipawns / 600), abs=1e-6)


def test_predictions_cover_exactly_the_legal_moves(bundle):
    guesses = rows(bundle, "predict/arm=circuit/seed=17/predictions")
    expected = {row["id"]: legal_moves(row) for row in rows(bundle, "games/dev")}
    assert {guess["id"]: sorted(guess["legal_moves"]) for guess in guesses} == expected


def test_scores_and_verdict_follow_from_the_predictions(bundle):
    scores = {fit: recomputed(bundle, *fit) for fit in FITS}
    for (arm, seed), expected in scores.items():
        assert metrics(bundle, f"score/arm={arm}/seed={seed}") == pytest.approx(expected, rel=1e-12)

    def leads(metric, other):
        return [scores["circuit", seed][metric] - scores[other, seed][metric] for seed in SEEDS]

    values = [
        fmean(leads("agreement", "rewired")),
        fmean(leads("agreement", "gru")),
        min(leads("agreement", "rewired")),
        fmean(leads("value_mae", "rewired")),
    ]
    passed = [values[0] >= 0.03, values[1] >= -0.03, values[2] >= -0.05, values[3] <= 0.03]
    gates = rows(bundle, "verdict/gates")
    assert [gate["value"] for gate in gates] == pytest.approx(values, abs=1e-12)
    assert [gate["passed"] for gate in gates] == passed


def test_baselines_follow_from_the_data_and_every_student_beats_them(bundle):
    dev = rows(bundle, "games/dev")
    counts = Counter(row["move"] for row in rows(bundle, "games/train"))
    expected = {
        "uniform": fmean(1 / len(legal_moves(row)) for row in dev),
        "frequent": fmean(
            max(legal_moves(row), key=counts.__getitem__) == row["move"] for row in dev
        ),
    }
    found = {name: metrics(bundle, f"baselines/baseline={name}")["agreement"] for name in expected}
    assert found == pytest.approx(expected, rel=1e-12)
    for arm, seed in FITS:
        assert metrics(bundle, f"score/arm={arm}/seed={seed}")["agreement"] > max(found.values())
