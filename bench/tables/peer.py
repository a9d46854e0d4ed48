"""Draws the benchmark's tables, and is the side of pandas, pyarrow and scikit-learn.

peer.py draw SHAPE SCALE
peer.py WORK FILE...      prints the CPU seconds of the work alone, without start-up and imports
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd  # type: ignore[import-untyped]
from sklearn import metrics, model_selection  # type: ignore[import-untyped]

random = np.random.default_rng(0)


def words(prefix: str, distinct: int, rows: int) -> Any:
    return prefix + pd.Series(random.integers(distinct, size=rows)).astype(str)


def long(rows: int) -> Any:
    """Visits of patients: an id, a group, four measurements, a category and a label."""
    table = {"id": np.arange(rows), "group": words("p", rows // 10, rows)}
    table |= {f"x{index}": random.normal(size=rows).round(6) for index in range(4)}
    return pd.DataFrame(
        table | {"site": words("site ", 20, rows), "target": random.integers(2, size=rows)}
    )


def wide(rows: int, columns: int) -> Any:
    table = pd.DataFrame(random.normal(size=(rows, columns - 1)).round(4)).add_prefix("x")
    return pd.concat([pd.Series(np.arange(rows), name="id"), table], axis=1)


def counts(rows: int) -> Any:
    """Whole numbers that are mostly 0, as in counts of words or genes."""
    table = pd.DataFrame(random.poisson(0.5, size=(rows, 299))).add_prefix("x")
    return pd.concat([pd.Series(np.arange(rows), name="id"), table], axis=1)


def prose(rows: int) -> Any:
    """Quoted sentences with commas, ids that are text, gaps, and a few very large groups."""
    text = words('She said "', 10**9, rows) + words('", and then, later, ', 10**6, rows)
    score = np.where(random.random(rows) < 0.3, np.nan, random.exponential(size=rows))
    ids = [f"{random.integers(1 << 62):016x}" for _ in range(rows)]
    group = np.minimum(random.zipf(1.2, size=rows), 10**9)
    return pd.DataFrame(
        {"id": ids, "group": group, "text": text + " and so on" * 15, "score": score}
    )


def save_scored(shape: str, target: Any, predicted: dict[str, Any]) -> None:
    ids = np.arange(len(target))
    pd.DataFrame({"id": ids, "target": target}).to_parquet(f"{shape}.truth.parquet")
    shuffled = pd.DataFrame({"id": ids} | predicted).sample(frac=1, random_state=0)
    shuffled.to_parquet(f"{shape}.predictions.parquet", index=False)


def draw(shape: str, scale: float) -> None:
    rows = int(1_000_000 * scale)
    if shape == "numbers":
        target = random.normal(size=rows)
        save_scored(shape, target, {"prediction": target + random.normal(size=rows)})
    elif shape == "binary":
        chance = random.beta(1, 3, size=rows)
        save_scored(shape, (random.random(rows) < chance).astype(int), {"probability": chance})
    elif shape == "classes":
        chances = random.dirichlet(np.full(30, 0.2), size=rows // 10)
        drawn = (chances.cumsum(axis=1) < random.random((rows // 10, 1))).sum(axis=1)
        names = np.array([f"c{index:02}" for index in range(30)])
        columns = {f"probability_{name}": chances[:, at] for at, name in enumerate(names)}
        save_scored(shape, names[drawn], columns)
    else:
        tables: dict[str, Callable[[], Any]] = {
            "long": lambda: long(rows),
            "prose": lambda: prose(rows // 5),
            "counts": lambda: counts(rows // 50),
            "wide": lambda: wide(rows // 1000, 1_000),
            "widest": lambda: wide(rows // 1000, 10_000),
        }
        table = tables[shape]()
        if shape in ("long", "prose", "counts"):
            table.to_csv(f"{shape}.csv", index=False)
        cut = len(table) * 4 // 5
        for name, part in [("all", table), ("train", table[:cut]), ("test", table[cut:])]:
            part.to_parquet(f"{shape}.{name}.parquet", index=False)


def save(table: Any, name: str) -> None:
    table.to_parquet(f"peer.{name}.parquet", index=False, compression="zstd")


def read(file: str) -> None:
    save(pd.read_csv(file, engine="pyarrow"), "table")


def split(file: str) -> None:
    table = pd.read_parquet(file)
    grouped = "group" in table
    kind = model_selection.GroupShuffleSplit if grouped else model_selection.ShuffleSplit
    groups = pd.factorize(table["group"])[0] if grouped else None
    parts = next(kind(n_splits=1, test_size=0.2, random_state=0).split(table, groups=groups))
    for name, rows in zip(["train", "test"], parts, strict=True):
        save(table.iloc[np.sort(rows)], name)


def leakage(train_file: str, test_file: str) -> None:
    train, test = pd.read_parquet(train_file), pd.read_parquet(test_file)
    seen, asked = (
        pd.util.hash_pandas_object(it.drop(columns="id"), index=False) for it in (train, test)
    )
    assert not (asked.isin(seen) | test["id"].isin(train["id"])).any()


def joined(truth: str, predictions: str) -> Any:
    return pd.read_parquet(truth).merge(pd.read_parquet(predictions), on="id", validate="1:1")


def regression(truth: str, predictions: str) -> None:
    table = joined(truth, predictions)
    for metric in [
        metrics.mean_absolute_error,
        metrics.mean_squared_error,
        metrics.median_absolute_error,
        metrics.max_error,
        metrics.r2_score,
    ]:
        metric(table["target"], table["prediction"])


def classification(truth: str, predictions: str) -> None:
    table = joined(truth, predictions)
    target = pd.factorize(table["target"], sort=True)[0]
    chances = table.filter(like="probability").to_numpy().squeeze()
    is_binary = chances.ndim == 1
    predicted = (chances >= 0.5).astype(int) if is_binary else chances.argmax(axis=1)
    for metric in [
        metrics.accuracy_score,
        metrics.balanced_accuracy_score,
        metrics.matthews_corrcoef,
        metrics.precision_recall_fscore_support,
    ]:
        metric(target, predicted)
    metrics.roc_auc_score(target, chances, multi_class="ovr")
    for metric in [metrics.average_precision_score, metrics.log_loss, metrics.brier_score_loss]:
        metric(target, chances)


if __name__ == "__main__":
    if sys.argv[1] == "draw":
        draw(sys.argv[2], float(sys.argv[3]))
    else:
        works: list[Callable[..., None]] = [read, split, leakage, regression, classification]
        # pandas imports much of pyarrow on first use.
        save(long(10), "first")
        pd.read_parquet("peer.first.parquet")
        start = time.process_time()
        {work.__name__: work for work in works}[sys.argv[1]](*sys.argv[2:])
        print(time.process_time() - start)
