"""A second verifier of a bundle's digests, keys, edges and lock, written from docs/formats.md.

It shares no code with Arbiter. Usage: python verifier.py FOLDER
"""

import json
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from blake3 import blake3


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


def artifact_faults(bundle: Path, manifest: dict[str, Any]) -> Iterator[str]:
    listed = bundle / "withheld.json"
    withheld = json.loads(listed.read_bytes())["files"] if listed.exists() else []
    waiting = [(f"inputs/{name}", artifact) for name, artifact in manifest["inputs"].items()]
    for node in manifest["nodes"]:
        waiting += [(output["file"], output["artifact"]) for output in node["outputs"].values()]
    while waiting:
        name, artifact = waiting.pop()
        if name in withheld:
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


def faults(bundle: Path) -> list[str]:
    manifest = json.loads((bundle / "manifest.json").read_bytes())
    found = [*artifact_faults(bundle, manifest), *node_faults(manifest)]
    if digest((bundle / "plan.yaml").read_bytes()) != manifest["plan"]:
        found.append("digest of plan.yaml")
    if "lock" in manifest:
        lock = (bundle / "plan.lock").read_bytes()
        pinned = {k: v for k, v in json.loads(lock).items() if k not in ("format", "packages")}
        obeyed = encode(pinned) == encode(lock_of(manifest))
        if digest(lock) != manifest["lock"] or not obeyed:
            found.append("lock")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]))) or None)
