"""Our signatures, envelopes and statements pass the verifiers that other people have."""

import base64
import hashlib
import json
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from blake3 import blake3
from cryptography.hazmat.primitives.serialization import load_ssh_public_key
from google.protobuf.json_format import Parse, ParseDict
from in_toto_attestation.predicates.provenance.v1.provenance_pb2 import Provenance
from in_toto_attestation.v1 import statement_pb2
from in_toto_attestation.v1.statement import Statement
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import SSlibKey

PLAN = """
params: { seed: 9007199254740993, rows: 3 }
inputs: { notes: notes.txt }
stages:
  head:
    in: { notes.txt: inputs.notes }
    run: head -n 1 in/notes.txt > out/top.txt
    out: [top.txt]
"""
KEYS = {
    "ed25519": "-t ed25519",
    "p256": "-t ecdsa -b 256",
    "p384": "-t ecdsa -b 384",
    "p521": "-t ecdsa -b 521",
    "rsa": "-t rsa -b 3072",
}


def keygen(folder, *arguments, **options):
    command = ["ssh-keygen", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, check=False, **options)


def make_key(folder, kind, passphrase=""):
    keygen(folder, *KEYS[kind].split(), "-N", passphrase, "-f", "key").check_returncode()
    (folder / "allowed").write_text("author@example.org " + (folder / "key.pub").read_text())


@pytest.fixture(scope="module")
def unsigned(tmp_path_factory, arbiter):
    folder = tmp_path_factory.mktemp("unsigned")
    (folder / "plan.yaml").write_text(PLAN)
    (folder / "notes.txt").write_text("one\ntwo\n")
    arbiter(folder, "run", "plan.yaml", "--out", "bundle")
    return folder / "bundle"


@pytest.fixture
def bundle(unsigned, tmp_path):
    return shutil.copytree(unsigned, tmp_path / "bundle")


@pytest.fixture(scope="module", params=KEYS)
def signed(request, unsigned, tmp_path_factory, arbiter):
    """A folder with `bundle`, `key.pub` and `allowed`, and what `arbiter sign` printed."""
    folder = tmp_path_factory.mktemp(request.param)
    shutil.copytree(unsigned, folder / "bundle")
    make_key(folder, request.param)
    return folder, json.loads(arbiter(folder, "sign", "bundle", "--key", "key", "--json"))


def envelope_of(signed):
    folder, printed = signed
    return json.loads((folder / "bundle" / printed["statement"]).read_text())


def test_ssh_keygen_accepts_the_signature_of_the_manifest_and_of_nothing_else(signed):
    folder, printed = signed
    manifest = (folder / "bundle/manifest.json").read_bytes()
    verify = ["-Y", "verify", "-f", "allowed", "-I", "author@example.org", "-n", "arbiter", "-s"]
    verify.append(f"bundle/{printed['signature']}")
    good = keygen(folder, *verify, input=manifest)
    assert good.returncode == 0 and printed["key"].encode() in good.stdout
    assert keygen(folder, *verify, input=manifest + b" ").returncode != 0


def test_securesystemslib_accepts_the_envelope_and_no_other_payload(signed):
    folder, printed = signed
    public = load_ssh_public_key((folder / "key.pub").read_bytes())
    scheme = "rsa-pkcs1v15-sha256" if (folder / "key.pub").read_text()[:7] == "ssh-rsa" else None
    key = SSlibKey.from_crypto(public, keyid=printed["key"], scheme=scheme)
    envelope = Envelope.from_dict(envelope_of(signed))
    assert list(envelope.verify([key], 1)) == [printed["key"]]
    envelope.payload += b" "
    with pytest.raises(VerificationError):
        envelope.verify([key], 1)


def test_in_toto_accepts_the_statement_and_its_digests_are_the_files(signed):
    folder, printed = signed
    payload = base64.b64decode(envelope_of(signed)["payload"], validate=True)
    statement = Statement.copy_from_pb(Parse(payload, statement_pb2.Statement()))
    statement.validate()
    provenance = ParseDict(json.loads(payload)["predicate"], Provenance())
    definition = provenance.build_definition
    resources = [*statement.pb.subject, *definition.resolved_dependencies]
    made = ["manifest.json", "summary.json", "report.html", "outputs/head/top.txt"]
    assert [resource.name for resource in resources] == [*made, "plan.yaml", "inputs/notes"]
    for resource in resources:
        data = (folder / "bundle" / resource.name).read_bytes()
        assert dict(resource.digest) == {"sha256": hashlib.sha256(data).hexdigest()}
        assert resource.annotations["blake3"] == blake3(data).hexdigest()
    assert dict(definition.external_parameters["params"]) == {"seed": str(2**53 + 1), "rows": 3}
    assert provenance.run_details.metadata.invocation_id == printed["run"]


def test_the_audit_trusts_the_key_from_either_file_and_b3sum_still_passes(signed, arbiter):
    folder, _ = signed
    for file in ["key.pub", "allowed"]:
        printed = arbiter(folder, "audit", "bundle", "--trust", file, "--json", "--junit", "a.xml")
        assert json.loads(printed)["audits"][0]["anchors"] == ["signature"]
    assert ElementTree.parse(folder / "a.xml").getroot().get("failures") == "0"
    subprocess.run(["b3sum", "--check", "--quiet", "B3SUMS"], cwd=folder / "bundle", check=True)


@pytest.mark.parametrize("kind", ["ed25519", "p521", "rsa"])
@pytest.mark.parametrize("namespace, code", [("arbiter", 0), ("git", 1)])
def test_a_signature_that_ssh_keygen_made_counts_in_our_namespace_alone(
    bundle, arbiter, kind, namespace, code
):
    folder = bundle.parent
    make_key(folder, kind)
    keygen(folder, "-Y", "sign", "-n", namespace, "-f", "key", "bundle/manifest.json")
    (bundle / "signatures").mkdir()
    (bundle / "manifest.json.sig").rename(bundle / "signatures/manifest.json.sig")
    arbiter(folder, "audit", "bundle", "--trust", "allowed", code=code)


def test_a_key_with_a_passphrase(bundle, arbiter, monkeypatch):
    folder = bundle.parent
    make_key(folder, "ed25519", "open sesame")
    monkeypatch.setenv("ARBITER_PASSPHRASE", "open barley")
    arbiter(folder, "sign", "bundle", "--key", "key", code=2)
    assert not (bundle / "signatures").exists()
    monkeypatch.setenv("ARBITER_PASSPHRASE", "open sesame")
    arbiter(folder, "sign", "bundle", "--key", "key")
    arbiter(folder, "audit", "bundle", "--trust", "key.pub")


def certify(folder, *options):
    """Has an authority certify `key`, and lists that authority alone in `allowed`."""
    keygen(folder, "-t", "ed25519", "-N", "", "-f", "authority").check_returncode()
    keygen(folder, "-s", "authority", "-I", "id", *options, "key.pub").check_returncode()
    authority = (folder / "authority.pub").read_text()
    (folder / "allowed").write_text(f"*@example.org cert-authority {authority}")


@pytest.mark.parametrize(
    "kind, options, is_trusted",
    [
        ("ed25519", "-n author@example.org", True),
        ("rsa", "-n other,author@example.org -V -1d:+1d", True),
        ("p256", "-n author@example.org -V -2d:-1d", False),
        ("ed25519", "-n author@example.com", False),
        ("ed25519", "-n author@example.org -h", False),
    ],
)
def test_a_certificate_counts_where_ssh_keygen_says_so(bundle, arbiter, kind, options, is_trusted):
    folder = bundle.parent
    make_key(folder, kind)
    certify(folder, *options.split())
    sums = (bundle / "B3SUMS").read_bytes()
    signature = keygen(folder, "-Y", "sign", "-n", "arbiter", "-f", "key-cert.pub", input=sums)
    (bundle / "signatures").mkdir()
    (bundle / "signatures/me.sums").write_bytes(sums)
    (bundle / "signatures/me.sshsig").write_bytes(signature.stdout)
    verify = "-Y verify -f allowed -I author@example.org -n arbiter -s bundle/signatures/me.sshsig"
    assert (keygen(folder, *verify.split(), input=sums).returncode == 0) == is_trusted
    printed = arbiter(folder, "audit", "bundle", "--trust", "allowed", code=0 if is_trusted else 1)
    assert ("trusted as author@example.org" in printed) == is_trusted
    assert "finding[signature]" not in printed
    for trust in [[], ["--trust", "key.pub"], ["--trust", "key-cert.pub"]]:
        arbiter(folder, "audit", "bundle", *trust)
    arbiter(folder, "audit", "bundle", "--trust", "authority.pub", code=1)
