"""Fits one model, and writes its probability for each test row.

Its settings come from params.json and, in the refit, from the choice that `select` made.
"""

import csv
import json
import math
import statistics
from collections.abc import Callable
from pathlib import Path

FEATURES = ["yeast", "warmth", "water"]
TARGET = "risen"

Point = list[float]
Model = Callable[[Point], float]


def read(path: str) -> list[dict[str, str]]:
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def neighbours(points: list[Point], labels: list[int], k: int) -> Model:
    def probability(point: Point) -> float:
        nearest = sorted(range(len(points)), key=lambda row: math.dist(points[row], point))[:k]
        return (sum(labels[row] for row in nearest) + 0.5) / (len(nearest) + 1)

    return probability


def logistic(points: list[Point], labels: list[int]) -> Model:
    weights = [0.0] * (len(FEATURES) + 1)

    def probability(point: Point) -> float:
        return 1 / (1 + math.exp(-sum(w * x for w, x in zip(weights, [*point, 1], strict=True))))

    for _ in range(100):
        errors = [label - probability(point) for point, label in zip(points, labels, strict=True)]
        for place, column in enumerate([*zip(*points, strict=True), [1.0] * len(points)]):
            weights[place] += statistics.fmean(e * x for e, x in zip(errors, column, strict=True))
    return probability


def main() -> None:
    settings = json.loads(Path("params.json").read_text(encoding="utf-8"))
    if Path("in/choice.json").exists():
        settings |= json.loads(Path("in/choice.json").read_text(encoding="utf-8"))
    train, test = read("in/train.csv"), read("in/test.csv")
    scales = {
        name: statistics.NormalDist.from_samples(float(row[name]) for row in train)
        for name in FEATURES
    }

    def point(row: dict[str, str]) -> Point:
        return [scale.zscore(float(row[name])) for name, scale in scales.items()]

    points, labels = [point(row) for row in train], [int(row[TARGET]) for row in train]
    if settings["model"] == "neighbours":
        model = neighbours(points, labels, settings["k"])
    else:
        model = logistic(points, labels)
    with open("out/predictions.csv", "w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["id", "probability"])
        table.writerows([row["id"], round(model(point(row)), 6)] for row in test)


if __name__ == "__main__":
    main()
