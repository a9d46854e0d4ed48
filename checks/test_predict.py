"""`arbiter predict` and `arbiter devices`, and training on emulated processors."""

import json
import os
import subprocess
from pathlib import Path

import chess
import pyarrow.parquet as pq
import pytest

PLAN = """
version: 1
name: small
stages:
  games:
    uses: chess.selfplay
    with: { nodes: 50, train: 96, dev: 16 }
  net:
    uses: model.student
    matrix: { arm: [gru, circuit] }
    with: { core: "${arm}" }
  fit:
    uses: train
    in: { model: net.checkpoint, data: games.train, validation: games.dev }
    with: { epochs: 2, batch: 40, clip: 1, keep: [1] }
  guess:
    uses: predict
    in: { model: fit.checkpoint, data: games.dev }
  early:
    uses: predict
    in: { model: fit.step_1, data: games.dev }
"""

PUZZLES = f"""PuzzleId,FEN,Moves
fool,rnbqkbnr/pppp1ppp/8/4p3/8/5P2/PPPPP1PP/RNBQKBNR w KQkq - 0 2,g2g4 d8h4
open,{chess.STARTING_FEN},e2e4 c7c5
"""


@pytest.fixture(scope="module")
def folder(arbiter, tmp_path_factory):
    folder = tmp_path_factory.mktemp("predict")
    (folder / "plan.yaml").write_text(PLAN)
    arbiter(folder, "run", "plan.yaml", "--out", "bundle")
    return folder


@pytest.mark.parametrize(
    ("arguments", "stored"),
    [
        (["latest", "--json"], "guess/arm=gru"),
        (["bundle"], "guess/arm=gru"),
        (["bundle", "--node", "fit[arm=circuit]"], "guess/arm=circuit"),
        (["bundle", "--node", "fit.step_1"], "early/arm=gru"),
    ],
)
def test_a_position_gets_the_prediction_that_the_run_stored(arbiter, folder, arguments, stored):
    outputs = folder / "bundle" / "outputs"
    fen = pq.read_table(outputs / "games" / "dev.parquet")["fen"][9].as_py()
    row = pq.read_table(outputs / stored / "predictions.parquet").to_pylist()[9]
    line = json.loads(arbiter(folder, "predict", *arguments, "--fen", fen))
    assert list(line) == ["fen", "move", "probabilities", "value"]
    assert (line["fen"], line["move"]) == (fen, row["move"])
    expected = dict(zip(row["legal_moves"], row["probabilities"], strict=True))
    assert line["probabilities"] == pytest.approx(expected, rel=1e-7)
    assert next(iter(line["probabilities"])) == line["move"]


def test_puzzles_are_answered_in_order_after_the_opponents_move(arbiter, folder):
    (folder / "puzzles.csv").write_text(PUZZLES)
    lines = arbiter(folder, "predict", "bundle", "--puzzles", "puzzles.csv", "--json").splitlines()
    for line, row in zip(map(json.loads, lines), PUZZLES.splitlines()[1:], strict=True):
        name, fen, moves = row.split(",")
        board = chess.Board(fen)
        board.push_uci(moves.split()[0])
        assert (line["id"], line["fen"]) == (name, board.fen())
        assert set(line["probabilities"]) == {move.uci() for move in board.legal_moves}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--fen", "nonsense"], "nonsense"),
        (["--fen", "7k/6Q1/6K1/8/8/8/8/8 b - - 0 1"], "no legal move"),
        (["--fen", chess.STARTING_FEN, "--node", "fit[arm=gur]"], "did you mean `fit[arm=gru]`"),
        (["--fen", chess.STARTING_FEN, "--device", "wgpu:99"], "wgpu:99"),
        (["--puzzles", "absent.csv"], "absent.csv"),
    ],
)
def test_a_wrong_call_names_its_cause(arbiter, folder, arguments, cause):
    assert cause in arbiter(folder, "predict", "bundle", "--json", *arguments, code=2)


def test_a_damaged_checkpoint_is_not_used(arbiter, folder, tmp_path):
    arbiter(folder, "run", "plan.yaml", "--out", tmp_path / "copy")
    path = tmp_path / "copy" / "outputs" / "fit" / "arm=gru" / "checkpoint.safetensors"
    damaged = bytearray(path.read_bytes())
    damaged[-4] ^= 1
    path.unlink()
    path.write_bytes(damaged)
    said = arbiter(tmp_path, "predict", "copy", "--json", "--fen", chess.STARTING_FEN, code=1)
    assert "is damaged" in said


def test_the_cpu_is_the_first_device(arbiter, tmp_path):
    first = json.loads(arbiter(tmp_path, "devices", "--json"))["devices"][0]
    assert (first["name"], first["backend"]) == ("cpu", "flex")


@pytest.mark.parametrize("processor", ["Haswell", "Nehalem"])
def test_an_emulated_processor_gives_the_same_run(arbiter, folder, tmp_path, processor):
    """Haswell has other caches, and Nehalem has neither AVX nor fused multiply-add."""
    binary = Path(os.environ["ARBITER"]).resolve()
    command = ["qemu-x86_64", "-cpu", processor, binary, "run", folder / "plan.yaml", "--json"]
    emulated = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    native = arbiter(folder, "run", "plan.yaml", "--json")
    assert json.loads(emulated)["run"] == json.loads(native)["run"]
