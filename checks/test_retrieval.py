"""The retrieval example with the real model, and `hf://` inputs beside `huggingface_hub`.

These are the only checks that reach another machine: Hugging Face, or the mirror in HF_ENDPOINT.
"""

import json
import os
import sys
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download

MODEL, COMMIT = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"


@pytest.fixture(autouse=True)
def online(monkeypatch, tmp_path):
    monkeypatch.setenv("ARBITER_OFFLINE", "0")
    monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "no-cache"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


def test_the_example_gives_a_small_bundle_whose_verdict_is_recomputed(
    arbiter, tmp_path, monkeypatch
):
    arbiter(tmp_path, "init", "retrieval", "--dir", "study")
    run = json.loads(arbiter(tmp_path, "run", "study", "--out", "bundle", "--json"))["run"]
    files = [path for path in (tmp_path / "bundle").rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) < 1_000_000
    arbiter(tmp_path, "audit", "bundle", "--level", "replay", "--allow-commands", "--fetch")

    monkeypatch.setenv("ARBITER_OFFLINE", "1")
    said = arbiter(tmp_path, "audit", "bundle", "--expect", run, "--require-gates", "--json")
    (audit,) = json.loads(said)["audits"]
    assert sorted(audit["references"]) == ["model", "tokenizer"]
    assert [gate["passed"] for gate in audit["gates"]] == [True] * 3
    assert {number["basis"] for number in audit["gates"] + audit["metrics"]} == {"recomputed"}

    # A co-author needs the model only once a node that reads it must run.
    arbiter(tmp_path, "checkout", "bundle", "copy")
    copy = tmp_path / "copy"
    assert json.loads(arbiter(copy, "run", "plan.yaml", "--json"))["run"] == run
    monkeypatch.setenv("ARBITER_OFFLINE", "0")
    assert json.loads(arbiter(copy, "run", "plan.yaml", "--force", "--json"))["run"] == run


def test_a_snapshot_of_huggingface_hub_has_the_files_that_the_address_gives(arbiter, tmp_path):
    names = ["config.json", "vocab.txt"]
    snapshot = snapshot_download(
        MODEL, revision=COMMIT, allow_patterns=names, cache_dir=tmp_path / "cache", token=False
    )
    assert all((Path(snapshot) / name).is_symlink() for name in names)
    plan = {
        "inputs": {"local": snapshot} | {name: f"hf://{MODEL}@{COMMIT}/{name}" for name in names},
        "stages": {
            "same": {
                "in": {name: f"inputs.{name}" for name in ["local", *names]},
                "run": "\n".join(f"cmp in/{name} in/local/{name}" for name in names),
            }
        },
    }
    (tmp_path / "plan.yaml").write_text(json.dumps(plan))
    arbiter(tmp_path, "run", "plan.yaml")
