"""Draws the benchmark's synthetic tables, and is scikit-learn's side of it.

peer.py draw TRAIN_ROWS TEST_ROWS COLUMNS
peer.py fit HIDDEN BATCH EPOCHS
"""

import json
import sys
import time
import warnings

import numpy as np
import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.parquet as pq  # type: ignore[import-untyped]
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning  # type: ignore[import-untyped]
from sklearn.neural_network import MLPClassifier  # type: ignore[import-untyped]
from sklearn.preprocessing import StandardScaler  # type: ignore[import-untyped]
from threadpoolctl import threadpool_info  # type: ignore[import-untyped]


def draw(train_rows: int, test_rows: int, columns: int) -> None:
    """Single precision, in which scikit-learn is fastest. A random network gives the classes."""
    random = np.random.default_rng(0)
    first, second = random.normal(size=(columns, 16)) / columns**0.5, random.normal(size=16)
    for name, rows in [("train", train_rows), ("test", test_rows)]:
        values = random.standard_normal((columns, rows), dtype=np.float32)
        score = np.tanh(2 * values.T @ first) @ second + random.normal(scale=0.3, size=rows)
        table = {"id": np.arange(rows), "target": (score > 0).astype(np.int64)}
        table |= {f"x{index}": column for index, column in enumerate(values)}
        pq.write_table(
            pa.table(table), f"{name}.parquet", row_group_size=1 << 16, use_dictionary=False
        )


def read(name: str) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    table = pq.read_table(f"{name}.parquet")
    columns = [column.to_numpy() for column in table.drop_columns(["id", "target"]).columns]
    return np.stack(columns, axis=1), table["target"].to_numpy()


def fit(hidden: int, batch: int, epochs: int) -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    (inputs, targets), scaler = read("train"), StandardScaler(copy=False)
    inputs = scaler.fit_transform(inputs)
    model = MLPClassifier(
        (hidden,), batch_size=batch, max_iter=epochs, n_iter_no_change=epochs, random_state=0
    )
    start = time.perf_counter()
    model.fit(inputs, targets)
    seconds = time.perf_counter() - start
    assert model.n_iter_ == epochs and model.coefs_[0].dtype == np.float32
    inputs, targets = read("test")
    blas = next(pool for pool in threadpool_info() if pool["user_api"] == "blas")
    report = {
        "fit_seconds": seconds,
        "accuracy": model.score(scaler.transform(inputs), targets),
        "blas": f"{blas['internal_api']} {blas['version']} ({blas.get('architecture')})",
    }
    print(json.dumps(report))


if __name__ == "__main__":
    {"draw": draw, "fit": fit}[sys.argv[1]](*map(int, sys.argv[2:]))
