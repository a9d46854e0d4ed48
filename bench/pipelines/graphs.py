"""One graph of small shell commands, written for each tool.

A matrix has two layers of equal size. Chains have ten layers, and a stage of its own for each node.
Each node of the first layer appends its number to a shared input, and each other copies the one before.
In chains it appends too, since equal commands on equal bytes would be cache hits.
"""

import json
from dataclasses import dataclass
from pathlib import Path

FIRST = "cat {source} > {target}; echo {number} >> {target}"
NEXT = "cat {source} > {target}"
IN_PYTHON = "python3 -c 'import json, shutil, subprocess'; "


@dataclass(frozen=True)
class Graph:
    nodes: int
    chains: bool = False
    in_python: bool = False
    """Whether each command first starts Python, and so depends on its files."""

    @property
    def layers(self) -> int:
        return 10 if self.chains else 2

    @property
    def width(self) -> int:
        return self.nodes // self.layers

    def command(self, layer: int, number: object, source: str, target: str) -> str:
        text = (IN_PYTHON if self.in_python else "") + (
            NEXT if layer and not self.chains else FIRST
        )
        return text.format(source=source, target=target, number=number)

    def steps(self, every: str | None) -> list[tuple[str, int, str, str, str]]:
        """Each stage's name, layer, number, source and target. `every` stands for all of a matrix."""
        numbers = [str(n) for n in range(self.width)] if self.chains or not every else [every]
        return [
            (
                f"s{layer}" if number == every else f"s{layer}_{number}",
                layer,
                number,
                f"layer{layer - 1}/{number}" if layer else "seed.txt",
                f"layer{layer}/{number}",
            )
            for number in numbers
            for layer in range(self.layers)
        ]

    def plan(self) -> str:
        stages: dict[str, dict[str, object]] = {}
        before = ""
        for name, layer, number, _, _ in self.steps("$n"):
            reads = {"i": f"{before}.o" if layer else "inputs.seed"}
            run = self.command(layer, number, "in/i", "out/o")
            stages[name] = {"in": reads, "run": run, "out": ["o"]}
            if number == "$n" and not layer:
                stages[name]["matrix"] = {"n": list(range(self.width))}
            before = name
        return json.dumps({"inputs": {"seed": "seed.txt"}, "stages": stages}, indent=1)

    def last_output(self) -> str:
        layer, number = self.layers - 1, self.width - 1
        return f"s{layer}_{number}.o" if self.chains else f"s{layer}[n={number}].o"

    def ninja(self) -> str:
        lines = ["rule run\n  command = $line"]
        for _, layer, number, source, target in self.steps(None):
            line = self.command(layer, number, source, target)
            lines.append(f"build {target}: run {source}\n  line = {line}")
        return "\n".join(lines) + "\n"

    def snakefile(self) -> str:
        last = f"layer{self.layers - 1}/{{n}}"
        rules = [f'rule all:\n    input: expand("{last}", n=range({self.width}))']
        for name, layer, number, source, target in self.steps("{n}"):
            shell = self.command(layer, number.replace("n", "wildcards.n"), "{input}", "{output}")
            fields = {"input": source, "output": target, "shell": shell}
            rules.append(f"rule {name}:" + "".join(f"\n    {k}: {v!r}" for k, v in fields.items()))
        return "\n".join(rules) + "\n"

    def dvc(self) -> str:
        stages: dict[str, object] = {}
        for name, layer, number, source, target in self.steps("${item}"):
            command = self.command(layer, number, source, target)
            stage = {"cmd": command, "deps": [source], "outs": [target]}
            each = {"foreach": list(range(self.width)), "do": stage}
            stages[name] = stage if self.chains else each
        return json.dumps({"stages": stages}, indent=1)

    def write(self, folder: Path) -> None:
        files = {"plan.yaml": self.plan(), "build.ninja": self.ninja(), "seed.txt": "seed\n"}
        files |= {"Snakefile": self.snakefile(), "dvc.yaml": self.dvc()}
        for name, text in files.items():
            (folder / name).write_text(text)
        for layer in range(self.layers):
            (folder / f"layer{layer}").mkdir()

    def expected(self, number: int) -> str:
        return "seed\n" + f"{number}\n" * (self.layers if self.chains else 1)

    def check_files(self, folder: Path) -> None:
        for number in range(self.width):
            made = folder / f"layer{self.layers - 1}/{number}"
            assert made.read_text() == self.expected(number)
