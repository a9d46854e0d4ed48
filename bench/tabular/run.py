"""Times a whole run of `model.mlp` and `train` against scikit-learn, and prints a Markdown table.

Run it with a Python that has scikit-learn and pyarrow, on an idle machine. Each measurement is a
process of its own, and the two sides take turns on the same Parquet file.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

COLUMNS = 50
TEST_ROWS = 20_000

PLAN = """\
inputs: {{ train: train.parquet, test: test.parquet }}
stages:
  net:
    uses: model.mlp
    in: {{ table: inputs.train }}
    with: {{ target: target, task: classification, hidden: [{hidden}] }}
  fit:
    uses: train
    in: {{ model: net.checkpoint, data: inputs.train }}
    with: {{ epochs: {epochs}, batch: {batch} }}
  predict:
    uses: predict
    in: {{ model: fit.checkpoint, data: inputs.test }}
  score:
    uses: score.classification
    in: {{ truth: inputs.test, predictions: predict.predictions }}
    with: {{ bootstrap: {{ resamples: 0 }} }}
"""


@dataclass
class Measurement:
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str


def measure(command: list[object], folder: Path) -> Measurement:
    words, start = [str(word) for word in command], time.perf_counter()
    # These would tie OpenBLAS to the kernels of an older processor.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    with subprocess.Popen(
        words, cwd=folder, env=environment, text=True, stdout=subprocess.PIPE
    ) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"failed: {' '.join(words)}")
    seconds, cpu_seconds = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    return Measurement(seconds, cpu_seconds, usage.ru_maxrss * 1024 / 1e6, output)


def table_row(label: str, runs: list[Measurement], accuracy: float) -> str:
    seconds = statistics.median(run.seconds for run in runs)
    cpu_seconds = statistics.median(run.cpu_seconds for run in runs)
    peak = max(run.megabytes for run in runs)
    return f"| {label} | {seconds:.1f} s | {cpu_seconds:.1f} s | {peak:.0f} MB | {accuracy:.1%} |"


def spread(ratios: list[float]) -> str:
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arbiter", type=Path, help="the program, built for release")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--hidden", type=int, default=100, help="by default scikit-learn's")
    parser.add_argument("--batch", type=int, default=200, help="by default scikit-learn's")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    arbiter = options.arbiter.resolve()
    peer = [sys.executable, Path(__file__).resolve().with_name("peer.py")]
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        measure([*peer, "draw", options.rows, TEST_ROWS, COLUMNS], folder)
        (folder / "plan.yaml").write_text(PLAN.format(**vars(options)))
        for _ in range(options.rounds):
            shutil.rmtree(folder / "store", ignore_errors=True)
            run = [arbiter, "run", "plan.yaml", "--store", "store", "--json"]
            ours.append(measure(run, folder))
            fit = [*peer, "fit", options.hidden, options.batch, options.epochs]
            theirs.append(measure(fit, folder))
        summary = Path(json.loads(ours[-1].output)["report"]).with_name("summary.json")
        metrics = json.loads((folder / summary).read_text())["metrics"]

    accuracy = next(row["value"] for row in metrics if row["name"] == "accuracy")
    reports = [json.loads(run.output) for run in theirs]
    print(
        f"{options.rows:,} rows by {COLUMNS} columns, {options.hidden} hidden units, batch "
        f"{options.batch}, {options.epochs} epochs; scikit-learn {version('scikit-learn')} on "
        f"{reports[0]['blas']}. Medians of {options.rounds} rounds.\n"
    )
    print("| whole process | time | CPU time | peak memory | test accuracy |")
    print("|---|--:|--:|--:|--:|")
    print(table_row("Arbiter", ours, accuracy))
    print(table_row("scikit-learn", theirs, reports[-1]["accuracy"]))
    whole = [peer.seconds / own.seconds for own, peer in zip(ours, theirs, strict=True)]
    alone = [peer["fit_seconds"] / own.seconds for own, peer in zip(ours, reports, strict=True)]
    print(f"\nArbiter's whole run is {spread(whole)} times as fast as scikit-learn's,")
    print(f"and {spread(alone)} times as fast as `MLPClassifier.fit` alone.")


if __name__ == "__main__":
    main()
