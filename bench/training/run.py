"""Times Arbiter's training loop against PyTorch, and prints a Markdown table.

Run it with a Python that has PyTorch, on an idle machine. Each measurement is a process of its
own, and the two sides take turns.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

ROWS = 4096

# Untimed steps, then timed ones.
STEPS = {
    ("student", "train"): (100, 500),
    ("residual", "train"): (4, 12),
    ("transformer", "train"): (3, 10),
    ("student", "infer"): (200, 2000),
    ("residual", "infer"): (4, 24),
    ("transformer", "infer"): (4, 20),
}

# Otherwise glibc returns each large tensor to the system, and PyTorch pays for page faults that
# Arbiter's allocator avoids.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(1 << 30)}


@dataclass
class Measurement:
    seconds: float
    megabytes: float


def measure(command: list[object]) -> Measurement:
    words = [str(word) for word in command]
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, env=KEEP_MEMORY | dict(os.environ)
    ) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"failed: {' '.join(words)}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Measurement(json.loads(output)["seconds"], peak_bytes / 1e6)


def table_row(workload: str, task: str, rounds: list[list[Measurement]]) -> str:
    ratios = [theirs.seconds / ours.seconds for ours, theirs in rounds]
    sides = list(zip(*rounds, strict=True))
    times = [1000 * statistics.median(run.seconds for run in side) for side in sides]
    cells = [
        workload,
        "training" if task == "train" else "inference",
        *(f"{time:.{0 if time >= 100 else 1 if time >= 10 else 2}f} ms" for time in times),
        f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
        *(f"{max(run.megabytes for run in side):.0f} MB" for side in sides),
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the example `training`, built for release")
    parser.add_argument("--device", default="cpu", help="Arbiter's device: cpu, wgpu or wgpu:N")
    parser.add_argument("--torch-device", default="cpu", help="PyTorch's device, such as cuda")
    parser.add_argument("--compile", action="store_true", help="give PyTorch torch.compile")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, help="time this many steps, at least 3")
    parser.add_argument("--only", choices=sorted({workload for workload, _ in STEPS}))
    arguments = parser.parse_args()
    program, cores = arguments.program.resolve(), arguments.cores
    shards = cores if arguments.device == "cpu" else 1

    print(
        f"Batch 64, Adam, f32, {cores} cores; Arbiter on {arguments.device}, PyTorch {version('torch')}"
        f"{' compiled' if arguments.compile else ''} on {arguments.torch_device}. Medians of {arguments.rounds} rounds.\n"
    )
    print(
        "| workload | task | Arbiter | PyTorch | times as fast | Arbiter's peak | PyTorch's peak |"
    )
    print("|---|---|--:|--:|--:|--:|--:|")
    for (workload, task), (untimed, timed) in STEPS.items():
        if arguments.only not in (None, workload):
            continue
        if arguments.steps:
            untimed, timed = min(untimed, arguments.steps), arguments.steps
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(
                [program, workload, folder, "prepare", str(ROWS)],
                check=True,
                stdout=subprocess.DEVNULL,
            )
            options = json.dumps({"steps": untimed + timed, "shards": shards})
            ours = [program, workload, folder, "--options", options, "--cores", cores]
            ours += ["--device", arguments.device, task, untimed]
            theirs = [sys.executable, Path(__file__).with_name("peer.py"), workload, folder, task]
            theirs += [
                untimed,
                untimed + timed,
                "--cores",
                cores,
                "--device",
                arguments.torch_device,
            ]
            theirs += ["--compile"] if arguments.compile else []
            rounds = [[measure(ours), measure(theirs)] for _ in range(arguments.rounds)]
        print(table_row(workload, task, rounds), flush=True)


if __name__ == "__main__":
    main()
