"""Inputs, caches and published bundles on a real S3 server, with and without TLS."""

import hashlib
import json
import os
import random
import subprocess
from pathlib import Path

import pytest
from s3_server import DIRECT, READER, WRITER, running_server

COPY = """\
inputs: { data: data.bin }
stages:
  copy: { in: { data: inputs.data }, run: (echo copy; cat in/data) > out/copy, out: [copy] }
  count: { in: { copy: copy.copy }, run: wc -c < in/copy > out/n, out: [n] }
"""

MANY = """\
stages:
  many:
    run: mkdir out/all; for n in $(seq 1100); do echo $n > out/all/$n; done
    out: [all/]
"""


@pytest.fixture(scope="module")
def s3():
    with running_server() as server:
        yield server


class User:
    """Someone with a folder, a store and AWS settings of their own."""

    def __init__(self, s3, folder, **variables):
        self.folder = folder
        folder.mkdir(exist_ok=True)
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "ARBITER_OFFLINE": "1",
            "AWS_ENDPOINT_URL": s3.http,
        } | variables

    def call(self, *arguments, code=0):
        command = [Path(os.environ["ARBITER"]).resolve(), *arguments]
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == code, done.stdout + done.stderr
        # Every key and every secret holds this word.
        assert "hunter" not in done.stdout + done.stderr
        return done

    def json(self, *arguments, code=0):
        return json.loads(self.call(*arguments, "--json", code=code).stdout)

    def with_plan(self, plan, data=b"some data\n"):
        (self.folder / "plan.yaml").write_text(plan)
        (self.folder / "data.bin").write_bytes(data)
        return self

    def objects(self):
        return {path.name: path for path in (self.folder / ".arbiter/v1/objects").glob("*")}

    def digest(self, content):
        (name,) = [name for name, path in self.objects().items() if path.read_bytes() == content]
        return name


@pytest.fixture
def user(s3, tmp_path):
    return lambda name, **variables: User(s3, tmp_path / name, **variables)


def executed(result):
    return [node["name"] for node in result["nodes"] if node["status"] != "cached"]


def test_an_empty_store_reads_the_students_study_through_s3_and_trains_nothing(
    s3, user, plans, students_run
):
    (folder, run), cache = students_run, "s3://lab/students"
    pushed = User(s3, folder, **WRITER).json("push", run, "--remote", cache)
    reader = user("reader", **READER, ARBITER_REMOTE=cache)
    result = reader.json("run", plans / "students.yaml")
    assert (result["run"], executed(result)) == (run, [])

    documents = reader.folder / ".arbiter/v1/runs" / run
    receipt = json.loads((documents / "receipt.json").read_text())
    assert {node["remote"] for node in receipt["nodes"]} == {cache}
    nodes = json.loads((documents / "manifest.json").read_text())["nodes"]
    fits = [node["outputs"]["checkpoint"] for node in nodes if node["stage"] == "fit"]
    assert [fit["artifact"]["digest"] in reader.objects() for fit in fits] == [False] * 9

    reader.call("audit", "--expect", run)
    assert len(reader.objects()) == pushed["objects"]
    for path in reader.folder.rglob("*"):
        assert path.is_dir() or b"hunter" not in path.read_bytes()


def test_a_listing_of_more_than_1000_objects_is_read_to_its_end(s3, user):
    author, cache = user("author", **WRITER).with_plan(MANY), "s3://lab/many"
    run = author.json("run", "plan.yaml")["run"]
    assert author.json("push", "--remote", cache)["objects"] == 1101
    names = s3.names("lab/many/v1/objects")
    assert sorted(names) == sorted(author.objects())
    # S3 lists 1,000 names at a time, in order, so this one is on the second page.
    s3.put(f"lab/many/v1/objects/{max(names)}", b"of another size")
    assert author.json("push", "--remote", cache)["objects"] == 1

    reader = user("reader", **READER)
    assert reader.json("pull", "--all", "--remote", cache)["objects"] == 1101
    reader.call("audit", "--expect", run)


def test_a_large_object_moves_in_parts_over_tls(s3, user):
    data = random.Random(1).randbytes(20 << 20)
    tls = {"AWS_ENDPOINT_URL": s3.https, "AWS_CA_BUNDLE": str(s3.certificate)}
    author = user("author", **WRITER, **tls).with_plan(COPY, data)
    run = author.json("run", "plan.yaml")["run"]
    author.call("push", "--remote", "s3://public/large")
    path = f"public/large/v1/objects/{author.digest(data)}"
    with DIRECT.open(f"{s3.http}/{path}") as response:
        # The ETag of a multipart upload ends in its number of parts.
        assert response.headers["ETag"].endswith('-3"')
        assert response.read() == data

    reader = user("reader", **READER, **tls)
    reader.call("pull", "--remote", "s3://public/large")
    reader.call("audit", "--expect", run)


@pytest.mark.parametrize("size", [1000, 17 << 20], ids=["whole", "in parts"])
@pytest.mark.parametrize(
    "spoil", [lambda it: it[: len(it) // 2], lambda it: it[::-1]], ids=["half", "wrong bytes"]
)
def test_a_spoilt_object_stays_out_of_the_store_and_a_later_fetch_works(
    s3, user, tmp_path, size, spoil
):
    data, prefix = random.Random(2).randbytes(size), f"lab/{tmp_path.name}"
    author = user("author", **WRITER, ARBITER_REMOTE=f"s3://{prefix}").with_plan(COPY, data)
    run = author.json("run", "plan.yaml")["run"]
    author.call("push", "--without-inputs", "--derived", "keep")
    copy = b"copy\n" + data
    path = f"{prefix}/v1/objects/{author.digest(copy)}"
    s3.put(path, spoil(copy))

    reader = user("reader", **READER, ARBITER_REMOTE=f"s3://{prefix}")
    assert "is damaged" in reader.call("pull", code=1).stderr
    assert [it.read_text() for it in reader.objects().values()] == [f"{len(copy)}\n"]
    author.call("push", "--without-inputs", "--derived", "keep", "--force")
    assert reader.json("pull")["runs"] == [run]
    assert reader.digest(copy) == author.digest(copy)


def test_the_server_judges_each_signature(user):
    cache = ["--remote", "s3://lab/a prefix+é"]
    author = user("author").with_plan(COPY)
    author.call("run", "plan.yaml")
    assert "403 AccessDenied to an unsigned request" in author.call("push", *cache, code=1).stderr
    (author.folder / ".aws").mkdir()
    profiles = {
        "default": READER,
        "writer": WRITER,
        "mistyped": WRITER | {"AWS_SECRET_ACCESS_KEY": "hunter5"},
    }
    lines = [
        line
        for name, keys in profiles.items()
        for line in [f"[{name}]", *(f"{key.lower()} = {value}" for key, value in keys.items())]
    ]
    (author.folder / ".aws/credentials").write_text("\n".join(lines))
    assert "403 AccessDenied" in author.call("push", *cache, code=1).stderr
    author.environment["AWS_PROFILE"] = "mistyped"
    assert "403 SignatureDoesNotMatch" in author.call("push", *cache, code=1).stderr
    author.environment["AWS_PROFILE"] = "writer"
    assert author.json("push", *cache)["nodes"] == 2

    stranger = user("stranger").with_plan(COPY)
    done = stranger.call("run", "plan.yaml", *cache, "--json")
    assert "going on without the remote cache" in done.stderr
    assert executed(json.loads(done.stdout)) == ["copy", "count"]


@pytest.mark.parametrize("scheme", ["s3", "https"])
def test_a_public_cache_is_read_without_credentials(s3, user, scheme):
    author = user("author", **WRITER).with_plan(COPY)
    run = author.json("run", "plan.yaml", "--remote", "s3://public/open", "--push")["run"]
    reader = user("reader", SSL_CERT_FILE=str(s3.certificate)).with_plan(COPY)
    cache = "s3://public/open" if scheme == "s3" else f"{s3.https}/public/open"
    result = reader.json("run", "plan.yaml", "--remote", cache, "--out", "bundle")
    assert (result["run"], executed(result)) == (run, [])
    reader.call("audit", "bundle", "--expect", run)


def test_an_input_comes_by_s3_or_https_and_gives_the_run_of_the_local_file(s3, user):
    data = random.Random(3).randbytes(100_000)
    s3.put("public/some data.bin", data)
    run = user("local").with_plan(COPY, data).json("run", "plan.yaml")["run"]
    pin = f"#sha256={hashlib.sha256(data).hexdigest()}"
    https = f"data={s3.https}/public/some%20data.bin{pin}"
    for name, source in [("s3", f"data=s3://public/some data.bin{pin}"), ("https", https)]:
        reader = user(name, **READER, SSL_CERT_FILE=str(s3.certificate)).with_plan(COPY)
        # Beside a `data.bin` of other bytes, the manifest would record the input as swapped.
        (reader.folder / "data.bin").unlink()
        assert reader.json("run", "plan.yaml", "--input", source)["run"] == run

    wary = user("wary").with_plan(COPY)
    complaint = wary.call("run", "plan.yaml", "--input", https, code=2).stderr
    assert "certificate" in complaint and "--input data=PATH" in complaint


def test_an_unpinned_object_is_refreshed_only_on_request(s3, user):
    reader = user("reader", **READER).with_plan(COPY.replace("data.bin", "s3://lab/changing"))
    s3.put("lab/changing", b"old")
    reader.call("run", "plan.yaml")
    assert "has not changed" in reader.call("run", "plan.yaml", "--refresh").stderr
    s3.put("lab/changing", b"new")
    assert executed(reader.json("run", "plan.yaml")) == []
    reader.call("run", "plan.yaml", "--refresh")
    assert reader.call("show", "copy.copy", "--raw").stdout == "copy\nnew"


def test_a_published_bundle_is_audited_by_its_address(s3, user):
    author = user("author").with_plan(COPY)
    run = author.json("run", "plan.yaml", "--out", "site/study")["run"]
    author.call("export", "--out", "site/study.tar.zst")
    for path in (author.folder / "site").rglob("*"):
        if path.is_file():
            s3.put(f"public/{path.relative_to(author.folder)}", path.read_bytes())
    auditor = user("auditor", **READER, SSL_CERT_FILE=str(s3.certificate))
    for site in ["s3://public/site", f"{s3.https}/public/site"]:
        auditor.call("audit", f"{site}/study", "--expect", run)
        auditor.call("audit", f"{site}/study.tar.zst", "--expect", run)
    s3.put("public/site/study/outputs/extra", b"nobody made this")
    assert "outputs/extra" in auditor.call("audit", "s3://public/site/study", code=1).stdout
    assert list(auditor.folder.iterdir()) == []


def test_the_server_keeps_to_loopback(s3):
    assert s3.hosts() == {"127.0.0.1"}
