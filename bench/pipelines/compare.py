"""Runs Arbiter, Snakemake and DVC on the same graphs, and prints a Markdown table.

The graph has two layers of equal size. Each node of the first appends its number to a shared input,
and each node of the second copies one of those. Every result is checked before its time counts.
"""

import argparse
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

PLAN = """inputs: {{ seed: seed.txt }}
stages:
  first:
    matrix: {{ n: {numbers} }}
    in: {{ seed: inputs.seed }}
    run: cat in/seed > out/o; echo $n >> out/o
    out: [o]
  second:
    in: {{ i: first.o }}
    run: cat in/i > out/o
    out: [o]
"""

SNAKEFILE = """rule all:
    input: expand("second/{{n}}", n=range({pairs}))
rule first:
    input: "seed.txt"
    output: "first/{{n}}"
    shell: "cat {{input}} > {{output}}; echo {{wildcards.n}} >> {{output}}"
rule second:
    input: "first/{{n}}"
    output: "second/{{n}}"
    shell: "cat {{input}} > {{output}}"
"""

DVC_YAML = """stages:
  first:
    foreach: {numbers}
    do:
      cmd: cat seed.txt > first/${{item}}; echo ${{item}} >> first/${{item}}
      deps: [seed.txt]
      outs: ["first/${{item}}"]
  second:
    foreach: {numbers}
    do:
      cmd: cat first/${{item}} > second/${{item}}
      deps: ["first/${{item}}"]
      outs: ["second/${{item}}"]
"""

SHELL_LOOP = """for n in $(seq 0 {last}); do
  sh -c "cat seed.txt > first/$n; echo $n >> first/$n"; sh -c "cat first/$n > second/$n"
done"""

LARGE_INPUT_PLAN = """inputs: { large: large.bin }
stages:
  size: { in: { large: inputs.large }, run: wc -c < in/large > out/o, out: [o] }
"""


@dataclass(frozen=True)
class Measured:
    seconds: float
    megabytes: float
    finished: bool = True

    def __str__(self) -> str:
        if not self.finished:
            return f"over {self.seconds:.0f} s"
        time = f"{self.seconds * 1000:.0f} ms" if self.seconds < 1 else f"{self.seconds:.2f} s"
        return f"{time}, {self.megabytes:.0f} MB"


def measure(command: list[str], folder: Path, limit: float = 3600) -> Measured:
    """Times a command, and takes from GNU time the peak memory of its largest process."""
    memory, log = folder.parent / "memory", folder.parent / "log"
    environment = os.environ | {"DVC_NO_ANALYTICS": "1"}
    environment.pop("ARBITER_STORE", None)
    timed = ["/usr/bin/time", "-f", "%M", "-o", str(memory), *command]
    with log.open("w") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            timed, cwd=folder, env=environment, stdout=output, stderr=output, start_new_session=True
        )
        alarm = threading.Timer(limit, os.killpg, (process.pid, signal.SIGKILL))
        alarm.start()
        code = process.wait()
        seconds = time.perf_counter() - start
        alarm.cancel()
    if seconds >= limit:
        return Measured(limit, 0, finished=False)
    if code != 0:
        sys.exit(f"{command} failed:\n{log.read_text()[-2000:]}")
    return Measured(seconds, int(memory.read_text()) * 1024 / 1e6)


def median(results: list[Measured]) -> Measured:
    seconds = statistics.median(result.seconds for result in results)
    return Measured(seconds, max(result.megabytes for result in results))


def ratio(peer: Measured, ours: Measured, name: str) -> str:
    return f"{peer.seconds / ours.seconds:.1f} times faster than {name}"


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.scratch = scratch
        self.repeats: int = options.repeats
        self.dvc_limit: float = options.dvc_limit
        self.arbiter = str(options.arbiter.resolve())
        self.run = [self.arbiter, "run", "plan.yaml", "-j", str(options.jobs)]
        self.snakemake = [str(options.peers / "snakemake"), "--cores", str(options.jobs), "--quiet"]
        self.dvc = str(options.peers / "dvc")

    def project(self, nodes: int) -> Path:
        """A fresh folder that holds the graph for every tool, on a disk with nothing to write."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        numbers = list(range(nodes // 2))
        (folder / "seed.txt").write_text("seed\n")
        (folder / "plan.yaml").write_text(PLAN.format(numbers=numbers))
        (folder / "Snakefile").write_text(SNAKEFILE.format(pairs=len(numbers)))
        (folder / "dvc.yaml").write_text(DVC_YAML.format(numbers=numbers))
        (folder / "first").mkdir()
        (folder / "second").mkdir()
        os.sync()
        return folder

    def dvc_project(self, folder: Path) -> Path:
        measure([self.dvc, "init", "--no-scm"], folder)
        measure([self.dvc, "config", "core.check_update", "false"], folder)
        measure([self.dvc, "config", "core.site_cache_dir", str(self.scratch / "dvc")], folder)
        return folder

    def check_files(self, folder: Path, nodes: int) -> None:
        for n in range(nodes // 2):
            assert (folder / "second" / str(n)).read_text() == f"seed\n{n}\n"

    def check_store(self, folder: Path, nodes: int) -> None:
        last = nodes // 2 - 1
        show = [self.arbiter, "show", f"second[n={last}].o", "--raw", "--store", ".arbiter"]
        assert subprocess.check_output(show, cwd=folder, text=True) == f"seed\n{last}\n"

    def again(self, command: list[str], folder: Path, repeats: int) -> Measured:
        """The time of a command with nothing to do, after one call that fills its caches."""
        measure(command, folder)
        return median([measure(command, folder) for _ in range(repeats)])

    def ours(self, nodes: int) -> tuple[Measured, Measured]:
        cold = []
        for _ in range(self.repeats):
            folder = self.project(nodes)
            cold.append(measure(self.run, folder))
            self.check_store(folder, nodes)
        return median(cold), self.again(self.run, folder, 3 * self.repeats)

    def graphs(self) -> list[list[object]]:
        cold, idle = self.ours(1000)
        folder = self.project(1000)
        snakemake_cold = measure(self.snakemake, folder)
        self.check_files(folder, 1000)
        snakemake_idle = self.again(self.snakemake, folder, self.repeats)
        dvc_cold = measure(
            [self.dvc, "repro"], self.dvc_project(self.project(1000)), self.dvc_limit
        )
        # DVC's cold run may be cut short, so it is given the shell loop's files to commit instead.
        folder = self.dvc_project(self.project(1000))
        loop = measure(["sh", "-c", SHELL_LOOP.format(last=499)], folder)
        self.check_files(folder, 1000)
        committed = measure([self.dvc, "commit", "--force"], folder, 10 * self.dvc_limit)
        dvc_idle = measure([self.dvc, "repro"], folder) if committed.finished else "not reached"
        large_cold, large_idle = self.ours(10_000)
        growth = "{:.1f} times the time for 1,000".format
        faster = ratio(snakemake_idle, idle, "Snakemake"), ratio(snakemake_cold, cold, "Snakemake")
        shell = f"a shell loop takes {loop.seconds:.2f} s"
        return [
            ["1,000 nodes, nothing to do", idle, snakemake_idle, dvc_idle, faster[0]],
            ["1,000 nodes, cold", cold, snakemake_cold, dvc_cold, f"{faster[1]}; {shell}"],
            [
                "10,000 nodes, nothing to do",
                large_idle,
                "",
                "",
                growth(large_idle.seconds / idle.seconds),
            ],
            ["10,000 nodes, cold", large_cold, "", "", growth(large_cold.seconds / cold.seconds)],
        ]

    def large_input(self) -> list[list[object]]:
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        (folder / "plan.yaml").write_text(LARGE_INPUT_PLAN)
        with (folder / "large.bin").open("wb") as file:
            for _ in range(1024):
                file.write(os.urandom(1 << 20))
        ours, theirs = [], []
        for _ in range(self.repeats):
            for made in (folder / ".arbiter", folder / ".dvc", self.scratch / "dvc"):
                shutil.rmtree(made, ignore_errors=True)
            (folder / "large.bin.dvc").unlink(missing_ok=True)
            self.dvc_project(folder)
            os.sync()
            theirs.append(measure([self.dvc, "add", "large.bin"], folder))
            os.sync()
            ours.append(measure(self.run, folder))
        first, add = median(ours), median(theirs)
        idle = self.again(self.run, folder, 3 * self.repeats)
        status = self.again([self.dvc, "status"], folder, self.repeats)
        return [
            ["a 1 GiB input, first seen", first, "", add, ratio(add, first, "`dvc add`")],
            ["the same, unchanged", idle, "", status, ratio(status, idle, "`dvc status`")],
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arbiter", type=Path, required=True, help="the binary")
    parser.add_argument("--peers", type=Path, required=True, help="the folder of dvc and snakemake")
    parser.add_argument("--scratch", type=Path, help="a folder on the disk to measure")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--dvc-limit", type=float, default=20, help="seconds for DVC's cold run")
    parser.add_argument("--only", choices=["large-input", "graphs"])
    options = parser.parse_args()
    options.peers = options.peers.resolve()
    with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
        bench = Bench(options, Path(scratch).resolve())
        for program in (bench.arbiter, bench.snakemake[0], bench.dvc):
            said = subprocess.check_output([program, "--version"], text=True)
            version = said.splitlines()[0].split()[-1]
            print(f"{Path(program).name} {version}")
        print("\n| work | Arbiter | Snakemake | DVC | Arbiter is |\n|---|---|---|---|---|")
        parts = {"large-input": bench.large_input, "graphs": bench.graphs}
        for name in [options.only] if options.only else parts:
            for row in parts[name]():
                print("| " + " | ".join(map(str, row)) + " |", flush=True)


if __name__ == "__main__":
    main()
