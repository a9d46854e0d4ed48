"""`arbiter schema` as check-jsonschema reads it."""

import json
import subprocess
import sys

import pytest

WRONG = {
    "a misspelt key": "stages: { a: { run: 'true', outs: [x] } }",
    "a misspelt kind": "stages: { a: { uses: table.splitt } }",
    "a misspelt parameter": "stages: { a: { uses: model.student, with: { coer: gru } } }",
    "an unknown choice": "stages: { a: { uses: model.student, with: { core: lstm } } }",
    "a missing parameter": "stages: { a: { uses: gate } }",
    "a wrong type": "stages: { a: { uses: chess.selfplay, with: { train: many } } }",
    "a nested key": "stages: { a: { uses: gate, with: { criteria: [{ name: n, metrik: m }] } } }",
    "a kind and a command": "stages: { a: { uses: model.student, run: 'true' } }",
    "a command's key on a kind": "stages: { a: { uses: model.student, out: [x] } }",
    "a read without an output": "stages: { a: { run: 'true', in: { x: b } } }",
    "no stages": "name: empty",
}
EVERY_KEY = """
version: 1
name: 7
description:
params: { n: 2, student: { core: gru } }
inputs:
  far: { url: "https://example.org/f", sha256: "%s" }
stages:
  a:
    description: Every key of a command.
    run: true
    matrix: { x: [1, 2] }
    in: { f: inputs.far }
    with: { any: [thing] }
    out: y
    tools: [sh]
    fingerprint: [date]
    env: [HOME]
    secrets: [TOKEN]
    cores: "${n}"
    timeout: 90
    retries: 1
    snapshot_every: 1m
    memory: 1G
    gpus: a100:2
    time: 2h
    partition: [short, long]
    local: false
  b: { run: "true", gather: { all: { from: a.y, over: [x] } } }
  c: { uses: model.student, with: "${student}" }
""" % ("a" * 64)


def checker(*arguments):
    command = [sys.executable, "-m", "check_jsonschema", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def schema(arbiter, tmp_path_factory):
    path = tmp_path_factory.mktemp("schema") / "plan.schema.json"
    path.write_text(arbiter(path.parent, "schema"))
    return path


def test_it_is_a_valid_schema(schema):
    done = checker("--check-metaschema", schema)
    assert done.returncode == 0, done.stdout


def test_the_shipped_plans_validate(schema, plans):
    shipped = sorted(plans.rglob("*.yaml"))
    assert len(shipped) >= 9
    done = checker("--schemafile", schema, *shipped)
    assert done.returncode == 0, done.stdout


def test_it_takes_every_key_that_arbiter_takes(arbiter, schema, tmp_path):
    (tmp_path / "plan.yaml").write_text(EVERY_KEY)
    arbiter(tmp_path, "check", "plan.yaml")
    done = checker("--schemafile", schema, tmp_path / "plan.yaml")
    assert done.returncode == 0, done.stdout


def test_it_refuses_what_arbiter_refuses(arbiter, schema, tmp_path):
    paths = [tmp_path / f"{fault}.yaml" for fault in WRONG]
    for path in paths:
        path.write_text(WRONG[path.stem])
        arbiter(tmp_path, "check", path, code=2)
    done = checker("--output-format", "json", "--schemafile", schema, *paths)
    refused = {error["filename"] for error in json.loads(done.stdout)["errors"]}
    assert refused == set(map(str, paths))
