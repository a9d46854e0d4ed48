"""Times a spot check and a whole replay beside the training that they check, and prints Markdown.

Usage: python3 bench/training/segments.py ARBITER [--steps 1600] [--rounds 3]
"""

import argparse
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

PUZZLES = Path(__file__).resolve().parents[2] / "cli/tests/golden/cases/puzzles.csv"
# The denoiser of plans/diffusion.yaml. A step's time does not depend on which rows it has.
PLAN = """
params: { steps: 1 }
inputs: { puzzles: puzzles.csv }
stages:
  read: { uses: chess.puzzles, in: { file: inputs.puzzles } }
  positions: { uses: diffusion.tokens, in: { puzzles: read.puzzles }, with: { held_out: 0 } }
  net: { uses: model.denoiser }
  fit:
    uses: train
    in: { model: net.checkpoint, data: positions.train }
    with: { steps: "${steps}", batch: 64, optimizer: adamw, clip: 1, segments: 16 }
"""
TASKS = {
    "the training": ["run", "plan.yaml", "--store", "store", "--set"],
    "`--spot 1`": ["audit", "bundle", "--level", "replay", "--spot", "1"],
    "a whole replay": ["audit", "bundle", "--level", "replay"],
}


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def one_round(arbiter: Path, steps: int) -> list[tuple[float, float]]:
    """Each task's seconds on the clock, and on the processors."""
    with tempfile.TemporaryDirectory() as name:

        def measure(*words: str) -> tuple[float, float]:
            start, used = time.perf_counter(), processor_seconds()
            subprocess.run([arbiter, *words], cwd=name, check=True, capture_output=True)
            return time.perf_counter() - start, processor_seconds() - used

        Path(name, "plan.yaml").write_text(PLAN)
        Path(name, "puzzles.csv").write_bytes(PUZZLES.read_bytes())
        run, *audits = TASKS.values()
        # After this, all but the training is a cache hit.
        measure(*run, "steps=1")
        training = measure(*run, f"steps={steps}")
        measure("export", "--store", "store", "--out", "bundle")
        return [training, *(measure(*audit) for audit in audits)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arbiter", type=Path)
    parser.add_argument("--steps", type=int, default=1600)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    rounds = [one_round(options.arbiter.resolve(), options.steps) for _ in range(options.rounds)]
    medians = [
        [statistics.median(times) for times in zip(*runs, strict=True)]
        for runs in zip(*rounds, strict=True)
    ]
    print("| work | time | of the training's | processor time | of the training's |")
    print("|---|--:|--:|--:|--:|")
    for task, times in zip(TASKS, medians, strict=True):
        pairs = zip(times, medians[0], strict=True)
        print(f"| {task} | {' | '.join(f'{it:.2f} s | {it / whole:.1%}' for it, whole in pairs)} |")


if __name__ == "__main__":
    main()
