"""Times `arbiter check` beside `arbiter graph`, which compiles the plan and does not analyse it.

Usage: python3 bench/exposure/run.py ARBITER [--nodes 1250 2500 5000 10000] [--repeats 5]
It prints a Markdown table of CPU milliseconds.
"""

import argparse
import json
import resource
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

START = """
inputs: { data: data.csv }
stages:
  data: { uses: table.read, in: { file: inputs.data } }
"""
SPLIT = "uses: table.split, in: { table: data.table }, with: { parts: { train: 0.5, test: 0.5 }"
HIDE = "  hidden: { uses: table.csv, in: { table: split.test }, with: { without: [target] } }\n"
FIT = "run: fit, out: [out.csv]"
SCORE = "uses: score.regression, in: { truth: split.test, predictions: %s.out.csv }"


def axis(name: str, count: int) -> str:
    return f"matrix: {{ {name}: {list(range(count))} }}"


def seeds(nodes: int) -> str:
    """Each seed has a split, a model and a score of its own."""
    return (
        f'  split: {{ {SPLIT}, seed: "${{seed}}" }}, {axis("seed", nodes // 4)} }}\n{HIDE}'
        f"  fit: {{ {FIT}, in: {{ a: split.train, b: hidden.file }} }}\n"
        f"  score: {{ {SCORE % 'fit'} }}\n"
    )


def chain(nodes: int, first: str) -> str:
    """Each model continues the last, and each is scored."""
    stages = [f"  split: {{ {SPLIT} }} }}\n{HIDE}  m0: {{ {FIT}, in: {{ a: {first} }} }}\n"]
    for at in range(1, nodes // 2):
        stages.append(f"  m{at}: {{ {FIT}, in: {{ a: m{at - 1}.out.csv, b: hidden.file }} }}\n")
        stages.append(f"  s{at}: {{ {SCORE % f'm{at}'} }}\n")
    return "".join(stages)


def funnel(nodes: int) -> str:
    """Models on many samples are merged into one, which many scored models continue."""
    return (
        f"  split: {{ {SPLIT} }} }}\n{HIDE}"
        f"  sample: {{ uses: table.sample, in: {{ table: split.train }}, "
        f'{axis("seed", nodes // 4)}, with: {{ rows: 1, seed: "${{seed}}" }} }}\n'
        f"  small: {{ {FIT}, in: {{ a: sample.table }} }}\n"
        f"  merged: {{ {FIT}, gather: {{ a: small.out.csv }} }}\n"
        f"  fit: {{ {FIT}, in: {{ a: merged.out.csv, b: hidden.file }}, {axis('n', nodes // 4)} }}\n"
        f"  score: {{ {SCORE % 'fit'} }}\n"
    )


# Each plan, and whether its scores are exposed.
PLANS: dict[str, tuple[Callable[[int], str], bool]] = {
    "a split for each seed": (seeds, False),
    "a chain": (lambda nodes: chain(nodes, "split.train"), False),
    "a chain, all of it exposed": (lambda nodes: chain(nodes, "data.table"), True),
    "many into one into many": (funnel, False),
}


def milliseconds(command: list[str], folder: Path, repeats: int) -> float:
    times = []
    for _ in range(repeats):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        times.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return 1000 * statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arbiter", type=Path)
    parser.add_argument("--nodes", type=int, nargs="+", default=[1250, 2500, 5000, 10000])
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    check, graph = ([str(options.arbiter.resolve()), it, "plan.yaml"] for it in ("check", "graph"))
    print("| plan | " + " | ".join(f"{nodes:,} nodes" for nodes in options.nodes) + " |")
    print("|---|" + "--:|" * len(options.nodes))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "data.csv").write_text("id,x,target\n1,2,3\n4,5,6\n")
        for title, (plan, is_exposed) in PLANS.items():
            cells = []
            for nodes in options.nodes:
                (folder / "plan.yaml").write_text(START + plan(nodes))
                said = subprocess.run(
                    [*check, "--json"], cwd=folder, capture_output=True, check=True
                )
                if bool(json.loads(said.stdout)["exposures"]) != is_exposed:
                    raise SystemExit(f"{title}: {said.stderr.decode()}")
                whole, bare = (milliseconds(it, folder, options.repeats) for it in (check, graph))
                cells.append(f"{whole:.0f} ({bare:.0f})")
            print(f"| {title} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
