"""Random tables of awkward cells, as pandas, polars and Python write them, are read as written."""

import csv
import datetime
import json
import os
import random
import subprocess
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

TABLES = int(os.environ.get("ARBITER_TABLES", "12"))

WORDS = ["owl", "Łódź", "😀", "two words", " lead", "trail ", "a,b", "a;b", "a|b", "a\tb", "a\nb"]
WORDS += ["a\r\nb", '"', '"open', 'close"', '"both"', 'in"side', "back\\", '\\"', "'", "#", "=1+1"]
WORDS += ["{", '{"a": 1}', "[1]", "Total", "$", "NA", "None", "null", "2024-01-31", " ", ""]
NUMERALS = ["7", "7.0", "7.00", "007", "+7", " 7", "1.1", "1.10", "008.45", "1e3", "1000", "1,000"]
NUMERALS += ["100,200", "1,5", "0.1", "0.10000000000000001", "99999999999999999999", "True", "true"]
GAPS = {"", "na", "none", "null", "nan"}


def draw(seed):
    """Columns by name. Each has one type, and None for a gap."""
    rng = random.Random(seed)
    rows = rng.choice([1, 2, 5, 30, 150])
    words, numerals = rng.sample(WORDS, 4), rng.sample(NUMERALS, 2)
    makers = {
        "note": lambda: rng.choice(words),
        "blend": lambda: rng.choice(words) + rng.choice(words + numerals),
        "label": lambda: rng.choice(numerals),
        "count": lambda: rng.randint(-(10 ** rng.randint(0, 14)), 10**6),
        "size, cm": lambda: rng.gauss(0, 1) * 10 ** rng.randint(-9, 9),
        "flag": lambda: rng.random() < 0.5,
    }
    gaps = rng.choice([0, 0.3])
    # A row with no cell at the end of a sheet, or alone on a line, leaves no trace in the file.
    return {
        name: [
            None if row < rows - 1 and rng.random() < gaps else makers[name]()
            for row in range(rows)
        ]
        for name in ["count", *rng.sample(sorted(set(makers) - {"count"}), rng.randint(1, 4))]
    }


def records(table):
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]


def with_csv(**dialect):
    def write(table, path):
        with path.open("w", newline="") as file:
            csv.writer(file, **dialect).writerows([table, *zip(*table.values(), strict=True)])

    return write


def with_pandas(method, **options):
    def write(table, path):
        frame = pd.DataFrame({name: pd.array(cells) for name, cells in table.items()})
        getattr(frame, method)(path, **options)

    return write


def with_polars(method, **options):
    return lambda table, path: getattr(pl.DataFrame(table), method)(path, **options)


def with_json(table, path):
    path.write_text("".join(json.dumps(row) + "\n" for row in records(table)))


# Each writer, with its separator if it writes delimited text.
WRITERS = {
    "python.csv": (with_csv(), ","),
    "python-quoted.csv": (with_csv(quoting=csv.QUOTE_ALL, delimiter=";"), ";"),
    "python.tsv": (with_csv(delimiter="\t"), "\t"),
    "python.jsonl": (with_json, None),
    "pandas.csv": (with_pandas("to_csv"), ","),
    "pandas.tsv.gz": (with_pandas("to_csv", sep="\t", index=False), "\t"),
    "pandas.json": (with_pandas("to_json", orient="records", double_precision=15), None),
    "pandas.parquet": (with_pandas("to_parquet", compression="brotli"), None),
    "pandas.feather": (with_pandas("to_feather"), None),
    "pandas.xlsx": (with_pandas("to_excel", engine="xlsxwriter", index=False), None),
    "polars.csv": (with_polars("write_csv"), ","),
    "polars.psv": (with_polars("write_csv", separator="|"), "|"),
    "polars.json": (with_polars("write_json"), None),
    "polars.jsonl": (with_polars("write_ndjson"), None),
    "polars.parquet": (with_polars("write_parquet"), None),
    "polars.feather": (with_polars("write_ipc", compression="zstd"), None),
    "polars.xlsx": (with_polars("write_excel"), None),
}


def run(folder, inputs, stages, output):
    """A node's output as a table, or else the run's error."""
    (folder / "plan.yaml").write_text(json.dumps({"inputs": inputs, "stages": stages}))
    program = Path(os.environ["ARBITER"]).resolve()
    command = [program, "run", "plan.yaml"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        return done.stdout + done.stderr
    command = [program, "show", "latest", output, "--raw"]
    shown = subprocess.run(command, cwd=folder, capture_output=True, check=True)
    return pq.read_table(pa.BufferReader(shown.stdout))


def read(path, **options):
    stage = {"uses": "table.read", "in": {"file": "inputs.file"}, "with": options}
    return run(path.parent, {"file": path.name}, {"read": stage}, "read.table")


def assert_same(written, got, name):
    """Text may come back as the value that it spells only where the format has no types."""
    untyped, sheet = WRITERS[name][1] is not None, name.endswith("xlsx")
    # These writers round floats.
    tolerance = 1e-14 if sheet or name == "pandas.json" else 0
    seen = {}
    for cell, value in zip(written, got, strict=True):
        if cell is None or isinstance(cell, bool):
            assert value is cell
        elif not isinstance(cell, str):
            assert value == pytest.approx(cell, rel=tolerance, abs=tolerance)
        elif value is None:
            assert (untyped or sheet) and cell.strip().lower() in GAPS
        else:
            assert seen.setdefault(value, cell) == cell, "two cells became one"
            if isinstance(value, str) or not untyped:
                assert value == cell
            else:
                assert str(value).lower() == cell.lower() or value == float(cell.replace(",", "."))


@pytest.mark.parametrize("name", WRITERS)
def test_a_table_is_read_as_written_or_refused_with_a_cure(tmp_path, name):
    (write, separator), refused = WRITERS[name], 0
    for seed in range(TABLES):
        table, path = draw(f"{name} {seed}"), tmp_path / name
        texts = [column for column in table if column in ("note", "blend", "label")]
        if name.endswith("xlsx"):
            # The writers would store these as formulas.
            table |= {it: [cell and cell.lstrip("={") for cell in table[it]] for it in texts}
        write(table, path)
        got = read(path)
        if isinstance(got, str):
            assert "`table.read`" in got, f"seed {seed}: {got}"
            refused += 1
            cure = {"separator": separator, "quotes": "doubled"} if separator else {}
            got = read(path, header_line=1, text=texts, **cure)
            assert not isinstance(got, str), f"seed {seed}: {got}"
        assert got.column_names == list(table), f"seed {seed}"
        for column, cells in table.items():
            values = got[column].to_pylist()
            # Where gaps are written as quotes, a gap and empty text are one.
            if separator:
                values = [None if value == "" else value for value in values]
            assert_same(cells, values, name)
    assert refused <= TABLES / 2


@pytest.mark.parametrize("method", ["to_parquet", "to_feather", "to_csv", "to_excel"])
def test_the_index_of_pandas_is_kept(tmp_path, method):
    frame = pd.DataFrame({"id": range(6), "x": [0.5] * 6})
    path = tmp_path / ("file.xlsx" if method == "to_excel" else "file")
    for indexed, name in [
        (frame.set_index("id"), "id"),
        (frame[2:], "index"),
        (frame.iloc[[4, 0, 3]], "index"),
        (frame.set_axis(list("abcdef")), "index"),
    ]:
        getattr(indexed, method)(path)
        assert read(path)[name].to_pylist() == list(indexed.index)


def test_partitions_and_times_are_what_pandas_wrote(tmp_path):
    times = [datetime.datetime(2024, 2, 29), datetime.datetime(9999, 12, 31, 23, 59, 58)]
    frame = pd.DataFrame({"when": times, "kind": ["a/b", "c d"], "year": [2020, 2021]})
    options = {"partition_cols": ["kind", "year"], "use_deprecated_int96_timestamps": True}
    frame.to_parquet(tmp_path / "parts", **options)
    assert read(tmp_path / "parts").to_pylist() == frame.to_dict("records")
    frame.to_excel(tmp_path / "book.xlsx", engine="openpyxl")
    assert read(tmp_path / "book.xlsx")["when"].to_pylist() == ["2024-02-29", str(times[1])]
    frame.assign(month=pd.period_range("2020-01", periods=2, freq="M")).to_parquet(
        tmp_path / "file"
    )
    assert "`month` holds periods" in read(tmp_path / "file")


@pytest.mark.parametrize("seed", range(TABLES))
def test_a_score_is_the_same_with_and_without_reading_first(tmp_path, seed):
    rng = random.Random(seed)
    labels = rng.sample(["250.0", "250.00", "250.10", "250.1", "008.45", "8.45", "1", "None"], 3)
    for file, column in [("truth", "target"), ("predictions", "prediction")]:
        cells = rng.choices(labels, k=6)
        with_csv()({"id": range(6), column: cells}, tmp_path / file)
    ports = {port: port for port in ["truth", "predictions"]}
    outcomes = []
    for source in ["inputs.{}", "{}.table"]:
        stages = {port: {"uses": "table.read", "in": {"file": f"inputs.{port}"}} for port in ports}
        wired = {port: source.format(port) for port in ports}
        stages["score"] = {"uses": "score.classification", "in": wired}
        metrics = run(tmp_path, ports, stages, "score.metrics")
        outcomes.append(None if isinstance(metrics, str) else metrics.to_pylist())
    assert outcomes[0] == outcomes[1]


def test_a_page_that_fails_its_checksum_is_refused(tmp_path):
    path = tmp_path / "file"
    options = {"compression": "none", "write_statistics": False, "write_page_checksum": True}
    pq.write_table(pa.table({"word": ["heron"]}), path, **options)
    path.write_bytes(path.read_bytes().replace(b"heron", b"baron"))
    assert "checksum" in read(path)
