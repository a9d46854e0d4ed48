"""A second verifier of a bundle's bytes, written from docs/formats.md.

It checks digests, keys, edges, the lock, its time stamp and the SSH signatures, whoever made them.
It does not expand the plan or open a statement, and shares no code with Arbiter. It needs
ssh-keygen and openssl. Usage: python verifier.py FOLDER
"""

import base64
import hashlib
import json
import struct
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from blake3 import blake3

REQUIRED = {"manifest.json", "plan.yaml", "summary.json", "report.html", "receipt.json"}
OPTIONAL = {"environment.json", "plan.lock.tsr"}


def digest(data: bytes) -> str:
    return blake3(data).hexdigest()


def counted(tag: bytes, count: int) -> bytes:
    return tag + count.to_bytes(8, "little")


def by_name(mapping: dict[str, Any]) -> list[tuple[str, Any]]:
    return sorted(mapping.items(), key=lambda entry: entry[0].encode())


def encode(value: Any) -> bytes:
    if value is None:
        return b"n"
    if isinstance(value, bool):
        return b"t" if value else b"f"
    if isinstance(value, int) and -(2**63) <= value < 2**64:
        return b"i" + value.to_bytes(16, "little", signed=True)
    if isinstance(value, int | float):
        return b"d" + struct.pack("<d", value)
    if isinstance(value, str):
        return counted(b"s", len(value.encode())) + value.encode()
    if isinstance(value, list):
        return counted(b"l", len(value)) + b"".join(map(encode, value))
    entries = (encode(name) + encode(item) for name, item in by_name(value))
    return counted(b"m", len(value)) + b"".join(entries)


def parts(recipe: dict[str, Any]) -> list[tuple[str, str, Any]]:
    found = [("kind", "", recipe["kind"]), ("code", "", recipe["code"])]
    fields = {"param": "params", "axis": "axes", "input": "inputs", "outside": "outside"}
    for part, field in fields.items():
        found += [(part, name, value) for name, value in by_name(recipe.get(field, {}))]
    return found + ([("backend", "", recipe["backend"])] if "backend" in recipe else [])


def digest_of_parts(domain: str, chosen: list[tuple[str, str, Any]]) -> str:
    body = b"".join(encode(item) for part in chosen for item in part)
    return digest(encode(domain) + counted(b"l", len(chosen)) + body)


def key(recipe: dict[str, Any]) -> str:
    return digest_of_parts("arbiter key 1", parts(recipe))


def lineage(recipe: dict[str, Any]) -> str:
    chosen = [part for part in parts(recipe) if part[0] in ("kind", "param", "input")]
    return digest_of_parts("arbiter lineage 1", chosen)


def listing_bytes(listing: dict[str, Any]) -> bytes:
    def ordered(entry: Any) -> Any:
        if isinstance(entry, dict) and "file" in entry:
            return {"file": {field: entry["file"][field] for field in ("digest", "size", "form")}}
        return entry

    entries = {path: ordered(entry) for path, entry in by_name(listing)}
    return json.dumps(entries, separators=(",", ":"), ensure_ascii=False).encode()


def lock_of(manifest: dict[str, Any]) -> dict[str, Any]:
    def locked(node: dict[str, Any]) -> dict[str, Any]:
        recipe = {k: v for k, v in node["recipe"].items() if k not in ("inputs", "backend")}
        return {"name": node["name"], "recipe": recipe, "reads": node.get("reads", {})}

    shared = {field: manifest[field] for field in ("name", "plan", "params", "inputs")}
    return shared | {"nodes": [locked(node) for node in manifest["nodes"]]}


def withheld_files(bundle: Path) -> set[str]:
    listed = bundle / "withheld.json"
    return set(json.loads(listed.read_bytes())["files"] if listed.exists() else [])


def artifact_faults(bundle: Path, manifest: dict[str, Any]) -> Iterator[str]:
    withheld, references = withheld_files(bundle), manifest.get("references", {})
    waiting = [(f"inputs/{name}", artifact) for name, artifact in manifest["inputs"].items()]
    for node in manifest["nodes"]:
        waiting += [(output["file"], output["artifact"]) for output in node["outputs"].values()]
    while waiting:
        name, artifact = waiting.pop()
        is_reference = name.startswith("inputs/") and name.split("/")[1] in references
        if name in withheld or (is_reference and not (bundle / name).exists()):
            continue
        if artifact["form"] == "folder":
            listing = manifest["folders"][artifact["digest"]]
            data = listing_bytes(listing)
            for path, entry in listing.items():
                if isinstance(entry, dict) and "file" in entry:
                    waiting.append((f"{name}/{path}", entry["file"]))
        else:
            data = (bundle / name).read_bytes()
        if (digest(data), len(data)) != (artifact["digest"], artifact["size"]):
            yield f"digest of {name}"


def node_faults(manifest: dict[str, Any]) -> Iterator[str]:
    made = {(None, name): artifact for name, artifact in manifest["inputs"].items()}
    for node in manifest["nodes"]:
        if key(node["recipe"]) != node["key"]:
            yield f"key of {node['name']}"
        for port, read in node["recipe"].get("inputs", {}).items():
            seen = [item["artifact"] for item in read] if isinstance(read, list) else [read]
            if seen != [made[it.get("node"), it["port"]] for it in node["reads"][port]]:
                yield f"edge into {node['name']}"
        made |= {(node["name"], port): it["artifact"] for port, it in node["outputs"].items()}


def read_list(path: Path) -> dict[str, str]:
    return {line[66:]: line[:64] for line in path.read_text().split("\n")[:-1]}


def has_digest(path: Path, expected: str | None) -> bool:
    return path.is_file() and digest(path.read_bytes()) == expected


def signer(signature: Path, signed: Path) -> tuple[str, bytes] | None:
    """The digits of the key that made a valid SSH signature, and the name of its hash."""
    command = ["ssh-keygen", "-Y", "check-novalidate", "-n", "arbiter", "-s", str(signature)]
    if not (signature.is_file() and signed.is_file()):
        return None
    done = subprocess.run(command, input=signed.read_bytes(), capture_output=True, check=False)
    if done.returncode != 0:
        return None
    key = base64.b64decode(done.stdout.split(b"SHA256:")[1].strip() + b"=")
    # After the magic and the version come the key, the namespace, a reserved field and the hash.
    rest = base64.b64decode("".join(signature.read_text().splitlines()[1:-1]))[10:]
    for _ in range(4):
        length = int.from_bytes(rest[:4], "big")
        field, rest = rest[4 : 4 + length], rest[4 + length :]
    return key[:8].hex(), field


def list_faults(bundle: Path, listed: dict[str, str]) -> Iterator[str]:
    present = {name for name in REQUIRED | OPTIONAL | {"plan.lock"} if (bundle / name).exists()}
    promised = {name for name in listed if name in OPTIONAL or name.startswith("signatures/")}
    promised |= {name for name in listed if name.startswith("inputs/")} - withheld_files(bundle)
    for name in sorted(present | promised):
        if not has_digest(bundle / name, listed.get(name)):
            yield f"signed digest of {name}"


def signature_faults(bundle: Path) -> Iterator[str]:
    files = sorted(bundle.glob("signatures/*"))
    listers = set()
    for stem in sorted({file.stem for file in files if file.suffix in (".sums", ".sshsig")}):
        listed = bundle / f"signatures/{stem}.sums"
        if found := signer(listed.with_suffix(".sshsig"), listed):
            listers.add(found[0])
            yield from list_faults(bundle, read_list(listed))
        else:
            yield f"signature of {listed.name}"
    for file in (file for file in files if file.suffix == ".sig"):
        found = signer(file, bundle / "manifest.json")
        if not found:
            yield f"signature {file.name}"
        elif found[0] == file.stem and found[0] not in listers:
            lacks_statement = not file.with_suffix(".intoto.jsonl").exists()
            if found[1] == b"sha256" or lacks_statement:
                yield f"stripped signature {file.name}"


def is_stamp_of(stamp: Path, lock: bytes) -> bool:
    """Whether the time stamp is of `lock`, and signed by a certificate in it."""
    command = ["openssl", "ts", "-reply", "-token_out", "-in", str(stamp)]
    token = subprocess.run(command, capture_output=True, check=False).stdout
    command = ["openssl", "cms", "-verify", "-noverify", "-binary", "-inform", "DER"]
    done = subprocess.run(command, input=token, capture_output=True, check=False)
    imprints = (hashlib.new(name, lock).digest() for name in ("sha256", "sha384", "sha512"))
    return done.returncode == 0 and any(imprint in done.stdout for imprint in imprints)


def faults(bundle: Path) -> list[str]:
    manifest = json.loads((bundle / "manifest.json").read_bytes())
    found = [*artifact_faults(bundle, manifest), *node_faults(manifest), *signature_faults(bundle)]
    sums = read_list(bundle / "B3SUMS").items()
    found += [f"sum of {name}" for name, its in sums if not has_digest(bundle / name, its)]
    if not set(manifest.get("swapped", [])) <= set(manifest["inputs"]):
        found.append("swapped")
    if manifest["format"] != (2 if "references" in manifest else 1):
        found.append("format")
    if digest((bundle / "plan.yaml").read_bytes()) != manifest["plan"]:
        found.append("digest of plan.yaml")
    if "lock" in manifest:
        lock = (bundle / "plan.lock").read_bytes()
        pinned = {k: v for k, v in json.loads(lock).items() if k not in ("format", "packages")}
        obeyed = encode(pinned) == encode(lock_of(manifest))
        if digest(lock) != manifest["lock"] or not obeyed:
            found.append("lock")
        if (bundle / "plan.lock.tsr").exists() and not is_stamp_of(bundle / "plan.lock.tsr", lock):
            found.append("time stamp")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]))) or None)
