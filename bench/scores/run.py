"""Times `score.ranking` beside pytrec_eval, and `score.custom`, and prints two Markdown tables.

Run it with a Python that has pytrec-eval-terrier. Arbiter's time is the CPU time of a whole run from
an empty store. The peer's is that of reading and scoring, without Python's start-up and imports.
"""

import argparse
import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

PEER = [sys.executable, str(Path(__file__).resolve().with_name("peer.py"))]
SCRIPTS = {
    "an absolute error": """
        fn score(truth, prediction) { #{ error: abs(truth.target - prediction.prediction) } }""",
    "a regular expression, a logarithm and a ratio": r"""
        fn score(truth, prediction) {
            let said = parse_int(prediction.text.regex_find_all(`-?\d+`).pop());
            #{ right: said == truth.target, error: abs(said - truth.target), size: ln(1 + truth.target) }
        }
        fn finish(means) { #{ relative: means.error / means.size } }""",
}


def measure(command: list[str], folder: Path) -> tuple[float, float, str]:
    """CPU seconds, peak megabytes and the output."""
    with subprocess.Popen(
        command, cwd=folder, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"failed: {' '.join(command)}\n{output}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, output


def typical(rounds: list[tuple[float, float]]) -> tuple[float, str]:
    seconds = statistics.median(it[0] for it in rounds)
    return seconds, f"{seconds:.2f} s | {max(it[1] for it in rounds):,.0f} MB"


def score(arbiter: str, folder: Path, kind: str, files: dict[str, str]) -> tuple[float, float]:
    settings = {"k": 10} if kind == "score.ranking" else {}
    stage = {"uses": kind, "in": {port: f"inputs.{port}" for port in files}, "with": settings}
    (folder / "plan.yaml").write_text(json.dumps({"inputs": files, "stages": {"score": stage}}))
    shutil.rmtree(folder / ".arbiter", ignore_errors=True)
    return measure([arbiter, "run", "plan.yaml"], folder)[:2]


def rankings(arbiter: str, folder: Path, rounds: int) -> None:
    print("| a run of | Arbiter | its peak | pytrec_eval | its peak | times as fast |")
    print("|---|--:|--:|--:|--:|--:|")
    for queries, depth in [(1_000, 1_000), (10_000, 100), (100_000, 10)]:
        measure([*PEER, "ranking", str(queries), str(depth)], folder)
        files, ours, theirs = {"truth": "qrels.txt", "predictions": "run.txt"}, [], []
        for _ in range(rounds):
            ours.append(score(arbiter, folder, "score.ranking", files))
            _, megabytes, output = measure(PEER, folder)
            ndcg, seconds = map(float, output.split())
            theirs.append((seconds, megabytes))
        measure([arbiter, "run", "plan.yaml", "--out=bundle", "--overwrite"], folder)
        metrics = json.loads((folder / "bundle/summary.json").read_text())["metrics"]
        assert any(it["name"] == "ndcg@10" and math.isclose(it["value"], ndcg) for it in metrics)
        (our_time, our_cells), (their_time, their_cells) = typical(ours), typical(theirs)
        label, ratio = f"{queries:,} queries by {depth:,}", their_time / our_time
        print(f"| {label} | {our_cells} | {their_cells} | {ratio:.1f} |", flush=True)


def scripts(arbiter: str, folder: Path, rounds: int) -> None:
    print("| script | rows | time | peak |\n|---|--:|--:|--:|")
    files = {"truth": "truth.csv", "predictions": "predictions.csv", "script": "metric.rhai"}
    for rows in [250_000, 1_000_000]:
        measure([*PEER, "rows", str(rows)], folder)
        for label, script in SCRIPTS.items():
            (folder / "metric.rhai").write_text(script)
            costs = [score(arbiter, folder, "score.custom", files) for _ in range(rounds)]
            print(f"| {label} | {rows:,} | {typical(costs)[1]} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arbiter", type=Path, help="the program, built for release")
    parser.add_argument("--rounds", type=int, default=3, help="the median time counts")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for table in [rankings, scripts]:
            table(str(options.arbiter.resolve()), Path(folder), options.rounds)
            print()


if __name__ == "__main__":
    main()
