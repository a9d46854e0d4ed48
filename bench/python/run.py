"""Times each call of the Python package on a project and on one ten times larger.

Usage: python bench/python/run.py [--repeats 5], with a Python that has the wheel installed.
It prints a Markdown table of the median CPU time of Python and the program together.
"""

import argparse
import contextlib
import os
import random
import resource
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

import arbiter

PLAN = """
params: { seeds: [1] }
inputs: { data: data.csv }
stages:
  data: { uses: table.read, in: { file: inputs.data } }
  sample:
    uses: table.sample
    matrix: { seed: "${seeds}" }
    in: { table: data.table }
    with: { rows: 100, seed: "${seed}" }
  test_csv: { uses: table.csv, in: { table: sample.table }, with: { without: [y] } }
  fit:
    in: { rows: test_csv.file }
    trace: false
    run: |
      sed 1s/x/prediction/ in/rows > out/predictions.csv
      { echo step,loss; seq 200 | sed 's/.*/&,0.&1/'; } > out/log.csv
    out: [predictions.csv, log.csv]
  score:
    uses: score.regression
    in: { truth: sample.table, predictions: fit.predictions.csv }
    with: { target: y }
"""


def cpu_seconds() -> float:
    usages = map(resource.getrusage, [resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN])
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def milliseconds(call: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = cpu_seconds()
        call()
        times.append(cpu_seconds() - start)
    return 1000 * statistics.median(times)


def measure(scale: int, repeats: int) -> dict[str, float]:
    """A project with 10 seeds, 20,000 rows and 3 runs, each times `scale`."""
    draw = random.Random(1).random
    rows = (f"{row},{draw()},{draw()}\n" for row in range(20_000 * scale))
    Path("data.csv").write_text("id,x,y\n" + "".join(rows))
    Path("plan.yaml").write_text(PLAN)

    def run(seeds: int = 10 * scale, out: str | None = None) -> arbiter.Run:
        return arbiter.run("plan.yaml", params={"seeds": [*range(seeds)]}, out=out, progress=False)

    run(out="study.zip")
    for seeds in range(1, 3 * scale):
        run(seeds)
    opened = arbiter.open("study.zip")
    opened.table("data.table")
    calls: dict[str, Callable[[], object]] = {
        "`arbiter.run`, all cached": run,
        "`arbiter.runs`, with a metric": lambda: arbiter.runs(metrics="mae"),
        "`arbiter.open`, a stored run": arbiter.open,
        "the same, and `.metrics`": lambda: arbiter.open().metrics,
        "`arbiter.open`, an archive": lambda: arbiter.open("study.zip"),
        "the archive, and `.metrics`": lambda: arbiter.open("study.zip").metrics,
        "`.table`, the data as Parquet": lambda: opened.table("data.table"),
        "`.table`, the data as CSV": lambda: opened.table("inputs.data"),
        "`.table`, every seed's metrics": lambda: opened.table("score.metrics"),
        "`.curves`": opened.curves,
        "`.file`, one log": lambda: opened.file("fit[seed=1].log.csv"),
        "`.audit`": opened.audit,
    }
    return {name: milliseconds(call, repeats) for name, call in calls.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    repeats = parser.parse_args().repeats
    os.environ.pop("ARBITER_STORE", None)
    columns = []
    for scale in [1, 10]:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            columns.append(measure(scale, repeats))
    print("| call | small | ten times larger |\n|---|---|---|")
    for name, small in columns[0].items():
        print(f"| {name} | {small:.0f} ms | {columns[1][name]:.0f} ms |")


if __name__ == "__main__":
    main()
