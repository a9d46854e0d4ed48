"""The benchmark's networks in PyTorch, twins of those in stages/chess/models/examples/training.

Each is called with a batch's columns and returns its mean loss.
"""

import json
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

INPUTS, MOVES = 841, 1968


class Student(nn.Module):
    """Like Arbiter's, it reads only the non-zero inputs, maps the GRU's input once, and scores only
    the legal moves."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.ParameterDict(
            {"weight": torch.zeros(INPUTS, 64), "bias": torch.zeros(64)}
        )
        self.gru = nn.ModuleDict({name: nn.Linear(64, 192) for name in ("input", "hidden")})
        self.policy = nn.Linear(64, MOVES)
        self.value = nn.Linear(64, 1)

    def forward(
        self, places: Tensor, inputs: Tensor, legal: Tensor, choices: Tensor, values: Tensor
    ) -> Tensor:
        """`legal` is padded with -1, and `choices` are places in it."""
        encoding = functional.embedding_bag(
            places, self.encoder["weight"], per_sample_weights=inputs, mode="sum"
        )
        encoding = (encoding + self.encoder["bias"]).tanh()
        from_input, state = self.gru["input"](encoding), torch.zeros_like(encoding)
        for _ in range(4):
            state = self.advance(from_input, state)
        rows, slots = (legal >= 0).nonzero(as_tuple=True)
        moves = legal[rows, slots]
        products = state.index_select(0, rows) * self.policy.weight.index_select(0, moves)
        scores = products.sum(1) + self.policy.bias.index_select(0, moves)
        logits = scores.new_full(legal.shape, -torch.inf).index_put((rows, slots), scores)
        value_loss = functional.mse_loss(self.value(state).tanh().squeeze(1), values)
        return functional.cross_entropy(logits, choices) + 0.5 * value_loss

    def advance(self, from_input: Tensor, state: Tensor) -> Tensor:
        """`nn.GRUCell`, given the map of its input."""
        sizes = [128, 64]
        input_gates, input_new = torch.split(from_input, sizes, 1)
        state_gates, state_new = torch.split(self.gru["hidden"](state), sizes, 1)
        reset, update = (input_gates + state_gates).sigmoid().chunk(2, 1)
        return torch.lerp(torch.addcmul(input_new, reset, state_new).tanh(), state, update)


class Convolution(nn.Conv2d):
    def __init__(self, inputs: int, outputs: int, dilation: int) -> None:
        super().__init__(inputs, outputs, 3, padding=dilation, dilation=dilation)

    def forward(self, input: Tensor) -> Tensor:
        if self.dilation[0] < 8:
            return super().forward(input)
        # Only the middle tap reaches the board, and Arbiter skips the others too.
        return functional.conv2d(input, self.weight[:, :, 1:2, 1:2], self.bias)


class ResidualUnit(nn.Module):
    def __init__(self, width: int, hidden: int, dilation: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.widen = Convolution(width, hidden, dilation)
        self.widen_norm = nn.BatchNorm2d(hidden)
        self.narrow = Convolution(hidden, width, dilation)
        self.narrow_norm = nn.BatchNorm2d(width)
        self.dropout = nn.Dropout(dropout)
        self.skip = nn.Conv2d(width, width, 1)

    def forward(self, tokens: Tensor) -> Tensor:
        # A view, which is in the channels-last format.
        planes = torch.unflatten(tokens, 1, (8, 8)).permute(0, 3, 1, 2)
        hidden = self.widen_norm(self.widen(planes)).relu_()
        planes = (self.dropout(self.narrow_norm(self.narrow(hidden))) + self.skip(planes)).relu_()
        output: Tensor = planes.permute(0, 2, 3, 1).flatten(1, 2)
        return output


class Attention(nn.Module):
    def __init__(self, width: int, heads: int, head_width: int, bias: bool) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, heads * head_width, bias=bias)
        self.key = nn.Linear(width, heads * head_width, bias=bias)
        self.value = nn.Linear(width, heads * head_width, bias=bias)
        self.output = nn.Linear(heads * head_width, width, bias=bias)

    def split(self, tokens: Tensor) -> Tensor:
        return torch.unflatten(tokens, 2, (self.heads, -1)).transpose(1, 2)

    def attend(self, queries: Tensor, keys: Tensor, tokens: Tensor, bias: Tensor | None) -> Tensor:
        values = self.split(self.value(tokens))
        mixed = functional.scaled_dot_product_attention(queries, keys, values, bias)
        output: Tensor = self.output(mixed.transpose(1, 2).flatten(2))
        return output

    def forward(self, tokens: Tensor, bias: Tensor | None = None) -> Tensor:
        queries, keys = self.split(self.query(tokens)), self.split(self.key(tokens))
        return self.attend(queries, keys, tokens, bias)


class OffsetAttention(Attention):
    def __init__(self, width: int, heads: int, head_width: int) -> None:
        super().__init__(width, heads, head_width, bias=True)
        self.offsets = nn.Parameter(torch.zeros(heads, 15 * 15 + 3))

    def forward(self, tokens: Tensor, bias: Tensor | None = None) -> Tensor:
        rank, file = torch.arange(64) // 8, torch.arange(64) % 8
        table = self.offsets[:, : 15 * 15].reshape(-1, 15, 15)
        return super().forward(tokens, table[:, 7 + rank - rank[:, None], 7 + file - file[:, None]])


class RotaryAttention(Attention):
    def __init__(self, width: int, heads: int, head_width: int, tokens: int) -> None:
        super().__init__(width, heads, head_width, bias=False)
        self.query_norm = nn.LayerNorm(heads * head_width)
        self.key_norm = nn.LayerNorm(heads * head_width)
        frequencies = 10_000 ** (-torch.arange(0, head_width, 2).double() / head_width)
        turns = torch.exp(1j * torch.arange(tokens)[:, None] * frequencies)
        self.turns = nn.Buffer(torch.view_as_real(turns).float(), persistent=False)

    def turn(self, tokens: Tensor) -> Tensor:
        # There are no complex numbers in bf16.
        pairs = torch.unflatten(self.split(tokens.to(self.turns.dtype)), 3, (-1, 2))
        turned = torch.view_as_complex(pairs) * torch.view_as_complex(self.turns)
        return torch.view_as_real(turned).flatten(3)

    def forward(self, tokens: Tensor, bias: Tensor | None = None) -> Tensor:
        queries, keys = self.query_norm(self.query(tokens)), self.key_norm(self.key(tokens))
        return self.attend(self.turn(queries), self.turn(keys), tokens, bias)


class SwiGlu(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.gate = nn.Linear(width, hidden, bias=False)
        self.up = nn.Linear(width, hidden, bias=False)
        self.down = nn.Linear(hidden, width, bias=False)

    def forward(self, tokens: Tensor) -> Tensor:
        output: Tensor = self.down(functional.silu(self.gate(tokens)) * self.up(tokens))
        return output


class PreNorm(nn.Module):
    def __init__(self, width: int, layer: nn.Module) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.layer = layer

    def forward(self, tokens: Tensor) -> Tensor:
        output: Tensor = tokens + self.layer(self.norm(tokens))
        return output


class Modulated(PreNorm):
    def __init__(self, width: int, layer: nn.Module) -> None:
        super().__init__(width, layer)
        self.modulation = nn.Linear(width, 3 * width)

    def forward(self, tokens: Tensor) -> Tensor:
        condition = functional.silu(tokens.mean(1, keepdim=True))
        scale, shift, gate = self.modulation(condition).chunk(3, dim=2)
        output: Tensor = tokens + gate * self.layer(self.norm(tokens) * (1 + scale) + shift)
        return output


class Tagger(nn.Module):
    def __init__(
        self, symbols: int, width: int, blocks: list[nn.Module], binary: bool = False
    ) -> None:
        super().__init__()
        self.embedding = nn.Embedding(symbols, width)
        self.blocks = nn.Sequential(*blocks)
        self.output = nn.Linear(width, symbols)
        self.binary = binary

    def forward(self, symbols: Tensor, targets: Tensor) -> Tensor:
        logits = self.output(self.blocks(self.embedding(symbols))).flatten(0, 1)
        if self.binary:
            labels = functional.one_hot(targets.flatten(), logits.shape[1]).to(logits.dtype)
            return functional.binary_cross_entropy_with_logits(logits, labels)
        return functional.cross_entropy(logits, targets.flatten())


def residual() -> nn.Module:
    return Tagger(13, 64, [ResidualUnit(64, 320, 1), ResidualUnit(64, 320, 1)])


def transformer() -> nn.Module:
    blocks: list[nn.Module] = []
    for _ in range(4):
        blocks += [PreNorm(128, Attention(128, 4, 32, bias=False)), PreNorm(128, SwiGlu(128, 384))]
    return Tagger(151, 128, [*blocks, nn.LayerNorm(128)])


def assorted() -> nn.Module:
    blocks = [
        *(ResidualUnit(20, 11, dilation) for dilation in (2, 4, 8)),
        PreNorm(20, OffsetAttention(20, 2, 7)),
        Modulated(20, RotaryAttention(20, 3, 6, 64)),
        nn.LayerNorm(20, elementwise_affine=False),
    ]
    return Tagger(13, 20, blocks, binary=True)


NETWORKS: dict[str, Callable[[], nn.Module]] = {
    "student": Student,
    "residual": residual,
    "transformer": transformer,
    "assorted": assorted,
}

KEPT_AS_THEY_ARE = ("embedding.weight", "encoder.weight", "policy.weight", "offsets")


def read_tensors(path: Path) -> dict[str, Tensor]:
    """Arbiter's tensors, in PyTorch's outputs-first layout."""
    tensors = {}
    for name, tensor in load_file(path).items():
        if tensor.dim() == 4:
            tensor = tensor.permute(3, 2, 0, 1)
        elif name.endswith("skip.weight"):
            tensor = tensor.T[:, :, None, None]
        elif tensor.dim() == 2 and not name.endswith(KEPT_AS_THEY_ARE):
            tensor = tensor.T
        tensors[name] = tensor
    return tensors


def load(workload: str, folder: Path) -> tuple[nn.Module, list[Tensor]]:
    """The network and the columns of data that Arbiter prepared in a folder."""
    network = NETWORKS[workload]()
    network.load_state_dict(read_tensors(folder / "start.safetensors"))
    rows = json.loads((folder / "data.json").read_text())
    if workload != "student":
        return network, [
            torch.tensor([row[name] for row in rows]) for name in ("symbols", "targets")
        ]
    entries = pad_sequence([torch.tensor(row["inputs"]) for row in rows], batch_first=True)
    legal = pad_sequence([torch.tensor(row["legal"]) for row in rows], True, -1)
    choices = torch.tensor([row["legal"].index(row["move"]) for row in rows])
    values = torch.tensor([row["value"] for row in rows])
    return network, [entries[..., 0].long(), entries[..., 1].contiguous(), legal, choices, values]
