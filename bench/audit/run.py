"""Times the audit beside b3sum and beside the run that it checks, and prints Markdown tables.

Usage: python3 bench/audit/run.py ARBITER [--gib 2] [--repeats 7]
It needs b3sum, GNU time, an idle machine, and three times the bundle's size in TMPDIR.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

STUDENTS = Path(__file__).resolve().parents[2] / "plans/students.yaml"
PLAN = """
inputs: { data: data }
stages:
  size: { in: { data: inputs.data }, run: du -s in/data > out/size, out: [size] }
"""


def measure(command: list[str], folder: Path) -> tuple[float, float]:
    """Seconds, and peak resident megabytes: an upper bound on the heap."""
    # A child's peak starts at its parent's size, so GNU time, which is tiny, is the parent.
    with tempfile.NamedTemporaryFile("r") as peak:
        timed = ["time", "-f", "%M", "-o", peak.name, *command]
        start = time.perf_counter()
        subprocess.run(timed, cwd=folder, check=True, capture_output=True)
        return time.perf_counter() - start, int(peak.read()) * 1024 / 1e6


def in_turns(commands: list[list[str]], folder: Path, repeats: int) -> list[tuple[float, float]]:
    """Each command's median seconds and largest peak, after one round that warms the cache."""
    rounds = [[measure(command, folder) for command in commands] for _ in range(repeats + 1)]
    return [
        (statistics.median(seconds for seconds, _ in runs), max(peak for _, peak in runs))
        for runs in zip(*rounds[1:], strict=True)
    ]


def throughput(arbiter: str, gib: int, files: int, repeats: int) -> str:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "plan.yaml").write_text(PLAN)
        (folder / "data").mkdir()
        for number in range(files):
            with (folder / "data" / str(number)).open("wb") as file:
                for _ in range(gib * 1024 // files):
                    file.write(os.urandom(1 << 20))
        measure([arbiter, "run", "plan.yaml", "--store", "store", "--out", "bundle"], folder)
        os.sync()
        commands = [["b3sum", "--check", "B3SUMS"], [arbiter, "audit", ".", "--level", "bytes"]]
        (peer, _), (ours, peak) = in_turns(commands, folder / "bundle", repeats)
    speeds = f"{gib / peer:.2f} GiB/s | {gib / ours:.2f} GiB/s"
    return f"| {gib} GiB | {files} | {speeds} | {peer / ours:.0%} | {peak:.0f} MB |"


def students(arbiter: str, repeats: int) -> str:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run = [arbiter, "run", str(STUDENTS), "--out", "bundle", "--store"]
        ran = statistics.median(measure([*run, f"store{n}"], folder)[0] for n in range(3))
        [(audited, peak)] = in_turns([[arbiter, "audit", "bundle"]], folder, repeats)
    return f"| students | {ran:.1f} s | {audited:.2f} s | {audited / ran:.1%} | {peak:.0f} MB |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arbiter", type=Path)
    parser.add_argument("--gib", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    arbiter = str(options.arbiter.resolve())
    version = subprocess.check_output(["b3sum", "--version"], text=True).strip()
    print(f"| bundle | files | {version} | `audit --level bytes` | of b3sum | peak memory |")
    print("|---|--:|--:|--:|--:|--:|")
    for files in (1, 512):
        print(throughput(arbiter, options.gib, files, options.repeats), flush=True)
    print("\n| study | run | default audit | of the run | peak memory |\n|---|--:|--:|--:|--:|")
    print(students(arbiter, options.repeats))


if __name__ == "__main__":
    main()
