"""The theme plans on real rows: the published network, shrunken runs, and `arbiter predict`."""

import json
import os
import subprocess
from collections import Counter
from pathlib import Path
from statistics import fmean

import chess
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import average_precision_score, f1_score

BACK_RANK = "6k1/p4ppp/8/8/8/8/r4PPP/3R2K1 b - - 0 30"
LINE = "a7a5 d1d8"


def data(name):
    return Path(os.environ["ARBITER_DATA"]).resolve() / name


def run(arbiter, folder, plan, inputs, file, *settings, code=0):
    inputs = [f"--input={name}={data(file)}" for name in inputs]
    settings = [f"--set={setting}" for setting in settings]
    return arbiter(folder, "run", plan, *inputs, *settings, "--out=bundle", "--json", code=code)


def rows(bundle, table):
    return pq.read_table(bundle / "outputs" / f"{table}.parquet").to_pylist()


def audit_without_burn(bundle):
    command = [Path(os.environ["ARBITER_AUDITOR"]).resolve(), "audit", bundle]
    done = subprocess.run(command, env={"PATH": ""}, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "unverified" not in done.stdout


def boards(row):
    """The board of the file's FEN, and that after each move. An illegal move raises."""
    board = chess.Board(row["fen"])
    return [board.copy()] + [board.push_uci(move) and board.copy() for move in row["moves"]]


@pytest.fixture(scope="module")
def ours(arbiter, plans, tmp_path_factory):
    """One file serves as both inputs."""
    folder = tmp_path_factory.mktemp("themes")
    small = "themes: [64, 64], moves: 16, openings: [32, 16]"
    more = "detailed: true, candidates: 12, policy: 1, opening_towers: 2"
    settings = [f"sizes={{{small}, {more}}}", f"baseline_sizes={{{small}}}", "seeds=[17, 29]"]
    settings += ["batch=128", "epochs=2", "baseline_epochs=1", "ablation_steps=5"]
    run(
        arbiter, folder, plans / "themes.yaml", ["train", "eval"], "puzzles-eval.csv.zst", *settings
    )
    return folder / "bundle"


def test_the_published_network_learns_real_rows_and_passes_its_audit(arbiter, plans, tmp_path):
    """At its full depth and width, on a few rows."""
    plan = plans / "themes-published.yaml"
    run(arbiter, tmp_path, plan, ["puzzles"], "puzzles-eval.csv.zst", "size=smoke")
    bundle = tmp_path / "bundle"
    sizes = {row["name"]: row["value"] for row in rows(bundle, "net/input=board/metrics")}
    # Each label has 256 weights and a bias.
    assert sizes["parameters"] + 257 * (1616 - sizes["outputs"]) == 4_914_640
    losses = [row["loss"] for row in rows(bundle, "fit/input=board/log")]
    assert losses[0] == pytest.approx(0.693, abs=0.01) and fmean(losses[-5:]) < 0.66, losses
    audit_without_burn(bundle)


def test_our_plan_learns_declares_its_gates_and_passes_its_audit(arbiter, ours):
    for name in ["position", "line", "board"]:
        losses = [row["loss"] for row in rows(ours, f"fit/input={name}/log")]
        assert fmean(losses[-10:]) < 0.8 * fmean(losses[:10])
    assert len(json.loads((ours / "summary.json").read_text())["gates"]) == 8
    assert "exposed" not in arbiter(ours.parent, "audit", ours)
    audit_without_burn(ours)


def test_a_comparison_starts_from_the_scorers_own_figures(ours):
    def metrics(node):
        return {row["name"]: row["value"] for row in rows(ours, f"{node}/metrics")}

    paired = metrics("over_position/input=line/seed=17/set=study_themes")
    for side, name in [("a", "line"), ("b", "position")]:
        assert paired[side] == metrics(f"score/input={name}")["f1_macro.study_themes"]
    assert paired["difference"] > 0 and paired["p_value"] < 0.001


def test_no_board_is_on_two_sides_even_after_reflection(ours):
    def placements(table):
        starts = ({**row, "moves": row["moves"][:1]} for row in rows(ours, table))
        return {board.board_fen() for row in starts for board in boards(row)}

    train, tune, test = map(placements, ["reflect/train", "split/tune", "split/test"])
    assert min(map(len, [train, tune, test])) > 2000
    assert not train & tune and not train & test and not tune & test


def test_the_vocabulary_counts_the_training_rows_alone(ours):
    counts = Counter(label for row in rows(ours, "split/train") for label in row["labels"])
    assert {row["label"]: row["count"] for row in rows(ours, "labels/vocabulary")} == counts
    assert {label for row in rows(ours, "split/test") for label in row["labels"]} - set(counts)


def test_reflections_are_those_of_python_chess(ours):
    by_id = {row["id"]: row for row in rows(ours, "reflect/train")}
    images = [row for row in by_id.values() if row["reflected"]][:1000]
    assert len(images) == 1000
    for image in images:
        original = by_id[image["id"].removesuffix(" reflected")]
        flipped = [board.transform(chess.flip_horizontal).fen() for board in boards(original)]
        assert [board.fen() for board in boards(image)] == flipped
        assert not chess.Board(original["fen"]).castling_rights and not image["openings"]
        assert ("kingsideAttack" in image["labels"]) == ("queensideAttack" in original["labels"])


def test_predict_gives_the_labels_that_were_scored(arbiter, ours):
    path = data("puzzles-eval.csv.zst")
    lines = arbiter(ours.parent, "predict", ours, "--puzzles", path, "--json").splitlines()
    answers = {answer["id"]: answer for answer in map(json.loads, lines)}
    assert len(answers) == 12_000 and {it["input"] for it in answers.values()} == {"position"}
    test = rows(ours, "split/test")
    assert all(answers[row["id"]]["fen"] == boards(row)[1].fen() for row in test[:100])
    scores = [row for row in rows(ours, "score/input=position/labels") if row["support"] >= 20]
    assert len(scores) > 25
    for score in scores:
        label, said = score["label"], [answers[row["id"]] for row in test]
        truth = [label in row["labels"] for row in test]
        assert score["f1"] == pytest.approx(f1_score(truth, [label in it["labels"] for it in said]))
        area = average_precision_score(truth, [it["probabilities"].get(label, 0) for it in said])
        assert score["area"] == pytest.approx(area)


def test_predict_takes_a_fen_a_line_and_a_threshold(arbiter, ours):
    def ask(*arguments):
        return json.loads(arbiter(ours.parent, "predict", ours, *arguments))

    bare = ask("--fen", "8/5k2/p7/P1p5/2P3K1/8/8/8 w - - 0 1")
    assert "endgame" in bare["labels"] and not any(it[0].isupper() for it in bare["labels"])
    line = ask("--node", "fit[input=line]", "--fen", BACK_RANK, "--moves", LINE, "--threshold", 0.3)
    assert "mate" in line["labels"] and line["input"] == "line"
    assert line["labels"] == [label for label, p in line["probabilities"].items() if p >= 0.3]
    for wrong in [["--node", "fit[input=line]"], ["--threshold", 2], ["--moves", "a7a4"]]:
        arbiter(ours.parent, "predict", ours, "--fen", BACK_RANK, *wrong, code=2)


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ("no-header-fen-moves-rating", "the file has no themes"),
        ("single-move-no-themes", "the file has no themes, and no solution line"),
    ],
)
def test_a_file_without_themes_is_told_so(arbiter, plans, tmp_path, form, message):
    plan, file = plans / "themes.yaml", f"forms/{form}.csv"
    assert message in run(arbiter, tmp_path, plan, ["train", "eval"], file, code=1)
