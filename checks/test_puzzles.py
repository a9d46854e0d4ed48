"""Real Lichess puzzle files, from the folder that the variable ARBITER_DATA names."""

import csv
import io
import json
import os
import random
from itertools import pairwise
from pathlib import Path
from statistics import fmean

import chess
import chess.pgn
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from scipy.stats import binomtest, ttest_rel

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
    smaller = ["train_rows=60000", "solver_epochs=1", "seeds=[17, 29]"]
    run_plan(arbiter, plans, folder, *files, *(f"--set={setting}" for setting in smaller))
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


def images(board):
    """The position's states with either colour to move and, without castling rights, mirrored."""
    boards = [board] if board.castling_rights else [board, board.transform(chess.flip_horizontal)]
    return {image.epd() for it in boards for image in [it, it.mirror()]}


def assert_no_state_is_shared(bundle):
    test, tune, train = (
        table(bundle, f"lines/{part}")["fen"].to_pylist() for part in ["test", "tune", "train"]
    )
    test, tune = ({it for fen in part for it in images(chess.Board(fen))} for part in [test, tune])
    train = {fen.rsplit(" ", 2)[0] for fen in train}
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


def solves(row, choose):
    """Plays a row of the file: the first move that is not the solution's ends it, and must mate."""
    board = chess.Board(row["FEN"])
    for ply, text in enumerate(row["Moves"].split()):
        move = board.parse_uci(text)
        if ply % 2 and (chosen := board.parse_uci(choose(board))) != move:
            board.push(chosen)
            return board.is_checkmate()
        board.push(move)
    return True


@pytest.fixture(scope="module")
def outcomes(bundle, data):
    """The test half's ratings, and for each model whether it solves each of those puzzles."""
    written = {row["PuzzleId"]: row for row in written_rows(data / "puzzles-eval.csv.zst")}
    puzzles = [written[name] for name in table(bundle, "positions/test")["id"].to_pylist()]
    fens = {row["id"]: row["fen"] for row in table(bundle, "lines/test").to_pylist()}
    files = {
        "best_solved": next((bundle / "outputs/best").glob("winner*")),
        "ranker_solved": bundle / "outputs/ranker_predict/predictions.parquet",
        "solved": bundle / "outputs/predict/predictions.parquet",
    }
    solved = {}
    for node, path in files.items():
        moves = {fens[row["id"]]: row["move"] for row in pq.read_table(path).to_pylist()}
        solved[node] = [solves(row, lambda it, moves=moves: moves[it.fen()]) for row in puzzles]
    return [int(row["Rating"]) for row in puzzles], solved


def metrics(bundle, name):
    summary = json.loads((bundle / "summary.json").read_text())
    return {row["node"]: row["value"] for row in summary["metrics"] if row["name"] == name}


def test_whole_puzzles_are_counted_as_python_chess_plays_them(bundle, outcomes):
    shares = {node: fmean(solved) for node, solved in outcomes[1].items()}
    found = metrics(bundle, "solved")
    assert {node: found[node] for node in shares} == pytest.approx(shares, rel=1e-12)
    assert shares["best_solved"] > shares["ranker_solved"] > 0.6 > shares["solved"]


def test_a_lead_is_scipys_paired_test_over_puzzles(bundle, outcomes):
    ours, theirs = ([*map(float, outcomes[1][node])] for node in ["best_solved", "ranker_solved"])
    assert metrics(bundle, "difference")["solver_lead"] == pytest.approx(
        fmean(ours) - fmean(theirs)
    )
    expected = ttest_rel(ours, theirs).pvalue
    assert metrics(bundle, "p_value")["solver_lead"] == pytest.approx(expected, rel=1e-6)


def test_rating_bands_follow_from_the_file_and_have_scipys_intervals(bundle, outcomes):
    rows = list(zip(outcomes[0], outcomes[1]["best_solved"], strict=True))
    edges = pairwise([0, 800, 1100, 1400, 1700, 2000, 2300, 9999])
    for band, (low, high) in zip(
        table(bundle, "best_solved/bands").to_pylist(), edges, strict=True
    ):
        found = [is_solved for rating, is_solved in rows if low <= rating < high]
        interval = binomtest(sum(found), len(found)).proportion_ci(method="exact")
        expected = [len(found), fmean(found), interval.low, interval.high]
        assert [band[name] for name in ["count", "solved", "low", "high"]] == pytest.approx(
            expected
        )


def test_the_solver_is_the_model_that_answers(arbiter, bundle):
    row = table(bundle, "positions/test").to_pylist()[0]
    asked = ["predict", bundle, "--fen", row["fen"]]
    assert arbiter(bundle, *asked) == arbiter(bundle, *asked, "--node", "solver_fit")


def test_a_game_in_place_of_a_fen_ends_where_python_chess_ends_it(read, tmp_path):
    rows, stream = [], random.Random(1)
    for _ in range(50):
        board = chess.Board()
        while board.ply() < 150 and not board.is_game_over():
            board.push(stream.choice(list(board.legal_moves)))
        moves = " ".join(reversed([board.pop().uci(), board.pop().uci()]))
        rows.append([1500, str(chess.pgn.Game.from_board(board).mainline()), moves, board.fen()])
    with (tmp_path / "games.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["Rating", "PGN", "Moves", "Expected"], *rows])
    assert [puzzle["fen"] for puzzle in read(tmp_path / "games.csv")] == [row[3] for row in rows]


def test_one_file_serves_as_both_inputs(arbiter, plans, data, tmp_path):
    path = data / "forms/no-header-crlf.csv"
    run_plan(arbiter, plans, tmp_path, path, path)
    assert_no_state_is_shared(tmp_path / "bundle")
