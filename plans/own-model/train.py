"""Fits a logistic regression by stochastic gradient descent, with the standard library alone.

Arbiter starts this in a fresh folder: inputs are in in/, settings and axes are in params.json,
and outputs go to out/.
"""

import csv
import json
import math
import random
from pathlib import Path


def read(path: str) -> list[dict[str, str]]:
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write(path: str, header: list[str], rows: list[tuple[object, float]]) -> None:
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def features(row: dict[str, str], setting: str) -> list[float]:
    x, y = float(row["heat"]), float(row["pressure"])
    return {"linear": [1, x, y], "quadratic": [1, x, y, x * x, x * y, y * y]}[setting]


def probability(weights: list[float], inputs: list[float]) -> float:
    score = math.fsum(weight * value for weight, value in zip(weights, inputs, strict=True))
    return 1 / (1 + math.exp(-max(-30, min(30, score))))


def main() -> None:
    params = json.loads(Path("params.json").read_text(encoding="utf-8"))
    setting, draws = params["features"], random.Random(params["seed"])
    examples = [(features(row, setting), int(row["defect"])) for row in read("in/train.csv")]
    weights = [draws.gauss(0, 1) for _ in examples[0][0]]

    log: list[tuple[object, float]] = []
    for epoch in range(1, params["epochs"] + 1):
        draws.shuffle(examples)
        loss = 0.0
        for inputs, label in examples:
            guess = probability(weights, inputs)
            loss -= math.log(guess if label else 1 - guess)
            for index, value in enumerate(inputs):
                weights[index] -= params["rate"] * (guess - label) * value
        log.append((epoch, loss / len(examples)))
    write("out/log.csv", ["epoch", "loss"], log)

    test = read("in/test.csv")
    write(
        "out/predictions.csv",
        ["id", "probability"],
        [(row["id"], probability(weights, features(row, setting))) for row in test],
    )


if __name__ == "__main__":
    main()
