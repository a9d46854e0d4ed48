"""Tokens, validity and the scores of samples, against python-chess and NumPy."""

import collections
import os
import random
from pathlib import Path

import chess
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

POSITIONS = 100_000
PIECES = ".KQRBNPkqrbnp"
ROOKS = [chess.BB_H1, chess.BB_A1, chess.BB_H8, chess.BB_A8]
WORTH = {"p": 1, "n": 3, "b": 3, "r": 5, "q": 9}
BINS = {
    "white_pawns": range(9),
    "balance": range(-20, 21),
    "passed_pawns": range(10),
    "total_material": range(80),
}
PLAN = """
version: 1
name: judge
inputs: { puzzles: puzzles.csv, samples: samples.parquet }
stages:
  read: { uses: chess.puzzles, in: { file: inputs.puzzles } }
  positions: { uses: diffusion.tokens, in: { puzzles: read.puzzles } }
  score: { uses: diffusion.score, in: { samples: inputs.samples, train: positions.train } }
  random: { uses: diffusion.random }
  baseline: { uses: diffusion.score, in: { samples: random.samples, train: positions.train } }
"""
ROUND_TRIP = """
version: 1
name: round-trip
inputs: { puzzles: puzzles.csv }
stages:
  read: { uses: chess.puzzles, in: { file: inputs.puzzles } }
  positions: { uses: diffusion.tokens, in: { puzzles: read.puzzles }, with: { held_out: 0 } }
  back: { uses: diffusion.score, in: { samples: positions.train, train: positions.train } }
"""
SPREAD = str.maketrans({**{str(n): "." * n for n in range(1, 9)}, "/": ""})
NUMBERS = bytes.maketrans(PIECES.encode(), bytes(range(13)))


def encode(fen):
    placement, side, rights, square, clock, number = fen.split()
    squares = "".join(reversed(placement.split("/"))).translate(SPREAD).encode().translate(NUMBERS)
    flags = [side == "b", *(right in rights for right in "KQkq"), "-abcdefgh".index(square[0])]
    return squares + bytes([*flags, min(int(clock), 50), min(int(number), 150)])


def real_fens(name):
    path = Path(os.environ["ARBITER_DATA"]).resolve() / name
    options = pyarrow.csv.ConvertOptions(include_columns=["FEN"])
    return path, pyarrow.csv.read_csv(path, convert_options=options)["FEN"].to_pylist()


def strewn(rng, _real):
    """Any pieces anywhere, now and then without the kings."""
    tokens = [0] * 64 + [rng.randrange(2), 0, 0, 0, 0, 0, 0, 1]
    kings = [1, 7] if rng.random() < 0.9 else []
    pieces = kings + rng.choices(range(1, 13), k=rng.randrange(rng.choice([4, 20, 40])))
    for square, piece in zip(rng.sample(range(64), len(pieces)), pieces, strict=True):
        tokens[square] = piece
    return tokens


def edited(rng, real):
    """A real position with up to three tokens changed, a few of them to anything."""
    tokens = list(rng.choice(real))
    for _ in range(rng.randrange(4)):
        place = rng.randrange(64) if rng.random() < 0.7 else rng.randrange(64, 72)
        values = 13 if place < 64 else 2 if place < 69 else 9
        tokens[place] = rng.randrange(151 if rng.random() < 0.1 else values)
    return tokens


def castled(rng, _real):
    """Kings and rooks at home or near it, with any rights."""
    tokens = [0] * 64 + [rng.randrange(2), *rng.choices([0, 1], k=4), 0, 0, 1]
    for first, king, rook, foe in [(0, 1, 3, 9), (56, 7, 9, 3)]:
        for file, piece in [(0, rook), (7, rook), (4, king)]:
            tokens[first + (file if rng.random() < 0.85 else rng.randrange(8))] = piece
        if rng.random() < 0.3:
            tokens[first + rng.randrange(8)] = rng.choice([king, rook, foe, 2])
    return tokens


def checked(rng, _real):
    """Up to three pieces aimed at the mover's king, half the time after a double step."""
    side = rng.randrange(2)
    tokens = [0] * 64 + [side, 0, 0, 0, 0, 0, 0, 1]
    own, foe = (6, 0) if side else (0, 6)
    king, other = rng.sample(range(64), 2)
    for _ in range(rng.randint(1, 3)):
        piece = rng.randint(2, 6)
        lines = chess.BB_RANK_ATTACKS[king][0] | chess.BB_FILE_ATTACKS[king][0]
        diagonals = chess.BB_DIAG_ATTACKS[king][0]
        steps = chess.BB_KNIGHT_ATTACKS[king], chess.BB_PAWN_ATTACKS[not side][king]
        reach = [lines | diagonals, lines, diagonals, *steps][piece - 2]
        tokens[rng.choice([*chess.scan_forward(reach)] or [other])] = foe + piece
    if rng.random() < 0.5:
        file = rng.randrange(8)
        tokens[69] = file + 1
        tokens[file + (24 if side else 32)] = rng.choice([foe + 6] * 8 + [own + 6, 0])
    if rng.random() < 0.1:
        tokens[rng.randrange(64)] = rng.choice([1, 7])
    tokens[king], tokens[other] = own + 1, foe + 1
    return tokens


def stepped(rng, _real):
    """A double step beside the mover's king, or out of a line to it, among sliding pieces."""
    side, file = rng.randrange(2), rng.randrange(8)
    tokens = [0] * 64 + [side, 0, 0, 0, 0, file + 1, 0, 1]
    own, foe = (6, 0) if side else (0, 6)
    left, reached = (file + 8, file + 24) if side else (file + 48, file + 32)
    lines = chess.SquareSet(chess.BB_RANK_ATTACKS[left][0] | chess.BB_DIAG_ATTACKS[left][0])
    for square in rng.sample([*lines], rng.randrange(4)):
        tokens[square] = foe + rng.randint(2, 4)
    beside = chess.SquareSet(chess.BB_PAWN_ATTACKS[side][reached])
    tokens[rng.randrange(64)] = foe + 1
    tokens[rng.choice([*rng.choice([lines, lines, beside])])] = own + 1
    tokens[reached] = foe + 6
    return tokens


def claimed(tokens):
    """The board that tokens claim, built without a FEN."""
    board = chess.Board(None)
    for square, token in enumerate(tokens[:64]):
        if 0 < token < 13:
            board.set_piece_at(square, chess.Piece.from_symbol(PIECES[token]))
    board.turn = tokens[64] == 0
    board.castling_rights = sum(rook for rook, it in zip(ROOKS, tokens[65:69], strict=True) if it)
    if 0 < tokens[69] < 9:
        board.ep_square = tokens[69] - 1 + (40 if board.turn else 16)
    return board


def repair(board, status):
    board.castling_rights = board.clean_castling_rights()
    if status & chess.Status.INVALID_EP_SQUARE:
        board.ep_square = None


def names(status):
    return {flag.name.lower() for flag in status}


def parsed(fen):
    try:
        return chess.Board(fen)
    except ValueError:
        return None


def quantities(fen):
    squares = fen.split()[0].translate(SPREAD)
    white = sum(worth * squares.count(piece.upper()) for piece, worth in WORTH.items())
    black = sum(worth * squares.count(piece) for piece, worth in WORTH.items())
    files = {pawn: [at % 8 for at, it in enumerate(squares) if it == pawn] for pawn in "Pp"}
    passed = sum(
        all(abs(file - enemy) > 1 for enemy in files[pawn.swapcase()])
        for pawn in "Pp"
        for file in files[pawn]
    )
    return dict(zip(BINS, [len(files["P"]), white - black, passed, white + black], strict=True))


def phase(position):
    total = position["total_material"]
    return "opening" if total >= 60 else "middlegame" if total >= 30 else "endgame"


@pytest.fixture(scope="module")
def judged(arbiter, tmp_path_factory):
    """A bundle that scores the made-up samples, and those samples."""
    folder = tmp_path_factory.mktemp("validity")
    path, fens = real_fens("puzzles-eval.csv.zst")
    rng, real = random.Random(7), [encode(fen) for fen in fens]
    makers = [strewn, edited, checked, castled, stepped]
    samples = [makers[row % len(makers)](rng, real) for row in range(POSITIONS)]
    pq.write_table(pa.table({"tokens": samples}), folder / "samples.parquet")
    (folder / "plan.yaml").write_text(PLAN)
    arbiter(folder, "run", "plan.yaml", "--input", f"puzzles={path}", "--out", "bundle")
    return folder / "bundle", samples


def rows(bundle, name):
    return pq.read_table(bundle / "outputs" / f"{name}.parquet").to_pylist()


def metrics(bundle, stage):
    return {row["name"]: row["value"] for row in rows(bundle, f"{stage}/metrics")}


def test_every_verdict_and_every_reason_agrees_with_python_chess(judged):
    bundle, samples = judged
    counts = collections.Counter()
    for tokens, row in zip(samples, rows(bundle, "score/verdicts"), strict=True):
        board = claimed(tokens)
        status = board.status()
        strict = names(status)
        if max(tokens[:64]) > 12 or max(tokens[64:69]) > 1 or tokens[69] > 8:
            strict.add("unreadable_token")
        repair(board, status)
        lenient = names(board.status())
        assert (set(row["strict_reasons"]), set(row["lenient_reasons"])) == (strict, lenient), row
        assert (row["strict"], row["lenient"]) == (not strict, not lenient), row
        # Whoever has only the printed line comes to the strict verdict.
        printed = parsed(row["fen"])
        assert (printed is not None and printed.is_valid()) == row["strict"], row
        counts.update(f"strict_{reason}" for reason in strict)
        counts.update(f"lenient_{reason}" for reason in lenient)
        counts.update(valid_strict=not strict, valid_lenient=not lenient)
        if board.ep_square is not None and board.is_check():
            counts[f"check after a double step, {'impossible_check' in strict}"] += 1
    # Two shares, ten strict reasons, seven lenient ones and two kinds of check: none is rare.
    assert len(counts) == 21 and min(counts.values()) > 100, counts
    for name, value in metrics(bundle, "score").items():
        if name.startswith(("strict_", "lenient_")):
            assert value == counts[name], name
        elif name.startswith("valid_"):
            assert value == counts[name] / POSITIONS, name


@pytest.mark.parametrize("stage", ["score", "baseline"])
def test_divergences_and_phases_agree_with_numpy(judged, stage):
    bundle, _ = judged
    found = metrics(bundle, stage)
    train = [bytes(row["tokens"]) for row in rows(bundle, "positions/train")]
    chosen = rows(bundle, f"{stage}/reference")
    assert len({row["row"] for row in chosen}) == 1000
    assert all(encode(row["fen"]) == train[row["row"]] for row in chosen)
    reference = [quantities(row["fen"]) for row in chosen]
    valid = [quantities(row["fen"]) for row in rows(bundle, f"{stage}/verdicts") if row["lenient"]]
    for name, bins in BINS.items():
        tallies = (collections.Counter(row[name] for row in side) for side in (reference, valid))
        counts = np.array([[tally[value] for value in bins] for tally in tallies], dtype=float)
        for metric, table in [(f"kl_{name}", counts), (f"kl_{name}_smoothed", counts + 0.5)]:
            real, made = np.maximum(table / table.sum(axis=1, keepdims=True), 1e-10)
            assert found[metric] == pytest.approx(real @ np.log(real / made), abs=1e-9), metric
    for name, count in collections.Counter(map(phase, valid)).items():
        assert found[f"share_{name}"] == pytest.approx(count / len(valid))


def test_the_random_baseline_and_the_floor_are_the_known_ones(judged):
    found = metrics(judged[0], "baseline")
    assert found["valid_lenient"] == pytest.approx(0.164, abs=0.015)
    # The floors that a separate implementation of the published estimator gives on real puzzles.
    for name, floor in zip(BINS, [0.009, 0.058, 0.006, 0.090], strict=True):
        assert floor / 2 < found[f"kl_{name}_floor"] < floor * 2, name


def test_copies_are_found_by_state(judged):
    bundle, samples = judged

    def state(tokens):
        board = claimed(tokens)
        repair(board, board.status())
        return board.epd()

    train = [row["tokens"] for row in rows(bundle, "positions/train")]
    states = {state(tokens) for tokens in train}
    pairs = list(zip(samples, rows(bundle, "score/verdicts"), strict=True))[1:25_000:5]
    assert 500 < sum(not row["new"] for _, row in pairs) < 4500
    for tokens, row in pairs:
        assert row["new"] == (state(tokens) not in states), row
    assert not states & {state(row["tokens"]) for row in rows(bundle, "positions/validation")}


def test_the_default_audit_recomputes_the_scores(arbiter, judged):
    arbiter(judged[0].parent, "audit", "bundle")


@pytest.mark.parametrize("name", ["puzzles-train.csv.zst", "puzzles-eval.csv.zst"])
def test_every_real_position_comes_back_from_its_tokens(arbiter, tmp_path, name):
    path, fens = real_fens(name)
    (tmp_path / "plan.yaml").write_text(ROUND_TRIP)
    arbiter(tmp_path, "run", "plan.yaml", "--input", f"puzzles={path}", "--out", "bundle")
    verdicts = pq.read_table(tmp_path / "bundle/outputs/back/verdicts.parquet")
    for fen, back in zip(fens, verdicts["fen"].to_pylist(), strict=True):
        state, clock, number = fen.rsplit(" ", 2)
        assert back == f"{state} {min(int(clock), 50)} {min(int(number), 150)}"
    assert sum(fen.split()[3] != "-" for fen in fens) > 10
    assert all(verdicts["strict"].to_pylist()) and not any(verdicts["new"].to_pylist())
