"""The diffusion plans on real rows: the published network, shrunken runs, and `arbiter sample`."""

import json
import os
import subprocess
from pathlib import Path
from statistics import fmean

import chess
import pyarrow.parquet as pq
import pytest
from safetensors.numpy import load_file

FIRST_MODEL = "seeds_sample/seed=17/samples"


def run(arbiter, folder, plan, *settings, targets=()):
    puzzles = Path(os.environ["ARBITER_DATA"]).resolve() / "puzzles-eval.csv.zst"
    settings = [f"--set={setting}" for setting in settings]
    arbiter(folder, "run", plan, *targets, f"--input=puzzles={puzzles}", *settings, "--out=bundle")
    return folder / "bundle"


def column(bundle, table, name):
    return pq.read_table(bundle / "outputs" / f"{table}.parquet")[name].to_pylist()


def audit_without_burn(bundle):
    command = [Path(os.environ["ARBITER_AUDITOR"]).resolve(), "audit", bundle]
    done = subprocess.run(command, env={"PATH": ""}, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "unverified" not in done.stdout


@pytest.fixture(scope="module")
def smoke(arbiter, plans, tmp_path_factory):
    plan = plans / "diffusion-published.yaml"
    folder = tmp_path_factory.mktemp("smoke")
    return run(arbiter, folder, plan, "size=smoke")


@pytest.fixture(scope="module")
def ours(arbiter, plans, tmp_path_factory):
    settings = ["steps=120", "samples=30", "tuning_samples=30", "large_samples=40"]
    settings += ["segments=2"]
    return run(arbiter, tmp_path_factory.mktemp("ours"), plans / "diffusion.yaml", *settings)


def test_the_published_network_has_its_parameters_and_learns_real_rows(arbiter, plans, tmp_path):
    """At full size, but for a few steps on two rows at a time."""
    settings = ["train_rows={full: 2}", "epochs={full: 24}", "warmup={full: 0}"]
    settings += ["segments={full: null}"]
    bundle = run(arbiter, tmp_path, plans / "diffusion-published.yaml", *settings, targets=["fit"])
    tensors = load_file(bundle / "outputs/fit/checkpoint.safetensors")
    assert sum(tensor.size for tensor in tensors.values()) == 31_001_751
    losses = column(bundle, "fit/log", "loss")
    # Whatever the noise, the one-hot input alone scores between 4.03 and 5.03.
    assert losses[0] > 4.03 and fmean(losses[-6:]) < 3.5, losses


def test_the_smoke_test_runs_to_its_report(smoke):
    assert len(column(smoke, "sample/samples", "fen")) == 20
    audit_without_burn(smoke)


def test_our_plan_learns_declares_its_gates_and_passes_its_audit(arbiter, ours):
    for fit in ["potentials_fit/seed=17", "fit/arm=masked", "fit/arm=uniform"]:
        losses = column(ours, f"{fit}/log", "loss")
        assert fmean(losses[-10:]) < 0.8 * fmean(losses[:10])
    assert len(json.loads((ours / "summary.json").read_text())["gates"]) == 17
    audit_without_burn(ours)
    arbiter(ours.parent, "audit", ours, "--level=models")


def test_lines_learn_to_pass_empty_squares_and_to_stop_at_pawns(arbiter, plans, tmp_path):
    settings = ["steps=500", "seeds=[17]", "segments=null"]
    bundle = run(arbiter, tmp_path, plans / "diffusion.yaml", *settings, targets=["potentials_fit"])
    tensors = load_file(bundle / "outputs/potentials_fit/seed=17/checkpoint.safetensors")
    logits = tensors["potentials.gates.weight"][:, 0]
    empty, pawns = logits[0], logits[[6, 12]]
    assert empty > 0 > pawns.max(), logits


def test_sample_prints_the_first_models_own_samples(arbiter, ours):
    def sample(*arguments):
        return arbiter(ours.parent, "sample", ours, *arguments).splitlines()

    stored = column(ours, FIRST_MODEL, "fen")
    assert sample("-n", 18, "--seed", 17) == stored[:18]
    assert sample("-n", 1, "--seed", 5) != stored[:1]
    other = column(ours, "uniform_sample/arm=uniform/samples", "fen")
    assert sample("-n", 2, "--node", "fit[arm=uniform]") == other[:2]
    seed = json.loads((ours / "outputs/best/choice.json").read_text())["seed"]
    chosen = ["--node", f"potentials_fit[seed={seed}]"]
    assert sample("-n", 2, *chosen) == column(ours, "sample/samples", "fen")[:2]
    asked = json.loads(sample("-n", 3, *chosen, "--seed", 1, "--phase", "endgame", "--json")[2])
    expected = column(ours, "phase_sample/samples", "fen")[2]
    assert asked == {"index": 2, "fen": expected, "asked": "endgame"}


def test_sample_draws_only_from_the_expected_run(arbiter, ours, smoke):
    run_id = json.loads(arbiter(ours.parent, "audit", ours, "--json"))["audits"][0]["run"]
    drawn = arbiter(ours.parent, "sample", ours, "-n", 1, "--seed", 17, "--expect", run_id)
    assert drawn.splitlines() == column(ours, FIRST_MODEL, "fen")[:1]
    for anchor in ["--expect", "--expect-lock"]:
        assert arbiter(ours.parent, "sample", smoke, "-n", 1, anchor, run_id, code=1) == ""


def test_valid_only_keeps_exactly_what_python_chess_accepts(arbiter, ours):
    raw = column(ours, FIRST_MODEL, "fen")
    valid = [fen for fen in raw if chess.Board(fen).is_valid()]
    assert 0 < len(valid) < len(raw)
    kept = arbiter(ours.parent, "sample", ours, "-n", len(valid), "--seed", 17, "--valid-only")
    assert kept.splitlines() == valid


def test_sample_gives_up_or_refuses_where_it_must(arbiter, smoke):
    assert arbiter(smoke.parent, "sample", smoke, "-n", 1, "--valid-only", code=1) == ""
    for wrong in [["--phase", "opening"], ["--phase", "late"], ["--steps", 11], ["--steps", 0]]:
        assert arbiter(smoke.parent, "sample", smoke, "-n", 1, *wrong, code=2) == ""
