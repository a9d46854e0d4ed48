"""Fits a line by stochastic gradient descent, and saves a checkpoint after every epoch."""

import json
import os
import random
from pathlib import Path

CHECKPOINT = Path(os.environ["ARBITER_STATE"]) / "checkpoint.json"
ROWS = 300_000
RATE = 1e-5


def train_epoch(slope: float, bias: float, draws: random.Random) -> tuple[float, float]:
    for _ in range(ROWS):
        x = draws.uniform(-1, 1)
        error = slope * x + bias - (3 * x - 2 + draws.gauss(0, 0.1))
        slope, bias = slope - RATE * error * x, bias - RATE * error
    return slope, bias


def main() -> None:
    done, slope, bias = json.loads(CHECKPOINT.read_text()) if CHECKPOINT.exists() else (0, 0.0, 0.0)
    for epoch in range(done + 1, int(os.environ["epochs"]) + 1):
        # Each epoch has a seed of its own, so a resumed run draws what an unbroken one would.
        slope, bias = train_epoch(slope, bias, random.Random(f"{os.environ['seed']}/{epoch}"))
        # A rename replaces the checkpoint whole, wherever the script is killed.
        partial = CHECKPOINT.with_suffix(".partial")
        partial.write_text(json.dumps([epoch, slope, bias]))
        partial.replace(CHECKPOINT)
        print(f"epoch {epoch}: y = {slope:.4f} x {bias:+.4f}")
    Path("out/model.json").write_text(json.dumps({"slope": slope, "bias": bias}))


if __name__ == "__main__":
    main()
