"""Fits one model, and writes its probability for each test row.

Arbiter starts this in a fresh folder: inputs are in in/, settings and axes are in params.json,
and outputs go to out/.
"""

import csv
import json
from pathlib import Path

from sklearn.ensemble import RandomForestClassifier  # type: ignore[import-untyped]
from sklearn.linear_model import LogisticRegression  # type: ignore[import-untyped]
from sklearn.pipeline import make_pipeline  # type: ignore[import-untyped]
from sklearn.preprocessing import StandardScaler  # type: ignore[import-untyped]

TARGET = "malignant"


def read(path: str) -> list[dict[str, str]]:
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def features(rows: list[dict[str, str]]) -> list[list[float]]:
    return [[float(row[name]) for name in row if name not in ("id", TARGET)] for row in rows]


def main() -> None:
    params = json.loads(Path("params.json").read_text(encoding="utf-8"))
    model = {
        "linear": make_pipeline(StandardScaler(), LogisticRegression()),
        "forest": RandomForestClassifier(random_state=params["seed"]),
    }[params["model"]]
    train, test = read("in/train.csv"), read("in/test.csv")
    model.fit(features(train), [int(row[TARGET]) for row in train])

    probabilities = model.predict_proba(features(test))[:, 1]
    with open("out/predictions.csv", "w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["id", "probability"])
        table.writerows(zip([row["id"] for row in test], probabilities, strict=True))


if __name__ == "__main__":
    main()
