"""Time stamps of locks: `openssl ts` makes them, and it and the audit agree on them."""

import json
import shutil
from datetime import UTC, datetime

import pytest
from authority import Authority, openssl, serving
from blake3 import blake3
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

PLAN = """
params: { word: one }
inputs: { all: . }
stages:
  say:
    in: { all: inputs.all }
    with: { word: "${word}" }
    run: echo "$word" > out/word
    out: [word]
"""
AUTHORITIES = {
    "rsa under an intermediate": {},
    "rsa with sha512 and fractions of a second": {"digest": "sha512", "digits": 3},
    "p256 under its root": {"key": "p256", "issuers": ["root"]},
    "p384 with sha512": {"key": "p384", "digest": "sha512"},
    "self-signed": {"key": "p384", "digest": "sha384", "issuers": []},
}


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "authority", key="p256")


@pytest.fixture
def study(tmp_path):
    (tmp_path / "study").mkdir()
    (tmp_path / "study/plan.yaml").write_text(PLAN)
    return tmp_path / "study"


def freeze(arbiter, study, answer, *options, code=0):
    with serving(answer) as address:
        arguments = ["freeze", "plan.yaml", "--timestamp", address, "--json", *options]
        return json.loads(arbiter(study, *arguments, code=code))


def publish(arbiter, study, authority):
    printed = freeze(arbiter, study, authority.answer)
    arbiter(study, "run", "plan.yaml", "--frozen", "--out", "../bundle")
    return study.parent / "bundle", printed


def audit(arbiter, bundle, *roots, code=0):
    options = [f"--timestamp-root={root}" for root in roots]
    return json.loads(arbiter(bundle, "audit", ".", "--json", *options, code=code))["audits"][0]


def assert_refused(arbiter, bundle, roots, words):
    [finding] = audit(arbiter, bundle, *roots, code=1)["findings"]
    assert finding["code"] == "timestamp" and words in finding["message"]


def replace_stamp(bundle, reply):
    stamp, sums = bundle / "plan.lock.tsr", bundle / "B3SUMS"
    digests = [blake3(data).hexdigest() for data in (stamp.read_bytes(), reply)]
    sums.write_text(sums.read_text().replace(*digests))
    stamp.write_bytes(reply)


@pytest.mark.parametrize("settings", AUTHORITIES.values(), ids=AUTHORITIES)
def test_the_audit_and_openssl_verify_the_bundles_stamp_offline(arbiter, study, settings):
    authority = Authority(study.parent / "authority", **settings)
    bundle, printed = publish(arbiter, study, authority)
    openssl(bundle, "ts -verify -data plan.lock -in plan.lock.tsr -CAfile", authority.root)
    text = openssl(bundle, "ts -reply -in plan.lock.tsr -text").decode()
    month, day, clock, year = text.split("Time stamp: ")[1].split()[:4]
    time = datetime.strptime(f"{year} {month} {day} {clock[:8]} +0000", "%Y %b %d %H:%M:%S %z")
    expected = {"time": f"{time:%Y-%m-%dT%H:%M:%SZ}", "authority": "CN=Test authority"}
    assert printed["timestamp"] == expected | {"file": "plan.lock.tsr"}
    assert audit(arbiter, bundle, authority.root)["timestamp"] == expected | {"trusted": True}


def test_without_a_root_the_date_is_taken_on_trust(arbiter, study, authority):
    report = audit(arbiter, publish(arbiter, study, authority)[0])
    assert not report["timestamp"]["trusted"]
    assert "time stamp" in str(report["scope"]["trusted"])
    assert "existed" not in str(report["scope"]["checked"])


def test_an_unknown_authority_of_the_same_name_is_refused(arbiter, study, authority):
    bundle, _ = publish(arbiter, study, Authority(study.parent / "forger", key="p256"))
    assert_refused(arbiter, bundle, [authority.root], "name has another key")
    audit(arbiter, bundle, authority.root, study.parent / "forger/root.pem")


def test_a_stamp_of_another_lock_is_refused_by_the_audit_and_the_run(arbiter, study, authority):
    bundle, _ = publish(arbiter, study, authority)
    arbiter(study, "freeze", "plan.yaml", "--set", "word=two", "--force")
    replace_stamp(bundle, authority.stamp(study / "plan.lock"))
    for roots in [[], [authority.root]]:
        assert_refused(arbiter, bundle, roots, "another lock")
    run = ["run", "plan.yaml", "--frozen", "--set", "word=two", "--json"]
    assert "another lock" in arbiter(study, *run, code=2)
    freeze(arbiter, study, authority.answer, "--set", "word=two", "--force")
    arbiter(study, *run)


def test_a_backdated_weak_or_absent_stamp_is_refused(arbiter, study, authority):
    bundle, printed = publish(arbiter, study, authority)
    day = printed["timestamp"]["time"][:10].replace("-", "").encode()
    for reply, words in [
        ((bundle / "plan.lock.tsr").read_bytes().replace(day, b"19990101", 1), "altered"),
        (authority.stamp(bundle / "plan.lock", "-sha1 -cert"), "hash"),
        (authority.stamp(bundle / "plan.lock", "-sha256"), "no certificate"),
    ]:
        replace_stamp(bundle, reply)
        assert_refused(arbiter, bundle, [authority.root], words)
    (study / "plan.lock.tsr").unlink()
    shutil.rmtree(study / ".arbiter")
    arbiter(study, "run", "plan.yaml", "--frozen", "--out", "../unstamped")
    assert_refused(arbiter, study.parent / "unstamped", [authority.root], "there is none")


@pytest.mark.parametrize("fault", ["not for time stamps", "no valid certificate at"])
def test_a_certificate_for_another_use_or_time_is_refused(arbiter, study, authority, fault):
    """`openssl ts` signs with neither, so `openssl cms` signs its token's content again."""
    bundle, _ = publish(arbiter, study, authority)
    folder = authority.folder
    signer = x509.load_pem_x509_certificate((folder / "signer.pem").read_bytes())
    issuer = serialization.load_pem_private_key((folder / "middle.key").read_bytes(), None)
    usage, end = x509.ExtendedKeyUsageOID.SERVER_AUTH, signer.not_valid_after_utc
    if fault == "no valid certificate at":
        usage, end = x509.ExtendedKeyUsageOID.TIME_STAMPING, datetime(2001, 1, 1, tzinfo=UTC)
    start = datetime(2000, 1, 1, tzinfo=UTC)
    other = x509.CertificateBuilder(signer.issuer, signer.subject, signer.public_key(), 7)
    other = other.not_valid_before(start).not_valid_after(end)
    other = other.add_extension(x509.ExtendedKeyUsage([usage]), True).sign(issuer, hashes.SHA256())
    (folder / "other.pem").write_bytes(other.public_bytes(serialization.Encoding.PEM))
    (folder / "chain.pem").write_bytes((folder / "middle.pem").read_bytes())
    reply = authority.stamp(bundle / "plan.lock")
    (folder / "reply").write_bytes(reply)
    openssl(folder, "ts -reply -in reply -token_out -out token")
    openssl(folder, "cms -verify -noverify -binary -inform DER -in token -out content")
    sign = "cms -sign -binary -nodetach -econtent_type 1.2.840.113549.1.9.16.1.4 -in content"
    sign += " -signer other.pem -inkey signer.key -certfile middle.pem -outform DER -out token"
    openssl(folder, sign)
    replace_stamp(bundle, openssl(folder, "ts -reply -in token -token_in"))
    assert_refused(arbiter, bundle, [authority.root], fault)


def test_freezing_writes_nothing_unless_the_reply_answers_its_request(arbiter, study, authority):
    arbiter(study, "freeze", "plan.yaml", "--lock", "../same.lock")
    for reply, words in [
        (b"<!doctype html><title>Sign in</title>", "no time stamp"),
        (authority.stamp(study.parent / "same.lock", "-sha224 -cert"), "refusal with status 2"),
        (authority.stamp(study / "plan.yaml"), "another lock"),
        (authority.stamp(study.parent / "same.lock"), "another request"),
    ]:
        assert words in str(freeze(arbiter, study, lambda _, reply=reply: reply, code=1))
        assert not list(study.glob("plan.lock*"))


def test_a_stamp_is_kept_and_reaches_a_run_that_was_made_before(arbiter, study, authority):
    arbiter(study, "freeze", "plan.yaml")
    first = json.loads(arbiter(study, "run", "plan.yaml", "--frozen", "--json"))["run"]
    freeze(arbiter, study, authority.answer)
    stamp = (study / "plan.lock.tsr").read_bytes()
    freeze(arbiter, study, authority.answer, "--force")
    arbiter(study, "run", "plan.yaml", "--frozen", "--remote", "../cache", "--push")
    arbiter(study.parent, "pull", "--remote", "cache")
    arbiter(study.parent, "export", "--out", "bundle")
    assert (study.parent / "bundle/plan.lock.tsr").read_bytes() == stamp
    assert audit(arbiter, study.parent / "bundle", authority.root)["run"] == first


def test_a_root_is_read_as_people_save_it(arbiter, study, authority):
    bundle, _ = publish(arbiter, study, authority)
    pem, root = authority.root.read_bytes(), study.parent / "root"
    for saved in [
        openssl(study, "x509 -outform DER -in", authority.root),
        openssl(study, "x509 -text -in", authority.root),
        b"\xef\xbb\xbf" + pem.replace(b"\n", b" \r\n"),
    ]:
        root.write_bytes(saved)
        audit(arbiter, bundle, root)
    key = authority.folder / "root.key"
    assert "no certificate" in arbiter(
        bundle, "audit", ".", "--json", "--timestamp-root", key, code=2
    )
