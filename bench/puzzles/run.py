"""Times the puzzle reader beside python-chess, and prints a Markdown table.

Usage: python3 bench/puzzles/run.py ARBITER PUZZLES.csv.zst [--rows 5000000] [--peer-rows 100000]
The file's rows are repeated under new ids until there are enough. It needs python-chess, the zstd
command, GNU time, an idle machine, and 1 GB in TMPDIR.
"""

import argparse
import csv
import io
import itertools
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import chess

PLAN = """
inputs: { file: puzzles.csv.zst }
stages:
  read: { uses: chess.puzzles, in: { file: inputs.file } }
"""


def lines(path: Path) -> Iterator[str]:
    with subprocess.Popen(["zstd", "-dcq", str(path)], stdout=subprocess.PIPE) as unpacking:
        assert unpacking.stdout
        yield from io.TextIOWrapper(unpacking.stdout, encoding="utf-8", newline="")


def repeat(source: Path, rows: int, target: Path) -> None:
    """Writes `rows` rows. An id gets the number of its round, so that all are distinct."""
    header, *real = itertools.islice(lines(source), rows + 1)
    with subprocess.Popen(["zstd", "-q", "-o", str(target)], stdin=subprocess.PIPE) as packing:
        assert packing.stdin
        packing.stdin.write(header.encode())
        for number, start in enumerate(range(0, rows, len(real))):
            renamed = (row.replace(",", f"-{number},", 1) for row in real[: rows - start])
            packing.stdin.write("".join(renamed).encode())


def peer(path: Path, rows: int) -> float:
    """Seconds a row to parse the CSV, check the position and play the line. Nothing is stored."""
    start, done = time.perf_counter(), 0
    for row in itertools.islice(csv.DictReader(lines(path)), rows):
        board = chess.Board(row["FEN"])
        if not board.is_valid():
            raise ValueError(f"{row['PuzzleId']} is not valid")
        for move in row["Moves"].split():
            board.push_uci(move)
        done += 1
    return (time.perf_counter() - start) / done


def ours(arbiter: Path, folder: Path, cores: int) -> tuple[float, float]:
    """Seconds and peak megabytes of a whole run from an empty store."""
    timed = ["time", "-f", "%M", "-o", "peak", str(arbiter), "run", "plan.yaml", "-j", str(cores)]
    start = time.perf_counter()
    subprocess.run([*timed, "--store", "store"], cwd=folder, check=True, capture_output=True)
    seconds = time.perf_counter() - start
    shutil.rmtree(folder / "store")
    return seconds, int((folder / "peak").read_text()) * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arbiter", type=Path)
    parser.add_argument("puzzles", type=Path)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--peer-rows", type=int, default=100_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, rows = Path(name), options.rows
        (folder / "plan.yaml").write_text(PLAN)
        repeat(options.puzzles, rows, folder / "puzzles.csv.zst")
        theirs = peer(folder / "puzzles.csv.zst", options.peer_rows)
        print("| reader | rows | time | a row | times as fast | peak memory |")
        print("|---|--:|--:|--:|--:|--:|")
        timing = f"{options.peer_rows:,} | {theirs * options.peer_rows:.1f} s"
        print(f"| python-chess {chess.__version__} | {timing} | {theirs * 1e6:.0f} µs | 1 | |")
        for cores, reader in [(2, "Arbiter, two cores"), (1, "Arbiter, one core")]:
            seconds, peak = ours(options.arbiter.resolve(), folder, cores)
            timing = f"{rows:,} | {seconds:.1f} s | {seconds / rows * 1e6:.1f} µs"
            print(f"| {reader} | {timing} | {theirs * rows / seconds:.0f} | {peak:.0f} MB |")


if __name__ == "__main__":
    main()
