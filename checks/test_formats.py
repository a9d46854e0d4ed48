"""Real bundles agree with docs/formats.md: with a verifier written from it, and with its schemas."""

import json
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest
import verifier
from jsonschema import Draft202012Validator, ValidationError
from referencing import Registry, Resource
from safetensors import safe_open

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ["format-1", "format-2", "stamped", "references"]
DOCUMENTS = {
    "manifest.json": "manifest",
    "plan.lock": "lock",
    "environment.json": "environment",
    "summary.json": "summary",
    "withheld.json": "withheld",
}

# Every type of value, every part of a recipe, and every sort of entry in a listing.
AWKWARD = r"""
params: { wide: 18446744073709551615 }
inputs: { tree: tree }
stages:
  each:
    matrix: { x: [1, "1", 1.0, a, A, "é/ü."] }
    in: { tree: inputs.tree }
    with:
      values: [null, true, -9223372036854775808, "${wide}", 1e300, 0.1, -0.0, "", "\U0001F600"]
      nested: { "\uFF5E": 1, "\U0001F600": 2, b: { a: [] } }
    tools: [sh]
    env: [ARBITER]
    fingerprint: echo 1
    run: cp -R in/tree out/tree
    out: [tree/]
  all:
    gather: { trees: each.tree }
    run: ls in/trees > out/names
    out: [names]
  unused: { run: "true" }
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory, arbiter):
    folder = tmp_path_factory.mktemp("formats")
    (folder / "tree/empty").mkdir(parents=True)
    (folder / 'tree/é "x".sh').write_text("true\n")
    (folder / 'tree/é "x".sh').chmod(0o755)
    (folder / "tree/link").symlink_to("empty")
    (folder / "awkward.yaml").write_text(AWKWARD)
    arbiter(folder, "run", "awkward.yaml", "all", "--out", "awkward")
    for name, plan in [("houses", "houses/plan.yaml"), ("students", "students.yaml")]:
        plan = ROOT / "cli/tests/tamper" / plan
        arbiter(folder, "freeze", plan, "--lock", f"{name}.lock")
        arbiter(folder, "run", plan, "--frozen", "--lock", f"{name}.lock", "--out", name)
    withhold = ["--withhold", "notes", "--derived", "keep"]
    arbiter(folder, "export", "houses", "--out", "public", *withhold)
    for name in FIXTURES:
        shutil.unpack_archive(ROOT / "cli/tests/fixtures" / name / "bundle.zip", folder / name)
    return folder


@pytest.fixture(params=["awkward", "houses", "students", "public", *FIXTURES])
def bundle(request, folder):
    return folder / request.param


def validate(document, name):
    files = (ROOT / "docs/schemas").iterdir()
    schemas = {path.name: json.loads(path.read_text()) for path in files}
    resources = [(file, Resource.from_contents(schema)) for file, schema in schemas.items()]
    schema = schemas[f"{name}.json"]
    Draft202012Validator.check_schema(schema)
    Draft202012Validator(schema, registry=Registry().with_resources(resources)).validate(document)


def test_the_second_verifier_agrees_with_every_digest_key_edge_and_lock(bundle):
    assert verifier.faults(bundle) == []


def test_b3sum_accepts_the_sums_and_prints_the_run_id(bundle):
    subprocess.run(["b3sum", "--check", "--quiet", "B3SUMS"], cwd=bundle, check=True)
    printed = subprocess.check_output(["b3sum", "--no-names", bundle / "manifest.json"], text=True)
    assert printed.strip() == json.loads((bundle / "summary.json").read_text())["run"]


def test_every_document_fits_its_schema_and_no_longer_does_with_a_stray_key(bundle):
    for file, name in DOCUMENTS.items():
        if (bundle / file).exists():
            document = json.loads((bundle / file).read_text())
            validate(document, name)
            with pytest.raises(ValidationError):
                validate(document | {"stray": 1}, name)


def test_the_second_verifier_notices_a_changed_parameter(folder, tmp_path):
    copy = shutil.copytree(folder / "houses", tmp_path / "copy")
    text = (copy / "manifest.json").read_text()
    (copy / "manifest.json").write_text(text.replace('"at_most": 1.5', '"at_most": 9.0'))
    assert verifier.faults(copy) == ["key of verdict", "sum of manifest.json", "lock"]


@pytest.mark.parametrize(
    "name, edit, fault",
    [
        ("stamped", "echo {} > receipt.json", "signed digest of receipt.json"),
        ("stamped", "rm plan.lock.tsr", "signed digest of plan.lock.tsr"),
        ("stamped", "rm signatures/*.jsonl", "signed digest of signatures/"),
        ("stamped", "rm signatures/*.sums", "signature of"),
        ("stamped", "rm signatures/*.sums signatures/*.sshsig", "stripped signature"),
        ("stamped", "rm -r signatures; echo no > plan.lock.tsr", "time stamp"),
        ("format-1", "rm signatures/*.jsonl", "stripped signature"),
    ],
)
def test_both_verifiers_notice_what_is_taken_from_a_signed_bundle(
    folder, tmp_path, arbiter, name, edit, fault
):
    copy = shutil.copytree(folder / name, tmp_path / "copy")
    files = "find * -type f ! -name B3SUMS ! -path 'signatures/*'"
    subprocess.run(["sh", "-ec", f"{edit}; b3sum $({files}) > B3SUMS"], cwd=copy, check=True)
    found = verifier.faults(copy)[0]
    assert found.startswith(fault)
    arbiter(copy, "audit", ".", "--level", "bytes", code=1)


def test_a_checkpoint_carries_the_lineage_of_its_recipe(folder):
    nodes = json.loads((folder / "students/manifest.json").read_text())["nodes"]
    makers = [node for node in nodes if "checkpoint" in node["outputs"]]
    assert len(makers) == 4
    for node in makers:
        with safe_open(folder / "students" / node["outputs"]["checkpoint"]["file"], "np") as file:
            header = json.loads(file.metadata()["arbiter"])
        assert header["lineage"] == verifier.lineage(node["recipe"])


def test_axis_values_are_spelled_as_specified(folder):
    def marked(text, value):
        return f"x={text}~{verifier.digest(json.dumps(value).encode())[:16]}"

    expected = {marked("1", 1), marked("1", "1"), marked("a", "a"), marked("A", "A")}
    expected |= {"x=1.0", "x=%C3%A9%2F%C3%BC%2E"}
    assert {path.name for path in (folder / "awkward/outputs/each").iterdir()} == expected


@pytest.mark.parametrize("name", ["b.zip", "b.tar", "b.tar.gz"])
def test_python_unpacks_our_archives(folder, tmp_path, arbiter, name):
    arbiter(tmp_path, "export", folder / "awkward", "--out", name)
    if name == "b.zip":
        with zipfile.ZipFile(tmp_path / name) as archive:
            archive.extractall(tmp_path / "unpacked")
    else:
        with tarfile.open(tmp_path / name) as archive:
            for member in archive:
                target = tmp_path / "unpacked" / member.name
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(archive.extractfile(member).read())
    arbiter(tmp_path, "audit", "unpacked", "--level", "replay", "--allow-commands")


@pytest.mark.parametrize(
    "command",
    [
        "zip -qr packed.zip awkward",
        "zip -qr - awkward | cat > packed.zip",
        "zip -qr -fz packed.zip awkward",
        "tar czf packed.tgz -C awkward .",
        "tar cf packed.tar --format=pax awkward",
        "python3 -m zipfile -c packed.zip awkward",
        "cd awkward && git init -q && git add . && git archive -o ../packed.tar $(git write-tree)",
        "cd awkward && git init -q && git add . && git archive -o ../packed.zip $(git write-tree)",
        "git -C awkward init -q && git -C awkward add . && zip -qr packed.zip awkward",
    ],
)
def test_a_bundle_packed_by_another_program_passes(folder, tmp_path, arbiter, command):
    shutil.copytree(folder / "awkward", tmp_path / "awkward")
    subprocess.run(command, shell=True, cwd=tmp_path, check=True)
    arbiter(tmp_path, "audit", *tmp_path.glob("packed.*"))


@pytest.mark.parametrize("attributes, code", [("", 1), ("* -text\n", 0)])
def test_a_checkout_that_converts_line_ends_is_explained(
    folder, tmp_path, arbiter, attributes, code
):
    copy = shutil.copytree(folder / "houses", tmp_path / "copy")
    (copy / ".gitattributes").write_text(attributes)
    checkout = "git -c core.autocrlf=true checkout-index -a --prefix=../clone/"
    subprocess.run(f"git init -q && git add . && {checkout}", shell=True, cwd=copy, check=True)
    report = json.loads(arbiter(tmp_path, "audit", "clone", "--json", code=code))["audits"][0]
    assert [finding["code"] for finding in report["findings"]] == ["line_ends"] * code
