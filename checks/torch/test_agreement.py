"""From the same weights and batch, Arbiter's loss, gradients and optimiser steps are PyTorch's.

The variable ARBITER_TRAINING names the example program `training`, and ARBITER_DEVICE may name a
device other than the CPU. PyTorch computes in double precision, so every difference is Arbiter's.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench" / "training"))
import networks

ROWS = 6
# The second step depends on the moments that the first one left.
STEPS = 2
SETTINGS = {"lr": 1e-3, "betas": (0.8, 0.95), "weight_decay": 0.1}
# Adam divides a gradient by its own size, which blows rounding up to whole steps unless epsilon is
# well above the rounding.
EPSILON = 1e-4
# Batch norm cancels these, so their gradients, and hence their steps, are nothing but rounding.
CANCELLED = ("widen.bias", "narrow.bias")
CLIP = 0.05


class Lamb(torch.optim.Optimizer):
    """Algorithm 2 of You et al. 2020 (arXiv:1904.00962), with the identity as scaling function.

    Where either norm is zero the ratio is 1, as in the authors' code.
    """

    def __init__(self, parameters, **settings):
        super().__init__(parameters, settings)

    @torch.no_grad()
    def step(self):
        (group,) = self.param_groups
        beta1, beta2 = group["betas"]
        for x in group["params"]:
            state = self.state[x]
            t = state["t"] = state.get("t", 0) + 1
            m = state["m"] = beta1 * state.get("m", 0) + (1 - beta1) * x.grad
            v = state["v"] = beta2 * state.get("v", 0) + (1 - beta2) * x.grad**2
            r = m / (1 - beta1**t) / ((v / (1 - beta2**t)).sqrt() + group["eps"])
            update = r + group["weight_decay"] * x
            trust = x.norm() / update.norm() if x.norm() > 0 and update.norm() > 0 else 1
            x -= group["lr"] * trust * update


OPTIMIZERS = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW, "lamb": Lamb}


def run(workload, folder, *task, **options):
    command = [Path(os.environ["ARBITER_TRAINING"]).resolve(), workload, folder]
    command += ["--device", os.environ.get("ARBITER_DEVICE", "cpu")]
    command += ["--options", json.dumps(options), *task]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


@pytest.fixture(params=networks.NETWORKS)
def workload(request):
    return request.param


@pytest.fixture
def twin(workload, tmp_path):
    """PyTorch's network and batch, from the files that Arbiter starts from."""
    run(workload, tmp_path, "prepare", str(ROWS))
    network, columns = networks.load(workload, tmp_path)
    batch = [column.double() if column.is_floating_point() else column for column in columns]
    return network.double(), batch


def assert_close(ours, theirs, tolerance):
    """Each tensor's error is a small part of its norm, or negligible beside that of all of them."""
    assert ours.keys() == theirs.keys()
    whole = torch.cat([tensor.flatten() for tensor in theirs.values()]).norm()
    assert whole > 0
    for name, expected in theirs.items():
        error = (ours[name] - expected).norm()
        assert error <= tolerance * (expected.norm() + 0.01 * whole), name


@pytest.mark.parametrize("shards", [1, 2])
def test_loss_and_gradients(workload, twin, shards, tmp_path):
    network, batch = twin
    # Batch norm sees one shard at a time.
    pieces = zip(*(column.chunk(shards) for column in batch), strict=True)
    loss = sum(network(*piece) for piece in pieces) / shards
    loss.backward()

    report = run(workload, tmp_path, "step", steps=1, shards=shards)

    assert report["losses"] == pytest.approx([loss.item()], rel=1e-6)
    gradients = {name: parameter.grad for name, parameter in network.named_parameters()}
    assert_close(networks.read_tensors(tmp_path / "gradients.safetensors"), gradients, 1e-4)


def test_loss_outside_training(workload, twin, tmp_path):
    network, batch = twin
    network(*batch)
    run(workload, tmp_path, "step", steps=1, shards=1, lr=0.0)
    # Now the running statistics are not the ones that they start as.
    (tmp_path / "after.safetensors").replace(tmp_path / "start.safetensors")

    report = run(workload, tmp_path, "infer", "1", steps=2)

    assert report["loss"] == pytest.approx(network.eval()(*batch).item(), rel=1e-6)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_optimiser_steps(workload, twin, name, tmp_path):
    network, batch = twin
    start = networks.read_tensors(tmp_path / "start.safetensors")
    optimizer = OPTIMIZERS[name](network.parameters(), eps=EPSILON, **SETTINGS)
    losses = []
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss = network(*batch)
        loss.backward()
        assert torch.nn.utils.clip_grad_norm_(network.parameters(), CLIP) > CLIP
        optimizer.step()
        losses.append(loss.item())

    options = {"optimizer": name, "epsilon": EPSILON, "clip": CLIP, **SETTINGS}
    report = run(workload, tmp_path, "step", steps=STEPS, shards=1, **options)

    assert report["losses"] == pytest.approx(losses, rel=1e-5)
    ours = networks.read_tensors(tmp_path / "after.safetensors")
    theirs = network.state_dict()
    trained = [path for path, _ in network.named_parameters() if not path.endswith(CANCELLED)]
    running = [path for path in theirs if ".running_" in path]
    for paths in filter(None, (trained, running)):
        changes = [
            {path: side[path].double() - start[path] for path in paths} for side in (ours, theirs)
        ]
        assert_close(*changes, 1e-3)
