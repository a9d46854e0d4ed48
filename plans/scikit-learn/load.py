"""Writes scikit-learn's copy of the breast cancer data as a table with an id in each row."""

import csv

from sklearn.datasets import load_breast_cancer  # type: ignore[import-untyped]


def main() -> None:
    data = load_breast_cancer()
    with open("out/tumours.csv", "w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["id", *data.feature_names, "malignant"])
        for number, (features, target) in enumerate(zip(data.data, data.target, strict=True)):
            table.writerow([number, *features, int(data.target_names[target] == "malignant")])


if __name__ == "__main__":
    main()
