"""The two published networks in PyTorch. Each loads Arbiter's checkpoint, so the sizes are the same.

The losses are the plainest of their sort: the denoiser's lacks Arbiter's variational term.
"""

from pathlib import Path

import torch
from networks import Attention, ResidualUnit, RotaryAttention, SwiGlu, read_tensors
from torch import Tensor, nn
from torch.nn import functional

TOKENS, SYMBOLS, WIDTH, SINUSOIDS = 72, 151, 512, 256


class DenoiserLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.modulation = nn.Linear(WIDTH, 6 * WIDTH)
        self.attention_norm = nn.LayerNorm(WIDTH)
        self.attention = RotaryAttention(WIDTH, 16, WIDTH // 16, TOKENS)
        self.feed_forward_norm = nn.LayerNorm(WIDTH)
        self.feed_forward = SwiGlu(WIDTH, 3 * WIDTH)

    def forward(self, tokens: Tensor, time: Tensor) -> Tensor:
        parts = [(self.attention_norm, self.attention), (self.feed_forward_norm, self.feed_forward)]
        for (norm, layer), values in zip(parts, self.modulation(time).chunk(2, 2), strict=True):
            shift, scale, gate = values.chunk(3, 2)
            tokens = tokens.addcmul(gate, layer(shift.addcmul(norm(tokens), 1 + scale)))
        return tokens


class Denoiser(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(SYMBOLS, WIDTH)
        self.time = nn.ModuleList([nn.Linear(SINUSOIDS, WIDTH), nn.Linear(WIDTH, WIDTH)])
        self.layers = nn.ModuleList(DenoiserLayer() for _ in range(6))
        self.modulation = nn.Linear(WIDTH, 2 * WIDTH)
        self.output = nn.Linear(WIDTH, SYMBOLS)

    def forward(self, symbols: Tensor, time: Tensor) -> Tensor:
        for linear in self.time:
            time = functional.silu(linear(time))
        tokens = self.embedding(symbols)
        for layer in self.layers:
            tokens = layer(tokens, time)
        shift, scale = self.modulation(time).chunk(2, 2)
        logits = self.output(shift.addcmul(functional.layer_norm(tokens, [WIDTH]), 1 + scale))
        return functional.cross_entropy(logits.flatten(0, 1), symbols.flatten())


class ClassifierBlock(nn.Module):
    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.unit = ResidualUnit(64, 320, dilation, dropout=0.1)
        self.attention = Attention(64, 2, 64, bias=True)

    def forward(self, squares: Tensor) -> Tensor:
        output: Tensor = self.attention(self.unit(squares))
        return output


class Classifier(nn.Module):
    def __init__(self, labels: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(13, 64)
        self.blocks = nn.Sequential(*(ClassifierBlock(2**index) for index in range(10)))
        self.reduce = nn.Linear(64 * 64, 64)
        self.dense = nn.ModuleList([nn.Linear(64, 512), nn.Linear(512, 256)])
        self.output = nn.Linear(256, labels)

    def forward(self, symbols: Tensor, labels: Tensor) -> Tensor:
        hidden = self.reduce(self.blocks(self.embedding(symbols)).flatten(1)).relu()
        for layer in self.dense:
            hidden = functional.dropout(layer(hidden).relu(), 0.5)
        return functional.binary_cross_entropy_with_logits(self.output(hidden), labels)


def load(name: str, checkpoint: Path, batch: int) -> tuple[nn.Module, list[Tensor]]:
    """The network `denoiser` or `classifier`, and a batch of random rows for it."""
    tensors = read_tensors(checkpoint)
    network: nn.Module
    if name == "denoiser":
        network = Denoiser()
        rows = [torch.randint(SYMBOLS, (batch, TOKENS)), torch.rand(batch, 1, SINUSOIDS)]
    else:
        labels = len(tensors["output.bias"])
        network = Classifier(labels)
        rows = [torch.randint(13, (batch, 64)), torch.rand(batch, labels).round()]
    network.load_state_dict(tensors)
    return network, rows
