"""Times `arbiter runs` on a store of many runs, and prints a Markdown table.

Usage: python3 bench/runs/run.py ARBITER [--runs 1000] [--repeats 7] [--keep DIR]
Each run has 12 scorers with 252 metrics in all, a results table and a gate.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

PLAN = """
params: { floor: 0.0, title: none }
inputs: { truth: truth.csv, predictions: predictions.csv }
stages:
  sample:
    uses: table.sample
    matrix: { rows: [100, 120, 140, 160], seed: [1, 2, 3] }
    in: { table: inputs.truth }
    with: { rows: "${rows}", seed: "${seed}" }
  guess:
    uses: table.sample
    matrix: { rows: [100, 120, 140, 160], seed: [1, 2, 3] }
    in: { table: inputs.predictions }
    with: { rows: "${rows}", seed: "${seed}" }
  score:
    uses: score.classification
    in: { truth: sample.table, predictions: guess.table }
  results:
    uses: report.table
    gather: { scores: score.metrics }
    with: { title: "${title}" }
  verdict:
    uses: gate
    gather: { scores: score.metrics }
    with: { criteria: [{ name: accurate, metric: accuracy, at_least: "${floor}" }] }
"""
QUERIES = [
    [],
    ["--metric", "accuracy", "--metric", "score[rows=100].accuracy"],
    ["--where", "floor>0.5", "--sort", "accuracy", "--json"],
]


def fill(arbiter: str, folder: Path, runs: int) -> None:
    (folder / "plan.yaml").write_text(PLAN)
    truth = "".join(f"{row},{row % 3}\n" for row in range(200))
    predictions = "".join(f"{row},{(row + (row % 7 == 0)) % 3}\n" for row in range(200))
    (folder / "truth.csv").write_text("id,target\n" + truth)
    (folder / "predictions.csv").write_text("id,prediction\n" + predictions)
    listed = json.loads(subprocess.check_output([arbiter, "runs", "--json"], cwd=folder))
    for number in range(len(listed["runs"]), runs):
        options = ["--set", f"floor={number / runs}", "--name", f"try-{number}"]
        command = [arbiter, "run", "plan.yaml", *options]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)


def seconds(command: list[str], folder: Path) -> float:
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arbiter", type=Path)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--keep", type=Path, help="a folder in which to keep and reuse the store")
    options = parser.parse_args()
    arbiter = str(options.arbiter.resolve())
    with tempfile.TemporaryDirectory() as name:
        folder = options.keep or Path(name)
        folder.mkdir(parents=True, exist_ok=True)
        fill(arbiter, folder, options.runs)
        print(f"| of {options.runs:,} runs | time |\n|---|--:|")
        for query in QUERIES:
            times = [seconds([arbiter, "runs", *query], folder) for _ in range(options.repeats)]
            print(f"| `{' '.join(['runs', *query])}` | {statistics.median(times):.2f} s |")


if __name__ == "__main__":
    main()
