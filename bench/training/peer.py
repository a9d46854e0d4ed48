"""PyTorch's side of the benchmark: runs one workload and prints JSON."""

import argparse
import itertools
import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import networks
import torch
from torch import Tensor

BATCH = 64


def batches(columns: list[Tensor], shuffled: bool) -> Iterator[list[Tensor]]:
    rows = len(columns[0])
    while True:
        if shuffled:
            for chosen in torch.split(torch.randperm(rows, device=columns[0].device), BATCH):
                yield [column[chosen] for column in columns]
        else:
            for start in range(0, rows, BATCH):
                yield [column[start : start + BATCH] for column in columns]


def mean_seconds(
    step: Callable[[list[Tensor]], Tensor], feed: Iterator[list[Tensor]], steps: int
) -> float:
    start = time.perf_counter()
    for batch in itertools.islice(feed, steps):
        loss = step(batch)
    loss.item()  # Waits for the device.
    return (time.perf_counter() - start) / steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=networks.NETWORKS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("task", choices=["train", "infer"])
    parser.add_argument("untimed", type=int)
    parser.add_argument("steps", type=int)
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--compile", action="store_true")
    arguments = parser.parse_args()

    torch.set_num_threads(arguments.cores)
    network, columns = networks.load(arguments.workload, arguments.folder)
    network.to(arguments.device).to(memory_format=torch.channels_last)
    columns = [column.to(arguments.device) for column in columns]
    if arguments.compile:
        network.compile()
    training = arguments.task == "train"
    network.train(training)
    optimizer = torch.optim.Adam(network.parameters(), fused=True) if training else None

    def step(batch: list[Tensor]) -> Tensor:
        loss: Tensor = network(*batch)
        if optimizer:
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
        return loss.detach()

    with torch.inference_mode(not training):
        feed = batches(columns, shuffled=training)
        mean_seconds(step, feed, arguments.untimed)
        seconds = mean_seconds(step, feed, arguments.steps - arguments.untimed)
    print(json.dumps({"seconds": seconds, "version": torch.__version__}))


if __name__ == "__main__":
    main()
