"""Times the table and score kinds beside pandas, pyarrow and scikit-learn, and prints a Markdown table.

Run it with a Python that has those three. Arbiter's time is the CPU time of a whole run from an empty
store. The peer's is that of its work alone, without Python's start-up and imports.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

PEER = [sys.executable, str(Path(__file__).resolve().with_name("peer.py"))]
# For each kind, the peer's work, and the end of the name of the file on each port.
KINDS = {
    "table.read": ("read", {"file": "csv"}),
    "table.split": ("split", {"table": "all.parquet"}),
    "table.leakage": ("leakage", {"train": "train.parquet", "test": "test.parquet"}),
    "score.regression": (
        "regression",
        {"truth": "truth.parquet", "predictions": "predictions.parquet"},
    ),
    "score.classification": (
        "classification",
        {"truth": "truth.parquet", "predictions": "predictions.parquet"},
    ),
}


@dataclass
class Work:
    label: str
    kind: str
    shape: str
    settings: dict[str, object] = field(default_factory=dict)
    has_peer: bool = True


PARTS: dict[str, object] = {"parts": {"train": 0.8, "test": 0.2}}
GROUPED = PARTS | {"group": "group"}
NO_INTERVALS: dict[str, object] = {"bootstrap": {"resamples": 0}}
WORKS = [
    Work("read a CSV, 1,000,000 rows by 8", "table.read", "long"),
    Work("read a CSV, 200,000 rows of quoted prose", "table.read", "prose"),
    Work("read a CSV, 20,000 rows of 300 small counts", "table.read", "counts"),
    Work("grouped split, 1,000,000 rows by 8", "table.split", "long", GROUPED),
    Work("grouped split, 200,000 rows of prose, uneven groups", "table.split", "prose", GROUPED),
    Work("split, 1,000 rows by 1,000", "table.split", "wide", PARTS),
    Work("split, 1,000 rows by 10,000", "table.split", "widest", PARTS),
    Work("split, 20,000 rows of 300 small counts", "table.split", "counts", PARTS),
    Work("leakage, 1,000,000 rows by 8", "table.leakage", "long"),
    Work("leakage, 200,000 rows of prose", "table.leakage", "prose"),
    Work("leakage, 20,000 rows of 300 small counts", "table.leakage", "counts"),
    Work("leakage, 1,000 rows by 1,000", "table.leakage", "wide"),
    Work("leakage, 1,000 rows by 10,000", "table.leakage", "widest"),
    Work("regression scores, 1,000,000 rows", "score.regression", "numbers", NO_INTERVALS),
    Work("the same, with intervals", "score.regression", "numbers", has_peer=False),
    Work("classification scores, 1,000,000 rows", "score.classification", "binary", NO_INTERVALS),
    Work("the same, with intervals", "score.classification", "binary", has_peer=False),
    Work(
        "classification scores, 100,000 rows of 30 classes",
        "score.classification",
        "classes",
        NO_INTERVALS,
    ),
    Work("the same, with intervals", "score.classification", "classes", has_peer=False),
]


@dataclass
class Cost:
    cpu_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.cpu_seconds:.2f} s | {self.megabytes:,.0f} MB"


def measure(command: list[str], folder: Path) -> tuple[Cost, str]:
    with subprocess.Popen(
        command, cwd=folder, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"failed: {' '.join(command)}\n{output}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6), output


def typical(costs: list[Cost]) -> Cost:
    return Cost(
        statistics.median(it.cpu_seconds for it in costs), max(it.megabytes for it in costs)
    )


def table_row(work: Work, arbiter: str, folder: Path, rounds: int) -> str:
    task, endings = KINDS[work.kind]
    files = {port: f"{work.shape}.{ending}" for port, ending in endings.items()}
    stage = {
        "uses": work.kind,
        "in": {port: f"inputs.{port}" for port in files},
        "with": work.settings,
    }
    (folder / "plan.yaml").write_text(json.dumps({"inputs": files, "stages": {"work": stage}}))
    ours, theirs = [], []
    for _ in range(rounds):
        shutil.rmtree(folder / "store", ignore_errors=True)
        ours.append(measure([arbiter, "run", "plan.yaml", "--store", "store"], folder)[0])
        if work.has_peer:
            whole, output = measure([*PEER, task, *files.values()], folder)
            theirs.append(Cost(float(output.split()[-1]), whole.megabytes))
    if not theirs:
        return f"| {work.label} | {typical(ours)} | | | |"
    ratio = typical(theirs).cpu_seconds / typical(ours).cpu_seconds
    return f"| {work.label} | {typical(ours)} | {typical(theirs)} | {ratio:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arbiter", type=Path, help="the program, built for release")
    parser.add_argument("--only", nargs="+", choices=KINDS, default=list(KINDS), help="these kinds")
    parser.add_argument("--rounds", type=int, default=1, help="the median time counts")
    parser.add_argument("--scale", type=float, default=1.0, help="a factor on all numbers of rows")
    parser.add_argument("--tables", type=Path, help="a folder in which to keep the drawn tables")
    options = parser.parse_args()
    peers = ", ".join(f"{name} {version(name)}" for name in ["pandas", "pyarrow", "scikit-learn"])
    print(f"CPU seconds and peak memory, beside {peers}; rows times {options.scale:g}.\n")
    print(
        "| work | Arbiter | its peak | peer | its peak | times as fast |\n|---|--:|--:|--:|--:|--:|"
    )
    with tempfile.TemporaryDirectory() as name:
        folder = (options.tables or Path(name)) / f"scale-{options.scale:g}"
        folder.mkdir(parents=True, exist_ok=True)
        for work in (work for work in WORKS if work.kind in options.only):
            drawn = folder / f"{work.shape}.drawn"
            if not drawn.exists():
                measure([*PEER, "draw", work.shape, str(options.scale)], folder)
                drawn.touch()
            print(
                table_row(work, str(options.arbiter.resolve()), folder, options.rounds), flush=True
            )


if __name__ == "__main__":
    main()
