"""Times commands with tracing and without, and prints a Markdown table.

Usage: python3 bench/tracing/run.py ARBITER [--repeats 5] [--seconds 30]
The Python that runs this needs pandas and scikit-learn, and the machine must be idle.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FOREST = """from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
rows, labels = make_classification(20_000, 30, random_state=1)
RandomForestClassifier({trees}, random_state=1).fit(rows, labels)
"""


def seconds(command: list[str], folder: Path) -> float:
    variables = {**os.environ, "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, env=variables, check=True, capture_output=True)
    return time.perf_counter() - start


def row(name: str, arbiter: str, script: str, repeats: int) -> str:
    """Whole runs of a plan of one node, in turns, after one round that fills every cache."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "job.py").write_text(script)
        commands = [[sys.executable, "job.py"]]
        for trace in [False, True]:
            stage = {"in": {"job.py": "inputs.job"}, "run": "python3 in/job.py", "trace": trace}
            plan = {"inputs": {"job": "job.py"}, "stages": {"job": stage}}
            (folder / f"{trace}.yaml").write_text(json.dumps(plan))
            commands.append([arbiter, "run", f"{trace}.yaml", "--force", f"--store={trace}"])
        # Arbiter gives a command one thread, and the same must go for the job alone.
        os.environ["OMP_NUM_THREADS"] = "1"
        rounds = [[seconds(command, folder) for command in commands] for _ in range(repeats + 1)]
    alone, untraced, traced = (statistics.median(times) for times in zip(*rounds[1:], strict=True))
    times = f"{alone:.2f} s | {untraced:.2f} s | {traced:.2f} s"
    return f"| {name} | {times} | {traced / untraced - 1:+.1%} |"


def trees_for(duration: float) -> int:
    """How many trees take about that long here."""
    few, more = (
        seconds([sys.executable, "-c", FOREST.format(trees=trees)], Path.cwd()) for trees in [1, 21]
    )
    return max(1, round((duration - few) * 20 / (more - few)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arbiter", type=Path)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=30)
    options = parser.parse_args()
    arbiter = str(options.arbiter.resolve())
    print("| job | alone | `trace: false` | traced | tracing adds |\n|---|---|---|---|---|")
    print(row("importing pandas", arbiter, "import pandas", 4 * options.repeats), flush=True)
    forest = FOREST.format(trees=trees_for(options.seconds))
    print(row("a scikit-learn forest", arbiter, forest, options.repeats))


if __name__ == "__main__":
    main()
