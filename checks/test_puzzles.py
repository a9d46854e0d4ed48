"""Real Lichess puzzle files, from the folder that the variable ARBITER_DATA names."""

import csv
import io
import json
import os
from itertools import pairwise
from pathlib import Path
from statistics import fmean

import chess
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from scipy.stats import binomtest

LICHESS = "PuzzleId FEN Moves Rating RatingDeviation Popularity NbPlays Themes GameUrl OpeningTags"
READ = """
version: 1
name: read
inputs: { file: puzzles.csv }
stages:
  read: { uses: chess.puzzles, in: { file: inputs.file } }
"""


@pytest.fixture(scope="module")
def data():
    return Path(os.environ["ARBITER_DATA"]).resolve()


@pytest.fixture
def read(arbiter, tmp_path):
    def run(path):
        (tmp_path / "plan.yaml").write_text(READ)
        out = tmp_path / f"{path.name}.bundle"
        arbiter(tmp_path, "run", "plan.yaml", "--input", f"file={path}", "--out", out)
        return pq.read_table(out / "outputs/read/puzzles.parquet").to_pylist()

    return run


def run_plan(arbiter, plans, folder, train, evaluation, *more, code=0):
    inputs = ["--input", f"train={train}", "--input", f"eval={evaluation}"]
    plan = plans / "puzzle-moves.yaml"
    return arbiter(folder, "run", plan, *inputs, "--out", "bundle", *more, code=code)


@pytest.fixture(scope="module")
def bundle(arbiter, plans, data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("puzzle-moves")
    files = data / "puzzles-train.csv.zst", data / "puzzles-eval.csv.zst"
    run_plan(arbiter, plans, folder, *files, "--set", "ranker_epochs=1", "--require-gates")
    return folder / "bundle"


def table(bundle, name):
    return pq.read_table(bundle / "outputs" / f"{name}.parquet")


def written_rows(path, names=None):
    with pa.input_stream(path) as stream:
        return list(csv.DictReader(io.StringIO(stream.read().decode(), newline=""), names))


def standard_line(row):
    """The row's moves, with castling as the king's two steps."""
    board = chess.Board(row["FEN"])
    return [board.push_uci(move).uci() for move in row["Moves"].split()]


def assert_no_state_is_shared(bundle):
    fens = [table(bundle, f"positions/{part}")["fen"] for part in ["train", "tune", "test"]]
    train, tune, test = ({fen.rsplit(" ", 2)[0] for fen in part.to_pylist()} for part in fens)
    assert train and tune and test
    assert not train & tune and not train & test and not tune & test


@pytest.mark.parametrize(
    ("form", "names"),
    [
        ("no-header-9-columns", LICHESS.split()),
        ("no-header-crlf", LICHESS.split()),
        ("no-header-fen-moves-rating", ["FEN", "Moves", "Rating"]),
        ("daily-date-column", None),
        ("pandas-index", None),
        ("opening-names-with-spaces", None),
    ],
)
def test_every_row_of_a_form_is_read_as_written(read, data, form, names):
    path = data / "forms" / f"{form}.csv"
    puzzles, written = read(path), written_rows(path, names)
    assert len(puzzles) == 200
    for number, (puzzle, row) in enumerate(zip(puzzles, written, strict=True), 1):
        assert puzzle["id"] == row.get("PuzzleId", f"row-{number}")
        assert (puzzle["fen"], puzzle["rating"]) == (row["FEN"], int(row["Rating"]))
        assert puzzle["moves"] == standard_line(row)
        assert puzzle.get("themes") == (row["Themes"].split() if "Themes" in row else None)
        tags = row.get("OpeningTags") or ""
        assert " ".join(puzzle["openings"]) == tags
        if "spaces" not in form:
            assert puzzle["openings"] == tags.split()


def test_an_opening_named_with_spaces_is_one_opening(read, data):
    openings = [row["openings"] for row in read(data / "forms/opening-names-with-spaces.csv")]
    assert openings.count(["King's Pawn Game"]) == 7
    assert openings.count(["Russian_Game", "Russian_Game_Italian_Variation"]) == 3


def test_single_moves_give_positions_but_no_solution_line(arbiter, plans, read, data, tmp_path):
    path = data / "forms/single-move-no-themes.csv"
    expected = [(row["fen"], []) for row in written_rows(path)]
    assert [(puzzle["fen"], puzzle["moves"]) for puzzle in read(path)] == expected
    assert "no solution line" in run_plan(arbiter, plans, tmp_path, path, path, "--json", code=1)


def test_parquet_from_pyarrow_reads_as_the_csv_does(read, data, tmp_path):
    path = data / "forms/daily-date-column.csv"
    columns = pyarrow.csv.read_csv(path).to_pydict()
    for name in ["Themes", "OpeningTags"]:
        columns[name] = [cell.split() or None for cell in columns[name]]
    pq.write_table(pa.table(columns), tmp_path / "puzzles.parquet")
    assert read(tmp_path / "puzzles.parquet") == read(path)


def test_the_real_files_are_read_whole(bundle):
    assert table(bundle, "train_puzzles/puzzles").num_rows == 500_000
    themes = table(bundle, "eval_puzzles/puzzles")["themes"].to_pylist()
    assert len(themes) == 12_000
    assert [sum(tag in row for row in themes) for tag in ["endgame", "mate"]] == [5553, 2988]


def test_positions_come_after_the_opponents_move_and_are_not_shared(bundle, data):
    written = {row["PuzzleId"]: row for row in written_rows(data / "puzzles-eval.csv.zst")}
    for row in table(bundle, "positions/test").to_pylist():
        line, board = standard_line(written[row["id"]]), chess.Board(written[row["id"]]["FEN"])
        board.push_uci(line[0])
        assert (row["fen"], row["move"], row["line"]) == (board.fen(), line[1], line[1:])
    assert_no_state_is_shared(bundle)


def found_moves(bundle, stage):
    """For each row of the scoring half, whether the model found its move."""
    guesses = {row["id"]: row["move"] for row in table(bundle, f"{stage}/predictions").to_pylist()}
    return [
        guesses[row["id"]] == row["move"] for row in table(bundle, "positions/test").to_pylist()
    ]


def test_the_ranker_beats_the_gru_and_that_beats_both_baselines(bundle):
    ranker, gru = (fmean(found_moves(bundle, stage)) for stage in ["ranker_guess", "guess"])
    summary = json.loads((bundle / "summary.json").read_text())
    found = {row["node"]: row["value"] for row in summary["metrics"] if row["name"] == "agreement"}
    assert [found.pop("ranker_score"), found.pop("score")] == pytest.approx(
        [ranker, gru], rel=1e-12
    )
    assert len(found) == 2 and ranker >= 0.75 > gru > max(found.values())


def test_rating_bands_follow_from_the_file_and_have_scipys_intervals(bundle, data):
    ratings = {
        row["PuzzleId"]: int(row["Rating"]) for row in written_rows(data / "puzzles-eval.csv.zst")
    }
    ids = table(bundle, "positions/test")["id"].to_pylist()
    rows = list(zip(map(ratings.get, ids), found_moves(bundle, "ranker_guess"), strict=True))
    edges = pairwise([0, 800, 1100, 1400, 1700, 2000, 2300, 9999])
    for band, (low, high) in zip(
        table(bundle, "ranker_score/bands").to_pylist(), edges, strict=True
    ):
        found = [is_right for rating, is_right in rows if low <= rating < high]
        interval = binomtest(sum(found), len(found)).proportion_ci(method="exact")
        expected = [len(found), fmean(found), interval.low, interval.high]
        assert [band[name] for name in ["count", "agreement", "low", "high"]] == pytest.approx(
            expected
        )


def test_the_ranker_is_the_model_that_answers(arbiter, bundle):
    row = table(bundle, "positions/test").to_pylist()[0]
    asked = ["predict", bundle, "--fen", row["fen"]]
    assert arbiter(bundle, *asked) == arbiter(bundle, *asked, "--node", "ranker_fit")


def test_one_file_serves_as_both_inputs(arbiter, plans, data, tmp_path):
    path = data / "forms/no-header-crlf.csv"
    run_plan(arbiter, plans, tmp_path, path, path)
    assert_no_state_is_shared(tmp_path / "bundle")
