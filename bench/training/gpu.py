"""Times a step of both published networks on a GPU beside PyTorch, and compares the GPU's run id
with the CPU's. It prints Markdown, and exits with 1 if the ids differ.

Run it with a Python that has PyTorch for the card, and safetensors. It builds Arbiter with cargo.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from itertools import repeat
from pathlib import Path

import published
import torch
from peer import mean_seconds
from torch import Tensor

HERE = Path(__file__).resolve().parent
NETWORKS = ("denoiser", "classifier")
PRECISIONS = ("f32", "TF32", "bf16")
CLIP = 5


def output(*command: object) -> str:
    done = subprocess.run([str(word) for word in command], stdout=subprocess.PIPE, check=False)
    if done.returncode != 0:
        sys.exit(f"failed: {' '.join(done.args)}\n{done.stdout.decode()}")
    return done.stdout.decode()


def build() -> Path:
    """The folder of the programs, built with the feature `gpu`."""
    manifest = ["--manifest-path", HERE.parents[1] / "Cargo.toml"]
    targets = ["--bin", "arbiter", "--example", "training"]
    output("cargo", "build", *manifest, "--release", "--features", "gpu", *targets)
    metadata = output("cargo", "metadata", *manifest, "--no-deps", "--format-version", 1)
    return Path(json.loads(metadata)["target_directory"]) / "release"


def run_id(programs: Path, device: str, folder: Path) -> str:
    """Runs the plan in a store of its own, so that nothing is a cache hit."""
    places = ["--store", folder / "store", "--out", folder / "bundle"]
    output(programs / "arbiter", "run", HERE / "published.yaml", "--device", device, *places)
    audit = output(programs / "arbiter", "audit", folder / "bundle", "--level", "bytes", "--json")
    return str(json.loads(audit)["audits"][0]["run"])


def time_arbiter(programs: Path, folder: Path, arguments: argparse.Namespace) -> float:
    program = [programs / "examples/training", "planned", folder]
    steps = arguments.untimed + arguments.steps
    output(*program, "prepare", steps * arguments.batch)
    options = {"steps": steps, "batch": arguments.batch, "shards": arguments.shards}
    options |= {"optimizer": "adamw", "lr": 2e-4, "weight_decay": 0.01, "clip": CLIP}
    program += ["--options", json.dumps(options), "--device", arguments.device]
    return float(json.loads(output(*program, "train", arguments.untimed))["seconds"])


def time_pytorch(name: str, folder: Path, precision: str, arguments: argparse.Namespace) -> float:
    # By default PyTorch's convolutions use TF32.
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = precision != "f32"
    torch.backends.cudnn.benchmark = True
    device = torch.device(arguments.torch_device)
    network, rows = published.load(name, folder / "start.safetensors", arguments.batch)
    network.to(device).to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters(), lr=2e-4, fused=True)

    def step(batch: list[Tensor]) -> Tensor:
        with torch.autocast(device.type, torch.bfloat16, enabled=precision == "bf16"):
            loss: Tensor = network(*batch)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(network.parameters(), CLIP)
        optimizer.step()
        return loss.detach()

    feed = repeat([column.to(device) for column in rows])
    mean_seconds(step, feed, arguments.untimed)
    return mean_seconds(step, feed, arguments.steps)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="wgpu:0", help="as `arbiter devices` lists it")
    parser.add_argument("--torch-device", default="cuda", help="the same card, as PyTorch names it")
    parser.add_argument("--batch", type=int, default=256)
    parser.add_argument("--shards", type=int, default=1)
    parser.add_argument("--untimed", type=int, default=5, help="steps that warm up")
    parser.add_argument("--steps", type=int, default=50, help="steps that are timed; at least 3")
    parser.add_argument("--built", type=Path, help="a folder like target/release; skips the build")
    arguments = parser.parse_args()
    if arguments.torch_device.startswith("cuda") and not torch.cuda.is_available():
        parser.error("this PyTorch finds no CUDA card; give another --torch-device")
    return arguments


def main() -> None:
    arguments = parse()
    programs = (arguments.built or build()).resolve()
    print(output(programs / "arbiter", "devices"))
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        on_cpu = run_id(programs, "cpu", root / "cpu")
        on_device = run_id(programs, arguments.device, root / "device")
        print(f"Run id on cpu: {on_cpu}\nRun id on {arguments.device}: {on_device}")
        print("They are the same.\n" if on_cpu == on_device else "THEY DIFFER.\n", flush=True)
        outputs, ours = root / "cpu/bundle/outputs", {}
        # Arbiter goes first, since PyTorch keeps the card's memory.
        for name in NETWORKS:
            (root / name).mkdir()
            shutil.copyfile(
                outputs / name / "checkpoint.safetensors", root / name / "start.safetensors"
            )
            shutil.copyfile(outputs / f"{name}_data/train.parquet", root / name / "data.parquet")
            ours[name] = time_arbiter(programs, root / name, arguments)
        print(f"A step at batch {arguments.batch}, with AdamW and clipping. Arbiter on ", end="")
        print(f"{arguments.device}, PyTorch {torch.__version__} on {arguments.torch_device}.\n")
        print("| network | Arbiter | PyTorch, f32 | TF32 | bf16 | Arbiter's time over f32's |")
        print("|---|--:|--:|--:|--:|--:|")
        for name in NETWORKS:
            theirs = [time_pytorch(name, root / name, it, arguments) for it in PRECISIONS]
            times = " | ".join(f"{1000 * seconds:.1f} ms" for seconds in (ours[name], *theirs))
            print(f"| {name} | {times} | {ours[name] / theirs[0]:.2f} |", flush=True)
    sys.exit(on_cpu != on_device)


if __name__ == "__main__":
    main()
