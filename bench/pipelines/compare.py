"""Runs Arbiter, ninja, Snakemake and DVC on the same work, and prints Markdown tables.

Every result is checked before its time counts.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from graphs import Graph
from timing import Measured, measure, median

READERS = """inputs: {{ data: data }}
stages:
  read:
    matrix: {{ n: {numbers} }}
    in: {{ data: inputs.data }}
    run: {command} > out/o
    out: [o]
"""
SMALL_FILES = 50_000

Rows = Iterator[list[object]]


def times(ours: Measured, other: Measured, name: str) -> str:
    return f"{ours.seconds / other.seconds:.2g} times {name}"


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.scratch = scratch
        self.repeats: int = options.repeats
        self.limit: float = options.limit
        self.arbiter = str(options.arbiter.resolve())
        self.run = [self.arbiter, "run", "plan.yaml", "-j", str(options.jobs)]
        self.ninja = ["ninja", "-j", str(options.jobs)]
        self.snakemake = [str(options.peers / "snakemake"), "--cores", str(options.jobs), "--quiet"]
        self.dvc = str(options.peers / "dvc")

    def project(self, graph: Graph) -> Path:
        """A fresh folder that holds the graph for every tool, on a disk with nothing to write."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        graph.write(folder)
        os.sync()
        return folder

    def dvc_project(self, folder: Path) -> Path:
        measure([self.dvc, "init", "--no-scm"], folder)
        measure([self.dvc, "config", "core.check_update", "false"], folder)
        measure([self.dvc, "config", "core.site_cache_dir", str(self.scratch / "dvc")], folder)
        return folder

    def output(self, folder: Path, name: str) -> str:
        show = [self.arbiter, "show", name, "--raw", "--store", ".arbiter"]
        return subprocess.check_output(show, cwd=folder, text=True)

    def again(self, command: list[str], folder: Path, repeats: int) -> Measured:
        """The time of a command with nothing to do, after one call that fills its caches."""
        measure(command, folder)
        return median([measure(command, folder) for _ in range(repeats)])

    def cold_and_idle(self, command: list[str], graph: Graph, repeats: int) -> list[Measured]:
        cold = []
        for _ in range(repeats):
            folder = self.project(graph)
            cold.append(measure(command, folder))
            if command == self.run:
                assert self.output(folder, graph.last_output()) == graph.expected(graph.width - 1)
            else:
                graph.check_files(folder)
        return [median(cold), self.again(command, folder, 3 * repeats)]

    def dvc_cold_and_idle(self, graph: Graph) -> list[object]:
        cold = measure([self.dvc, "repro"], self.dvc_project(self.project(graph)), self.limit)
        # DVC's cold run may be cut short, so it is given ninja's files to commit instead.
        folder = self.dvc_project(self.project(graph))
        measure(self.ninja, folder)
        committed = measure([self.dvc, "commit", "--force"], folder, 3 * self.limit)
        return [cold, measure([self.dvc, "repro"], folder) if committed.finished else "not reached"]

    def graphs(self, with_slow_peers: bool = True) -> Rows:
        yield ["work", "Arbiter", "ninja", "Snakemake", "DVC", "Arbiter's time"]
        for name, graph in [("a matrix", Graph(1000)), ("chains", Graph(1000, chains=True))]:
            ours = self.cold_and_idle(self.run, graph, self.repeats)
            ninja = self.cold_and_idle(self.ninja, graph, self.repeats)
            snakemake = self.cold_and_idle(self.snakemake, graph, 1) if with_slow_peers else []
            has_dvc = with_slow_peers and not graph.chains
            dvc = self.dvc_cold_and_idle(graph) if has_dvc else ["", ""]
            for at, state in enumerate(["cold", "nothing to do"]):
                ratios = [times(ours[at], ninja[at], "ninja's")]
                if snakemake:
                    ratios.append(
                        f"1/{snakemake[at].seconds / ours[at].seconds:.0f} of Snakemake's"
                    )
                peers = [ninja[at], snakemake[at] if snakemake else "", dvc[at]]
                yield [f"{name} of 1,000, {state}", ours[at], *peers, "; ".join(ratios)]

    def growth(self) -> Rows:
        yield ["work", "Arbiter", "beside 1,000 plain nodes"]
        plain = self.cold_and_idle(self.run, Graph(1000), 1)
        large = self.cold_and_idle(self.run, Graph(10_000), 1)
        for at, state in enumerate(["cold", "nothing to do"]):
            yield [f"10,000 nodes, {state}", large[at], times(large[at], plain[at], "the time")]
        python = self.cold_and_idle(self.run, Graph(1000, in_python=True), 1)[1]
        yield ["1,000 Python nodes, nothing to do", python, times(python, plain[1], "the time")]

    def first_seen(self, folder: Path, readers: int, command: str, expected: int) -> Measured:
        shutil.rmtree(folder / ".arbiter", ignore_errors=True)
        plan = READERS.format(numbers=list(range(readers)), command=command)
        (folder / "plan.yaml").write_text(plan)
        os.sync()
        measured = measure(self.run, folder)
        assert int(self.output(folder, f"read[n={readers - 1}].o")) == expected
        return measured

    def inputs(self) -> Rows:
        yield ["work", "Arbiter", "peer", "Arbiter's time"]
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        with (folder / "data").open("wb") as file:
            for _ in range(1024):
                file.write(os.urandom(1 << 20))
        ours, theirs = [], []
        for _ in range(self.repeats):
            for made in (folder / ".dvc", self.scratch / "dvc"):
                shutil.rmtree(made, ignore_errors=True)
            (folder / "data.dvc").unlink(missing_ok=True)
            self.dvc_project(folder)
            os.sync()
            theirs.append(measure([self.dvc, "add", "data"], folder))
            ours.append(self.first_seen(folder, 1, "wc -c < in/data", 1 << 30))
        first, add = median(ours), median(theirs)
        yield ["a 1 GiB input, first seen", first, f"`dvc add`: {add}", times(first, add, "DVC's")]
        idle = self.again(self.run, folder, 3 * self.repeats)
        status = self.again([self.dvc, "status"], folder, self.repeats)
        yield ["the same, unchanged", idle, f"`dvc status`: {status}", times(idle, status, "DVC's")]
        ten = self.first_seen(folder, 10, "cat in/data | wc -c", 1 << 30)
        yield ["ten nodes read it", f"{ten}; {ten.written / 2**30:.2f} GiB written", "", ""]
        shutil.rmtree(folder)

    def small_files(self) -> Rows:
        yield ["work", "Arbiter", "peer", "Arbiter's time"]
        ours, theirs = [], []
        source = Path(tempfile.mkdtemp(dir=self.scratch))
        for number in range(SMALL_FILES):
            (source / str(number % 100)).mkdir(exist_ok=True)
            (source / f"{number % 100}/{number}").write_bytes(os.urandom(1000 + number % 3000))
        for _ in range(self.repeats):
            folder = Path(tempfile.mkdtemp(dir=self.scratch))
            (folder / "data").symlink_to(source)
            os.sync()
            theirs.append(measure(["sh", "-c", "cp -r data/. copy && sync"], folder))
            ours.append(self.first_seen(folder, 1, "find in/data -type f | wc -l", SMALL_FILES))
        first, copy = median(ours), median(theirs)
        peer = f"`cp -r` and `sync`: {copy}"
        yield ["50,000 small files, first seen", first, peer, times(first, copy, "the peer's")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arbiter", type=Path, required=True, help="the binary")
    parser.add_argument("--peers", type=Path, required=True, help="the folder of dvc and snakemake")
    parser.add_argument("--scratch", type=Path, help="a folder on the disk to measure")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--limit", type=float, default=20, help="seconds for DVC's cold run")
    parser.add_argument("--only", choices=["graphs", "ninja", "growth", "inputs", "small-files"])
    options = parser.parse_args()
    options.peers = options.peers.resolve()
    with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
        bench = Bench(options, Path(scratch).resolve())
        for program in (bench.arbiter, "ninja", bench.snakemake[0], bench.dvc):
            said = subprocess.check_output([program, "--version"], text=True)
            print(Path(program).name, said.splitlines()[0].split()[-1])
        parts = {"graphs": bench.graphs(), "growth": bench.growth(), "inputs": bench.inputs()}
        parts["small-files"] = bench.small_files()
        chosen = parts | {"ninja": bench.graphs(with_slow_peers=False)}
        for rows in [chosen[options.only]] if options.only else parts.values():
            header = next(rows)
            print("\n| " + " | ".join(map(str, header)) + " |\n" + "|---" * len(header) + "|")
            for row in rows:
                print("| " + " | ".join(map(str, row)) + " |", flush=True)


if __name__ == "__main__":
    main()
